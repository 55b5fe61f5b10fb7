"""Kernels that cut texts into *units*, words or characters, and give each a 64-bit key."""

import threading
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from deciban.text.alphabet import (
    BLANK,
    CUT,
    GAP,
    MAX_EXPANSION,
    SHIFT,
    WANTS,
    WANTS_SHIFT,
    Alphabet,
)
from deciban.text.compiled import (
    Bytes,
    Int32s,
    Int64s,
    Keys,
    Struct,
    compact,
    inline,
    kernel,
    routine,
)
from deciban.text.intrinsics import prefetch, tail
from deciban.text.noise import strip_noise
from deciban.text.normalize import decode, normalize
from deciban.text.vectors import (
    BIT_POSITIONS,
    bits,
    convert,
    count_bits,
    load,
    ramp,
    reinterpret,
    store,
    total,
    where,
)

#: The longest text scanned at once. Longer ones go through a `TokenStream` in pieces.
PIECE = 65_536
#: A longer run of letters is not a word, and yields no token.
MAX_TOKEN = 256
#: The most texts that one call of `scan_texts` takes.
MAX_TEXTS = 4096

WORDS, CHARACTERS, CHARACTERS_WITHOUT_SPACES = range(3)
_STRIDE, _BYTE, _PADDING = 16, 8, 64
_CAPACITY = (MAX_EXPANSION + 1) * PIECE + 2 * _PADDING
_GOLDEN, _SCRAMBLER = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)
_HALF, _LOW = np.uint64(32), 0xFFFFFFFF


@inline
def extend(key: np.uint64, unit: np.uint64) -> np.uint64:
    """Return the key of an n-gram with one more unit on its *left*. The empty n-gram is 0.

    Saved models hold these keys, so this function and `MULTIPLIERS` can never change.
    """
    mixed = (key + unit) * _GOLDEN
    mixed = (mixed ^ mixed >> _HALF) * _SCRAMBLER
    return mixed ^ mixed >> _HALF


#: The same arithmetic, on arrays outside a kernel.
extend_keys = cast(Callable[[Any, Any], Keys], extend)

#: The key of a word is the sum of its code points, each times the multiplier for its position.
MULTIPLIERS = extend_keys(np.arange(1, MAX_TOKEN + 1, dtype=np.uint64), _GOLDEN) | np.uint64(1)


class Scanner(Struct):
    """Scratch space, and the units found since it was last cleared."""

    octets: Bytes
    codes: Int32s
    chars: Int32s
    origin: Int32s  # offset in its text of each char, and of the text's end
    bit_positions: Bytes
    low_halves: Int32s  # of the multipliers
    high_halves: Int32s
    keys: Keys
    begin: Int32s  # of each unit, in `chars`
    stop: Int32s
    bounds: Int64s  # of each text, in the units
    n_chars: int
    n_units: int
    unsettled: int  # offset in the last text of markup that more text could complete


_local = threading.local()


def new_scanner() -> Scanner:
    """Reserve room for any one piece. Only the pages that get used cost memory."""
    return Scanner(
        octets=np.empty(PIECE + _PADDING, np.uint8),
        codes=np.empty(PIECE + _PADDING, np.int32),
        low_halves=MULTIPLIERS.astype(np.int32),
        high_halves=(MULTIPLIERS >> _HALF).astype(np.int32),
        bounds=np.zeros(MAX_TEXTS + 1, np.int64),
        bit_positions=BIT_POSITIONS,
        keys=np.empty(_CAPACITY, np.uint64),
        **{name: np.empty(_CAPACITY, np.int32) for name in ("chars", "origin", "begin", "stop")},
    )


def thread_scanner() -> Scanner:
    """Return this thread's scanner."""
    if not hasattr(_local, "scanner"):
        _local.scanner = new_scanner()
    return _local.scanner


@routine
def read_chars(alphabet: Alphabet, scanner: Scanner, start: int, length: int, width: int) -> int:
    """Append a text's chars, which must come from at most a `PIECE`. Return their number."""
    chars, origin = tail(scanner.chars, scanner.n_chars), tail(scanner.origin, scanner.n_chars)
    length = decode(start, length, width, scanner.codes, scanner.octets)
    count = normalize(alphabet, scanner.codes, length, chars, origin)
    scanner.unsettled = length
    if alphabet.strips_noise:
        count, scanner.unsettled = strip_noise(chars, origin, count)
    chars[count] = BLANK
    scanner.n_chars += count + 1
    return count


