"""The whole path from text to verdict in one kernel, for a model that is one `Lexicon`.

It calls the same routines as the step-by-step path, and saves the trips through Python and memory.
"""

from deciban._jit import Layout, Struct, compact, inline, kernel, tail
from deciban._jit.vectors import (
    X32,
    X64,
    bits,
    fill,
    greatest,
    load,
    lowest_bit,
    maximum,
    ramp,
    where,
)
from deciban.arrays import Floats, Int16s, Int32s
from deciban.scoring.posterior import (
    LABEL,
    NEGLIGIBLE,
    VERDICT,
    Results,
    Rules,
    choose,
    conclude,
    decide,
    is_outdone,
)
from deciban.tables.lexicon.argmax import enter, run, top_of
from deciban.tables.lexicon.blocks import (
    add_block,
    dissent_from,
    find_shortfalls,
    fit_of,
    sums_of,
    weigh_blocks,
)
from deciban.tables.lexicon.words import BLOCK, MAX_BLOCKS, Words, Work
from deciban.tables.packed.kernels import LANES
from deciban.tables.packed.rows import STEP
from deciban.tables.table import N
from deciban.text.scanning.alphabet import Alphabet
from deciban.text.scanning.scanner import Scanner, read_texts, split_words

#: A text of more words takes the step-by-step path.
MAX_WORDS = 16_384

# So many code points are read, and so many words weighed, before the next step takes them up.
_GROUP_CODES, _GROUP_WORDS = 4096, 1024
_TIE = 1e-9  # nats, more than a double can lose of a score
_ROUNDING = 2  # a lead of so many steps outweighs that of the rough priors


class Shortcuts(Struct):
    """A model's discount and prior, in the forms that suit a lexicon's sums."""

    scales: Floats  # by number of words weighed: the discounted nats in a step
    rough_priors: Int16s  # a sheet, by the same number: the log prior in steps
    trusts_rough_priors: int
    contenders: Int16s  # handicaps that leave the classes whose prior is above 0
    outsiders: Int16s  # and those that leave the classes that were ruled out
    prior: Floats
    prior_spread: float  # among the contenders, in nats
    favourite: int  # the first class with the highest prior


class Detector(Struct):
    """A model, and one thread's scratch space for it."""

    alphabet: Alphabet
    lexicon: Words
    rules: Rules
    shortcuts: Shortcuts
    scanner: Scanner
    work: Work
    results: Results


@compact
def _top_total(total: Int32s, handicaps: Int16s) -> int:
    highest = ramp(X32) * 0
    for lane in range(0, LANES, X32):
        is_in = load(handicaps, lane, X32) == 0
        highest = maximum(highest, where(is_in, load(total, lane, X32), 0))
    return greatest(highest)


@inline
def _list_classes(detector: Detector, scale: float) -> None:
    """List the classes that bear on the verdict. The rest are taken to have no evidence."""
    rules, results, total = detector.rules, detector.results, detector.work.total
    shortcuts, listed, count = detector.shortcuts, results.listed, rules.n_candidates
    if results.detail > VERDICT or results.top > 1:
        for place in range(count):
            listed[place] = rules.candidates[place]
    else:
        reach = _TIE + shortcuts.prior_spread + NEGLIGIBLE * (results.detail == VERDICT)
        contenders = shortcuts.contenders
        top, count = _top_total(total, contenders), 0
        bar = int(max(top - 1 - reach / max(min(scale, STEP), 1e-300), 0))
        for lane in range(0, LANES, X64):
            near = bits((load(total, lane, X64) > bar) & (load(contenders, lane, X64) == 0))
            near |= (shortcuts.favourite & -X64 == lane) << shortcuts.favourite % X64
            while near:
                listed[count] = lane + lowest_bit(near)
                near &= near - 1
                count += 1
    evidence, naive, log_prior, rest = results.evidence, results.naive, results.log_prior, 1.0
    for place in range(count):
        own = listed[place]
        evidence[place], naive[place] = total[own] * scale, total[own] * STEP
        log_prior[place] = rules.log_prior[own]
        rest -= shortcuts.prior[own]
    results.n_listed, results.rest = count, max(rest, 0.0) if count < rules.n_candidates else 0.0


