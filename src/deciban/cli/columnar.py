"""Arrow's file formats, as batches of rows."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from deciban.cli.batch import Batch, find_column, missing_column
from deciban.cli.sources import BLOCK_BYTES, BLOCK_LINES, STDIN, name_of


def import_arrow() -> Any:
    """Import PyArrow and its Parquet module, which only Parquet files need."""
    try:
        import pyarrow.parquet
    except ImportError:
        raise ImportError("Parquet needs PyArrow: install deciban's 'frames' extra") from None
    return pyarrow


def read_columnar(path: Path, kind: str, wanted: dict[str, str]) -> Iterator[Batch]:
    arrow, source = import_arrow(), name_of(path)
    with ExitStack() as stack:
        stream: Any = sys.stdin.buffer if path == STDIN else stack.enter_context(open(path, "rb"))
        if not stream.seekable():  # the index of a Parquet file is at its end
            spool = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, spool)
            stream = spool
        try:
            file = arrow.parquet.ParquetFile(stream, buffer_size=BLOCK_BYTES, pre_buffer=False)
            schema = file.schema_arrow
            positions = {
                role: find_column(name, schema.names, source) for role, name in wanted.items()
            }
            _check_text_type(arrow, schema, positions["text"], wanted["text"], source)
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            row_bytes = max((g.total_byte_size // (g.num_rows or 1) for g in groups), default=0)
            size = min(BLOCK_LINES, 1 + 8 * BLOCK_BYTES // (1 + row_bytes))
            empty = [arrow.RecordBatch.from_pylist([], schema)]
            first = 1
            for rows in file.iter_batches(size) if file.metadata.num_rows else empty:
                columns = dict(zip(schema.names, rows.columns, strict=True))
                found = {role: rows[at] for role, at in positions.items() if at is not None}
                yield Batch(source, range(first, first + len(rows)), columns, found, unit="row")
                first += len(rows)
        except (arrow.ArrowException, OSError) as error:
            raise ValueError(f"{source}: not a sound Parquet file ({error})") from None


def _check_text_type(arrow: Any, schema: Any, at: int | None, name: str, source: str) -> None:
    if at is None:
        raise ValueError(missing_column("text", name, schema.names, source))
    kind = schema.types[at]
    values = kind.value_type if arrow.types.is_dictionary(kind) else kind
    if str(values) not in ("string", "large_string", "string_view", "null"):
        raise ValueError(
            f"{source}: column {name!r} holds {kind}, not strings; name another with --text-column"
        )
