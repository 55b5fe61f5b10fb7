"""From counts to probabilities. Each method gives rows in the form that `NgramTable` holds."""

import math
import numbers
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from deciban.text.compiled import Floats
from deciban.text.index import KeyIndex
from deciban.training.chain import Chain, Estimates, kneser_ney


class LogProbabilities(NamedTuple):
    """log P(token | class) as ``common[token] + base[class]``, plus a value for each count."""

    values: Floats
    base: Floats
    common: Floats


class Pooled(NamedTuple):
    """A Markov model of all classes together."""

    grams: KeyIndex
    estimates: Estimates


@dataclass(frozen=True)
class Additive:
    """Add `alpha` to every count: Laplace's rule at 1, Lidstone's below."""

    alpha: float = 1.0

    def __post_init__(self) -> None:
        _check("alpha", self.alpha, math.inf)

    def independent(self, counts: csr_array) -> LogProbabilities:
        """Smooth counts of shape (n_tokens, n_classes): ``(c + alpha) / (N + alpha V)``."""
        n_tokens = counts.shape[0]
        base = -np.log(counts.sum(axis=0) / self.alpha + max(n_tokens, 1))
        return LogProbabilities(np.log1p(counts.data / self.alpha), base, np.zeros(n_tokens))

    def conditioned(self, chain: Chain, n_units: int, pooled: None) -> tuple[Floats, Floats]:
        """Return one class's log gains and back-offs, applying the rule within each context."""
        counts = chain.counts * chain.is_whole / self.alpha
        return np.log1p(counts), -np.log1p(chain.by_context(counts) / n_units)


@dataclass(frozen=True)
class Interpolated:
    """Mix each class's frequencies with those of all classes, which get the share `pooled`."""

    pooled: float = 0.5

    def __post_init__(self) -> None:
        _check("pooled", self.pooled, 1)

    def independent(self, counts: csr_array) -> LogProbabilities:
        """Smooth counts of shape (n_tokens, n_classes): ``(1 - pooled) c / N + pooled P(t)``."""
        by_class, by_token = counts.sum(axis=0), counts.sum(axis=1)
        background = np.where(by_token > 0, by_token, 1) / max(by_token.sum(), 1e-300)
        rates = counts.data / np.where(by_class > 0, by_class, 1)[counts.indices]
        values = self._gains(rates, np.repeat(background, np.diff(counts.indptr)))
        return LogProbabilities(values, math.log(self.pooled) * (by_class > 0), np.log(background))

    def conditioned(self, chain: Chain, n_units: int, pooled: Pooled) -> tuple[Floats, Floats]:
        """Return one class's log gains and back-offs over the pooled Kneser-Ney model."""
        counts = chain.counts * chain.is_whole
        totals = chain.by_context(counts)
        background = pooled.estimates.probabilities[pooled.grams.find(chain.keys)]
        rates = counts / np.where(totals > 0, totals, 1)[chain.context]
        return self._gains(rates, background), np.where(totals > 0, math.log(self.pooled), 0.0)

    def _gains(self, rates: Floats, background: Floats) -> Floats:
        return np.log1p((1 / self.pooled - 1) * rates / background)


@dataclass(frozen=True)
class KneserNey:
    """Interpolated Kneser-Ney smoothing, for conditioned tokens, with one absolute `discount`."""

    discount: float = 0.75

    def __post_init__(self) -> None:
        _check("discount", self.discount, 1)

    def independent(self, counts: csr_array) -> LogProbabilities:
        """Refuse: there is no context to back off from."""
        raise ValueError("Kneser-Ney smoothing needs conditioned tokens; set conditioned=True")

    def conditioned(self, chain: Chain, n_units: int, pooled: None) -> tuple[Floats, Floats]:
        """Return one class's log gains and back-offs."""
        estimates = kneser_ney(chain, (self.discount,), 1 / n_units)
        return estimates.log_gains, estimates.log_backoffs


Smoothing = Additive | Interpolated | KneserNey


def _check(name: str, value: float, limit: float) -> None:
    if not (isinstance(value, numbers.Real) and 0 < value < limit):
        raise ValueError(f"{name} must be above 0 and below {limit}, got {value!r}")
