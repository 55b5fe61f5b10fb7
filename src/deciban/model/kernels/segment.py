"""Kernels that read a text into a `Chain`: its words, their factors, and the breaks between."""

import numpy as np

from deciban.model.kernels.chain import LINE, NOTHING, SENTENCE, SPACE, Chain, label_words
from deciban.model.kernels.leaders import top_of
from deciban.model.kernels.lexicon import weigh_each
from deciban.model.kernels.packed import LANES
from deciban.model.kernels.words import BLOCK, Words, Work
from deciban.model.packed import STEP
from deciban.text.alphabet import Alphabet
from deciban.text.compiled import Bytes, Int16s, Int32s, Int64s, Struct, inline, kernel, routine
from deciban.text.intrinsics import tail
from deciban.text.scanner import Scanner, layout_of, read_texts, split_words

#: Roles of code points, besides the kinds of break. Those from `ROLES` up have none.
CLOSER, OPENER, JOINER, MARK, CAPITAL, PLAIN = range(5, 11)
ROLES = 0x20000

_OPEN_TAG, _CLOSE_TAG, _SLASH, _LAST_ASCII = ord("<"), ord(">"), ord("/"), 127


class Reader(Struct):
    """A `Lexicon`, and one thread's scratch space to segment with it."""

    alphabet: Alphabet
    lexicon: Words
    scanner: Scanner
    work: Work
    chain: Chain
    roles: Bytes
    candidates: Int32s
    outsiders: Int16s  # handicaps that leave only the classes that were ruled out
    name_weight: float
    outsider_margin: int


@inline
def _role(roles: Bytes, code: int) -> int:
    return roles[min(code, ROLES - 1)]


@inline
def _skip(roles: Bytes, codes: Int32s, place: int, end: int, lowest: int, highest: int) -> int:
    """Return the first place whose role is outside a range, or `end`."""
    while place < end and lowest <= _role(roles, codes[place]) <= highest:
        place += 1
    return place


@inline
def _read_break(chain: Chain, word: int, roles: Bytes, codes: Int32s, first: int, end: int) -> bool:
    """Note the break in the gap before a word, or return False if it continues the last word."""
    alone = _role(roles, codes[first]) if first + 1 == end else PLAIN
    if alone == JOINER or _role(roles, codes[end]) == MARK or first > end:
        return False
    if alone == SPACE:
        chain.breaks[word], chain.cuts[word] = SPACE, end
    else:
        _read_gap(chain, word, roles, codes, first, end)
    return True


@routine
def _read_gap(chain: Chain, word: int, roles: Bytes, codes: Int32s, first: int, end: int) -> None:
    """Note the strongest break in the gap before a word, and where to cut it.

    The cut follows the break, its closing quotes and its spaces, so an opening quote or a number
    goes with the words after it. It never falls inside a tag.
    """
    kind, cut, place, tag_end = NOTHING, end, first, first
    while place < end:
        code, role, stop = codes[place], _role(roles, codes[place]), place + 1
        if code == _OPEN_TAG:
            tag_end = max(tag_end, place)
            while tag_end < end and codes[tag_end] != _CLOSE_TAG:
                tag_end += 1
            if tag_end < end:
                stop = _skip(roles, codes, tag_end + 1, end, SPACE, SPACE)
                is_closing = codes[place + 1] == _SLASH and _role(roles, codes[stop]) != MARK
                cut = stop if is_closing else place if kind == NOTHING else cut
                kind = max(kind, SPACE)
        elif role == CLOSER and place == cut and code > _LAST_ASCII:  # French spaces its quotes.
            stop = _skip(roles, codes, stop, end, SPACE, SPACE)
            cut = stop if stop > place + 1 else cut
        elif role <= LINE:
            is_break = role in (SPACE, LINE)
            if not is_break:
                quoted = _skip(roles, codes, stop, end, CLOSER, JOINER)
                is_spaced = _role(roles, codes[quoted]) == SPACE or codes[quoted] == _OPEN_TAG
                stop = quoted if is_spaced else _skip(roles, codes, stop, end, CLOSER, CLOSER)
                is_break = is_spaced or code > _LAST_ASCII  # not so in 3.5
            stop = _skip(roles, codes, stop, end, SPACE, SPACE)
            is_whole = _role(roles, codes[stop]) != MARK or _role(roles, codes[stop - 1]) == LINE
            if is_break and is_whole and role >= kind:
                kind, cut = role, stop
        place = stop
    while kind == NOTHING and cut > first and _role(roles, codes[cut - 1]) == OPENER:
        cut -= 1
    chain.breaks[word], chain.cuts[word] = max(kind, SPACE if first < end else NOTHING), cut


