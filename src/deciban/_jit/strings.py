"""Finding where the strings of a list lie: the one kernel that calls CPython, and keeps the GIL."""

import functools
from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from deciban._jit.intrinsics import intrinsic, tail
from deciban._jit.kernels import kernel
from deciban._jit.objects import write_layout_if_str

#: The width given to an item that is not an exact str.
NOT_STR = -1


def locate_strings(items: list[Any], layout: NDArray[np.int64]) -> int:
    """Write each str's address, length and bytes per character, and count the other items."""
    return _locate_all(id(items), len(items), layout)


@intrinsic
def _locate(typing: Any, items: Any, index: Any, layout: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        api = context.get_python_api(builder)
        item = api.list_getitem(builder.inttoptr(arguments[0], api.pyobj), arguments[1])
        return write_layout_if_str(api, item, arguments[2])

    return types.boolean(types.int64, types.int64, layout), generate


@functools.partial(kernel, holds_gil=True)
def _locate_all(items: int, count: int, layout: NDArray[np.int64]) -> int:
    others = 0
    for row in range(count):
        if not _locate(items, row, tail(layout, 3 * row)):
            layout[3 * row + 2] = NOT_STR
            others += 1
    return others
