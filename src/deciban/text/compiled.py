"""How kernels are declared, compiled and cached.

A kernel is a Numba function that releases the GIL and allocates nothing. It is compiled once, for
the types in its annotations, and so is each routine that it calls.
"""

import contextlib
import copy
import functools
import logging
import pickle
import typing
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import llvmlite
import numba
import numpy as np
from numba.core import codegen, compiler, cpu_options, imputils, serialize
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing import templates
from numpy.typing import NDArray

from deciban.text import cache
from deciban.text.structs import Struct, address_of, check_array, element_of, numba_type

__all__ = ["Struct", "address_of"]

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
# Sums may be reordered, which lets loops be vectorised.
_FAST_MATH = {"reassoc", "nsz", "nnan"}
_owners: list[Any] = []  # machine code lives only as long as what made or loaded it


def kernel(function: _Function) -> _Function:
    """Compile a function that Python calls, on first use, and cache it where there is room to.

    An array must be contiguous and of its declared type, or None if that is declared. The result's
    ``unchecked()`` returns the compiled function itself.
    """
    function.compiled_as = _signature(function)  # type: ignore[attr-defined]
    hints = [hint for name, hint in function.__annotations__.items() if name != "return"]
    arrays = [(place, element_of(hint)) for place, hint in enumerate(hints) if element_of(hint)]

    @functools.cache
    def compiled() -> Callable[..., Any]:
        return _machine_code(function)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        for place, element in arrays:
            if arguments[place] is not None:
                check_array("a kernel's argument", arguments[place], element)
        return compiled()(*arguments)

    call.unchecked = compiled  # type: ignore[attr-defined]
    return typing.cast(_Function, call)


def routine(function: _Function, *attributes: str, fast_math: bool = True) -> _Function:
    """Let kernels call a function. To Python it stays as it is."""
    signature = _signature(function)
    function.compiled_as = signature, attributes, fast_math  # type: ignore[attr-defined]

    @functools.cache
    def compiled() -> Any:
        context, flags = _routine_context(), compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.no_rewrites = True  # They are for whole arrays, and only cost time.
        flags.nrt, flags.error_model = False, "numpy"
        flags.fastmath = cpu_options.FastMathOptions(_FAST_MATH if fast_math else False)
        library = _Unfinished(context.codegen(), function.__name__)
        library.attributes = attributes
        shape = signature.args, signature.return_type
        return compiler.compile_extra(
            context.typing_context, context, function, *shape, flags, {}, library
        )

    template = templates.make_concrete_template(function.__name__, function, [signature])
    templates.infer_global(function, numba.types.Function(template))

    @imputils.lower_builtin(function, *signature.args)
    def call(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        result = compiled()
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, arguments)

    return function


def inline(function: _Function) -> _Function:
    """Declare a small `routine` that is compiled into each of its callers."""
    return routine(function, "alwaysinline")


def compact(function: _Function) -> _Function:
    """Declare a `routine` that is neither unrolled nor inlined.

    That suits one that is seldom needed, and one whose loops are short and of no steady length,
    since unrolling gives each of those a second branch to mispredict.
    """
    return routine(function, "noinline", "optsize")


def exact(function: _Function) -> _Function:
    """Declare a `routine` whose floating-point operations must keep their order."""
    return routine(function, fast_math=False)


class _Unfinished(codegen.JITCodeLibrary):
    """Holds a routine's code for linking.

    Numba's own library optimises it and makes machine code, and does both again at every level of
    calls. Leaving that to the kernel halves the wait on the first run.
    """

    attributes: tuple[str, ...] = ()

    def add_ir_module(self, module: Any) -> None:
        for defined in filter(lambda each: not each.is_declaration, module.functions):
            for attribute in self.attributes:
                defined.attributes.add(attribute)
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@functools.cache
def _routine_context() -> Any:
    """Return a copy of Numba's context that remembers which overload each call resolves to.

    Numba searches anew for every ``+``, several times over, which is a seventh of the first run.
    """
    target = numba.core.registry.cpu_target.target_context
    types = copy.copy(target.typing_context)
    resolve = types.resolve_function_type
    remembered = functools.cache(lambda callee, given: resolve(callee, given, {}))

    def resolve_once(callee: Any, given: Any, named: Any) -> Any:
        return resolve(callee, given, named) if named else remembered(callee, tuple(given))

    types.resolve_function_type = resolve_once
    return target.subtarget(typing_context=types)


def _signature(function: Callable[..., Any]) -> Any:
    *arguments, result = map(numba_type, function.__annotations__.values())
    return result(*arguments)


@global_compiler_lock
def _machine_code(function: Callable[..., Any]) -> Callable[..., Any]:
    """Load a kernel from the cache, or else compile it and put it there."""
    context = numba.core.registry.cpu_target.target_context
    target = numba.__version__, llvmlite.__version__, context.codegen().magic_tuple()
    name = cache.entry_name(function, target)
    if stored := cache.read_entry(name):
        # Numba's own way in would first import its whole compiler and SciPy.
        _owners.append(compiler.CompileResult._rebuild(context, *pickle.loads(stored)))
        return _owners[-1].entry_point
    _say("deciban is compiling its inner loops for this machine, which takes a few seconds.")
    arguments = _signature(function).args
    with _jit_enabled():
        options = {"_nrt": False, "no_cfunc_wrapper": True, "fastmath": _FAST_MATH}
        dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
        entry_point = dispatcher.compile(arguments)
    _owners.append(dispatcher)
    if not cache.write_entry(name, serialize.dumps(dispatcher.overloads[arguments]._reduce())):
        _say("deciban cannot keep the result. Set NUMBA_CACHE_DIR to a writable folder with room.")
    return entry_point


@contextlib.contextmanager
def _jit_enabled() -> Iterator[None]:
    """Kernels work on addresses and cannot run as Python, whatever NUMBA_DISABLE_JIT asks."""
    asked, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, False
    try:
        yield
    finally:
        numba.config.DISABLE_JIT = asked


@functools.cache
def _say(message: str) -> None:
    logging.getLogger("deciban").warning(message)
