"""Kernels that find which class leads in rows of summed steps."""

import numpy as np

from deciban._jit import Struct, address, compact, inline, pointer, select, tail
from deciban._jit.vectors import bits, count_bits, greatest, half, load, lowest_bit, maximum, store
from deciban.arrays import Int16s, Int32s, Int64s
from deciban.tables.packed.kernels import LANES

_QUARTER = LANES // 4


class Races(Struct):
    """Rows of sums, each with a row of handicaps to add, and how they came out."""

    sums: Int64s  # addresses
    handicaps: Int64s
    folded: Int16s  # by race: the highest of every four lanes that lie a quarter apart
    tops: Int32s
    leaders: Int32s


@inline
def enter(races: Races, race: int, sums: Int16s, handicaps: Int16s) -> None:
    """Set the rows of a race."""
    races.sums[race], races.handicaps[race] = address(sums, 0), address(handicaps, 0)


@compact
def run(races: Races, count: int, margin: int) -> None:
    """Write each race's highest sum, and its class if that leads by `margin`, or else -1.

    Either half is one long chain of steps. Apart, they are short enough for races to overlap.
    """
    all_sums, all_handicaps, folded = races.sums, races.handicaps, races.folded
    tops, leaders = races.tops, races.leaders
    for race in range(count):
        sums, handicaps = pointer(all_sums[race], np.int16), pointer(all_handicaps[race], np.int16)
        own = load(sums, 0, LANES) + load(handicaps, 0, LANES)
        halved = maximum(half(own, 0), half(own, 1))
        highest = maximum(half(halved, 0), half(halved, 1))
        store(folded, race * _QUARTER, highest)
        tops[race] = greatest(highest)
    for race in range(count):
        bar = tops[race] - margin
        close = bits(load(folded, race * _QUARTER, _QUARTER) > bar)
        first = lowest_bit(close) & _QUARTER - 1
        sums = tail(pointer(all_sums[race], np.int16), first)
        handicaps = tail(pointer(all_handicaps[race], np.int16), first)
        leader, n_close = first, count_bits(close)
        for lane in (0, _QUARTER, 2 * _QUARTER, 3 * _QUARTER):
            is_close = sums[lane] + handicaps[lane] > bar
            leader = select(is_close, first + lane, leader)
            n_close += is_close
        # A lone leader has been counted twice: in the folded lanes, and among its four.
        leaders[race] = select(n_close <= 2, leader, -1)


@compact
def top_of(sums: Int16s, handicaps: Int16s) -> int:
    """Return the highest sum after adding the handicaps."""
    return greatest(load(sums, 0, LANES) + load(handicaps, 0, LANES))
