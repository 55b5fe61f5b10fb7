"""One column's tally of a text, word by word."""

from deciban._jit import inline, kernel, tail
from deciban.arrays import Floats
from deciban.tables.lexicon.argmax import cell_of
from deciban.tables.lexicon.blocks import Blocks
from deciban.tables.lexicon.stretches import STRETCH, count_foreign, read_lanes
from deciban.tables.lexicon.tallies import Workspace, weigh_each
from deciban.tables.lexicon.words import BLOCK, Panels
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
from deciban.text.scanning.debris import DEBRIS_STEP, weigh_mashing


@inline
def debris_of_word(blocks: Blocks, word: int, is_spelled: bool) -> float:
    """Return a located word's part of `debris_of`, given whether unknown words are spelled out."""
    words = blocks.words
    steps = words.debris[word] + 0
    if is_spelled and not words.is_known[word]:
        steps += weigh_mashing(blocks.mashing, words.chars, words.begin[word], words.stop[word])
    return steps * DEBRIS_STEP


@kernel
def tally_each_word(
    lexicon: Panels,
    work: Workspace,
    n_words: int,
    lane: int,
    tally_sums: Floats,
    tally_counts: Floats,
) -> None:
    """Fill a tally of one column, with a row for each word. A stretch's words share its sums."""
    rows, words, stretches = work.quotes.each_word, work.blocks.words, work.stretches
    for first in range(0, n_words, BLOCK):
        end = min(first + BLOCK, n_words)
        reach = weigh_each(lexicon, work, first, end, 0)
        for word in range(first, end):
            stretches.lanes[word], stretches.reach[word] = lane, reach
        read_lanes(lexicon, words, stretches, first, end, reach)
        for start in range(first, end, STRETCH):
            stop = min(start + STRETCH, end)
            foreign, explained = count_foreign(lexicon, words, stretches, start, stop, lane)
            for word in range(start, stop):
                sums, counts = tail(tally_sums, word * N_SUMS), tail(tally_counts, word * N_COUNTS)
                own = rows.sheets[(word - first) * LANES + cell_of(lane)] * (lane < reach * LANES)
                sums[WEIGHTED] = sums[NAIVE] = own * STEP
                sums[FIT] = stretches.own[word] * STEP
                sums[FOREIGN], sums[EXPLAINED] = (
                    foreign / (stop - start),
                    explained / (stop - start),
                )
                counts[N] = counts[WEIGHT] = rows.n_weighed[word - first]
                counts[READ], counts[NOISE] = 1, rows.n_noise[word - first]
                counts[DEBRIS] = debris_of_word(work.blocks, word, work.blocks.in_doubt[0] != 0)
