"""Reading a corpus once, in batches, keeping only what fitting needs, and fitting it."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from deciban.model import Model
from deciban.text import Texts
from deciban.text.texts import plain_text
from deciban.training.added.sources import Sources
from deciban.training.examples import Examples, check_classes
from deciban.training.fit import fit
from deciban.training.held_out.sample import Reservoir
from deciban.training.recipes import CorpusCounts
from deciban.training.settings import Settings
from deciban.training.tuning import Inheritance, Tuning

# Weights are fitted on tables that lack a fifth of the text, so as much again can be added safely
# to a class. Less is allowed in all, since weights also gain from more texts to learn from.
_SAFE_GROWTH, _SAFE_TOTAL_GROWTH = 1.25, 1.1
# Each class in a batch costs a little, so batches are as large as is kind to memory.
_BATCH_BYTES, _BYTES_PER_EXAMPLE = 1 << 22, 100
_FIELDS = "(text, label), (text, label, group) or (text, label, group, weight)"


class Digest:
    """The counts of all of a corpus, and a bounded sample of its texts, from which a model is made.

    The digests of a corpus's parts, each numbered by `part`, merge into the digest of the whole.
    """

    def __init__(self, settings: Settings, part: int = 0) -> None:
        self.settings, self._part = settings, part
        self.counts = CorpusCounts(settings.recipes)
        self.reservoir = Reservoir(settings.sample_size)
        self.unlabelled = Reservoir(settings.sample_size)
        self.n_texts = 0
        self._classes: set[Any] = set()
        #: What `model` last fitted, with its out-of-fold scores.
        self.tuning: Tuning | None = None
        self._tuned_for: dict[Any, int] = {}
        self._legacy: Inheritance | None = None

    @classmethod
    def of(
        cls,
        examples: Iterable[Sequence[Any]],
        parameters: Mapping[str, Any],
        n_jobs: int | None = 1,
    ) -> Self:
        """Read a whole corpus, given some of the parameters of a `TextClassifier`."""
        digest = cls(Settings.of(parameters))
        for batch in batches(examples):
            if batch.texts.token_lists and not digest.n_texts:
                digest = cls(Settings.of(parameters, token_lists=True))
            digest.add(batch, n_jobs)
        return digest

    def add(self, examples: Examples, n_jobs: int | None = 1) -> Self:
        """Count and sample a batch, in place."""
        classes = self._classes | examples.rows_by_label.keys()
        check_classes(len(classes))
        if self._legacy and self._legacy.tuning.added and classes != self._classes:
            raise ValueError(
                "a classifier with vectors or unlabelled texts cannot learn a new class once it "
                "has been pickled, as its texts are gone; fit it afresh"
            )
        self.counts.update(examples, n_jobs)
        if self.settings.needs_sample:
            tokenizers = [recipe.tokenizer for recipe in self.settings.recipes]
            self.reservoir.add(examples, tokenizers, self._part)
        self._classes, self.n_texts = classes, self.n_texts + len(examples)
        return self

    def add_unlabelled(self, texts: Any) -> Self:
        """Sample texts that have no labels, in place. They may come from a generator."""
        tokenizers = [recipe.tokenizer for recipe in self.settings.recipes]
        for batch in Texts.batches(texts):
            examples = Examples.of(tokenizers[0].accept(batch), np.zeros(len(batch), int))
            self.unlabelled.add(examples, tokenizers, self._part)
        return self

    def merge(self, other: "Digest") -> Self:
        """Add another digest to this one, in place. The other is left as it is."""
        self._classes |= other._classes
        check_classes(len(self._classes))
        self.counts.merge(other.counts)
        self.reservoir.merge(other.reservoir)
        self.unlabelled.merge(other.unlabelled)
        self.n_texts += other.n_texts
        return self

    def check(self) -> None:
        """Refuse a whole corpus that there is nothing to learn from."""
        if not self.n_texts:
            raise ValueError("got 0 texts; fitting needs at least one")
        check_classes(len(self._classes), self.n_texts)
        if not self.counts.n_texts.any():
            raise ValueError("every weight is zero; at least one must be above zero")

    def to_save(self) -> Self:
        """Return this digest without its texts, or the spellings of rare tokens."""
        saved = copy.copy(self)
        saved.counts, saved.unlabelled = self.counts.to_save(), Reservoir(self.settings.sample_size)
        saved.reservoir, saved._tuned_for = (
            Reservoir(self.settings.sample_size),
            dict.fromkeys(self._tuned_for, 0),
        )
        if self.tuning is not None:
            saved.tuning = replace(self.tuning, scores=None)
            saved._legacy = Inheritance.of(saved.tuning, self.counts)
        return saved

    def model(self, rejection: float = 0, n_jobs: int | None = 1, is_last: bool = False) -> Model:
        """Compile the counts, first fitting to the sample unless an earlier fit still suits them.

        If this model `is_last`, the sample is let go of before the tables take up room.
        """
        counts, settings = self.counts, self.settings
        offered, before = self.reservoir.offered, self._tuned_for
        sizes = {label: offered.get(label, 0) for label in counts.labels.tolist()}
        has_outgrown = sum(sizes.values()) > _SAFE_TOTAL_GROWTH * sum(before.values()) or any(
            size > _SAFE_GROWTH * before.get(label, -1) for label, size in sizes.items()
        )
        if self.tuning is None or has_outgrown or not self.tuning.suits(counts):
            self.tuning = fit(
                counts,
                self.reservoir,
                weights=settings.weights,
                discount=settings.discount,
                n_jobs=n_jobs,
                inheritance=self._legacy,
                sources=Sources(settings.vectors, self.unlabelled.passages()),
            )
            self._tuned_for = sizes
        if rejection and self.tuning.calibration.typicality is None:
            raise ValueError(
                f"rejection={rejection} needs two or more texts or groups for each class, to "
                "learn how much a class varies; give more, or leave rejection at 0"
            )
        if is_last:
            self.reservoir = Reservoir(settings.sample_size)
        return self.tuning.model(counts).with_rejection(rejection)


def batches(examples: Iterable[Sequence[Any]]) -> Iterator[Examples]:
    """Gather tuples of text, label, group and weight into checked batches."""
    rows: list[tuple[Any, ...]] = []
    room, first = _BATCH_BYTES, 0
    for number, example in enumerate(examples):
        if not (isinstance(example, tuple | list) and 2 <= len(example) <= 4):
            raise TypeError(f"example {number} must be {_FIELDS}, got {example!r:.60}")
        rows.append((*example, *(None, 1.0)[len(example) - 2 :]))
        text = plain_text(example[0])
        size = sum(map(_size, text)) if isinstance(text, list | tuple) else _size(text)
        room -= size + _BYTES_PER_EXAMPLE
        if room < 0:
            yield _columns(rows, first)
            rows, room, first = [], _BATCH_BYTES, number + 1
    if rows:
        yield _columns(rows, first)


def _size(item: object) -> int:
    return item.__sizeof__()


def _columns(rows: list[tuple[Any, ...]], first: int) -> Examples:
    texts, labels, groups, weights = map(list, zip(*rows, strict=True))
    try:
        checked = Texts.of(texts)
    except TypeError as error:
        raise TypeError(f"counting from example {first}, {error}" if first else error) from None
    return Examples.of(checked, labels, groups, weights, first)
