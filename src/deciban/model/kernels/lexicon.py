"""Kernels that weigh words against a `Lexicon`. Values are in packed steps until they leave."""

import numpy as np

from deciban.model.kernels.packed import (
    LANES,
    Gatherer,
    Packed,
    add_rows,
    highest,
    highest_among,
    locate,
    prefetch_buckets,
    prefetch_rows,
    value_in,
)
from deciban.model.packed import STEP
from deciban.model.table import DISSENT, FIT, NAIVE, NOISE, READ, WEIGHT, WEIGHTED, N
from deciban.text.alphabet import SHIFT
from deciban.text.compiled import (
    Float32s,
    Floats,
    Int16s,
    Int32s,
    Int64s,
    Keys,
    Struct,
    compact,
    inline,
    kernel,
    routine,
)
from deciban.text.intrinsics import select, tail
from deciban.text.scanner import extend
from deciban.text.tokens import START
from deciban.text.vectors import (
    bits,
    convert,
    count_bits,
    greatest,
    load,
    lowest_bit,
    maximum,
    minimum,
    store,
    where,
)

#: The words among which doubt is judged. Their sum fits an int16.
BLOCK = 64
#: The letters of a word that are spelled out, and the unit that stands after them.
MAX_SPELLED, END = 24, np.uint64(ord(" "))
MAX_SPELLING_ORDER = 8
#: The handicap of a class that is not a candidate.
EXCLUDED = -16_000

# A stretch of words dissents from a class that trails its best by so many steps, plus some a word.
# Its length divides a block, so that a stream finds the same stretches.
_STRETCH, _DISSENT_MARGIN, _DISSENT_PER_WORD = 4, 56, 4
_NONE = np.uint64(0)
_MASK = 64  # lanes whose truth values fit an integer
_PLACES, _MAX_FACTOR = MAX_SPELLED + 2, 255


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
    is_restricted: int
    n_classes: int
    margin: int
    cap: int
    known_share: float


class Work(Struct):
    """The words being weighed, scratch space, and the sums for the last text weighed."""

    keys: Keys
    chars: Int32s
    begin: Int32s
    stop: Int32s
    word_keys: Keys
    rows: Int64s  # by word and shard
    spare: Int32s
    gatherer: Gatherer
    gram_units: Keys
    gram_keys: Keys
    open_keys: Keys
    open_ends: Int64s
    gram_rows: Int64s
    gram_spare: Int32s
    own: Int16s  # the entries of one word
    factor: Int16s  # of one spelled word
    known: Int16s  # summed entries of the block
    spelled: Int16s  # the same, with unknown words spelled out
    total: Int32s
    earlier_fit: Int32s
    counts: Floats
    has_earlier: int


@routine
def announce_words(lexicon: Words, work: Work, first: int, end: int) -> None:
    """Work out the keys of some words, and start to fetch their buckets."""
    units, keys = work.keys, work.word_keys
    for word in range(first, end):
        keys[word] = extend(_NONE, units[word])
    prefetch_buckets(lexicon.words, tail(keys, first), end - first)


@compact
def _locate_in_both(lexicon: Words, work: Work, first: int, end: int) -> None:
    for start in range(first, end, BLOCK):
        count = min(BLOCK, end - start)
        for shard in range(2):
            table = lexicon.added_words if shard else lexicon.words
            spare = tail(work.spare, 2 * start + shard * count)
            locate(table, tail(work.word_keys, start), count, work.gram_rows, spare)
            for k in range(count):
                work.rows[2 * (start + k) + shard] = work.gram_rows[k]


@inline
def locate_announced(lexicon: Words, work: Work, first: int, end: int) -> None:
    """Find the rows of some announced words, and start to fetch them."""
    keys, count, rows = tail(work.word_keys, first), end - first, work.rows
    if lexicon.shards == 1:
        locate(lexicon.words, keys, count, tail(rows, first), tail(work.spare, first))
    else:
        _locate_in_both(lexicon, work, first, end)
    prefetch_rows(tail(work.rows, first * lexicon.shards), (end - first) * lexicon.shards)


