"""Kernels that find a text's *members*, the few classes that it holds. Logarithms are natural.

They are the classes on the best path, by Viterbi's recursion over the words t and classes c:

    enter = score[t - 1].max() - break_cost[breaks[t]] - entry_cost[c] - length_cost * log(n / 12)
    score[t, c] = max(score[t - 1, c], enter) + weights[t] * factors[t, c]
"""

import math

import numpy as np

from deciban._jit import Struct, inline, routine, tail
from deciban.arrays import Bytes, Float32s, Floats, Int32s

_NEVER = np.float32(-1e30)
_SHORT_TEXT = 12


class Members(Struct):
    """What it costs to bring a class into a text, and the classes that were brought in."""

    n_classes: int
    width: int  # the classes, and perhaps one more column for "none of them"
    keeps_all: int  # every class is a member
    length_cost: float
    break_cost: Float32s  # by kind of break
    log_prior: Float32s  # by column
    entry_cost: Float32s
    scores: Float32s
    since: Int32s
    place: Int32s  # among the members, or -1
    run_start: Int32s  # by word
    columns: Int32s  # by member
    counts: Int32s
    sureness: Floats
    totals: Float32s  # by member and column


@inline
def enrol_all(members: Members) -> int:
    """Make every class a member, and return their number."""
    for column in range(members.n_classes):
        members.columns[column] = members.place[column] = column
    return members.n_classes


@inline
def has_strays(members: Members, factors: Float32s, n_words: int) -> bool:
    """Say whether any word is likelier in none of the classes than in the best of them."""
    count = 0
    if members.width > members.n_classes:
        for word in range(n_words):
            count += factors[word * members.width + members.n_classes] > 0
    return count > 0


@routine
def find_members(
    members: Members,
    factors: Float32s,
    weights: Float32s,
    breaks: Bytes,
    chosen: Int32s,
    n_words: int,
) -> int:
    """Write the member `chosen` for each word by the best path, and return how many there are."""
    width, scores, since = members.width, members.scores, members.since
    entry_cost, run_start = members.entry_cost, members.run_start
    for column in range(width):
        scores[column], since[column], members.place[column] = members.log_prior[column], 0, -1
    # A longer text has more stretches that look like another class by chance.
    length_cost = np.float32(members.length_cost * math.log(max(n_words / _SHORT_TEXT, 1.0)))
    top = np.float32(0)
    for word in range(n_words):
        row, weight = tail(factors, word * width), weights[word]
        offer = -length_cost - members.break_cost[breaks[word]] if word else _NEVER
        highest = _NEVER
        for column in range(width):
            stay, enter = scores[column] - top, offer - entry_cost[column]
            since[column] = np.int32(word) if enter > stay else since[column]
            score = (enter if enter > stay else stay) + weight * row[column]
            scores[column] = score
            highest = score if score > highest else highest
        top, argmax = highest, np.int32(width - 1)
        for column in range(width):
            argmax = min(argmax, np.int32(column) if scores[column] == top else np.int32(width))
        chosen[word], run_start[word] = argmax, since[argmax]

    n_members, end = enrol_all(members) if members.keeps_all else 0, n_words
    while end:
        column, start = chosen[end - 1], run_start[end - 1]
        if members.place[column] < 0:
            members.columns[n_members], members.place[column] = column, n_members
            n_members += 1
        for word in range(start, end):
            chosen[word] = members.place[column]
            if width > members.n_classes:  # "None of them" is too vague to compete word by word.
                is_stray = column == members.n_classes
                factors[word * width + members.n_classes] = 1e3 if is_stray else -1e3
        end = start
    return n_members


@routine
def pool(
    members: Members, factors: Float32s, sizes: Int32s, chosen: Int32s, n_words: int, n_members: int
) -> None:
    """Add up the factors and the sizes of each member's words."""
    width = members.width
    for cell in range(n_members * width):
        members.totals[cell] = 0
    for member in range(n_members):
        members.counts[member] = 0
    for word in range(n_words):
        member = chosen[word]
        sums, row = tail(members.totals, member * width), tail(factors, word * width)
        members.counts[member] += sizes[word]
        for column in range(width):
            sums[column] += row[column]


@routine
def rename_members(members: Members, discounts: Floats, n_members: int) -> None:
    """Give each member the likeliest class for its pooled words that no other member has.

    The lattice takes words as independent, which suits finding where a class changes. Choosing
    between near twins, and saying how sure that choice is, needs the discount.
    """
    place, scores = members.place, members.scores
    for member in range(n_members):
        best = members.columns[member]
        if best == members.n_classes or not members.counts[member]:
            continue
        sums = tail(members.totals, member * members.width)
        discount = np.float32(discounts[members.counts[member]])
        place[best] = -1
        for column in range(members.n_classes):
            score = members.log_prior[column] + discount * sums[column]
            scores[column] = score if place[column] < 0 else _NEVER
        for column in range(members.n_classes):
            best = column if scores[column] > scores[best] else best
        mass = 0.0
        for column in range(members.n_classes):
            if scores[column] > scores[best] - 20:
                mass += math.exp(scores[column] - scores[best])
        members.columns[member], place[best], members.sureness[member] = best, member, 1 / mass
