"""A bounded sample of a corpus, cut into passages and dealt into folds."""

import hashlib
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from deciban.text import Texts
from deciban.text.compiled import Flags, Floats, Int64s
from deciban.training.folds import NEVER_HELD_OUT, assign_folds, groups_per_class
from deciban.training.snippets import SHORTEST, passages, tiles

#: The default bound on a sample, in characters: some 4 million words of English.
SAMPLE_SIZE = 25_000_000
MAX_FOLDS = 5

# A short text costs more to keep and to score than its characters alone.
_OVERHEAD = 100


class _Record(NamedTuple):
    position: Any
    text: str
    label: Any
    group: int  # a hash, which is also the group's place in the queue to be dropped
    weight: float


class Reservoir:
    """Keeps whole groups of a corpus, up to about `size` characters, and some of every class.

    Groups are chosen by a hash of their names, so reservoirs of parts of a corpus can be merged.

    >>> kept = Reservoir(size=2000).add([f"text {i}" for i in range(1000)], ["a", "b"] * 500)
    >>> len(kept.sample(["a", "b"]).passages)
    18
    """

    def __init__(self, size: int = SAMPLE_SIZE) -> None:
        self.size = size
        self._records: list[_Record] = []
        self._limits: dict[Any, float] = {}  # by label, the lowest hash that has been dropped
        self._cost = self._offered = 0

    def add(
        self,
        texts: Any,
        labels: Sequence[Any],
        groups: Sequence[Any] | None = None,
        weights: Any = None,
        part: int = 0,
    ) -> Self:
        """Offer a batch, in place. Without `groups`, each text is its own.

        `part` is the batch's place in the corpus, if batches are offered out of order.
        """
        strings = Texts.of(texts)
        names = [None] * len(strings) if groups is None else _plain(groups)
        scales = [1.0] * len(strings) if weights is None else _plain(weights)
        for text, label, name, weight in zip(strings, _plain(labels), names, scales, strict=True):
            group = _hash(text if name is None else f"group {name!r}")
            self._keep(_Record((part, self._offered), text, label, group, weight))
            self._offered += 1
        return self

    def merge(self, other: "Reservoir") -> Self:
        """Offer what another reservoir has kept, in place."""
        for label, limit in other._limits.items():
            self._limits[label] = min(limit, self._limits.get(label, math.inf))
        records, self._records, self._cost = self._records + other._records, [], 0
        for record in records:
            self._keep(record)
        return self

    def sample(self, classes: Sequence[Any]) -> "Sample":
        """Return what is kept, with each label as its place among `classes`."""
        self._trim()
        column = {label: place for place, label in enumerate(_plain(classes))}
        records = sorted(self._records, key=lambda record: record.position)
        # Copies of a text in different folds would be recognised, not classified.
        first_group: dict[str, int] = {}
        groups = [first_group.setdefault(record.text, record.group) for record in records]
        return Sample.of(
            [record.text for record in records],
            np.array([column[record.label] for record in records], np.int64),
            np.unique(np.array(groups, np.int64), return_inverse=True)[1],
            np.array([record.weight for record in records], np.float64),
            len(column),
        )

    def _keep(self, record: _Record) -> None:
        is_wanted = record.group < self._limits.get(record.label, math.inf)
        if is_wanted and record.weight and record.text.strip():
            self._records.append(record)
            self._cost += len(record.text) + _OVERHEAD
            if self._cost > 2 * self.size:
                self._trim()

    def _trim(self) -> None:
        """Drop groups from the largest classes until the rest fit."""
        costs: dict[Any, dict[int, int]] = {}
        for record in self._records:
            by_group = costs.setdefault(record.label, {})
            by_group[record.group] = by_group.get(record.group, 0) + len(record.text) + _OVERHEAD
        room = self.size
        by_size = sorted(costs, key=lambda label: sum(costs[label].values()))
        for done, label in enumerate(by_size):
            share = room / (len(costs) - done)
            queue = sorted(costs[label])
            totals = list(itertools.accumulate(costs[label][group] for group in queue))
            kept = min(max(sum(total <= share for total in totals), MAX_FOLDS), len(queue))
            if kept < len(queue):
                self._limits[label] = queue[kept]
            room -= totals[kept - 1]
        self._records = [r for r in self._records if r.group < self._limits.get(r.label, math.inf)]
        # Groups too large to drop must not set off another trim at once.
        self._cost = min(self.size - room, self.size)


