"""The last step of scoring: from evidence and prior to a verdict.

posterior = (1 - label_noise) * softmax(log_prior + evidence) + floor;  best = posterior.argmax()
odds = exp(missing) + exp(debris) + exp(ruled out), each against the best
none = odds * posterior[best] / (1 + odds * posterior[best])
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
from deciban.scoring.kernels.none_odds import NoneWeights, none_odds
from deciban.tables.table import EXPLAINED, FIT, FOREIGN, N_COUNTS, N_SUMS, NAIVE, READ, N

#: The log prior of a class that cannot win. It is finite so that loops can be vectorised.
IMPOSSIBLE = -1e200
#: How much a caller wants to know: the label, the whole verdict, or a matrix of probabilities.
LABEL, VERDICT, PROBABILITIES, NAIVE_PROBABILITIES = range(4)


#: Why a text is "und", or that it is not.
ANSWERED, NO_TEXT, NOT_LANGUAGE, MISSING, RULED_OUT = range(5)
#: The figures of a verdict before its ranked pairs.
TYPICALITY, SHARE, NONE, RANKED = range(4)
#: Under these log odds for each way, "none" cannot lead.
SURELY_KNOWN = -math.log(3) - 1e-9

#: A leader is taken to be no surer than this.
LEAST_DOUBT = 1e-10

_LOG2_E, _LN_2, _ROUNDER = 1 / math.log(2), math.log(2), 1.5 * 2**52
#: How far a score can trail before it adds under 1e-13 to the leader's.
NEGLIGIBLE = 30.0
_UNDERFLOW = 708.0
_TAYLOR = tuple((1 / math.factorial(n), 1 / math.factorial(n + 1)) for n in range(8, -1, -2))


class Rules(Struct):
    """The parts of a model that turn evidence into a verdict. Arrays are by class."""

    log_prior: Floats
    prior: Floats  # by candidate
    floor: Floats  # by candidate
    label_noise: float
    column_of: Int32s  # place among the candidates, or -1
    mean_fit: Floats
    variance_between: Floats
    variance_within: Floats
    n_classes: int
    n_candidates: int
    has_typicality: int
    none: NoneWeights
    sureness: float
    prominence: float
    outsider_leads: Floats
    outsider_slope: float
    is_open: int  # "none" is an answer like any other
    rejects: int
    threshold: float  # on the log odds of missing or debris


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
    reasons: Bytes
    figures: (
        Floats  # a text: those before `RANKED`, then each ranked probability and its naive twin
    )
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
def exponentiate(scores: Floats, count: int, highest: float, reach: float) -> float:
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
def decide(rules: Rules, output: Output, row: int, best: int, reason: int) -> None:
    """Write the winning class of one text, and any reason that the answer is "und" all the same."""
    output.reasons[row], output.ranking[row * output.top] = reason, rules.column_of[best]


@inline
def _with_noise(rules: Rules, column: int, probability: float) -> float:
    return (1 - rules.label_noise) * probability + rules.floor[column]


@inline
def _log_add(left: float, right: float) -> float:
    gap = abs(left - right)
    return max(left, right) + (math.log1p(math.exp(-gap)) if gap < NEGLIGIBLE else 0.0)


@routine
def _normalizer(shortlist: Shortlist, scores: Floats, highest: float, reach: float) -> float:
    """Exponentiate scores in place, and return the log of the sum over all the candidates."""
    mass = exponentiate(scores, shortlist.count, highest, reach)
    if shortlist.rest > 0 and highest < reach:
        mass += shortlist.rest * math.exp(-highest)
    return highest + math.log(mass)


@inline
def _leader_posterior(shortlist: Shortlist, place: int) -> float:
    scores = shortlist.scores
    highest = scores[place]
    log_total = _normalizer(shortlist, scores, highest, NEGLIGIBLE)
    _add_prior(shortlist, shortlist.evidence, scores)  # puts them back
    return math.exp(highest - log_total)


@inline
def _lead(shortlist: Shortlist, place: int) -> float:
    """Return how far one candidate's evidence is above the mean of the others'."""
    gaps = 0.0
    for other in range(shortlist.count):
        gaps += shortlist.evidence[place] - shortlist.evidence[other]
    return gaps / max(shortlist.count - 1, 1)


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
    own: tuple[float, float, float],
    rival: float,
) -> None:
    """Write the verdict on one text, given the winner of `choose` and the tally's counts.

    `own` is the winner's `FIT`, `FOREIGN` and `EXPLAINED`. `rival` is the most by which the
    evidence of a class that was ruled out exceeds its `outsider_leads`.
    """
    if output.detail >= PROBABILITIES:
        evidence = shortlist.evidence if output.detail == PROBABILITIES else shortlist.naive
        target = tail(output.matrix, row * rules.n_candidates)
        _write_row(rules, shortlist, evidence, target)
        if rules.label_noise and output.detail == PROBABILITIES:
            for column in range(rules.n_candidates):
                target[column] = _with_noise(rules, column, target[column])
        return
    best, read, (fit, foreign, explained) = shortlist.classes[place], counts[READ], own
    is_measured, deviation = rules.has_typicality and read > 0, 0.0
    if is_measured:
        variance = rules.variance_between[best] + rules.variance_within[best] / read
        deviation = (rules.mean_fit[best] - fit / read) / math.sqrt(variance)
    missing, debris = none_odds(rules.none, best, counts, fit, shortlist.naive[place], explained)
    missing += rules.none.atypicality * deviation
    ruled_out = max(rules.outsider_slope * (rival - shortlist.evidence[place]), IMPOSSIBLE)
    log_leader = 0.0
    if (rules.sureness or rules.prominence) and (output.detail or rules.rejects):
        leader = _leader_posterior(shortlist, place)
        missing -= rules.sureness * math.log1p(-math.log(max(1 - leader, LEAST_DOUBT)))
        missing -= rules.prominence * math.log1p(max(_lead(shortlist, place), 0.0))
        log_leader = math.log(_with_noise(rules, rules.column_of[best], leader))
    stranger = _log_add(missing, debris)
    odds, reason = _log_add(stranger - log_leader, ruled_out), ANSWERED
    if rules.is_open and not counts[N]:
        odds, reason = -IMPOSSIBLE, NOT_LANGUAGE if read else NO_TEXT
    elif (odds if rules.is_open else ruled_out * rules.rejects) > 0 or (
        read and stranger > rules.threshold
    ):
        # A class that the model knows explains more than one that it lacks.
        reason = (
            RULED_OUT if ruled_out > 0 else NOT_LANGUAGE if debris > min(missing, 0) else MISSING
        )
    decide(rules, output, row, best, reason)
    if output.detail == VERDICT:
        figures = tail(output.figures, row * (RANKED + 2 * output.top))
        figures[TYPICALITY] = math.erfc(deviation / math.sqrt(2)) / 2 if is_measured else 1.0
        figures[SHARE] = 1 - foreign / read if read > 0 else 1.0
        _rank(rules, shortlist, output, row, place, tail(figures, RANKED))
        figures[NONE] = 1 / (1 + math.exp(min(-odds, _UNDERFLOW)) / figures[RANKED])


@inline
def _rank(
    rules: Rules, shortlist: Shortlist, output: Output, row: int, place: int, pairs: Floats
) -> None:
    """Write the posterior and the naive one of the winner and the runners-up."""
    scores = shortlist.scores
    log_total = _normalizer(shortlist, scores, scores[place], NEGLIGIBLE)
    highest = _add_prior(shortlist, shortlist.naive, scores)
    naive_log_total = _normalizer(shortlist, scores, highest, NEGLIGIBLE)
    for rank in range(output.top):
        if rank:
            shortlist.log_prior[place] = 2 * IMPOSSIBLE
            place = choose(shortlist)
            output.ranking[row * output.top + rank] = rules.column_of[shortlist.classes[place]]
        log_prior = shortlist.log_prior[place]
        clean = math.exp(shortlist.evidence[place] + log_prior - log_total)
        pairs[2 * rank] = _with_noise(rules, rules.column_of[shortlist.classes[place]], clean)
        pairs[2 * rank + 1] = math.exp(shortlist.naive[place] + log_prior - naive_log_total)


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
            rival = max(rival, evidence[own] - rules.outsider_leads[own])
        else:
            shortlist.classes[place], shortlist.log_prior[place] = own, rules.log_prior[own]
            shortlist.evidence[place] = evidence[own]
            shortlist.naive[place] = sums[NAIVE * width + own]
    place = choose(shortlist)
    best = shortlist.classes[place]
    of_best = sums[FIT * width + best], sums[FOREIGN * width + best], sums[EXPLAINED * width + best]
    conclude(rules, shortlist, output, row, place, counts, of_best, rival)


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
