"""Redraw Figure 1 of Kovalenko and Srihari: naive, interval and discounted scores against n.

Run as ``python examples/figure_1.py [figure_1.png]``. It needs ``deciban[plot]``.
"""

import sys

import numpy as np
from matplotlib.figure import Figure

from deciban.evidence import Threshold, confidence_interval, score_log

rng = np.random.default_rng(0)
sizes = np.arange(5, 126, 5)
sources = {
    "N(50, 25)": lambda n: rng.normal(50, 5, n),
    "U[0, 100]": lambda n: rng.uniform(0, 100, n),
}

figure = Figure(figsize=(10, 7), layout="constrained")
letters = iter("abcd")
for row, (source, draw) in zip(figure.subplots(2, 2), sources.items(), strict=True):
    samples = [draw(n) for n in sizes]
    naive = np.array([score_log(logs).log_odds for logs in samples])
    discounted = np.array([score_log(logs, discount=Threshold(100)).log_odds for logs in samples])
    bounds = np.array([(i.low, i.high) for i in map(confidence_interval, samples)]).T

    for ax, quantity, divisor in zip(row, ("Total", "Mean"), (1, sizes), strict=True):
        ax.fill_between(sizes, *bounds / divisor, color="#009e73", alpha=0.25, label="95% interval")
        ax.plot(sizes, naive / divisor, "o", color="#0072b2", fillstyle="none", label="Naive")
        ax.plot(sizes, discounted / divisor, ".", color="#d55e00", label="Threshold(100)")
        ax.set_title(f"({next(letters)}) Log ratios from {source}")
        ax.set(xlabel="Number of features", ylabel=f"{quantity} log likelihood ratio (nats)")
figure.axes[0].legend()

path = sys.argv[1] if len(sys.argv) > 1 else "figure_1.png"
figure.savefig(path, dpi=110)
print(f"wrote {path}")
