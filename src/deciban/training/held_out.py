"""One table's counts with some folds of a sample taken out, by subtraction and not recounting."""

import itertools
from collections.abc import Collection, Sequence

import numpy as np
from scipy.sparse import csr_array, vstack

from deciban.model import NgramTable
from deciban.model.ngrams import count_tokens
from deciban.text.compiled import Flags, Float32s, Floats, Int64s
from deciban.text.tokens import ranges
from deciban.training.corpus import Recipe
from deciban.training.counts import Counts
from deciban.training.sample import Sample
from deciban.training.snippets import as_texts

# Texts are encoded so many characters at a time, which keeps the ids in the processor's cache.
_BATCH = 200_000
_MIXER = np.uint64(0x9E3779B97F4A7C15)
# A row that a quarter of the classes use is quicker to add up with its zeros written out.
_DENSE_FROM = 1 / 4


class FoldCounts:
    """Counts that include a sample's passages, and each fold's part of them.

    Attributes
    ----------
    matrix : sparse array of shape (n_tokens, n_classes)
        The counts, padded with explicit zeros. Every fold's counts are aligned with its ``data``.
    passages : sparse array of shape (n_passages, n_tokens)
    """

    def __init__(self, recipe: Recipe, counts: Counts, sample: Sample, unit: float) -> None:
        self.recipe, self.counts, self.unit, self._sample = recipe, counts, unit, sample
        self.matrix = _padded(counts.matrix)
        self.sizes = counts.vocabulary.sizes
        self.passages = self.bags(sample.passages)
        self._row_of = np.repeat(np.arange(self.matrix.shape[0]), np.diff(self.matrix.indptr))
        self._folds = [self._count(sample.folds == fold) for fold in range(sample.n_folds)]

    def bags(self, texts: Sequence[str]) -> csr_array:
        """Return what each known token counts for in each text. Entries may repeat in a row."""
        ends = np.cumsum([len(text) + 1 for text in texts])
        cuts = np.flatnonzero(np.diff(ends // _BATCH, prepend=-1, append=-1)).tolist()
        parts = [self._bags(texts[a:b]) for a, b in itertools.pairwise(cuts)]
        return vstack(parts or [self._bags([])], "csr")

    def size_of(self, is_inside: Flags) -> float:
        """Return the summed counts of some passages."""
        return float(self.passages.sum(axis=1) @ (self._sample.weights * is_inside))

    def without(self, folds: Collection[int], more: Flags | None = None) -> tuple[Floats, Floats]:
        """Return the counts outside some folds, and each token's total, 0 if it is too rare.

        `more` marks further passages to take out.
        """
        parts = [self._folds[fold] for fold in folds] + (
            [] if more is None else [self._count(more)]
        )
        data = self.matrix.data.copy()
        for entries, amounts in parts:
            rest = data[entries] - amounts
            data[entries] = rest * (rest > 1e-6 * amounts)  # less is what rounding leaves
        totals = np.asarray(np.bincount(self._row_of, data, self.matrix.shape[0]), np.float64)
        return data, totals * (totals >= self.recipe.least_total(self.unit))

    def factors(self, data: Floats, totals: Floats) -> tuple[Float32s, Floats]:
        """Smooth the result of `without`: return a value for each entry, and each class's base."""
        is_known = totals > 0
        entries = np.flatnonzero((data > 0) & is_known[self._row_of])
        lengths = np.bincount(self._row_of[entries], minlength=len(totals))[is_known]
        bounds = np.append(0, np.cumsum(lengths)).astype(self.matrix.indices.dtype)
        shape = len(lengths), self.matrix.shape[1]
        known = csr_array((data[entries], self.matrix.indices[entries], bounds), shape)
        smoothed = self.recipe.smoother.independent(known)
        values = np.zeros(len(data), np.float32)
        values[entries] = smoothed.values
        return values, smoothed.base

    def table(self, folds: Collection[int], more: Flags | None = None) -> tuple[NgramTable, Floats]:
        """Compile the counts that `without` leaves. Also return each token's total."""
        data, totals = self.without(folds, more)
        matrix = csr_array((data, self.matrix.indices, self.matrix.indptr), self.matrix.shape)
        counts = self.counts
        rest = Counts.from_matrix(
            counts.vocabulary, matrix, counts.labels, counts.n_texts, counts.repeats
        )
        return self.recipe.compile(rest, self.unit), totals

    def _bags(self, texts: Sequence[str]) -> csr_array:
        batch = as_texts(texts, self.recipe.tokenizer)
        ids, bounds, _, _ = self.counts.vocabulary.encode(batch, grow=False)
        amounts = count_tokens(ids.astype(np.uint64) * _MIXER, bounds, self.recipe.repeats)
        kept = np.flatnonzero(ids >= 0 if amounts is None else (ids >= 0) & (amounts > 0))
        data = np.ones(len(kept), np.float32) if amounts is None else np.float32(amounts[kept])
        rows = np.searchsorted(kept, bounds).astype(np.int32)
        return csr_array((data, ids[kept], rows), (len(texts), self.matrix.shape[0]))

    def _count(self, is_inside: Flags) -> tuple[Int64s, Floats]:
        """Return the entries of `matrix` to which some passages add, and how much."""
        sample, rows, n_classes = self._sample, np.flatnonzero(is_inside), self.matrix.shape[1]
        places = sample.labels[rows].astype(np.int32), np.arange(len(rows), dtype=np.int32)
        members = csr_array((sample.weights[rows], places), (n_classes, len(rows)))
        own = (members @ self.passages[rows]).T.tocsr().tocoo()
        everything = self._row_of * n_classes + self.matrix.indices
        wanted = own.row.astype(np.int64) * n_classes + own.col
        entries = np.searchsorted(everything, wanted).clip(max=len(everything) - 1)
        is_found = everything[entries] == wanted  # a capped vocabulary forgets some counts
        return entries[is_found], own.data[is_found]


def _padded(matrix: csr_array) -> csr_array:
    lengths, n_classes = np.diff(matrix.indptr), matrix.shape[1]
    is_dense = lengths > _DENSE_FROM * n_classes
    is_dense &= lengths > 1
    room = np.where(is_dense, n_classes, lengths)
    bounds = np.append(0, np.cumsum(room))
    columns = ranges(0, room)
    places = np.repeat(bounds[:-1], lengths)
    places += np.where(np.repeat(is_dense, lengths), matrix.indices, ranges(0, lengths))
    data = np.zeros(bounds[-1])
    data[places], columns[places] = matrix.data, matrix.indices
    return csr_array((data, columns.astype(np.int32), bounds.astype(np.int32)), matrix.shape)
