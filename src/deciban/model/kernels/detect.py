"""The whole path from text to verdict in one kernel, for a model that is one `Lexicon`.

It calls the same routines as the step-by-step path, and saves the trips through Python and memory.
"""

import numpy as np

from deciban.model.kernels.judge import LABEL, STRIDE, VERDICT, Results, Rules, choose, conclude
from deciban.model.kernels.lexicon import (
    Words,
    Work,
    announce_words,
    dissent_from,
    fit_of,
    locate_announced,
    weigh,
)
from deciban.model.kernels.packed import LANES
from deciban.model.packed import STEP
from deciban.model.table import N
from deciban.text.alphabet import Alphabet
from deciban.text.compiled import Float32s, Floats, Int32s, Int64s, Struct, inline, kernel
from deciban.text.intrinsics import select, str_layout
from deciban.text.scanner import MAX_TEXTS, PIECE, Scanner, prefetch_text, read_chars, split_words
from deciban.text.vectors import (
    bits,
    convert,
    count_bits,
    greatest,
    load,
    lowest_bit,
    maximum,
    store,
)

#: The discount is tabulated up to this many words. Longer texts take the step-by-step path.
MAX_WORDS = 8192


_LAG, _GROUP_CHARS = 16, 2048
_STEP, _MASK = 32, 64
_ROUGHNESS = 1e-6  # over the relative error of float32


class Detector(Struct):
    """A model, and one thread's scratch space for it."""

    alphabet: Alphabet
    lexicon: Words
    rules: Rules
    discounts: Floats  # by number of words weighed
    scanner: Scanner
    work: Work
    results: Results
    rough: Float32s
    single: Int64s  # room for the layout of one text


@inline
def _scan(detector: Detector, layout: Int64s, row: int, end: int) -> bool:
    """Add a text's words to the scanner, and say whether it is short enough for this path."""
    scanner, before = detector.scanner, detector.scanner.n_units
    start, length, width = layout[3 * row], layout[3 * row + 1], layout[3 * row + 2]
    if length > PIECE:
        return False
    prefetch_text(layout, min(row + 4, end - 1))
    split_words(scanner, read_chars(detector.alphabet, scanner, start, length, width))
    return scanner.n_units - before <= MAX_WORDS


@inline
def _clear_leader(rules: Rules, total: Int32s, scale: float, rough: Float32s) -> int:
    """Return what `choose` would if single precision is enough to tell, or else -1."""
    prior = rules.rough_prior
    highest = load(prior, 0, _STEP)
    for lane in range(0, LANES, _STEP):
        scores = convert(load(total, lane, _STEP), np.float32) * scale + load(prior, lane, _STEP)
        store(rough, lane, scores)
        highest = maximum(highest, scores)
    bar = greatest(highest) - _ROUGHNESS * (abs(greatest(highest)) + 1000)
    best = n_close = 0
    for lane in range(0, LANES, _MASK):
        close = bits(load(rough, lane, _MASK) > bar)
        n_close += count_bits(close)
        best = select(close != 0, lane + lowest_bit(close), best)
    return best if n_close == 1 and best < rules.n_classes else -1


@inline
def _judge(detector: Detector, row: int, first: int, end: int) -> None:
    work, results, rules = detector.work, detector.results, detector.rules
    weigh(detector.lexicon, work, first, end)
    total, evidence, naive = work.total, results.evidence, results.naive
    scale = STEP * detector.discounts[np.int64(work.counts[N])]
    best = _clear_leader(rules, total, scale, detector.rough) if results.detail == LABEL else -1
    if best < 0 or rules.n_candidates < rules.n_classes:
        for lane in range(0, rules.width, STRIDE):
            sums = convert(load(total, lane, STRIDE), np.float64)
            store(evidence, lane, sums * scale)
            store(naive, lane, sums * STEP)
    if best < 0:
        best = choose(rules, results)
    dissent = 0
    if results.detail == VERDICT:
        dissent = dissent_from(detector.lexicon, work, first, end, best)
    conclude(rules, results, row, best, work.counts, fit_of(work, best), dissent)


@kernel
def detect_texts(detector: Detector, layout: Int64s, text: int, first: int, end: int) -> int:
    """Judge a range of texts, and return the row of the first that is too long, or `end`.

    In place of their `layout`, `text` may be the ``id`` of a single str.
    """
    if text:
        layout = detector.single
        layout[0], layout[1], layout[2] = str_layout(text)
    scanner, lexicon, work = detector.scanner, detector.lexicon, detector.work
    bounds = scanner.bounds
    while first < end:
        scanner.n_chars = scanner.n_units = scanned = located = judged = 0
        is_open = True
        while is_open:
            # Texts are scanned, located and judged in turn, some words apart, so that each step
            # finds in the cache what the one before asked for.
            announced = bounds[scanned]
            while is_open and bounds[scanned] < announced + _LAG:
                row = first + scanned
                is_open = row < end and scanned < MAX_TEXTS and scanner.n_chars < _GROUP_CHARS
                is_open = is_open and _scan(detector, layout, row, end)
                scanned += is_open
                if is_open:
                    bounds[scanned] = scanner.n_units
            announce_words(lexicon, work, announced, bounds[scanned])
            ready = located if is_open else bounds[scanned]
            locate_announced(lexicon, work, located, max(announced, ready))
            located = announced
            while judged < scanned and bounds[judged + 1] <= ready:
                _judge(detector, first + judged, bounds[judged], bounds[judged + 1])
                judged += 1
        if not scanned:
            break
        first += scanned
    return first
