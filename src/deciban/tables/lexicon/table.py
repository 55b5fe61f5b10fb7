"""The compact table: known words, with a character model to spell out the rest."""

import dataclasses
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from deciban._jit import aligned
from deciban.arrays import Flags, Float32s, Floats, Int16s, Int64s, check_range, checked
from deciban.tables.lexicon.blocks import itemize_words, tally_words
from deciban.tables.lexicon.spelling import MAX_SPELLING_ORDER, spell_words
from deciban.tables.lexicon.words import BLOCK, EXCLUDED, Words
from deciban.tables.lexicon.workspace import work_on
from deciban.tables.packed.kernels import LANES
from deciban.tables.packed.rows import MAX_CLASSES, STEP, Entries, PackedRows
from deciban.tables.table import Factors, Tally, fields_of
from deciban.text import Tokenizer, Tokens
from deciban.text.tokens import NO_UNITS, Units

#: The tokeniser for telling languages apart.
LANGUAGE_TOKENIZER = Tokenizer(keep_digits=False, strip_noise=True)


@dataclass(frozen=True, eq=False, repr=False)
class Lexicon:
    """Quantised log factors for words, with a fallback on their spelling. Values are in nats.

    A word's entry for a class is log(frequency / the word's floor), and 0 if the class lacks the
    word, so one foreign name cannot veto a class. Words are weighed in blocks of 64. Where a
    block's entries leave doubt, each word in it that no candidate knows is spelled out: a class
    gets its spelling score, and trails the best candidate by at most `cap`.

    Parameters
    ----------
    words, spelling : PackedRows
        Rows for words, and for character n-grams of up to `order` units. A dense row of
        `spelling` already includes the rows of its suffixes.
    word_bias, letter_bias : ndarray of shape (n_classes,)
        A spelling score is the sum of the word's n-gram rows, plus `word_bias`, plus
        `letter_bias` for each letter and for the word's end.
    noise_bias, noise_rate : ndarray of shape (n_classes,)
        An unknown word is noise if its best score is under that class's `noise_bias`, plus its
        `noise_rate` for each letter and for the word's end.
    margin, known_share : float
        A block is in doubt if the best candidate leads by less than `margin`, or if less than
        `known_share` of its words are known to a candidate.
    added_words, added_spelling : Entries, optional
        The rows of classes added after packing.
    """

    tokenizer: Tokenizer
    words: PackedRows
    spelling: PackedRows
    order: int
    word_bias: Floats
    letter_bias: Floats
    noise_bias: Floats
    noise_rate: Floats
    _: KW_ONLY
    margin: float
    known_share: float
    cap: float
    added_words: Entries | None = None
    added_spelling: Entries | None = None
    candidates: Flags | None = None

    def __post_init__(self) -> None:
        tokenizer = self.tokenizer
        if tokenizer.unit != "word" or tokenizer.ngram_range != (1, 1):
            raise ValueError(f"a lexicon holds single words, but its tokeniser is {tokenizer}")
        if not 0 < self.n_classes <= MAX_CLASSES:
            raise ValueError(f"a lexicon holds 1 to {MAX_CLASSES} classes, got {self.n_classes}")
        if not (isinstance(self.order, int) and 1 <= self.order <= MAX_SPELLING_ORDER):
            raise ValueError(f"order must be 1 to {MAX_SPELLING_ORDER}, got {self.order!r}")
        if (self.added_words is None) != (self.added_spelling is None):
            raise ValueError("added_words and added_spelling must be given together")
        for name in ("word_bias", "letter_bias", "noise_bias", "noise_rate"):
            values = checked(name, getattr(self, name), np.float64, (self.n_classes,))
            limit = 40 if name == "letter_bias" else 1000  # a word's score must fit an int16
            check_range(name, values, -limit, limit)
            object.__setattr__(self, name, values)
        if self.candidates is not None:
            flags = checked("candidates", self.candidates != 0, bool, (self.n_classes,))
            object.__setattr__(self, "candidates", flags)
        for name, low, high in (
            ("margin", 0, 1000),
            ("known_share", 0, 1),
            ("cap", STEP, 16),
        ):
            check_range(name, np.array(float(getattr(self, name))), low, high)

    def __getstate__(self) -> dict[str, Any]:
        return fields_of(self)

    @property
    def n_classes(self) -> int:
        """The number of columns."""
        return len(self.word_bias)

    def among(self, candidates: Flags) -> Self:
        """Return the table in which "known" and "best" look at these classes alone."""
        return self if candidates.all() else replace(self, candidates=candidates)

    def tally(self, tokens: Tokens) -> Tally:
        """Return a row for each text."""
        return self._tally(tokens.units, tokens.bounds[:-1], tokens.bounds[1:])

    def reader(self) -> "_Reader":
        """Start to read one text."""
        return _Reader(self)

    def factors(
        self, tokens: Tokens, every: bool = False, columns: Int64s | None = None
    ) -> Factors:
        """Take one text apart. With `every`, unknown words are spelled out even without doubt."""
        units = _units_of(tokens)
        lanes = np.arange(self.n_classes, dtype=np.int32)
        lanes = lanes if columns is None else lanes[columns]
        factors, count = np.empty((len(units), len(lanes)), np.float32), np.empty(len(units))
        work = work_on(units)
        itemize_words(self.struct, work, len(units), every, lanes, len(lanes), factors, count)
        return Factors(factors, factors, count, count, np.full(len(units), np.nan))

    def spell(self, words: Iterable[str]) -> Float32s:
        """Return each class's score for the spelling of each word, whether known or not."""
        units = self.tokenizer.tokenize(" ".join(words)).units
        scores = np.empty((len(units), self.n_classes), np.float32)
        spell_words(self.struct, work_on(units), len(units), scores)
        return scores

    def describe(self) -> dict[str, Any]:
        """Summarise the table for people."""
        return {
            "kind": "lexicon",
            "tokenizer": dataclasses.asdict(self.tokenizer),
            "tokens": len(self.words) + (len(self.added_words.keys) if self.added_words else 0),
            "spelling_ngrams": len(self.spelling),
            "spelling_order": self.order,
            "spelled": False,
        }

    @cached_property
    def struct(self) -> Words:
        """The table as kernels take it."""
        candidates = np.ones(self.n_classes) if self.candidates is None else self.candidates
        handicaps = handicaps_leaving(np.flatnonzero(candidates))
        struct = Words(
            words=self.words.struct(),
            spelling=self.spelling.struct(),
            shards=1,
            order=self.order,
            word_bias=_in_lanes(self.word_bias),
            letter_bias=_in_lanes(self.letter_bias),
            noise_bias=self.noise_bias,
            noise_rate=self.noise_rate,
            handicaps=handicaps,
            candidates=-(handicaps == 0).astype(np.int8),
            is_restricted=self.candidates is not None,
            n_classes=self.n_classes,
            known_share=self.known_share,
            **{name: round(getattr(self, name) / STEP) for name in ("margin", "cap")},
        )
        if self.added_words is not None and self.added_spelling is not None:
            struct.added_words = PackedRows.pack(self.added_words).struct()
            struct.added_spelling = PackedRows.pack(self.added_spelling).struct()
            struct.shards = 2
        return struct

    def _tally(self, units: Units, firsts: Int64s, ends: Int64s) -> Tally:
        ranges = np.column_stack([firsts, ends]).astype(np.int64, order="C")
        tally = Tally.zeros(len(ranges), self.n_classes)
        tally_words(self.struct, work_on(units), ranges, tally.sums, tally.counts, len(ranges))
        return tally