@routine
def locate_words(lexicon: Words, work: Work, first: int, end: int) -> None:
    """Find the rows of some words."""
    announce_words(lexicon, work, first, end)
    locate_announced(lexicon, work, first, end)


@inline
def _sum_entries(lexicon: Words, work: Work, first: int, end: int, sums: Int16s) -> int:
    """Write the summed entries of some located words, and return how many rows had any."""
    store(sums, 0, load(sums, 0, LANES) * 0)
    rows = tail(work.rows, first * lexicon.shards)
    return add_rows(work.gatherer, rows, (end - first) * lexicon.shards, sums)


@routine
def top_of(sums: Int16s, handicaps: Int16s) -> int:
    """Return the highest of the candidates' sums."""
    return greatest(load(sums, 0, LANES) + load(handicaps, 0, LANES))


@inline
def _is_known(lexicon: Words, work: Work, word: int) -> bool:
    """Say whether any candidate has an entry for a located word."""
    if not lexicon.is_restricted and lexicon.shards == 1:
        return highest(work.rows[word]) > 0
    best = 0
    for place in range(word * lexicon.shards, (word + 1) * lexicon.shards):
        best = max(best, highest_among(work.rows[place], lexicon.handicaps))
    return best > 0


@routine
def _judge_block(lexicon: Words, work: Work, first: int, end: int) -> bool:
    """Sum a block's entries, count its known words, and say whether to spell out the others."""
    known, handicaps = work.known, lexicon.handicaps
    n_known = _sum_entries(lexicon, work, first, end, known)
    if lexicon.is_restricted or lexicon.shards > 1:
        n_known = 0
        for word in range(first, end):
            n_known += _is_known(lexicon, work, word)
    work.counts[N] += n_known
    if n_known == end - first or n_known < lexicon.known_share * (end - first):
        return n_known < end - first
    bar, close = top_of(known, handicaps) - lexicon.margin, 0
    for lane in range(0, LANES, _MASK):
        close += count_bits(bits(load(known, lane, _MASK) + load(handicaps, lane, _MASK) > bar))
    return close > 1


@routine
def _spell(lexicon: Words, work: Work, word: int) -> int:
    """Write each class's score for a word's spelling to `factor`, and return the letters read."""
    chars, grams, keys = tail(work.chars, work.begin[word]), work.gram_keys, work.open_keys
    letters = min(work.stop[word] - work.begin[word], MAX_SPELLED)
    units = work.gram_units
    for place in range(letters):
        units[place + 1] = chars[place] >> SHIFT
    units[0], units[letters + 1] = START, END
    # `grams` has a row for each size, and in it the key that ends at each place.
    order, ends = min(lexicon.order, letters + 2), work.open_ends
    for place in range(letters + 2):
        grams[place] = _NONE
    for size in range(1, order + 1):
        shorter, longer = tail(grams, (size - 1) * _PLACES), tail(grams, size * _PLACES)
        for place in range(size - 1, letters + 2):
            longer[place] = extend(shorter[place], units[place - size + 1])
    for size in range(order, 1, -1):
        prefetch_buckets(
            lexicon.spelling, tail(grams, size * _PLACES + size - 1), letters + 3 - size
        )

    count = 0
    for shard in range(lexicon.shards):
        table = lexicon.added_spelling if shard else lexicon.spelling
        n_open = 0
        for size in range(order, 0, -1):
            # Each size opens the place that it is the longest for; the longest opens all after it.
            for place in range(max(size - 1, 1), letters + 2 if size == order else size):
                ends[n_open] = place
                n_open += 1
            for k in range(n_open):
                keys[k] = grams[size * _PLACES + ends[k]]
            rows = tail(work.gram_rows, count)
            locate(table, keys, n_open, rows, tail(work.gram_spare, count))
            count += n_open
            # A dense row includes those of its suffixes, so it closes its place.
            n_tried, n_open = n_open, 0
            for k in range(n_tried):
                ends[n_open] = ends[k]
                n_open += ~rows[k] & 1 | shard
    prefetch_rows(work.gram_rows, count)
    biases = load(lexicon.letter_bias, 0, LANES) * (letters + 1) + load(lexicon.word_bias, 0, LANES)
    store(work.factor, 0, biases)
    add_rows(work.gatherer, work.gram_rows, count, work.factor)
    return letters


