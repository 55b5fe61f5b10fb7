"""The one writer: input rows with their answers, in any format of rows."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import repeat
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deciban.escaping import defused, printable
from deciban.files.batch import Batch, cells, column_key
from deciban.files.json_text import as_string, standard, to_json
from deciban.files.reading.columnar import COLUMNAR, import_arrow
from deciban.files.sources import Block
from deciban.files.writing.columnar import write_columnar

Fields = dict[str, NDArray[Any]]

_STEPS = 10_000
_FORMULA = re.compile(r"[\t\r]|[\s\0]*[=+\-@＝＋－＠].", re.DOTALL)
_NUMBER = re.compile(r" *[+-]?([0-9]+([.,][0-9]+)*\.?|\.[0-9]+)([eE][+-]?[0-9]+)?%? *")


@dataclass(frozen=True)
class Answers:
    """What is added to a batch. A field named ``label`` holds indices into the writer's labels."""

    fields: Fields
    top: Sequence[Fields] = ()

    def flat(self) -> Fields:
        ranked = enumerate(self.top, 1)
        top = {f"top{rank}_{name}": column for rank, row in ranked for name, column in row.items()}
        return self.fields | top


Rows = Iterable[tuple[Batch, Answers]]


def write(
    rows: Rows,
    labels: list[Any],
    kind: str,
    stream: Any,
    prefix: str | None = None,
    names: Mapping[str, str] | None = None,
) -> None:
    """Write each batch as soon as it is answered. `names` spell out labels for people."""
    objects = np.array(labels, dtype=object)
    if kind in COLUMNAR:
        write_columnar(_tables(_named(rows, prefix), objects), kind, stream)
        return
    is_terminal = stream.isatty()
    if kind == "text":
        pieces = _plain(rows, labels, names or {}, is_terminal)
    else:
        lines = (
            _json_lines(_named(rows, prefix), objects)
            if kind == "jsonl"
            else _delimited(_named(rows, prefix), objects, "\t" if kind == "tsv" else ",")
        )
        # A lone surrogate comes out as \udXXX, which in JSON means exactly that.
        pieces = (
            (defused(text) if is_terminal else text).encode("utf-8", "backslashreplace")
            for text in lines
        )
    for piece in pieces:
        stream.write(piece)
        stream.flush()


def _plain(
    rows: Rows, labels: list[Any], names: Mapping[str, str], is_terminal: bool
) -> Iterator[bytes]:
    """Format whole columns by table look-up: a Python step per line costs more than scoring it."""
    spelled = np.array([f"{printable(spreadsheet_safe(label))}\t".encode() for label in labels])
    for number, (batch, answers) in enumerate(rows):
        fields = answers.flat()
        columns = [
            spelled.take(column) if name.endswith("label") else _decimals().take(_steps(column))
            for name, column in fields.items()
        ]
        table = np.rec.fromarrays(columns).view(np.uint8, np.ndarray)
        width = sum(column.itemsize for column in columns)
        table[width - 1 :: width] = ord("\n")
        data = table.tobytes().translate(None, b"\0")
        if not batch.unit:
            data = _captioned(data.decode(), list(fields), names, batch).encode()
        elif is_terminal and not number:
            yield "\t".join(fields).replace("_probability", "").replace("probability", "p").encode()
            yield b"\n"
        yield data


def _captioned(table: str, fields: list[str], names: Mapping[str, str], batch: Batch) -> str:
    """Whole texts are few and read by people, so their numbers and languages are named."""

    def captioned(field: str, cell: str) -> str:
        if field.endswith("label"):
            return f"{cell}\t{printable(names.get(cell, '-'))}" if names else cell
        return re.sub(r"^top\d+_|_probability", "", field) + f"={cell}"

    files = batch.columns.get("file", repeat("-"))
    return "".join(
        "\t".join(map(captioned, fields, line.split("\t")))
        + ("\n" if file == "-" else f"\t{printable(spreadsheet_safe(file))}\n")
        for line, file in zip(table.splitlines(), files, strict=False)
    )


@cache
def _decimals() -> NDArray[np.bytes_]:
    return np.array([b"%.4f\t" % (step / _STEPS) for step in range(_STEPS + 1)] + [b"nan\0\0\0\t"])


def _steps(shares: NDArray[np.floating[Any]]) -> NDArray[np.intp]:
    """Round to four places, but never up to certainty."""
    steps = np.minimum(np.rint(shares * _STEPS), _STEPS - (shares < 1))
    return np.fmin(steps, _STEPS + 1).astype(np.intp)


