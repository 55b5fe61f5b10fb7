"""Where each record of a web archive starts and ends, and whether it is whole.

FastWARC's own iterator returns a record that is cut short or of the wrong length as if it were
sound, and cannot go on after one. So it is handed only records that were measured here.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from deciban.files.compression import GZIP_START, Gap, decompressed, gzip_members

_START = re.compile(rb"WARC/1\.\d\r\n")
_START_BYTES = len(b"WARC/1.0\r\n")
_LENGTH = re.compile(rb"\nContent-Length:[ \t]*(\d{1,18})[ \t]*\r", re.IGNORECASE)
# Not every crawler writes the two line ends that the standard asks for.
_END = re.compile(rb"\r\n\r\n|[\r\n]*(WARC/|\Z)")
_BLANK = re.compile(rb"[\r\n]*")
_HEADER_BYTES = 1 << 15


class Record(NamedTuple):
    """A record as written, or only its start if it is over the limit, and its content's size."""

    data: bytes
    size: int


def archive_chunks(stream: Any, start: bytes, size: int) -> Iterator[Any]:
    """Decompress an archive. Crawlers give each record a gzip member, so damage costs only that."""
    return (
        gzip_members(stream) if start.startswith(GZIP_START) else decompressed(stream, start, size)
    )


def records(chunks: Iterator[bytes | Gap], limit: int) -> Iterator[Record | Gap]:
    """Yield each record, and one `Gap` for each stretch that is not one."""
    while True:
        stretch = _Stretch(chunks)
        for found in stretch.records(limit):
            # The record that runs into a gap is part of it.
            if not (isinstance(found, Gap) and stretch.gap and not stretch.find_next()):
                yield found
        if not stretch.gap:
            return
        yield stretch.gap


class _Stretch:
    """The bytes up to the next gap in the chunks, or their end."""

    def __init__(self, chunks: Iterator[bytes | Gap]) -> None:
        self._chunks, self._data = chunks, bytearray()
        self.gap: Gap | None = None

    def records(self, limit: int) -> Iterator[Record | Gap]:
        data = self._data
        while self._has(1):
            if data[0] in b"\r\n":
                del data[: _BLANK.match(data).end()]  # type: ignore[union-attr]
                continue
            found = self._take(limit)
            if isinstance(found, Gap):
                del data[:1]
                self.find_next()
            yield found

    def find_next(self) -> bool:
        """Drop all that is before the start of a record, and say whether there is one."""
        while not (start := _START.search(self._data)):
            del self._data[:-_START_BYTES]
            if not self._has(len(self._data) + 1):
                self._data.clear()
                return False
        del self._data[: start.start()]
        return True

    def _has(self, size: int) -> bool:
        while len(self._data) < size:
            chunk = None if self.gap else next(self._chunks, None)
            if not isinstance(chunk, bytes):
                self.gap = self.gap or chunk
                return False
            self._data += chunk
        return True

    def _take(self, limit: int) -> Record | Gap:
        data = self._data
        if not (self._has(_START_BYTES) and _START.match(data)):
            return Gap(f"expected WARC/1.0 or WARC/1.1, found {bytes(data[:20])!r}")
        while (body := data.find(b"\r\n\r\n", 0, _HEADER_BYTES) + 4) < 4:
            if len(data) >= _HEADER_BYTES or not self._has(len(data) + 1):
                return Gap("its header never ends")
        length = _LENGTH.search(data, 0, body)
        if not length or _START.search(data, 1, body):
            return Gap("its header is cut short or has no Content-Length")
        size = int(length[1])
        end, start = body + size, b""
        if size > limit:  # such as a film, which must not be held
            self._has(body + _HEADER_BYTES)
            start = bytes(data[: body + _HEADER_BYTES])
            while len(data) < end:
                end -= len(data)
                data.clear()
                if not self._has(1):
                    break
        self._has(end + 4)
        if not data.startswith(b"\r\n\r\n", end):
            self._has(end + _START_BYTES)
            if len(data) < end or not _END.match(data, end):
                return Gap(f"it does not end after the {size:,} bytes that it claims")
        record = Record(start or bytes(memoryview(data)[:end]), size)
        del data[:end]
        return record
