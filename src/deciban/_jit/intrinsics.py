"""The few operations that kernels need and Numba's Python does not offer."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from deciban._jit.objects import Pointer

_I8, _I32, _I64 = (ir.IntType(bits) for bits in (8, 32, 64))
_ADDRESS = _I8.as_pointer()


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Define an operation by a function from its arguments' types to a signature and its code."""
    return extending.intrinsic(prefer_literal=True)(definition)


def _call(builder: Any, name: str, returns: Any, *arguments: Any) -> Any:
    declared = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, declared, name), arguments)


@intrinsic
def pointer(typing: Any, address: Any, element: Any) -> Any:
    """View the memory at an address as an array of a NumPy scalar type."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return Pointer(element.instance_type)(types.int64, element), generate


@intrinsic
def address(typing: Any, array: Any, index: Any) -> Any:
    """Return the address of ``array[index]``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(builder.gep(arguments[0], [arguments[1]]), _I64)

    return types.int64(array, types.int64), generate


@intrinsic
def tail(typing: Any, array: Any, index: Any) -> Any:
    """Return ``array[index:]``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.gep(arguments[0], [arguments[1]])

    return array(array, types.int64), generate


@intrinsic
def prefetch(typing: Any, place: Any) -> Any:
    """Start to bring the memory at an address into the cache. Any address is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target = builder.inttoptr(arguments[0], _ADDRESS)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), target, _I32(0), _I32(3), _I32(1))

    return types.void(types.int64), generate


@intrinsic
def select(typing: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """Choose between two integers without a branch, where a branch could not be predicted."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), generate
