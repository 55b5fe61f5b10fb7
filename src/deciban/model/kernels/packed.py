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
from deciban.text.scanner import append_places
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
_SINGLE, _DENSE, _SPARSE = 1, 2, 3
_RUN = 32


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

    sparse: Int32s  # which of the rows are
    dense: Int32s
    cells: UInt16s  # of a sheet, each with a value to add
    values: Int16s


@inline
def _bucket(key: np.uint64, n_buckets: int) -> int:
    return int(np.int64(key >> np.uint64(32))) * n_buckets >> 32


@compact
def locate(table: Packed, keys: Keys, count: int, rows: Int64s, marks: Int32s) -> None:
    """Write the address of each key's row, plus one if it is dense, and a mark of its kind.

    The mark's lowest byte is 0 for a key that is missing. A row of one entry or none is its own
    mark, so that all sparse rows look alike: a header with the length and highest value, then
    (class, value) pairs. Up to `OVERRUN` places after `count` are overwritten in both outputs.
    """
    buckets, n_buckets, region_shift = table.buckets, table.n_buckets, table.region_shift
    regions = pointer(address(table.regions, 0), np.int64)
    # A prefetch holds up the instructions behind it while its page is looked up. Only in a loop as
    # short as this do enough of those waits overlap.
    for k in range(count):
        rows[k] = bucket = _bucket(keys[k], n_buckets)
        prefetch(address(buckets, 2 * SLOTS * bucket))
    for k in range(count):
        bucket = rows[k]
        slots = tail(buckets, 2 * SLOTS * bucket)
        wanted = max(np.int64(keys[k]) & FINGERPRINT, 2)
        slot = lowest_bit(bits(load(slots, 0, SLOTS) & FINGERPRINT == wanted) | 1 << SLOTS - 1)
        # The low half is 0 for a row that is here, 1 for one that is pointed to, and else a miss.
        marks[k] = slots[SLOTS + slot] << 16 | slots[slot] ^ wanted
        rows[k] = regions[bucket >> region_shift]

    sparse, dense = address(table.sparse, 0), address(table.dense, 1)
    for k in range(0, count, OVERRUN):
        found, starts = load(marks, k, OVERRUN), load(rows, k, OVERRUN)
        payload, is_dense, is_stored = found >> 16, found < 0, found & 0xFFFF == POINTS
        offset = payload & DENSE - 1
        # The bounds make any bytes in the buckets safe, so loading need not scan them.
        in_sparse = minimum(convert(starts, np.int32) + offset, table.last_sparse)
        in_dense = minimum(convert(starts >> 32, np.int32) + offset, table.last_dense)
        stored = where(
            is_dense,
            convert(in_dense, np.uint64) * LANES + dense,
            convert(in_sparse, np.uint64) * 2 + sparse,
        )
        own = convert(ramp(OVERRUN), np.uint64) * 4 + address(marks, k)
        store(rows, k, reinterpret(where(is_stored, stored, own), np.int64))
        # Every mark has a pair. Adding 0 to any class is quicker than to the same one each time.
        other = found & 0xFF0000 | where(is_stored, (found >> 31) + _SPARSE, 0)
        store(marks, k, where(found & 0xFFFF == 0, found | payload & 0xFF00 | _SINGLE, other))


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
def add_rows(
    scratch: Gatherer, rows: Int64s, marks: Int32s, owners: UInt16s, count: int, sheet: Int16s
) -> None:
    """Add located rows to a sheet, each from the cell that `owners` gives for it.

    They are sorted by kind, and all pairs are copied into one list, so that neither kinds nor
    lengths cause branches.
    """
    sparse, dense, cells, values = scratch.sparse, scratch.dense, scratch.cells, scratch.values
    n_sparse = n_dense = 0
    for k in range(0, count, _RUN):
        own, inside = load(marks, k, _RUN), (1 << min(count - k, _RUN)) - 1
        kinds, pairs = convert(own, np.uint8), convert(own >> 16, np.int16)
        n_sparse = append_places(sparse, n_sparse, bits(kinds == _SPARSE) & inside, k)
        n_dense = append_places(dense, n_dense, bits(kinds == _DENSE) & inside, k)
        store(cells, k, reinterpret(pairs & 0xFF, np.uint16) | load(owners, k, _RUN))
        store(values, k, pairs >> 8)
    for k in range(n_sparse):
        prefetch(rows[sparse[k]])
    for k in range(n_dense):
        prefetch(rows[dense[k]])
    for k in range(n_sparse):
        prefetch(rows[sparse[k]] + 64)

    n_pairs = count
    for k in range(n_sparse):
        row, owner = pointer(rows[sparse[k]], np.int16), owners[sparse[k]]
        length = row[0] & MAX_SPARSE
        _copy_pairs(tail(row, 1), owner, tail(cells, n_pairs), tail(values, n_pairs))
        _copy_pairs(tail(row, 17), owner, tail(cells, n_pairs + 16), tail(values, n_pairs + 16))
        n_pairs += length
    for k in range(n_dense):
        ahead = rows[dense[min(k + 6, n_dense - 1)]]
        prefetch(ahead)
        prefetch(ahead + 64)
        prefetch(ahead + 128)
        prefetch(ahead + 192)
        entries, sums = pointer(rows[dense[k]] - 1, np.int8), tail(sheet, owners[dense[k]])
        store(sums, 0, load(sums, 0, LANES) + convert(load(entries, 0, LANES), np.int16))
    store(cells, n_pairs, convert(ramp(8), np.uint16))
    store(values, n_pairs, load(values, 0, 8) * 0)
    part = n_pairs + 3 >> 2
    for k in range(part):
        sheet[cells[k]] += values[k]
        sheet[cells[k + part]] += values[k + part]
        sheet[cells[k + 2 * part]] += values[k + 2 * part]
        sheet[cells[k + 3 * part]] += values[k + 3 * part]


@inline
def _copy_pairs(pairs: Int16s, owner: int, cells: UInt16s, values: Int16s) -> None:
    part = load(pairs, 0, 16)
    store(cells, 0, reinterpret(part & 0xFF, np.uint16) | owner)
    store(values, 0, part >> 8)
