"""Precision, recall and F1 for each class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class ClassMeasures:
    """How well one class of `count` texts was told from the rest.

    `precision` is None if the class was never answered, and `recall` if it has no texts.
    """

    label: Any
    count: int
    precision: float | None
    recall: float | None
    f1: float


def measures_by_class(
    classes: Sequence[Any], truth: NDArray[np.intp], predicted: NDArray[np.intp]
) -> list[ClassMeasures]:
    """Measure each class that has texts or was answered.

    >>> measures_by_class("ab", np.array([0, 1]), np.array([0, 0]))[1]
    ClassMeasures(label='b', count=1, precision=None, recall=0.0, f1=0.0)
    """
    counts = (
        np.bincount(own, minlength=len(classes)).tolist()
        for own in (truth, predicted, truth[truth == predicted])
    )
    return [
        ClassMeasures(
            label,
            texts,
            right / answers if answers else None,
            right / texts if texts else None,
            2 * right / (texts + answers),
        )
        for label, texts, answers, right in zip(classes, *counts, strict=True)
        if texts or answers
    ]
