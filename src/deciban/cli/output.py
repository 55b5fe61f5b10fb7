"""Where output goes: standard output, or a file that appears only once it is complete."""

import gzip
import lzma
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from deciban.model.container import atomic_write


@contextmanager
def open_output(name: str | None) -> Iterator[Any]:
    """Open a binary stream, compressed if the name asks for it."""
    if name in (None, "-"):
        yield sys.stdout.buffer
        return
    path = Path(str(name))
    with ExitStack() as stack:
        if path.exists() and not path.is_file():  # a device or a named pipe
            stream: Any = stack.enter_context(open(path, "wb"))
        else:
            stream = stack.enter_context(atomic_write(path))
        if path.suffix.lower() == ".gz":
            stream = stack.enter_context(gzip.GzipFile("", "wb", 6, stream, mtime=0))
        elif path.suffix.lower() == ".xz":
            stream = stack.enter_context(lzma.open(stream, "wb", preset=1))
        yield stream


def write_text(name: str, text: str) -> None:
    """Write a page or other text as UTF-8."""
    with open_output(name) as stream:
        stream.write(text.encode("utf-8", "backslashreplace"))


def check_page(name: str | None, prints_json: bool) -> None:
    """Check that the page of ``--html`` has somewhere of its own to go."""
    if prints_json and name == "-":
        raise ValueError(
            "--json and --html - both write to standard output; name a file for --html"
        )
    check_destination(name)


def check_destination(name: str | None) -> None:
    """Fail before long work, not after it, if the output has nowhere to go."""
    if name in (None, "-"):
        return
    path = Path(str(name))
    if path.is_dir():
        raise ValueError(f"{name} is a folder; name a file to write")
    folder = path.resolve().parent
    if not folder.is_dir():
        raise ValueError(f"{name}: the folder {folder} does not exist; create it first")
    if not os.access(path if path.exists() else folder, os.W_OK):
        raise ValueError(f"{name}: no permission to write there")
