"""Finding the runs of a block's words that a class would rather quote than own.

    score(runs) = sum(gains[outside(runs)]) - sum(costs[inside(runs)]) - opening * len(runs)
    factors[inside(runs)] = maximum(factors, factors[:, source] - costs - share_of(opening))

The *source* is the lane that is quoted, and a word's *gain* is its factor less the source's.
`rows` hold the factors of each word, and a set of words is the bits of an integer.
"""

from deciban._jit import Struct, compact, inline, select, tail
from deciban._jit.vectors import (
    X64,
    bits,
    count_bits,
    greatest,
    load,
    lowest_bit,
    maximum,
    minimum,
    ramp,
    store,
    where,
)
from deciban.arrays import Int16s, Int32s
from deciban.tables.lexicon.argmax import SHEET, cell_of
from deciban.tables.lexicon.words import BLOCK, EXCLUDED, MAX_FACTOR, Panels, Words
from deciban.tables.packed.kernels import LANES
from deciban.text.scanning.alphabet import CUT, SHIFT

_PAST_LATIN, _LATIN_ADDITIONAL = 0x2B0, 0x1E  # a code point, and a page of 256
#: The cost of a word that cannot be quoted.
BARRED = 8 * MAX_FACTOR


class Prices(Struct):
    """What it costs to quote the words of one block, in steps."""

    source: int
    n_words: int
    names: int  # the words that can be quoted from any lane, and never gain
    fewest_gains: int  # the words that a frame needs in its favour
    opening: int
    margin: int  # by which a frame may trail the source
    costs: Int32s  # by word


@inline
def capitals_among(words: Words, first: int, end: int) -> int:
    """Return the words of a block that start with a capital, or are katakana."""
    return bits(load(words.is_name, first, BLOCK) != 0) & (2 << end - first - 1) - 1


@inline
def count_runs(words: int) -> int:
    """Return the number of runs in a set of words."""
    return count_bits(words & ~(words << 1))


@compact
def set_prices(
    lexicon: Panels, words: Words, prices: Prices, first: int, end: int, source: int
) -> None:
    """Price the words of a block by their looks."""
    quoting, n_words, latin, unspaced = lexicon.quoting, end - first, 0, 0
    for word in range(n_words):
        char = words.chars[words.begin[first + word]]
        latin |= ((char >> SHIFT < _PAST_LATIN) | (char >> SHIFT + 8 == _LATIN_ADDITIONAL)) << word
        unspaced |= (char & CUT != 0) << word
    n_latin, capitals = count_bits(latin), capitals_among(words, first, end)
    # Any first word has a capital. Amid a script without spaces, any Latin word is a name.
    names = capitals & (~1 | unspaced) | latin * (count_bits(unspaced) >= n_latin)
    # A title leaves a short word or two in lower case, as in "End of the Road".
    before = (capitals & ~unspaced) >> 1
    title = before << 1 | capitals & before & 1
    title |= title << 1 & (before | before >> 1) | title << 2 & before
    is_quotable = quoting.flags[source] != 0
    cheap, usual = names | title * is_quotable, select(is_quotable, quoting.word, BARRED)
    for word in range(n_words):
        prices.costs[word] = select(cheap >> word & 1 != 0, quoting.name, usual)
    prices.costs[0] += quoting.first_word * (~cheap & 1)
    # One word is too little to frame plain ones, unless it opens the block in another script.
    is_plain = is_quotable and n_words - count_bits(cheap) > 2 and latin & 1 != 0
    prices.fewest_gains = 1 + is_plain
    # A little of another script between plain Latin words is itself the quotation.
    if is_plain and latin >> n_words - 1 != 0 and 2 * n_latin > n_words:
        names |= ~latin
    prices.source, prices.n_words, prices.names = source, n_words, names
    prices.opening = quoting.opening * (n_latin in (0, n_words))
    prices.margin = quoting.margin * is_quotable * -lexicon.candidates.flags[source]


@compact
def best_runs(prices: Prices, rows: Int16s, frame: int) -> int:
    """Return the runs with the highest score in one lane, by Viterbi's algorithm."""
    factors, of_source = tail(rows, cell_of(frame)), tail(rows, cell_of(prices.source))
    opening = prices.opening
    score, runs, quoted, quoted_runs = 0, 0, -opening, 0
    for word in range(prices.n_words):
        quoted_runs = select(score - opening > quoted, runs, quoted_runs) | 1 << word
        quoted = max(quoted, score - opening) - prices.costs[word]
        score += min(factors[word * LANES] - of_source[word * LANES], _most_gain(prices, word))
        score, runs = max(score, quoted), select(quoted > score, quoted_runs, runs)
    return runs


@inline
def _most_gain(prices: Prices, word: int) -> int:
    return MAX_FACTOR * (~prices.names >> word & 1)


@compact
def best_frame(prices: Prices, rows: Int16s, priors: Int16s, reach: int) -> tuple[int, int]:
    """Do as `best_runs` in all other lanes. Return the top score, prior added, and lane."""
    opening, source = prices.opening, prices.source
    top, frame, of_source = EXCLUDED, source, tail(rows, cell_of(source))
    for lane in range(0, reach * LANES, X64):
        factors, prior = tail(rows, cell_of(lane)), load(priors, lane, X64)
        score = prior * 0
        quoted = score - opening
        for word in range(prices.n_words):
            quoted = maximum(quoted, score - opening) - prices.costs[word]
            gains = load(factors, word * LANES, X64) - of_source[word * LANES]
            score = maximum(score + minimum(gains, _most_gain(prices, word)), quoted)
        score = where((ramp(X64) != source - lane) & (prior > EXCLUDED), score + prior, EXCLUDED)
        highest = greatest(score)
        if highest > top:
            top, frame = highest + 0, lane + lowest_bit(bits(score == highest))
    return top, frame


@compact
def raise_runs(prices: Prices, rows: Int16s, runs: int, reach: int) -> None:
    """Let every lane quote the words of some runs, which share the cost of opening them."""
    share = prices.opening * count_runs(runs) // max(count_bits(runs), 1)
    while runs:
        word = lowest_bit(runs)
        runs &= runs - 1
        row = tail(rows, word * LANES)
        floor = row[cell_of(prices.source)] - prices.costs[word] - share
        for cell in range(0, reach * SHEET, SHEET):
            store(row, cell, maximum(load(row, cell, LANES), floor))
