"""The kernel that sums the rows of an `NgramTable`."""

import numpy as np

from deciban.model.table import FIT, NAIVE, READ, WEIGHT, WEIGHTED, N
from deciban.text.compiled import Float32s, Floats, Int32s, Int64s, Struct, inline, kernel
from deciban.text.intrinsics import address, pointer, prefetch, tail

_AHEAD = 12


class Rows(Struct):
    """A sparse matrix of log factors, and what has been fitted on top of it."""

    bounds: Int64s
    classes: Int32s
    values: Floats
    base: Floats
    fitted_base: Floats
    weights: Floats
    correction_of: Int32s  # row of `corrections` by token, or -1
    corrections: Float32s
    n_classes: int
    is_fitted: int


@inline
def _add_row(rows: Rows, token: int, scale: float, sums: Floats) -> None:
    first = rows.bounds[token]
    classes, values = tail(rows.classes, first), tail(rows.values, first)
    length = rows.bounds[token + 1] - first
    if length == rows.n_classes:
        for column in range(length):
            sums[column] += scale * values[column]
    else:
        for k in range(length):
            sums[classes[k]] += scale * values[k]


@kernel
def tally_rows(
    rows: Rows,
    token_ids: int,
    token_counts: int,
    text_bounds: int,
    tally_sums: int,
    tally_counts: int,
    n_texts: int,
    group: int,
) -> None:
    """Fill a zeroed tally. A token is `group` ids: its own, then those of its contexts."""
    ids, multiples = pointer(token_ids, np.int32), pointer(token_counts, np.float64)
    bounds, width = pointer(text_bounds, np.int64), rows.n_classes
    last = bounds[n_texts] * group - 1
    for text in range(n_texts):
        sums = tail(pointer(tally_sums, np.float64), 4 * width * text)
        weighted, naive = tail(sums, WEIGHTED * width), tail(sums, NAIVE * width)
        fit = tail(sums, FIT * width)
        n = total_weight = read = 0.0
        for token in range(bounds[text], bounds[text + 1]):
            own = ids[token * group]
            far, near = (
                ids[min(token * group + 2 * _AHEAD, last)],
                ids[min(token * group + _AHEAD, last)],
            )
            prefetch(address(rows.bounds, far))
            prefetch(address(rows.values, rows.bounds[max(near, 0)]))
            prefetch(address(rows.classes, rows.bounds[max(near, 0)]))
            if rows.is_fitted:
                prefetch(address(rows.weights, far))
                prefetch(address(rows.correction_of, far))
            count = multiples[token] if token_counts else 1.0
            read += count
            if own < 0 or count == 0:
                continue
            weight = count * rows.weights[own] if rows.is_fitted else count
            n += count
            total_weight += weight
            for k in range(token * group, (token + 1) * group):
                if ids[k] >= 0:
                    _add_row(rows, ids[k], count, fit)
                    if rows.is_fitted:
                        _add_row(rows, ids[k], weight, weighted)
            if rows.is_fitted and rows.correction_of[own] >= 0:
                correction = tail(rows.corrections, rows.correction_of[own] * width)
                for column in range(width):
                    weighted[column] += weight * correction[column]
        for column in range(width):
            naive[column] = fit[column] + n * rows.base[column]
            own_part = weighted[column] if rows.is_fitted else fit[column]
            weighted[column] = own_part + total_weight * rows.fitted_base[column]
        counts = tail(pointer(tally_counts, np.float64), 4 * text)
        counts[N], counts[WEIGHT], counts[READ] = n, total_weight, read
