"""Where CPython and NumPy keep things, and how arguments reach a kernel while it has the GIL."""

import ctypes
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numpy.typing import NDArray

#: An object's header ends with its type. An array's data pointer comes next, as does a lone slot.
AFTER_HEADER = object.__basicsize__
TYPE_OFFSET = AFTER_HEADER - ctypes.sizeof(ctypes.c_void_p)

_I64 = ir.IntType(64)


class Addressed:
    """An object that stands for some memory, whose address a kernel can read at once."""

    __slots__ = ("_address",)
    _address: int


class Pointer(types.CPointer):
    """What a kernel sees of an array: its first element's address."""


extending.register_model(Pointer)(extending.models.PointerModel)


def address_of(array: NDArray[Any]) -> int:
    """Return where an array's data start in memory."""
    # NumPy's own ways to ask take ten times as long, which a call on a few texts would feel.
    return _word_at(array, AFTER_HEADER)


def check_offsets() -> None:
    """Refuse to run where the offsets are wrong, since kernels would then read stray memory."""
    array, holder = np.zeros(1), Addressed()
    holder._address = 1 << 40
    found = address_of(array), _word_at(array, TYPE_OFFSET), _word_at(holder, AFTER_HEADER)
    expected = array.ctypes.data, id(np.ndarray), id(holder._address)
    if found != expected or ctypes.sizeof(ctypes.c_void_p) != 8:
        raise ImportError("deciban's kernels need a 64-bit CPython with its usual object layout")


def read_field(builder: Any, instance: Any, offset: int, kind: Any) -> Any:
    """Emit code that reads what lies at an offset in an object."""
    return builder.load(cgutils.pointer_add(builder, instance, offset, kind.as_pointer()))


def write_layout_if_str(api: Any, instance: Any, layout: Any) -> Any:
    """Emit code that tests for an exact str, and writes its address, length and width."""
    builder = api.builder
    kind = read_field(builder, instance, TYPE_OFFSET, api.pyobj)
    is_str = builder.icmp_unsigned("==", kind, api.get_c_object("PyUnicode_Type"))
    with builder.if_then(is_str):
        _, data, length, width, *_ = api.string_as_string_size_and_kind(instance)
        values = builder.ptrtoint(data, _I64), length, builder.zext(width, _I64)
        for place, value in enumerate(values):
            builder.store(value, builder.gep(layout, [_I64(place)]))
    return is_str


@extending.unbox(Pointer)
def _unbox_array(pointer: Pointer, array: Any, c: Any) -> Any:
    builder, target = c.builder, c.context.get_value_type(pointer)
    data = cgutils.alloca_once_value(builder, target(None))
    is_array = builder.icmp_unsigned("!=", array, c.pyapi.borrow_none())
    if pointer.dtype == types.int64:
        layout = cgutils.alloca_once(builder, _I64, size=3)
        is_str = write_layout_if_str(c.pyapi, array, layout)
        builder.store(builder.select(is_str, layout, target(None)), data)
        is_array = builder.and_(is_array, builder.not_(is_str))
    with builder.if_then(is_array):
        builder.store(read_field(builder, array, AFTER_HEADER, target), data)
    return extending.NativeValue(builder.load(data))


def _word_at(instance: object, offset: int) -> int:
    return ctypes.c_size_t.from_address(id(instance) + offset).value


check_offsets()