@dataclass(frozen=True, eq=False)
class Sample:
    """Labelled passages in folds. The passages of one text are adjacent.

    Attributes
    ----------
    passages : list of str
    labels, sources, groups, folds, weights : ndarray of shape (n_passages,)
        `sources` numbers the texts that the passages were cut from.
    is_split : ndarray of shape (n_classes,)
        The classes with one group, which is split across the folds. Their held-out passages
        share a topic with what is counted, and so look easier than new text will be.
    """

    passages: list[str]
    labels: Int64s
    sources: Int64s
    groups: Int64s
    folds: Int64s
    weights: Floats
    is_split: Flags
    n_folds: int

    @classmethod
    def of(
        cls, texts: list[str], labels: Int64s, groups: Int64s, weights: Floats, n_classes: int
    ) -> "Sample":
        """Cut texts into passages and deal them into folds. Labels and groups count from 0."""
        cut = [passages(text) for text in texts]
        sources = np.repeat(np.arange(len(cut)), np.fromiter(map(len, cut), np.int64))
        labels, groups = labels[sources], groups[sources]
        is_split = groups_per_class(labels, groups, n_classes) == 1
        groups = np.where(is_split[labels], len(texts) + np.arange(len(sources)), groups)
        # With more folds than groups, a held-out class would have less text than its rivals.
        sizes = groups_per_class(labels, groups, n_classes)
        n_folds = min(int(np.median(sizes[sizes > 1])), MAX_FOLDS) if (sizes > 1).any() else 0
        folds = assign_folds(labels, groups, n_folds) if n_folds else labels * 0 + NEVER_HELD_OUT
        pieces = [piece for parts in cut for piece in parts]
        return cls(pieces, labels, sources, groups, folds, weights[sources], is_split, n_folds)

    @property
    def n_classes(self) -> int:
        """The number of classes, with those that have no passage."""
        return len(self.is_split)

    @property
    def is_held_out(self) -> Flags:
        """Mark the passages that are in a fold."""
        return self.folds != NEVER_HELD_OUT

    @cached_property
    def snippets(self) -> tuple[list[str], Int64s]:
        """The held-out passages cut into snippets, and the passage that each is from."""
        random = np.random.default_rng(0)
        cut = [
            (snippet, row)
            for row in np.flatnonzero(self.is_held_out).tolist()
            if len(self.passages[row]) > 2 * SHORTEST
            for snippet in tiles(self.passages[row], random)
        ]
        return [snippet for snippet, _ in cut], np.array([row for _, row in cut], np.int64)

    @property
    def is_flattering(self) -> bool:
        """Whether most held-out classes have only one group."""
        return bool(self.is_split[np.unique(self.labels[self.is_held_out])].mean() > 0.5)

    @cached_property
    def importance(self) -> Floats:
        """What each passage counts for in a loss. The passages of one text are much alike."""
        shares = self.weights / np.sqrt(np.bincount(self.sources)[self.sources])
        return shares / shares.mean()

    @property
    def log_prior(self) -> Floats:
        """The log share of each class in such a loss, up to a constant."""
        totals = np.bincount(self.labels, self.importance, self.n_classes)
        return np.log(np.where(totals > 0, totals, totals[totals > 0].min()))


def _hash(name: str) -> int:
    digest = hashlib.blake2b(name.encode("utf-8", "surrogatepass"), digest_size=7).digest()
    return int.from_bytes(digest)


def _plain(values: Any) -> list[Any]:
    return [value.item() if isinstance(value, np.generic) else value for value in values]