def handicaps_leaving(classes: Int64s) -> Int16s:
    """Return a handicap for each lane that rules out all but some classes."""
    handicaps = aligned((LANES,), np.int16)
    handicaps[:], handicaps[classes] = EXCLUDED, 0
    return handicaps


def _in_lanes(nats: Floats) -> Int16s:
    steps = aligned((LANES,), np.int16)
    steps[: len(nats)] = np.rint(nats / STEP)
    return steps


class _Reader:
    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._total = Tally.zeros(1, lexicon.n_classes)
        self._open_block = NO_UNITS

    def advance(self, tokens: Tokens) -> None:
        units = self._after_open_block(tokens)
        whole = len(units) // BLOCK * BLOCK
        self._total += self._lexicon._tally(units, np.array([0]), np.array([whole]))
        self._open_block = units[whole:]

    def tally(self, pending: Tokens) -> Tally:
        units = self._after_open_block(pending)
        return self._total + self._lexicon._tally(units, np.array([0]), np.array([len(units)]))

    def running(self, pending: Tokens) -> Tally:
        units = self._after_open_block(pending)
        ends = np.arange(len(self._open_block), len(units)) + 1
        block = (ends - 1) // BLOCK
        partial = self._lexicon._tally(units, block * BLOCK, ends)
        whole = Tally.stacked([self._total, partial[np.flatnonzero(ends % BLOCK == 0)]])
        return partial + whole.running()[block]

    def _after_open_block(self, tokens: Tokens) -> Units:
        return Units.joined([self._open_block, _units_of(tokens)])


def _units_of(tokens: Tokens) -> Units:
    return tokens.units[tokens.last[0] : tokens.last[-1] + 1] if len(tokens) else NO_UNITS
