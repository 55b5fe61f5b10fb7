"""Kernels that label a row of words with a hidden Markov chain. Logarithms are natural.

A text has few classes, however many are candidates. So a Viterbi pass over all the candidates
finds the text's *members*, and forward-backward then shares the words among those alone.
"""

import math

import numpy as np

from deciban.text.compiled import Bytes, Float32s, Floats, Int32s, Struct, inline, routine
from deciban.text.intrinsics import tail

#: What stands between a word and the one before it, from the weakest break to the strongest.
NOTHING, SPACE, CLAUSE, SENTENCE, LINE = range(5)
#: A habit is a chance of switching at each kind of break, then these two.
INSERTION, CHANCE = 5, 6
HABIT = 7

# No word rules a member out, so that no product of likelihoods can reach zero.
_LEAST_LOG_LIKELIHOOD = -60.0


class Chain(Struct):
    """The settings of the chain, the words of one text, and scratch space."""

    n_classes: int
    width: int  # the classes, and perhaps one more column for "none of them"
    log_prior: Float32s
    entry_cost: Float32s  # by column
    break_cost: Float32s  # by kind of break
    least_odds: float  # that a member needs against each other member
    keeps_all: int  # every class is a member
    habits: Floats
    n_habits: int
    discounts: Floats  # by number of words

    room: int
    factors: Float32s  # by word and column
    weight: Float32s
    size: Int32s  # what the word adds to the n of the discount
    breaks: Bytes
    cuts: Int32s  # where a span starts if this word is its first

    scores: Float32s  # by column
    since: Int32s
    place: Int32s  # among the members, or -1
    members: Int32s  # the column of each
    counts: Int32s
    sureness: Floats
    backward: Floats
    totals: Float32s  # by member and column
    owner: Int32s  # by word
    run_start: Int32s
    likelihoods: Floats  # by word and member
    forward: Floats
    posterior: Floats
    spans: Floats  # end, column and probability of each


@routine
def _find_members(chain: Chain, n_words: int) -> int:
    """Give each word an `owner` by the best path, and return the number of members."""
    width, scores, since, owner = chain.width, chain.scores, chain.since, chain.owner
    entry_cost, run_start = chain.entry_cost, chain.run_start
    for column in range(width):
        scores[column], since[column], chain.place[column] = chain.log_prior[column], 0, -1
    top = np.float32(0)
    for word in range(n_words):
        row, weight = tail(chain.factors, word * width), chain.weight[word]
        offer = -chain.break_cost[chain.breaks[word]] if word else np.float32(-1e30)
        highest = np.float32(-1e30)
        for column in range(width):
            stay, enter = scores[column] - top, offer - entry_cost[column]
            since[column] = np.int32(word) if enter > stay else since[column]
            score = (enter if enter > stay else stay) + weight * row[column]
            scores[column] = score
            highest = score if score > highest else highest
        top, leader = highest, np.int32(width - 1)
        for column in range(width):
            leader = min(leader, np.int32(column) if scores[column] == top else np.int32(width))
        owner[word], run_start[word] = leader, since[leader]

    n_members = chain.n_classes if chain.keeps_all else 0
    for column in range(n_members):
        chain.members[column] = chain.place[column] = column
    end = n_words
    while end:
        column, start = owner[end - 1], run_start[end - 1]
        if chain.place[column] < 0:
            chain.members[n_members], chain.place[column] = column, n_members
            n_members += 1
        for word in range(start, end):
            owner[word] = chain.place[column]
        end = start
    return n_members


@routine
def _pool(chain: Chain, n_words: int, n_members: int) -> None:
    """Add up the factors and the sizes of each member's words."""
    width = chain.width
    for cell in range(n_members * width):
        chain.totals[cell] = 0
    for member in range(n_members):
        chain.counts[member] = 0
    for word in range(n_words):
        member = chain.owner[word]
        total, row = tail(chain.totals, member * width), tail(chain.factors, word * width)
        chain.counts[member] += chain.size[word]
        for column in range(width):
            total[column] += row[column]


