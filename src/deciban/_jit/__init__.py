"""The compiler layer: the only package that imports Numba or llvmlite, or knows CPython's layout.

A *kernel* is a compiled function that Python calls, and a *routine* one that only kernels call.
Their annotations are their signatures. They allocate nothing and check no indices, so whoever fills
a `Struct` answers for it. `vectors` has their explicit SIMD.
"""

from deciban._jit.intrinsics import address, pointer, prefetch, select, tail
from deciban._jit.kernels import Layout, compact, exact, generic, inline, kernel, routine, unchecked
from deciban._jit.memory import CACHE_LINE, PAGE, aligned, empty, scratch
from deciban._jit.objects import address_of
from deciban._jit.strings import NOT_STR, locate_strings
from deciban._jit.structs import Struct

__all__ = [
    "CACHE_LINE",
    "NOT_STR",
    "PAGE",
    "Layout",
    "Struct",
    "address",
    "address_of",
    "aligned",
    "compact",
    "empty",
    "exact",
    "generic",
    "inline",
    "kernel",
    "locate_strings",
    "pointer",
    "prefetch",
    "routine",
    "scratch",
    "select",
    "tail",
    "unchecked",
]
