"""Kernels that weigh blocks of words against a `Lexicon`, and sum them into texts."""

import numpy as np

from deciban._jit import address, compact, inline, kernel, pointer, select, tail
from deciban._jit.vectors import (
    X64,
    convert,
    count_bits,
    fill,
    load,
    lowest_bit,
    ramp,
    store,
    total,
    where,
)
from deciban.arrays import Float32s, Floats, Int16s, Int32s, Int64s
from deciban.tables.lexicon.argmax import enter, run, top_of
from deciban.tables.lexicon.spelling import spell_out
from deciban.tables.lexicon.words import (
    BLOCK,
    STRETCH,
    Words,
    Work,
    clear,
    handles_of,
    look_up_words,
    sum_entries,
    unknown_among,
    words_of,
)
from deciban.tables.packed.kernels import LANES, add_shortfalls
from deciban.tables.packed.rows import STEP
from deciban.tables.table import DISSENT, FIT, NAIVE, NOISE, READ, WEIGHT, WEIGHTED, N

# A stretch of words dissents from a class that trails its best by so many steps, plus some a word.
_DISSENT_MARGIN, _DISSENT_PER_WORD = 56, 4


@inline
def _list_unknown(work: Work, count: int, unknown: int, first: int) -> int:
    while unknown:
        work.unknown[count] = first + lowest_bit(unknown)
        unknown &= unknown - 1
        count += 1
    return count


@compact
def weigh_blocks(lexicon: Words, work: Work, n_blocks: int) -> None:
    """Sum the factors of each block between `edges`, and count its words.

    Each step runs over all the blocks, so that its trips to memory overlap.
    """
    _sum_known(lexicon, work, n_blocks)
    edges = work.edges
    chosen, count, n_unknown = work.chosen, 0, 0
    for block in range(n_blocks):
        chosen[count] = block
        count += work.in_doubt[block]
    for k in range(count):
        block = chosen[k] + 0
        store(work.spelled, block * LANES, load(work.known, block * LANES, LANES))
        unknown = unknown_among(work, edges[block], edges[block + 1])
        n_unknown = _list_unknown(work, n_unknown, unknown, edges[block])
    spell_out(lexicon, work, n_unknown, tail(work.owners, -edges[0]), work.spelled)


@compact
def _sum_known(lexicon: Words, work: Work, n_blocks: int) -> None:
    """Sum the entries of each block between `edges`, and find which blocks are in doubt."""
    edges, owners = work.edges, work.owners
    first, end = edges[0], edges[n_blocks]
    for block in range(n_blocks):
        fill(tail(owners, edges[block] - first), edges[block + 1] - edges[block], block * LANES)
    look_up_words(lexicon, work, first, end, owners, work.known, n_blocks)
    _find_doubt(lexicon, work, n_blocks)


@inline
def _find_doubt(lexicon: Words, work: Work, n_blocks: int) -> None:
    """Count each block's known words, and say whether its others are to be spelled out."""
    edges, races, chosen, in_doubt = work.edges, work.races, work.chosen, work.in_doubt
    count = 0
    for block in range(n_blocks):
        n_words = edges[block + 1] - edges[block]
        n_known = n_words - count_bits(unknown_among(work, edges[block], edges[block + 1]))
        work.n_weighed[block], work.n_noise[block], in_doubt[block] = n_known, 0, n_known < n_words
        chosen[count] = block
        count += (n_known < n_words) & (n_known >= lexicon.known_share * n_words)
    for race in range(count):
        enter(races, race, tail(work.known, chosen[race] * LANES), lexicon.handicaps)
    run(races, count, lexicon.margin)
    for race in range(count):
        in_doubt[chosen[race]] = races.leaders[race] < 0


@inline
def sums_of(work: Work, block: int) -> Int16s:
    """Return the summed factors of a weighed block."""
    sheet = select(work.in_doubt[block] != 0, address(work.spelled, 0), address(work.known, 0))
    return tail(pointer(sheet, np.int16), block * LANES)


@compact
def add_block(work: Work, block: int, is_first: bool, is_last: bool) -> None:
    """Add a weighed block to its text's `total` and `counts`, and to what `fit_of` reads."""
    counts, totals, earlier_fit = work.counts, work.total, work.earlier_fit
    sums, known = sums_of(work, block), tail(work.known, block * LANES)
    if is_first:
        counts[N] = counts[NOISE] = counts[READ] = 0
    counts[N] = counts[WEIGHT] = counts[N] + work.n_weighed[block]
    counts[NOISE] += work.n_noise[block]
    counts[READ] += work.edges[block + 1] - work.edges[block]
    for lane in range(0, LANES, X64):
        own = convert(load(sums, lane, X64), np.int32)
        store(totals, lane, own if is_first else own + load(totals, lane, X64))
    for lane in range(0, 0 if is_last else LANES, X64):
        own = convert(load(known, lane, X64), np.int32)
        store(earlier_fit, lane, own if is_first else own + load(earlier_fit, lane, X64))


@inline
def fit_of(work: Work, last_block: int, column: int) -> float:
    """Return one class's summed entries for the text last added up, in nats."""
    earlier = work.earlier_fit[column] * (work.counts[READ] > BLOCK)
    return (work.known[last_block * LANES + column] + earlier) * STEP


