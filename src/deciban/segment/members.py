"""Kernels that find a text's *members*, the few classes that it holds. Logarithms are natural.

They are the classes on the best path, by Viterbi's recursion over the words t and classes c:

    enter = score[t - 1].max() - break_cost[breaks[t]] + log_prior[c] - length_cost * log(n / 12)
    score[t, c] = max(score[t - 1, c], enter) + weights[t] * factors[t, c]
"""

import math

import numpy as np

from deciban._jit import Struct, inline, routine, tail
from deciban.arrays import Bytes, Float32s, Floats, Int32s

#: The log prior of a column that cannot be chosen.
NEVER = np.float32(-1e30)
_SHORT_TEXT = 12


class Members(Struct):
    """What it costs to bring a class into a text, and the classes that were brought in."""

    keeps_all: int  # every class is a member
    length_cost: float
    break_cost: Float32s  # by kind of break
    log_prior: Float32s  # by column
    scores: Float32s
    since: Int32s
    place: Int32s  # among the members, or -1
    run_start: Int32s  # by word
    columns: Int32s  # by member
    counts: Int32s
    sureness: Floats
    totals: Float32s  # by member and column


@inline
def enrol_all(members: Members, width: int) -> int:
    """Make every class a member, and return their number."""
    for column in range(width):
        members.columns[column] = members.place[column] = column
    return width


@inline
def cost_of_length(cost: float, n_words: int) -> float:
    """A longer text has more stretches that look like another class by chance."""
    return cost * math.log(n_words / _SHORT_TEXT) if n_words > _SHORT_TEXT else 0.0


@routine
def find_members(
    members: Members,
    factors: Float32s,
    weights: Float32s,
    breaks: Bytes,
    chosen: Int32s,
    n_words: int,
    width: int,
) -> int:
    """Write the member `chosen` for each word by the best path, and return how many there are."""
    scores, since = members.scores, members.since
    log_prior, run_start = members.log_prior, members.run_start
    for column in range(width):
        scores[column], since[column], members.place[column] = members.log_prior[column], 0, -1
    length_cost = np.float32(cost_of_length(members.length_cost, n_words))
    top = np.float32(0)
    for word in range(n_words):
        row, weight = tail(factors, word * width), weights[word]
        offer = -length_cost - members.break_cost[breaks[word]] if word else NEVER
        highest = NEVER
        for column in range(width):
            stay, enter = scores[column] - top, offer + log_prior[column]
            since[column] = np.int32(word) if enter > stay else since[column]
            score = (enter if enter > stay else stay) + weight * row[column]
            scores[column] = score
            highest = score if score > highest else highest
        top, argmax = highest, np.int32(width - 1)
        for column in range(width):
            argmax = min(argmax, np.int32(column) if scores[column] == top else np.int32(width))
        chosen[word], run_start[word] = argmax, since[argmax]

    n_members, end = 0, n_words
    while end:
        column, start = chosen[end - 1], run_start[end - 1]
        if members.place[column] < 0:
            members.columns[n_members], members.place[column] = column, n_members
            n_members += 1
        for word in range(start, end):
            chosen[word] = members.place[column]
        end = start
    return n_members


@routine
def pool(
    members: Members,
    factors: Float32s,
    sizes: Int32s,
    chosen: Int32s,
    n_words: int,
    n_members: int,
    width: int,
) -> None:
    """Add up the factors and the sizes of each member's words."""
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
def rename_members(members: Members, discounts: Floats, n_members: int, width: int) -> None:
    """Give each member the likeliest class for its pooled words that no other member has.

    The lattice takes words as independent, which suits finding where a class changes. Choosing
    between near twins, and saying how sure that choice is, needs the discount.
    """
    place, scores = members.place, members.scores
    for member in range(n_members):
        best = members.columns[member]
        if not members.counts[member]:
            continue
        sums = tail(members.totals, member * width)
        discount = np.float32(discounts[members.counts[member]])
        place[best] = -1
        for column in range(width):
            score = members.log_prior[column] + discount * sums[column]
            scores[column] = score if place[column] < 0 else NEVER
        for column in range(width):
            best = column if scores[column] > scores[best] else best
        mass = 0.0
        for column in range(width):
            if scores[column] > scores[best] - 20:
                mass += math.exp(scores[column] - scores[best])
        members.columns[member], place[best], members.sureness[member] = best, member, 1 / mass
