"""CSV and TSV as spreadsheets and scripts save them."""

import csv
import io
from collections.abc import Iterator
from itertools import islice, tee
from pathlib import Path
from typing import Any

from deciban.cli.batch import Batch, column_key, distinct, find_column, missing_column
from deciban.cli.console import note
from deciban.cli.sources import Reading, blocks, name_of

SEPARATORS = {"csv": ",;\t|", "tsv": "\t,;|"}
HEADER_ROWS = 30


def read_delimited(
    path: Path, kind: str, reading: Reading, wanted: dict[str, str]
) -> Iterator[Batch]:
    """Read a table. Every cell stays the string that was typed."""
    source = name_of(path)
    csv.field_size_limit(min(reading.max_mb * 1_000_000, 2**31 - 1))
    available = 0

    def all_lines() -> Iterator[str]:
        nonlocal available
        for block in blocks(path, reading):
            available = block.lines[-1]
            yield from io.StringIO(block.decode(), newline="\n")

    lines, head = tee(all_lines())
    dialect: dict[str, Any] = {"quoting": csv.QUOTE_NONE} if reading.quotes is False else {}
    above, header, spelling = _find_header(head, SEPARATORS[kind], dialect, reading, source)
    del head  # or it would keep every line that the other copy reads
    if not header:
        return
    names = distinct(header)
    positions = {role: find_column(name, header, source) for role, name in wanted.items()}

    def batch(numbers: list[int], rows: list[list[str]]) -> Batch:
        columns = [list(column) for column in zip(*rows, strict=True)] or [[] for _ in names]
        found = {role: columns[at] for role, at in positions.items() if at is not None}
        return Batch(source, numbers, dict(zip(names, columns, strict=True)), found)

    reader = csv.reader(islice(lines, above, None), strict=True, **dialect, **spelling)
    check_quotes = reader.dialect.delimiter == "\t" and reading.quotes is None
    numbers, rows = [], []
    line, flush_at = above + 1, available
    try:
        for row in reader:
            last = above + reader.line_num
            # In a table of one column, a blank row is a missing value.
            if len(names) == 1 or any(map(str.strip, row)):
                if len(row) != len(names):
                    row = _fitted(row, header)
                if last > line and check_quotes:
                    _refuse_swallowed_rows(row)
                numbers.append(line)
                rows.append(row)
            line = last + 1
            if last >= flush_at and rows:
                yield batch(numbers, rows)
                numbers, rows = [], []
            if not rows:
                flush_at = available
    except csv.Error as error:
        raise ValueError(f"{source}, line {line}: {_explained(error, reading)}") from None
    yield batch(numbers, rows)


def _find_header(
    lines: Iterator[str], separators: str, dialect: dict[str, Any], reading: Reading, source: str
) -> tuple[int, list[str], dict[str, Any]]:
    """Find the first row, under any separator, that names the text column.

    Returns the number of lines before the data, the column names and the separator's spelling.
    """
    readers = [
        csv.reader(copy, delimiter=separator, **dialect)
        for separator, copy in zip(separators, tee(lines, len(separators)), strict=True)
    ]
    key = column_key(reading.text_column)
    seen: list[str] = []
    for _ in range(HEADER_ROWS):
        for reader in readers:
            title_lines = reader.line_num
            try:
                row = next(reader, [])
            except csv.Error:
                continue  # quotes need not pair up under the wrong separator
            names = [cell.strip().strip('"') for cell in row]
            spelling = {
                "delimiter": reader.dialect.delimiter,
                "skipinitialspace": len(row) > 1 and all(cell[:1] == " " for cell in row[1:]),
            }
            if reading.columns and len(row) == len(reading.columns):
                return 0, reading.columns, spelling
            if not reading.columns and key in map(column_key, names):
                if title_lines:
                    note(f"{source}: skipped {title_lines} line(s) above the column names")
                return reader.line_num, names, spelling
            if any(names) and len(names) > len(seen) and (len(seen) < 2 or not title_lines):
                seen = names
    if not seen:
        return 0, [], {}
    if reading.columns:
        raise ValueError(
            f"{source}: --columns names {len(reading.columns)} columns, but rows have {len(seen)}"
        )
    raise ValueError(
        missing_column("text", reading.text_column, seen, source)
        + ", or give a file without a header its names with --columns"
    )


def _fitted(row: list[str], header: list[str]) -> list[str]:
    """Allow for separators that trail on the header or on the row."""
    width = len(header)
    if any(map(str.strip, row[width:])) or (width > 1 and any(header[len(row) :])):
        remedy = "quote cells that hold the separator" if len(row) > width else "complete the row"
        raise csv.Error(f"{len(row)} cell(s) where the header has {width}; {remedy}")
    return (row + [""] * width)[:width]


def _refuse_swallowed_rows(row: list[str]) -> None:
    """Much TSV is written without quoting, where two stray quotes would merge the rows between."""
    if len(row) > 1 and all(
        line.count("\t") == len(row) - 1 for line in "\t".join(row).split("\n")
    ):
        raise csv.Error(
            "a quoted cell runs over lines that look like rows of their own; pass --no-quotes "
            "if quotes are ordinary text in this file, or --quotes if the cell is meant"
        )


def _explained(error: csv.Error, reading: Reading) -> str:
    literal = "pass --no-quotes if quotes are ordinary text in this file"
    causes = {
        "field larger": f"a cell is over the limit of {reading.max_mb} MB; "
        "close its quote, or raise the limit with --max-mb",
        "unexpected end": f"a quote opens here and never closes; close it, or {literal}",
        "expected after": f"text follows a closing quote; double the quotes in cells, or {literal}",
        "new-line character": "a carriage return stands in a cell without quotes; quote the cell",
    }
    return next((cause for sign, cause in causes.items() if sign in str(error)), str(error))
