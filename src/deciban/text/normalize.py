"""Kernels that turn a text into chars: decoded, folded and composed as in Unicode's NFKC."""

import numpy as np

from deciban.text.alphabet import (
    CODE_POINTS,
    COMPOSES,
    DROPPED,
    ENTITY_BASE,
    ENTITY_MASK,
    EXPANDS,
    GAP,
    MAX_EXPANSION,
    SHIFT,
    SLOW,
    Alphabet,
)
from deciban.text.compiled import Bytes, Int32s, Int64s, compact, inline, routine
from deciban.text.intrinsics import pointer, tail
from deciban.text.vectors import bits, convert, load, lowest_bit, ramp, reinterpret, store

#: Marks kept on one letter. Unicode's stream-safe format sets the same bound.
MAX_MARKS = 30

_REPLACEMENT, _INVISIBLE = 0xFFFD, 0x200B
_STRIDE = 16
_MAX_ENTITY = 34
_AMPERSAND, _HASH, _SEMICOLON = b"&#;"
_ZERO, _NINE, _LOWER_A, _LOWER_I, _LOWER_X, _LOWER_Z = b"09aixz"
_DOT_ABOVE = 0x307


@inline
def _tabulated(code: int) -> int:
    if code < CODE_POINTS:
        return code
    return _INVISIBLE if code >> 12 == 0xE0 else _REPLACEMENT


@compact
def decode(start: int, length: int, width: int, codes: Int32s, spare: Bytes) -> int:
    """Copy the code points of a text, laid out as in `Texts`, and return their number."""
    octets = pointer(start, np.uint8)
    if width == 1:
        for i in range(0, length if length >= _STRIDE else 0, _STRIDE):
            first = min(i, length - _STRIDE)  # the last stride overlaps, so as not to overrun
            store(codes, first, convert(load(octets, first, _STRIDE), np.int32))
        for i in range(length if length < _STRIDE else 0):
            codes[i] = octets[i]
        return length
    if width == 2:
        doubles = pointer(start, np.uint16)
        for i in range(0, length if length >= _STRIDE else 0, _STRIDE):
            first = min(i, length - _STRIDE)
            store(codes, first, convert(load(doubles, first, _STRIDE), np.int32))
        for i in range(length if length < _STRIDE else 0):
            codes[i] = doubles[i]
        return length
    if width == 4:
        for i in range(length):
            codes[i] = _tabulated(pointer(start, np.int32)[i])
        return length

    # With zeros after its end, the text can be read in whole vectors.
    for i in range(0, length if length >= _STRIDE else 0, _STRIDE):
        first = min(i, length - _STRIDE)
        store(spare, first, load(octets, first, _STRIDE))
    for i in range(length if length < _STRIDE else 0):
        spare[i] = octets[i]
    store(spare, length, load(spare, 0, _STRIDE) * 0)
    return _decode_utf8(spare, length, codes)


@compact
def _decode_utf8(octets: Bytes, length: int, codes: Int32s) -> int:
    """Take runs of ASCII and of two-byte characters at once, as their ends cannot be predicted."""
    count = i = 0
    while i < length:
        stride = load(octets, i, _STRIDE)
        store(codes, count, convert(stride, np.int32))
        run = lowest_bit(bits(stride & 0x80 != 0) | 1 << _STRIDE)
        count += run
        i += run
        if run == _STRIDE or i >= length:
            continue
        pairs = convert(reinterpret(load(octets, i, _STRIDE), np.uint16), np.int32)
        store(codes, count, (pairs & 0x1F) << 6 | (pairs >> 8) & 0x3F)
        run = lowest_bit(~bits((pairs & 0xC0E0 == 0x80C0) & (pairs & 0x1E != 0)))
        count += run
        i += 2 * run
        while not run or octets[i] >= 0xE0:
            codes[count], run = _decode_longer(tail(octets, i))
            count += 1
            i += run
    return count - (i - length)


@inline
def _decode_longer(octets: Bytes) -> tuple[int, int]:
    """Return the code point and size of a character of three or four bytes, or of an error."""
    second, third = octets[1] ^ 0x80, octets[2] ^ 0x80
    if not (0xE0 <= octets[0] < 0xF5 and (second | third) < 0x40):
        return _REPLACEMENT, 1
    code = (octets[0] & 0x1F) << 12 | second << 6 | third
    if not code >> 16:
        return code if code >= 0x800 else _REPLACEMENT, 3
    if code & 0xFC00 and octets[3] & 0xC0 == 0x80:
        return _tabulated((code & 0xFFFF) << 6 | octets[3] & 0x3F), 4
    return _REPLACEMENT, 3


@routine
def normalize(alphabet: Alphabet, codes: Int32s, length: int, chars: Int32s, origin: Int32s) -> int:
    """Write the chars for some code points, and where each came from. Return their number."""
    table = alphabet.chars
    store(codes, length, ramp(_STRIDE))  # any code points will do past the end
    count = i = 0
    while i < length:
        # Look up a stride at once, and keep it as far as its first char that needs more.
        flags = 0
        for k in range(_STRIDE):
            char = table[codes[i + k]]
            chars[count + k] = char
            flags |= char
        store(origin, count, ramp(_STRIDE) + i)
        run = min(_STRIDE, length - i)
        if not flags & SLOW:
            count += run
            i += run
            continue
        for _ in range(run):
            code = codes[i] + 0
            if table[code] & SLOW:
                count, i = _normalize_slowly(alphabet, codes, i, length, chars, origin, count)
            else:
                chars[count], origin[count] = table[code], i
                count += 1
                i += 1
            if i >= length:
                break
    origin[count] = length
    return count


