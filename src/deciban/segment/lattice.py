"""Kernels that label a row of words with a hidden Markov chain. Logarithms are natural.

A text has few classes, however many are candidates. So a Viterbi pass over all the candidates
finds the text's *members*, and forward-backward then shares the words among those alone.
"""

import math

import numpy as np

from deciban._jit import Struct, inline, routine, tail
from deciban._jit.vectors import load, store
from deciban.arrays import Bytes, Float32s, Floats, Int32s

#: What stands between a word and the one before it, from the weakest break to the strongest.
NOTHING, SPACE, CLAUSE, SENTENCE, LINE = range(5)
#: A text follows one of so many *habits*, which are worked out side by side as a vector.
HABITS = 4
#: The rows of `Lattice.habits` are the chances of a switch at each kind of break, then these.
BORROWING, CHANCE = 5, 6

# At each word, any state is reached with this chance. So a long text may change its habit and,
# with a floor under the likelihoods too, no product underflows.
_DRIFT, _LEAST_LOG_LIKELIHOOD = np.float32(1e-9), np.float32(-40)
_ONE, _NEVER = np.float32(1), np.float32(-1e30)
_SHORT_TEXT = 12


class Lattice(Struct):
    """The settings of the chain, the words of one text, and scratch space."""

    n_classes: int
    width: int  # the classes, and perhaps one more column for "none of them"
    log_prior: Float32s
    entry_cost: Float32s  # by column
    break_cost: Float32s  # by kind of break
    length_cost: float  # added to each, times the log of the text's length
    keeps_all: int  # every class is a member
    habits: Float32s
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
    backward: Float32s  # by member and habit
    by_habit: Float32s
    totals: Float32s  # by member and column
    chosen: Int32s  # by word
    run_start: Int32s
    likelihoods: Float32s  # by word and member
    forward: Float32s  # by word, member and habit
    certainty: Float32s  # by word, the posterior of its chosen class
    span_end: Int32s
    span_column: Int32s
    span_probability: Floats


@inline
def _enrol_all(lattice: Lattice) -> int:
    for column in range(lattice.n_classes):
        lattice.members[column] = lattice.place[column] = column
    return lattice.n_classes


@inline
def _has_strays(lattice: Lattice, n_words: int) -> bool:
    """Say whether any word is likelier in none of the classes than in the best of them."""
    count = 0
    if lattice.width > lattice.n_classes:
        for word in range(n_words):
            count += lattice.factors[word * lattice.width + lattice.n_classes] > 0
    return count > 0


@routine
def _find_members(lattice: Lattice, n_words: int) -> int:
    """Write the class `chosen` for each word by the best path, and return the number of members."""
    width, scores, since, chosen = lattice.width, lattice.scores, lattice.since, lattice.chosen
    entry_cost, run_start = lattice.entry_cost, lattice.run_start
    for column in range(width):
        scores[column], since[column], lattice.place[column] = lattice.log_prior[column], 0, -1
    # A longer text has more stretches that look like another class by chance.
    toll = np.float32(lattice.length_cost * math.log(max(n_words / _SHORT_TEXT, 1.0)))
    top = np.float32(0)
    for word in range(n_words):
        row, weight = tail(lattice.factors, word * width), lattice.weight[word]
        offer = -toll - lattice.break_cost[lattice.breaks[word]] if word else _NEVER
        highest = _NEVER
        for column in range(width):
            stay, enter = scores[column] - top, offer - entry_cost[column]
            since[column] = np.int32(word) if enter > stay else since[column]
            score = (enter if enter > stay else stay) + weight * row[column]
            scores[column] = score
            highest = score if score > highest else highest
        top, leader = highest, np.int32(width - 1)
        for column in range(width):
            leader = min(leader, np.int32(column) if scores[column] == top else np.int32(width))
        chosen[word], run_start[word] = leader, since[leader]

    n_members, end = _enrol_all(lattice) if lattice.keeps_all else 0, n_words
    while end:
        column, start = chosen[end - 1], run_start[end - 1]
        if lattice.place[column] < 0:
            lattice.members[n_members], lattice.place[column] = column, n_members
            n_members += 1
        for word in range(start, end):
            chosen[word] = lattice.place[column]
            if width > lattice.n_classes:  # "None of them" is too vague to compete word by word.
                is_stray = column == lattice.n_classes
                lattice.factors[word * width + lattice.n_classes] = 1e3 if is_stray else -1e3
        end = start
    return n_members


