"""The rows that every reader yields and every writer takes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from deciban.files.arrow import values_of


class Block(NamedTuple):
    """Whole lines as UTF-8, and their line numbers."""

    data: bytes
    lines: range

    def decode(self) -> str:
        return self.data.decode("utf-8", "surrogatepass")


@dataclass(frozen=True)
class Batch:
    """Consecutive records, by column.

    A column is a list, an Arrow array or a `Block` of lines: large inputs reach the scorer
    without becoming Python strings.
    """

    source: str
    numbers: Sequence[int]
    columns: Mapping[str, Any]
    # The columns that the command asked for, under the names that it used.
    found: dict[str, Any]
    unit: str = "line"
    # JSON records as they were written, so that output repeats them exactly.
    records: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.numbers)

    def place(self, row: int) -> str:
        """Say where a row came from, for a message."""
        return f"{self.source}, {self.unit} {self.numbers[row]}" if self.unit else self.source

    def texts(self) -> list[str]:
        """List the texts, with a missing one as empty."""
        return [text or "" for text in cells(self.found["text"])]

    @property
    def whereabouts(self) -> str:
        """Say where all the rows came from."""
        return f"{self.place(0)} to {self.numbers[-1]}" if self.unit and self else self.source


def cells(column: Any) -> list[Any]:
    """Turn any kind of column into a list."""
    if isinstance(column, Block):
        return column.decode().removesuffix("\n").split("\n")
    return column if isinstance(column, list) else values_of(column)


def column_key(name: str) -> str:
    """Column names match whatever their case and surrounding spaces."""
    return name.strip().casefold()


def distinct(names: list[str]) -> list[str]:
    """Number repeated names, so that no column hides another."""
    kept: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        while name in kept:
            name = f"{name}_{position}"
        kept[name] = None
    return list(kept)


def find_column(wanted: str, names: Iterable[str], place: str) -> int | None:
    """Find a column's position, preferring its exact spelling."""
    names = list(names)
    matches = [at for at, name in enumerate(names) if name == wanted] or [
        at for at, name in enumerate(names) if column_key(name) == column_key(wanted)
    ]
    if len(matches) > 1:
        raise ValueError(f"{place}: {len(matches)} columns are named {wanted!r}; rename one")
    return matches[0] if matches else None


def missing_column(role: str, wanted: str, names: Iterable[str], source: str) -> str:
    shown = ", ".join(repr(name[:40]) for name in list(names)[:20]) or "nothing"
    return (
        f"{source}: no column is named {wanted!r} (found {shown}); "
        f"name the right one with --{role}-column"
    )
