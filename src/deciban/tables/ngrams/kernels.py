"""The kernel that sums the rows of an `NgramTable`. For one text, whose tokens have `counts`:

fit = counts @ rows[ids]
naive = fit + counts.sum() * base
weighted = (counts * weights[ids]) @ (rows[ids] + corrections[ids] + base + offsets)
"""

import numpy as np

from deciban._jit import Struct, address, inline, kernel, pointer, prefetch, select, tail
from deciban.arrays import Float32s, Floats, Int32s, Int64s
from deciban.tables.ngrams.sparse import row_adder
from deciban.tables.table import FIT, NAIVE, READ, WEIGHT, WEIGHTED, N

#: A token's record: where its row starts, its length or `DENSE`, the bits of its float weight,
#: and where its correction starts or -1. Together they cost one trip to memory.
FIRST, LENGTH, OWN_WEIGHT, CORRECTION, RECORD = range(5)
DENSE = -1

_AHEAD = 12
_add_values = row_adder(Floats, np.float64, 4)


class Rows(Struct):
    """A sparse matrix of log factors, and what has been fitted on top of it."""

    records: Int64s  # by token, and an empty one at the end
    classes: Int32s
    values: Floats
    dense: Floats
    base: Floats
    fitted_base: Floats
    corrections: Float32s
    n_classes: int
    n_tokens: int
    is_fitted: int


@inline
def _record(rows: Rows, token: int) -> Int64s:
    return tail(rows.records, RECORD * select(token < 0, rows.n_tokens, token))


@inline
def _prefetch_row(rows: Rows, record: Int64s) -> None:
    first, is_dense = record[FIRST], record[LENGTH] == DENSE
    values = select(is_dense, address(rows.dense, first), address(rows.values, first))
    prefetch(values)
    prefetch(select(is_dense, values + 64, address(rows.classes, first)))
    if record[CORRECTION] >= 0:
        prefetch(address(rows.corrections, record[CORRECTION]))


@inline
def _add_row(rows: Rows, record: Int64s, scale: float, sums: Floats) -> None:
    first, is_dense = record[FIRST], record[LENGTH] == DENSE
    values = tail(rows.dense, first) if is_dense else tail(rows.values, first)
    length = rows.n_classes if is_dense else record[LENGTH]
    _add_values(sums, scale, values, tail(rows.classes, first), length, is_dense)


@kernel
def tally_rows(
    rows: Rows,
    ids: Int32s,
    token_counts: Floats | None,
    bounds: Int64s,
    tally_sums: Floats,
    tally_counts: Floats,
    n_texts: int,
    group: int,
    finish: bool,
) -> None:
    """Add tokens to an unfinished tally, which lacks the terms that `finish` adds for each class.

    A token is `group` ids: its own, then those of its contexts.
    """
    multiples = tail(token_counts, 0)
    width, last = rows.n_classes, bounds[n_texts] * group - 1
    for text in range(n_texts):
        sums = tail(tally_sums, 4 * width * text)
        weighted, naive = tail(sums, WEIGHTED * width), tail(sums, NAIVE * width)
        fit = tail(sums, FIT * width)
        counts = tail(tally_counts, 4 * text)
        n, total_weight, read = counts[N], counts[WEIGHT], counts[READ]
        for token in range(bounds[text], bounds[text + 1]):
            place = token * group
            prefetch(address(_record(rows, ids[min(place + 2 * _AHEAD, last)]), 0))
            _prefetch_row(rows, _record(rows, ids[min(place + _AHEAD, last)]))
            count = multiples[token] if address(multiples, 0) else 1.0
            read += count
            if ids[place] < 0 or count == 0:
                continue
            own = _record(rows, ids[place])
            weight = count * pointer(address(own, OWN_WEIGHT), np.float64)[0]
            n += count
            total_weight += weight
            for k in range(place, place + group):
                _add_row(rows, _record(rows, ids[k]), count, fit)
                if rows.is_fitted:
                    _add_row(rows, _record(rows, ids[k]), weight, weighted)
            if own[CORRECTION] >= 0:
                correction = tail(rows.corrections, own[CORRECTION])
                for column in range(width):
                    weighted[column] += weight * correction[column]
        for column in range(width if finish else 0):
            naive[column] = fit[column] + n * rows.base[column]
            own_part = weighted[column] if rows.is_fitted else fit[column]
            weighted[column] = own_part + total_weight * rows.fitted_base[column]
        counts[N], counts[WEIGHT], counts[READ] = n, total_weight, read