@routine
def _weigh_unknown(lexicon: Words, work: Work, word: int) -> bool:
    """Write a word's entries to `own` and its factors to `factor`. Return False if it is noise."""
    own, factor, handicaps = work.own, work.factor, lexicon.handicaps
    letters = _spell(lexicon, work, word)
    if _sum_entries(lexicon, work, word, word + 1, own):  # classes that were ruled out know it
        for lane in range(0, LANES, _MASK):
            entry, spelled = load(own, lane, _MASK), load(factor, lane, _MASK)
            store(factor, lane, where(entry > 0, maximum(entry, spelled), spelled))
    top, leader = top_of(factor, handicaps), lexicon.n_classes - 1
    for lane in range(0, LANES, _MASK):
        leaders = bits(load(factor, lane, _MASK) + load(handicaps, lane, _MASK) == top)
        leader = min(leader, select(leaders != 0, lane + lowest_bit(leaders), LANES))
    is_word = top * STEP >= lexicon.noise_bias[leader] + lexicon.noise_rate[leader] * (letters + 1)
    # Noise favours no candidate, and a class that was ruled out may lead by as much as any trails.
    floor = top - lexicon.cap * is_word
    for lane in range(0, LANES, _MASK):
        above = maximum(load(factor, lane, _MASK) - floor, 0)
        store(factor, lane, minimum(above, _MAX_FACTOR))
    return is_word


@routine
def weigh(lexicon: Words, work: Work, first: int, end: int) -> None:
    """Sum the factors of one text's located words into `total` and `counts`.

    The entries alone are left as `known` for the last block, and `earlier_fit` for the others.
    """
    counts, known, total, earlier_fit = work.counts, work.known, work.total, work.earlier_fit
    counts[N], counts[NOISE], counts[READ] = 0, 0, end - first
    work.has_earlier = end - first > BLOCK
    for block in range(first, max(end, first + 1), BLOCK):
        block_end, sums = min(block + BLOCK, end), known
        in_doubt = _judge_block(lexicon, work, block, block_end)
        for word in range(block, block_end if in_doubt else block):
            if not _is_known(lexicon, work, word):
                counts[N if _weigh_unknown(lexicon, work, word) else NOISE] += 1
                for lane in range(0, LANES, _MASK):
                    change = load(work.factor, lane, _MASK) - load(work.own, lane, _MASK)
                    store(work.spelled, lane, load(sums, lane, _MASK) + change)
                sums = work.spelled
        for lane in range(0, LANES, _MASK):
            own = convert(load(sums, lane, _MASK), np.int32)
            store(total, lane, own + load(total, lane, _MASK) if block > first else own)
        for lane in range(0, LANES if block_end < end else 0, _MASK):
            own = convert(load(known, lane, _MASK), np.int32)
            store(earlier_fit, lane, own + load(earlier_fit, lane, _MASK) if block > first else own)
    counts[WEIGHT] = counts[N]


@inline
def fit_of(work: Work, column: int) -> float:
    """Return one class's summed entries for the text last weighed, in nats."""
    return (work.known[column] + work.earlier_fit[column] * work.has_earlier) * STEP


