"""Rows with their answers, as JSON Lines or as one JSON array."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from deciban.files.batch import Block, cells
from deciban.files.json_text import standard, to_json
from deciban.files.writing.answers import Rows, Writing, as_strings, named


def write_json_lines(rows: Rows, writing: Writing) -> None:
    """Write an object on each line."""
    for objects in _objects(rows, writing, "\n"):
        writing.send(objects)


def write_json_array(rows: Rows, writing: Writing) -> None:
    """Write one array, with an object on each line."""
    writing.send("[")
    separator = "\n"
    for objects in filter(None, _objects(rows, writing, ",\n")):
        writing.send(separator + objects.removesuffix(",\n"))
        separator = ",\n"
    writing.send("\n]\n")


def _objects(rows: Rows, writing: Writing, end: str) -> Iterator[str]:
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
        yield "".join(map((template + "}" + end).__mod__, zip(*columns, strict=True)))


def _json_cells(column: Any) -> list[str]:
    if isinstance(column, Block):
        return list(map(json.encoder.encode_basestring, cells(column)))
    return list(map(to_json, cells(column)))
