"""Answers alone, separated by tabs, a line for each text."""

import re
from collections.abc import Mapping
from functools import cache
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deciban.escaping import printable
from deciban.files.batch import Batch
from deciban.files.writing.answers import Rows, Writing
from deciban.files.writing.delimited import spreadsheet_safe

_STEPS = 10_000


def write_text(rows: Rows, writing: Writing) -> None:
    """Format whole columns by table look-up: a Python step per line costs more than scoring it."""
    spelled = np.array(
        [f"{printable(spreadsheet_safe(label))}\t".encode() for label in writing.labels]
    )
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
            data = _captioned(data.decode(), list(fields), writing.names, batch).encode()
        elif not number and writing.stream.isatty():
            header = "\t".join(fields).replace("_probability", "").replace("probability", "p")
            writing.send(header + "\n")
        writing.send(data)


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


def _steps(probabilities: NDArray[np.floating[Any]]) -> NDArray[np.intp]:
    """Round to four places, but never up to certainty."""
    steps = np.minimum(np.rint(probabilities * _STEPS), _STEPS - (probabilities < 1))
    return np.fmin(steps, _STEPS + 1).astype(np.intp)