@routine
def _merge_members(chain: Chain, n_words: int, n_members: int) -> int:
    """Merge members that the discounted odds cannot tell apart, and return how many are left.

    Among hundreds of sentences in one language, some will look more like its near twin.
    """
    width, members, counts, totals = chain.width, chain.members, chain.counts, chain.totals
    _pool(chain, n_words, n_members)
    while n_members > 1:
        weakest, loser, winner = chain.least_odds, -1, -1
        for member in range(n_members):
            total, discount = tail(totals, member * width), chain.discounts[counts[member]]
            for rival in range(n_members):
                odds = discount * (total[members[member]] - total[members[rival]])
                if rival != member and odds < weakest:
                    weakest, loser, winner = odds, member, rival
        if loser < 0:
            break
        n_members -= 1
        counts[winner] += counts[loser]
        for column in range(width):
            totals[winner * width + column] += totals[loser * width + column]
            totals[loser * width + column] = totals[n_members * width + column]
        chain.place[members[n_members]] = loser
        chain.place[members[loser]] = -1
        members[loser], counts[loser] = members[n_members], counts[n_members]
    return n_members


@routine
def _rename_members(chain: Chain, n_members: int) -> None:
    """Give each member the likeliest class for its pooled words that no other member has."""
    place, scores = chain.place, chain.scores
    for member in range(n_members):
        best = chain.members[member]
        if best == chain.n_classes or not chain.counts[member]:
            continue
        total = tail(chain.totals, member * chain.width)
        discount = np.float32(chain.discounts[chain.counts[member]])
        place[best] = -1
        for column in range(chain.n_classes):
            score = chain.log_prior[column] + discount * total[column]
            scores[column] = score if place[column] < 0 else np.float32(-1e30)
        for column in range(chain.n_classes):
            best = column if scores[column] > scores[best] else best
        mass = 0.0
        for column in range(chain.n_classes):
            if scores[column] > scores[best] - 20:
                mass += math.exp(scores[column] - scores[best])
        chain.members[member], place[best], chain.sureness[member] = best, member, 1 / mass


@inline
def _blend(own: float, total: float, chance: float, per_other: float) -> float:
    """Return what is left of `own` when each member passes `chance` of its part to the rest."""
    return own * (1 - chance) + (total - own) * (chance * per_other)


@routine
def _forward(chain: Chain, n_words: int, n_members: int, habit: Floats, uses_prior: bool) -> float:
    """Write the belief before each word, and return the log likelihood of the text."""
    per_other, insertion, forward = 1 / (n_members - 1), habit[INSERTION], chain.forward
    total = 0.0
    for member in range(n_members):
        log_prior = max(chain.log_prior[chain.members[member]], _LEAST_LOG_LIKELIHOOD)
        forward[member] = math.exp(log_prior) if uses_prior else 1.0
        total += forward[member]
    log_likelihood = -math.log(total)
    for word in range(n_words):
        likelihoods = tail(chain.likelihoods, word * n_members)
        belief, following = tail(forward, word * n_members), tail(forward, (word + 1) * n_members)
        total = 0.0
        for member in range(n_members):
            following[member] = belief[member] * _blend(
                likelihoods[member], 1.0, insertion, per_other
            )
            total += following[member]
        switch, scale = habit[chain.breaks[min(word + 1, n_words - 1)]], 1.0
        if total < 1e-50:
            log_likelihood += math.log(total)
            scale = 1 / total
        for member in range(n_members):
            following[member] = _blend(following[member], total, switch, per_other) * scale
        total *= scale
    return log_likelihood + math.log(total)


