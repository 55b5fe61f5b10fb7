"""Kernels that find and add up the rows of a `PackedRows`, which describes the layout."""

import numpy as np

from deciban.text.compiled import (
    Int8s,
    Int16s,
    Int32s,
    Int64s,
    Keys,
    Struct,
    UInt16s,
    compact,
    inline,
    routine,
)
from deciban.text.intrinsics import address, pointer, prefetch, select, tail
from deciban.text.vectors import (
    bits,
    convert,
    greatest,
    load,
    lowest_bit,
    minimum,
    ramp,
    reinterpret,
    store,
    where,
)

#: The columns of a row. The last holds a dense row's highest value, and no class.
LANES = 256
SLOTS = 16
#: The most entries in a sparse row.
MAX_SPARSE = 31
FINGERPRINT, POINTS, DENSE = 0xFFFE, 1, 0x8000

OVERRUN = 8
_HALF = LANES // 2  # as much of a row as fits in the registers


class Packed(Struct):
    """The arrays of a `PackedRows`."""

    buckets: UInt16s
    regions: Int32s
    sparse: UInt16s
    dense: Int8s
    n_buckets: int
    region_shift: int
    last_sparse: int
    last_dense: int


class Gatherer(Struct):
    """Scratch space for `add_rows`."""

    pairs: Int16s
    dense_rows: Int64s


@compact
def prefetch_buckets(table: Packed, keys: Keys, count: int) -> None:
    """Start to fetch what `locate` will read."""
    buckets, n_buckets = table.buckets, table.n_buckets
    for k in range(count):
        prefetch(address(buckets, 2 * SLOTS * _bucket(keys[k], n_buckets)))


@inline
def _bucket(key: np.uint64, n_buckets: int) -> int:
    return int(np.int64(key >> np.uint64(32))) * n_buckets >> 32


@compact
def locate(table: Packed, keys: Keys, count: int, rows: Int64s, spare: Int32s) -> None:
    """Write the address of each key's row, plus one if it is dense.

    A row of one entry or none is written to `spare`, so that all sparse rows look alike: a header
    with the length and highest value, then (class, value) pairs. Up to `OVERRUN` places after
    `count` are overwritten in both outputs.
    """
    buckets, n_buckets, region_shift = table.buckets, table.n_buckets, table.region_shift
    regions = pointer(address(table.regions, 0), np.int64)
    for k in range(count):
        bucket = _bucket(keys[k], n_buckets)
        slots = tail(buckets, 2 * SLOTS * bucket)
        wanted = max(np.int64(keys[k]) & FINGERPRINT, 2)
        slot = lowest_bit(bits(load(slots, 0, SLOTS) & FINGERPRINT == wanted) | 1 << SLOTS - 1)
        # The low half is 0 for a row that is here, 1 for one that is pointed to, and else a miss.
        spare[k] = slots[SLOTS + slot] << 16 | slots[slot] ^ wanted
        rows[k] = regions[bucket >> region_shift]

    sparse, dense = address(table.sparse, 0), address(table.dense, 1)
    for k in range(0, count, OVERRUN):
        found, starts = load(spare, k, OVERRUN), load(rows, k, OVERRUN)
        payload, is_dense = found >> 16, found < 0
        offset = payload & DENSE - 1
        # The bounds make any bytes in the buckets safe, so loading need not scan them.
        in_sparse = minimum(convert(starts, np.int32) + offset, table.last_sparse)
        in_dense = minimum(convert(starts >> 32, np.int32) + offset, table.last_dense)
        stored = where(
            is_dense,
            convert(in_dense, np.uint64) * LANES + dense,
            convert(in_sparse, np.uint64) * 2 + sparse,
        )
        own = convert(ramp(OVERRUN), np.uint64) * 4 + address(spare, k)
        store(rows, k, reinterpret(where(found & 0xFFFF == POINTS, stored, own), np.int64))
        store(spare, k, where(found & 0xFFFF == 0, found | payload & 0xFF00 | 1, 0))


@compact
def prefetch_rows(rows: Int64s, count: int) -> None:
    """Start to fetch located rows.

    A prefetch holds up the instructions behind it while its page is looked up. Only in a loop as
    short as this do enough of those waits overlap.
    """
    for k in range(count):
        prefetch(rows[k])
    for k in range(count):
        prefetch(rows[k] + 32 + 95 * (rows[k] & 1))


@inline
def value_in(row: int, lane: int) -> int:
    """Return one class's value in a located row."""
    pairs = pointer(row, np.int16)
    matches = bits(load(pairs, 1, 16) & 0xFF == lane)
    length = pairs[0] & MAX_SPARSE & (row & 1) - 1
    if length > 16:
        matches |= bits(load(pairs, 17, 16) & 0xFF == lane) << 16
    matches &= (1 << length) - 1
    place = select(row & 1, lane - 1, 2 * lowest_bit(matches) + 3)
    is_there = (row & 1) | (matches != 0)
    return pointer(row, np.int8)[place * is_there] * is_there


@inline
def highest(row: int) -> int:
    """Return the highest value in a located row."""
    return pointer(row, np.int8)[select(row & 1, LANES - 2, 1)]


@routine
def highest_among(row: int, handicaps: Int16s) -> int:
    """Return the highest value in a located row, or 0, after adding a handicap to each class."""
    best = 0
    if row & 1:
        values = convert(load(pointer(row - 1, np.int8), 0, LANES), np.int16)
        return max(0, greatest(values + load(handicaps, 0, LANES)))
    pairs = pointer(row, np.int16)
    for k in range(1, (pairs[0] & MAX_SPARSE) + 1):
        best = max(best, (pairs[k] >> 8) + handicaps[pairs[k] & 0xFF])
    return best


@compact
def add_rows(scratch: Gatherer, rows: Int64s, count: int, sums: Int16s) -> int:
    """Add located rows to `sums`, and return how many of them are not empty.

    Sparse rows are first copied into one list, so that their lengths cause no branches.
    """
    pairs, dense_rows = scratch.pairs, scratch.dense_rows
    n_pairs = n_dense = n_sparse = 0
    for k in range(count):
        row = rows[k]
        length = pointer(row, np.uint8)[0] & MAX_SPARSE & (row & 1) - 1
        store(pairs, n_pairs, load(pointer(row, np.int16), 1, 16))
        store(pairs, n_pairs + 16, load(pointer(row, np.int16), 1 + 16 * (length > 16), 16))
        n_pairs += length
        n_sparse += length > 0
        dense_rows[n_dense] = row - 1
        n_dense += row & 1
    for lane in range(0, LANES if n_dense else 0, _HALF):
        half = load(sums, lane, _HALF)
        for k in range(n_dense):
            half = half + convert(load(pointer(dense_rows[k], np.int8), lane, _HALF), np.int16)
        store(sums, lane, half)
    # Whole fours save the loop's uneven end; the padding adds nothing to class 0.
    store(pairs, n_pairs, load(pairs, 0, 4) * 0)
    classes, values = pointer(address(pairs, 0), np.uint8), pointer(address(pairs, 0), np.int8)
    k = 0
    while k < 2 * n_pairs:
        sums[classes[k]] += values[k + 1]
        sums[classes[k + 2]] += values[k + 3]
        sums[classes[k + 4]] += values[k + 5]
        sums[classes[k + 6]] += values[k + 7]
        k += 8
    return n_sparse + n_dense
