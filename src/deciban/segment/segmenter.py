"""Finds the spans of a text. `lattice` has the method; this module feeds it."""

import functools
import math
import numbers
import threading
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import regex

from deciban._jit import unchecked
from deciban.arrays import Bytes, Floats, Int32s, Int64s, Keys
from deciban.scoring.scorer import Scorer
from deciban.scoring.verdict import UNDETERMINED
from deciban.segment import words as kernels
from deciban.segment.lattice import BORROWING, CLAUSE, HABITS, LINE, SENTENCE, SPACE, Lattice
from deciban.segment.segmentation import Segmentation, Span
from deciban.tables.lexicon.table import Lexicon, handicaps_leaving
from deciban.tables.lexicon.workspace import scanner_work
from deciban.tables.ngrams.table import Repeats, discount_repeats
from deciban.tables.packed.rows import STEP
from deciban.tables.table import Table
from deciban.text import Texts, Tokenizer
from deciban.text.keys import MAX_TOKEN
from deciban.text.scanning.scanner import thread_scanner
from deciban.text.texts import TOKEN_BREAK, from_code_points, to_code_points
from deciban.text.visible import offsets_in, visible_text

#: Longer texts are read in windows of at most this many characters, which overlap by two margins.
WINDOW, MARGIN = 32_768, 2048


@dataclass(frozen=True)
class Style:
    """How texts are expected to change class. Costs are in nats.

    Attributes
    ----------
    break_cost : tuple of float
        The evidence that a stretch needs to bring its class into the text, over and above the
        prior, by the break that it follows: nothing, a space, a clause, a sentence, a line.
    length_cost : float
        How much more it needs for each factor of e in the text's length.
    habits : tuple of tuple
        One or four ways to move among the text's classes. Each has the chance of a switch at each
        kind of break, the chance that a word is borrowed without one, and its own prior.
    """

    break_cost: tuple[float, ...]
    length_cost: float
    habits: tuple[tuple[float, ...], ...]


LANGUAGES = Style(
    break_cost=(10, 7, 5, 1.5, 1),
    length_cost=3.0,
    habits=(
        (1e-6, 1e-5, 1e-3, 0.2, 0.3, 0, 0.3),  # keeps to one language for whole sentences
        (1e-3, 0.05, 0.3, 0.35, 0.4, 0.01, 0.3),  # changes in mid-sentence
        (1e-3, 0.02, 0.1, 0.2, 0.3, 0.07, 0.25),  # borrows single words
        (1e-3, 0.1, 0.2, 0.3, 0.3, 0.12, 0.15),  # does both, often
    ),
)
TRAINED = Style(
    break_cost=(7, 7, 5, 0, 0),
    length_cost=1.0,
    habits=((1e-5, 1e-4, 1e-3, 0.01, 0.03, 0, 1),),
)

# The fewer languages a caller leaves, the likelier each is meant. Costs are full from this many.
_MANY_LANGUAGES = 50
# A capital in mid-sentence often starts a name, which says little of the language around it.
# Its weight runs from the first of these to the second as the candidates become many.
_NAME_WEIGHTS = 0.6, 0.35
# "und" as a class: its log prior, its cost of entry, and its handicap against a word's best class.
_STRAY_PRIOR, _STRAY_COST, _OUTSIDER_MARGIN = -7.0, 16.0, 5.0
# A trained model's factors are discounted as they would be in a text of this many words.
_TYPICAL_SPAN = 30
# A run of letters too long to be a word, as in DNA, may be cut after every so many.
_RUN_STEP = 16
# Factors are fetched so many at a time that tokens times classes stays under this.
_CELLS = 1 << 18

_WORDS = Tokenizer()
_new_span = functools.partial(tuple.__new__, Span)


