"""Reading a corpus once, in batches, and keeping only what fitting needs."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

from deciban.estimators.inputs import read_groups, read_labels, read_weights
from deciban.estimators.settings import Settings
from deciban.text import Texts
from deciban.training.corpus import CorpusCounts
from deciban.training.counts import check_classes, rows_by_label
from deciban.training.sample import Reservoir

# Each class in a batch costs a little, so batches are as large as is kind to memory.
_BATCH_BYTES, _BYTES_PER_EXAMPLE = 1 << 22, 100
_FIELDS = "(text, label), (text, label, group) or (text, label, group, weight)"


class Digest:
    """The counts of all of a corpus, and a bounded sample of its texts.

    The digests of a corpus's parts, each numbered by `part`, merge into the digest of the whole.
    """

    def __init__(self, settings: Settings, sample_size: int, part: int = 0) -> None:
        self.settings, self._part = settings, part
        self.counts, self.reservoir = CorpusCounts(settings.recipes), Reservoir(sample_size)
        self.n_texts = 0
        self._classes: set[Any] = set()

    def add(self, batch: Sequence[Any], n_jobs: int | None = 1) -> Self:
        """Take in one of `batches`, in place."""
        texts, labels, groups, weights = batch
        self._classes.update(rows_by_label(labels, self.n_texts))
        check_classes(len(self._classes))
        labels, weights = read_labels(labels, len(texts)), read_weights(weights, len(texts))
        self.counts.update(texts, labels, weights, n_jobs)
        if self.settings.needs_sample:
            self.reservoir.add(texts, labels, read_groups(groups, len(texts)), weights, self._part)
        self.n_texts += len(texts)
        return self

    def merge(self, other: "Digest") -> Self:
        """Add another digest to this one, in place. The other is left as it is."""
        self._classes |= other._classes
        check_classes(len(self._classes))
        self.counts.merge(other.counts)
        self.reservoir.merge(other.reservoir)
        self.n_texts += other.n_texts
        return self

    def check(self) -> None:
        """Refuse a whole corpus that there is nothing to learn from."""
        if not self.n_texts:
            raise ValueError("got 0 texts; fitting needs at least one")
        check_classes(len(self._classes), self.n_texts)
        if not self.counts.n_texts.any():
            raise ValueError("every weight is zero; at least one must be above zero")


def batches(examples: Iterable[Sequence[Any]]) -> Iterator[tuple[Texts, Any, Any, Any]]:
    """Gather examples into columns of texts, labels, groups and weights."""
    rows: list[tuple[Any, ...]] = []
    room, first = _BATCH_BYTES, 0
    for number, example in enumerate(examples):
        if not (isinstance(example, tuple | list) and 2 <= len(example) <= 4):
            raise TypeError(f"example {number} must be {_FIELDS}, got {example!r:.60}")
        rows.append((*example, *(None, 1.0)[len(example) - 2 :]))
        text = example[0]
        size = sum(map(_size, text)) if isinstance(text, list | tuple) else _size(text)
        room -= size + _BYTES_PER_EXAMPLE
        if room < 0:
            yield _columns(rows, first)
            rows, room, first = [], _BATCH_BYTES, number + 1
    if rows:
        yield _columns(rows, first)


def _size(item: object) -> int:
    return item.__sizeof__()


def _columns(rows: list[tuple[Any, ...]], first: int) -> tuple[Texts, Any, Any, Any]:
    texts, labels, groups, weights = map(list, zip(*rows, strict=True))
    try:
        return Texts.of(texts), labels, groups, weights
    except TypeError as error:
        raise TypeError(f"counting from example {first}, {error}" if first else error) from None
