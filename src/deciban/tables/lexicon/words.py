"""Kernels that look words up in a `Lexicon`, and the structs that its kernels share.

Values are in packed steps until they leave a kernel. A *sheet* has `LANES` of them in each row.
"""

import numpy as np

from deciban._jit import Struct, compact, inline, tail
from deciban._jit.vectors import X32, bits, convert, load, store
from deciban.arrays import Bytes, Floats, Int8s, Int16s, Int32s, Keys
from deciban.tables.lexicon.argmax import Races
from deciban.tables.packed.kernels import (
    KIND,
    LANES,
    Gatherer,
    Packed,
    add_rows,
    locate,
    mark_among,
)
from deciban.text.keys import extend_all

#: The words among which doubt is judged. Their sum fits an int16.
BLOCK = 64
#: The words that dissent together. It divides a block, so that a stream finds the same stretches.
STRETCH = 4
#: The most blocks that are weighed together, and the most words that are spelled together.
MAX_BLOCKS, MAX_UNKNOWN = 128, 32
#: The most that one word adds to a class.
MAX_FACTOR = 255
#: The handicap of a class that is out of the running. No block's sum makes up for it.
EXCLUDED = -BLOCK * (MAX_FACTOR + 1)


class Words(Struct):
    """A `Lexicon` as kernels take it. Rows come in one shard, or two if classes were added."""

    words: Packed
    spelling: Packed
    added_words: Packed
    added_spelling: Packed
    shards: int
    order: int
    word_bias: Int16s
    letter_bias: Int16s
    noise_bias: Floats
    noise_rate: Floats
    handicaps: Int16s
    candidates: Int8s  # -1 for each
    is_restricted: int
    n_classes: int
    margin: int
    cap: int
    known_share: float


class Grams(Struct):
    """Scratch space for spelling words out. A *place* is a word's start, a letter, or its end."""

    units: Keys  # by place
    reach: Bytes  # by place: the longest n-gram that ends there
    open_reach: Bytes  # the same, or 0 once a row has stood for all the shorter ones
    place_owners: Int32s
    keys: Keys  # by size and place
    places: Int32s  # those being looked up
    wanted: Keys
    handles: Int32s
    owners: Int32s
    letters: Int32s  # by word
    scores: Int16s  # a sheet, by word


class Work(Struct):
    """The words being weighed, scratch space, and the sums for the last text weighed."""

    keys: Keys
    chars: Int32s
    begin: Int32s
    stop: Int32s
    word_keys: Keys
    no_keys: Keys  # zeros
    handles: Int32s  # by shard and word
    room: int  # for the words of one shard
    is_known: Bytes  # to a candidate
    lanes: Int32s  # by word: a class
    shortfalls: Int32s  # how far its entry lies under the word's best
    gatherer: Gatherer
    grams: Grams
    races: Races
    edges: Int32s  # of the blocks being weighed, in the words
    owners: Int32s  # by word of those blocks: where its row of a sheet starts
    own_owners: Int32s  # which give each word of a block its own row
    stretch_owners: Int32s
    unknown: Int32s  # the words to spell out
    chosen: Int32s  # some of the blocks
    in_doubt: Bytes  # by block
    n_weighed: Int32s
    n_noise: Int32s
    known: Int16s  # a sheet of each block's summed entries
    spelled: Int16s  # the same with unknown words spelled out, for the blocks in doubt
    own: Int16s  # a sheet of the entries of some words or stretches
    factors: Int16s  # a sheet for the words of one block
    total: Int32s
    earlier_fit: Int32s
    counts: Floats


@inline
def words_of(lexicon: Words, shard: int) -> Packed:
    """Return one shard of the words."""
    return lexicon.added_words if shard else lexicon.words


@inline
def handles_of(work: Work, shard: int) -> Int32s:
    """Return the words' rows in one shard."""
    return tail(work.handles, shard * work.room)


@compact
def look_up_words(
    lexicon: Words, work: Work, first: int, end: int, owners: Int32s, sheet: Int16s, height: int
) -> None:
    """Locate some words, do `sum_entries`, and note which of them a candidate knows."""
    keys, is_known, count = work.word_keys, tail(work.is_known, first), end - first
    extend_all(work.no_keys, tail(work.keys, first), count, keys)
    for shard in range(lexicon.shards):
        handles = tail(handles_of(work, shard), first)
        locate(words_of(lexicon, shard), work.gatherer, keys, count, handles)
    sum_entries(lexicon, work, first, end, owners, sheet, height)
    is_plain = lexicon.shards == 1 and not lexicon.is_restricted
    for k in range(0, count, X32):
        kinds = load(work.handles, first + k, X32) & KIND * is_plain
        store(is_known, k, convert(kinds, np.uint8))
    for shard in range(0 if is_plain else lexicon.shards):
        table, handles = words_of(lexicon, shard), tail(handles_of(work, shard), first)
        mark_among(table, work.gatherer, handles, count, lexicon.candidates, is_known)


@inline
def unknown_among(work: Work, first: int, end: int) -> int:
    """Return a bit for each located word of a block, set if no candidate knows it."""
    inside = (2 << end - first - 1) - 1 if end > first else 0
    return bits(load(work.is_known, first, BLOCK) == 0) & inside


@inline
def clear(sheet: Int16s, height: int) -> None:
    """Set the first rows of a sheet to 0."""
    for row in range(height):
        store(sheet, row * LANES, load(sheet, 0, LANES) * 0)


@compact
def sum_entries(
    lexicon: Words, work: Work, first: int, end: int, owners: Int32s, sheet: Int16s, height: int
) -> None:
    """Fill a sheet with the entries of some located words, each summed into its owner's row."""
    clear(sheet, height)
    for shard in range(lexicon.shards):
        handles = tail(handles_of(work, shard), first)
        add_rows(words_of(lexicon, shard), work.gatherer, handles, owners, end - first, sheet)
