"""Parquet and Feather files, as batches of rows."""

import glob
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from deciban.files.batch import Batch, column_key, distinct, find_column, missing_column
from deciban.files.sources import BLOCK_BYTES, BLOCK_LINES, STDIN, name_of, typed

COLUMNAR = ("parquet", "feather")

_PARTITION = re.compile(r"[^=]+=")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


class ArrowColumns(dict[str, Any]):
    """Arrow arrays by name, with the schema that tells pandas their index and types."""

    def __init__(self, schema: Any, arrays: list[Any]) -> None:
        super().__init__(zip(schema.names, arrays, strict=True))
        self.schema = schema


class _File(NamedTuple):
    schema: Any
    batches: Iterator[Any]
    count_rows: Callable[[], int]


def import_arrow() -> Any:
    """Import PyArrow, which only Parquet and Feather files need."""
    try:
        import pyarrow.parquet
    except ImportError:
        raise ImportError(
            "Parquet and Feather need PyArrow: install deciban's 'frames' extra"
        ) from None
    return pyarrow


def read_columnar(path: Path, kind: str, wanted: dict[str, str]) -> Iterator[Batch]:
    """Read a file, with the columns that its folders' names and pandas' notes stand for."""
    arrow, source = import_arrow(), name_of(path)
    with ExitStack() as stack:
        stream: Any = sys.stdin.buffer if path == STDIN else stack.enter_context(open(path, "rb"))
        if not stream.seekable():  # the index of either format is at its end
            spool = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, spool)
            stream = spool
        try:
            file = (_open_parquet if kind == "parquet" else _open_feather)(arrow, stream)
            yield from _batches(arrow, file, _partitions(arrow, path), wanted, source)
        except (arrow.ArrowException, OSError) as error:
            raise ValueError(f"{source}: not a sound {kind.title()} file ({error})") from None


def _open_parquet(arrow: Any, stream: Any) -> _File:
    file = arrow.parquet.ParquetFile(
        stream,
        buffer_size=BLOCK_BYTES,
        pre_buffer=False,
        page_checksum_verification=True,
        # In nanoseconds, Spark's times wrap around outside the years 1677 to 2262.
        coerce_int96_timestamp_unit="us",
    )
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    row_bytes = max((g.total_byte_size // (g.num_rows or 1) for g in groups), default=0)
    count = file.metadata.num_rows
    batches = file.iter_batches(_rows_at_once(row_bytes)) if count else iter(())
    return _File(file.schema_arrow, batches, lambda: count)


def _open_feather(arrow: Any, stream: Any) -> _File:
    file = arrow.ipc.open_file(stream)

    def batches() -> Iterator[Any]:
        for rows in map(file.get_batch, range(file.num_record_batches)):
            rows.validate(full=True)  # the format has no checksums, and offsets are read as stored
            size = _rows_at_once(rows.nbytes // (len(rows) or 1))
            yield from (rows.slice(start, size) for start in range(0, len(rows), size))

    return _File(file.schema, batches(), lambda: sum(map(len, batches())))


def _rows_at_once(row_bytes: int) -> int:
    return min(BLOCK_LINES, 1 + 8 * BLOCK_BYTES // (1 + row_bytes))


def _batches(
    arrow: Any, file: _File, partitions: dict[str, Any], wanted: dict[str, str], source: str
) -> Iterator[Batch]:
    stored = set(map(column_key, file.schema.names))
    constants = {
        name: value for name, value in partitions.items() if column_key(name) not in stored
    }
    notes, ranges = _pandas_notes(file)
    fields = [
        *file.schema,
        *(arrow.field(name, arrow.int64()) for name in ranges),
        *(arrow.field(name, value.type) for name, value in constants.items()),
    ]
    names = [field.name for field in fields]
    positions = {role: find_column(name, names, source) for role, name in wanted.items()}
    renamed = [field.with_name(name) for field, name in zip(fields, distinct(names), strict=True)]
    schema = arrow.schema(renamed, notes)
    _check_text_type(arrow, schema, positions["text"], wanted["text"], source)

    def batch(arrays: list[Any], first: int, count: int) -> Batch:
        rows = np.arange(first, first + count, dtype=np.int64)
        arrays += [arrow.array(index.start + index.step * rows) for index in ranges.values()]
        arrays += [arrow.repeat(value, count) for value in constants.values()]
        found = {role: arrays[at] for role, at in positions.items() if at is not None}
        numbers = range(first + 1, first + 1 + count)
        return Batch(source, numbers, ArrowColumns(schema, arrays), found, unit="row")

    done = 0
    for rows in file.batches:
        yield batch(rows.columns, done, len(rows))
        done += len(rows)
    if not done:
        yield batch([arrow.nulls(0, kind) for kind in file.schema.types], 0, 0)


def _pandas_notes(file: _File) -> tuple[dict[str, str] | None, dict[str, range]]:
    """Return pandas' notes as they hold once columns are added, and any index kept in them.

    pandas stores an index of evenly spaced numbers as a note alone. One with a name is data,
    and becomes a column. Other libraries' notes list the columns, and would hide the added ones.
    """
    try:
        notes = file.schema.pandas_metadata
        indexes, ranges = [], {}
        for index in notes["index_columns"]:
            if isinstance(index, dict):
                name, numbers = index["name"], range(index["start"], index["stop"], index["step"])
                is_default = name is None and numbers == range(len(numbers))
                # The files of a partitioned frame each repeat the note of the whole.
                if is_default or name in file.schema.names or len(numbers) != file.count_rows():
                    continue
                if name is not None:
                    index, ranges[str(name)] = str(name), numbers
                    column = {"name": name, "field_name": index, "metadata": None}
                    notes["columns"].append(
                        column | {"pandas_type": "int64", "numpy_type": "int64"}
                    )
            indexes.append(index)
    except (TypeError, KeyError, json.JSONDecodeError):  # no notes, or none that pandas could read
        return None, {}
    return {"pandas": json.dumps(notes | {"index_columns": indexes, "column_indexes": []})}, ranges


def _partitions(arrow: Any, path: Path) -> dict[str, Any]:
    """Read the values in folders such as ``label=spam/year=2024``, as Hive and Spark name them."""
    parents = Path(os.path.abspath(path)).parents if path != STDIN else ()
    folders = list(takewhile(lambda folder: _PARTITION.match(folder.name), parents))[::-1]
    values, pattern = {}, Path()
    for folder in folders:
        key, _, text = folder.name.partition("=")
        pattern /= f"{glob.escape(key)}=*"
        value = arrow.scalar(None if text == _NO_VALUE else unquote(typed(text)), arrow.string())
        is_integer = _are_integers(folders[0].parent, str(pattern))
        values[unquote(typed(key))] = value.cast(arrow.int64()) if is_integer else value
    return values


@lru_cache(maxsize=16)
def _are_integers(root: Path, pattern: str) -> bool:
    """A column has one type, so one folder "id=007" or "id=x" makes strings of them all."""
    values = {folder.name.partition("=")[2] for folder in root.glob(pattern) if folder.is_dir()}
    values.discard(_NO_VALUE)
    return bool(values) and all(map(_INTEGER.fullmatch, values))


def _check_text_type(arrow: Any, schema: Any, at: int | None, name: str, source: str) -> None:
    if at is None:
        raise ValueError(missing_column("text", name, schema.names, source))
    kind = schema.types[at]
    values = kind.value_type if arrow.types.is_dictionary(kind) else kind
    if str(values) not in ("string", "large_string", "string_view", "null"):
        raise ValueError(
            f"{source}: column {name!r} holds {kind}, not strings; name another with --text-column"
        )
