"""The exact table: full-precision log factors for word or character n-grams."""

import copy
import dataclasses
import numbers
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from deciban.arrays import (
    Flags,
    Float32s,
    Floats,
    Int32s,
    Int64s,
    Keys,
    check_bounds,
    check_range,
    checked,
)
from deciban.tables.ngrams.kernels import (
    CORRECTION,
    DENSE,
    FIRST,
    LENGTH,
    OWN_WEIGHT,
    RECORD,
    Rows,
    tally_rows,
)
from deciban.tables.ngrams.sparse import SparseRows, is_dense_row
from deciban.tables.table import NAIVE, WEIGHT, WEIGHTED, Factors, N, Tally, fields_of
from deciban.text import Spellings, Tokenizer, Tokens
from deciban.text.index import UNKNOWN, KeyIndex, occurrences
from deciban.text.keys import extend

Repeats = Literal["full", "damped", "once"]

#: Past this many distinct tokens in one text, new ones are remembered only if they have a row.
MAX_REMEMBERED = 1 << 20

_CONTEXT = np.uint64(0x110001)
_CELLS = 1 << 16


def discount_repeats(counts: Any, repeats: Repeats) -> Floats:
    """Return what a token counts for in all when it occurs `counts` times in a text.

    >>> discount_repeats([0, 1, 3], "damped").round(3).tolist()
    [0.0, 1.0, 2.099]
    """
    counts = np.asarray(counts, np.float64)
    if repeats == "full":
        return counts
    first = np.minimum(counts, 1)
    return first if repeats == "once" else first + np.log(np.maximum(counts, 1))


def count_tokens(keys: Keys, bounds: Int64s, repeats: Repeats, before: Any = 0) -> Floats | None:
    """Return what each occurrence adds to its token's count in its text, or None if all add 1."""
    if repeats == "full":
        return None
    turn = occurrences(keys, bounds) + before
    if repeats == "once":
        return (turn == 1).astype(np.float64)
    return discount_repeats(turn, repeats) - discount_repeats(turn - 1, repeats)


def check_counting(repeats: Any, thinning: Any, thinning_seed: Any) -> None:
    """Check the settings that say which tokens of a text count."""
    if repeats not in ("full", "damped", "once"):
        raise ValueError(f"repeats must be 'full', 'damped' or 'once', got {repeats!r}")
    if not (isinstance(thinning, numbers.Integral) and 1 <= int(thinning) < 2**31):
        raise ValueError(f"thinning must be a whole number, 1 or more, got {thinning!r}")
    seed = 0 if thinning_seed is None else thinning_seed
    if not (isinstance(seed, numbers.Integral) and 0 <= int(seed) < 2**63):
        raise ValueError(f"thinning_seed must be None or a whole number, 0 or more, got {seed!r}")


def check_spellings(spellings: Spellings, n_tokens: int) -> None:
    """Check that spellings are code points, and that there is one for each token."""
    codes = checked("spellings", spellings.codes, np.int32, (None,))
    bounds = checked("spellings", spellings.bounds, np.int64, (n_tokens + 1,))
    check_bounds("spellings", bounds, len(codes))
    check_range("spellings", codes, 0, 0x10FFFF)


def markov_keys(windows: Keys) -> tuple[Keys, Keys]:
    """Return the keys of each window's suffixes, shortest first, and of their contexts.

    Both have the shape of `windows`, with 0 where a suffix would reach past the text's start.
    """
    grams, contexts = np.zeros_like(windows), np.zeros_like(windows)
    gram = np.zeros(len(windows), np.uint64)
    context = np.full(len(windows), _CONTEXT)
    for back in range(windows.shape[1]):
        unit = windows[:, back]
        gram = extend(gram, unit)
        context = extend(context, unit if back else _CONTEXT)
        grams[:, back], contexts[:, back] = gram * (unit != 0), context * (unit != 0)
    return grams, contexts


