"""Fitting "none of these". With its own class hidden, a text is an example of a stranger."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from deciban.arrays import Floats, Int64s
from deciban.scoring.kernels.none_odds import FEATURES, features_of, length_scale
from deciban.scoring.scorer import Scorer
from deciban.text import Texts
from deciban.training.calibration.probes import ByText

_CELLS = 1 << 18  # texts times classes, in one tally
_RIDGE = 50.0  # texts' worth of pull toward 0, on each standardised weight


@dataclass(frozen=True, eq=False)
class Sightings(ByText):
    """Some texts as "none of these" sees them: the class that leads, and the summed `FEATURES`."""

    leaders: Int64s
    features: Floats
    importance: Floats

    @classmethod
    def of(cls, scorer: Scorer, texts: Sequence[str], importance: float = 1.0) -> Self:
        """Score texts that the tables have not seen, which together have some importance."""
        parts, step = [], max(_CELLS // len(scorer.decision.labels), 1)
        for first in range(0, len(texts), step):
            tallies = scorer.tally(Texts.of(texts[first : first + step]))
            leaders = np.flatnonzero(scorer.decision.candidates)[
                scorer.log_scores(tallies).argmax(1)
            ]
            features = np.sum([features_of(tally, leaders) for tally in tallies], axis=0)
            parts.append(cls(leaders, features, np.full(len(leaders), importance / len(texts))))
        whole = cls.joined(parts)
        return whole[whole.features[:, FEATURES.index("weighed")] > 0]  # The rest need no fit.

    @property
    def read(self) -> Floats:
        """The number of tokens in each text."""
        return self.features[:, FEATURES.index("read")]

    def weighed(self, factors: Any) -> Self:
        """Return these with an importance of 1 in all, and then multiplied by some factors."""
        return replace(self, importance=self.importance / self.importance.sum() * factors)

    def scaled(self, length: float) -> Floats:
        """Return the features as the weights multiply them."""
        return self.features * length_scale(self.read, length)[:, None]


def fit_none_weights(
    known: Sightings,
    others: Sightings,
    log_prior: float,
    length: float,
    traits: Floats,
    unused: Sequence[str] = (),
) -> Floats:
    """Fit the log Bayes factor of the others against known texts, as a logistic regression.

    Parameters
    ----------
    known, others : Sightings
        Their importance says how common each is.
    log_prior : float
        The log odds of the others before any token.
    traits : ndarray of shape (n_classes, n_traits)
        What is known of each class, such as how much text it has. Its weights are linear in them,
        so they hold for classes that have no held-out text too.
    unused : sequence of str
        Features whose weights stay 0.

    Returns
    -------
    ndarray of shape (n_traits + 1, n_features)
        The weights of a class are ``[1, *traits] @`` this.
    """
    both = Sightings.joined([known, others])
    is_other = np.arange(len(both.leaders)) >= len(known.leaders)
    shares = both.importance / others.importance.sum()
    traits = np.column_stack([np.ones(len(traits)), traits])
    terms = (traits[both.leaders, :, None] * both.scaled(length)[:, None]).reshape(len(shares), -1)
    sizes = np.sqrt(np.average(terms**2, axis=0, weights=shares)).clip(1e-9)
    terms, ridge = terms / sizes, _RIDGE / len(shares)

    def loss(weights: Floats) -> tuple[float, Floats]:
        odds = log_prior + terms @ weights
        value = shares @ (np.logaddexp(0, odds) - is_other * odds) + ridge * weights @ weights / 2
        return value, (shares * (expit(odds) - is_other)) @ terms + ridge * weights

    limits = np.full((traits.shape[1], len(FEATURES), 2), [-np.inf, np.inf])
    limits[:, [FEATURES.index(name) for name in unused]] = 0
    # Text that another class explains can only speak for the known, whichever class leads.
    limits[0, FEATURES.index("explained"), 1] = limits[1:, FEATURES.index("explained")] = 0
    options = {"maxiter": 2000, "ftol": 1e-12}
    best = minimize(loss, sizes * 0, jac=True, bounds=limits.reshape(-1, 2), options=options)
    return (best.x / sizes).reshape(-1, len(FEATURES))
