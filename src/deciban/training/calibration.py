"""Fitting a power-law discount for each table, all at once, to held-out scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from deciban.evidence import PowerLaw
from deciban.text.compiled import Floats, Int64s

#: One over the square root of n. Held-out text of very different kinds asks for about this much.
USUAL = PowerLaw(1, 0.5)

# Scales are fitted at this n, where they hardly depend on the exponent.
_PIVOT = 100
# Standard deviations of the priors, which matter only when there are few texts.
_LOG_SCALE_SPREAD, _EXPONENT_SPREAD, _BLEND_SPREAD = 1.0, 0.15, 0.4


@dataclass(frozen=True, eq=False)
class Cases:
    """Held-out texts whose classes are known.

    Attributes
    ----------
    labels, importance : ndarray of shape (n_cases,)
        The importance adds up to the number of texts, however many cases were cut from each.
    log_prior : ndarray of shape (n_classes,)
    n_groups : int
        The number of independent sources.
    """

    labels: Int64s
    importance: Floats
    log_prior: Floats
    n_groups: int


@dataclass(frozen=True)
class Blend:
    """The first guess at how much of an optional part of the scores to use, and the most."""

    guess: float
    limit: float


def fit_power_laws(
    cases: Cases, sums: Floats, n: Floats, blends: Sequence[Blend] = ()
) -> tuple[list[PowerLaw], Floats]:
    """Minimise the log loss of ``log prior + sum over tables of d(n) * blended sums``.

    One more mistake than was seen is allowed for, as the rule of succession asks. So a few
    texts, all classified rightly, earn only modest odds.

    Parameters
    ----------
    sums : ndarray of shape (1 + n_blends, n_tables, n_cases, n_classes)
        Summed log factors, and then each part that may be added to them.
    n : ndarray of shape (n_tables, n_cases)

    Returns
    -------
    discounts : list of PowerLaw
    amounts : ndarray of shape (n_blends,)
        How much of each optional part to add.
    """
    n_tables, rows = len(n), np.arange(len(cases.labels))
    parts = (sums - sums.mean(axis=3, keepdims=True)).astype(np.float32)
    lengths = np.log(np.maximum(n, 1) / _PIVOT)
    usual = math.log(USUAL(_PIVOT).item() / n_tables)
    guess = np.array([*[usual] * n_tables, *[USUAL.b] * n_tables, *(b.guess for b in blends)])
    spread = np.repeat(
        [_LOG_SCALE_SPREAD, _EXPONENT_SPREAD, _BLEND_SPREAD], [n_tables, n_tables, len(blends)]
    )
    doubt, total = 1 / (cases.n_groups + 2), cases.importance.sum()

    def terms(x: Floats) -> tuple[Floats, Floats, Floats]:
        scales, exponents, amounts = np.split(x, [n_tables, 2 * n_tables])
        discounts = np.exp(scales[:, None] - exponents[:, None] * lengths).astype(np.float32)
        blended = np.tensordot(np.append(1, amounts).astype(np.float32), parts, 1)
        scores = np.einsum("te,tec->ec", discounts, blended) + cases.log_prior.astype(np.float32)
        return discounts, blended, scores

    others = terms(guess)[2]
    others[rows, cases.labels] = -np.inf
    rivals = others.argmax(axis=1)

    def loss(x: Floats) -> tuple[float, Floats]:
        discounts, blended, scores = terms(x)
        scores -= scores.max(axis=1, keepdims=True)
        errors = np.exp(np.maximum(scores, -60))
        normaliser = errors.sum(axis=1)
        expected = (1 - doubt) * scores[rows, cases.labels] + doubt * scores[rows, rivals]
        errors /= normaliser[:, None]
        errors[rows, cases.labels] -= 1 - doubt
        errors[rows, rivals] -= doubt
        stakes = discounts * cases.importance
        by_scale = np.einsum("ec,tec->te", errors, blended) * stakes
        by_amount = (np.einsum("ec,ptec->pte", errors, parts[1:]) * stakes).sum(axis=(1, 2))
        slopes = np.concatenate([by_scale.sum(1), -(by_scale * lengths).sum(1), by_amount])
        distance = (x - guess) / spread
        value = cases.importance @ (np.log(normaliser) - expected) + distance @ distance / 2
        return value / total, (slopes + distance / spread) / total

    bounds = [(-20, 5)] * n_tables + [(0, 1)] * n_tables + [(0, b.limit) for b in blends]
    options = {"ftol": 1e-6, "gtol": 1e-5, "maxiter": 50}
    best = minimize(loss, guess, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    scales, exponents, amounts = np.split(best, [n_tables, 2 * n_tables])
    pairs = zip(scales.tolist(), exponents.tolist(), strict=True)
    return [PowerLaw(math.exp(scale) * _PIVOT**b, b) for scale, b in pairs], amounts


def no_bolder_than_usual(discounts: list[PowerLaw]) -> list[PowerLaw]:
    """Hold discounts to `USUAL` in all, for when the held-out text was easier than new text is.

    >>> no_bolder_than_usual([PowerLaw(1, 0.25), PowerLaw(1, 0.25)])
    [PowerLaw(a=0.5, b=0.5), PowerLaw(a=0.5, b=0.5)]
    """
    scales = [discount(_PIVOT).item() for discount in discounts]
    shrink = min(1, USUAL(_PIVOT).item() / sum(scales))
    exponents = [max(discount.b, USUAL.b) for discount in discounts]
    return [PowerLaw(shrink * s * _PIVOT**b, b) for s, b in zip(scales, exponents, strict=True)]
