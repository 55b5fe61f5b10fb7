import io
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

from deciban import evidence, report

TEXT = "the sailor saw a cow near the ship and another ship"


@pytest.fixture
def ax():
    return Figure().subplots()


def test_running_odds(words, ax):
    explanation = words.explain(TEXT)
    display = report.RunningOddsDisplay.from_explanation(explanation, ax=ax, linewidth=3)
    assert (display.ax_, display.figure_) == (ax, ax.figure)
    naive, discounted, upper, lower = (line.get_ydata() for line in ax.lines)
    assert (discounted[0], discounted[-1]) == pytest.approx((0, explanation.decibans))
    assert naive[-1] == pytest.approx(words.compare(TEXT)["naive"].decibans)
    assert upper[0] == -lower[0] == pytest.approx(10 * np.log10(99))
    assert ax.lines[0].get_linewidth() == 3


def test_running_odds_of_plain_numbers(ax):
    report.RunningOddsDisplay.from_log_ratios(np.log([100, 100]), evidence.Root(2), ax=ax)
    assert ax.lines[1].get_ydata() == pytest.approx([0, 10, 20])


def test_reliability_curves_share_one_diagonal(words, ax):
    report.ReliabilityDisplay.from_predictions([1, 0], [0.9, 0.9], name="Other", ax=ax)
    report.ReliabilityDisplay.from_model(words, ["whale", "cow"], ["sea", "law"], ax=ax)
    assert [line.get_label().split()[0] for line in ax.lines] == [
        "Perfectly",
        "Other",
        "Naive",
        "Discounted",
    ]
    assert ax.lines[1].get_xydata().tolist() == [[0.9, 0.5]]


def test_discounts(overlapping, ax):
    report.DiscountDisplay.from_model(overlapping, longest=100, ax=ax)
    assert len(ax.lines) == 2
    assert ax.lines[0].get_xydata()[-1] == pytest.approx([100, 0.09])


def test_top_tokens(words, ax):
    explanation = words.explain(TEXT, "sea", "farm")
    display = report.TopTokensDisplay.from_explanation(explanation, n=1, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["cow", "ship"]
    assert display.values == pytest.approx([2 * explanation.share[7], explanation.share[4]])
    display = report.TopTokensDisplay.from_model(words, "sea", "farm", n=3, ax=Figure().subplots())
    assert np.sign(display.values).tolist() == [1, 1, 1, -1, -1, -1]


def test_labels_are_not_read_as_mathematics(hostile, ax):
    model, text = hostile
    explanation = model.explain(text, "_plain", next(c for c in model.classes if "$" in c))
    report.TopTokensDisplay.from_explanation(explanation, ax=ax)
    ax.figure.savefig(io.BytesIO(), format="svg")
    assert r"\$x^\$" in ax.get_legend().get_texts()[1].get_text()


def test_new_axes_and_the_missing_extra(words, monkeypatch):
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    display = report.DiscountDisplay.from_model(words)
    assert display.figure_ is plt.gcf()
    plt.close()
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="'plot' extra"):
        display.plot()


def test_figure_1(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["figure_1.py", str(tmp_path / "figure.svg")])
    figure = runpy.run_path(Path(__file__).parents[2] / "examples" / "figure_1.py")["figure"]
    assert len(figure.axes) == 4
    for panel in figure.axes:
        (n, naive), (_, discounted) = (line.get_data() for line in panel.lines)
        assert discounted == pytest.approx(naive * np.minimum(n / 100, 1))
