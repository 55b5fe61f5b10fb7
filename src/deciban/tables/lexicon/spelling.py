"""Kernels that spell out the words which a `Lexicon` does not know, several at a time."""

import numpy as np

from deciban._jit import compact, inline, kernel, select, tail
from deciban._jit.vectors import (
    X32,
    X64,
    append_places,
    bits,
    convert,
    load,
    lowest_bit,
    maximum,
    minimum,
    ramp,
    store,
    where,
)
from deciban.arrays import Float32s, Int16s, Int32s
from deciban.tables.lexicon.argmax import enter, run
from deciban.tables.lexicon.words import (
    MAX_FACTOR,
    MAX_UNKNOWN,
    Words,
    Work,
    clear,
    handles_of,
    words_of,
)
from deciban.tables.packed.kernels import IS_DENSE, KIND, LANE_BITS, LANES, add_rows, locate
from deciban.tables.packed.rows import STEP
from deciban.text.keys import extend_all
from deciban.text.scanning.alphabet import SHIFT
from deciban.text.tokens import START

#: The letters of a word that are spelled out, and the unit that stands after them.
MAX_SPELLED, END = 24, np.uint64(ord(" "))
MAX_SPELLING_ORDER = 8
#: Room for the places of the words that are spelled together.
PLACES = (MAX_UNKNOWN + 2) * (MAX_SPELLED + 2)


@inline
def _lay_out(lexicon: Words, work: Work, words: Int32s, count: int) -> int:
    """Write the words' places one after another, and their biases. Return the number of places."""
    grams, n_places = work.grams, 0
    for slot in range(count):
        chars, units = tail(work.chars, work.begin[words[slot]]), tail(grams.units, n_places)
        letters = min(work.stop[words[slot]] - work.begin[words[slot]], MAX_SPELLED)
        for place in range(letters):
            units[place + 1] = chars[place] >> SHIFT
        units[0], units[letters + 1] = START, END
        store(grams.reach, n_places, convert(ramp(X32) + 1, np.uint8))
        store(grams.place_owners, n_places, ramp(X32) * 0 + slot * LANES)
        grams.reach[n_places], grams.letters[slot] = 0, letters
        n_places += letters + 2
        biases = load(lexicon.letter_bias, 0, LANES) * (letters + 1)
        store(grams.scores, slot * LANES, biases + load(lexicon.word_bias, 0, LANES))
    store(grams.reach, n_places, load(grams.reach, 0, X32) * 0)
    return n_places


@compact
def spell(lexicon: Words, work: Work, words: Int32s, count: int) -> None:
    """Write each class's score for the spelling of up to `MAX_UNKNOWN` words."""
    grams = work.grams
    n_places = _lay_out(lexicon, work, words, count)
    units, reach, places, wanted = grams.units, grams.open_reach, grams.places, grams.wanted
    for size in range(1, lexicon.order + 1):
        shorter, longer = tail(grams.keys, (size - 1) * PLACES), tail(grams.keys, size * PLACES)
        extend_all(tail(shorter, size - 1), units, n_places - size + 1, tail(longer, size - 1))

    place_owners = grams.place_owners
    for shard in range(lexicon.shards):
        table = lexicon.added_spelling if shard else lexicon.spelling
        for place in range(0, n_places, X32):
            store(reach, place, load(grams.reach, place, X32))
        n_rows = 0
        for size in range(lexicon.order, 0, -1):
            n_open = 0
            for place in range(0, n_places, X32):
                is_open = bits(load(reach, place, X32) > size - 1)
                n_open = append_places(places, n_open, is_open, place)
            keys, handles = tail(grams.keys, size * PLACES), tail(grams.handles, n_rows)
            owners = tail(grams.owners, n_rows)
            for k in range(n_open):
                wanted[k], owners[k] = keys[places[k]], place_owners[places[k]]
            locate(table, work.gatherer, wanted, n_open, handles)
            # A dense row includes those of its suffixes, so it closes its place.
            for k in range(0 if shard else n_open):
                reach[places[k]] = size * (handles[k] & KIND != IS_DENSE)
            n_rows += n_open
        add_rows(table, work.gatherer, grams.handles, grams.owners, n_rows, grams.scores)


