"""Labels, weights and groups as users give them, in the forms that training takes.

scikit-learn is imported only for rare input. It brings pandas with it, and `deciban train` would
pay for both in time and memory.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deciban.arrays import Floats
from deciban.scoring.labels import is_missing


def read_labels(y: Any, n_texts: int) -> NDArray[Any]:
    """Return a label for each text, as an array of the labels' own type."""
    if y is None:
        raise ValueError("fitting requires y to be passed, but the target y is None")
    labels = _column(y, "y", n_texts)
    for row, label in enumerate(labels.tolist()):
        if is_missing(label):
            raise ValueError(f"text {row} has no label (got {label!r}, as NaN or None)")
    if labels.dtype == object and len({isinstance(label, str) for label in labels}) > 1:
        raise ValueError("y mixes strings with other labels; convert them all to one type")
    if labels.dtype.kind == "f":
        from sklearn.utils.multiclass import check_classification_targets

        check_classification_targets(labels)
    return labels


def read_weights(sample_weight: Any, n_texts: int) -> Floats:
    """Return a weight for each text, 1 by default."""
    if sample_weight is None:
        return np.ones(n_texts)
    if len(shape := getattr(sample_weight, "shape", ())) > 1:
        raise ValueError(f"sample_weight must be 1-D, got shape {shape}")
    weights = _column(sample_weight, "sample_weight", n_texts).astype(np.float64)
    is_valid = np.isfinite(weights) & (weights >= 0)
    if not is_valid.all():
        row = is_valid.argmin()
        raise ValueError(f"sample_weight must be 0 or more, but is {weights[row]} for text {row}")
    return weights


def read_groups(groups: Any, n_texts: int) -> list[Any] | None:
    """Return each text's group. One that is missing is None, a group of its own."""
    if groups is None:
        return None
    column = _column(groups, "groups", n_texts)
    # Most of scikit-learn takes weights as the third argument, where these take groups.
    if column.dtype.kind == "f" and (fractions := column[column % 1 > 0]).size:
        raise ValueError(
            f"groups must be names or whole numbers, got {fractions[0]}; "
            "if these are weights, pass them as sample_weight=..."
        )
    return [None if is_missing(name) else name for name in column.tolist()]


def _column(values: Any, name: str, n_texts: int) -> NDArray[Any]:
    if isinstance(values, Iterator):
        values = list(values)
    if isinstance(values, list | tuple) and any(isinstance(value, str) for value in values):
        # NumPy would spell a missing label "nan", and the number 1 "1".
        is_text = all(isinstance(value, str) for value in values)
        values = np.array(values, str if is_text else object)
    array = np.asarray(values)
    if array.ndim > 1:
        from sklearn.utils.validation import column_or_1d

        array = column_or_1d(array, warn=True)
    if array.shape != (n_texts,):
        raise ValueError(f"{name} must have a value for each of {n_texts} texts, got {array.size}")
    return array
