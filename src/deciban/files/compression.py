"""gzip, bzip2, xz and zstd, read to the last byte or not at all."""

import bz2
import gzip
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError)

# Large dumps are made with `zstd --long=31`, which is past the library's default window.
_WINDOW = zstd.DecompressionParameter.window_log_max
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2.BZ2Decompressor,
    rb"\xfd7zXZ\0": partial(lzma.LZMADecompressor, lzma.FORMAT_XZ),
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": partial(
        zstd.ZstdDecompressor, options={_WINDOW: _WINDOW.bounds()[1]}
    ),
}


def decompressed(stream: Any, start: bytes, size: int) -> Iterator[bytes]:
    """Yield chunks of up to `size` bytes from a stream whose first bytes are `start`.

    Going by content lets standard input be compressed too.
    """
    if start.startswith(b"\x1f\x8b"):
        return iter(partial(gzip.open(stream).read, size), b"")
    for signature, decompressor in _DECOMPRESSORS.items():
        if re.match(signature, start):
            return _every_stream(stream, decompressor, size)
    return iter(partial(stream.read1, size), b"")


def _every_stream(file: Any, new_decompressor: Callable[[], Any], size: int) -> Iterator[bytes]:
    """The libraries' own `open` takes padding or a damaged later stream for the end of the file."""
    decompressor = None
    while data := file.read1(size):
        while data := data if decompressor else data.lstrip(b"\0"):
            decompressor = decompressor or new_decompressor()
            while not decompressor.eof and (data or not decompressor.needs_input):
                if chunk := decompressor.decompress(data, size):
                    yield chunk
                data = b""
            if decompressor.eof:
                data, decompressor = decompressor.unused_data, None
    if decompressor:
        raise EOFError("the file ends in the middle of a stream")
