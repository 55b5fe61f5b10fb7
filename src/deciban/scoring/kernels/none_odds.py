"""The log odds of a missing class, and of debris, against the class that leads.

features = read, weighed, noise, debris, fit[best], naive[best], explained[best]
log_odds = prior + weights @ features / sqrt(read * (1 + read / length))
"""

from typing import Any

import numpy as np

from deciban._jit import Struct, generic, inline, tail
from deciban.arrays import Floats, Int64s
from deciban.tables.table import DEBRIS, EXPLAINED, FIT, NAIVE, NOISE, READ, N, Tally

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


@generic
def length_scale(read: Any, length: float) -> Any:
    """Return what the summed features of so many tokens are multiplied by."""
    return 1 / np.sqrt(read * (1 + read / length))


def features_of(tally: Tally, leaders: Int64s) -> Floats:
    """Return the `FEATURES` of each text, given the class that leads it."""
    own = tally.sums[np.arange(len(leaders)), :, leaders]
    return np.hstack([tally.counts[:, [READ, N, NOISE, DEBRIS]], own[:, [FIT, NAIVE, EXPLAINED]]])


@inline
def _weigh(weights: Floats, counts: Floats, fit: float, naive: float, explained: float) -> float:
    of_counts = weights[0] * counts[READ] + weights[1] * counts[N] + weights[2] * counts[NOISE]
    of_sums = weights[4] * fit + weights[5] * naive + weights[6] * explained
    return of_counts + weights[3] * counts[DEBRIS] + of_sums


@inline
def none_sums(
    none: NoneWeights, best: int, counts: Floats, fit: float, naive: float, explained: float
) -> tuple[float, float]:
    """Return the weighted sums of the features, for a missing class and for debris."""
    missing = _weigh(tail(none.missing, best * _N_FEATURES), counts, fit, naive, explained)
    return missing, _weigh(none.debris, counts, fit, naive, explained)


@inline
def none_odds(
    none: NoneWeights, best: int, counts: Floats, fit: float, naive: float, explained: float
) -> tuple[float, float]:
    """Return the log odds of a missing class, but for its atypicality, and those of debris."""
    scale = length_scale(max(counts[READ], 1.0), none.length)
    missing, debris = none_sums(none, best, counts, fit, naive, explained)
    return none.missing_prior + scale * missing, none.debris_prior + scale * debris
