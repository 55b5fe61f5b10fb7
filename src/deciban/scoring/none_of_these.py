"""The hypothesis that a text is in none of the candidates. All logarithms are natural."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from deciban.arrays import Floats, check_range, checked
from deciban.scoring.kernels.none_odds import FEATURES, NoneWeights

# A prior that only a threshold on it can notice, and a weight that makes a rule of a count.
_DORMANT, _DECISIVE = -600.0, 1e9


@dataclass(frozen=True, eq=False, repr=False)
class NoneOfThese:
    """Three ways to be none of the candidates, each with odds against the likeliest candidate.

    A *missing* class is one that the model lacks, and *debris* is not language. For each of those,
    the log odds are a prior plus a sum over the tokens of weights times `FEATURES`, divided by
    ``sqrt(n (1 + n / length))`` for n tokens. The third is the best class that was *ruled out*.

    Parameters
    ----------
    missing : ndarray of shape (n_classes, n_features)
        The weights, by the class that leads. A class with little text expects less of a text.
    debris : ndarray of shape (n_features,)
    missing_prior, debris_prior : float
    length : float
        Past about so many tokens, more of them show the genre better and settle little else.
    atypicality : float
        What the odds of a missing class gain for each standard deviation of `Typicality`.
    sureness, prominence : float
        What they lose for each unit of ``ln(1 - ln(1 - p))`` and of ``ln(1 + lead)``. p is the
        leader's posterior before label noise, and the lead is of its evidence over the mean of the
        other candidates'. With either, they are odds against all the candidates together.
    outsider_leads, outsider_slope : ndarray of shape (n_classes,), and float
        A class that was ruled out has even odds when its discounted evidence leads by so much.
        Beyond that its log odds rise with this slope.
    thresholds : ndarray of shape (n, 2)
        Rising rates, and the log odds of "missing or debris" that so many known texts exceed.
    """

    missing: Floats
    missing_prior: float
    debris: Floats
    debris_prior: float
    length: float
    atypicality: float
    outsider_leads: Floats
    outsider_slope: float
    thresholds: Floats
    sureness: float = 0.0
    prominence: float = 0.0

    def __post_init__(self) -> None:
        n_classes, n_features = len(self.missing), len(FEATURES)
        for name, shape in (
            ("missing", (n_classes, n_features)),
            ("debris", (n_features,)),
            ("outsider_leads", (n_classes,)),
            ("thresholds", (None, 2)),
        ):
            vars(self)[name] = checked(name, getattr(self, name), np.float64, shape)
        check_range(
            "the weights of what is explained",
            np.append(self.missing[:, -1], self.debris[-1]),
            -1e30,
            0,
        )
        check_range("outsider_leads", self.outsider_leads, 0, 1e30)
        check_range(
            "the length and slope", np.array([self.length, self.outsider_slope]), 1e-9, 1e30
        )
        check_range("rates", np.diff(self.thresholds[:, 0], prepend=0, append=1), 1e-12, 1)
        if len(self.thresholds) == 1:
            raise ValueError("thresholds need two rates or more, or none")

    @classmethod
    def unfitted(cls, n_classes: int) -> Self:
        """Return what can be said without held-out text.

        Debris is a text with more noise than words. A missing class counts only toward rejection,
        which then goes by typicality.
        """
        debris = {"noise": _DECISIVE, "weighed": -_DECISIVE}
        return cls(
            missing=np.zeros((n_classes, len(FEATURES))),
            missing_prior=_DORMANT,
            debris=np.array([debris.get(name, 0) for name in FEATURES]),
            debris_prior=2 * _DORMANT,
            length=1e9,
            atypicality=1.0,
            outsider_leads=np.full(n_classes, math.log(1000)),
            outsider_slope=1.0,
            thresholds=np.array([[NormalDist().cdf(-1), _DORMANT + 1], [0.5, _DORMANT]]),
        )

    def threshold(self, rate: float) -> float:
        """Return the log odds that a share `rate` of known texts exceed, by a line in probits."""
        *known, wanted = map(NormalDist().inv_cdf, [*self.thresholds[:, 0].tolist(), rate])
        right = int(np.clip(np.searchsorted(known, wanted), 1, len(known) - 1))
        low, high = self.thresholds[right - 1 : right + 1, 1]
        return float(
            low + (high - low) * (wanted - known[right - 1]) / (known[right] - known[right - 1])
        )

    def struct(self) -> NoneWeights:
        """Return the weights as kernels take them."""
        names = "missing", "missing_prior", "debris", "debris_prior", "length", "atypicality"
        return NoneWeights(**{name: getattr(self, name) for name in names})
