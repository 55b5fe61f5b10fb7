"""Choosing the tokens that give most evidence for the bytes that they take.

usefulness = (texts that have the token) * variance over classes of its weighted log factor
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from deciban.arrays import Flags, Floats, Int64s
from deciban.tables.ngrams.exact import ExactRows
from deciban.tables.ngrams.quantized import FIRST_CLASS_LANE, Shape
from deciban.tables.packed.kernels import MAX_SPARSE
from deciban.text import Spellings
from deciban.training.counting.vocabulary import Vocabulary

# How full the buckets are if bytes are short, and otherwise. One row in a thousand then finds no
# room, or one in a hundred thousand.
_TIGHT_LOAD, _EASY_LOAD = 0.5, 1 / 3
_SLOT_BYTES, _PAIR_BYTES = 4 / _TIGHT_LOAD, 2
# A dense row is quicker to add, and is preferred unless it is this many times as large.
_DENSE_PREFERENCE = 2
# What rows leave for spellings, and the bytes that go to a file's header and padding.
_SPELLED_SHARE, _OVERHEAD, _OVERHEAD_PER_CLASS = 0.1, 3000, 80
_LEAST_SPELLING_BYTES = 12


class Budget(NamedTuple):
    """The bytes that a table may take: `least`, or so many `per_class` if that is more."""

    least: float
    per_class: float = 0

    def of(self, n_classes: int) -> float:
        """Return the bytes for rows and spellings."""
        whole = max(self.least, self.per_class * n_classes)
        return whole - _OVERHEAD - _OVERHEAD_PER_CLASS * n_classes


#: For all the tables of a model together.
USUAL_BUDGET = Budget(11e6, 0.15e6)


class Chosen(NamedTuple):
    """Some rows, most useful first, whether each is to be dense, and how full buckets may be."""

    rows: Int64s
    is_dense: Flags
    load: float

    def where(self, is_kept: Flags) -> "Chosen":
        """Return some of these."""
        return Chosen(self.rows[is_kept], self.is_dense[is_kept], self.load)


def most_useful(rows: ExactRows, totals: Floats, budget: Budget) -> Chosen:
    """Choose the rows that fit a budget, given their tokens' totals in texts."""
    sizes, is_dense = _sizes(rows)
    room = budget.of(rows.n_classes) * (1 - _SPELLED_SHARE)
    worth = (_variances(rows) * totals / sizes).astype(np.float32)
    # A float's bits rise with it. Ties go by key, since ids depend on how a corpus was split.
    ranks = worth.view(np.uint32).astype(np.uint64) << np.uint64(32) | rows.keys >> np.uint64(32)
    order = np.argsort(ranks)[::-1]
    order = order[: np.searchsorted(np.cumsum(sizes[order]), room, "right")].copy()
    has_room = sizes.sum() * _TIGHT_LOAD / _EASY_LOAD <= room
    return Chosen(order, is_dense[order], _EASY_LOAD if has_room else _TIGHT_LOAD)


def spellings_within(vocabulary: Vocabulary, ids: Int64s, room: float) -> Spellings:
    """Spell as many of the first of some tokens as fit some bytes."""
    spellings = vocabulary.spellings_of(ids[: int(max(room, 0) / _LEAST_SPELLING_BYTES)])
    codes, bounds = spellings.codes, spellings.bounds
    sizes = codes.itemsize * bounds[1:] + bounds.itemsize * np.arange(1, len(bounds))
    count = np.searchsorted(sizes, room, "right")
    return Spellings(codes[: bounds[count]].copy(), bounds[: count + 1].copy())


def _variances(rows: ExactRows) -> Floats:
    """Return the variance of each token's weighted log factor, without writing out its zeros."""
    shared = rows.base if rows.offsets is None else rows.base + rows.offsets
    shared, evenly = shared - shared.mean(), np.full(rows.n_classes, 1 / rows.n_classes)
    matrix = csr_array((rows.values, rows.classes, rows.bounds), (len(rows.keys), rows.n_classes))
    variances = matrix.power(2) @ evenly
    variances -= (matrix @ evenly) ** 2
    variances += matrix @ (2 * shared * evenly) + shared.var()
    if rows.corrected is not None:
        whole = matrix[rows.corrected].astype(np.float32).toarray()
        whole += rows.corrections
        whole += shared
        variances[rows.corrected] = whole.var(axis=1)
    return np.abs(variances) * (1 if rows.weights is None else rows.weights**2)


def _sizes(rows: ExactRows) -> tuple[Floats, Flags]:
    """Return the most bytes that each token can take, and whether its rows are to be dense."""
    shape, lengths = Shape.of(rows.n_classes), np.diff(rows.bounds).astype(np.float32)
    if rows.corrected is not None:
        lengths[rows.corrected] = rows.n_classes
    n_rows, n_pairs = np.minimum(lengths + 1, shape.n_panels), FIRST_CLASS_LANE + 2 * lengths
    sparse, dense = _PAIR_BYTES * (n_rows + n_pairs), n_rows * shape.width
    is_dense = (sparse * _DENSE_PREFERENCE >= dense) | (n_pairs > MAX_SPARSE * n_rows)
    sparse += n_pairs // (MAX_SPARSE + 1) * shape.width  # some panels' rows may be too long
    return (n_rows * _SLOT_BYTES + np.where(is_dense, dense, sparse)).astype(float), is_dense