@dataclass(frozen=True, eq=False, repr=False)
class NgramTable:
    """A table in which log P(token | class) is ``common[token] + base[class] + row[class]``.

    Rows are sparse: a class that never used a token has no entry in its row. Unknown tokens are
    not weighed. A conditioned token adds up the rows of all its suffixes and their contexts,
    which is how back-off works out in logarithms.

    Parameters
    ----------
    keys : ndarray of shape (n_tokens,)
        The key of each row.
    bounds, classes, values : ndarray
        The rows, as the ``indptr``, sorted ``indices`` and ``data`` of a CSR matrix.
    base : ndarray of shape (n_classes,)
    common : ndarray of shape (n_tokens,)
    spellings : Spellings, optional
        The text of each row's token.
    is_private : ndarray of shape (n_tokens,), optional
        The rows whose spellings are left out of files and pickles.
    weights : ndarray of shape (n_tokens,), optional
        Fitted weights, none negative.
    offsets : ndarray of shape (n_classes,), optional
        A fitted correction to every token's log factor.
    corrected, corrections : ndarray of shape (n,) and (n, n_classes), optional
        Some rows, and a further fitted correction to each.
    repeats : {"full", "damped", "once"}
        Whether k occurrences in a text count as k, 1 + ln k, or 1.
    thinning : int
        Weigh one token in this many: evenly spaced, or a sample if `thinning_seed` is given.
    """

    tokenizer: Tokenizer
    keys: Keys
    bounds: Int64s
    classes: Int32s
    values: Floats
    base: Floats
    common: Floats
    _: KW_ONLY
    spellings: Spellings | None = None
    is_private: Flags | None = None
    weights: Floats | None = None
    offsets: Floats | None = None
    corrected: Int32s | None = None
    corrections: Float32s | None = None
    repeats: Repeats = "full"
    thinning: int = 1
    thinning_seed: int | None = None

    def __post_init__(self) -> None:
        check_counting(self.repeats, self.thinning, self.thinning_seed)
        if (self.corrected is None) != (self.corrections is None):
            raise ValueError("corrected and corrections must be given together")
        n_tokens, n_classes = len(self.keys), len(self.base)
        for name, dtype, shape in (
            ("keys", np.uint64, (n_tokens,)),
            ("bounds", np.int64, (n_tokens + 1,)),
            ("classes", np.int32, (None,)),
            ("values", np.float64, (len(self.classes),)),
            ("base", np.float64, (n_classes,)),
            ("common", np.float64, (n_tokens,)),
            ("is_private", np.bool_, (n_tokens,)),
            ("weights", np.float64, (n_tokens,)),
            ("offsets", np.float64, (n_classes,)),
            ("corrected", np.int32, (None,)),
            ("corrections", np.float32, (np.size(self.corrected), n_classes)),  # type: ignore[arg-type]
        ):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, checked(name, getattr(self, name), dtype, shape))
        SparseRows.of(self.bounds, self.classes, n_classes)
        for name in ("values", "base"):  # beyond this, a long text's sums would lose the prior
            check_range(name, getattr(self, name), -1e4, 1e4)
        if self.weights is not None:
            check_range("weights", self.weights, 0, np.inf)
        if self.corrected is not None:
            check_range("corrected", self.corrected, 0, n_tokens - 1)
        if self.spellings is not None:
            check_spellings(self.spellings, n_tokens)

    def __getstate__(self) -> dict[str, Any]:
        fields = fields_of(self)
        if (is_private := fields.pop("is_private")) is not None and self.spellings is not None:
            fields["spellings"] = self.spellings.blanked(is_private)
        return fields

    @property
    def n_classes(self) -> int:
        """The number of columns."""
        return len(self.base)

    def among(self, candidates: Flags, log_prior: Floats, discount: Any) -> Self:
        """Return this table, whose factors do not depend on the candidates."""
        return self

    def tally(self, tokens: Tokens) -> Tally:
        """Return a row for each text."""
        empty = Tally.zeros(len(tokens.bounds) - 1, self.n_classes)
        return self._add(empty, self._ids(tokens), self._counts(tokens), tokens.bounds, True)

    def tally_spans(self, tokens: Tokens, bounds: Int64s) -> Tally:
        """Return a row for each span of the tokens, in which repeats count as in their texts."""
        return self.tally_ids(self._ids(tokens), self._counts(tokens), bounds)

    def rows_of(self, tokens: Tokens) -> Int32s:
        """Return the row of each independent token, or -1."""
        return self._index.find(tokens.keys)

    def tally_ids(self, ids: Any, counts: Floats | None, bounds: Int64s) -> Tally:
        """Tally texts given as the ``indices``, ``data`` and ``indptr`` of a CSR matrix.

        `ids` are rows of this table, or -1. `counts` are taken as they are; None means all 1.
        """
        ids, bounds = np.ascontiguousarray(ids, np.int32), np.ascontiguousarray(bounds, np.int64)
        check_bounds("bounds", bounds, len(ids))
        check_range("ids", ids, UNKNOWN, len(self.keys) - 1)
        counts = None if counts is None else checked("counts", counts, np.float64, (len(ids),))
        return self._add(Tally.zeros(len(bounds) - 1, self.n_classes), ids, counts, bounds, True)

    def _add(
        self, tally: Tally, ids: Int32s, counts: Floats | None, bounds: Int64s, finish: bool
    ) -> Tally:
        group = ids.shape[1] if ids.ndim > 1 else 1
        tally_rows(
            self._rows, ids, counts, bounds, tally.sums, tally.counts, len(tally), group, finish
        )
        return tally

    def reader(self) -> "_NgramReader":
        """Start to read one text."""
        return _NgramReader(self)

    def factors(
        self, tokens: Tokens, every: bool = False, columns: Int64s | None = None
    ) -> Factors:
        """Take one text apart. With `every`, repeats and thinned tokens count in full."""
        return self._factors(self._ids(tokens), None if every else self._counts(tokens), columns)

    def factors_of_rows(self, rows: Int64s) -> Factors:
        """Return the factors of the tokens that some rows spell."""
        if not self.tokenizer.conditioned:
            return self._factors(rows, None)
        return self._factors(self._markov_ids(self._windows_of(rows)), None)

    def context_rates(self, rows: Int64s) -> Floats:
        """Estimate how often the contexts of some rows occur, as products of unigram rates."""
        rates = np.ones(len(rows))
        if self.tokenizer.conditioned:
            for units in self._windows_of(rows).T[1:]:
                alone = self._factors(self._index.find(extend(np.uint64(0), units)), None)
                log_rates = alone.naive + alone.log_background[:, None]
                rates *= np.where(units > 0, np.nan_to_num(np.exp(log_rates).mean(axis=1)), 1)
        return rates

    def describe(self) -> dict[str, Any]:
        """Summarise the table for people."""
        return {
            "kind": "ngrams",
            "tokenizer": dataclasses.asdict(self.tokenizer),
            "tokens": len(self.keys),
            "entries": len(self.values),
            "repeats": self.repeats,
            "thinning": int(self.thinning),
            "weighted": self.weights is not None,
            "spelled": self.spellings is not None,
        }

    @cached_property
    def _index(self) -> KeyIndex:
        return KeyIndex(self.keys)

    @cached_property
    def _rows(self) -> Rows:
        lengths = np.diff(self.bounds)
        is_dense = is_dense_row(lengths, self.n_classes)
        dense = np.zeros((is_dense.sum(), self.n_classes))
        members = np.repeat(is_dense, lengths)
        owners = np.repeat(np.arange(len(dense)), lengths[is_dense])
        dense[owners, self.classes[members]] = self.values[members]
        records = np.zeros((len(self.keys) + 1, RECORD), np.int64)
        records[:-1, FIRST], records[:-1, LENGTH] = self.bounds[:-1], lengths
        records[:-1][is_dense, FIRST] = np.arange(len(dense)) * self.n_classes
        records[:-1][is_dense, LENGTH] = DENSE
        records.view(np.float64)[:-1, OWN_WEIGHT] = 1 if self.weights is None else self.weights
        records[:, CORRECTION] = -1
        rows = Rows(
            records=records,
            classes=self.classes,
            values=self.values,
            dense=dense,
            base=self.base,
            fitted_base=self.base if self.offsets is None else self.base + self.offsets,
            n_classes=self.n_classes,
            n_tokens=len(self.keys),
            is_fitted=self.weights is not None or self.corrected is not None,
        )
        if self.corrected is not None and self.corrections is not None:
            records[self.corrected, CORRECTION] = np.arange(len(self.corrected)) * self.n_classes
            rows.corrections = self.corrections
        return rows

    def _ids(self, tokens: Tokens) -> Int32s:
        if not self.tokenizer.conditioned:
            return self.rows_of(tokens)
        return self._markov_ids(tokens.windows(self.tokenizer.ngram_range[1]))

    def _markov_ids(self, windows: Keys) -> Int32s:
        return self._index.find(np.hstack(markov_keys(windows)))

    def _windows_of(self, rows: Int64s) -> Keys:
        assert self.spellings is not None
        order, of_words = self.tokenizer.ngram_range[1], self.tokenizer.unit == "word"
        return self.spellings[rows].windows(order, of_words)

    def _factors(self, ids: Any, counts: Floats | None, columns: Int64s | None = None) -> Factors:
        wanted = slice(None) if columns is None else columns
        naive = np.empty((len(ids), len(self.base[wanted])))
        fitted = np.empty_like(naive) if self._rows.is_fitted or self.offsets is not None else naive
        is_known, weight = np.empty((2, len(ids)))
        step = max(1, _CELLS // self.n_classes)
        for rows in (slice(first, first + step) for first in range(0, len(ids), step)):
            alone = self.tally_ids(ids[rows], None, np.arange(len(ids[rows]) + 1))
            naive[rows] = fitted[rows] = alone.sums[:, NAIVE, wanted]
            is_known[rows], weight[rows] = alone.counts[:, N], alone.counts[:, WEIGHT]
            if fitted is not naive:
                scale = weight[rows, None]
                np.divide(alone.sums[:, WEIGHTED, wanted], scale, out=fitted[rows], where=scale > 0)
        common = np.zeros(ids.shape)
        common[ids != UNKNOWN] = self.common[ids[ids != UNKNOWN]]
        background = np.where(is_known, common.sum(axis=1) if ids.ndim > 1 else common, np.nan)
        count = is_known if counts is None else is_known * counts
        return Factors(naive, fitted, count, weight * count, background)

    def _counts(self, tokens: Tokens, position: int = 0, before: Any = 0) -> Floats | None:
        """Return what each token counts for, or None if all count once.

        The tokens may go on from `position` in a text, where each was weighed `before` times.
        """
        if self.thinning == 1:
            return count_tokens(tokens.keys, tokens.bounds, self.repeats, before)
        is_kept = self._kept(tokens, position)
        counts = count_tokens(tokens.keys * is_kept, tokens.bounds, self.repeats, before)
        return np.where(is_kept, 1.0 if counts is None else counts, 0.0)

    def _kept(self, tokens: Tokens, position: int) -> Flags:
        if self.thinning == 1:
            return np.ones(len(tokens), bool)
        firsts = np.repeat(tokens.bounds[:-1], np.diff(tokens.bounds))
        positions = (np.arange(len(tokens)) - firsts + position).astype(np.uint64)
        if self.thinning_seed is not None:
            seed = extend(np.array([self.thinning_seed], np.uint64), _CONTEXT)
            positions = extend(positions, seed)
        return positions % np.uint64(self.thinning) == 0


class _NgramReader:
    def __init__(self, table: NgramTable) -> None:
        self._table = table
        # Adding on to one unfinished tally keeps even the rounding the same wherever runs are cut.
        self._total = Tally.zeros(1, table.n_classes)
        self._position = 0
        self._seen = KeyIndex()
        self._times = np.zeros(1, np.int64)  # by id in `_seen`; the last stays 0, for UNKNOWN

    def advance(self, tokens: Tokens) -> None:
        self._table._add(self._total, *self._weigh(tokens), tokens.bounds, False)
        if self._table.repeats != "full":
            is_kept = self._table._kept(tokens, self._position)
            if len(self._seen) > MAX_REMEMBERED:
                is_known = self._table._index.find(tokens.keys) != UNKNOWN
                is_kept &= is_known | (self._seen.find(tokens.keys) != UNKNOWN)
            ids = self._seen.add(tokens.keys[is_kept])
            if len(self._seen) >= len(self._times):
                self._times = np.pad(self._times, (0, len(self._seen) + 1))
            np.add.at(self._times, ids, 1)
        self._position += len(tokens)

    def tally(self, pending: Tokens) -> Tally:
        return self._table._add(
            copy.deepcopy(self._total), *self._weigh(pending), pending.bounds, True
        )

    def running(self, pending: Tokens) -> Tally:
        each = self._table.tally_ids(*self._weigh(pending), np.arange(len(pending) + 1))
        return self.tally(pending[:0]) + each.running()

    def _weigh(self, tokens: Tokens) -> tuple[Int32s, Floats | None]:
        before = self._times[self._seen.find(tokens.keys)]
        return self._table._ids(tokens), self._table._counts(tokens, self._position, before)
