"""Kernels for the last step of scoring: from evidence and prior to a verdict."""

import math

import numpy as np

from deciban.model.table import DISSENT, FIT, NAIVE, NOISE, READ, N
from deciban.text.compiled import (
    Bytes,
    Float32s,
    Floats,
    Int32s,
    Struct,
    exact,
    inline,
    kernel,
    routine,
)
from deciban.text.intrinsics import tail
from deciban.text.vectors import (
    bits,
    greatest,
    load,
    lowest_bit,
    maximum,
    reinterpret,
    store,
    where,
)

#: The log prior of a class that cannot win. It is finite so that loops can be vectorised.
IMPOSSIBLE = -1e200
#: How much a caller wants to know: the label, the whole verdict, or a matrix of probabilities.
LABEL, VERDICT, PROBABILITIES, NAIVE_PROBABILITIES = range(4)

#: Rows are read so many classes at a time.
STRIDE = 16

_LOG2_E, _LN_2, _ROUNDER = 1 / math.log(2), math.log(2), 1.5 * 2**52
# How far a score can trail before it adds under 1e-13 to the leader's, and before it vanishes.
_NEGLIGIBLE, _UNDERFLOW = 30.0, 708.0
_TAYLOR = tuple((1 / math.factorial(n), 1 / math.factorial(n + 1)) for n in range(8, -1, -2))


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
    width: int  # of the rows here and in `Results`: `n_classes`, padded to a multiple of STRIDE
    rough_prior: Float32s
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


@routine
def _leader(values: Floats, handicaps: Floats, scores: Floats, count: int) -> int:
    """Write the sums of two rows, and return the place of the first that is highest."""
    highest = load(values, 0, STRIDE) + load(handicaps, 0, STRIDE)
    for i in range(0, count, STRIDE):
        sums = load(values, i, STRIDE) + load(handicaps, i, STRIDE)
        store(scores, i, sums)
        highest = maximum(highest, sums)
    top = greatest(highest)
    for i in range(0, count, STRIDE):
        leaders = bits(load(scores, i, STRIDE) == top)
        if leaders:
            return i + lowest_bit(leaders)
    return 0


@exact
def _exponentiate(scores: Floats, count: int, highest: float, reach: float) -> float:
    """Replace scores by ``exp(score - highest)``, within 1e-11, and return their sum.

    Those that trail by more than `reach` become 0, which spares most of the work.
    """
    sums = load(scores, 0, STRIDE) * 0
    for i in range(0, count, STRIDE):
        power = load(scores, i, STRIDE) - highest
        is_near, series = power > -reach, power * 0
        if bits(is_near):
            # Adding the rounder leaves the nearest power of two in the lowest bits.
            rounded = power * _LOG2_E + _ROUNDER
            rest = (rounded - _ROUNDER) * -_LN_2 + power
            square, odd = rest * rest, series
            for even_term, odd_term in _TAYLOR:  # two short chains, which run side by side
                series, odd = series * square + even_term, odd * square + odd_term
            series = odd * rest + series
            scale = reinterpret(reinterpret(rounded, np.int64) + 1023 << 52, np.float64)
            series = where(is_near, series * scale, 0)
            sums = sums + series
        store(scores, i, series)
    store(scores, count, sums)
    total = 0.0
    for lane in range(count, count + STRIDE):
        total += scores[lane]
    return total


@inline
def choose(rules: Rules, results: Results) -> int:
    """Return the class with the highest posterior."""
    return _leader(results.evidence, rules.log_prior, results.scores, rules.width)


@routine
def conclude(
    rules: Rules, results: Results, row: int, best: int, counts: Floats, fit: float, dissent: float
) -> None:
    """Write the verdict on one text, given the winner of `choose` and its part of the tally."""
    width, scores, naive, read = rules.width, results.scores, results.naive, counts[READ]
    scale = naive_scale = 1.0
    if results.detail != LABEL:
        reach = _NEGLIGIBLE if results.detail == VERDICT and results.top == 1 else _UNDERFLOW
        scale = 1 / _exponentiate(scores, width, scores[best], reach)
        if results.detail != PROBABILITIES:
            highest = naive[_leader(naive, rules.log_prior, naive, width)]
            reach = min(reach + highest - naive[best], _UNDERFLOW)
            naive_scale = 1 / _exponentiate(naive, width, highest, reach)
    if results.detail >= PROBABILITIES:
        source = scores if results.detail == PROBABILITIES else naive
        scale = scale if results.detail == PROBABILITIES else naive_scale
        candidates, target = rules.candidates, tail(results.matrix, row * rules.n_candidates)
        for column in range(rules.n_candidates):
            target[column] = source[candidates[column]] * scale
        return

    typicality = 1.0
    if rules.has_typicality and read > 0 and (results.detail or rules.rejection):
        variance = rules.variance_between[best] + rules.variance_within[best] / read
        typicality = math.erfc((rules.mean_fit[best] - fit / read) / math.sqrt(2 * variance)) / 2
    is_rejected = typicality < rules.rejection or (
        rules.abstains and counts[N] < max(counts[NOISE], 1)
    )
    if rules.n_candidates < rules.n_classes and (rules.abstains or rules.rejection):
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
            figures[2 * rank + 2], figures[2 * rank + 3] = (
                scores[best] * scale,
                naive[best] * naive_scale,
            )


@kernel
def judge_tallies(
    rules: Rules,
    results: Results,
    evidence: Floats,
    tally_sums: Floats,
    tally_counts: Floats,
    n_texts: int,
) -> None:
    """Write the verdicts on texts, given their discounted evidence and summed tallies."""
    width = rules.n_classes
    for row in range(n_texts):
        sums = tail(tally_sums, 4 * width * row)
        for column in range(width):
            results.evidence[column] = evidence[row * width + column]
            results.naive[column] = sums[NAIVE * width + column]
        best = choose(rules, results)
        counts = tail(tally_counts, 4 * row)
        conclude(
            rules,
            results,
            row,
            best,
            counts,
            sums[FIT * width + best],
            sums[DISSENT * width + best],
        )
