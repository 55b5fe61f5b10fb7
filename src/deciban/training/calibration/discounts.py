"""Fitting a discount for each table, all at once, to held-out scores.

`deciban.evidence.fit_discount` fits one discount of any kind. Here the kinds are few, so that the
tables' discounts and the blend of their parts can move together, under priors.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from deciban.arrays import Float32s, Floats, Int64s
from deciban.evidence import Discount, Equicorrelated, PowerLaw, Root

#: One over the square root of n. Held-out text of very different kinds asks for about this much.
USUAL = PowerLaw(1, 0.5)

# A discount's size is fitted at this n, where it hardly depends on the shape.
_PIVOT = 100
_NUDGE = 1e-4
#: Tables change as they grow, so earlier texts count as this many at most in what is measured.
MEMORY = 1000
# About how much one text tells of a parameter: the curvature of its loss.
_INFORMATION = 0.2


class Prior(NamedTuple):
    """A parameter's normal prior, which matters only when there are few texts, and its range."""

    guess: float
    spread: float
    low: float
    high: float

    def after(self, fitted: float, n_texts: float) -> "Prior":
        """Return the prior for more texts, when earlier ones gave the value `fitted`."""
        precision = self.spread**-2 + _INFORMATION * min(n_texts, MEMORY)
        guess = min(max(fitted, self.low), self.high)
        return self._replace(guess=guess, spread=precision**-0.5)


@dataclass(frozen=True)
class Family:
    """Discounts made from a scale and one parameter of shape.

    `curve` gives the log of the discount for a shape and some n, up to a constant, and its slope
    by the shape.
    """

    make: Callable[[float, float], Discount]
    curve: Callable[[Any, Floats], tuple[Floats, Floats]]
    shape: Prior
    shape_of: Callable[[Any], float]

    def at_pivot(self, size: float, shape: float) -> Discount:
        """Return the discount that is `size` for a text of middling length."""
        return self.make(size / self.make(1, shape)(_PIVOT).item(), shape)


def _power_curve(exponent: Any, n: Floats) -> tuple[Floats, Floats]:
    slope = -np.log(n)
    return exponent * slope, slope


def _equicorrelated_curve(log_rho: Any, n: Floats) -> tuple[Floats, Floats]:
    excess = np.exp(log_rho) * (n - 1)
    return -np.log1p(excess), -excess / (1 + excess)


#: The kinds of discount that can be fitted.
FAMILIES = {
    "power_law": Family(
        PowerLaw, _power_curve, Prior(USUAL.b, 0.15, _NUDGE, 1 - _NUDGE), lambda fitted: fitted.b
    ),
    "equicorrelated": Family(
        lambda scale, log_rho: Equicorrelated(math.exp(log_rho), scale),
        _equicorrelated_curve,
        Prior(math.log(0.01), 1.2, -15, -_NUDGE),
        lambda fitted: math.log(fitted.rho),
    ),
    "root": Family(lambda scale, _: Root(1 / scale), _power_curve, Prior(0, 1, 0, 0), lambda _: 0),
}


@dataclass(frozen=True, eq=False)
class Cases:
    """Held-out texts whose classes are known.

    Attributes
    ----------
    labels, importance : ndarray of shape (n_cases,)
        The importance adds up to the number of texts, however many cases were cut from each.
    log_prior : ndarray of shape (n_classes,) or (n_cases, n_classes)
    n_groups : int
        The number of independent sources.
    """

    labels: Int64s
    importance: Floats
    log_prior: Floats
    n_groups: int


class Earlier(NamedTuple):
    """A discount for each table, fitted on a number of texts that are gone."""

    discounts: Sequence[Discount]
    n_texts: int


class Calibration(NamedTuple):
    """A discount for each table, how much of each optional part to add, and the loss."""

    discounts: list[Discount]
    amounts: Floats
    loss: float


