"""Fitting a discount for each table, all at once, to held-out scores.

`deciban.evidence.fit_discount` fits one discount of any kind. Here the kinds are few, so that the
tables' discounts and the blend of their parts can move together, under priors.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from deciban.evidence import Discount, Equicorrelated, PowerLaw, Root
from deciban.text.compiled import Float32s, Floats, Int64s

#: One over the square root of n. Held-out text of very different kinds asks for about this much.
USUAL = PowerLaw(1, 0.5)

# A discount's size is fitted at this n, where it hardly depends on the shape.
_PIVOT = 100
_NUDGE = 1e-4


class Prior(NamedTuple):
    """A parameter's normal prior, which matters only when there are few texts, and its range."""

    guess: float
    spread: float
    low: float
    high: float


@dataclass(frozen=True)
class Family:
    """Discounts made from a scale and one parameter of shape."""

    make: Callable[[float, float], Discount]
    shape: Prior

    def at_pivot(self, size: float, shape: float) -> Discount:
        """Return the discount that is `size` for a text of middling length."""
        return self.make(size / self.make(1, shape)(_PIVOT).item(), shape)


#: The kinds of discount that can be fitted.
FAMILIES = {
    "power_law": Family(PowerLaw, Prior(USUAL.b, 0.15, _NUDGE, 1 - _NUDGE)),
    "equicorrelated": Family(
        lambda scale, log_rho: Equicorrelated(math.exp(log_rho), scale),
        Prior(math.log(0.01), 1.2, -15, -_NUDGE),
    ),
    "root": Family(lambda scale, _: Root(1 / scale), Prior(0, 1, 0, 0)),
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
    """
    n_tables, usual = len(n), USUAL(_PIVOT).item()
    shape = family.shape
    if is_flattering:
        shape = shape._replace(low=shape.guess, high=shape.guess)
    size = Prior(math.log(usual / n_tables), 1.0, -20, 5)
    loss = _Loss(family, cases, sums, n, [*[size] * n_tables, *[shape] * n_tables, *blends])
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
    """The penalised log loss and its gradient, by log sizes, then shapes, then amounts."""

    def __init__(
        self, family: Family, cases: Cases, sums: Floats, n: Floats, priors: list[Prior]
    ) -> None:
        self._family, self._cases, self._n = family, cases, np.maximum(n, 1)
        self._parts = (sums - sums.mean(axis=3, keepdims=True)).astype(np.float32)
        self.guess, self._spread, *limits = np.array(priors, float).T
        self.bounds = list(zip(*limits, strict=True))
        self._rows = np.arange(len(cases.labels))
        others = self._terms(self.guess)[2]
        others[self._rows, cases.labels] = -np.inf
        self._rivals = others.argmax(axis=1)

    def __call__(self, x: Floats) -> tuple[float, Floats]:
        cases, n_tables = self._cases, len(self._n)
        truth, rival = (self._rows, cases.labels), (self._rows, self._rivals)
        doubt, total = 1 / (cases.n_groups + 2), cases.importance.sum()
        discounts, blended, scores = self._terms(x)
        scores -= scores.max(axis=1, keepdims=True)
        errors = np.exp(np.maximum(scores, -60))
        normaliser = errors.sum(axis=1)
        losses = np.log(normaliser) - (1 - doubt) * scores[truth] - doubt * scores[rival]
        errors /= normaliser[:, None]
        errors[truth] -= 1 - doubt
        errors[rival] -= doubt

        stakes, shapes = discounts * cases.importance, x[n_tables : 2 * n_tables]
        by_size = np.einsum("ec,tec->te", errors, blended) * stakes
        bend = np.log(self._curves(shapes + _NUDGE / 2) / self._curves(shapes - _NUDGE / 2))
        by_amount = (np.einsum("ec,ptec->pte", errors, self._parts[1:]) * stakes).sum(axis=(1, 2))
        slopes = np.concatenate([by_size.sum(1), (by_size * bend).sum(1) / _NUDGE, by_amount])
        distance = (x - self.guess) / self._spread
        value = cases.importance @ losses + distance @ distance / 2
        return value / total, (slopes + distance / self._spread) / total

    def _curves(self, shapes: Floats) -> Floats:
        pairs = zip(shapes.tolist(), self._n, strict=True)
        return np.array([self._family.at_pivot(1, shape)(n) for shape, n in pairs])

    def _terms(self, x: Floats) -> tuple[Float32s, Float32s, Float32s]:
        log_sizes, shapes, amounts = np.split(x, [len(self._n), 2 * len(self._n)])
        discounts = (np.exp(log_sizes)[:, None] * self._curves(shapes)).astype(np.float32)
        blended = np.tensordot(np.append(1, amounts).astype(np.float32), self._parts, 1)
        scores = np.einsum("te,tec->ec", discounts, blended)
        return discounts, blended, scores + self._cases.log_prior.astype(np.float32)
