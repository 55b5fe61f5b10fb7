"""Calling Numba. Its private hooks are all here, each with a test and a plain path without it."""

import contextlib
import copy
import functools
import logging
import operator
import pickle
from collections.abc import Callable, Iterator
from typing import Any

import llvmlite.binding
import numba
from numba.core.compiler_lock import global_compiler_lock

from deciban._jit import cache
from deciban._jit.targets import Target, portable_targets

# Sums may be reordered, which lets loops be vectorised.
_FAST_MATH = {"reassoc", "nsz", "nnan"}

_owners: list[Any] = []  # machine code lives only as long as what made or loaded it


def _numba_has(*paths: str) -> bool:
    try:
        operator.attrgetter(*paths)(numba.core)
    except AttributeError:
        return False
    return True


#: Which short cuts this Numba allows.
HOOKS = {
    # Without its runtime, Numba loads a kernel without first compiling that runtime.
    "no_runtime": _numba_has("cpu.CPUTargetOptions._nrt"),
    # Numba's own way to load machine code first imports its whole compiler and SciPy.
    "own_cache": _numba_has(
        "compiler.CompileResult._reduce",
        "compiler.CompileResult._rebuild",
        "codegen.JITCPUCodegen.magic_tuple",
        "serialize.dumps",
    ),
    # Numba optimises a routine and makes machine code for it at every level of calls. Leaving that
    # to the kernel halves the wait on the first run.
    "late_optimizing": _numba_has(
        "compiler.compile_extra",
        "cpu_options.FastMathOptions",
        *(f"compiler.Flags.{flag}" for flag in ("no_compile", "no_rewrites", "nrt")),
        "codegen.JITCodeLibrary._optimize_functions",
        "codegen.JITCodeLibrary._optimize_final_module",
        "codegen.JITCodeLibrary._finalize_final_module",
    ),
    # Numba searches anew for the overload of every ``+``, which is a seventh of the first run.
    "remembered_overloads": _numba_has(
        "typing.Context.resolve_function_type", "base.BaseContext.subtarget"
    ),
}


@global_compiler_lock
def compile_kernel(function: Any, signature: Any, holds_gil: bool) -> Callable[..., Any]:
    """Load a kernel from the cache, or else compile it and put it there."""
    if not HOOKS["own_cache"]:
        (function.__qualname__,) = cache.entry_names(function, None)
        return _compile(function, signature, nogil=not holds_gil, numbas_cache=True).entry_point
    host = host_target()
    names = _entry_names(function, host, *(t for t in portable_targets(host) if t.runs_on(host)))
    if stored := next(filter(None, map(cache.read_entry, names)), None):
        _owners.append(
            numba.core.compiler.CompileResult._rebuild(_context(), *pickle.loads(stored))
        )
        return _owners[-1].entry_point
    _say("deciban is compiling its inner loops for this machine, which takes a few seconds.")
    result = _compile(function, signature, nogil=not holds_gil)
    if not cache.write_entry(names[0], _serialized(result)):
        _say("deciban cannot keep the result. Set NUMBA_CACHE_DIR to a writable folder with room.")
    return result.entry_point


@global_compiler_lock
def share_kernel(function: Any, signature: Any, holds_gil: bool) -> None:
    """Put a kernel's code for this process's very target where every user finds it."""
    (name,) = _entry_names(function, host_target())
    code = cache.read_entry(name) or _serialized(_compile(function, signature, nogil=not holds_gil))
    if not cache.write_entry(name, code, is_shared=True):
        raise OSError(f"cannot write to {cache.shared_folders()[0]}")


def host_target() -> Target:
    """Return what this process compiles for."""
    if not HOOKS["own_cache"]:
        raise ImportError(f"Numba {numba.__version__} cannot compile for other processors")
    return Target(*_context().codegen().magic_tuple())


def _entry_names(function: Any, *targets: Target) -> list[str]:
    versions = numba.__version__, llvmlite.__version__
    return cache.entry_names(function, *((*versions, *target) for target in targets))


def _serialized(result: Any) -> bytes:
    """Numba also keeps the bitcode, for other kernels to inline, and parses it at every load.

    Nothing inlines a kernel, so a stub that only names its entry point stands in.
    """
    (name, kind, (machine_code, _)), *rest = result._reduce()
    stub = f'define void @"{result.fndesc.llvm_cpython_wrapper_name}"() {{ ret void }}'
    library = name, kind, (machine_code, llvmlite.binding.parse_assembly(stub).as_bitcode())
    return numba.core.serialize.dumps((library, *rest))


def compile_routine(
    function: Any, signature: Any, attributes: tuple[str, ...], fast_math: bool
) -> Any:
    """Return Numba's result for a routine. LLVM's `attributes` are hints, which may go unheeded."""
    if not HOOKS["late_optimizing"]:
        return _compile(function, signature, fastmath=fast_math and _FAST_MATH)
    context, flags = _remembering_context(), numba.core.compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.no_rewrites = True  # They are for whole arrays, and only cost time.
    flags.nrt, flags.error_model = False, "numpy"
    flags.fastmath = numba.core.cpu_options.FastMathOptions(fast_math and _FAST_MATH)
    library = _unoptimized_library()(context.codegen(), function.__name__)
    library.attributes = attributes
    shape = signature.args, signature.return_type
    return numba.core.compiler.compile_extra(
        context.typing_context, context, function, *shape, flags, {}, library
    )


def _compile(function: Any, signature: Any, numbas_cache: bool = False, **options: Any) -> Any:
    options = {"fastmath": _FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True} | options
    options |= {"_nrt": False} if HOOKS["no_runtime"] else {}
    with _jit_enabled():
        dispatcher = numba.njit(**options)(function)
        if numbas_cache:
            with contextlib.suppress(RuntimeError):  # No folder can be written.
                dispatcher.enable_caching()
        dispatcher.compile(signature)
    _owners.append(dispatcher)
    return dispatcher.overloads[signature.args]


@contextlib.contextmanager
def _jit_enabled() -> Iterator[None]:
    """Kernels work on addresses and cannot run as Python, whatever NUMBA_DISABLE_JIT asks."""
    asked, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, False
    try:
        yield
    finally:
        numba.config.DISABLE_JIT = asked


def _context() -> Any:
    return numba.core.registry.cpu_target.target_context


@functools.cache
def _remembering_context() -> Any:
    if not HOOKS["remembered_overloads"]:
        return _context()
    types = copy.copy(_context().typing_context)
    resolve = types.resolve_function_type
    remembered = functools.cache(lambda callee, given: resolve(callee, given, {}))

    def resolve_once(callee: Any, given: Any, named: Any) -> Any:
        return resolve(callee, given, named) if named else remembered(callee, tuple(given))

    types.resolve_function_type = resolve_once
    return _context().subtarget(typing_context=types)


@functools.cache
def _unoptimized_library() -> Any:
    class Library(numba.core.codegen.JITCodeLibrary):
        """Holds a routine's code for linking, and does nothing to it."""

        attributes: tuple[str, ...] = ()

        def add_ir_module(self, module: Any) -> None:
            for defined in filter(lambda each: not each.is_declaration, module.functions):
                for attribute in self.attributes:
                    defined.attributes.add(attribute)
            super().add_ir_module(module)

        def _optimize_functions(self, module: Any) -> None:
            module.data_layout = str(self.codegen.target_data)

        def _optimize_final_module(self) -> None:
            pass

        def _finalize_final_module(self) -> None:
            self._finalized = True

    return Library


@functools.cache
def _say(message: str) -> None:
    logging.getLogger("deciban").warning(message)
