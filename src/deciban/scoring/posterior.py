"""Kernels for the last step of scoring: from evidence and prior to a verdict."""

import math

import numpy as np

from deciban._jit import Struct, exact, inline, kernel, routine, tail
from deciban._jit.vectors import (
    X8,
    bits,
    greatest,
    load,
    lowest_bit,
    maximum,
    reinterpret,
    store,
    total,
    where,
)
from deciban.arrays import Bytes, Floats, Int32s
from deciban.tables.table import DISSENT, FIT, NAIVE, NOISE, READ, N

#: The log prior of a class that cannot win. It is finite so that loops can be vectorised.
IMPOSSIBLE = -1e200
#: How much a caller wants to know: the label, the whole verdict, or a matrix of probabilities.
LABEL, VERDICT, PROBABILITIES, NAIVE_PROBABILITIES = range(4)


_LOG2_E, _LN_2, _ROUNDER = 1 / math.log(2), math.log(2), 1.5 * 2**52
#: How far a score can trail before it adds under 1e-13 to the leader's.
NEGLIGIBLE = 30.0
_UNDERFLOW = 708.0
_TAYLOR = tuple((1 / math.factorial(n), 1 / math.factorial(n + 1)) for n in range(8, -1, -2))


class Rules(Struct):
    """The parts of a model that turn evidence into a verdict. Arrays are by class."""

    log_prior: Floats
    candidates: Int32s
    column_of: Int32s  # place among the candidates, or -1
    mean_fit: Floats
    variance_between: Floats
    variance_within: Floats
    n_classes: int
    n_candidates: int
    has_typicality: int
    abstains: int
    heeds_outsiders: int
    rejection: float
    outsider_lead: float


class Results(Struct):
    """Scratch rows for one text, and the columns that verdicts are written to."""

    listed: Int32s  # the candidates that the rows are for, in order
    n_listed: int
    rest: float  # the prior probability of the other candidates, whose evidence is 0
    log_prior: Floats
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
    highest = load(values, 0, X8) + load(handicaps, 0, X8)
    for i in range(0, count, X8):
        sums = load(values, i, X8) + load(handicaps, i, X8)
        store(scores, i, sums)
        highest = maximum(highest, sums)
    top = greatest(highest)
    for i in range(0, count, X8):
        leaders = bits(load(scores, i, X8) == top)
        if leaders:
            return i + lowest_bit(leaders)
    return 0


@exact
def _exponentiate(scores: Floats, count: int, highest: float, reach: float) -> float:
    """Replace scores by ``exp(score - highest)``, within 1e-11, and return their sum.

    Those that trail by more than `reach` become 0, which spares most of the work.
    """
    sums = load(scores, 0, X8) * 0
    for i in range(0, count, X8):
        power = load(scores, i, X8) - highest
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
    return total(sums)


@inline
def choose(results: Results) -> int:
    """Return the place of the listed class with the highest posterior."""
    count, zeros = results.n_listed, load(results.scores, 0, X8) * 0
    store(results.evidence, count, zeros)
    store(results.naive, count, zeros)
    store(results.log_prior, count, zeros + IMPOSSIBLE)
    return _leader(results.evidence, results.log_prior, results.scores, count)


@inline
def decide(
    rules: Rules, results: Results, row: int, best: int, weighed: float, noise: float, misfits: bool
) -> None:
    """Write the winning class of one text, and whether the answer is "und" all the same."""
    results.is_rejected[row] = misfits | (rules.abstains != 0) & (weighed < max(noise, 1))
    results.ranking[row * results.top] = rules.column_of[best]


@inline
def is_outdone(rules: Rules, evidence: float, rival: float) -> bool:
    """Say whether a class that was ruled out has too much more evidence than the winner."""
    return rules.heeds_outsiders != 0 and rival > evidence + rules.outsider_lead


@routine
def _posteriors(results: Results, scores: Floats, highest: float, reach: float) -> float:
    """Replace the listed classes' log scores by their posteriors, but for the factor returned."""
    total = _exponentiate(scores, results.n_listed, highest, reach)
    if results.rest > 0 and highest < reach:
        total += results.rest * math.exp(-highest)
    return 1 / total


@routine
def conclude(
    rules: Rules,
    results: Results,
    row: int,
    place: int,
    counts: Floats,
    fit: float,
    dissent: float,
    rival: float,
) -> None:
    """Write the verdict on one text, given the winner of `choose` and its part of the tally.

    `rival` is the most evidence for a class that was ruled out.
    """
    count, scores, naive, read = results.n_listed, results.scores, results.naive, counts[READ]
    scale = naive_scale = 1.0
    if results.detail != LABEL:
        reach = NEGLIGIBLE if results.detail == VERDICT and results.top == 1 else _UNDERFLOW
        scale = _posteriors(results, scores, scores[place], reach)
        if results.detail != PROBABILITIES:
            highest = naive[_leader(naive, results.log_prior, naive, count)]
            reach = min(reach + highest - naive[place], _UNDERFLOW)
            naive_scale = _posteriors(results, naive, highest, reach)
    if results.detail >= PROBABILITIES:
        source = scores if results.detail == PROBABILITIES else naive
        scale = scale if results.detail == PROBABILITIES else naive_scale
        target = tail(results.matrix, row * count)
        for column in range(count):
            target[column] = source[column] * scale
        return

    best, typicality = results.listed[place], 1.0
    if rules.has_typicality and read > 0 and (results.detail or rules.rejection):
        variance = rules.variance_between[best] + rules.variance_within[best] / read
        typicality = math.erfc((rules.mean_fit[best] - fit / read) / math.sqrt(2 * variance)) / 2
    misfits = is_outdone(rules, results.evidence[place], rival) or typicality < rules.rejection
    decide(rules, results, row, best, counts[N], counts[NOISE], misfits)
    if results.detail == VERDICT:
        figures = tail(results.figures, row * 2 * (results.top + 1))
        figures[0], figures[1] = typicality, 1 - dissent / read if read > 0 else 1.0
        for rank in range(results.top):
            if rank:
                scores[place], place = -1.0, 0
                for column in range(count):
                    if scores[column] > scores[place]:
                        place = column
                results.ranking[row * results.top + rank] = place
            figures[2 * rank + 2] = scores[place] * scale
            figures[2 * rank + 3] = naive[place] * naive_scale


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
    results.n_listed, results.rest = rules.n_candidates, 0.0
    for row in range(n_texts):
        sums, rival = tail(tally_sums, 4 * width * row), IMPOSSIBLE
        for own in range(width):
            place = rules.column_of[own]
            if place < 0:
                rival = max(rival, evidence[row * width + own])
            else:
                results.listed[place], results.log_prior[place] = own, rules.log_prior[own]
                results.evidence[place] = evidence[row * width + own]
                results.naive[place] = sums[NAIVE * width + own]
        place = choose(results)
        best, counts = results.listed[place], tail(tally_counts, 4 * row)
        fit, dissent = sums[FIT * width + best], sums[DISSENT * width + best]
        conclude(rules, results, row, place, counts, fit, dissent, rival)
