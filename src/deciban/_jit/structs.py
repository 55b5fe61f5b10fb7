"""Structs: how kernels are handed their data.

A `Struct` costs one pointer to pass however many arrays it holds. Kernels do not check indices:
whoever fills a struct answers for them.
"""

import functools
import operator
import typing
import zlib
from typing import Any, ClassVar

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core.typing.templates import AttributeTemplate
from numpy.typing import NDArray

from deciban._jit.objects import AFTER_HEADER, Addressed, Pointer, address_of, read_field

_SCALARS = {
    int: types.int64,
    float: types.float64,
    bool: types.boolean,
    np.uint64: types.uint64,
    None: types.void,
}


class Struct(Addressed):
    """Arrays, numbers, other structs and lists of those, which a kernel reads and writes by name.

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
        self.set(**values)

    def set(self, **values: Any) -> None:
        """Set several fields."""
        for name, value in values.items():
            setattr(self, name, value)

    def lend(self, **arrays: NDArray[Any]) -> None:
        """Set array fields without keeping the arrays alive."""
        for name, array in arrays.items():
            setattr(self, name, array)
            delattr(self, f"_held_{name}")

    def __reduce__(self) -> Any:
        raise TypeError("a struct holds addresses, which mean nothing to another process")


def check_array(name: str, array: NDArray[Any], element: Any) -> None:
    """Check that a kernel can read an array as one of this scalar type."""
    if not isinstance(array, np.ndarray) or array.dtype != element or not array.flags.c_contiguous:
        raise TypeError(f"{name} must be a contiguous array of {element.__name__}")


def _number_field(slot: int, name: str, hint: Any) -> property:
    slots = operator.attrgetter(f"_{hint.__name__}")

    def write(self: Struct, value: Any) -> None:
        slots(self)[slot] = hint(value)

    return property(lambda self: slots(self)[slot], write)


def _reference_field(slot: int, name: str, hint: Any) -> property:
    element = element_of(hint)

    def write(self: Struct, value: Any) -> None:
        if isinstance(value, list):
            self._int[slot] = address_of(
                addresses := np.array([own._address for own in value], np.int64)
            )
            setattr(self, f"_addresses_{name}", addresses)
        elif element is None:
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
    if type(None) in arguments or str in arguments:
        return element_of(arguments[0])
    return (typing.get_args(arguments[-1]) or arguments)[0]


@functools.cache
def numba_type(hint: Any) -> Any:
    """Return what a kernel sees of a value with this annotation."""
    if typing.get_origin(hint) is tuple:
        return types.Tuple(list(map(numba_type, typing.get_args(hint))))
    if typing.get_origin(hint) is list:
        return Pointer(numba_type(*typing.get_args(hint)))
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


@extending.lower_getattr_generic(_StructType)
def _read_member(context: Any, builder: Any, struct: _StructType, value: Any, name: str) -> Any:
    return builder.load(_slot(context, builder, struct, value, name))


@extending.lower_setattr_generic(_StructType)
def _write_member(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    struct, given = signature.args
    value = context.cast(builder, arguments[1], given, struct.members[name])
    builder.store(value, _slot(context, builder, struct, arguments[0], name))


@extending.unbox(_StructType)
def _unbox_struct(struct: _StructType, instance: Any, c: Any) -> Any:
    address = read_field(c.builder, instance, AFTER_HEADER, c.pyapi.pyobj)
    return extending.NativeValue(c.pyapi.long_as_voidptr(address))
