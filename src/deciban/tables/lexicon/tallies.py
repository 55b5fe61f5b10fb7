"""Adding weighed blocks up into texts, and taking them apart into words.

sums[text] = sum(sums[block] for block in text);  fit[text] = sum(known[block] for block in text)
"""

import numpy as np

from deciban._jit import Struct, compact, inline, kernel, tail
from deciban._jit.vectors import X64, convert, load, ramp, store
from deciban.arrays import Float32s, Floats, Int32s, Int64s
from deciban.tables.lexicon.argmax import SHEET, cell_of
from deciban.tables.lexicon.blocks import (
    Blocks,
    debris_of,
    list_to_spell,
    spell_listed,
    sums_of,
    weigh_blocks,
)
from deciban.tables.lexicon.quotes import Quotes, allow_quotes, list_quoters
from deciban.tables.lexicon.runs import raise_runs
from deciban.tables.lexicon.spelling import SPELLED_TOGETHER, score_spelling
from deciban.tables.lexicon.stretches import Stretches, add_foreign
from deciban.tables.lexicon.words import BLOCK, Panels, clear, look_up, unknown_among
from deciban.tables.packed.kernels import LANES
from deciban.tables.packed.rows import STEP
from deciban.tables.table import (
    DEBRIS,
    EXPLAINED,
    FIT,
    FOREIGN,
    N_COUNTS,
    N_SUMS,
    NAIVE,
    NOISE,
    READ,
    WEIGHT,
    WEIGHTED,
    N,
)


class Totals(Struct):
    """The sums of one text, by lane."""

    sums: Int32s
    fits: Int32s  # only for a text of several blocks
    reach: int  # the lanes of further panels are 0, whatever they hold
    counts: Floats  # as in a tally


class Workspace(Struct):
    """One thread's scratch space for a lexicon."""

    blocks: Blocks
    stretches: Stretches
    totals: Totals
    quotes: Quotes


@compact
def _weigh_block(lexicon: Panels, work: Workspace, first: int, end: int) -> None:
    blocks, quotes = work.blocks, work.quotes
    blocks.edges[0], blocks.edges[1] = first, end
    weigh_blocks(lexicon, blocks, 1)
    allow_quotes(lexicon, blocks, work.stretches, quotes, list_quoters(lexicon, blocks, quotes, 1))


@compact
def add_block(blocks: Blocks, block: int, totals: Totals, is_first: bool, is_last: bool) -> None:
    """Add a weighed block to its text's totals."""
    counts, sums, known = totals.counts, sums_of(blocks, block), tail(blocks.known, block * LANES)
    if is_first:
        counts[N] = counts[NOISE] = counts[DEBRIS] = counts[READ] = totals.reach = 0
    counts[N] = counts[WEIGHT] = counts[N] + blocks.spelled.n_weighed[block]
    counts[NOISE] += blocks.spelled.n_noise[block]
    counts[DEBRIS] += debris_of(blocks, block)
    counts[READ] += blocks.edges[block + 1] - blocks.edges[block]
    for lane in range(0, blocks.reach[block] * LANES, X64):
        is_new, own = (
            lane >= totals.reach * LANES,
            convert(load(sums, cell_of(lane), X64), np.int32),
        )
        store(totals.sums, lane, own if is_new else own + load(totals.sums, lane, X64))
        if not (is_first and is_last):
            own = convert(load(known, cell_of(lane), X64), np.int32)
            store(totals.fits, lane, own if is_new else own + load(totals.fits, lane, X64))
    totals.reach = max(totals.reach, blocks.reach[block])


@inline
def fit_of(blocks: Blocks, last_block: int, totals: Totals, lane: int) -> float:
    """Return one lane's summed entries for the text last added up, in nats."""
    if lane >= totals.reach * LANES:
        return 0.0
    if totals.counts[READ] > BLOCK:
        return totals.fits[lane] * STEP
    return blocks.known[last_block * LANES + cell_of(lane)] * STEP


