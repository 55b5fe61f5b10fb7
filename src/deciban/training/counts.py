"""How often each class uses each token: the only state that training needs to keep."""

import copy
import itertools
import numbers
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array

from deciban.model.container import as_damage, read_container, write_container
from deciban.model.labels import as_labels, is_missing
from deciban.model.ngrams import (
    Repeats,
    check_counting,
    check_spellings,
    count_tokens,
    discount_repeats,
)
from deciban.model.storage import flatten, storable_labels, unflatten
from deciban.model.table import check_bounds, check_range, checked
from deciban.text import Texts, Tokenizer
from deciban.text.compiled import Floats, Int32s
from deciban.training.sums import Sums, narrowed
from deciban.training.vocabulary import Vocabulary

#: The default cap on a vocabulary. A token takes about 100 bytes to count, and 250 to fit.
MAX_TOKENS = 4_000_000
#: The most classes that can be counted or fitted.
MAX_CLASSES = 10_000
#: Past this many classes, labels that are nearly all distinct are taken for an id column.
MAX_SINGLETON_CLASSES = 300

# Characters that one thread counts at a time.
_SHARE = 1 << 21
# Parts are summed once they have doubled, and hold this many entries. A part itself weighs a few.
_SUM_FROM, _PART_COST = 1 << 20, 32

# Some distinct tokens, and a count for each.
_Part = tuple[Int32s, NDArray[Any]]


def check_classes(n_classes: int, n_texts: int | None = None) -> None:
    """Refuse more classes than the limit, and labels that hardly ever repeat."""
    if n_classes > MAX_CLASSES:
        raise ValueError(
            f"there are more than {MAX_CLASSES:,} different labels, which is the limit; "
            "check that the labels are not an id column or the texts themselves"
        )
    if n_texts is not None and n_classes > max(MAX_SINGLETON_CLASSES, 0.9 * n_texts):
        raise ValueError(
            f"{n_texts:,} texts have {n_classes:,} different labels, like an id column; "
            "check which column holds the labels, or give two or more texts of each class"
        )


class _Lot(NamedTuple):
    """Some texts of one class."""

    label: Any
    texts: Texts
    weights: Floats


