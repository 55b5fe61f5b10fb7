"""From text to verdict in one kernel, for a model that is one `Lexicon`.

    verdict = conclude(log_prior + discount(n) * sum(weigh(block) for block in words(text)))

It calls the same routines as the step-by-step path, and takes two short cuts. A label needs no
floating point where one lane leads by more than the prior's rounding. And the classes with no
evidence, or a negligible posterior, are summed as one.
"""

from deciban._jit import Layout, Struct, compact, inline, kernel, routine, select, tail
from deciban._jit.vectors import (
    X32,
    append_places,
    bits,
    fill,
    greatest,
    load,
    maximum,
    ramp,
    where,
)
from deciban.arrays import Floats, Int16s, Int32s
from deciban.scoring.kernels.none_odds import none_odds
from deciban.scoring.kernels.posterior import (
    ANSWERED,
    IMPOSSIBLE,
    LABEL,
    NEGLIGIBLE,
    SURELY_KNOWN,
    VERDICT,
    Output,
    Rules,
    Shortlist,
    choose,
    conclude,
    decide,
)
from deciban.tables.lexicon.argmax import MAX_ROWS, cell_of, top_of
from deciban.tables.lexicon.blocks import debris_of, sums_of, weigh_blocks
from deciban.tables.lexicon.quotes import allow_quotes, list_quoters
from deciban.tables.lexicon.stretches import count_foreign, read_lanes
from deciban.tables.lexicon.tallies import Totals, Workspace, add_block, fit_of
from deciban.tables.lexicon.words import BLOCK, Panels
from deciban.tables.packed.kernels import LANES
from deciban.tables.packed.rows import STEP
from deciban.tables.table import DEBRIS, NOISE, READ, N
from deciban.text.scanning.alphabet import Alphabet
from deciban.text.scanning.scanner import Scanner, mark_names, read_texts, split_words

#: A text of more words takes the step-by-step path.
MAX_WORDS = 16_384

# So many code points are read, and so many words weighed, before the next step takes them up.
_GROUP_CODES, _GROUP_WORDS = 4096, 1024
_TIE = 1e-9  # nats, more than a double can lose of a score


class Shortcuts(Struct):
    """A model's discount and prior, in the forms that suit a lexicon's sums."""

    scales: Floats  # by number of words weighed: the discounted nats in a step
    trusts_leaders: int
    class_of: Int32s  # by lane
    twins: Int32s  # pairs of a class's first lane and a later one, in the later ones' order
    n_twins: Int32s  # by number of panels
    candidates: Int16s  # a mask that leaves the first lane of each
    contenders: Int16s  # the same, of those whose prior is above 0
    outsiders: Int16s  # and one that leaves the classes that were ruled out
    outsider_leads: Floats  # by lane, and beyond reach for the others
    least_lead: float
    prior: Floats  # by class
    favourites: Int32s  # a lane of each candidate, from the highest prior down
    spreads: Floats  # by number of panels: how far their lowest log prior lies under the highest


class Detector(Struct):
    """A model, and one thread's scratch space for it."""

    alphabet: Alphabet
    lexicon: Panels
    rules: Rules
    shortcuts: Shortcuts
    scanner: Scanner
    work: Workspace
    shortlist: Shortlist
    lanes: Int32s  # by place in the shortlist: the class's first
    best_lanes: Int32s  # by first lane
    output: Output


@compact
def _top_total(totals: Totals, mask: Int16s) -> int:
    highest = ramp(X32) * 0
    for lane in range(0, totals.reach * LANES, X32):
        is_in = load(mask, lane, X32) == 0
        highest = maximum(highest, where(is_in, load(totals.sums, lane, X32), 0))
    return greatest(highest)


@inline
def _pool_columns(detector: Detector) -> None:
    """Give each class's first lane the highest total of its lanes, and note which that was."""
    twins, sums, best_lanes = (
        detector.shortcuts.twins,
        detector.work.totals.sums,
        detector.best_lanes,
    )
    end = 2 * detector.shortcuts.n_twins[detector.work.totals.reach]
    # The last text may have reached further, and left a deferred lane as some class's best.
    for k in range(0, 2 * detector.shortcuts.n_twins[detector.lexicon.count], 2):
        best_lanes[twins[k]] = twins[k]
    for k in range(0, end, 2):
        first, later = twins[k], twins[k + 1]
        best_lanes[first] = select(sums[later] > sums[first], later, best_lanes[first])
        sums[first] = max(sums[first], sums[later])


