"""Rows with their answers, as JSON Lines or as one JSON array."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, repeat
from typing import Any

from deciban.answers import Coded
from deciban.files.batch import cells
from deciban.files.json_text import standard, to_json
from deciban.files.writing.answers import Rows, Writing, as_strings, lines_under, named, send
from deciban.files.writing.destinations import Envelope, Put


def write_json_lines(rows: Rows, writing: Writing) -> None:
    """Write an object on each line."""
    _write(rows, writing, lines_under([]), "\n")


def write_json_array(rows: Rows, writing: Writing) -> None:
    """Write one array, with an object on each line."""
    _write(rows, writing, _array, "")


@contextmanager
def _array(stream: Any) -> Iterator[Put]:
    separators = chain(["\n"], repeat(",\n"))

    def put(objects: list[str]) -> None:
        if objects:
            send(stream, next(separators) + ",\n".join(objects))

    send(stream, "[")
    yield put
    send(stream, "\n]\n")


def _write(rows: Rows, writing: Writing, envelope: Envelope, end: str) -> None:
    with writing.opened(envelope) as deliver:
        for objects, labels in _objects(rows, writing, end):
            deliver(objects, labels)


def _objects(rows: Rows, writing: Writing, end: str) -> Iterator[tuple[list[str], Coded]]:
    spelled = as_strings(to_json)

    def members(names: Iterable[str]) -> str:
        return ", ".join(to_json(name).replace("%", "%%") + ": %s" for name in names)

    for batch, answers, added in named(rows, writing):
        if batch.records:
            insides = (standard(record)[1:-1] for record in batch.records)
            columns = [[inside + ", " if inside.strip() else "" for inside in insides]]
            template = "{%s"
        else:
            columns = list(map(_json_cells, batch.columns.values()))
            template = "{" + members(batch.columns) + ", "
        template += members(added[name] for name in answers.answer)
        if answers.top:
            top = ", ".join("{" + members(rank) + "}" for rank in answers.top)
            template += ", " + members([added["top"]])[:-2] + f"[{top}]"
        template += "".join(", " + members([added[name]]) for name in answers.details)
        columns += spelled(answers.flat())
        yield list(map((template + "}" + end).__mod__, zip(*columns, strict=True))), answers.labels


def _json_cells(column: Any) -> list[str]:
    quoted = json.encoder.encode_basestring
    return [quoted(cell) if type(cell) is str else to_json(cell) for cell in cells(column)]
