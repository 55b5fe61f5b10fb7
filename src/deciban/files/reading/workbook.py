"""Excel and OpenDocument workbooks, read as if one sheet had been saved as CSV."""

import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from deciban.files.batch import Batch, column_key
from deciban.files.paths import name_of
from deciban.files.reading.decoding import BLOCK_LINES, Reading, byte_chunks
from deciban.files.reading.table import HEADER_ROWS, Table, find_header


def read_workbook(path: Path, reading: Reading, wanted: dict[str, str]) -> Iterator[Batch]:
    """Read the sheet that holds the texts. The workbook is held in memory."""
    source = name_of(path)
    sheets = [sheet for sheet in _sheets(path, reading.sheet) if sheet.height]
    if not sheets:
        return
    rows = _rows(_sheet_of_texts(sheets, reading, source))
    names = reading.columns
    if not names and (header := find_header(([row] for _, row in rows), reading, wanted, source)):
        names = header.names
    table = Table(names or [], reading, wanted, source, "row")
    for number, row in rows:
        table.add(number, row)
        if len(table) == BLOCK_LINES:
            yield table.take()
    yield table.take()


def _sheets(path: Path, chosen: str | None) -> list[Any]:
    """Load the chosen sheet, or all that are not hidden."""
    try:
        import python_calamine as calamine
    except ImportError:
        raise ImportError(
            f"{name_of(path)}: workbooks need python-calamine: install deciban's 'excel' extra"
        ) from None
    try:
        book = calamine.load_workbook(io.BytesIO(b"".join(byte_chunks(path))))
        shown = calamine.SheetVisibleEnum.Visible
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == shown]
        if chosen and chosen not in book.sheet_names:
            raise ValueError(f"{name_of(path)}: no sheet is named {chosen!r} (found {names})")
        names = [chosen] if chosen else names
        return [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    except calamine.CalamineError as error:
        raise ValueError(f"{name_of(path)}: not a sound workbook ({error})") from None


def _sheet_of_texts(sheets: list[Any], reading: Reading, source: str) -> Any:
    """Sheets may be a training and a test set, so several are never joined."""
    key = column_key(reading.text_column)
    holding = [
        sheet
        for sheet in sheets
        if reading.columns
        or any(key in map(column_key, row) for _, row in islice(_rows(sheet), HEADER_ROWS))
    ]
    if len(holding) > 1:
        names = ", ".join(repr(sheet.name) for sheet in holding)
        raise ValueError(f"{source}: the sheets {names} all hold texts; choose one with --sheet")
    return (holding or sheets)[0]


def _rows(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    rows = islice(enumerate(sheet.iter_rows(preserve_errors=True), 1), sheet.start[0], None)
    return ((number, list(map(_as_typed, row))) for number, row in rows)


def _as_typed(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):  # the only kind of number, and Excel keeps 15 digits of it
        return str(int(cell)) if cell.is_integer() and abs(cell) < 2**53 else f"{cell:.15g}"
    return str(getattr(cell, "value", cell))  # an error, such as #N/A, has a value
