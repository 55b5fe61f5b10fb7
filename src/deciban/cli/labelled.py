"""Labelled texts, from tables or from a folder per class."""

import argparse
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from deciban.cli import sources
from deciban.cli.batch import Batch, cells, missing_column
from deciban.cli.console import note
from deciban.cli.options import add_reading_options, reading_from
from deciban.cli.reader import read
from deciban.cli.sources import STDIN, Reading
from deciban.model.labels import is_missing

_ABOUT_THE_DATA = re.compile(r"(readme|licen[cs]e|copying|sources)(\..*)?", re.IGNORECASE)


class Example(NamedTuple):
    """A text, its class, the group that it must stay with, and where it was read."""

    text: str
    label: str
    group: str | None
    place: str


def add_data_argument(parser: argparse.ArgumentParser) -> None:
    """Add the paths of labelled texts, as ``data``."""
    parser.add_argument(
        "data",
        nargs="+",
        type=Path,
        metavar="DATA",
        help="a folder per class, or CSV, TSV, JSON Lines or Parquet files; - is standard input",
    )


def add_label_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `read_examples` needs, apart from the paths."""
    add_reading_options(parser)
    add = parser.add_argument_group("labels").add_argument
    add("--label-column", type=sources.typed, metavar="NAME", help="default: label")
    add(
        "--group-column",
        type=sources.typed,
        metavar="NAME",
        help="the book, thread or other source of each text (default: group, if there is one)",
    )
    add(
        "--exact-labels",
        action="store_true",
        help="accept labels that differ only in case, width or a final '.' as different classes",
    )


def read_examples(paths: list[Path], args: argparse.Namespace) -> Iterator[Example]:
    """Read labelled texts lazily, in order."""
    reading, labels = reading_from(args), _Labels(exact=getattr(args, "exact_labels", False))
    asked = {role: getattr(args, f"{role}_column", None) for role in ("label", "group")}
    wanted = {role: name or role for role, name in asked.items()}
    for file, label, group in _layout(paths, reading):
        for number, batch in enumerate(read(file, reading, **wanted)):
            # JSON records need not all have the same keys, so only the first are held to them.
            if not (batch.records and number):
                _require(
                    batch, wanted, [r for r in asked if asked[r] or (r == "label" and not label)]
                )
            columns = (cells(batch.found["text"]), _names(batch, "label"), _names(batch, "group"))
            for row, (text, own_label, own_group) in enumerate(zip(*columns, strict=True)):
                if label and reading.lines and not (text and text.strip()):
                    continue  # a gap between paragraphs is no example of anything
                place = batch.place(row)
                spelled = labels.check(label or own_label, place)
                yield Example(text or "", spelled, own_group or group, place)
    if not labels.known:
        raise ValueError(f"{', '.join(map(sources.name_of, paths))}: no labelled texts")


def _require(batch: Batch, wanted: dict[str, str], roles: list[str]) -> None:
    for role in roles:
        if role not in batch.found:
            raise ValueError(missing_column(role, wanted[role], batch.columns, batch.source))


def _layout(paths: list[Path], reading: Reading) -> Iterator[tuple[Path, str | None, str | None]]:
    """Yield each file with the label and group that its place gives it."""
    for root in paths:
        files = sources.files_in(root)
        tables = {file for file in files if sources.format_of(file, reading) != "text"}
        nested = root.is_dir() and any(file.parent != root for file in files)
        # Several folders that hold texts themselves are the classes: `train ham/ spam/`.
        is_class = len(paths) > 1 and any(
            file.parent == root and file not in tables and not _ABOUT_THE_DATA.fullmatch(file.name)
            for file in files
        )
        for file in files:
            parts = (root.resolve().name,) * is_class + file.relative_to(root).parts
            if file in tables:
                yield file, None, None
            elif len(parts) > 1:  # class/file, or class/group/file
                group = "/".join(parts[:2]) if len(parts) > 2 or reading.lines else None
                yield file, sources.typed(parts[0]), group
            elif parts and (nested or tables or _ABOUT_THE_DATA.fullmatch(file.name)):
                note(f"{sources.name_of(file)}: skipped, as it is not in a class's folder")
            elif file == STDIN:
                raise ValueError("plain text has no labels; say what it is, such as --format csv")
            else:
                yield file, sources.typed(sources.uncompressed(file).stem), None


def _names(batch: Batch, role: str) -> list[str | None]:
    if role not in batch.found:
        return [None] * len(batch)
    return [_name(value, role, batch, row) for row, value in enumerate(cells(batch.found[role]))]


def _name(value: Any, role: str, batch: Batch, row: int) -> str | None:
    if isinstance(value, list | dict):
        raise ValueError(f"{batch.place(row)}: expected one {role}, got {str(value)[:40]}")
    return None if is_missing(value) else str(value)


class _Labels:
    """The labels seen so far. One typed two ways would quietly split its class in two."""

    def __init__(self, *, exact: bool) -> None:
        self.known: dict[str, str] = {}
        self._first_seen: dict[str, tuple[str, str]] = {}
        self._exact = exact

    def check(self, typed: str | None, place: str) -> str:
        if typed in self.known:
            return self.known[typed]
        if typed is None or not typed.strip():
            raise ValueError(f"{place}: the label is missing; fill it in or remove the row")
        label = unicodedata.normalize("NFC", typed.strip())
        key = unicodedata.normalize("NFKC", label).casefold().removesuffix(".0").rstrip(".")
        first, first_place = self._first_seen.setdefault(key, (label, place))
        if first != label and not self._exact:
            raise ValueError(
                f"{place}: the label {label!r} looks like {first!r} ({first_place}); "
                "spell them alike, or pass --exact-labels if they are different classes"
            )
        self.known[typed] = label
        return label