@inline
def _list_classes(detector: Detector, scale: float) -> None:
    """List the classes that bear on the verdict. The rest are taken to have no evidence."""
    shortcuts, shortlist, output = detector.shortcuts, detector.shortlist, detector.output
    totals, mask, bar = detector.work.totals, shortcuts.contenders, 0
    if output.top > 1 or output.detail > VERDICT:
        mask = shortcuts.candidates
    else:
        reach = _TIE + shortcuts.spreads[totals.reach] + NEGLIGIBLE * (output.detail == VERDICT)
        bar = int(max(_top_total(totals, mask) - 1 - reach / max(min(scale, STEP), 1e-300), 0))
    sums, lanes, count, end = totals.sums, detector.lanes, 0, totals.reach * LANES
    for first in range(0, end, X32):
        near = bits((load(sums, first, X32) > bar) & (load(mask, first, X32) == 0))
        if near:
            count = append_places(lanes, count, near, first)
    for rank in range(output.top):
        lane = lanes[count] = shortcuts.favourites[rank]
        count += lane >= end or sums[lane] <= bar or mask[lane] != 0
    classes, evidence, naive = shortlist.classes, shortlist.evidence, shortlist.naive
    class_of, prior, log_prior = shortcuts.class_of, shortcuts.prior, detector.rules.log_prior
    listed_prior, rest = shortlist.log_prior, 1.0
    for place in range(count):
        own, total = class_of[lanes[place]], select(lanes[place] < end, sums[lanes[place]], 0)
        classes[place], listed_prior[place] = own, log_prior[own]
        evidence[place], naive[place] = total * scale, total * STEP
        rest -= prior[own]
    shortlist.count = count
    shortlist.rest = max(rest, 0.0) if count < detector.rules.n_candidates else 0.0


@routine
def _judge(detector: Detector, row: int, last_block: int, first: int, end: int) -> None:
    work, rules, shortlist, totals = (
        detector.work,
        detector.rules,
        detector.shortlist,
        detector.work.totals,
    )
    scale = detector.shortcuts.scales[int(totals.counts[N])]
    _pool_columns(detector)
    _list_classes(detector, scale)
    place = choose(shortlist)
    lane, rival = detector.best_lanes[detector.lanes[place]] + 0, IMPOSSIBLE
    fit, foreign, explained = fit_of(work.blocks, last_block, totals, lane), 0, 0.0
    is_read = detector.output.detail == VERDICT or rules.rejects != 0
    if detector.output.detail == LABEL and not is_read:  # What is explained only lowers the odds.
        best, naive = shortlist.classes[place], shortlist.naive[place]
        is_read = (
            max(none_odds(rules.none, best, totals.counts, fit, naive, 0.0)) > SURELY_KNOWN
            or rules.n_candidates < rules.n_classes
        )
    if is_read:
        foreign, explained = count_foreign(
            detector.lexicon, work.blocks.words, work.stretches, first, end, lane
        )
    if rules.n_candidates < rules.n_classes:
        rival, sums, leads = (
            -detector.shortcuts.least_lead,
            totals.sums,
            detector.shortcuts.outsider_leads,
        )
        for other in range(totals.reach * LANES):
            rival = max(rival, sums[other] * scale - leads[other])
    own = fit, float(foreign), explained
    conclude(rules, shortlist, detector.output, row, place, totals.counts, own, rival)


@inline
def _is_plain(detector: Detector, block: int, lane: int) -> bool:
    """Say whether a text of one block is surely its leader's, whatever "none" may come to."""
    blocks, rules, shortcuts = detector.work.blocks, detector.rules, detector.shortcuts
    counts, sums = detector.work.totals.counts, sums_of(blocks, block)
    n_weighed, total = blocks.spelled.n_weighed[block], sums[cell_of(lane)]
    counts[N], counts[NOISE] = n_weighed, blocks.spelled.n_noise[block]
    counts[DEBRIS] = debris_of(blocks, block)
    counts[READ] = blocks.edges[block + 1] - blocks.edges[block]
    fit = blocks.known[block * LANES + cell_of(lane)] * STEP
    odds = max(none_odds(rules.none, shortcuts.class_of[lane], counts, fit, total * STEP, 0.0))
    if rules.n_candidates < rules.n_classes:
        lead = max(top_of(sums, shortcuts.outsiders, blocks.reach[block]), 0) - total
        odds = max(
            odds, rules.outsider_slope * (lead * shortcuts.scales[n_weighed] - shortcuts.least_lead)
        )
    return odds < SURELY_KNOWN and n_weighed > 0


