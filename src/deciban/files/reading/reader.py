"""The one reader: every format, as batches of rows."""

import re
from collections.abc import Iterator
from pathlib import Path

from deciban.files.batch import Batch, cells
from deciban.files.reading.columnar import read_columnar
from deciban.files.reading.delimited import read_delimited
from deciban.files.reading.json_records import read_json
from deciban.files.reading.workbook import read_workbook
from deciban.files.sources import (
    FASTTEXT_START,
    START_BYTES,
    STDIN,
    Block,
    Reading,
    blocks,
    format_of,
    name_of,
    whole,
)

_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')
_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


def read(path: Path, reading: Reading, **other_columns: str) -> Iterator[Batch]:
    """Read one file in batches of bounded size.

    ``batch.found["text"]`` holds the texts. Each keyword names another column to look for, which
    is in ``batch.found`` under that keyword if the file has it.
    """
    kind, wanted = format_of(path, reading), {"text": reading.text_column, **other_columns}
    if kind == "text":
        return _read_text(path, reading)
    if kind == "jsonl":
        return read_json(path, reading, wanted)
    if kind == "fasttext":
        return _read_fasttext(path, reading)
    if kind == "excel":
        return read_workbook(path, reading, wanted)
    if kind in ("parquet", "feather"):
        return read_columnar(path, kind, wanted)
    return read_delimited(path, kind, reading, wanted)


def _read_text(path: Path, reading: Reading) -> Iterator[Batch]:
    source = name_of(path)
    if not reading.lines:
        name = "-" if path == STDIN else source
        text = whole(path, reading)
        _refuse_records(text, source, reading)
        yield Batch(source, [1], {"file": [name]}, {"text": [text]}, unit="")
        return
    for block in blocks(path, reading):
        if 1 in block.lines:
            _refuse_records(block.decode(), source, reading)
        if b"\r" in block.data:
            block = Block(block.data.replace(b"\r\n", b"\n"), block.lines)
        yield Batch(source, block.lines, {"text": block}, {"text": block})


def _refuse_records(start: str, source: str, reading: Reading) -> None:
    """Stop records that no name announces, as from a pipe, from being scored keys and all."""
    for kind, name, sign in (
        ("jsonl", "JSON", _JSON_START),
        ("fasttext", "fastText", FASTTEXT_START),
    ):
        if not reading.format and sign.match(start, 0, START_BYTES):
            raise ValueError(
                f"{source} starts like {name} records; "
                f"pass --format {kind} to read them, or --format text to read it as it stands"
            )


def _read_fasttext(path: Path, reading: Reading) -> Iterator[Batch]:
    for block in blocks(path, reading):
        lines = [line.lstrip("\ufeff") for line in cells(block)]
        texts = [_FASTTEXT_LABEL.sub("", line).strip() for line in lines]
        labels = [_FASTTEXT_LABEL.findall(line) for line in lines]
        columns = {"label": list(map(" ".join, labels)), "text": texts}
        single = [names if len(names) > 1 else "".join(names) for names in labels]
        yield Batch(name_of(path), block.lines, columns, {"text": texts, "label": single})
