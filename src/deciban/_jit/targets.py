"""Targets whose machine code runs on many processors of one family."""

from typing import NamedTuple


class Target(NamedTuple):
    """What LLVM compiles for. `features` are such as "+avx2,-avx512f"."""

    triple: str
    processor: str
    features: str

    def environment(self) -> dict[str, str]:
        """Return the variables that make a new process compile for this target."""
        return {"NUMBA_CPU_NAME": self.processor, "NUMBA_CPU_FEATURES": self.features}

    def runs_on(self, host: "Target") -> bool:
        """Tell whether a host has every feature that this target uses."""
        return set(filter(None, self.features.split(","))) <= set(host.features.split(","))


# The levels of the x86-64 ABI. The second is the least that NumPy runs on, and the third has AVX2.
_LEVEL_2 = "+cx16,+popcnt,+sahf,+sse3,+sse4.1,+sse4.2,+ssse3"
_LEVEL_3 = _LEVEL_2 + ",+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe,+xsave"


def portable_targets(host: Target) -> list[Target]:
    """List the targets of a host's family, fastest first."""
    is_x86 = host.triple.startswith("x86_64")
    levels = {"x86-64-v3": _LEVEL_3, "x86-64-v2": _LEVEL_2} if is_x86 else {"generic": ""}
    return [Target(host.triple, *level) for level in levels.items()]