@compact
def _judge(detector: Detector, row: int, last_block: int, first: int, end: int) -> None:
    work, results, rules = detector.work, detector.results, detector.rules
    scale = detector.shortcuts.scales[int(work.counts[N])]
    _list_classes(detector, scale)
    place = choose(results)
    best, dissent, rival = results.listed[place], 0, 0.0
    if results.detail == VERDICT:
        dissent = dissent_from(detector.lexicon, work, first, end, best)
    if rules.heeds_outsiders:
        rival = _top_total(work.total, detector.shortcuts.outsiders) * scale
    fit = fit_of(work, last_block, best)
    conclude(rules, results, row, place, work.counts, fit, dissent, rival)


@inline
def _decide_quickly(detector: Detector, row: int, block: int, best: int) -> None:
    work, rules, misfits = detector.work, detector.rules, False
    if rules.heeds_outsiders:
        sums, scale = sums_of(work, block), detector.shortcuts.scales[work.n_weighed[block]]
        rival = top_of(sums, detector.shortcuts.outsiders)
        misfits = is_outdone(rules, sums[best] * scale, rival * scale)
    decide(rules, detector.results, row, best, work.n_weighed[block], work.n_noise[block], misfits)


@inline
def _finish_blocks(detector: Detector, first_row: int, text: int, n_blocks: int) -> int:
    """Take in weighed blocks, of which the first is of `text`. Return the first text left open."""
    work, rules, results = detector.work, detector.rules, detector.results
    bounds, edges, races = detector.scanner.bounds, work.edges, work.races
    is_quick = detector.shortcuts.trusts_rough_priors != 0 and results.detail == LABEL
    if is_quick or results.detail == VERDICT:
        for block in range(n_blocks):
            prior = tail(detector.shortcuts.rough_priors, work.n_weighed[block] * LANES)
            enter(races, block, sums_of(work, block), prior)
        run(races, n_blocks, _ROUNDING)
    if results.detail == VERDICT:  # A block's leader nearly always wins its text.
        for block in range(n_blocks):
            lanes = tail(work.lanes, edges[block])
            fill(lanes, edges[block + 1] - edges[block], max(races.leaders[block], 0))
        find_shortfalls(detector.lexicon, work, edges[0], edges[n_blocks])
    for block in range(n_blocks):
        row, first, end = first_row + text, bounds[text], bounds[text + 1]
        is_first, is_last = edges[block] == first, edges[block + 1] == end
        if is_quick and is_first and is_last and 0 <= races.leaders[block] < rules.n_classes:
            _decide_quickly(detector, row, block, races.leaders[block])
        else:
            add_block(work, block, is_first, is_last)
            if is_last:
                _judge(detector, row, block, first, end)
        text += is_last
    return text


@inline
def _detect_group(detector: Detector, first_row: int, n_texts: int) -> int:
    """Judge the texts in the scanner, up to the first that is too long. Return their number."""
    bounds, edges = detector.scanner.bounds, detector.work.edges
    cut = judged = word = 0
    while True:
        n_blocks, edges[0] = 0, word
        while cut < n_texts and n_blocks < MAX_BLOCKS and word < edges[0] + _GROUP_WORDS:
            if bounds[cut + 1] - bounds[cut] > MAX_WORDS:
                break
            word = min(word + BLOCK, bounds[cut + 1])
            cut += word == bounds[cut + 1]
            n_blocks += 1
            edges[n_blocks] = word
        if not n_blocks:
            return judged
        weigh_blocks(detector.lexicon, detector.work, n_blocks)
        judged = _finish_blocks(detector, first_row, judged, n_blocks)


@kernel
def detect_texts(detector: Detector, layout: Layout, first: int, end: int) -> int:
    """Judge a range of texts, and return the row of the first that is too long, or `end`."""
    scanner = detector.scanner
    while first < end:
        rest = tail(layout, 3 * first)
        n_texts = read_texts(detector.alphabet, scanner, rest, end - first, _GROUP_CODES, False)
        split_words(scanner, n_texts)
        judged = _detect_group(detector, first, n_texts)
        first += judged
        if judged < max(n_texts, 1):
            break
    return first
