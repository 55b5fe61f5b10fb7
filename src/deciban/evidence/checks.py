"""Argument checks whose messages name the offending value and its position."""

import math
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


def require(valid: ArrayLike, values: ArrayLike, name: str, expected: str) -> None:
    """Raise a ValueError about the first of `values` that is not `valid`."""
    valid = np.asarray(valid)
    if valid.all():
        return
    index = np.unravel_index(np.argmin(valid), valid.shape)
    where = f"[{', '.join(map(str, index))}]" if index else ""
    raise ValueError(f"{name}{where} is {np.asarray(values)[index]}; it must be {expected}")


def as_floats(values: ArrayLike, name: str) -> Floats:
    """Return `values` as float64. Infinities pass; NaN does not."""
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be numbers, in rows of equal length: {error}") from None
    require(~np.isnan(array), array, name, "a number")
    return array


def as_finite(values: ArrayLike, name: str) -> Floats:
    array = as_floats(values, name)
    require(np.isfinite(array), array, name, "finite")
    return array


def as_non_negative(values: ArrayLike, name: str, *, finite: bool = True) -> Floats:
    array = as_finite(values, name) if finite else as_floats(values, name)
    require(array >= 0, array, name, "zero or more")
    return array


def as_probabilities(values: ArrayLike, name: str) -> Floats:
    array = as_floats(values, name)
    require((array >= 0) & (array <= 1), array, name, "a probability, from 0 to 1")
    return array


def as_distributions(values: ArrayLike, name: str) -> Floats:
    """Return probabilities whose last axis sums to one."""
    array = as_probabilities(values, name)
    if array.ndim == 0:
        raise ValueError(f"{name} is the single number {array}; give one probability per class")
    totals = array.sum(axis=-1)
    require(np.abs(totals - 1) < 1e-4, totals, f"the sum of {name}", "1")
    return array


def as_indices(labels: ArrayLike, n_classes: int) -> NDArray[np.intp]:
    """Return `labels` as column indices."""
    array = as_floats(labels, "labels")
    if array.ndim != 1:
        raise ValueError(f"labels has shape {array.shape}; it must be one-dimensional")
    valid = (array >= 0) & (array < n_classes) & (array == np.floor(array))
    require(valid, labels, "labels", f"a column index, from 0 to {n_classes - 1}")
    return array.astype(np.intp)


def require_length(values: NDArray[np.generic], name: str, length: int, other: str) -> None:
    """Require a vector with one entry for each of the `length` entries of `other`."""
    if values.shape != (length,):
        found = f"length {len(values)}" if values.ndim == 1 else f"shape {values.shape}"
        raise ValueError(f"{name} has {found} but there are {length} {other}; give one for each")


def as_parameter(
    value: object, name: str, low: float = -math.inf, high: float = math.inf, *, closed: bool = True
) -> float:
    """Return one finite number from `low` to `high`, which it may equal if `closed`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise ValueError(f"{name} is {value!r}; it must be a number")
    number = float(as_finite(value, name))  # type: ignore[arg-type]
    if not (low <= number <= high if closed else low < number < high):
        if high == math.inf:
            expected = f"at least {low:g}" if closed else f"greater than {low:g}"
        else:
            expected = f"{'' if closed else 'strictly '}between {low:g} and {high:g}"
        raise ValueError(f"{name} is {value}; it must be {expected}")
    return number