@routine
def _pool(lattice: Lattice, n_words: int, n_members: int) -> None:
    """Add up the factors and the sizes of each member's words."""
    width = lattice.width
    for cell in range(n_members * width):
        lattice.totals[cell] = 0
    for member in range(n_members):
        lattice.counts[member] = 0
    for word in range(n_words):
        member = lattice.chosen[word]
        sums, row = tail(lattice.totals, member * width), tail(lattice.factors, word * width)
        lattice.counts[member] += lattice.size[word]
        for column in range(width):
            sums[column] += row[column]


@routine
def _rename_members(lattice: Lattice, n_members: int) -> None:
    """Give each member the likeliest class for its pooled words that no other member has.

    The lattice takes words as independent, which suits finding where a class changes. Choosing
    between near twins, and saying how sure that choice is, needs the discount.
    """
    place, scores = lattice.place, lattice.scores
    for member in range(n_members):
        best = lattice.members[member]
        if best == lattice.n_classes or not lattice.counts[member]:
            continue
        sums = tail(lattice.totals, member * lattice.width)
        discount = np.float32(lattice.discounts[lattice.counts[member]])
        place[best] = -1
        for column in range(lattice.n_classes):
            score = lattice.log_prior[column] + discount * sums[column]
            scores[column] = score if place[column] < 0 else _NEVER
        for column in range(lattice.n_classes):
            best = column if scores[column] > scores[best] else best
        mass = 0.0
        for column in range(lattice.n_classes):
            if scores[column] > scores[best] - 20:
                mass += math.exp(scores[column] - scores[best])
        lattice.members[member], place[best], lattice.sureness[member] = best, member, 1 / mass


@inline
def _total(by_habit: Float32s) -> float:
    return (by_habit[0] + by_habit[1]) + (by_habit[2] + by_habit[3])


@inline
def _read_likelihoods(lattice: Lattice, n_words: int, n_members: int) -> None:
    """Write each word's likelihood under each member, scaled to add up to 1."""
    members = lattice.members
    for word in range(n_words):
        row, weight = tail(lattice.factors, word * lattice.width), lattice.weight[word]
        likelihoods = tail(lattice.likelihoods, word * n_members)
        top, mass = row[members[0]], np.float32(0)
        for member in range(n_members):
            top = max(top, row[members[member]])
        for member in range(n_members):
            power = max(weight * (row[members[member]] - top), _LEAST_LOG_LIKELIHOOD)
            likelihoods[member] = math.exp(power)
            mass += likelihoods[member]
        for member in range(n_members):
            likelihoods[member] /= mass


@inline
def _step(
    lattice: Lattice, word: int, kind: int, n_members: int, before: Float32s, after: Float32s
) -> None:
    """Carry a belief over a word and then a break. The chain is the same in both directions.

    In a stretch of one member, a word is either its own or borrowed from any other.
    """
    per_other = _ONE / np.float32(n_members - 1)
    likelihoods, by_habit = lattice.likelihoods, lattice.by_habit
    borrowing = load(lattice.habits, BORROWING * HABITS, HABITS)
    sums = borrowing * np.float32(0)
    for member in range(n_members):
        own = likelihoods[word * n_members + member]
        emitted = borrowing * ((_ONE - own) * per_other - own) + own
        belief = load(before, member * HABITS, HABITS) * emitted
        store(after, member * HABITS, belief)
        sums = sums + belief
    store(by_habit, 0, sums)
    switch, scale = load(lattice.habits, kind * HABITS, HABITS), _ONE / np.float32(_total(by_habit))
    for member in range(n_members):
        belief = load(after, member * HABITS, HABITS)
        moved = belief + switch * ((sums - belief) * per_other - belief)
        store(after, member * HABITS, moved * scale + _DRIFT)