@inline
def _dissent_bar(lexicon: Words, sums: Int16s, size: int) -> int:
    """Return the sum under which a class is dissented by a stretch with these sums."""
    return top_of(sums, lexicon.handicaps) - _dissent_lead(size)


@inline
def _dissent_lead(size: int) -> int:
    return _DISSENT_MARGIN + _DISSENT_PER_WORD * size


@compact
def find_shortfalls(lexicon: Words, work: Work, first: int, end: int) -> None:
    """Write how far each located word's entry for its class in `lanes` lies under its best."""
    shortfalls, lanes = tail(work.shortfalls, first), tail(work.lanes, first)
    for k in range(end - first):
        shortfalls[k] = 0
    for shard in range(lexicon.shards):
        table, handles = words_of(lexicon, shard), tail(handles_of(work, shard), first)
        add_shortfalls(table, work.gatherer, handles, lanes, end - first, shortfalls)


@compact
def dissent_from(lexicon: Words, work: Work, first: int, end: int, column: int) -> int:
    """Count one text's words in stretches that dissent from a class.

    Each block's shortfalls must have been found, for whichever class.
    """
    for start in range(first, end, BLOCK):
        if work.lanes[start] != column:
            for word in range(start, min(start + BLOCK, end)):
                work.lanes[word] = column
            find_shortfalls(lexicon, work, start, min(start + BLOCK, end))
    dissent = 0
    for start in range(first, end, STRETCH):
        stop = min(start + STRETCH, end)
        shortfalls = where(ramp(STRETCH) < stop - start, load(work.shortfalls, start, STRETCH), 0)
        # Most stretches are cleared by that bound, without summing every class.
        if total(shortfalls) > _dissent_lead(stop - start):
            sum_entries(lexicon, work, start, stop, work.stretch_owners, work.own, 1)
            bar = _dissent_bar(lexicon, work.own, stop - start)
            dissent += (stop - start) * (work.own[column] < bar)
    return dissent


@inline
def _add_dissent(lexicon: Words, work: Work, first: int, end: int, dissent: Floats) -> None:
    """Add, for each class, the words of a located block that are in stretches which dissent."""
    n_stretches, counts = (end - first + STRETCH - 1) // STRETCH, work.factors
    sum_entries(lexicon, work, first, end, work.stretch_owners, work.own, n_stretches)
    clear(counts, 1)
    for stretch in range(n_stretches):
        sums, size = tail(work.own, stretch * LANES), min(STRETCH, end - first - stretch * STRETCH)
        so_far, trails = (
            load(counts, 0, LANES),
            load(sums, 0, LANES) < _dissent_bar(lexicon, sums, size),
        )
        store(counts, 0, where(trails, so_far + size, so_far))
    for lane in range(lexicon.n_classes):
        dissent[lane] += counts[lane]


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
        sums = tail(tally_sums, 4 * width * text)
        for start in range(first, max(end, first + 1), BLOCK):
            stop = min(start + BLOCK, end)
            work.edges[0], work.edges[1] = start, stop
            weigh_blocks(lexicon, work, 1)
            add_block(work, 0, start == first, stop == end)
            _add_dissent(lexicon, work, start, stop, tail(sums, DISSENT * width))
        for lane in range(width):
            sums[WEIGHTED * width + lane] = sums[NAIVE * width + lane] = work.total[lane] * STEP
            sums[FIT * width + lane] = fit_of(work, 0, lane)
        for column in range(4):
            tally_counts[4 * text + column] = work.counts[column]


@compact
def weigh_each(lexicon: Words, work: Work, first: int, end: int, every: bool) -> None:
    """Write the factors of each word of a block to `factors`, and count it in `n_weighed`.

    With `every`, unknown words are spelled out even without doubt.
    """
    if every:
        look_up_words(lexicon, work, first, end, work.own_owners, work.factors, end - first)
    else:
        work.edges[0], work.edges[1] = first, end
        _sum_known(lexicon, work, 1)
        sum_entries(lexicon, work, first, end, work.own_owners, work.factors, end - first)
    unknown = unknown_among(work, first, end)
    for word in range(end - first):
        work.n_weighed[word], work.n_noise[word] = ~unknown >> word & 1, 0
    count = _list_unknown(work, 0, unknown if every or work.in_doubt[0] else 0, first)
    spell_out(lexicon, work, count, tail(work.own_owners, -first), work.factors)


@kernel
def itemize_words(
    lexicon: Words,
    work: Work,
    n_words: int,
    every: bool,
    lanes: Int32s,
    width: int,
    factors: Float32s,
    weighed: Floats,
) -> None:
    """Write each word's factors in some lanes, in nats, and whether it was weighed."""
    for first in range(0, n_words, BLOCK):
        end = min(first + BLOCK, n_words)
        weigh_each(lexicon, work, first, end, every)
        for word in range(first, end):
            weighed[word] = work.n_weighed[word - first]
            row, own = tail(factors, word * width), tail(work.factors, (word - first) * LANES)
            for column in range(width):
                row[column] = own[lanes[column]] * np.float32(STEP)