@compact
def split_words(scanner: Scanner, count: int) -> None:
    """Append the words among the last text's `count` chars.

    Word ends cannot be predicted, so they are found as bit masks, with no branch on the text.
    """
    first = scanner.n_chars - count - 1
    chars, positions = scanner.chars, scanner.bit_positions
    begin, stop = tail(scanner.begin, scanner.n_units), tail(scanner.stop, scanner.n_units)
    store(chars, first + count, ramp(_STRIDE) * 0 + BLANK)
    begin[0] = first
    n_begun, n_stopped = chars[first] & GAP == 0, 0
    for i in range(first + 1, first + count + 1, _BYTE):
        before, here = load(chars, i - 1, _BYTE), load(chars, i, _BYTE)
        is_edge = (before << WANTS_SHIFT) & here & WANTS == 0
        starts, ends = bits(is_edge & (here & GAP == 0)), bits(is_edge & (before & GAP == 0))
        store(begin, n_begun, convert(load(positions, starts * _BYTE, _BYTE), np.int32) + i)
        store(stop, n_stopped, convert(load(positions, ends * _BYTE, _BYTE), np.int32) + i)
        n_begun += count_bits(starts)
        n_stopped += count_bits(ends)

    keys = tail(scanner.keys, scanner.n_units)
    low_halves, high_halves = scanner.low_halves, scanner.high_halves
    n_words = 0
    for word in range(n_stopped):
        left, right = begin[word], stop[word]
        if right - left > MAX_TOKEN:
            continue
        key = np.uint64(0)
        done = 0
        while True:
            codes = load(chars, left + done, _STRIDE) >> SHIFT
            own = where(ramp(_STRIDE) < right - left - done, codes, 0)
            # Processors multiply vectors 32 bits at a time, so the multipliers come in halves.
            pairs, highs = reinterpret(own, np.uint64), own * load(high_halves, done, _STRIDE)
            lows = reinterpret(load(low_halves, done, _STRIDE), np.uint64)
            products = (pairs & _LOW) * (lows & _LOW) + (pairs >> 32) * (lows >> 32)
            carried = reinterpret(highs, np.uint64)
            key += total(products + (carried << 32) + (carried & ~_LOW))
            done += _STRIDE
            if done >= right - left:
                break
        keys[n_words], begin[n_words], stop[n_words] = key, left, right
        n_words += 1
    scanner.n_units += n_words


@routine
def _split_characters(scanner: Scanner, count: int, keep_spaces: bool) -> None:
    """Append the last text's chars as units, with one space for each run of separators."""
    first = scanner.n_chars - count - 1
    chars, keys, begin, stop = scanner.chars, scanner.keys, scanner.begin, scanner.stop
    n_units = scanner.n_units
    wants_space = keep_spaces
    for i in range(first, first + count):
        is_gap = chars[i] & GAP != 0
        chars[i] = BLANK | chars[i] & CUT if is_gap else chars[i]
        keys[n_units] = chars[i] >> SHIFT
        begin[n_units], stop[n_units] = i, i + 1
        n_units += wants_space | (not is_gap)
        wants_space = keep_spaces & (not is_gap)
    scanner.n_units = n_units


@inline
def prefetch_text(layout: Int64s, row: int) -> None:
    """Start to fetch the first lines of a text that will be scanned soon."""
    for line in range(3):
        prefetch(layout[3 * row] + 64 * line)


@kernel
def scan_texts(alphabet: Alphabet, scanner: Scanner, layout: Int64s, count: int, mode: int) -> int:
    """Scan texts until the scanner is full or one is too long. Return how many were scanned."""
    scanner.n_chars = scanner.n_units = 0
    row = 0
    while row < min(count, MAX_TEXTS) and scanner.n_chars < PIECE and layout[3 * row + 1] <= PIECE:
        prefetch_text(layout, min(row + 2, count - 1))
        n_chars = read_chars(
            alphabet, scanner, layout[3 * row], layout[3 * row + 1], layout[3 * row + 2]
        )
        if mode == WORDS:
            split_words(scanner, n_chars)
        else:
            _split_characters(scanner, n_chars, mode == CHARACTERS)
        row += 1
        scanner.bounds[row] = scanner.n_units
    return row


@kernel
def last_cut(scanner: Scanner) -> int:
    """Return the last offset in the one text scanned before which nothing can change, or 0."""
    for i in range(scanner.n_chars - 2, 0, -1):
        offset = scanner.origin[i]
        if scanner.chars[i] & CUT and scanner.origin[i - 1] < offset <= scanner.unsettled:
            return offset
    return 0