@inline
def _share_words(lattice: Lattice, n_words: int, n_members: int) -> None:
    """Write each word's `chosen` and `certainty`, by forward-backward over members and habits."""
    forward, backward, stride = lattice.forward, lattice.backward, n_members * HABITS
    _read_likelihoods(lattice, n_words, n_members)
    top, mass = _NEVER, np.float32(0)
    for member in range(n_members):
        top = max(top, lattice.log_prior[lattice.members[member]])
    for member in range(n_members):
        lattice.scores[member] = math.exp(lattice.log_prior[lattice.members[member]] - top)
        mass += lattice.scores[member]
    for member in range(n_members):
        for habit in range(HABITS):
            # The prior says which class a text is in, but not which of a mixture's comes first.
            is_steady = lattice.habits[BORROWING * HABITS + habit] == 0
            first = lattice.scores[member] / mass if is_steady else 1 / n_members
            forward[member * HABITS + habit] = first * lattice.habits[CHANCE * HABITS + habit]
            backward[member * HABITS + habit] = 1
    for word in range(n_words - 1):
        before = tail(forward, word * stride)
        _step(lattice, word, lattice.breaks[word + 1], n_members, before, tail(before, stride))

    borrowing = load(lattice.habits, BORROWING * HABITS, HABITS)
    per_other, by_habit = _ONE / np.float32(n_members - 1), lattice.by_habit
    for word in range(n_words - 1, -1, -1):
        before, sums = tail(forward, word * stride), borrowing * np.float32(0)
        for place in range(0, stride, HABITS):
            sums = sums + load(before, place, HABITS) * load(backward, place, HABITS)
        best, top, mass = 0, np.float32(0), np.float32(0)
        for member in range(n_members):
            place = member * HABITS
            context = load(before, place, HABITS) * load(backward, place, HABITS)
            store(by_habit, 0, context + borrowing * ((sums - context) * per_other - context))
            chance = np.float32(_total(by_habit)) * lattice.likelihoods[word * n_members + member]
            best, top, mass = member if chance > top else best, max(top, chance), mass + chance
        lattice.chosen[word], lattice.certainty[word] = best, top / mass
        _step(lattice, word, lattice.breaks[word], n_members, backward, backward)


@routine
def label_words(lattice: Lattice, n_words: int, length: int) -> int:
    """Write the spans of a text of `length` characters, and return their number."""
    if not n_words:
        return 0
    if lattice.keeps_all and not _has_strays(lattice, n_words):
        n_members = _enrol_all(lattice)
    else:
        n_members = _find_members(lattice, n_words)
    for member in range(n_members):
        lattice.sureness[member] = 1.0
    chosen = lattice.chosen
    if n_members == 2:  # The usual case is compiled on its own, without loops over members.
        _share_words(lattice, n_words, 2)
    elif n_members > 2:
        _share_words(lattice, n_words, n_members)
    else:
        for word in range(n_words):
            chosen[word], lattice.certainty[word] = 0, 1.0
    if not lattice.keeps_all:
        _pool(lattice, n_words, n_members)
        _rename_members(lattice, n_members)

    n_spans = first = 0
    certainty = 0.0
    for word in range(n_words):
        member, is_last = chosen[word], word + 1 == n_words
        certainty += lattice.certainty[word]
        if is_last or chosen[word + 1] != member:
            column = lattice.members[member]
            mean = lattice.sureness[member] * certainty / (word + 1 - first)
            lattice.span_end[n_spans] = length if is_last else lattice.cuts[word + 1]
            lattice.span_column[n_spans] = column
            lattice.span_probability[n_spans] = (
                min(mean, 1.0) if column < lattice.n_classes else 0.0
            )
            n_spans, first, certainty = n_spans + 1, word + 1, 0.0
    return n_spans
