"""Checking labelled texts, and dealing them into lots of one class for threads to count."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from deciban.arrays import Floats, Int64s, check_range, checked
from deciban.scoring.labels import is_missing
from deciban.text import Texts, Tokenizer
from deciban.training.counting.passages import PASSAGE, as_texts, passages, ready_to_cut

#: The most classes that can be counted or fitted.
MAX_CLASSES = 10_000
#: Past this many classes, labels that are nearly all distinct are taken for an id column.
MAX_SINGLETON_CLASSES = 300

# Characters that one thread counts at a time, and how many a text costs besides its own.
_SHARE, _TEXT_COST = 1 << 21, 32


class Lot(NamedTuple):
    """Some texts of one class."""

    label: Any
    texts: Texts
    weights: Floats

    def in_passages(self, tokenizer: Tokenizer) -> tuple[Texts, Int64s]:
        """Cut the long texts into passages, and return the place of each passage's text."""
        is_long = self.texts.layout[:, 1] > PASSAGE
        cut = list(map(passages, ready_to_cut(self.texts[np.flatnonzero(is_long)], [tokenizer])))
        pieces = as_texts([piece for parts in cut for piece in parts], tokenizer)
        n_passages = np.ones(len(is_long), np.int64)
        n_passages[is_long] = list(map(len, cut))
        sources = np.repeat(np.arange(len(is_long)), n_passages)
        layout = self.texts.layout[sources]
        layout[is_long[sources]] = pieces.layout
        return Texts(layout, (self.texts, pieces), self.texts.token_lists), sources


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


def lots_of(
    texts: Any, labels: Iterator[Any], sample_weight: Iterable[float] | None, known: Iterable[Any]
) -> Iterator[Lot]:
    """Check the input a batch at a time, and sort each batch by class."""
    weights = itertools.repeat(1.0) if sample_weight is None else iter(sample_weight)
    classes, done = set(known), 0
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
                yield Lot(label, batch[own], scales[own])
        done += len(batch)
    if list(itertools.islice(labels, 1)):
        raise ValueError(f"got {done} texts but more labels than that")
    if sample_weight is not None and list(itertools.islice(weights, 1)):
        raise ValueError(f"got {done} texts but more weights than that")


def shares_of(lots: Iterable[Lot]) -> Iterator[list[Lot]]:
    """Gather lots until they are worth a thread's while."""
    share, size = [], 0
    for lot in lots:
        share.append(lot)
        size += int(lot.texts.layout[:, 1].sum()) + _TEXT_COST * len(lot.texts)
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
