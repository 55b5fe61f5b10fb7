"""From a score and two lengths to a bounded log likelihood ratio."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize

from deciban.arrays import Flags, Floats

# Gaussian priors, as (mean, standard deviation), that steady a fit to a few dozen cases.
_SLOPE = (1.0, 0.5)
_OFFSET = (0.0, 2.0)
_SEPARATION = (2.0, 2.0)
_LOG_HALF_LENGTH = (math.log(100), 1.0)
# Whatever the data say, a few words cannot be a reliable sample of anyone's habits.
_MIN_HALF_LENGTH = 30
_MIN_BOUND = math.log(2)


@dataclass(frozen=True)
class Calibration:
    """The map ``log LR = g (slope * score - offset - separation * g)``.

    `g` is the geometric mean, over the two sides, of ``words / (words + half_length)``. The form
    is that of two normal score distributions whose distance grows with `g`, so the ratio goes to
    1 as either text vanishes.
    """

    slope: float
    offset: float
    separation: float
    half_length: float

    def line(self, known_words: ArrayLike, questioned_words: ArrayLike) -> tuple[Floats, Floats]:
        """Return the nats per unit of score, and the nats at a score of zero."""
        words = np.array([known_words, questioned_words], dtype=np.float64)
        g = np.sqrt(np.prod(words / (words + self.half_length), axis=0))
        return g * self.slope, -g * (self.offset + self.separation * g)

    def log_ratios(
        self, scores: Floats, known_words: ArrayLike, questioned_words: ArrayLike
    ) -> Floats:
        """Return natural-log likelihood ratios, before any bound."""
        gain, baseline = self.line(known_words, questioned_words)
        return gain * scores + baseline


def fit_calibration(
    scores: Floats, words: Floats, same: Flags, cases: tuple[int, int]
) -> Calibration:
    """Fit the map by minimising Cllr.

    Parameters
    ----------
    scores, same : ndarray of shape (n,)
    words : ndarray of shape (2, n)
        The lengths of the known and of the questioned side.
    cases : (int, int)
        How many independent different-author and same-author cases the rows amount to.
    """
    # Each kind weighs the same, so that the result is a ratio and holds no prior.
    balanced = min(cases) / np.where(same, same.sum(), (~same).sum())
    # Platt's targets allow for one unseen counterexample, which keeps separable data finite.
    target = np.where(same, 1 - 1 / (cases[1] + 2), 1 / (cases[0] + 2))
    centre, width = np.array([_SLOPE, _OFFSET, _SEPARATION, _LOG_HALF_LENGTH]).T

    def unpack(point: Floats) -> Calibration:
        slope, offset, separation, log_half_length = point.tolist()
        return Calibration(slope, offset, separation, math.exp(log_half_length))

    def cost(point: Floats) -> float:
        nats = unpack(point).log_ratios(scores, *words)
        loss = balanced @ (np.logaddexp(0, nats) - target * nats)
        return float(loss + np.square((point - centre) / width).sum() / 2)

    limits = [(0, None), (None, None), (0, None), (math.log(_MIN_HALF_LENGTH), 15)]
    return unpack(minimize(cost, centre, method="L-BFGS-B", bounds=limits).x)


def supported_bounds(
    log_ratios: Floats, same: Flags, cases: tuple[int, int]
) -> tuple[float, float]:
    """Return the lowest and highest natural-log ratios that the held-out problems bear out.

    A ratio L is borne out if acting on it, when a false alarm costs L misses, beats ignoring the
    texts, even after one more misleading case of each kind is added. So n different-author
    cases never support a ratio above n.

    >>> ratios, same = np.repeat([-20.0, 20.0], 50), np.repeat([False, True], 50)
    >>> np.exp(supported_bounds(ratios, same, (50, 50))).round(2).tolist()
    [0.02, 49.9]
    """
    n_different, n_same = cases
    return (
        -_upper_bound(-log_ratios[~same], -log_ratios[same], n_different, n_same),
        _upper_bound(log_ratios[same], log_ratios[~same], n_same, n_different),
    )


def _upper_bound(true: Floats, false: Floats, n_true: int, n_false: int) -> float:
    thresholds = np.arange(0, math.log(n_false + 1), 0.01)
    misses = np.searchsorted(np.sort(true), thresholds) / len(true)
    alarms = 1 - np.searchsorted(np.sort(false), thresholds) / len(false)
    cost = (misses * n_true + 1) / (n_true + 1)
    cost += np.exp(thresholds) * (alarms * n_false + 1) / (n_false + 1)
    return float(thresholds[cost < 1].max(initial=_MIN_BOUND))