@routine
def _add_factors(reader: Reader, word: int, slot: int) -> None:
    """Add a weighed word's factors, measured from its best candidate's, to a row of the chain."""
    lexicon, chain, work = reader.lexicon, reader.chain, reader.work
    factor, is_word = tail(work.factors, word % BLOCK * LANES), work.n_weighed[word % BLOCK]
    top = top_of(factor, lexicon.handicaps)
    row, n_classes, step = (
        tail(chain.factors, slot * chain.width),
        chain.n_classes,
        np.float32(STEP),
    )
    if lexicon.is_restricted:
        for column in range(n_classes):
            row[column] += np.float32(factor[reader.candidates[column]] - top) * step
    else:
        for column in range(n_classes):
            row[column] += np.float32(np.int16(factor[column] - top)) * step
    if chain.width > n_classes:
        lead = top_of(factor, reader.outsiders) - top - reader.outsider_margin
        row[n_classes] += (max(lead, -lexicon.cap) if is_word else lexicon.cap) * step
    chain.size[slot] += is_word


@kernel
def segment_text(reader: Reader, text: int) -> int:
    """Write the spans of the str with a given ``id``, and return their number.

    The str must fit one `PIECE`. If the chain lacks room, return minus the number of words instead.
    """
    scanner, chain, roles = reader.scanner, reader.chain, reader.roles
    layout = layout_of(scanner, text)
    split_words(scanner, read_texts(reader.alphabet, scanner, layout, 1, 1, True))
    n_words, codes, origin = scanner.n_units, scanner.codes, scanner.origin
    if n_words > chain.room:
        return -n_words
    slot, gap = -1, 0
    for word in range(n_words):
        if word % BLOCK == 0:
            weigh_each(reader.lexicon, reader.work, word, min(word + BLOCK, n_words), True)
        first = origin[scanner.begin[word]]
        end = max(origin[scanner.stop[word]], first + 1)
        if not word or _read_break(chain, slot + 1, roles, codes, gap, first):
            slot += 1
            row = tail(chain.factors, slot * chain.width)
            for column in range(chain.width):
                row[column] = 0
            is_name = (
                word > 0
                and chain.breaks[slot] < SENTENCE
                and _role(roles, codes[first]) == CAPITAL
                and _role(roles, codes[end - 1]) != CAPITAL
            )
            chain.weight[slot] = reader.name_weight if is_name else 1.0
            chain.size[slot] = 0
        _add_factors(reader, word, slot)
        gap = end
    return label_words(chain, slot + 1, layout[1])


@kernel
def read_breaks(
    chain: Chain, roles: Bytes, codes: Int32s, starts: Int64s, ends: Int64s, n_words: int
) -> int:
    """Note the breaks in an array of code points, and return the number of whole words."""
    count = min(n_words, 1)
    for word in range(1, n_words):
        count += _read_break(chain, count, roles, codes, ends[word - 1], starts[word])
    return count


@kernel
def segment_words(chain: Chain, n_words: int, length: int) -> int:
    """Write the spans of words that are already in the chain, and return their number."""
    return label_words(chain, n_words, length)
