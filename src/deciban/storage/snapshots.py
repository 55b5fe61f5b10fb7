"""Large arrays that processes share, and that take memory only where they are read.

A process that maps a file dies if the file is cut short, and a user's file may be. So what gets
mapped is a read-only snapshot in the user's cache folder, which nothing writes to once it has its
name. Deleting it is harmless. Wherever a snapshot cannot be had, the caller keeps a private copy.

`deciban compile` shares one among all users, beside the kernels. Its name goes by content alone,
since a file has another inode and other times in each container that is made from an image.
"""

import contextlib
import itertools
import mmap
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from deciban._jit.cache import shared_folders
from deciban.arrays import Bytes

if sys.platform != "win32":
    import fcntl

#: Whether this system lets a mapped file be deleted.
IS_SUPPORTED = sys.platform != "win32"

# Arrays start on huge pages of their own, so that reading one maps none of the next.
_HUGE_PAGE = 1 << 21
# A snapshot's time of modification, which any write would change.
_SEAL = 1_000_000_000
_MAX_KEPT = 4
_SHARED = "shared-snapshot"


def find(content: str, state: str, sizes: Sequence[int]) -> list[Bytes] | None:
    """Map the arrays of a snapshot, if it is there and is as it was written.

    `content` names what a file says that it holds, and `state` the file as it is now.
    """
    for folder in shared_folders():
        if arrays := _mapped(folder / _SHARED / content, sizes, owner=None):
            return arrays
    return _mapped(_folder() / f"{content}-{state}", sizes, os.geteuid())


def keep(content: str, state: str, arrays: Sequence[Bytes]) -> None:
    """Write a snapshot of arrays that have been checked, if there is a place and room for it."""
    with contextlib.suppress(OSError):
        (folder := _folder()).mkdir(0o700, parents=True, exist_ok=True)
        _prune(folder)
        _write(folder / f"{content}-{state}", arrays, 0o400)


def share(content: str, arrays: Sequence[Bytes]) -> None:
    """Write the one snapshot that every user finds, of arrays that have been checked."""
    (folder := shared_folders()[0] / _SHARED).mkdir(parents=True, exist_ok=True)
    for earlier in folder.iterdir():
        earlier.unlink()
    _write(folder / content, arrays, 0o444)


def _mapped(path: Path, sizes: Sequence[int], owner: int | None) -> list[Bytes] | None:
    *starts, end = _starts(sizes)
    with contextlib.suppress(OSError), open(path, "rb") as file:
        status = os.fstat(file.fileno())
        if (status.st_size, status.st_mtime) != (end, _SEAL) or owner not in (None, status.st_uid):
            path.unlink()
            return None
        # The lock lasts as long as the map, and tells `_prune` that the snapshot is in use.
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        mapped = mmap.mmap(file.fileno(), end, access=mmap.ACCESS_READ)
        with contextlib.suppress(OSError, AttributeError):  # not every system has huge pages
            mapped.madvise(mmap.MADV_HUGEPAGE)
        with contextlib.suppress(OSError):  # the folder may have become read-only
            os.utime(file.fileno(), (time.time(), _SEAL))
        return [
            np.frombuffer(mapped, np.uint8, *place) for place in zip(sizes, starts, strict=True)
        ]
    return None


def _write(path: Path, arrays: Sequence[Bytes], mode: int) -> None:
    with tempfile.NamedTemporaryFile(dir=path.parent, buffering=_HUGE_PAGE) as draft:
        for array in arrays:  # whole huge pages at a time, so that they are cached as such
            whole = len(array) // _HUGE_PAGE * _HUGE_PAGE
            draft.write(array[:whole].data)
            draft.write(np.pad(array[whole:], (0, -len(array) % _HUGE_PAGE)).data)
        draft.flush()
        os.chmod(draft.name, mode)
        os.utime(draft.name, (time.time(), _SEAL))
        os.fsync(draft.fileno())
        # Unlike a rename, this lets the first of several processes win, so all map one file.
        os.link(draft.name, path)


def _folder() -> Path:
    import platformdirs  # which small models need not wait for

    return platformdirs.user_cache_path("deciban") / "snapshots"


def _starts(sizes: Sequence[int]) -> list[int]:
    return [0, *itertools.accumulate(size + -size % _HUGE_PAGE for size in sizes)]


def _prune(folder: Path) -> None:
    """Make room for one more, by deleting the least recently loaded that are not in use."""
    with contextlib.suppress(FileNotFoundError):  # another process is pruning
        newest_first = sorted(folder.iterdir(), key=lambda path: -path.stat().st_atime)
        for path in newest_first[_MAX_KEPT - 1 :]:
            with contextlib.suppress(OSError), open(path, "rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                path.unlink()
