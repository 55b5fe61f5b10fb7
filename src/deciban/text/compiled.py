"""How kernels are declared, cached and handed their data.

A kernel is a Numba function that releases the GIL and allocates nothing. Its arrays come in a
`Struct`, which costs one pointer to pass however many arrays it holds. Kernels do not check
indices: whoever fills a struct answers for them.
"""

import contextlib
import functools
import logging
import operator
import typing
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import imputils
from numba.core.typing.templates import AttributeTemplate
from numpy.typing import NDArray

from deciban.text.intrinsics import Pointer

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

_Function = TypeVar("_Function", bound=Callable[..., Any])
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean, np.uint64: types.uint64}
_dispatchers: list[Any] = []  # machine code lives only as long as its dispatcher
_OPTIONS = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "fastmath": {"reassoc", "nsz", "nnan"},
}


def kernel(function: _Function) -> _Function:
    """Compile a function that Python calls, on first use, and cache it where there is room to.

    An argument declared as an array must be a contiguous one of that type, or None.
    """
    # Numba would miss an edit to a callee in another file, so the cache's name covers them all.
    function.__qualname__ += f"_{_source_stamp()}"
    hints = _argument_hints(function)
    arrays = [(place, _element(hint)) for place, hint in enumerate(hints) if _element(hint)]

    @functools.cache
    def compiled() -> Callable[..., Any]:
        return _cached_dispatcher(function).compile(tuple(map(_numba_type, hints)))

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        for place, element in arrays:
            if arguments[place] is not None:
                _check_array(f"argument {place} of {function.__name__}", arguments[place], element)
        return compiled()(*arguments)

    call.unchecked = compiled  # type: ignore[attr-defined]
    return typing.cast(_Function, call)


def _cached_dispatcher(function: Callable[..., Any]) -> Any:
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    _dispatchers.append(dispatcher)
    try:
        dispatcher.enable_caching()
    except RuntimeError:
        remedy = "Set NUMBA_CACHE_DIR to a writable folder to keep the result."
    else:
        remedy = "Later runs reuse the result."
        # A full disk should cost the next run its head start, and not cost this run its answer.
        cache = dispatcher._cache
        cache.save_overload = _ignoring_disk()(cache.save_overload)
    _announce_compiling(dispatcher, remedy)
    return dispatcher


def _argument_hints(function: Callable[..., Any]) -> list[Any]:
    return [hint for name, hint in function.__annotations__.items() if name != "return"]


def _check_array(name: str, array: NDArray[Any], element: Any) -> None:
    if array.dtype != element or not array.flags.c_contiguous:
        raise TypeError(f"{name} must be a contiguous array of {element.__name__}")


def routine(function: _Function, **options: Any) -> _Function:
    """Compile a function that only kernels call, once, for the types that it declares."""
    dispatcher = numba.njit(no_cpython_wrapper=True, **_OPTIONS | options)(function)
    declared, resolve = (
        tuple(map(_numba_type, _argument_hints(function))),
        dispatcher.get_call_template,
    )
    # Left alone, Numba compiles again for every constant and integer width that a caller passes.
    dispatcher.get_call_template = lambda arguments, keywords: resolve(declared, {})
    return dispatcher


def inline(function: _Function) -> _Function:
    """Compile a small `routine` into each of its callers."""
    return routine(function, forceinline=True)


def exact(function: _Function) -> _Function:
    """Compile a `routine` whose floating-point operations must keep their order."""
    return routine(function, fastmath=False)


@contextlib.contextmanager
def _ignoring_disk() -> Iterator[None]:
    with contextlib.suppress(OSError):
        yield


@functools.cache
def _source_stamp() -> str:
    package = Path(__file__).parent.parent
    stamp = 0
    for path in sorted([*package.glob("text/*.py"), *package.glob("model/kernels/*.py")]):
        stamp = zlib.crc32(path.read_bytes(), stamp)
    return f"{stamp:08x}"


def _announce_compiling(dispatcher: Any, remedy: str) -> None:
    """Explain the pause the first time that the cache has no answer."""
    compile_afresh = dispatcher._compiler.compile

    def compile_aloud(*signature: Any) -> Any:
        _announce(remedy)
        return compile_afresh(*signature)

    dispatcher._compiler.compile = compile_aloud


@functools.cache
def _announce(remedy: str) -> None:
    logging.getLogger("deciban").warning(
        "deciban is compiling its inner loops for this machine, which takes a few seconds. %s",
        remedy,
    )


class Struct:
    """Arrays, numbers and other structs that a kernel reads and writes by name.

    Subclasses declare fields by annotation. A field that is never set is zero.
    """

    _numba_type_: ClassVar["_StructType"]
    _fields: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        cls._fields = dict(cls.__annotations__)
        members = tuple((name, _numba_type(hint)) for name, hint in cls._fields.items())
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

    def __reduce__(self) -> Any:
        raise TypeError("a struct holds addresses, which mean nothing to another process")


def address_of(array: NDArray[Any]) -> int:
    """Return where an array's data start in memory."""
    return array.__array_interface__["data"][0]


def _number_field(slot: int, name: str, hint: Any) -> property:
    slots = operator.attrgetter(f"_{hint.__name__}")

    def write(self: Struct, value: Any) -> None:
        slots(self)[slot] = hint(value)

    return property(lambda self: slots(self)[slot], write)


def _reference_field(slot: int, name: str, hint: Any) -> property:
    element = _element(hint)

    def write(self: Struct, value: Any) -> None:
        if element is None:
            self._int[slot] = value._address
        else:
            _check_array(name, value, element)
            self._int[slot] = address_of(value)
        setattr(self, f"_held_{name}", value)

    return property(operator.attrgetter(f"_held_{name}"), write)


def _element(hint: Any) -> Any:
    """Return the scalar type of an array annotation, or None for another kind."""
    arguments = typing.get_args(hint)
    if not arguments:
        return None
    return (typing.get_args(arguments[-1]) or arguments)[0]


def _numba_type(hint: Any) -> Any:
    if hint in _SCALARS:
        return _SCALARS[hint]
    element = _element(hint)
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
    address = c.pyapi.object_getattr_string(instance, "_address")
    pointer = c.pyapi.long_as_voidptr(address)
    c.pyapi.decref(address)
    return extending.NativeValue(pointer)
