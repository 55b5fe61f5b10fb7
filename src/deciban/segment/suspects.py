"""Kernels that find *suspects*: stretches that may be none of the candidates, to be judged.

A word has a share in each way to be none, against the class that it was given. For each way,
Viterbi's recursion carries the lead of "inside a suspect" over "outside":

    lead[t] = clip(lead[t - 1], -cost[t] - length_cost, cost[t]) + share[t]
"""

import numpy as np

from deciban._jit import Struct, inline, routine, tail
from deciban.arrays import Bytes, Float32s, Floats, Int32s
from deciban.scoring.kernels.none_odds import NoneWeights, none_sums
from deciban.segment.lattice import Lattice
from deciban.segment.members import cost_of_length
from deciban.tables.table import N_COUNTS

#: What is kept for a word after a tally's counts: the highest factor of a candidate, the same if
#: the word is known, and the highest of a class that was ruled out, less its part of the lead.
TOP, KNOWN_TOP, OUTSIDER, ROW = range(N_COUNTS, N_COUNTS + 4)
#: Missing, debris and ruled out.
WAYS = 3

_DEBRIS = 1
_MOST = 6.0  # nats, of one word's share, so that no word is a suspect in the middle of a sentence


class Suspects(Struct):
    """The hypothesis, what it needs to know of each word, and the stretches that were found."""

    none: NoneWeights
    scale: float  # of the features, of one word
    outsider_scale: float
    break_cost: Float32s
    length_cost: float
    rows: Floats  # by word
    costs: Float32s
    leads: Float32s  # by word and way
    kinds: Bytes  # by word: 0 outside a suspect, 2 in one that may be debris, or else 1
    edges: Int32s  # their number, then the offsets at which stretches start and end in turn


@routine
def find_suspects(
    suspects: Suspects, lattice: Lattice, classes: Int32s, n_words: int, length: int
) -> None:
    """Write the `edges` for a labelled lattice, given the class of each of its columns."""
    chosen, costs, leads = lattice.chosen, suspects.costs, suspects.leads
    entry = cost_of_length(suspects.length_cost, n_words)
    missing = debris = ruled_out = highest = -entry
    for word in range(n_words):
        row, column = tail(suspects.rows, word * ROW), lattice.members.columns[chosen[word]]
        naive = row[TOP] + lattice.factors[word * lattice.width + column]
        fit = naive * row[KNOWN_TOP] / max(row[TOP], 1e-9)
        sums = none_sums(suspects.none, classes[column], row, fit, naive, 0.0)
        cost = suspects.break_cost[lattice.breaks[word]] if word else np.float32(0)
        if word and chosen[word] != chosen[word - 1]:  # That much has been paid already.
            cost = max(cost - lattice.members.break_cost[lattice.breaks[word]], np.float32(0))
        step = float(cost), entry, float(lattice.weight[word])
        missing = _advance(missing, suspects.scale * sums[0], step)
        debris = _advance(debris, suspects.scale * sums[1], (step[0], entry, 1.0))
        ruled_out = _advance(ruled_out, suspects.outsider_scale * (row[OUTSIDER] - naive), step)
        leads[WAYS * word], leads[WAYS * word + 1] = missing, debris
        leads[WAYS * word + 2], costs[word], suspects.kinds[word] = ruled_out, cost, 0
        highest = max(highest, missing, debris, ruled_out)
    suspects.edges[0] = 0
    if highest > 0:
        _trace_back(suspects, lattice, n_words, length, entry)


@inline
def _advance(lead: float, share: float, step: tuple[float, float, float]) -> float:
    cost, entry, weight = step
    return min(max(lead, -cost - entry), cost) + weight * min(max(share, -_MOST), _MOST)


@inline
def _trace_back(
    suspects: Suspects, lattice: Lattice, n_words: int, length: int, entry: float
) -> None:
    for way in range(WAYS):
        is_inside, cost = False, np.float32(0)
        for word in range(n_words - 1, -1, -1):
            lead = suspects.leads[WAYS * word + way]
            is_inside = lead > cost or (is_inside and lead > -cost - entry)
            kind = is_inside * (2 if way == _DEBRIS else 1)
            suspects.kinds[word] = max(suspects.kinds[word], kind)
            cost = suspects.costs[word] + np.float32(0)
    # Debris is judged apart from the words around it, which could outweigh it.
    count = before = 0
    for word in range(n_words + 1):
        kind = suspects.kinds[word] + 0 if word < n_words else 0
        for _ in range((before > 0) + (kind > 0) if kind != before else 0):
            count += 1
            suspects.edges[count] = length if word == n_words else lattice.cuts[word] * (word > 0)
        before = kind
    suspects.edges[0] = count
