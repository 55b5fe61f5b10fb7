"""The one writer: input rows with their answers, as plain text, CSV, TSV, JSON Lines or Parquet."""

import base64
import csv
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from itertools import repeat
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deciban.cli.batch import Batch, cells, column_key
from deciban.cli.columnar import import_arrow
from deciban.cli.sources import Block
from deciban.report.escaping import defused, printable

Fields = dict[str, NDArray[Any]]

_STEPS = 10_000
_FORMULA = re.compile(r"[\t\r]|[\s\0]*[=+\-@＝＋－＠].", re.DOTALL)
_NUMBER = re.compile(r" *[+-]?([0-9]+([.,][0-9]+)*\.?|\.[0-9]+)([eE][+-]?[0-9]+)?%? *")
_ROW_GROUP_BYTES = 16 << 20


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
    if kind == "parquet":
        _write_parquet(_named(rows, prefix), objects, stream)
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


def _json_default(value: Any) -> str:
    """Spell Parquet's dates, decimals and bytes, for which JSON has no type."""
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


_json = json.JSONEncoder(ensure_ascii=False, default=_json_default).encode


def _numbers(column: NDArray[Any], missing: str) -> list[str]:
    spelled = list(map(repr, column.tolist()))
    for row in np.flatnonzero(np.isnan(column)).tolist():
        spelled[row] = missing
    return spelled


def _json_cells(column: Any) -> list[str]:
    if isinstance(column, Block):
        return list(map(json.encoder.encode_basestring, cells(column)))
    return [_json(value) if value == value else "null" for value in cells(column)]


def _json_lines(rows: Named, labels: NDArray[Any]) -> Iterator[str]:
    spelled = np.array([_json(label) for label in labels], dtype=object)

    def members(names: Iterable[str]) -> str:
        return ", ".join(_json(name).replace("%", "%%") + ": %s" for name in names)

    for batch, answers, added in rows:
        if batch.records:
            columns = [[text[1:-1] + ", " if text[1:-1].strip() else "" for text in batch.records]]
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
    return _json(value) if isinstance(value, int | float | list | dict) else _json_default(value)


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


def _write_parquet(rows: Named, labels: NDArray[Any], stream: Any) -> None:
    arrow = import_arrow()
    if stream.isatty():
        raise ValueError("Parquet is not for a terminal; name a file with --output")
    spelled = arrow.array([str(label) for label in labels])
    writer, header, waiting = None, None, []
    with ExitStack() as stack:
        for batch, answers, added in rows:
            header = list(batch.columns) if header is None else header
            kept = _aligned(batch, header)
            columns = {
                name: _arrow_column(arrow, column, name, batch)
                for name, column in zip(header, kept, strict=True)
            }
            for name, column in answers.flat().items():
                is_label = name.endswith("label")
                columns[added[name]] = spelled.take(column % len(labels)) if is_label else column
            table = arrow.table(columns)
            if writer is None:
                # A column that starts with missing values most often goes on with strings.
                kinds = [arrow.string() if k == arrow.null() else k for k in table.schema.types]
                schema = arrow.schema(zip(columns, kinds, strict=True))
                writer = stack.enter_context(arrow.parquet.ParquetWriter(stream, schema))
            waiting.append(_conformed(arrow, table, writer.schema, batch))
            if sum(table.nbytes for table in waiting) > _ROW_GROUP_BYTES:
                writer.write_table(arrow.concat_tables(waiting))
                waiting.clear()
        if writer is None:
            arrow.parquet.write_table(arrow.table({}), stream)
        elif waiting:
            writer.write_table(arrow.concat_tables(waiting))


def _arrow_column(arrow: Any, column: Any, name: str, batch: Batch) -> Any:
    if isinstance(column, arrow.Array):
        return column
    try:
        return arrow.array(cells(column))
    except (arrow.ArrowException, OverflowError, UnicodeError) as error:
        raise ValueError(
            f"{batch.whereabouts}: Parquet cannot hold column {name!r} exactly "
            f"({error}); write JSON Lines (--json)"
        ) from None


def _conformed(arrow: Any, table: Any, schema: Any, batch: Batch) -> Any:
    try:
        if arrow.unify_schemas([schema, table.schema], promote_options="permissive") == schema:
            return table.cast(schema)
    except arrow.ArrowException:
        pass
    name = next(
        field.name
        for field in table.schema
        if field.type not in (schema.field(field.name).type, arrow.null())
    )
    raise ValueError(
        f"{batch.whereabouts}: column {name!r} changes from "
        f"{schema.field(name).type} to {table.schema.field(name).type}; write JSON Lines (--json)"
    )
