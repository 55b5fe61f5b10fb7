"""Handing freed memory back to the system."""

import ctypes
import sys

# Under this many tokens, there is too little to be worth the page faults that follow.
_MANY_TOKENS = 200_000
_trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


def release_memory(n_tokens: int) -> None:
    """Return the gaps that a large vocabulary's arrays have left, which glibc would keep."""
    if _trim is not None and n_tokens > _MANY_TOKENS:
        _trim(0)
