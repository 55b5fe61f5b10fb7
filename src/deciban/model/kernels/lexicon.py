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
    prefetch_bucket,
)
from deciban.model.packed import STEP
from deciban.model.table import DISSENT, FIT, NAIVE, NOISE, READ, WEIGHT, WEIGHTED, N
from deciban.text.alphabet import SHIFT
from deciban.text.compiled import (
    Floats,
    Int16s,
    Int32s,
    Int64s,
    Keys,
    Struct,
    inline,
    kernel,
    routine,
)
from deciban.text.intrinsics import address, pointer, tail
from deciban.text.scanner import extend
from deciban.text.tokens import START

#: The words among which doubt is judged. Their sum fits an int16.
BLOCK = 64
#: The letters of a word that are spelled out, and the unit that stands after them.
MAX_SPELLED, END = 24, np.uint64(ord(" "))
MAX_SPELLING_ORDER = 8
#: The handicap of a class that is not a candidate.
EXCLUDED = -16_000

# A stretch of words dissents from a class that trails its best by so many steps, plus some a word.
_STRETCH, _DISSENT_MARGIN, _DISSENT_PER_WORD = 8, 96, 16
_NONE = np.uint64(0)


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
    rare_below: int
    cap: int
    known_share: float


class Work(Struct):
    """The words being weighed, scratch space, and the sums for the last text weighed."""

    keys: Keys
    chars: Int32s
    begin: Int32s
    stop: Int32s
    rows: Int64s  # by word and shard
    spare: Int32s
    gatherer: Gatherer
    gram_keys: Keys
    gram_rows: Int64s
    gram_spare: Int32s
    best: Int16s  # by word of the block
    own: Int16s  # the entries of one word
    factor: Int16s  # of one spelled word
    known: Int16s  # summed entries of the block
    extra: Int16s  # what spelling changed in the block
    total: Int32s
    fit: Int32s
    dissent: Int32s
    counts: Floats
    wants_dissent: int


@routine
def locate_words(lexicon: Words, work: Work, first: int, end: int) -> None:
    """Find the rows of a run of words, short enough that the rows stay in the cache."""
    keys, rows, shards = work.keys, work.rows, lexicon.shards
    for shard in range(shards):
        table = lexicon.added_words if shard else lexicon.words
        for word in range(first, end):
            prefetch_bucket(table, extend(_NONE, keys[word]))
        for word in range(first, end):
            place = word * shards + shard
            rows[place] = locate(table, extend(_NONE, keys[word]), address(work.spare, place))


@inline
def _clear(sums: Int16s) -> None:
    for lane in range(LANES):
        sums[lane] = 0


@routine
def _top(sums: Int16s, handicaps: Int16s) -> int:
    top = np.int16(-32768)
    for lane in range(LANES):
        top = max(top, np.int16(sums[lane] + handicaps[lane]))
    return top


@routine
def _judge_block(lexicon: Words, work: Work, first: int, end: int) -> bool:
    """Sum a block's entries, note each word's best, and say whether they leave doubt."""
    shards, known, handicaps = lexicon.shards, work.known, lexicon.handicaps
    rows = tail(work.rows, first * shards)
    _clear(known)
    add_rows(work.gatherer, rows, (end - first) * shards, known)
    n_known = n_rare = 0
    for word in range(end - first):
        best = highest(rows[word * shards])
        if lexicon.is_restricted or shards > 1:
            best = 0
            for shard in range(shards):
                best = max(best, highest_among(rows[word * shards + shard], handicaps))
        work.best[word] = best
        n_known += best > 0
        n_rare += best < lexicon.rare_below
    work.counts[N] += n_known
    if not n_rare or n_known < lexicon.known_share * (end - first):
        return n_rare > 0
    bar = np.int16(_top(known, handicaps) - lexicon.margin)
    rivals = np.int16(0)
    for lane in range(LANES):
        rivals = np.int16(rivals + (np.int16(known[lane] + handicaps[lane]) > bar))
    return rivals > 1


@routine
def _spell(lexicon: Words, work: Work, word: int) -> int:
    """Write each class's score for a word's spelling to `factor`, and return the letters read."""
    chars, order, factor = tail(work.chars, work.begin[word]), lexicon.order, work.factor
    letters = min(work.stop[word] - work.begin[word], MAX_SPELLED)
    keys, rows = work.gram_keys, work.gram_rows
    for last in range(letters + 1):
        key = _NONE
        for back in range(min(order, last + 2)):
            place = last - back
            unit = (
                START
                if place < 0
                else END
                if place == letters
                else np.uint64(chars[place] >> SHIFT)
            )
            key = extend(key, unit)
            keys[last * order + back] = key
            prefetch_bucket(lexicon.spelling, key)
    count = 0
    for shard in range(lexicon.shards):
        table = lexicon.added_spelling if shard else lexicon.spelling
        for last in range(letters + 1):
            for back in range(min(order, last + 2) - 1, -1, -1):
                row = locate(table, keys[last * order + back], address(work.gram_spare, count))
                rows[count] = row
                count += 1
                if row & 1 and not shard:
                    break  # a dense row includes those of its suffixes
    word_bias, letter_bias = lexicon.word_bias, lexicon.letter_bias
    for lane in range(LANES):
        factor[lane] = word_bias[lane] + letter_bias[lane] * (letters + 1)
    add_rows(work.gatherer, rows, count, factor)
    return letters