def calibrate(
    family: Family,
    cases: Cases,
    sums: Floats,
    n: Floats,
    blends: Sequence[Prior] = (),
    is_flattering: bool = False,
    earlier: Earlier | None = None,
) -> Calibration:
    """Minimise the log loss of ``log prior + sum over tables of d(n) * blended sums``.

    One more mistake than was seen is allowed for, as the rule of succession asks. So a few
    texts, all classified rightly, earn only modest odds.

    Parameters
    ----------
    sums : ndarray of shape (1 + n_blends, n_tables, n_cases, n_classes)
        Summed log factors, and then each part that may be added to them.
    n : ndarray of shape (n_tables, n_cases)
    blends : sequence of Prior
        For the amount of each optional part.
    is_flattering : bool
        Whether the cases are easier than new text will be. They may then argue for less
        confidence than `USUAL`, but not for more.
    earlier : Earlier, optional
        Of the same family. The fit moves from there as far as the cases warrant.
    """
    n_tables, usual = len(n), USUAL(_PIVOT).item()
    shape = family.shape
    if is_flattering:
        shape = shape._replace(low=shape.guess, high=shape.guess)
    size = Prior(math.log(usual / n_tables), 1.0, -20, 5)
    priors = [*[size] * n_tables, *[shape] * n_tables]
    if earlier is not None:
        fitted = [math.log(discount(_PIVOT).item()) for discount in earlier.discounts]
        fitted += map(family.shape_of, earlier.discounts)
        priors = [p.after(value, earlier.n_texts) for p, value in zip(priors, fitted, strict=True)]
        cases = replace(cases, n_groups=cases.n_groups + earlier.n_texts)
    loss = _Loss(family, cases, sums, n, [*priors, *blends])
    options = {"ftol": 1e-6, "gtol": 1e-5, "maxiter": 50}
    best = minimize(
        loss, loss.guess, jac=True, method="L-BFGS-B", bounds=loss.bounds, options=options
    )
    log_sizes, shapes, amounts = np.split(best.x, [n_tables, 2 * n_tables])
    sizes = np.exp(log_sizes)
    if is_flattering:
        sizes *= min(1, usual / sizes.sum())
    discounts = list(map(family.at_pivot, sizes.tolist(), shapes.tolist()))
    return Calibration(discounts, amounts, best.fun)


class _Loss:
    """The penalised log loss and its gradient, by log sizes, then shapes, then amounts.

    Cases are the last axis here: NumPy is slow to add along a short one, such as two classes.
    """

    def __init__(
        self, family: Family, cases: Cases, sums: Floats, n: Floats, priors: list[Prior]
    ) -> None:
        self._family, self._cases = family, cases
        self._n = np.column_stack([np.maximum(n, 1), np.full(len(n), _PIVOT)])
        by_class = np.ascontiguousarray(sums.swapaxes(2, 3))
        self._parts = (by_class - by_class.mean(axis=2, keepdims=True)).astype(np.float32)
        self._log_prior = np.ascontiguousarray(np.atleast_2d(cases.log_prior).T, np.float32)
        self.guess, self._spread, *limits = np.array(priors, float).T
        self.bounds = list(zip(*limits, strict=True))
        others, each = self._terms(self.guess)[3], np.arange(len(cases.labels))
        others[cases.labels, each] = -np.inf
        doubt = 1 / (cases.n_groups + 2)
        self._targets = np.zeros_like(others)
        self._targets[cases.labels, each] = 1 - doubt
        self._targets[others.argmax(axis=0), each] += doubt

    def __call__(self, x: Floats) -> tuple[float, Floats]:
        importance = self._cases.importance
        discounts, bends, blended, scores = self._terms(x)
        scores -= scores.max(axis=0)
        errors = np.exp(np.maximum(scores, -60))
        normaliser = errors.sum(axis=0)
        losses = np.log(normaliser) - np.einsum("ce,ce->e", self._targets, scores)
        errors /= normaliser
        errors -= self._targets

        stakes = discounts * importance
        by_size = np.einsum("ce,tce->te", errors, blended) * stakes
        by_amount = (np.einsum("ce,ptce->pte", errors, self._parts[1:]) * stakes).sum(axis=(1, 2))
        slopes = np.concatenate([by_size.sum(1), (by_size * bends).sum(1), by_amount])
        distance, total = (x - self.guess) / self._spread, importance.sum()
        value = importance @ losses + distance @ distance / 2
        return value / total, (slopes + distance / self._spread) / total

    def _terms(self, x: Floats) -> tuple[Float32s, Floats, Float32s, Float32s]:
        """Return the discounts, their logs' slopes by shape, the blended sums and the scores."""
        n_tables = len(self._n)
        log_sizes, shapes = x[:n_tables, None], x[n_tables : 2 * n_tables, None]
        curves, bends = (
            each[:, :-1] - each[:, -1:] for each in self._family.curve(shapes, self._n)
        )
        discounts = np.exp(log_sizes + curves).astype(np.float32)
        blended = self._parts[0]
        for amount, part in zip(x[2 * n_tables :].tolist(), self._parts[1:], strict=True):
            blended = blended + amount * part
        scores = np.einsum("te,tce->ce", discounts, blended)
        return discounts, bends, blended, scores + self._log_prior
