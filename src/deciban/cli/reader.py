"""The one reader: text, CSV, TSV, JSON Lines and Parquet, as batches of rows."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from deciban.cli.batch import Batch, column_key, find_column, missing_column
from deciban.cli.columnar import read_columnar
from deciban.cli.delimited import read_delimited
from deciban.cli.sources import (
    STDIN,
    Block,
    Reading,
    blocks,
    format_of,
    name_of,
    whole,
)


def read(path: Path, reading: Reading, **other_columns: str) -> Iterator[Batch]:
    """Read one file in batches of bounded size.

    ``batch.found["text"]`` holds the texts. Each keyword names another column to look for, which
    is in ``batch.found`` under that keyword if the file has it.
    """
    kind, wanted = format_of(path, reading), {"text": reading.text_column, **other_columns}
    if kind == "text":
        return _read_text(path, reading)
    if kind == "jsonl":
        return _read_json_lines(path, reading, wanted)
    if kind in ("parquet", "feather"):
        return read_columnar(path, kind, wanted)
    return read_delimited(path, kind, reading, wanted)


def _read_text(path: Path, reading: Reading) -> Iterator[Batch]:
    source = name_of(path)
    if not reading.lines:
        name = "-" if path == STDIN else source
        text = whole(path, reading)
        if text.startswith("{"):
            _refuse_records(text, source, reading)
        yield Batch(source, [1], {"file": [name]}, {"text": [text]}, unit="")
        return
    for block in blocks(path, reading):
        if block.data.startswith(b"{") and 1 in block.lines:
            _refuse_records(block.decode(), source, reading)
        if b"\r" in block.data:
            block = Block(block.data.replace(b"\r\n", b"\n"), block.lines)
        yield Batch(source, block.lines, {"text": block}, {"text": block})


def _refuse_records(start: str, source: str, reading: Reading) -> None:
    """Stop JSON Lines that no name announces, as from a pipe, from being scored keys and all."""
    try:
        record = _parsed(start.partition("\n")[0], source, 1)
    except ValueError:
        return
    if not reading.format and column_key(reading.text_column) in map(column_key, record):
        raise ValueError(
            f"{source}: line 1 is a JSON object with the key {reading.text_column!r}; "
            "pass --format jsonl to read the records, or --format text to read it as it stands"
        )


def _read_json_lines(path: Path, reading: Reading, wanted: dict[str, str]) -> Iterator[Batch]:
    source, has_texts = name_of(path), False
    for block in blocks(path, reading):
        lines = zip(block.lines, block.decode().split("\n"), strict=False)
        written = {number: record for number, line in lines if (record := line.strip())}
        records = [_parsed(record, source, number) for number, record in written.items()]
        names = dict.fromkeys(name for record in records for name in record)
        columns = _JsonColumns(names, records)
        found = {}
        for role, name in wanted.items():
            if find_column(name, names, source) is not None:
                found[role] = _values(name, names, records)
        has_texts = has_texts or "text" in found
        if not records:
            continue
        if not has_texts:
            raise ValueError(missing_column("text", wanted["text"], names, source))
        batch = Batch(source, list(written), columns, found, records=list(written.values()))
        found["text"] = _json_texts(found.get("text", [None] * len(records)), batch)
        yield batch


class _JsonColumns(Mapping[str, list[Any]]):
    """Columns made on demand: records need not share keys, so all of them could be too many."""

    def __init__(self, names: dict[str, None], records: list[dict[str, Any]]) -> None:
        self._names, self._records = names, records

    def __getitem__(self, name: str) -> list[Any]:
        if name not in self._names:
            raise KeyError(name)
        return [record.get(name) for record in self._records]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def _values(wanted: str, names: dict[str, None], records: list[dict[str, Any]]) -> list[Any]:
    """Take a key's values under whichever spelling each record has."""
    values = [record.get(wanted) for record in records]
    for name in names:
        if name != wanted and column_key(name) == column_key(wanted):
            values = [
                record.get(name, value) if wanted not in record else value
                for record, value in zip(records, values, strict=True)
            ]
    return values


def _parsed(line: str, source: str, number: int) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except json.JSONDecodeError as error:
        cause = f"{error.msg}, at character {error.colno}"
    except (ValueError, RecursionError) as error:
        cause = str(error)
    else:
        if isinstance(record, dict):
            return record
        cause = "not an object"
    remedy = "; turn an array into lines with jq -c '.[]'" if line[0] == "[" else ""
    raise ValueError(
        f"{source}, line {number}: expected one JSON object a line, "
        f"found {line[:40]!r} ({cause}){remedy}"
    )


def _json_texts(values: list[Any], batch: Batch) -> list[str | None]:
    for row, value in enumerate(values):
        if isinstance(value, list | dict):
            raise ValueError(
                f"{batch.place(row)}: the text is a JSON array or object, not a string; "
                "name another key with --text-column"
            )
        if not isinstance(value, str):
            # pandas writes a missing value as NaN, and a text of digits as a number.
            values[row] = None if value is None or value != value else json.dumps(value)
    return values
