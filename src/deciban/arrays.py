"""The types of arrays, and the checks that let a kernel trust one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Int8s = NDArray[np.int8]
UInt16s = NDArray[np.uint16]
Int16s = NDArray[np.int16]
Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
Keys = NDArray[np.uint64]
Floats = NDArray[np.float64]
Float32s = NDArray[np.float32]
Flags = NDArray[np.bool_]


def checked(name: str, values: Any, dtype: Any, shape: tuple[int | None, ...]) -> NDArray[Any]:
    """Return a read-only array that a kernel can trust to have this type and shape."""
    array = np.ascontiguousarray(values, dtype).view()
    if array.ndim != len(shape) or any(
        wanted not in (None, size) for wanted, size in zip(shape, array.shape, strict=True)
    ):
        raise ValueError(f"{name} must have shape {shape}, got {array.shape}")
    if array.dtype.kind == "f" and array.size and not -1e30 < array.min() <= array.max() < 1e30:
        raise ValueError(f"{name} must be finite, but spans {array.min()} to {array.max()}")
    array.flags.writeable = False
    return array


def check_range(name: str, values: NDArray[Any], low: float, high: float) -> None:
    """Check that every value lies in ``[low, high]``."""
    if values.size and not low <= values.min() <= values.max() <= high:
        raise ValueError(
            f"{name} must lie between {low} and {high}, but spans {values.min()} to {values.max()}"
        )


def check_bounds(name: str, bounds: Int64s, total: int) -> None:
    """Check that row bounds rise from 0 to `total`."""
    if bounds[0] != 0 or bounds[-1] != total or (bounds[1:] < bounds[:-1]).any():
        raise ValueError(f"{name} must rise from 0 to {total}")


def ranges(firsts: Int64s | int, lengths: Int64s) -> Int64s:
    """Concatenate ``range(first, first + length)`` for each pair.

    >>> ranges(np.array([5, 0]), np.array([2, 3])).tolist()
    [5, 6, 0, 1, 2]
    """
    return np.arange(lengths.sum()) + np.repeat(firsts - (lengths.cumsum() - lengths), lengths)
