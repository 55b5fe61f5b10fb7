"""Fitting a discount's parameters to labelled, held-out scores."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from deciban.arrays import (
    Floats,
    as_floats,
    as_indices,
    as_non_negative,
    require,
    require_length,
)
from deciban.evidence.discounts import Discount, Product, as_discount
from deciban.evidence.stopping import as_columns

# Stands in for an infinite score, so that 0 times a certainty is 0.
_CERTAIN = 1e100
# Scores handled at once, to stay in the processor's cache, and scores used for the rough search.
_BLOCK = 50_000
_ROUGH = 200_000
_LOG_RANGE = 30.0


def fit_discount(
    start: Discount,
    scores: ArrayLike,
    n: ArrayLike,
    labels: ArrayLike,
    *,
    total_weight: ArrayLike | None = None,
    log_prior: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> Discount:
    """Choose a discount's parameters to minimise the log loss of ``log_prior + d * scores``.

    The scores must come from cases that played no part in estimating the ratios or the weights,
    and should be of many lengths. If none of them is wrong, certainty would minimise the loss; the
    fit then allows for the one mistake in ``n_cases + 2`` that the rule of succession expects.

    Parameters
    ----------
    start : Discount
        The family, such as ``PowerLaw(1, 0.5)`` or a product, with a first guess at its parameters.
    scores : array-like of shape (n_cases,) or (n_cases, n_classes)
        Each case's undiscounted sum of weighted natural-log ratios for label 1, or of log factors
        for every class. The prior is not included.
    n : array-like of shape (n_cases,)
        The number of items in each sum.
    labels : array-like of shape (n_cases,)
        The true classes, as column indices.
    total_weight : array-like of shape (n_cases,), optional
        The items' total weight; `n` by default.
    log_prior : float or array-like of shape (n_classes,) or (n_cases, n_classes), optional
        Log prior odds, or log priors with anything else that is not to be discounted.
    sample_weight : array-like of shape (n_cases,), optional
        How much each case counts.

    Returns
    -------
    Discount
        Of the same family as `start`.

    Examples
    --------
    Scores that claim 81:1 and are right three times in four need a fourth root.

    >>> from deciban.evidence import Root
    >>> fit_discount(Root(1), np.log([81, 81, 81, 81]), n=[5, 5, 5, 5], labels=[1, 1, 1, 0])
    Root(k=4)
    """
    family = _Family(as_discount(start))
    cases = _read_cases(scores, n, labels, total_weight, log_prior, sample_weight)
    if not family.names or not len(cases.n):
        return family.start
    few = cases.sample(max(_ROUGH // cases.scores.shape[1], 1000))
    rough, loss = _Loss(few, family), _Loss(cases, family)
    guesses = [rough.descend(rough.rescale(x)) for x in family.guesses(few.total_weight)]
    best = min(guesses, key=rough.value)
    return family.build(best if few is cases else loss.descend(best))


class _Family:
    """A discount's parameters as a vector: logarithms, except for the exponent b."""

    def __init__(self, start: Discount) -> None:
        self.start = start
        self.factors = start.factors if isinstance(start, Product) else (start,)
        specs = [
            (index, spec)
            for index, factor in enumerate(self.factors)
            for spec in fields(factor)
            if "high" in spec.metadata
        ]
        self.owners = [index for index, _ in specs]
        self.names = [spec.name for _, spec in specs]
        limits = {"b": (0.0, 1.0), "rho": (-_LOG_RANGE, 0.0)}
        self.bounds = [limits.get(name, (-_LOG_RANGE, _LOG_RANGE)) for name in self.names]

    def build(self, x: Floats) -> Discount:
        factors = list(self.factors)
        for owner, name, value in zip(self.owners, self.names, x.tolist(), strict=True):
            parameter = value if name == "b" else math.exp(value)
            factors[owner] = replace(factors[owner], **{name: parameter})
        return Product(tuple(factors)) if isinstance(self.start, Product) else factors[0]

    def guesses(self, total_weight: Floats) -> Iterator[Floats]:
        x = np.zeros(len(self.names))
        for i, (owner, name) in enumerate(zip(self.owners, self.names, strict=True)):
            value = getattr(self.factors[owner], name)
            # The loss is flat in log(rho) near rho = 0.
            x[i] = value if name == "b" else math.log(max(value, 0.01) if name == "rho" else value)
        yield x.clip(*np.transpose(self.bounds))
        if "m" in self.names:
            # The loss is flat wherever a threshold lies below every total, and kinked above.
            for total in np.quantile(total_weight, [0.1, 0.5, 0.9, 1]):
                x[self.names.index("m")] = math.log(total)
                yield x.clip(*np.transpose(self.bounds))


