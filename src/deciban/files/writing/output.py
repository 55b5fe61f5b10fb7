"""Where output goes: standard output, or a file that appears only once it is complete.

An output is of one kind: a format of rows such as "csv", or "html", "model" or "verifier".
"""

import codecs
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Literal

from deciban.files.sources import SUFFIXES
from deciban.storage.container import atomic_write, kind_of

_STANDARD_OUTPUT = (None, "-", "/dev/stdout")
_COMPRESSION: dict[str, tuple[Literal["gz", "xz", "bz2", "zst"], int]] = {
    ".gz": ("gz", 6),
    ".xz": ("xz", 1),
    ".bz2": ("bz2", 9),
    ".zst": ("zst", 3),
}
_PLAIN = ("text", "csv", "tsv", "jsonl")
_SAVED = ("model", "verifier")
ROW_FORMATS = (*_PLAIN, "parquet", "feather")
_KINDS = {suffix: kind for suffix, kind in SUFFIXES.items() if kind in ROW_FORMATS} | {
    ".json": "jsonl",
    ".html": "html",
    ".htm": "html",
    ".deciban": "model",
}
# Names that promise what no command writes. Any other name, such as "run.out", promises nothing.
_FOREIGN = {
    *(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers", ".docx", ".doc", ".odt", ".rtf"),
    *(".pptx", ".pdf", ".epub", ".md", ".tex", ".png", ".jpg", ".jpeg", ".gif", ".svg"),
    *(".zip", ".tar", ".tgz", ".7z", ".rar", ".lz4", ".lzma", ".zstd", ".gzip", ".bzip2"),
    *(".db", ".sqlite", ".sqlite3", ".duckdb", ".sql", ".orc", ".avro", ".h5", ".hdf5"),
    *(".pkl", ".pickle", ".joblib", ".npy", ".npz", ".onnx", ".rds", ".sav", ".dta"),
    *(".xml", ".yaml", ".yml", ".toml", ".py", ".ipynb", ".js", ".css"),
}
_SIGNATURES = {
    b"par1": "parquet",
    b"arrow1": "feather",
    b"<!doctype html": "html",
    b"<html": "html",
    b"%pdf-": "binary",
    codecs.BOM_UTF16_LE: "text",
    codecs.BOM_UTF16_BE: "text",
}
_TITLES = {
    "text": "plain text",
    "csv": "CSV",
    "tsv": "TSV",
    "jsonl": "JSON Lines",
    "parquet": "Parquet",
    "feather": "Feather",
    "html": "a web page",
    "model": "a model",
    "verifier": "a verifier",
}


@contextmanager
def open_output(name: str | None) -> Iterator[Any]:
    """Open a binary stream, compressed if the name asks for it."""
    if name in _STANDARD_OUTPUT:
        yield sys.stdout.buffer
        return
    path = Path(str(name))
    with ExitStack() as stack:
        if path.exists() and not path.is_file():  # a device or a named pipe
            stream: Any = stack.enter_context(open(path, "wb"))
        else:
            stream = stack.enter_context(atomic_write(path))
        if _is_compressed(path):
            from xopen import xopen

            method, level = _COMPRESSION[path.suffix.lower()]
            stream = stack.enter_context(xopen(stream, "wb", level, threads=0, format=method))
        yield stream


def write_text(name: str, text: str) -> None:
    """Write a page or other text as UTF-8."""
    with open_output(name) as stream:
        stream.write(text.encode("utf-8", "backslashreplace"))


def named_format(name: str | None) -> str | None:
    """Return the format of rows that a name asks for, if it asks for one."""
    kind = _KINDS.get(_suffix(Path(name or "-")))
    return kind if kind in ROW_FORMATS else None


def check_page(name: str | None, prints_json: bool) -> None:
    """Check that the page of ``--html`` has somewhere of its own to go."""
    if prints_json and name and name in _STANDARD_OUTPUT:
        raise ValueError(
            f"--json and --html {name} both write to standard output; name a file for --html"
        )
    check_destination(name, "html")


def check_destination(name: str | None, kind: str) -> None:
    """Fail before long work, not after it, if output of this kind cannot or must not go there."""
    if name in _STANDARD_OUTPUT:
        if name and kind in _SAVED:
            raise ValueError(f"a {kind} is written to a file, not to standard output; name one")
        return
    path = Path(str(name))
    if path.is_dir() or str(name).endswith(("/", os.sep)):
        raise ValueError(f"{name} is a folder; name a file to write")
    folder = path.resolve().parent
    if not folder.is_dir():
        raise ValueError(f"{name}: the folder {folder} does not exist; create it first")
    is_device = path.exists() and not path.is_file()
    if is_device and kind in _SAVED:
        raise ValueError(f"{name} is a device or a pipe; name a file for the {kind}")
    # A file is replaced by way of a draft beside it.
    needed = [path] * path.exists() + [folder] * (not is_device)
    if not all(os.access(place, os.W_OK) for place in needed):
        raise ValueError(f"{name}: no permission to write there")
    _check_name(path, kind)
    if path.is_file():
        _check_replaceable(path, kind)


def _is_compressed(path: Path) -> bool:
    return path.suffix.lower() in _COMPRESSION


def _suffix(path: Path) -> str:
    return (path.with_suffix("") if _is_compressed(path) else path).suffix.lower()


def _check_name(path: Path, kind: str) -> None:
    suffix = _suffix(path)
    own = "model" if kind in _SAVED else kind
    fitting = {own, "text"} if kind in _PLAIN else {own}
    if kind in _SAVED and _is_compressed(path):
        suffix = path.suffix
    elif _KINDS.get(suffix, own) in fitting and suffix not in {*_FOREIGN, *_COMPRESSION}:
        return
    usual = next(ending for ending, named in _KINDS.items() if named == own)
    raise ValueError(
        f"{path}: the output is {_TITLES[kind]}, which a name with {suffix} does not say; "
        f"end the name in {usual}"
    )


def _check_replaceable(path: Path, kind: str) -> None:
    held = _held_by(path)
    # Text has no signature, so it is of whatever kind its name says.
    is_named_alike = held == "text" and _suffix(path.resolve()) == _suffix(path) in _KINDS
    if held not in (None, "text" if kind in _PLAIN else kind) and not is_named_alike:
        raise ValueError(
            f"{path} holds {_TITLES.get(str(held), 'another kind of data')}, and the output is "
            f"{_TITLES[kind]}; choose another name, or delete the file first"
        )


def _held_by(path: Path) -> str | None:
    """Tell a file's kind by how it starts. An empty file has none."""
    with open(path, "rb") as file:
        start = file.read(4096)
    if start and _is_compressed(path):
        from xopen import xopen

        try:
            with xopen(path, "rb", threads=0, format=_COMPRESSION[path.suffix.lower()][0]) as file:
                start = file.read(4096)
        except Exception:  # each compressor has its own errors; the bytes as they stand decide
            pass
    if not start:
        return None
    opening = start.removeprefix(codecs.BOM_UTF8).lstrip().lower()
    signed = (kind for signature, kind in _SIGNATURES.items() if opening.startswith(signature))
    return kind_of(start) or next(signed, "binary" if b"\0" in start else "text")
