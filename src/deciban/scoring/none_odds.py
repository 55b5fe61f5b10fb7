"""The log odds of a missing class, and of debris, against the class that leads.

features = read, weighed, noise, debris, fit[best], naive[best], explained[best]
log_odds = prior + weights @ features / sqrt(read * (1 + read / length))
"""

import math

from deciban._jit import Struct, inline, tail
from deciban.arrays import Floats
from deciban.tables.table import DEBRIS, NOISE, READ, N

#: What is summed over a text's tokens. See `Tally` for each.
FEATURES = "read", "weighed", "noise", "debris", "fit", "naive", "explained"

_N_FEATURES = len(FEATURES)


class NoneWeights(Struct):
    """A `NoneOfThese` as kernels take it."""

    missing: Floats
    missing_prior: float
    debris: Floats
    debris_prior: float
    length: float
    atypicality: float


@inline
def _weigh(weights: Floats, counts: Floats, fit: float, naive: float, explained: float) -> float:
    of_counts = weights[0] * counts[READ] + weights[1] * counts[N] + weights[2] * counts[NOISE]
    of_sums = weights[4] * fit + weights[5] * naive + weights[6] * explained
    return of_counts + weights[3] * counts[DEBRIS] + of_sums


@inline
def none_odds(
    none: NoneWeights, best: int, counts: Floats, fit: float, naive: float, explained: float
) -> tuple[float, float]:
    """Return the log odds of a missing class, but for its atypicality, and those of debris."""
    read = max(counts[READ], 1.0)
    scale = 1 / math.sqrt(read * (1 + read / none.length))
    missing = _weigh(tail(none.missing, best * _N_FEATURES), counts, fit, naive, explained)
    debris = _weigh(none.debris, counts, fit, naive, explained)
    return none.missing_prior + scale * missing, none.debris_prior + scale * debris
