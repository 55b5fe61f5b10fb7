"""Kernels that find and add up the rows of a `PackedRows`, which describes the layout."""

import numpy as np

from deciban.text.compiled import Int8s, Int16s, Int32s, Int64s, Struct, UInt16s, inline, routine
from deciban.text.intrinsics import address, copy_32_bytes, find_among_16, pointer, prefetch, select

#: The columns of a row. The last holds a dense row's highest value, and no class.
LANES = 256
SLOTS = 16
#: The most entries in a sparse row.
MAX_SPARSE = 31
FINGERPRINT, POINTS, DENSE = 0xFFFE, 1, 0x8000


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


@inline
def _bucket(rows: Packed, key: np.uint64) -> int:
    return np.int64(key >> np.uint64(32)) * rows.n_buckets >> 32


@inline
def prefetch_bucket(rows: Packed, key: np.uint64) -> None:
    """Start to fetch what `locate` will read."""
    prefetch(address(rows.buckets, 2 * SLOTS * _bucket(rows, key)))


@inline
def locate(rows: Packed, key: np.uint64, spare: int) -> int:
    """Return the address of a key's row, plus one if it is dense, and start to fetch the row.

    A row of one entry or none is written to the four bytes at `spare`, so that all sparse rows
    look alike: a header with the length and highest value, then (class, value) pairs.
    """
    bucket = _bucket(rows, key)
    first = 2 * SLOTS * bucket
    wanted = max(np.int64(key) & FINGERPRINT, 2)
    slot = find_among_16(address(rows.buckets, first), wanted, FINGERPRINT)
    is_found = -(slot < SLOTS)
    points = rows.buckets[first + (slot & SLOTS - 1)] & POINTS & is_found
    payload = rows.buckets[first + SLOTS + (slot & SLOTS - 1)] & is_found
    pointer(spare, np.int32)[0] = payload << 16 | payload & 0xFF00 | is_found & 1

    is_dense = payload >= DENSE
    place = rows.regions[2 * (bucket >> rows.region_shift) + is_dense] + (payload & DENSE - 1)
    # The bounds make any bytes in the buckets safe, so loading need not scan them.
    sparse = address(rows.sparse, min(place, rows.last_sparse))
    dense = address(rows.dense, min(place, rows.last_dense) * LANES) + 1
    row = select(points != 0, select(is_dense, dense, sparse), spare)
    prefetch(row)
    prefetch(row + select(is_dense, LANES - 2, 32))
    return row


@inline
def highest(row: int) -> int:
    """Return the highest value in a located row."""
    return pointer(row, np.int8)[select(row & 1 != 0, LANES - 2, 1)]


@routine
def highest_among(row: int, handicaps: Int16s) -> int:
    """Return the highest value in a located row, or 0, after adding a handicap to each class."""
    best = 0
    if row & 1:
        values, dense_best = pointer(row - 1, np.int8), np.int16(0)
        for lane in range(LANES):
            dense_best = max(dense_best, np.int16(values[lane] + handicaps[lane]))
        return dense_best
    pairs = pointer(row, np.int16)
    for k in range(1, (pairs[0] & MAX_SPARSE) + 1):
        best = max(best, (pairs[k] >> 8) + handicaps[pairs[k] & 0xFF])
    return best


@routine
def add_rows(scratch: Gatherer, rows: Int64s, count: int, sums: Int16s) -> None:
    """Add located rows to `sums`.

    Sparse rows are first copied into one list, so that their lengths cause no branches.
    """
    pairs, dense_rows = scratch.pairs, scratch.dense_rows
    n_pairs = n_dense = 0
    for k in range(count):
        row = rows[k]
        length = pointer(row, np.uint8)[0] & MAX_SPARSE & (row & 1) - 1
        copy_32_bytes(row + 2, address(pairs, n_pairs))
        if length > 16:
            copy_32_bytes(row + 34, address(pairs, n_pairs + 16))
        n_pairs += length
        dense_rows[n_dense] = row - 1
        n_dense += row & 1
    for k in range(n_dense):
        values = pointer(dense_rows[k], np.int8)
        for lane in range(LANES):
            sums[lane] += values[lane]
    for k in range(n_pairs):
        sums[pairs[k] & 0xFF] += pairs[k] >> 8