@routine
def _weigh_rare(lexicon: Words, work: Work, word: int, is_known: bool) -> bool:
    """Write a word's entries to `own` and its factors to `factor`. Return False if it is noise."""
    own, factor, handicaps = work.own, work.factor, lexicon.handicaps
    letters = _spell(lexicon, work, word)
    _clear(own)
    add_rows(work.gatherer, tail(work.rows, word * lexicon.shards), lexicon.shards, own)
    for lane in range(LANES):
        factor[lane] = max(factor[lane], own[lane]) if own[lane] > 0 else factor[lane]
    top = np.int16(_top(factor, handicaps))
    is_word = is_known
    if not is_known:
        leader = np.int16(lexicon.n_classes - 1)
        for lane in range(LANES):
            is_top = np.int16(factor[lane] + handicaps[lane]) == top
            leader = min(leader, np.int16(lane) if is_top else np.int16(LANES))
        is_word = top * STEP >= lexicon.noise_bias[leader] + lexicon.noise_rate[leader] * (
            letters + 1
        )
    # Noise favours no candidate, and a class that was ruled out may lead by as much as any trails.
    floor = np.int16(top - lexicon.cap * is_word)
    for lane in range(LANES):
        factor[lane] = min(max(np.int16(factor[lane] - floor), np.int16(0)), np.int16(255))
    return is_word


@routine
def weigh(lexicon: Words, work: Work, first: int, end: int) -> None:
    """Sum the factors of one text's located words into `total`, `fit`, `dissent` and `counts`."""
    counts, known, extra, total, fit = work.counts, work.known, work.extra, work.total, work.fit
    counts[N], counts[NOISE], counts[READ] = 0, 0, end - first
    for block in range(first, max(end, first + 1), BLOCK):
        block_end = min(block + BLOCK, end)
        _clear(extra)
        if _judge_block(lexicon, work, block, block_end):
            for word in range(block, block_end):
                best = work.best[word - block]
                if best < lexicon.rare_below:
                    is_word = _weigh_rare(lexicon, work, word, best > 0)
                    counts[N if is_word else NOISE] += best <= 0
                    factor, own = work.factor, work.own
                    for lane in range(LANES):
                        extra[lane] += factor[lane] - own[lane]
        earlier = np.int32(-(block > first))
        for lane in range(LANES):
            fit[lane] = (fit[lane] & earlier) + known[lane]
            total[lane] = (total[lane] & earlier) + known[lane] + extra[lane]
    counts[WEIGHT] = counts[N]
    if work.wants_dissent:
        _count_dissent(lexicon, work, first, end)


@routine
def _count_dissent(lexicon: Words, work: Work, first: int, end: int) -> None:
    dissent, sums, shards = work.dissent, work.own, lexicon.shards
    for lane in range(LANES):
        dissent[lane] = 0
    for start in range(first, end, _STRETCH):
        size = min(_STRETCH, end - start)
        _clear(sums)
        add_rows(work.gatherer, tail(work.rows, start * shards), size * shards, sums)
        bar = _top(sums, lexicon.handicaps) - _DISSENT_MARGIN - _DISSENT_PER_WORD * size
        for lane in range(LANES):
            dissent[lane] += np.int32(size) if sums[lane] < np.int16(bar) else np.int32(0)


@kernel
def tally_words(
    lexicon: Words, work: Work, ranges: int, tally_sums: int, tally_counts: int, n_texts: int
) -> None:
    """Fill a tally for texts given as (first, end) pairs of the words in `work`."""
    width = lexicon.n_classes
    for text in range(n_texts):
        first, end = pointer(ranges, np.int64)[2 * text], pointer(ranges, np.int64)[2 * text + 1]
        locate_words(lexicon, work, first, end)
        weigh(lexicon, work, first, end)
        sums = tail(pointer(tally_sums, np.float64), 4 * width * text)
        for lane in range(width):
            sums[WEIGHTED * width + lane] = sums[NAIVE * width + lane] = work.total[lane] * STEP
            sums[FIT * width + lane] = work.fit[lane] * STEP
            sums[DISSENT * width + lane] = work.dissent[lane]
        for column in range(4):
            pointer(tally_counts, np.float64)[4 * text + column] = work.counts[column]


@routine
def factor_of(lexicon: Words, work: Work, word: int, best: int, spell: bool) -> bool:
    """Write a located word's factors to `factor`, and say whether it counts as weighed."""
    if spell and best < lexicon.rare_below:
        return _weigh_rare(lexicon, work, word, best > 0)
    _clear(work.factor)
    add_rows(work.gatherer, tail(work.rows, word * lexicon.shards), lexicon.shards, work.factor)
    return best > 0


@kernel
def itemize_words(
    lexicon: Words, work: Work, n_words: int, every: bool, factors: int, weighed: int
) -> None:
    """Write the factors of each word of one text, in nats, and whether it was weighed."""
    width = lexicon.n_classes
    for block in range(0, n_words, BLOCK):
        end = min(block + BLOCK, n_words)
        locate_words(lexicon, work, block, end)
        spell = _judge_block(lexicon, work, block, end) or every
        for word in range(block, end):
            is_weighed = factor_of(lexicon, work, word, work.best[word - block], spell)
            pointer(weighed, np.float64)[word] = is_weighed
            row, factor = tail(pointer(factors, np.float32), word * width), work.factor
            for lane in range(width):
                row[lane] = factor[lane] * np.float32(STEP)


@kernel
def spell_words(lexicon: Words, work: Work, n_words: int, scores: int) -> None:
    """Write each class's score for the spelling of each word, in nats."""
    width = lexicon.n_classes
    for word in range(n_words):
        _spell(lexicon, work, word)
        for lane in range(width):
            pointer(scores, np.float32)[word * width + lane] = work.factor[lane] * STEP