@inline
def _read_leaders(lexicon: Panels, work: Workspace, n_blocks: int) -> None:
    """Read each block's words in its leader's lane, since that nearly always wins the text."""
    blocks, stretches, edges = work.blocks, work.stretches, work.blocks.edges
    for block in range(n_blocks):
        lanes = tail(stretches.lanes, edges[block])
        fill(lanes, edges[block + 1] - edges[block], max(blocks.leaders[block], 0))
    read_lanes(lexicon, blocks.words, stretches, edges[0], edges[n_blocks], lexicon.n_first)
    for block in range(n_blocks):
        reach = stretches.reach[edges[block]] = blocks.reach[block]
        if reach > lexicon.n_first:
            read_lanes(lexicon, blocks.words, stretches, edges[block], edges[block + 1], reach)


@inline
def _allow_quotes(detector: Detector, text: int, n_blocks: int) -> None:
    """Mark names only in the texts that may quote. The first block is of `text`."""
    blocks, quotes, bounds = detector.work.blocks, detector.work.quotes, detector.scanner.bounds
    count = list_quoters(detector.lexicon, blocks, quotes, n_blocks)
    for k in range(count):
        while bounds[text + 1] <= blocks.edges[quotes.listed[k]]:
            text += 1
        mark_names(detector.alphabet, detector.scanner, text, text + 1)
    allow_quotes(detector.lexicon, blocks, detector.work.stretches, quotes, count)


@inline
def _finish_blocks(detector: Detector, first_row: int, text: int, n_blocks: int) -> int:
    """Take in weighed blocks, of which the first is of `text`. Return the first text left open."""
    blocks, bounds, detail = detector.work.blocks, detector.scanner.bounds, detector.output.detail
    is_quick, edges = detector.shortcuts.trusts_leaders != 0 and detail == LABEL, blocks.edges
    if detail == VERDICT:
        _read_leaders(detector.lexicon, detector.work, n_blocks)
    for block in range(n_blocks):
        row, first, end = first_row + text, bounds[text], bounds[text + 1]
        is_first, is_last, lane = (
            edges[block] == first,
            edges[block + 1] == end,
            blocks.leaders[block],
        )
        if is_quick and is_first and is_last and lane >= 0 and _is_plain(detector, block, lane):
            decide(
                detector.rules, detector.output, row, detector.shortcuts.class_of[lane], ANSWERED
            )
        else:
            if detail != VERDICT:
                stretches = detector.work.stretches
                stretches.lanes[edges[block]], stretches.reach[edges[block]] = (
                    -1,
                    blocks.reach[block],
                )
            add_block(blocks, block, detector.work.totals, is_first, is_last)
            if is_last:
                _judge(detector, row, block, first, end)
        text += is_last
    return text


@inline
def _detect_group(detector: Detector, first_row: int, n_texts: int) -> int:
    """Judge the texts in the scanner, up to the first that is too long. Return their number."""
    bounds, edges = detector.scanner.bounds, detector.work.blocks.edges
    cut = judged = word = 0
    while True:
        n_blocks, edges[0] = 0, word
        while cut < n_texts and n_blocks < MAX_ROWS and word < edges[0] + _GROUP_WORDS:
            if bounds[cut + 1] - bounds[cut] > MAX_WORDS:
                break
            word = min(word + BLOCK, bounds[cut + 1])
            cut += word == bounds[cut + 1]
            n_blocks += 1
            edges[n_blocks] = word
        if not n_blocks:
            return judged
        weigh_blocks(detector.lexicon, detector.work.blocks, n_blocks)
        _allow_quotes(detector, judged, n_blocks)
        judged = _finish_blocks(detector, first_row, judged, n_blocks)


@kernel
def detect_texts(detector: Detector, layout: Layout, first: int, end: int) -> int:
    """Judge a range of texts, and return the row of the first that is too long, or `end`."""
    scanner = detector.scanner
    while first < end:
        rest = tail(layout, 3 * first)
        n_texts = read_texts(detector.alphabet, scanner, rest, end - first, _GROUP_CODES, False)
        split_words(detector.alphabet, scanner, n_texts)
        judged = _detect_group(detector, first, n_texts)
        first += judged
        if judged < max(n_texts, 1):
            break
    return first