class Counts:
    """Token counts by class, which can be updated, merged with ``+``, and saved.

    Texts are read as a stream, so memory is set by the vocabulary and not by the corpus.

    Parameters
    ----------
    tokenizer : Tokenizer, optional
        Single words by default.
    repeats : {"full", "damped", "once"}
        Whether k occurrences in one text count as k, 1 + ln k, or 1.
    max_tokens : int
        When the vocabulary outgrows this, its rarer half is forgotten, with a warning.

    Examples
    --------
    >>> old = Counts().update(["spam spam eggs"], ["menu"])
    >>> both = old + Counts().add_frequencies("farm", {"eggs": 7})
    >>> both.labels.tolist(), both.frequencies("menu"), both.frequencies("farm")
    (['farm', 'menu'], {'spam': 2.0, 'eggs': 1.0}, {'eggs': 7.0})
    """

    def __init__(
        self,
        tokenizer: Tokenizer | None = None,
        repeats: Repeats = "full",
        max_tokens: int = MAX_TOKENS,
    ) -> None:
        check_counting(repeats, 1, None)
        if not (isinstance(max_tokens, numbers.Integral) and 2 <= int(max_tokens) < 2**30):
            raise ValueError(f"max_tokens must be between 2 and 2**30, got {max_tokens!r}")
        self.vocabulary: Vocabulary = Vocabulary(tokenizer or Tokenizer())
        self.repeats: Repeats = repeats
        self.max_tokens: int = max_tokens
        self._texts: dict[Any, float] = {}
        # By label. A token may appear in several of a class's parts until they are summed.
        self._parts: dict[Any, list[_Part]] = {}
        self._entries: int = 0
        self._summed_entries: int = 0
        self._matrix: csr_array | None = None

    @classmethod
    def from_matrix(
        cls,
        vocabulary: Vocabulary,
        matrix: Any,
        labels: Iterable[Any],
        n_texts: Iterable[float],
        repeats: Repeats = "full",
        max_tokens: int = MAX_TOKENS,
    ) -> Self:
        """Wrap a matrix of shape (n_tokens, n_classes) that was counted elsewhere."""
        counts = cls(vocabulary.tokenizer, repeats, max_tokens)
        counts.vocabulary = vocabulary
        counts._texts = dict(zip(as_labels(labels).tolist(), map(float, n_texts), strict=True))
        if matrix.shape != (len(vocabulary), len(counts._texts)):
            shape = len(vocabulary), len(counts._texts)
            raise ValueError(f"expected a matrix of shape {shape}, got {matrix.shape}")
        counts._split(csr_array(matrix, dtype=np.float64), list(counts._texts))
        return counts

    @property
    def tokenizer(self) -> Tokenizer:
        """How texts are cut into tokens."""
        return self.vocabulary.tokenizer

    @property
    def labels(self) -> NDArray[Any]:
        """The classes, sorted."""
        if not self._texts:
            raise ValueError("nothing has been counted: give at least one labelled text")
        try:
            return as_labels(sorted(self._texts))
        except TypeError:
            raise TypeError(f"labels must be of one kind, got {list(self._texts)!r:.80}") from None

    @property
    def n_texts(self) -> Floats:
        """The summed weight of each class's texts."""
        return np.array([self._texts[label] for label in self.labels.tolist()])

    @property
    def sizes(self) -> Floats:
        """The summed counts of each class."""
        by_class = (self._parts.get(label, []) for label in self.labels.tolist())
        return np.array([sum(counts.sum(dtype=float) for _, counts in own) for own in by_class])

    @property
    def matrix(self) -> csr_array:
        """The counts, as a sparse matrix of shape (n_tokens, n_classes)."""
        if self._matrix is None:
            self._sum()
            nothing = np.empty(0, np.int32), np.empty(0)
            parts = (self._parts.get(label, [nothing])[0] for label in self.labels.tolist())
            ids, counts = zip(*parts, strict=True)
            bounds = np.cumsum([0, *map(len, ids)])
            bounds = bounds.astype(np.int32) if bounds[-1] < 2**31 else bounds
            columns = np.concatenate(counts, dtype=np.float64), np.concatenate(ids), bounds
            self._matrix = csc_array(columns, (len(self.vocabulary), len(ids))).tocsr()
        return self._matrix

    @property
    def totals(self) -> Floats:
        """The summed counts of each token."""
        return self.matrix @ np.ones(len(self._texts))

    def frequencies(self, label: Any) -> dict[str, float]:
        """Return one class's count of each token that it has used."""
        column = self.matrix[:, [self.labels.tolist().index(label)]].tocoo()
        return dict(zip(self.vocabulary.spellings[column.row], column.data.tolist(), strict=True))

    def update(
        self,
        texts: Any,
        labels: Iterable[Any],
        sample_weight: Iterable[float] | None = None,
        n_jobs: int | None = 1,
    ) -> Self:
        """Count more texts, in place. Any of the first three arguments may be a generator.

        `n_jobs` threads share the work, or one for each processor if it is -1. Under the cap on
        the vocabulary, their number makes no difference to the result.
        """
        if isinstance(labels, str):
            raise TypeError(f"expected a label for each text, got the one string {labels!r}")
        shares = _shares(self._lots(texts, iter(labels), sample_weight))
        if n_jobs in (1, None):
            return self._count_all(itertools.chain.from_iterable(shares))

        from joblib import Parallel, delayed, effective_n_jobs

        # Waves keep the reading in the caller's thread, and keep results from piling up.
        size = 2 * effective_n_jobs(n_jobs)
        counted: list[Counts] = []
        with Parallel(n_jobs, require="sharedmem") as run:
            while wave := list(itertools.islice(shares, size)):
                tasks = [delayed(self._empty()._count_all)(share) for share in wave]
                _, *counted = run([delayed(self._merge_all)(counted), *tasks])
        return self._merge_all(counted)

    def add_frequencies(self, label: Any, frequencies: Mapping[str, float]) -> Self:
        """Count a word-frequency list for one class, in place. It counts as one text."""
        earlier = self._texts.get(label, 0.0)
        self.update(list(frequencies), [label] * len(frequencies), frequencies.values())
        self._texts[label] = earlier + 1
        return self

    def merge(self, other: "Counts") -> Self:
        """Add other counts to these, in place."""
        if (other.tokenizer, other.repeats) != (self.tokenizer, self.repeats):
            raise ValueError(
                f"cannot merge counts made with {other.tokenizer}, repeats={other.repeats!r} "
                f"into counts made with {self.tokenizer}, repeats={self.repeats!r}"
            )
        for label, weight in other._texts.items():
            self._texts[label] = self._texts.get(label, 0.0) + weight
        ids_here = self.vocabulary.absorb(other.vocabulary)
        self._record(
            (label, ids_here[ids], counts)
            for label, parts in other._parts.items()
            for ids, counts in parts
        )
        return self

    def shrink(self) -> None:
        """Free the matrix and the vocabulary's hash table. Each is made again when it is needed."""
        self._matrix = None
        self.vocabulary.shrink()
        self._sum()

    def __add__(self, other: "Counts") -> "Counts":
        return copy.deepcopy(self).merge(other)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Counts):
            return NotImplemented
        mine, theirs = (np.argsort(each.vocabulary.keys) for each in (self, other))
        return (
            (self.tokenizer, self.repeats, self._texts)
            == (other.tokenizer, other.repeats, other._texts)
            and np.array_equal(self.vocabulary.keys[mine], other.vocabulary.keys[theirs])
            and not (self._texts and (self.matrix[mine] != other.matrix[theirs]).nnz)
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_matrix": None}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the counts to one file, atomically."""
        arrays = {
            "keys": self.vocabulary.keys,
            "n_texts": self.n_texts,
            **{name: getattr(self.matrix, name) for name in ("data", "indices", "indptr")},
        }
        parts = flatten((self.tokenizer, self.vocabulary.spellings), "parts", arrays)
        settings = [parts, storable_labels(self.labels.tolist()), self.repeats, self.max_tokens]
        write_container(path, "counts", settings, arrays)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read counts that `save` wrote."""
        settings, arrays, _ = read_container(path, "counts")
        with as_damage(path):
            parts, labels, repeats, max_tokens = settings
            tokenizer, spellings = unflatten(parts, arrays)
            keys = checked("keys", arrays["keys"], np.uint64, (None,))
            check_spellings(spellings, len(keys))
            check_range("the length of a token", np.diff(spellings.bounds), 1, np.inf)
            n_texts = checked("n_texts", arrays["n_texts"], np.float64, (len(labels),))
            data = checked("counts", arrays["data"], np.float64, (None,))
            columns = checked("columns", arrays["indices"], np.int64, data.shape)
            bounds = checked("bounds", arrays["indptr"], np.int64, (len(keys) + 1,))
            check_bounds("bounds", bounds, len(data))
            check_range("columns", columns, 0, len(labels) - 1)
            for values in (n_texts, data):
                check_range("counts", values, 0, 1e24)
            if not isinstance(tokenizer, Tokenizer) or storable_labels(labels) != sorted(labels):
                raise ValueError("it lacks a tokeniser or sorted labels")
            matrix = csr_array((data, columns, bounds), (len(keys), len(labels)))
            vocabulary = Vocabulary(tokenizer, keys, spellings)
            return cls.from_matrix(vocabulary, matrix, labels, n_texts, repeats, max_tokens)

    def _empty(self) -> "Counts":
        return Counts(self.tokenizer, self.repeats, self.max_tokens)

    def _merge_all(self, others: list["Counts"]) -> Self:
        for other in others:
            self.merge(other)
        return self

    def _lots(
        self, texts: Any, labels: Iterator[Any], sample_weight: Iterable[float] | None
    ) -> Iterator[_Lot]:
        """Check the input a batch at a time, and sort each batch by class."""
        weights = itertools.repeat(1.0) if sample_weight is None else iter(sample_weight)
        classes, done = set(self._texts), 0
        for batch in Texts.batches(texts):
            own_labels, own_weights = (_take(each, len(batch), done) for each in (labels, weights))
            scales = checked("sample_weight", own_weights, np.float64, (len(batch),))
            check_range("sample_weight", scales, 0, np.inf)
            by_label = rows_by_label(own_labels, done)
            classes.update(by_label)
            check_classes(len(classes))
            for label, rows in by_label.items():
                turn = np.cumsum(batch.layout[rows, 1]) // _SHARE
                for own in np.split(np.array(rows), np.flatnonzero(np.diff(turn)) + 1):
                    yield _Lot(label, batch[own], scales[own])
            done += len(batch)
        if list(itertools.islice(labels, 1)):
            raise ValueError(f"got {done} texts but more labels than that")
        if sample_weight is not None and list(itertools.islice(weights, 1)):
            raise ValueError(f"got {done} texts but more weights than that")

    def _count_all(self, lots: Iterable[_Lot]) -> Self:
        sums = Sums()
        for label, texts, weights in lots:
            self._texts[label] = self._texts.get(label, 0.0) + float(weights.sum())
            self._count(label, texts, weights, sums)
        return self

    def _count(self, label: Any, texts: Texts, weights: Floats, sums: Sums) -> None:
        for row, tokens in self.tokenizer.runs(texts):
            if tokens is None:
                self._record([(label, *sums.drain())])
                self._count_long(label, texts, row, weights[row], sums)
                continue
            counts = count_tokens(tokens.keys, tokens.bounds, self.repeats)
            own = weights[row : row + len(tokens.bounds) - 1]
            if (own != 1).any():
                counts = np.repeat(own, np.diff(tokens.bounds)) * (1 if counts is None else counts)
            sums.add(self.vocabulary.add(tokens), counts, len(self.vocabulary))
            if len(self.vocabulary) > self.max_tokens:
                self._record([(label, *sums.drain())])
        self._record([(label, *sums.drain())])

    def _count_long(self, label: Any, texts: Texts, row: int, weight: float, sums: Sums) -> None:
        for piece in itertools.chain(self.tokenizer.pieces(texts, row), [None]):
            if piece is not None:
                sums.add(self.vocabulary.add(piece), None, len(self.vocabulary))
            if piece is None or len(self.vocabulary) > self.max_tokens:
                ids, counts = sums.drain()
                self._record([(label, ids, weight * discount_repeats(counts, self.repeats))])

    def _record(self, parts: Iterable[tuple[Any, Int32s, NDArray[Any]]]) -> None:
        for label, ids, counts in parts:
            self._parts.setdefault(label, []).append((ids, narrowed(counts)))
            self._entries += len(ids) + _PART_COST
        self._matrix = None
        if len(self.vocabulary) > self.max_tokens:
            warnings.warn(
                f"the vocabulary passed max_tokens={self.max_tokens:,}, "
                "so its rarer half is forgotten",
                stacklevel=1,
            )
            kept = np.sort(np.argsort(-self.totals, kind="stable")[: self.max_tokens // 2])
            matrix, self.vocabulary = self.matrix[kept], self.vocabulary[kept]
            self._split(matrix, self.labels.tolist())
        elif self._entries > 2 * self._summed_entries + _SUM_FROM:
            self._sum()

    def _sum(self) -> None:
        """Leave one part for each class. Going class by class needs no copy of the whole."""
        sums = Sums()
        for label, parts in self._parts.items():
            if len(parts) > 1:
                for ids, counts in parts:
                    sums.add(ids, counts.astype(np.float64), len(self.vocabulary))
                ids, counts = sums.drain()
                self._parts[label] = [(ids, narrowed(counts))]
        sizes = (len(ids) + _PART_COST for ((ids, _),) in self._parts.values())
        self._entries = self._summed_entries = sum(sizes)

    def _split(self, matrix: csr_array, labels: list[Any]) -> None:
        """Keep a matrix as one part for each class."""
        columns = matrix.tocsc()
        columns.eliminate_zeros()
        entries = columns.indices.astype(np.int32, copy=False), narrowed(columns.data)
        ids, counts = (np.split(each, columns.indptr[1:-1]) for each in entries)
        self._parts = {label: [(a, b)] for label, a, b in zip(labels, ids, counts, strict=True)}
        self._matrix = None
        self._sum()


def _shares(lots: Iterable[_Lot]) -> Iterator[list[_Lot]]:
    """Gather lots until they are worth a thread's while."""
    share, size = [], 0
    for lot in lots:
        share.append(lot)
        size += int(lot.texts.layout[:, 1].sum()) + _PART_COST * len(lot.texts)
        if size >= _SHARE // 2:
            yield share
            share, size = [], 0
    if share:
        yield share


def _take(items: Iterator[Any], count: int, done: int) -> list[Any]:
    taken = list(itertools.islice(items, count))
    if len(taken) < count:
        raise ValueError(f"got {done + len(taken)} labels or weights, but more texts than that")
    return taken


def rows_by_label(labels: list[Any], done: int) -> dict[Any, list[int]]:
    """Group rows by their label, and refuse a missing one. `done` rows came before these."""
    rows: dict[Any, list[int]] = {}
    for row, label in enumerate(labels):
        rows.setdefault(label, []).append(row)
    for label, own in rows.items():
        if is_missing(label):
            raise ValueError(f"text {done + own[0]} has no label (got {label!r})")
    return {key.item() if isinstance(key, np.generic) else key: own for key, own in rows.items()}