@compact
def spell_out(lexicon: Words, work: Work, count: int, owners: Int32s, sheet: Int16s) -> None:
    """Put the factors of the `unknown` words in place of their entries, and count them.

    The `owners`, by word, say which row of the sheet each belongs to.
    """
    races, scores = work.races, work.grams.scores
    for start in range(0, count, MAX_UNKNOWN):
        words, n_words = tail(work.unknown, start), min(MAX_UNKNOWN, count - start)
        spell(lexicon, work, words, n_words)
        for slot in range(n_words):
            enter(races, slot, tail(scores, slot * LANES), lexicon.handicaps)
        if lexicon.is_restricted:
            _move_entries(lexicon, work, words, n_words, owners, sheet)
        run(races, n_words, 1)
        for slot in range(n_words):
            owner = owners[words[slot]] + 0
            is_word = _add_factors(lexicon, work, slot, tail(sheet, owner))
            work.n_weighed[owner >> LANE_BITS] += is_word
            work.n_noise[owner >> LANE_BITS] += not is_word


@compact
def _move_entries(
    lexicon: Words, work: Work, words: Int32s, count: int, owners: Int32s, sheet: Int16s
) -> None:
    """Classes that were ruled out may know a word. Their entries vie with their spelling."""
    handles, own, scores = work.grams.handles, work.own, work.grams.scores
    clear(own, count)
    for shard in range(lexicon.shards):
        for slot in range(count):
            handles[slot] = handles_of(work, shard)[words[slot]]
        add_rows(words_of(lexicon, shard), work.gatherer, handles, work.own_owners, count, own)
    for slot in range(count):
        sums = tail(sheet, owners[words[slot]])
        for lane in range(0, LANES, X64):
            cell = slot * LANES + lane
            entry, score = load(own, cell, X64), load(scores, cell, X64)
            store(scores, cell, where(entry > 0, maximum(entry, score), score))
            store(sums, lane, load(sums, lane, X64) - entry)


@inline
def _add_factors(lexicon: Words, work: Work, slot: int, sums: Int16s) -> bool:
    """Add the factors of a word that has been spelled and raced. Return False if it is noise."""
    scores, handicaps = tail(work.grams.scores, slot * LANES), lexicon.handicaps
    top, leader = work.races.tops[slot], work.races.leaders[slot] + 0
    if leader < 0:  # the first of several
        for lane in range(LANES - X64, -1, -X64):
            leaders = bits(load(scores, lane, X64) + load(handicaps, lane, X64) == top)
            leader = select(leaders != 0, lane + lowest_bit(leaders), leader)
    leader = min(leader, lexicon.n_classes - 1)
    bar = lexicon.noise_bias[leader] + lexicon.noise_rate[leader] * (work.grams.letters[slot] + 1)
    is_word = top * STEP >= bar
    # Noise favours no candidate, and a class that was ruled out may lead by as much as any trails.
    floor = top - lexicon.cap * is_word
    factors = minimum(maximum(load(scores, 0, LANES) - floor, 0), MAX_FACTOR)
    store(sums, 0, load(sums, 0, LANES) + factors)
    return is_word


@kernel
def spell_words(lexicon: Words, work: Work, n_words: int, scores: Float32s) -> None:
    """Write each class's score for the spelling of each word, in nats."""
    width = lexicon.n_classes
    for first in range(0, n_words, MAX_UNKNOWN):
        count = min(MAX_UNKNOWN, n_words - first)
        store(work.unknown, 0, ramp(MAX_UNKNOWN) + first)
        spell(lexicon, work, work.unknown, count)
        for slot in range(count):
            row, own = tail(scores, (first + slot) * width), tail(work.grams.scores, slot * LANES)
            for lane in range(width):
                row[lane] = own[lane] * STEP