@dataclass(frozen=True)
class _Cases:
    scores: Floats  # Relative to each case's true class, as is the prior.
    log_prior: Floats
    n: Floats
    total_weight: Floats
    importance: Floats

    def sample(self, size: int) -> "_Cases":
        if size >= len(self.n):
            return self
        return self.select(np.random.default_rng(0).choice(len(self.n), size, replace=False))

    def select(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> "_Cases":
        return _Cases(*(getattr(self, spec.name)[rows] for spec in fields(self)))


class _Loss:
    """The mean log loss as a function of a family's parameters."""

    def __init__(self, cases: _Cases, family: _Family) -> None:
        self.cases, self.family = cases, family
        self.share = cases.importance / cases.importance.sum()
        self.doubt = np.zeros(len(cases.n))
        if cases.scores.max() <= 0:
            margin = -np.partition(cases.scores, -2, axis=1)[:, -2]
            self.doubt = np.where(margin < _CERTAIN / 2, margin, 0) / (len(margin) + 2)

    def _factors(self, x: Floats) -> Floats:
        return self.family.build(x)(self.cases.n, self.cases.total_weight)

    def _per_case(self, d: Floats) -> tuple[Floats, Floats]:
        """Return each case's loss, and its derivative by that case's d."""
        losses, slopes = d * self.doubt, self.doubt.copy()
        step = max(_BLOCK // self.cases.scores.shape[1], 1)
        for first in range(0, len(d), step):
            rows = slice(first, first + step)
            scores = self.cases.scores[rows]
            z = scores * d[rows, np.newaxis]
            z += self.cases.log_prior[rows]
            top = z.max(axis=1, keepdims=True)
            z -= top
            np.exp(np.maximum(z, -500, out=z), out=z)  # Underflow is slow.
            total = z.sum(axis=1)
            losses[rows] += top[:, 0] + np.log(total)
            slopes[rows] += np.einsum("ij,ij->i", z, scores) / total
        return losses, slopes

    def value(self, x: Floats) -> float:
        return float(self.share @ self._per_case(self._factors(x))[0])

    def value_and_gradient(self, x: Floats) -> tuple[float, Floats]:
        losses, slopes = self._per_case(self._factors(x))
        gradient = np.zeros_like(x)
        for i, step in enumerate(np.eye(len(x)) * 1e-6):
            below, above = np.clip([x - step, x + step], *np.transpose(self.family.bounds))
            change = (self._factors(above) - self._factors(below)) / (above[i] - below[i])
            gradient[i] = self.share @ (slopes * change)
        # The logarithm makes the optimiser's tolerances relative, however small the loss.
        loss = float(self.share @ losses) + 1e-12
        return math.log(loss), gradient / loss

    def rescale(self, x: Floats) -> Floats:
        """Find the overall size of d first: gradients are no guide far from it."""
        names = self.family.names
        scales = [i for i, name in enumerate(names) if name not in ("b", "rho", "m")]
        if not scales:
            return x
        step = np.eye(len(x))[scales[0]]
        offsets = sorted(np.arange(-_LOG_RANGE, _LOG_RANGE + 1, 2) - x[scales[0]], key=abs)
        return min([x, *(x + offset * step for offset in offsets)], key=self.value)

    def descend(self, x: Floats) -> Floats:
        from scipy.optimize import minimize

        options = {"ftol": 1e-10, "gtol": 1e-6, "maxiter": 200}
        bounds = self.family.bounds
        return minimize(
            self.value_and_gradient, x, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        ).x


def _read_cases(
    scores: ArrayLike,
    n: ArrayLike,
    labels: ArrayLike,
    total_weight: ArrayLike | None,
    log_prior: ArrayLike | None,
    sample_weight: ArrayLike | None,
) -> _Cases:
    """Check the arguments, and keep the cases that a discount can affect."""
    matrix = as_columns(as_floats(scores, "scores"))
    if matrix.ndim != 2 or not len(matrix) or matrix.shape[1] < 2:
        raise ValueError(
            f"scores has shape {np.shape(scores)}; give one or more cases, each a log ratio or a "
            "row for two or more classes"
        )

    def per_case(values: ArrayLike, name: str) -> Floats:
        vector = as_non_negative(values, name)
        require_length(vector, name, len(matrix), "scores")
        return vector

    count = per_case(n, "n")
    weight = count if total_weight is None else per_case(total_weight, "total_weight")
    importance = np.ones(len(matrix))
    if sample_weight is not None:
        importance = per_case(sample_weight, "sample_weight")
        require(importance.any(), 0, "every sample_weight", "positive for at least one case")
    truth = as_indices(labels, matrix.shape[1])
    require_length(truth, "labels", len(matrix), "scores")

    prior = np.zeros(matrix.shape[1]) if log_prior is None else as_floats(log_prior, "log_prior")
    if prior.ndim == 0:
        prior = np.array([0, prior])
    if prior.shape not in (matrix.shape, matrix.shape[1:]):
        raise ValueError(
            f"log_prior has shape {prior.shape}; give one for each of the "
            f"{matrix.shape[1]} classes, or a row of them for each case"
        )

    def relative(values: Floats) -> Floats:
        bounded = np.broadcast_to(values, matrix.shape).clip(-_CERTAIN, _CERTAIN)
        bounded -= bounded[np.arange(len(truth)), truth][:, np.newaxis]
        possible = (bounded.max(axis=1) < _CERTAIN / 2) | (importance == 0)
        require(possible, truth, "labels", "a class that the scores and prior do not rule out")
        return bounded

    cases = _Cases(relative(matrix), relative(prior), count, weight, importance)
    useful = (count > 0) & (weight > 0) & (importance > 0)
    return cases if useful.all() else cases.select(useful)