def _named(rows: Rows, prefix: str | None) -> Iterator[tuple[Batch, Answers, dict[str, str]]]:
    """Name the added columns, once, so that none replaces a column of the input."""
    added: dict[str, str] = {}
    for batch, answers in rows:
        taken = set(map(column_key, batch.columns))
        if not added:
            for field in [*answers.flat(), *(["top"] if answers.top else [])]:
                added[field] = (prefix or "") + field
                while column_key(added[field]) in taken:
                    added[field] = "predicted_" + added[field]
        for name in added.values():
            if column_key(name) in taken:
                raise ValueError(
                    f"{batch.whereabouts}: the input has a column {name!r} that earlier "
                    "rows lacked; name the added columns apart with --prefix"
                )
        yield batch, answers, added


Named = Iterable[tuple[Batch, Answers, dict[str, str]]]


def _numbers(column: NDArray[Any], missing: str) -> list[str]:
    spelled = list(map(repr, column.tolist()))
    for row in np.flatnonzero(np.isnan(column)).tolist():
        spelled[row] = missing
    return spelled


def _json_cells(column: Any) -> list[str]:
    if isinstance(column, Block):
        return list(map(json.encoder.encode_basestring, cells(column)))
    return list(map(to_json, cells(column)))


def _json_lines(rows: Named, labels: NDArray[Any]) -> Iterator[str]:
    spelled = np.array([to_json(label) for label in labels], dtype=object)

    def members(names: Iterable[str]) -> str:
        return ", ".join(to_json(name).replace("%", "%%") + ": %s" for name in names)

    for batch, answers, added in rows:
        if batch.records:
            insides = (standard(record)[1:-1] for record in batch.records)
            columns = [[inside + ", " if inside.strip() else "" for inside in insides]]
            template = "{%s"
        else:
            columns = list(map(_json_cells, batch.columns.values()))
            template = "{" + members(batch.columns) + ", "
        template += members(added[name] for name in answers.fields)
        if answers.top:
            top = ", ".join("{" + members(rank) + "}" for rank in answers.top)
            template += ", " + members([added["top"]])[:-2] + f"[{top}]"
        columns += [
            spelled[column].tolist() if name.endswith("label") else _numbers(column, "null")
            for name, column in answers.flat().items()
        ]
        yield "".join(map((template + "}\n").__mod__, zip(*columns, strict=True)))


def spreadsheet_safe(value: Any) -> str:
    """Spell a cell so that a spreadsheet shows it and does not run it.

    >>> [spreadsheet_safe(cell) for cell in ["=1+1", "-3.5", "@you", None]]
    ["'=1+1", '-3.5', "'@you", '']
    """
    text = _as_text(value)
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None or value != value:
        return ""
    if isinstance(value, int | float):
        return json.dumps(value)
    return to_json(value) if isinstance(value, list | dict) else as_string(value)


def _aligned(batch: Batch, header: list[str]) -> list[Any]:
    """A table's columns are fixed by its first rows."""
    for name in batch.columns.keys() - header:
        raise ValueError(
            f"{batch.whereabouts}: earlier rows had no "
            f"column {name!r}; write JSON Lines (--json), where rows may differ"
        )
    return [
        batch.columns[name] if name in batch.columns else [None] * len(batch) for name in header
    ]


def _delimited(rows: Named, labels: NDArray[Any], separator: str) -> Iterator[str]:
    spelled = np.array([spreadsheet_safe(label) for label in labels], dtype=object)
    lines: list[str] = []
    # Ending rows with both characters makes the module quote cells that hold either.
    writer = csv.writer(SimpleNamespace(write=lines.append), delimiter=separator)
    header = None
    for batch, answers, added in rows:
        fields = answers.flat()
        if header is None:
            header = list(batch.columns)
            writer.writerow(map(spreadsheet_safe, [*header, *(added[name] for name in fields)]))
        kept = _aligned(batch, header)
        columns: list[Iterable[str]] = [map(spreadsheet_safe, cells(column)) for column in kept]
        columns += [
            spelled[column] if name.endswith("label") else _numbers(column, "")
            for name, column in fields.items()
        ]
        writer.writerows(zip(*columns, strict=True))
        yield "".join(line[:-2] + "\n" for line in lines)
        lines.clear()


def _tables(rows: Named, labels: NDArray[Any]) -> Iterator[tuple[Batch, dict[str, Any]]]:
    spelled = import_arrow().array([str(label) for label in labels])
    header = None
    for batch, answers, added in rows:
        header = list(batch.columns) if header is None else header
        columns = dict(zip(header, _aligned(batch, header), strict=True))
        for name, column in answers.flat().items():
            is_label = name.endswith("label")
            columns[added[name]] = spelled.take(column % len(labels)) if is_label else column
        yield batch, columns