@routine
def _dissent_bar(lexicon: Words, work: Work, first: int, end: int) -> int:
    """Sum a stretch's entries into `own`, and return the sum under which a class is dissented."""
    _sum_entries(lexicon, work, first, end, work.own)
    return top_of(work.own, lexicon.handicaps) - _dissent_lead(end - first)


@inline
def _dissent_lead(size: int) -> int:
    return _DISSENT_MARGIN + _DISSENT_PER_WORD * size


@routine
def dissent_from(lexicon: Words, work: Work, first: int, end: int, column: int) -> int:
    """Count the located words of one text that are in stretches which dissent from a class."""
    dissent, shards = 0, lexicon.shards
    for start in range(first, end, _STRETCH):
        stop, greatest_lead = min(start + _STRETCH, end), 0
        for place in range(start * shards, stop * shards):
            greatest_lead += highest(work.rows[place]) - value_in(work.rows[place], column)
        # Most stretches are cleared by that bound, without summing every class.
        if greatest_lead > _dissent_lead(stop - start):
            bar = _dissent_bar(lexicon, work, start, stop)
            dissent += (stop - start) * (work.own[column] < bar)
    return dissent


@kernel
def tally_words(
    lexicon: Words,
    work: Work,
    ranges: Int64s,
    tally_sums: Floats,
    tally_counts: Floats,
    n_texts: int,
) -> None:
    """Fill a zeroed tally for texts given as (first, end) pairs of the words in `work`."""
    width = lexicon.n_classes
    for text in range(n_texts):
        first, end = ranges[2 * text], ranges[2 * text + 1]
        locate_words(lexicon, work, first, end)
        weigh(lexicon, work, first, end)
        sums = tail(tally_sums, 4 * width * text)
        for lane in range(width):
            sums[WEIGHTED * width + lane] = sums[NAIVE * width + lane] = work.total[lane] * STEP
            sums[FIT * width + lane] = fit_of(work, lane)
        dissent = work.total  # which has been read
        store(dissent, 0, load(dissent, 0, LANES) * 0)
        for start in range(first, end, _STRETCH):
            stop = min(start + _STRETCH, end)
            bar = _dissent_bar(lexicon, work, start, stop)
            for lane in range(0, LANES, _MASK):
                so_far, trails = load(dissent, lane, _MASK), load(work.own, lane, _MASK) < bar
                store(dissent, lane, where(trails, so_far + (stop - start), so_far))
        for lane in range(width):
            sums[DISSENT * width + lane] = dissent[lane]
        for column in range(4):
            tally_counts[4 * text + column] = work.counts[column]


@routine
def factor_of(lexicon: Words, work: Work, word: int, spell: bool) -> bool:
    """Write a located word's factors to `factor`, and say whether it counts as weighed."""
    is_known = _is_known(lexicon, work, word)
    if spell and not is_known:
        return _weigh_unknown(lexicon, work, word)
    _sum_entries(lexicon, work, word, word + 1, work.factor)
    return is_known


@kernel
def itemize_words(
    lexicon: Words, work: Work, n_words: int, every: bool, factors: Float32s, weighed: Floats
) -> None:
    """Write the factors of each word of one text, in nats, and whether it was weighed."""
    width = lexicon.n_classes
    for block in range(0, n_words, BLOCK):
        end = min(block + BLOCK, n_words)
        locate_words(lexicon, work, block, end)
        spell = _judge_block(lexicon, work, block, end) or every
        for word in range(block, end):
            is_weighed = factor_of(lexicon, work, word, spell)
            weighed[word] = is_weighed
            row, factor = tail(factors, word * width), work.factor
            for lane in range(width):
                row[lane] = factor[lane] * np.float32(STEP)


@kernel
def spell_words(lexicon: Words, work: Work, n_words: int, scores: Float32s) -> None:
    """Write each class's score for the spelling of each word, in nats."""
    width = lexicon.n_classes
    for word in range(n_words):
        _spell(lexicon, work, word)
        for lane in range(width):
            scores[word * width + lane] = work.factor[lane] * STEP