@routine
def _backward(
    chain: Chain, n_words: int, n_members: int, habit: Floats, old: float, new: float
) -> None:
    """Mix each word's posterior under a habit into `posterior`, in the proportions given."""
    per_other, insertion, backward = 1 / (n_members - 1), habit[INSERTION], chain.backward
    for member in range(n_members):
        backward[member] = 1.0
    for word in range(n_words - 1, -1, -1):
        first = word * n_members
        likelihoods, belief = tail(chain.likelihoods, first), tail(chain.forward, first)
        posterior = tail(chain.posterior, first)
        context = mass = total = 0.0
        for member in range(n_members):
            belief[member] *= backward[member]
            context += belief[member]
        for member in range(n_members):
            own = likelihoods[member]
            belief[member] = own * _blend(belief[member], context, insertion, per_other)
            mass += belief[member]
            backward[member] *= _blend(own, 1.0, insertion, per_other)
            total += backward[member]
        switch, share = habit[chain.breaks[word]], new / mass
        scale = 1 / total if total < 1e-50 else 1.0
        for member in range(n_members):
            posterior[member] = posterior[member] * old + belief[member] * share
            backward[member] = _blend(backward[member], total, switch, per_other) * scale


@routine
def _share_words(chain: Chain, n_words: int, n_members: int) -> None:
    """Write each word's posterior, averaged over the habits by how well each fits, and `owner`."""
    members = chain.members
    for word in range(n_words):
        row, first = tail(chain.factors, word * chain.width), word * n_members
        likelihoods, weight = tail(chain.likelihoods, first), chain.weight[word]
        top, total = row[members[0]], 0.0
        for member in range(n_members):
            top = max(top, row[members[member]])
        for member in range(n_members):
            power = max(weight * (row[members[member]] - top), np.float32(_LEAST_LOG_LIKELIHOOD))
            likelihoods[member] = math.exp(power)
            total += likelihoods[member]
        for member in range(n_members):
            likelihoods[member] *= 1 / total
            chain.posterior[first + member] = 0.0

    so_far = -1e300
    for index in range(chain.n_habits):
        habit = tail(chain.habits, index * HABIT)
        # The prior says which class a text is in, but not which of a mixture's comes first.
        fit = _forward(chain, n_words, n_members, habit, index == 0) + math.log(habit[CHANCE])
        new = 1 / (1 + math.exp(min(so_far - fit, 50.0)))
        if new > 1e-6:
            _backward(chain, n_words, n_members, habit, 1 - new, new)
            so_far = fit - math.log(new)

    for word in range(n_words):
        posterior, best = tail(chain.posterior, word * n_members), 0
        for member in range(n_members):
            best = member if posterior[member] > posterior[best] else best
        chain.owner[word] = best


@routine
def label_words(chain: Chain, n_words: int, length: int) -> int:
    """Write the spans of a text of `length` characters, and return their number."""
    if not n_words:
        return 0
    n_members = _find_members(chain, n_words)
    for member in range(n_members):
        chain.sureness[member] = 1.0
    if n_members > 1 and not chain.keeps_all:
        n_members = _merge_members(chain, n_words, n_members)
        _rename_members(chain, n_members)
    owner, spans = chain.owner, chain.spans
    if n_members > 1:
        _share_words(chain, n_words, n_members)
    else:
        for word in range(n_words):
            owner[word], chain.posterior[word] = 0, 1.0
    if not chain.keeps_all:
        _pool(chain, n_words, n_members)
        _rename_members(chain, n_members)

    n_spans = first = 0
    total = 0.0
    for word in range(n_words):
        member, is_last = owner[word], word + 1 == n_words
        total += chain.posterior[word * n_members + member]
        if is_last or owner[word + 1] != member:
            span = tail(spans, 3 * n_spans)
            span[0], span[1] = length if is_last else chain.cuts[word + 1], chain.members[member]
            span[2] = min(chain.sureness[member] * total / (word + 1 - first), 1.0)
            span[2] *= chain.members[member] < chain.n_classes
            n_spans, first, total = n_spans + 1, word + 1, 0.0
    return n_spans
