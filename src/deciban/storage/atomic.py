"""Writing files so that a failure never costs the ones that were there."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
_unfinished: set["Drafts"] = set()


class Drafts:
    """Files that replace their targets at the end of a ``with`` block, if it ends well."""

    def __init__(self) -> None:
        self._targets: dict[Path, tuple[Path, str]] = {}
        self._folders: list[Path] = []

    def __enter__(self) -> "Drafts":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if not failure:
                for draft, (target, name) in self._targets.items():
                    with _named(name, draft):
                        os.replace(draft, target)
                self._folders.clear()
        finally:
            self.discard()

    def make_folder(self, folder: Path) -> None:
        """Make a folder and those above it, which are removed again with the drafts."""
        _unfinished.add(self)
        for place in [*reversed(folder.parents), folder]:
            if not place.is_dir():
                self._folders.append(place)
                place.mkdir(exist_ok=True)

    @contextlib.contextmanager
    def open(self, path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
        """Write the draft of a file, beside it, and see it onto the disk."""
        target = Path(os.path.realpath(path))
        if not target.parent.is_dir():
            raise FileNotFoundError(f"cannot write {path}: there is no folder {target.parent}")
        if target.exists() and not target.is_file():
            raise OSError(f"cannot write {path}: it is a folder or a device, not a file")
        draft = target.with_name(f".{target.name[:50]}.{os.urandom(4).hex()}.tmp")
        _unfinished.add(self)
        self._targets[draft] = target, os.fspath(path)
        with _named(os.fspath(path), draft), open(draft, "xb") as file:
            if target.exists():
                os.chmod(draft, stat.S_IMODE(target.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())

    def discard(self) -> None:
        """Delete whatever has not been finished."""
        for remove in [d.unlink for d in self._targets] + [f.rmdir for f in self._folders[::-1]]:
            with contextlib.suppress(OSError):  # it is gone, or could never be made
                remove()
        _unfinished.discard(self)


@contextlib.contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Write a file that replaces `path` only once it is whole and on disk."""
    with Drafts() as drafts, drafts.open(path) as file:
        yield file


def discard_drafts() -> None:
    """Delete all unfinished files, for a process that is about to end."""
    for drafts in list(_unfinished):
        drafts.discard()


@contextlib.contextmanager
def _named(name: str, draft: Path) -> Iterator[None]:
    """Have errors name the file that the user knows."""
    try:
        yield
    except OSError as error:
        if error.errno in _NO_ROOM or error.filename == str(draft):
            raise OSError(error.errno, error.strerror, name) from None
        raise
