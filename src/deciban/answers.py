"""Columns of answers, as scoring hands them to writers of files, frames and replies."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from deciban.arrays import Floats


class Coded(NamedTuple):
    """A column of few values: row i holds ``values[codes[i]]``. None is a missing value."""

    codes: NDArray[Any]
    values: Sequence[Any]


Fields = dict[str, Floats | Coded]


class Answers(NamedTuple):
    """Columns by name: the answer, the leading classes by rank, and what else is known."""

    answer: Fields
    top: list[Fields]
    details: Fields

    def flat(self) -> Fields:
        """Return the columns of a table, in which the ranks are `top1_label` and so on."""
        ranked = enumerate(self.top, 1)
        top = {f"top{rank}_{name}": column for rank, row in ranked for name, column in row.items()}
        return self.answer | top | self.details
