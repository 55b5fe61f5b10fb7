"""Writing a file so that a failure never costs the one that was there."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
_drafts: set[Path] = set()


@contextlib.contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Write a file that replaces `path` only once it is whole and on disk."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {target.parent}")
    if target.exists() and not target.is_file():
        raise OSError(f"cannot write {path}: it is a folder or a device, not a file")
    draft = target.with_name(f".{target.name[:50]}.{os.urandom(4).hex()}.tmp")
    _drafts.add(draft)
    try:
        with open(draft, "xb") as file:
            if target.exists():
                os.chmod(draft, stat.S_IMODE(target.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.errno in _NO_ROOM or error.filename == str(draft):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        _discard(draft)


def discard_drafts() -> None:
    """Delete the unfinished files of `atomic_write`, for a process that is about to end."""
    for draft in list(_drafts):
        _discard(draft)


def _discard(draft: Path) -> None:
    with contextlib.suppress(OSError):  # it is gone, or could never be made
        draft.unlink()
    _drafts.discard(draft)