@kernel
def tally_words(
    lexicon: Panels,
    work: Workspace,
    ranges: Int64s,
    n_texts: int,
    width: int,
    tally_sums: Floats,
    tally_counts: Floats,
) -> None:
    """Fill a zeroed tally of `width` columns, for texts given as (first, end) pairs of words."""
    blocks, totals = work.blocks, work.totals
    for text in range(n_texts):
        first, end = ranges[2 * text], ranges[2 * text + 1]
        sums = tail(tally_sums, N_SUMS * width * text)
        for start in range(first, max(end, first + 1), BLOCK):
            stop = min(start + BLOCK, end)
            _weigh_block(lexicon, work, start, stop)
            add_block(blocks, 0, totals, start == first, stop == end)
            foreign, explained = tail(sums, FOREIGN * width), tail(sums, EXPLAINED * width)
            add_foreign(
                lexicon,
                blocks.words,
                work.stretches,
                start,
                stop,
                blocks.reach[0],
                foreign,
                explained,
            )
        for panel in range(totals.reach):
            for column in range(lexicon.each[panel].n_columns):
                lane = panel * LANES + column
                sums[WEIGHTED * width + column] = totals.sums[lane] * STEP
                sums[NAIVE * width + column] = totals.sums[lane] * STEP
                sums[FIT * width + column] = fit_of(blocks, 0, totals, lane)
            sums = tail(sums, lexicon.each[panel].n_columns)
        for column in range(N_COUNTS):
            tally_counts[N_COUNTS * text + column] = totals.counts[column]


@compact
def weigh_each(lexicon: Panels, work: Workspace, first: int, end: int, reach: int) -> int:
    """Give each word of a block its row in `each_word`, and return how many panels were weighed.

    Given a `reach`, every unknown word is spelled out in so many, and nothing is quoted. With 0,
    the block decides.
    """
    blocks, rows, own_rows = work.blocks, work.quotes.each_word, work.blocks.spelling.own_rows
    spells, runs, every = reach > 0, 0, False
    if not spells:
        _weigh_block(lexicon, work, first, end)
        reach, spells, runs = blocks.reach[0] + 0, blocks.in_doubt[0] != 0, work.quotes.runs[0]
        every = reach > lexicon.n_first
    clear(rows.sheets, 0, end - first, reach)
    look_up(lexicon, blocks.words, first, end, reach, own_rows, rows.sheets)
    unknown = unknown_among(blocks.words, first, end)
    for word in range(end - first):
        rows.n_weighed[word], rows.n_noise[word] = ~unknown >> word & 1, 0
    count = list_to_spell(blocks, 0, first, end, every) if spells else 0
    spell_listed(lexicon, blocks, count, reach, tail(own_rows, -first), rows)
    raise_runs(work.quotes.prices, rows.sheets, runs, reach)
    return reach


@kernel
def itemize_words(
    lexicon: Panels,
    work: Workspace,
    n_words: int,
    every: bool,
    lanes: Int32s,
    width: int,
    factors: Float32s,
    weighed: Floats,
) -> None:
    """Write each word's factors in some lanes, in nats, and whether it was weighed."""
    rows = work.quotes.each_word
    for first in range(0, n_words, BLOCK):
        end = min(first + BLOCK, n_words)
        reach = weigh_each(lexicon, work, first, end, lexicon.count * every)
        for word in range(first, end):
            weighed[word] = rows.n_weighed[word - first]
            row, own = tail(factors, word * width), tail(rows.sheets, (word - first) * LANES)
            for column in range(width):
                is_weighed = lanes[column] < reach * LANES
                row[column] = own[cell_of(lanes[column])] * is_weighed * np.float32(STEP)


@kernel
def spell_words(lexicon: Panels, blocks: Blocks, n_words: int, scores: Float32s) -> None:
    """Write every column's score for the spelling of each word, in nats."""
    for first in range(0, n_words, SPELLED_TOGETHER):
        count = min(SPELLED_TOGETHER, n_words - first)
        store(blocks.to_spell, 0, ramp(SPELLED_TOGETHER) + first)
        score_spelling(
            lexicon, blocks.words, blocks.spelling, blocks.to_spell, count, lexicon.count
        )
        for slot in range(count):
            for panel in range(lexicon.count):
                own = tail(blocks.spelling.scores, panel * SHEET + slot * LANES)
                for lane in range(lexicon.each[panel].n_columns):
                    scores[lane] = own[lane] * STEP
                scores = tail(scores, lexicon.each[panel].n_columns)
