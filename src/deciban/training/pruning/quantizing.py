"""Rounding exact rows to bytes, and laying them out as `QuantizedRows` describes."""

import numpy as np
from scipy.sparse import csr_array

from deciban._jit import Struct, empty, inline, kernel
from deciban.arrays import Bytes, Floats, Int8s, Int32s, Int64s, Keys
from deciban.tables.ngrams.exact import ExactRows
from deciban.tables.ngrams.quantized import (
    COMMON_LANE,
    COMMON_ORIGIN,
    FIRST_CLASS_LANE,
    PANEL_KEY,
    WEIGHT_LANE,
    QuantizedRows,
    Shape,
)
from deciban.tables.ngrams.sparse import SparseRows
from deciban.tables.packed.rows import Entries, PackedRows, quantize
from deciban.training.pruning.budget import Chosen

_MOST_STEPS = 127


class _Steps(Struct):
    """Some tokens' rows in whole steps. A corrected token's weighted row has every class."""

    layout: SparseRows
    keys: Keys
    weights: Int8s
    common: Int8s
    naive: Int8s  # by entry
    weighted: Int8s
    corrected_places: Int32s  # by token: its place among the corrected, or -1
    corrected: Int8s  # by place and class
    panel_size: int


class _Laid(Struct):
    """The arrays of `Entries`, as they are written, and the token that owns each row."""

    keys: Keys
    owners: Int32s
    bounds: Int64s
    lanes: Bytes
    values: Int8s


def quantized(rows: ExactRows, chosen: Chosen) -> QuantizedRows:
    """Return the chosen rows, rounded and packed."""
    steps, sizes = _rounded(rows, chosen.rows)
    shape, n_tokens, n_entries = Shape.of(rows.n_classes), len(chosen.rows), len(steps.naive)
    n_rows = min(n_tokens + n_entries + steps.corrected.size, n_tokens * shape.n_panels)
    n_pairs = FIRST_CLASS_LANE * n_tokens + 2 * n_entries + steps.corrected.size + 1
    laid = _Laid(
        keys=empty((n_rows + 1,), np.uint64),
        owners=empty((n_rows + 1,), np.int32),
        bounds=np.zeros(n_rows + 2, np.int64),
        lanes=empty((n_pairs,), np.uint8),
        values=empty((n_pairs,), np.int8),
    )
    count = _lay_out(steps, laid)
    end, owners = laid.bounds[count], laid.owners[:count]
    entries = Entries(
        laid.keys[:count], laid.bounds[: count + 1], laid.lanes[:end], laid.values[:end]
    )
    usefulness, is_dense = -owners.astype(float), chosen.is_dense[owners]
    packed = PackedRows.pack(entries, chosen.load, usefulness, None, is_dense, shape.width)
    offsets = np.zeros(rows.n_classes) if rows.offsets is None else rows.offsets
    return QuantizedRows(packed, rows.base, offsets, *sizes)


def _rounded(rows: ExactRows, kept: Int64s) -> tuple[_Steps, list[float]]:
    """Round some rows, and return the size of a step of weight, of weighted and of naive value."""
    matrix = csr_array((rows.values, rows.classes, rows.bounds), (len(rows.keys), rows.n_classes))
    matrix, lengths = matrix[kept].astype(np.float32), np.diff(rows.bounds)[kept]
    weights = np.ones(len(kept)) if rows.weights is None else rows.weights[kept]
    weight_step = _step(weights)
    weight_steps = np.maximum(_in_steps(weights, weight_step), weights > 0)
    rounded = (weight_steps * weight_step).astype(np.float32)

    # Only differences between classes matter, so a row with every class is centred to be small.
    means = (matrix.sum(axis=1) * (lengths == rows.n_classes) / rows.n_classes).astype(np.float32)
    weighted = (matrix.data - np.repeat(means, lengths)) * np.repeat(rounded, lengths)
    places, corrected = np.full(len(rows.keys), -1, np.int32), np.zeros(0, np.float32)
    if rows.corrected is not None and rows.corrections is not None:
        places[rows.corrected] = np.arange(len(rows.corrected))
    places = places[kept]
    own = np.flatnonzero(places >= 0)
    if len(own) and rows.corrections is not None:
        corrected = rows.corrections[places[own]]
        corrected *= weights[own, None]
        corrected += matrix[own].toarray() * rounded[own, None]
        corrected -= corrected.mean(axis=1, keepdims=True)
        weighted *= np.repeat(places < 0, lengths)
        places[own] = np.arange(len(own))

    weighted_step, naive_step = max(_step(weighted), _step(corrected)), _step(matrix.data)
    steps = _Steps(
        layout=SparseRows.of(matrix.indptr, matrix.indices, rows.n_classes),
        keys=rows.keys[kept],
        weights=weight_steps,
        common=quantize(rows.common[kept] - COMMON_ORIGIN),
        naive=_in_steps(matrix.data, naive_step),
        weighted=_in_steps(weighted, weighted_step),
        corrected_places=places,
        corrected=_in_steps(corrected, weighted_step),
        panel_size=Shape.of(rows.n_classes).panel_size,
    )
    return steps, [weight_step, weighted_step, naive_step]


def _step(values: Floats) -> float:
    return max(float(values.max(initial=1e-6)), -float(values.min(initial=0))) / _MOST_STEPS


def _in_steps(values: Floats, step: float) -> Int8s:
    return np.rint(values / step).astype(np.int8)


@inline
def _put(laid: _Laid, size: int, lane: int, value: int) -> int:
    laid.lanes[size], laid.values[size] = lane, value
    return size + (value != 0)


@kernel
def _lay_out(steps: _Steps, laid: _Laid) -> int:
    """Write each token's row for the first panel and for any other in use. Return their number."""
    layout, panel_size, count, size = steps.layout, steps.panel_size, 0, 0
    n_classes, columns = layout.n_columns, layout.columns
    for token in range(layout.n_rows):
        entry, end, place = (
            layout.bounds[token],
            layout.bounds[token + 1],
            steps.corrected_places[token],
        )
        _put(laid, size, WEIGHT_LANE, steps.weights[token])  # kept even if 0, so that a row exists
        size, first = _put(laid, size + 1, COMMON_LANE, steps.common[token]), 0
        while first < n_classes:
            stop, shift = min(first + panel_size, n_classes), FIRST_CLASS_LANE - first
            for column in range(first, stop if place >= 0 else first):
                size = _put(laid, size, column + shift, steps.corrected[place * n_classes + column])
            while entry < end and columns[entry] < stop:
                size = _put(laid, size, columns[entry] + shift, steps.weighted[entry])
                size = _put(laid, size, columns[entry] + shift + panel_size, steps.naive[entry])
                entry += 1
            laid.keys[count] = steps.keys[token] + np.uint64(first // panel_size) * PANEL_KEY
            laid.owners[count], laid.bounds[count + 1] = token, size
            count += size > laid.bounds[count]
            if place >= 0:
                first = stop
            else:
                first = columns[entry] // panel_size * panel_size if entry < end else n_classes
    return count
