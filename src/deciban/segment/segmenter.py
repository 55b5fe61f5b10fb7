"""Finds the spans of a text. `lattice` has the method; this module feeds it."""

import functools
import math
import numbers
import threading
from dataclasses import replace
from typing import Any

import numpy as np

from deciban._jit import unchecked
from deciban.arrays import Floats, Int32s, Keys
from deciban.scoring.scorer import Scorer
from deciban.scoring.verdict import UNDETERMINED
from deciban.segment import words as kernels
from deciban.segment.breaks import code_point_roles, words_of
from deciban.segment.lattice import Lattice
from deciban.segment.segmentation import Segmentation, Span
from deciban.segment.styles import LANGUAGES, TRAINED, new_lattice
from deciban.segment.windows import WINDOW, extend, in_windows
from deciban.tables.lexicon.argmax import cell_of
from deciban.tables.lexicon.table import Lexicon
from deciban.tables.lexicon.workspace import scanner_workspace
from deciban.tables.ngrams.table import Repeats, discount_repeats
from deciban.tables.packed.kernels import LANES
from deciban.tables.packed.rows import STEP
from deciban.tables.table import Table
from deciban.text import Texts
from deciban.text.scanning.scanner import thread_scanner
from deciban.text.texts import TOKEN_BREAK, to_code_points
from deciban.text.visible import offsets_in, visible_text

# The fewer languages a caller leaves, the likelier each is meant. Costs are full from this many.
_MANY_LANGUAGES = 50
# A capital in mid-sentence often starts a name, which says little of the language around it.
# Its weight runs from the first of these to the second as the candidates become many.
_NAME_WEIGHTS = 0.6, 0.35
# A word counts for "und" by as much as a class that was ruled out leads by over this many nats.
_OUTSIDER_MARGIN = 5.0
# A trained model's factors are discounted as they would be in a text of this many words.
_TYPICAL_SPAN = 30
# Factors are fetched so many at a time that tokens times classes stays under this.
_CELLS = 1 << 18

_new_span = functools.partial(tuple.__new__, Span)


class Segmenter:
    """Segments texts for a model. Any number of threads may share one."""

    def __init__(self, scorer: Scorer, switch: float | None = None) -> None:
        self._given, decision = scorer, scorer.decision
        # A class with a prior of 0 cannot be answered, but it was not ruled out either.
        decision = replace(decision, candidates=decision.candidates & (decision.prior_weights > 0))
        self._scorer, self._decision = Scorer(scorer.tables, scorer.discounts, decision), decision
        self._switch, self._rejects = switch, bool(decision.rejection)
        self._labels = [*decision.classes.tolist(), UNDETERMINED]
        self._tokenizer = scorer.tables[0].tokenizer
        self._is_fused = scorer.is_fused and isinstance(scorer.tables[0], Lexicon)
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
        spans = self._window(text) if len(text) <= WINDOW else in_windows(self._window, text)
        if not spans and text:
            verdict = self._scorer.classify(self._as_given(text))
            return [Span(0, len(text), verdict.label, verdict.probability)]
        if noise := self._scorer.decision.label_noise:
            floor = float(self._scorer.decision.floor.max())
            spans = [
                span._replace(probability=(1 - noise) * span.probability + floor)
                if span.probability
                else span
                for span in spans
            ]
        return self._without_atypical(text, spans) if self._rejects else spans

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
        starts, ends = words_of(shown)
        lattice = new_lattice(len(starts), self._decision.log_prior, self._switch, TRAINED)
        codes = to_code_points(f"{shown} ")
        n_words = kernels.read_breaks(lattice, code_point_roles(), codes, starts, ends, len(starts))
        factors, discounts = lattice.factors[:n_words], lattice.discounts[1 : n_words + 1]
        lattice.weight[:] = lattice.size[:] = 1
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
            extend(kept, span.end, *((UNDETERMINED, 0.0) if is_rejected else span[2:]))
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
        lattice = new_lattice(
            n_words,
            decision.log_prior,
            self._switch,
            LANGUAGES,
            openness,
            abstains=decision.of_languages,
        )
        lattice.discounts[:] = self._scorer.discounts[0](np.arange(n_words + 1.0))
        reach = (
            lexicon.lanes[decision.candidates[lexicon.classes] | ~lexicon.is_deferred].max()
            // LANES
            + 1
        )
        cells = cell_of(lexicon.lanes[lexicon.first_columns[decision.candidates]])
        cutter = kernels.Cutter(
            alphabet=lexicon.tokenizer.alphabet,
            lexicon=lexicon.struct,
            scanner=thread_scanner(),
            work=scanner_workspace(len(lexicon.panels)),
            lattice=lattice,
            roles=code_point_roles(),
            reach=reach,
            cells=cells,
            is_in_order=np.array_equal(cells, np.arange(len(cells))),
            twins=cell_of(lexicon.twins),
            n_twins=np.searchsorted(lexicon.twins[:, 1], reach * LANES),
            outsiders=lexicon.mask_of(~self._given.decision.candidates),
            name_weight=np.interp(openness, (0, 1), _NAME_WEIGHTS),
            outsider_margin=_OUTSIDER_MARGIN / STEP,
        )
        run = unchecked(kernels.segment_text)
        self._local.state = run, cutter, *_results(lattice)


def _results(lattice: Lattice) -> tuple[Any, Any, Any]:
    """Return views of a lattice's spans that yield plain numbers."""
    return lattice.span_end.data, lattice.span_column.data, lattice.span_probability.data


def _portions(keys: Keys, repeats: Repeats) -> Floats:
    """Divide what a repeated token counts for equally among its occurrences.

    Crediting the first alone would starve later spans. Counting each in full would give common
    tokens many times the say that they were fitted with.
    """
    if repeats == "full":
        return np.ones(len(keys))
    _, kind, times = np.unique(keys, return_inverse=True, return_counts=True)
    return (discount_repeats(times, repeats) / times)[kind]
