"""Kernels for the last step of scoring: from evidence and prior to a verdict."""

import math

import numpy as np

from deciban.model.table import DISSENT, FIT, NAIVE, NOISE, READ, N
from deciban.text.compiled import Bytes, Floats, Int32s, Struct, inline, kernel, routine
from deciban.text.intrinsics import float_from_bits, pointer, tail

#: The log prior of a class that cannot win. It is finite so that loops can be vectorised.
IMPOSSIBLE = -1e200
#: How much a caller wants to know: the label, the whole verdict, or a matrix of probabilities.
LABEL, VERDICT, PROBABILITIES, NAIVE_PROBABILITIES = range(4)

_LOG2_E, _LN_2 = 1 / math.log(2), math.log(2)
_TAYLOR = tuple(1 / math.factorial(power) for power in range(12, -1, -1))


class Rules(Struct):
    """The parts of a model that turn evidence into a verdict."""

    log_prior: Floats
    candidates: Int32s
    column_of: Int32s  # place among the candidates, by class
    outsider: Floats  # 0 for a class that was ruled out, else IMPOSSIBLE
    mean_fit: Floats
    variance_between: Floats
    variance_within: Floats
    n_classes: int
    n_candidates: int
    has_typicality: int
    abstains: int
    rejection: float
    outsider_lead: float


class Results(Struct):
    """Scratch rows for one text, and the columns that verdicts are written to."""

    evidence: Floats  # discounted
    naive: Floats
    scores: Floats
    detail: int
    top: int
    ranking: Int32s  # `top` candidates a text
    is_rejected: Bytes
    figures: Floats  # a text: typicality, share, then each ranked probability and its naive twin
    matrix: Floats


@inline
def _exp(power: float) -> float:
    """Return e to a power of 0 or less, within 1e-13. Unlike `math.exp`, it vectorises."""
    bounded = max(power, -708.0)
    halvings = np.int32(bounded * _LOG2_E - 0.5)
    rest = bounded - halvings * _LN_2
    series = 0.0
    for term in _TAYLOR:
        series = series * rest + term
    return series * float_from_bits((halvings + 1023) << 52) if power > -708.0 else 0.0


@routine
def _leader(values: Floats, handicaps: Floats, scores: Floats, count: int) -> int:
    """Write the sums of two rows, and return the place of the first that is highest."""
    highest = -np.inf
    for i in range(count):
        score = values[i] + handicaps[i]
        scores[i] = score
        highest = score if score > highest else highest
    place = count - 1
    for i in range(count):
        place = min(place, i if scores[i] == highest else count)
    return place


@routine
def _softmax(scores: Floats, count: int, highest: float) -> None:
    total = 0.0
    for i in range(count):
        scores[i] = _exp(scores[i] - highest)
        total += scores[i]
    for i in range(count):
        scores[i] *= 1 / total


@inline
def choose(rules: Rules, results: Results) -> int:
    """Return the class with the highest posterior."""
    return _leader(results.evidence, rules.log_prior, results.scores, rules.n_classes)


@routine
def conclude(
    rules: Rules, results: Results, row: int, best: int, counts: Floats, fit: float, dissent: float
) -> None:
    """Write the verdict on one text, given the winner of `choose` and its part of the tally."""
    width, scores, naive, read = rules.n_classes, results.scores, results.naive, counts[READ]
    if results.detail != LABEL:
        _softmax(scores, width, scores[best])
        if results.detail != PROBABILITIES:
            _softmax(naive, width, naive[_leader(naive, rules.log_prior, naive, width)])
    if results.detail >= PROBABILITIES:
        source = scores if results.detail == PROBABILITIES else naive
        for column in range(rules.n_candidates):
            results.matrix[row * rules.n_candidates + column] = source[rules.candidates[column]]
        return

    typicality = 1.0
    if rules.has_typicality and read > 0 and (results.detail or rules.rejection):
        variance = rules.variance_between[best] + rules.variance_within[best] / read
        typicality = math.erfc((rules.mean_fit[best] - fit / read) / math.sqrt(2 * variance)) / 2
    is_rejected = typicality < rules.rejection or (rules.abstains and counts[N] <= counts[NOISE])
    if rules.n_candidates < width and (rules.abstains or rules.rejection):
        evidence, own = results.evidence, results.evidence[best]
        is_rejected |= evidence[_leader(evidence, rules.outsider, evidence, width)] > (
            own + rules.outsider_lead
        )
    results.is_rejected[row] = is_rejected
    results.ranking[row * results.top] = rules.column_of[best]
    if results.detail == VERDICT:
        figures = tail(results.figures, row * 2 * (results.top + 1))
        figures[0], figures[1] = typicality, 1 - dissent / read if read > 0 else 1.0
        for rank in range(results.top):
            if rank:
                scores[best] = -1.0
                best = rules.candidates[0]
                for column in range(rules.n_candidates):
                    if scores[rules.candidates[column]] > scores[best]:
                        best = rules.candidates[column]
                results.ranking[row * results.top + rank] = rules.column_of[best]
            figures[2 * rank + 2], figures[2 * rank + 3] = scores[best], naive[best]


@kernel
def judge_tallies(
    rules: Rules, results: Results, evidence: int, tally_sums: int, tally_counts: int, n_texts: int
) -> None:
    """Write the verdicts on texts, given their discounted evidence and summed tallies."""
    width = rules.n_classes
    for row in range(n_texts):
        sums = tail(pointer(tally_sums, np.float64), 4 * width * row)
        for column in range(width):
            results.evidence[column] = pointer(evidence, np.float64)[row * width + column]
            results.naive[column] = sums[NAIVE * width + column]
        best = choose(rules, results)
        counts = tail(pointer(tally_counts, np.float64), 4 * row)
        conclude(
            rules,
            results,
            row,
            best,
            counts,
            sums[FIT * width + best],
            sums[DISSENT * width + best],
        )
