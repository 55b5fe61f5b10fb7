"""What every writer takes: batches with their answers, and where and how to write them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deciban.escaping import defused
from deciban.files.batch import Batch, column_key

Fields = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Answers:
    """What is added to a batch. A field named ``label`` holds indices into `Writing.labels`."""

    fields: Fields
    top: Sequence[Fields] = ()

    def flat(self) -> Fields:
        ranked = enumerate(self.top, 1)
        top = {f"top{rank}_{name}": column for rank, row in ranked for name, column in row.items()}
        return self.fields | top

    def cells(self, labels: NDArray[Any], missing: str) -> list[list[str]]:
        """Return each flat field as strings: one of `labels`, or every digit of a number."""
        return [
            labels[column].tolist() if name.endswith("label") else _digits(column, missing)
            for name, column in self.flat().items()
        ]


Rows = Iterable[tuple[Batch, Answers]]


class Writing(NamedTuple):
    """The stream, the labels, what precedes added columns' names, and labels' names for people."""

    stream: Any
    labels: list[Any]
    prefix: str = ""
    names: Mapping[str, str] = {}

    def send(self, piece: str | bytes) -> None:
        """Write at once, so that whatever reads a pipe is not kept waiting."""
        if isinstance(piece, str):
            # A lone surrogate comes out as \udXXX, which in JSON means exactly that.
            shown = defused(piece) if self.stream.isatty() else piece
            piece = shown.encode("utf-8", "backslashreplace")
        self.stream.write(piece)
        self.stream.flush()


def named(rows: Rows, writing: Writing) -> Iterator[tuple[Batch, Answers, dict[str, str]]]:
    """Name the added columns, once, so that none replaces a column of the input."""
    added: dict[str, str] = {}
    for batch, answers in rows:
        taken = set(map(column_key, batch.columns))
        if not added:
            for field in [*answers.flat(), *(["top"] if answers.top else [])]:
                added[field] = writing.prefix + field
                while column_key(added[field]) in taken:
                    added[field] = "predicted_" + added[field]
        for name in added.values():
            if column_key(name) in taken:
                raise ValueError(
                    f"{batch.whereabouts}: the input has a column {name!r} that earlier "
                    "rows lacked; name the added columns apart with --prefix"
                )
        yield batch, answers, added


def _digits(column: NDArray[Any], missing: str) -> list[str]:
    spelled = list(map(repr, column.tolist()))
    for row in np.flatnonzero(np.isnan(column)).tolist():
        spelled[row] = missing
    return spelled


def tabular(rows: Rows, writing: Writing) -> Iterator[tuple[Batch, Answers, dict[str, str]]]:
    """Do as `named`, and give every batch the columns of the first, in the same order."""
    header = None
    for batch, answers, added in named(rows, writing):
        header = list(batch.columns) if header is None else header
        for name in batch.columns.keys() - header:
            raise ValueError(
                f"{batch.whereabouts}: earlier rows had no "
                f"column {name!r}; write JSON Lines (--json), where rows may differ"
            )
        if list(batch.columns) != header:
            gap = [None] * len(batch)
            batch = replace(batch, columns={name: batch.columns.get(name, gap) for name in header})
        yield batch, answers, added