@inline
def _normalize_slowly(
    alphabet: Alphabet,
    codes: Int32s,
    source: int,
    length: int,
    chars: Int32s,
    origin: Int32s,
    count: int,
) -> tuple[int, int]:
    """Append what one code point or entity becomes. Return the new count and where to go on."""
    code, after = codes[source] + 0, source + 1
    if code == _AMPERSAND:
        code, after = _read_entity(alphabet, codes, after, length)
    row = alphabet.expansion_of[code] * MAX_EXPANSION if alphabet.chars[code] & EXPANDS else 0
    for k in range(MAX_EXPANSION if row else 1):
        part = alphabet.expansions[row + k] if row else code
        if k and not part:
            break
        before = count
        count = _append(alphabet, alphabet.chars[part], chars, count)
        while before < count:
            origin[before] = source
            before += 1
    return count, after


@compact
def _append(alphabet: Alphabet, char: int, chars: Int32s, count: int) -> int:
    """Add one char to text that is composed and in canonical order, and keep it so."""
    if char & DROPPED:
        return count
    rank = alphabet.combining[char >> SHIFT]
    if not rank:
        if count and char & COMPOSES:
            composite = _compose(alphabet, chars[count - 1] >> SHIFT, char >> SHIFT)
            if composite:
                chars[count - 1] = composite
                return count
        chars[count] = char
        return count + 1
    if not count or chars[count - 1] & GAP:
        return count  # a mark with nothing to sit on
    before = chars[count - 1] >> SHIFT
    if not (char & COMPOSES or alphabet.combining[before] or alphabet.expansion_of[before]):
        chars[count] = char
        return count + 1

    base = count - 1
    while base and alphabet.combining[chars[base] >> SHIFT]:
        base -= 1
    if count - base > MAX_MARKS:
        return count
    # Take the base apart, since the new mark may sort before one that it holds.
    row = alphabet.expansion_of[chars[base] >> SHIFT] * MAX_EXPANSION
    letter = alphabet.expansions[row] if row else chars[base] >> SHIFT
    if alphabet.folds_case and letter == _LOWER_I and char >> SHIFT == _DOT_ABOVE:
        return count  # what is left of a Turkish capital İ
    extra = 0
    while row and extra + 1 < MAX_EXPANSION and alphabet.expansions[row + extra + 1]:
        extra += 1
    if extra:
        for k in range(count - 1, base, -1):
            chars[k + extra] = chars[k]
        for k in range(extra + 1):
            chars[base + k] = alphabet.chars[alphabet.expansions[row + k]]
    place = count + extra
    while place > base + 1 and alphabet.combining[chars[place - 1] >> SHIFT] > rank:
        chars[place] = chars[place - 1]
        place -= 1
    chars[place] = char

    kept, blocking = base + 1, -1
    for k in range(base + 1, count + extra + 1):
        mark = chars[k]
        composite = 0
        if mark & COMPOSES and alphabet.combining[mark >> SHIFT] > blocking:
            composite = _compose(alphabet, chars[base] >> SHIFT, mark >> SHIFT)
        if composite:
            chars[base] = composite
        else:
            chars[kept] = mark
            kept += 1
            blocking = alphabet.combining[mark >> SHIFT] + 0
    return kept


@compact
def _compose(alphabet: Alphabet, first: int, second: int) -> int:
    """Return the char that two code points merge into, or 0."""
    if 0x1100 <= first < 0x1113 and 0x1161 <= second < 0x1176:
        merged = 0xAC00 + ((first - 0x1100) * 21 + second - 0x1161) * 28
    elif 0xAC00 <= first < 0xD7A4 and 0x11A8 <= second < 0x11C3 and (first - 0xAC00) % 28 == 0:
        merged = first + second - 0x11A7
    else:
        place = _search(alphabet.pairs, alphabet.n_pairs, first << 32 | second)
        if place < 0:
            return 0
        merged = alphabet.composites[place] + 0
    return merged << SHIFT | alphabet.chars[first] & ((1 << SHIFT) - 1)


@compact
def _search(keys: Int64s, count: int, key: int) -> int:
    low = 0
    while count > 1:
        half = count >> 1
        low += half * (keys[low + half] <= key)
        count -= half
    return low if keys[low] == key else -1


@compact
def _read_entity(alphabet: Alphabet, codes: Int32s, start: int, length: int) -> tuple[int, int]:
    """Read what follows an ampersand. Return the code point meant and where to go on."""
    is_number = start < length and codes[start] == _HASH
    is_hex = is_number and start + 1 < length and codes[start + 1] | 32 == _LOWER_X
    base = 16 if is_hex else 10 if is_number else ENTITY_BASE
    first = start + is_number + is_hex
    value = 0
    for i in range(first, min(length, start + _MAX_ENTITY)):
        code = codes[i] + 0
        if code == _SEMICOLON and i > first:
            if is_number:
                return _tabulated(value), i + 1
            place = _search(alphabet.entity_keys, alphabet.n_entities, value)
            if place >= 0:
                return alphabet.entity_values[place], i + 1
        is_digit = _ZERO <= code <= _NINE
        digit = code - _ZERO if is_digit else (code | 32) - _LOWER_A + 10
        if not (is_digit or _LOWER_A <= code | 32 <= _LOWER_Z) or digit >= base:
            break
        value = (value * base + (digit if is_number else code)) & ENTITY_MASK
    return _AMPERSAND, start
