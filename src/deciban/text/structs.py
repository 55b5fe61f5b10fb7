"""Structs: how kernels are handed their data.

A `Struct` costs one pointer to pass however many arrays it holds. Kernels do not check indices:
whoever fills a struct answers for them.
"""

import ctypes
import math
import mmap
import operator
import typing
import zlib
from typing import Any, ClassVar

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, imputils
from numba.core.typing.templates import AttributeTemplate
from numpy.typing import NDArray

from deciban.text.intrinsics import DATA_OFFSET, Pointer

#: In bytes. No processor has a smaller page.
CACHE_LINE, PAGE = 64, 4096

_SCALARS = {
    int: types.int64,
    float: types.float64,
    bool: types.boolean,
    np.uint64: types.uint64,
    None: types.void,
}


class _Addressed:
    # A lone slot lies straight after the object's header, where a kernel can read it at once.
    __slots__ = ("_address",)
    _address: int


class Struct(_Addressed):
    """Arrays, numbers and other structs that a kernel reads and writes by name.

    Subclasses declare fields by annotation. A field that is never set is zero.
    """

    _numba_type_: ClassVar["_StructType"]
    _fields: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        cls._fields = dict(cls.__annotations__)
        members = tuple((name, numba_type(hint)) for name, hint in cls._fields.items())
        cls._numba_type_ = _StructType(cls.__name__, members)
        for slot, (name, hint) in enumerate(cls._fields.items()):
            field = _number_field if hint in (int, float) else _reference_field
            setattr(cls, name, field(slot, name, hint))

    def __init__(self, **values: Any) -> None:
        slots = np.zeros(len(self._fields), np.int64)
        self._int = slots.data
        self._float = slots.view(np.float64).data
        self._address = address_of(slots)
        for name, value in values.items():
            setattr(self, name, value)

    def lend(self, **arrays: NDArray[Any]) -> None:
        """Set array fields without keeping the arrays alive."""
        for name, array in arrays.items():
            setattr(self, name, array)
            delattr(self, f"_held_{name}")

    def __reduce__(self) -> Any:
        raise TypeError("a struct holds addresses, which mean nothing to another process")


def address_of(array: NDArray[Any]) -> int:
    """Return where an array's data start in memory."""
    # NumPy's own ways to ask take ten times as long, which a call on a few texts would feel.
    return ctypes.c_size_t.from_address(id(array) + DATA_OFFSET).value


def aligned(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """Return zeros that start on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(size + CACHE_LINE, np.uint8)
    skip = -address_of(room) % CACHE_LINE
    return room[skip : skip + size].view(dtype).reshape(shape)


def scratch(length: int, **dtypes: str) -> dict[str, Any]:
    """Return aligned arrays of zeros by name, which start at different places in a page.

    Arrays that are walked side by side would otherwise compete for the same cache sets. They are
    mapped, so that only the pages that get used cost time or memory.
    """
    arrays = {}
    for name, dtype in dtypes.items():
        skip = zlib.crc32(name.encode()) * CACHE_LINE % PAGE
        room = mmap.mmap(-1, skip + length * np.dtype(dtype).itemsize, access=mmap.ACCESS_COPY)
        arrays[name] = np.frombuffer(room, dtype, length, skip)
    return arrays


def check_array(name: str, array: NDArray[Any], element: Any) -> None:
    """Check that a kernel can read an array as one of this scalar type."""
    if array.dtype != element or not array.flags.c_contiguous:
        raise TypeError(f"{name} must be a contiguous array of {element.__name__}")


def _number_field(slot: int, name: str, hint: Any) -> property:
    slots = operator.attrgetter(f"_{hint.__name__}")

    def write(self: Struct, value: Any) -> None:
        slots(self)[slot] = hint(value)

    return property(lambda self: slots(self)[slot], write)


def _reference_field(slot: int, name: str, hint: Any) -> property:
    element = element_of(hint)

    def write(self: Struct, value: Any) -> None:
        if element is None:
            self._int[slot] = value._address
        else:
            check_array(name, value, element)
            self._int[slot] = address_of(value)
        setattr(self, f"_held_{name}", value)

    return property(operator.attrgetter(f"_held_{name}"), write)


def element_of(hint: Any) -> Any:
    """Return the scalar type of an array annotation, or None for another kind."""
    arguments = typing.get_args(hint)
    if not arguments:
        return None
    if type(None) in arguments:
        return element_of(arguments[0])
    return (typing.get_args(arguments[-1]) or arguments)[0]


def numba_type(hint: Any) -> Any:
    """Return what a kernel sees of a value with this annotation."""
    if typing.get_origin(hint) is tuple:
        return types.Tuple(list(map(numba_type, typing.get_args(hint))))
    if hint in _SCALARS:
        return _SCALARS[hint]
    element = element_of(hint)
    return hint._numba_type_ if element is None else Pointer(numba.from_dtype(element))


class _StructType(types.Type):
    def __init__(self, name: str, members: tuple[tuple[str, Any], ...]) -> None:
        self.members = dict(members)
        super().__init__(name=f"{name}_{zlib.crc32(repr(members).encode()):08x}")


extending.register_model(_StructType)(extending.models.OpaqueModel)


@extending.infer_getattr
class _StructAttributes(AttributeTemplate):
    key = _StructType

    def generic_resolve(self, struct: _StructType, name: str) -> Any:
        return struct.members.get(name)


def _slot(context: Any, builder: Any, struct: _StructType, value: Any, name: str) -> Any:
    position = ir.IntType(64)(8 * list(struct.members).index(name))
    member = context.get_value_type(struct.members[name])
    return builder.bitcast(builder.gep(value, [position]), member.as_pointer())


@imputils.lower_getattr_generic(_StructType)
def _read_member(context: Any, builder: Any, struct: _StructType, value: Any, name: str) -> Any:
    return builder.load(_slot(context, builder, struct, value, name))


@imputils.lower_setattr_generic(_StructType)
def _write_member(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    struct, given = signature.args
    value = context.cast(builder, arguments[1], given, struct.members[name])
    builder.store(value, _slot(context, builder, struct, arguments[0], name))


@extending.unbox(_StructType)
def _unbox_struct(struct: _StructType, instance: Any, c: Any) -> Any:
    slot = cgutils.pointer_add(
        c.builder, instance, object.__basicsize__, c.pyapi.pyobj.as_pointer()
    )
    return extending.NativeValue(c.pyapi.long_as_voidptr(c.builder.load(slot)))
