"""The last step of scoring: from evidence and prior to a verdict.

posterior = softmax(log_prior + evidence);  best = posterior.argmax()
typicality = Phi((fit[best] / read - mean[best]) / sqrt(between[best] + within[best] / read))
"""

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
from deciban.tables.table import FIT, FOREIGN, N_COUNTS, N_SUMS, NAIVE, NOISE, READ, N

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
    prior: Floats  # by candidate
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


class Shortlist(Struct):
    """Some candidates for one text, and their scores."""

    classes: Int32s
    count: int
    rest: float  # the prior probability of the other candidates, whose evidence is 0
    log_prior: Floats
    evidence: Floats  # discounted
    naive: Floats
    scores: Floats


class Output(Struct):
    """What is wanted, and the columns that it is written to."""

    detail: int
    top: int
    ranking: Int32s  # `top` candidates a text
    is_rejected: Bytes
    figures: Floats  # a text: typicality, share, then each ranked probability and its naive twin
    matrix: Floats


@routine
def _add_prior(shortlist: Shortlist, values: Floats, scores: Floats) -> float:
    """Write ``values + log_prior``, and return the highest."""
    highest = load(values, 0, X8) + load(shortlist.log_prior, 0, X8)
    for i in range(0, shortlist.count, X8):
        sums = load(values, i, X8) + load(shortlist.log_prior, i, X8)
        store(scores, i, sums)
        highest = maximum(highest, sums)
    return greatest(highest)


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


@routine
def choose(shortlist: Shortlist) -> int:
    """Write the `scores`, and return the place of the highest. Ties go to the first class."""
    count, zeros, best = shortlist.count, load(shortlist.scores, 0, X8) * 0, -1
    store(shortlist.evidence, count, zeros)
    store(shortlist.naive, count, zeros)
    store(shortlist.log_prior, count, zeros + 4 * IMPOSSIBLE)
    top = _add_prior(shortlist, shortlist.evidence, shortlist.scores)
    for i in range(0, count, X8):
        leaders = bits(load(shortlist.scores, i, X8) == top)
        while leaders:
            place, leaders = i + lowest_bit(leaders), leaders & leaders - 1
            best = place if best < 0 or shortlist.classes[place] < shortlist.classes[best] else best
    return max(best, 0)


@inline
def decide(
    rules: Rules, output: Output, row: int, best: int, weighed: float, noise: float, misfits: bool
) -> None:
    """Write the winning class of one text, and whether the answer is "und" all the same."""
    output.is_rejected[row] = misfits | (rules.abstains != 0) & (weighed < max(noise, 1))
    output.ranking[row * output.top] = rules.column_of[best]


@inline
def is_outdone(rules: Rules, evidence: float, rival: float) -> bool:
    """Say whether a class that was ruled out has too much more evidence than the winner."""
    return rules.heeds_outsiders != 0 and rival > evidence + rules.outsider_lead


@routine
def _normalizer(shortlist: Shortlist, scores: Floats, highest: float, reach: float) -> float:
    """Exponentiate scores in place, and return the log of the sum over all the candidates."""
    mass = _exponentiate(scores, shortlist.count, highest, reach)
    if shortlist.rest > 0 and highest < reach:
        mass += shortlist.rest * math.exp(-highest)
    return highest + math.log(mass)


@inline
def _write_row(rules: Rules, shortlist: Shortlist, evidence: Floats, target: Floats) -> None:
    """Write every candidate's posterior."""
    scores = shortlist.scores
    highest = _add_prior(shortlist, evidence, scores)
    log_total = _normalizer(shortlist, scores, highest, _UNDERFLOW)
    unlisted, listed = math.exp(-max(log_total, -_UNDERFLOW)), math.exp(highest - log_total)
    for column in range(rules.n_candidates):
        target[column] = rules.prior[column] * unlisted
    for place in range(shortlist.count):
        if evidence[place]:  # Otherwise it must tie exactly with its equals that are not listed.
            target[rules.column_of[shortlist.classes[place]]] = scores[place] * listed


@routine
def conclude(
    rules: Rules,
    shortlist: Shortlist,
    output: Output,
    row: int,
    place: int,
    counts: Floats,
    fit: float,
    foreign: float,
    rival: float,
) -> None:
    """Write the verdict on one text, given the winner of `choose` and its part of the tally.

    `rival` is the most evidence for a class that was ruled out.
    """
    if output.detail >= PROBABILITIES:
        evidence = shortlist.evidence if output.detail == PROBABILITIES else shortlist.naive
        _write_row(rules, shortlist, evidence, tail(output.matrix, row * rules.n_candidates))
        return
    best, read, typicality = shortlist.classes[place], counts[READ], 1.0
    if rules.has_typicality and read > 0 and (output.detail or rules.rejection):
        variance = rules.variance_between[best] + rules.variance_within[best] / read
        typicality = math.erfc((rules.mean_fit[best] - fit / read) / math.sqrt(2 * variance)) / 2
    misfits = is_outdone(rules, shortlist.evidence[place], rival) or typicality < rules.rejection
    decide(rules, output, row, best, counts[N], counts[NOISE], misfits)
    if output.detail == VERDICT:
        figures, scores = tail(output.figures, row * 2 * (output.top + 1)), shortlist.scores
        figures[0], figures[1] = typicality, 1 - foreign / read if read > 0 else 1.0
        log_total = _normalizer(shortlist, scores, scores[place], NEGLIGIBLE)
        highest = _add_prior(shortlist, shortlist.naive, scores)
        naive_log_total = _normalizer(shortlist, scores, highest, NEGLIGIBLE)
        for rank in range(output.top):
            if rank:
                shortlist.log_prior[place] = 2 * IMPOSSIBLE
                place = choose(shortlist)
                output.ranking[row * output.top + rank] = rules.column_of[shortlist.classes[place]]
            log_prior = shortlist.log_prior[place]
            figures[2 * rank + 2] = math.exp(shortlist.evidence[place] + log_prior - log_total)
            figures[2 * rank + 3] = math.exp(shortlist.naive[place] + log_prior - naive_log_total)


@routine
def judge_tally(
    rules: Rules,
    shortlist: Shortlist,
    output: Output,
    row: int,
    evidence: Floats,
    sums: Floats,
    counts: Floats,
) -> None:
    """Write the verdict on one text, given its discounted evidence and summed tally."""
    width, rival = rules.n_classes, IMPOSSIBLE
    shortlist.count, shortlist.rest = rules.n_candidates, 0.0
    for own in range(width):
        place = rules.column_of[own]
        if place < 0:
            rival = max(rival, evidence[own])
        else:
            shortlist.classes[place], shortlist.log_prior[place] = own, rules.log_prior[own]
            shortlist.evidence[place] = evidence[own]
            shortlist.naive[place] = sums[NAIVE * width + own]
    place = choose(shortlist)
    best = shortlist.classes[place]
    fit, foreign = sums[FIT * width + best], sums[FOREIGN * width + best]
    conclude(rules, shortlist, output, row, place, counts, fit, foreign, rival)


@kernel
def judge_tallies(
    rules: Rules,
    shortlist: Shortlist,
    output: Output,
    evidence: Floats,
    tally_sums: Floats,
    tally_counts: Floats,
    n_texts: int,
) -> None:
    """Do as `judge_tally` for each of some texts."""
    width = rules.n_classes
    for row in range(n_texts):
        sums, counts = tail(tally_sums, N_SUMS * width * row), tail(tally_counts, N_COUNTS * row)
        judge_tally(rules, shortlist, output, row, tail(evidence, row * width), sums, counts)
