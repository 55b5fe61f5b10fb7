"""What turns evidence into a verdict: the candidates, their prior, and when to answer "und".

It holds no table, so it is cheap to make one for each call.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deciban.arrays import Flags, Floats, check_range, checked
from deciban.scoring.kernels.posterior import IMPOSSIBLE, Rules
from deciban.scoring.labels import as_labels
from deciban.scoring.none_of_these import NoneOfThese
from deciban.scoring.typicality import Typicality
from deciban.scoring.verdict import Language


@dataclass(frozen=True, eq=False, repr=False)
class Decision:
    """The parts of a `Model` that apply once its tables have been summed. See it for each."""

    labels: NDArray[Any]
    prior_weights: Floats
    candidates: Flags
    of_languages: bool
    typicality: Typicality | None
    rejection: float
    none: NoneOfThese
    about: Mapping[str, Any]
    label_noise: float

    def __post_init__(self) -> None:
        vars(self).update(
            prior_weights=checked("prior", self.prior_weights, float, self.labels.shape),
            candidates=checked(
                "candidates", np.not_equal(self.candidates, 0), bool, self.labels.shape
            ),
        )
        check_range("prior weights", self.prior_weights, 0, np.inf)
        if not self.prior_weights[self.candidates].any():
            raise ValueError("at least one candidate must have a prior weight above 0")
        if not 0 <= self.rejection < 1:
            raise ValueError(f"the rejection rate must be in [0, 1), got {self.rejection}")
        if not 0 <= self.label_noise < 1:
            raise ValueError(f"label_noise must be in [0, 1), got {self.label_noise}")
        is_fitted = self.typicality is not None or not self.none.atypicality
        if self.rejection and not (is_fitted and len(self.none.thresholds)):
            raise ValueError(
                "this model has nothing fitted to reject by; train it with TextClassifier"
            )
        widths = {
            len(self.none.missing),
            len(self.labels if self.typicality is None else self.typicality.mean),
        }
        if widths != {len(self.labels)}:
            raise ValueError(f'{len(self.labels)} labels need a typicality and "none" that wide')

    @property
    def names(self) -> Mapping[str, str]:
        """The names for people, by label, of those that have one."""
        return self.about.get("names", {})

    @cached_property
    def languages(self) -> list[Language | None]:
        """What is known of each of `classes` as a language."""
        facts = self.names, self.about.get("scripts", {}), self.about.get("codes", {})
        if not self.of_languages:
            return [None] * len(self.classes)
        return list(map(Language, *(map(own.get, self.classes.tolist()) for own in facts)))

    @cached_property
    def classes(self) -> NDArray[Any]:
        """The labels that are candidates."""
        return as_labels(self.labels[self.candidates])

    @property
    def prior(self) -> Floats:
        """The prior probability of each of `classes`."""
        return self.prior_weights[self.candidates] / self.prior_weights[self.candidates].sum()

    @property
    def log_prior(self) -> Floats:
        """The natural logarithm of `prior`."""
        with np.errstate(divide="ignore"):
            return np.log(self.prior)

    @property
    def floor(self) -> Floats:
        """The probability that label noise gives each of `classes`, if its prior allows it any."""
        is_possible = self.prior > 0
        return self.label_noise * is_possible / is_possible.sum()

    @property
    def wrong_labels(self) -> float:
        """The share of labels that label noise makes wrong: a random one may be right."""
        return self.label_noise - float(self.floor.max())

    def with_noise(self, log_probabilities: Floats) -> Floats:
        """Allow for label noise in log probabilities whose last axis is `classes`."""
        if not self.label_noise:
            return log_probabilities
        with np.errstate(divide="ignore"):
            return np.logaddexp(np.log1p(-self.label_noise) + log_probabilities, np.log(self.floor))

    @cached_property
    def rules(self) -> Rules:
        """The decision as kernels take it."""
        candidates, n_labels = np.flatnonzero(self.candidates), len(self.labels)
        log_prior, column_of = np.full(n_labels, IMPOSSIBLE), np.full(n_labels, -1, np.int32)
        log_prior[candidates] = np.maximum(self.log_prior, IMPOSSIBLE)
        column_of[candidates] = range(len(candidates))
        rules = Rules(
            log_prior=log_prior,
            prior=self.prior,
            floor=self.floor,
            label_noise=self.label_noise,
            column_of=column_of,
            n_classes=n_labels,
            n_candidates=len(candidates),
            none=self.none.struct(),
            sureness=self.none.sureness,
            prominence=self.none.prominence,
            outsider_leads=self.none.outsider_leads,
            outsider_slope=self.none.outsider_slope,
            is_open=self.of_languages,
            rejects=self.rejection > 0,
            threshold=self.none.threshold(self.rejection) if self.rejection else -IMPOSSIBLE,
        )
        if self.typicality is not None:
            rules.mean_fit = self.typicality.mean
            rules.variance_between = self.typicality.between
            rules.variance_within = self.typicality.within
            rules.has_typicality = True
        return rules
