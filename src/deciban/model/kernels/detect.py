"""The whole path from text to verdict in one kernel, for a model that is one `Lexicon`.

It calls the same routines as the step-by-step path, and saves the trips through Python and memory.
"""

import numpy as np

from deciban.model.kernels.judge import (
    LABEL,
    PROBABILITIES,
    VERDICT,
    Results,
    Rules,
    choose,
    conclude,
)
from deciban.model.kernels.lexicon import Words, Work, locate_words, weigh
from deciban.model.packed import STEP
from deciban.model.table import N
from deciban.text.alphabet import Alphabet
from deciban.text.compiled import Floats, Int64s, Struct, kernel
from deciban.text.intrinsics import pointer, str_layout
from deciban.text.scanner import PIECE, Scanner, prefetch_text, read_chars, split_words

#: The discount is tabulated up to this many words. Longer texts take the step-by-step path.
MAX_WORDS = 8192

# Texts are looked up a group at a time, so that their waits for memory overlap.
_GROUP_WORDS, _GROUP_TEXTS = 128, 64


class Detector(Struct):
    """A model, and one thread's scratch space for it."""

    alphabet: Alphabet
    lexicon: Words
    rules: Rules
    discounts: Floats  # by number of words weighed
    scanner: Scanner
    work: Work
    results: Results
    single: Int64s  # room for the layout of one text


@kernel
def detect_texts(detector: Detector, texts: int, first: int, end: int) -> int:
    """Judge a range of texts, and return the row of the first that is too long, or `end`.

    `texts` is the address of their layout or, when `end` is 0, the ``id`` of a single str.
    """
    scanner, work, results, rules = (
        detector.scanner,
        detector.work,
        detector.results,
        detector.rules,
    )
    layout, bounds = pointer(texts, np.int64), scanner.bounds
    if not end:
        layout, end = detector.single, 1
        layout[0], layout[1], layout[2] = str_layout(texts)
    work.wants_dissent = results.detail == VERDICT
    while first < end:
        scanner.n_chars = scanner.n_units = size = 0
        while size < min(end - first, _GROUP_TEXTS) and scanner.n_units < _GROUP_WORDS:
            row = first + size
            if layout[3 * row + 1] > PIECE or scanner.n_chars >= PIECE:
                break
            prefetch_text(layout, min(row + 4, end - 1))
            start, length, width = layout[3 * row], layout[3 * row + 1], layout[3 * row + 2]
            split_words(scanner, read_chars(detector.alphabet, scanner, start, length, width))
            if scanner.n_units - bounds[size] > MAX_WORDS:
                break
            size += 1
            bounds[size] = scanner.n_units
        if not size:
            return first
        locate_words(detector.lexicon, work, 0, bounds[size])
        for k in range(size):
            weigh(detector.lexicon, work, bounds[k], bounds[k + 1])
            total, evidence, naive = work.total, results.evidence, results.naive
            discount = detector.discounts[np.int64(work.counts[N])]
            for lane in range(rules.n_classes):
                evidence[lane] = total[lane] * (STEP * discount)
            if results.detail != LABEL and results.detail != PROBABILITIES:
                for lane in range(rules.n_classes):
                    naive[lane] = total[lane] * STEP
            best = choose(rules, results)
            fit, dissent = work.fit[best] * STEP, work.dissent[best]
            conclude(rules, results, first + k, best, work.counts, fit, dissent)
        first += size
    return end
