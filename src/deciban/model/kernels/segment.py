"""Kernels that read a text into a `Chain`: its words, their factors, and the breaks between."""

import numpy as np

from deciban.model.kernels.chain import LINE, NOTHING, SENTENCE, SPACE, Chain, label_words
from deciban.model.kernels.lexicon import Words, Work, factor_of, locate_words, top_of
from deciban.model.kernels.packed import LANES, add_rows
from deciban.model.packed import STEP
from deciban.text.alphabet import Alphabet
from deciban.text.compiled import Bytes, Int16s, Int32s, Struct, inline, kernel, routine
from deciban.text.intrinsics import pointer, str_layout, tail
from deciban.text.scanner import Scanner, read_chars, split_words

#: Roles of code points, besides the kinds of break. Those from `ROLES` up have none.
CLOSER, OPENER, JOINER, MARK, CAPITAL, PLAIN = range(5, 11)
ROLES = 0x20000

_GROUP = 64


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
    word_weight: float
    name_weight: float
    outsider_margin: int


@inline
def _role(roles: Bytes, code: int) -> int:
    return roles[min(code, ROLES - 1)]


@routine
def _read_break(chain: Chain, word: int, roles: Bytes, codes: Int32s, first: int, end: int) -> bool:
    """Note the strongest break in the gap before a word, and where to cut it.

    The cut follows the break and its spaces, so an opening quote or a number goes with the words
    after it. Return False if the word is only the rest of the one before.
    """
    if _role(roles, codes[end]) == MARK or first > end:
        return False
    if first + 1 == end and _role(roles, codes[first]) == JOINER:
        return False
    kind, cut, place = NOTHING, end, first
    while place < end:
        role = _role(roles, codes[place])
        place += 1
        if role > LINE:
            continue
        is_ascii, stop = codes[place - 1] < 128, place
        while role > SPACE and stop < end and _role(roles, codes[stop]) == CLOSER:
            stop += 1
        spaced = stop
        while stop < end and _role(roles, codes[stop]) == SPACE:
            stop += 1
        is_inside = role != SPACE and role != LINE and is_ascii and stop == spaced  # as in 3.5
        if not is_inside and role >= kind and _role(roles, codes[stop]) != MARK:
            kind, cut = role, stop
        place = stop
    if kind == NOTHING:
        while cut > first and _role(roles, codes[cut - 1]) == OPENER:
            cut -= 1
    chain.breaks[word], chain.cuts[word] = kind, cut
    return True


@routine
def _best_entry(reader: Reader, word: int) -> int:
    """Return the highest entry that a candidate has for a located word."""
    lexicon, work, factor = reader.lexicon, reader.work, reader.work.factor
    for lane in range(LANES):
        factor[lane] = 0
    add_rows(work.gatherer, tail(work.rows, word * lexicon.shards), lexicon.shards, factor)
    return top_of(factor, lexicon.handicaps)


@routine
def _add_factors(reader: Reader, word: int, slot: int) -> None:
    """Add a located word's factors, measured from its best candidate's, to a row of the chain."""
    lexicon, chain, factor = reader.lexicon, reader.chain, reader.work.factor
    top, is_word = _best_entry(reader, word), True
    if top < lexicon.rare_below:
        is_word = factor_of(lexicon, reader.work, word, top, True)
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

    If the chain lacks room, return minus the number of words instead.
    """
    scanner, chain, roles = reader.scanner, reader.chain, reader.roles
    start, length, width = str_layout(text)
    scanner.n_chars = scanner.n_units = 0
    split_words(scanner, read_chars(reader.alphabet, scanner, start, length, width))
    n_words, codes, origin = scanner.n_units, scanner.codes, scanner.origin
    if n_words > chain.room:
        return -n_words
    slot, gap = -1, 0
    for word in range(n_words):
        if word % _GROUP == 0:
            locate_words(reader.lexicon, reader.work, word, min(word + _GROUP, n_words))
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
            chain.weight[slot] = reader.name_weight if is_name else reader.word_weight
            chain.size[slot] = 0
        _add_factors(reader, word, slot)
        gap = end
    return label_words(chain, slot + 1, length)


@kernel
def read_breaks(
    chain: Chain, code_roles: int, text: int, word_starts: int, word_ends: int, n_words: int
) -> int:
    """Note the breaks in an array of code points, and return the number of whole words."""
    roles, codes = pointer(code_roles, np.uint8), pointer(text, np.int32)
    starts, ends = pointer(word_starts, np.int64), pointer(word_ends, np.int64)
    count = min(n_words, 1)
    for word in range(1, n_words):
        count += _read_break(chain, count, roles, codes, ends[word - 1], starts[word])
    return count


@kernel
def segment_words(chain: Chain, n_words: int, length: int) -> int:
    """Write the spans of words that are already in the chain, and return their number."""
    return label_words(chain, n_words, length)