class Segmenter:
    """Segments texts for a model. Any number of threads may share one."""

    def __init__(self, scorer: Scorer, switch: float | None = None) -> None:
        self._given, decision = scorer, scorer.decision
        self._outsiders = np.flatnonzero(~decision.candidates)
        # A class with a prior of 0 cannot be answered, but it was not ruled out either.
        decision = replace(decision, candidates=decision.candidates & (decision.prior_weights > 0))
        self._scorer, self._decision = Scorer(scorer.tables, scorer.discounts, decision), decision
        self._switch, self._rejects = switch, bool(decision.rejection)
        self._labels = [*decision.classes.tolist(), UNDETERMINED]
        self._tokenizer, self._is_fused = scorer.tables[0].tokenizer, scorer.is_fused
        self._hides_markup = all(table.tokenizer.strip_noise for table in scorer.tables)
        self._local = threading.local()
        self._variant: Segmenter | None = None

    def with_switch(self, switch: float) -> "Segmenter":
        """Return a segmenter with a fixed probability of a change between any two words."""
        if not (isinstance(switch, numbers.Real) and 0 < switch <= 0.5):
            raise ValueError(f"switch must be a probability above 0, up to 0.5, got {switch!r}")
        variant = self._variant
        if variant is None or variant._switch != switch:
            variant = self._variant = Segmenter(self._given, float(switch))
        return variant

    def segment(self, text: Any, model: Any = None) -> Segmentation:
        """Return the spans of one text, and name `model` as their maker."""
        shown = text
        if type(text) is not str or not self._is_fused:
            text = "".join(self._tokenizer.accept(Texts.one(text)).pieces(0))
            shown = self._shown(text)
        visible = visible_text(text) if self._hides_markup else text
        spans = self._spans(visible)
        if len(visible) < len(text):
            ends = offsets_in(text, [span.end for span in spans])
            spans = [
                span._replace(start=start, end=end)
                for span, start, end in zip(spans, [0, *ends], ends, strict=False)
            ]
        return Segmentation(shown, spans, model)

    def _spans(self, text: str) -> list[Span]:
        spans = self._window(text) if len(text) <= WINDOW else self._windows(text)
        if not spans and text:
            verdict = self._scorer.classify(self._as_given(text))
            spans = [Span(0, len(text), verdict.label, verdict.probability)]
        elif self._rejects:
            spans = self._without_atypical(text, spans)
        return spans

    def _windows(self, text: str) -> list[Span]:
        count = math.ceil(len(text) / (WINDOW - 3 * MARGIN))
        seams = [_seam_near(text, len(text) * part // count) for part in range(1, count)]
        spans: list[Span] = []
        for low, high in zip([0, *seams], [*seams, len(text)], strict=True):
            first = max(0, low - MARGIN)
            for start, end, label, probability in self._window(text[first : high + MARGIN]):
                if first + end > low and first + start < high:
                    _extend(spans, min(first + end, high), label, probability)
            if spans:  # A window without words goes with the span before it.
                spans[-1] = spans[-1]._replace(end=high)
        return spans

    def _window(self, text: str) -> list[Span]:
        """Return the spans of a text that fits a window, or none if it has no words."""
        if self._is_fused:
            try:
                run, cutter, ends, columns, probabilities = self._local.state
            except AttributeError:
                self._make_room(128)
                return self._window(text)
            count = run(cutter, text)
            if count < 0:
                self._make_room(-count * 5 // 4)
                return self._window(text)
        else:
            count, lattice = self._label_tokens(text)
            ends, columns, probabilities = _results(lattice)
        labels, spans, start = self._labels, [], 0
        for row in range(count):
            end = ends[row]
            spans.append(_new_span((start, end, labels[columns[row]], probabilities[row])))
            start = end
        return spans

    def _label_tokens(self, text: str) -> tuple[int, Lattice]:
        """Label a text with any tables, by giving each token to the word in which it ends."""
        scorer, shown = self._scorer, self._shown(text)
        starts, ends = _words_of(shown)
        lattice = self._new_lattice(len(starts), TRAINED, 1.0, abstains=False)
        codes = to_code_points(f"{shown} ")
        n_words = kernels.read_breaks(lattice, _roles(), codes, starts, ends, len(starts))
        factors, discounts = lattice.factors[:n_words], lattice.discounts[1 : n_words + 1]
        factors[:], discounts[:], lattice.weight[:], lattice.size[:] = 0, 0, 1, 1
        is_weighed = False
        for table, discount in zip(scorer.tables, scorer.discounts, strict=True):
            sums, count, weight = self._sum_by_word(table, text, lattice.cuts[1:n_words])
            if n_words and weight:
                lengths = np.append(_TYPICAL_SPAN, np.arange(1, n_words + 1)) / n_words
                typical, *by_length = discount(count * lengths, weight * lengths).tolist()
                factors += typical * (sums - sums.max(axis=1, keepdims=True))
                discounts += np.divide(by_length, (typical or 1) * len(scorer.tables))
                is_weighed = True
        return kernels.segment_words(lattice, n_words * is_weighed, len(text)), lattice

    def _sum_by_word(self, table: Table, text: str, cuts: Int32s) -> tuple[Floats, float, float]:
        """Return the candidates' weighted factors by word, and the tokens' count and weight."""
        tokens, candidates = (
            table.tokenizer.tokenize(self._as_given(text)),
            self._decision.candidates,
        )
        word_of = np.searchsorted(cuts, tokens.end - 1, "right")
        sums, count, weight = np.zeros((len(cuts) + 1, len(candidates))), 0.0, 0.0
        portions = _portions(tokens.keys, getattr(table, "repeats", "full"))
        step = max(1, _CELLS // len(candidates))
        for first in range(0, len(tokens), step):
            part = table.factors(tokens[first : first + step], every=True)
            rows, firsts = np.unique(word_of[first : first + step], return_index=True)
            weights = part.weight * portions[first : first + step]
            sums[rows] += np.add.reduceat(weights[:, None] * part.fitted, firsts)
            count += (part.count * portions[first : first + step]).sum()
            weight += weights.sum()
        return sums[:, candidates], count, weight

    def _without_atypical(self, text: str, spans: list[Span]) -> list[Span]:
        pieces = [self._as_given(text[span.start : span.end]) for span in spans]
        rejections = self._scorer.classify_many(pieces).is_rejected
        kept: list[Span] = []
        for span, is_rejected in zip(spans, rejections, strict=True):
            _extend(kept, span.end, *((UNDETERMINED, 0.0) if is_rejected else span[2:]))
        return kept

    def _shown(self, text: str) -> str:
        return text.replace(TOKEN_BREAK, " ") if self._tokenizer.pretokenized else text

    def _as_given(self, text: str) -> Any:
        return text.split(TOKEN_BREAK) if self._tokenizer.pretokenized else text

    def _make_room(self, n_words: int) -> None:
        """Give this thread the scratch space to read so many words with a lexicon."""
        decision, lexicon = self._decision, self._scorer.tables[0]
        assert isinstance(lexicon, Lexicon)
        openness = min(1, math.log(max(len(decision.classes) - 1, 1), _MANY_LANGUAGES))
        lattice = self._new_lattice(n_words, LANGUAGES, openness, abstains=decision.of_languages)
        lattice.discounts[:] = self._scorer.discounts[0](np.arange(n_words + 1.0))
        cutter = kernels.Cutter(
            alphabet=lexicon.tokenizer.alphabet,
            lexicon=lexicon.struct,
            scanner=thread_scanner(),
            work=scanner_work(),
            lattice=lattice,
            roles=_roles(),
            candidates=np.flatnonzero(decision.candidates).astype(np.int32),
            outsiders=handicaps_leaving(self._outsiders),
            name_weight=np.interp(openness, (0, 1), _NAME_WEIGHTS),
            outsider_margin=_OUTSIDER_MARGIN / STEP,
        )
        run = unchecked(kernels.segment_text)
        self._local.state = run, cutter, *_results(lattice)

    def _new_lattice(self, room: int, style: Style, openness: float, *, abstains: bool) -> Lattice:
        """Reserve a lattice for `room` words. `openness` scales the cost of adding a class."""
        log_prior, habits = self._decision.log_prior, style.habits
        n_classes, width = len(log_prior), len(log_prior) + abstains
        break_cost = np.multiply(style.break_cost, openness)
        if self._switch is not None:
            openness, habits = 0, ((self._switch,) * BORROWING + (0, 1),)
            break_cost[:] = math.log1p(-self._switch) - math.log(self._switch)
        most = min(width, room + 2)  # members
        by_word = ("size", "cuts", "chosen", "run_start", "span_end", "span_column")
        return Lattice(
            n_classes=n_classes,
            width=width,
            log_prior=np.append(log_prior, _STRAY_PRIOR).astype(np.float32),
            entry_cost=np.append(-log_prior, _STRAY_COST).astype(np.float32),
            break_cost=break_cost.astype(np.float32),
            length_cost=style.length_cost * openness,
            keeps_all=n_classes <= 2 and not openness,
            habits=np.array(habits * (HABITS // len(habits)), np.float32).T.copy(),
            room=room,
            discounts=np.zeros(room + 1),
            factors=np.empty((room, width), np.float32),
            weight=np.empty(room, np.float32),
            breaks=np.zeros(room, np.uint8),
            scores=np.empty(width, np.float32),
            totals=np.empty((most, width), np.float32),
            sureness=np.empty(width),
            likelihoods=np.empty((room, most), np.float32),
            forward=np.empty((room, most, HABITS), np.float32),
            backward=np.empty((most, HABITS), np.float32),
            by_habit=np.empty(HABITS, np.float32),
            certainty=np.empty(room, np.float32),
            span_probability=np.empty(room),
            **{name: np.empty(room, np.int32) for name in by_word},
            **{name: np.empty(width, np.int32) for name in ("since", "place", "members", "counts")},
        )


def _results(lattice: Lattice) -> tuple[Any, Any, Any]:
    """Return views of a lattice's spans that yield plain numbers."""
    return lattice.span_end.data, lattice.span_column.data, lattice.span_probability.data


def _words_of(text: str) -> tuple[Int64s, Int64s]:
    """Return the starts and ends of the stretches that a span may not cut."""
    words = _WORDS.tokenize(text)
    gaps = np.column_stack([np.append(0, words.end), np.append(words.start, len(text))])
    places = [
        place
        for start, end in gaps[gaps[:, 1] - gaps[:, 0] > MAX_TOKEN].tolist()
        for place in range(start + 1, end - 1, _RUN_STEP)
        if text[place - 1 : place + 1].isalnum()
    ]
    extra = np.array(places, np.int64)
    return np.sort(np.append(words.start, extra)), np.sort(np.append(words.end, extra + 1))


def _portions(keys: Keys, repeats: Repeats) -> Floats:
    """Share what a repeated token counts for equally among its occurrences.

    Crediting the first alone would starve later spans. Counting each in full would give common
    tokens many times the say that they were fitted with.
    """
    if repeats == "full":
        return np.ones(len(keys))
    _, kind, times = np.unique(keys, return_inverse=True, return_counts=True)
    return (discount_repeats(times, repeats) / times)[kind]


def _extend(spans: list[Span], end: int, label: Any, probability: float) -> None:
    """Carry the spans on to `end`, joining the new stretch to the last if their labels agree."""
    start = spans[-1].end if spans else 0
    if spans and spans[-1].label == label:
        last = spans.pop()
        probability += (last.probability - probability) * (start - last.start) / (end - last.start)
        start = last.start
    spans.append(Span(start, end, label, probability))


def _seam_near(text: str, offset: int) -> int:
    """Return the start of the next word or, failing that, a place between whole characters."""
    limit = offset + MARGIN // 2
    found = regex.compile(rf"[\s{TOKEN_BREAK}](?=\p{{L}})").search(text, offset, limit)
    found = found or regex.compile(r"\X{1,2}").match(text, offset, limit)
    return found.end() if found else offset


@functools.cache
def _roles() -> Bytes:
    """Return the role of each code point in finding breaks. Later rules override earlier ones."""
    every = from_code_points(np.arange(kernels.ROLES))
    roles = np.full(kernels.ROLES, kernels.PLAIN, np.uint8)
    for role, members in (
        (kernels.CAPITAL, r"\p{Lu}\p{Lt}"),
        (kernels.MARK, r"\p{M}\p{GCB=Extend}\p{GCB=SpacingMark}\u200d"),
        (kernels.CLOSER, r"\p{Pe}\p{Pf}\""),
        (kernels.OPENER, r"\p{Ps}\p{Pi}¿¡#@"),
        (kernels.JOINER, r"\-\u2010\u2011'\u2019\u02bc"),
        (SPACE, r"\s"),
        (CLAUSE, r"\p{Terminal_Punctuation}\u2013\u2014|"),
        (SENTENCE, r"\p{Sentence_Terminal}\u2026\u0f0d\u17d4"),
        (LINE, r"\n\v\f\r\x85\u2028\u2029"),
    ):
        for run in regex.finditer(f"[{members}]+", every):
            roles[slice(*run.span())] = role
    return roles
