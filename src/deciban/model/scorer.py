"""The one scorer: tally, discount, prior, verdict."""

import functools
import operator
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from deciban.model.kernels.detect import (
    BEYOND_SUMS,
    BEYOND_TOTALS,
    MAX_WORDS,
    Detector,
    detect_texts,
)
from deciban.model.kernels.judge import (
    IMPOSSIBLE,
    PROBABILITIES,
    STRIDE,
    VERDICT,
    Results,
    Rules,
    judge_tallies,
)
from deciban.model.kernels.packed import LANES
from deciban.model.kernels.words import BLOCK
from deciban.model.lexicon import Lexicon, scanner_work
from deciban.model.packed import STEP
from deciban.model.table import WEIGHT, WEIGHTED, N, Tally, tally_texts
from deciban.model.verdict import UNDETERMINED, Verdict, Verdicts
from deciban.text import Texts
from deciban.text.compiled import Floats
from deciban.text.scanner import thread_scanner
from deciban.text.structs import aligned

if TYPE_CHECKING:
    from deciban.model.model import Model

# Texts are tallied so many at a time that texts times classes stays under this.
_CELLS = 1 << 18
_COLUMNS = ("ranking", "is_rejected", "figures", "matrix")


class Scorer:
    """Scores texts for a model. Any number of threads may share one."""

    def __init__(self, model: "Model") -> None:
        self._classes, self._discounts = model.classes, model.discounts
        self._labels = model.classes.tolist()
        self._candidates = np.flatnonzero(model.candidates)
        self.tables = [table.among(model.candidates) for table in model.tables]
        self._rules = _rules_of(model)
        self._local = threading.local()
        first = self.tables[0]
        is_lexicon = len(self.tables) == 1 and isinstance(first, Lexicon)
        #: Whether one kernel can take a text all the way.
        self.is_fused = is_lexicon and not first.tokenizer.is_verbatim
        self._step = max(1, _CELLS // len(model.labels))

    def tally(self, texts: Texts) -> list[Tally]:
        """Return each table's tally of some texts."""
        return [tally_texts(table, texts) for table in self.tables]

    def evidence(self, tallies: Sequence[Tally]) -> Floats:
        """Discount each table's sums and add them, for every class that the tables hold."""
        return sum(  # type: ignore[return-value]
            discount(tally.counts[:, N], tally.counts[:, WEIGHT])[:, None] * tally.sums[:, WEIGHTED]
            for discount, tally in zip(self._discounts, tallies, strict=True)
        )

    def evidence_of(self, texts: Texts) -> Floats:
        """Return the candidates' discounted evidence in each text, up to a constant."""
        firsts = range(0, max(len(texts), 1), self._step)
        parts = [self.evidence(self.tally(texts[first : first + self._step])) for first in firsts]
        return np.vstack(parts)[:, self._candidates]

    def log_scores(self, tallies: Sequence[Tally]) -> Floats:
        """Return the candidates' log posteriors, up to a constant for each text."""
        return self.evidence(tallies)[:, self._candidates] + self._rules.log_prior[self._candidates]

    def judge(self, tallies: Sequence[Tally], detail: int = VERDICT, top: int = 1) -> Results:
        """Return the verdicts on texts that have been tallied."""
        results = self._new_results(len(tallies[0]), detail, top)
        evidence = np.ascontiguousarray(self.evidence(tallies))
        total = functools.reduce(operator.add, tallies)
        sums, counts = np.ascontiguousarray(total.sums), np.ascontiguousarray(total.counts)
        judge_tallies(self._rules, results, evidence, sums, counts, len(total))
        return results

    def score(self, texts: Texts, detail: int, top: int = 1) -> Results:
        """Return the verdicts on a batch."""
        results = self._new_results(len(texts), detail, top)
        row, step = 0, 1 if self.is_fused else self._step
        if self.is_fused:
            self.tables[0].tokenizer.accept(texts)
            detector = self._new_detector(results)
        while row < len(texts):
            if self.is_fused:
                row = detect_texts(detector, texts.layout, 0, row, len(texts))
            if row < len(texts):
                part = self.judge(self.tally(texts[row : row + step]), detail, top)
                for name in _COLUMNS:
                    getattr(results, name)[row : row + step] = getattr(part, name)
            row += step
        return results

    def classify(self, text: Any) -> Verdict:
        """Return the verdict on one text. A short str takes a single call into compiled code."""
        if self.is_fused and type(text) is str:
            try:
                detect, detector, ranking, is_rejected, figures = self._local.single
            except AttributeError:
                self._local.single = self._new_single()
                return self.classify(text)
            if detect(detector, None, id(text), 0, 1):
                typicality, share, probability, naive = figures.tolist()
                if is_rejected[0]:
                    return Verdict(UNDETERMINED, 0.0, 0.0, typicality, share)
                fields = self._labels[ranking[0]], probability, naive, typicality, share, ()
                return tuple.__new__(Verdict, fields)
        return self.verdicts([self.score(Texts.one(text), VERDICT)])[0]

    def verdicts(self, parts: Sequence[Results], ranked: bool = False) -> Verdicts:
        """Join the results of batches that were scored in `VERDICT` detail."""
        ranking, is_rejected, figures = (
            np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS[:3]
        )
        posteriors, (typicality, share) = (figures[:, 2::2], figures[:, 3::2]), figures[:, :2].T
        columns = ranking, *posteriors, is_rejected.view(bool), typicality, share
        return Verdicts(self._classes, *columns, ranked)

    def _new_results(self, n_texts: int, detail: int, top: int) -> Results:
        rows = np.zeros((4, self._rules.n_candidates + STRIDE))
        return Results(
            listed=np.empty(self._rules.n_candidates, np.int32),
            **dict(zip(("log_prior", "evidence", "naive", "scores"), rows, strict=True)),
            detail=detail,
            top=top,
            ranking=np.empty((n_texts, top), np.int32),
            is_rejected=np.empty(n_texts, np.uint8),
            figures=np.empty((n_texts, 2 * (top + 1) * (detail == VERDICT))),
            matrix=np.empty((n_texts, len(self._classes) * (detail >= PROBABILITIES))),
        )

    @functools.cached_property
    def _detector_tables(self) -> dict[str, Any]:
        lexicon, rules = self.tables[0], self._rules
        assert isinstance(lexicon, Lexicon)
        discounts = np.ascontiguousarray(self._discounts[0](np.arange(MAX_WORDS + 1.0)), np.float64)
        log_prior = np.pad(
            rules.log_prior, (0, LANES - rules.n_classes), constant_values=IMPOSSIBLE
        )
        deficit, is_contender = log_prior - log_prior.max(), log_prior > IMPOSSIBLE
        scales = STEP * discounts[: BLOCK + 1, None]
        # With no word weighed the sums are 0, and any scale ranks the classes.
        scales[0] = STEP
        rough_priors = aligned((BLOCK + 1, LANES), np.int16)
        rough_priors[:] = np.maximum(deficit / np.maximum(scales, 1e-30), -BEYOND_SUMS).round()
        is_outsider = np.pad(rules.column_of < 0, (0, LANES - rules.n_classes))
        return {
            "alphabet": lexicon.tokenizer.alphabet,
            "lexicon": lexicon.struct,
            "rules": rules,
            "discounts": discounts,
            "rough_priors": rough_priors,
            "has_rough_priors": scales.min() > 1e-9
            and not (rules.rejection or rules.heeds_outsiders),
            "contenders": np.where(is_contender, 0, -BEYOND_TOTALS).astype(np.int32),
            "outsiders": np.where(is_outsider, 0, -BEYOND_TOTALS).astype(np.int32),
            "prior": np.exp(log_prior),
            "prior_spread": -deficit[is_contender].min(),
            "favourite": log_prior.argmax(),
        }

    def _new_detector(self, results: Results) -> Detector:
        return Detector(
            scanner=thread_scanner(),
            work=scanner_work(),
            results=results,
            **self._detector_tables,
        )

    def _new_single(self) -> tuple[Any, ...]:
        results = self._new_results(1, VERDICT, 1)
        views = results.ranking[0].data, results.is_rejected.data, results.figures[0].data
        return detect_texts.unchecked(), self._new_detector(results), *views  # type: ignore[attr-defined]


def _rules_of(model: "Model") -> Rules:
    candidates, n_classes = np.flatnonzero(model.candidates), len(model.labels)
    log_prior, column_of = np.full(n_classes, IMPOSSIBLE), np.full(n_classes, -1, np.int32)
    log_prior[candidates] = np.maximum(model.log_prior, IMPOSSIBLE)
    column_of[candidates] = range(len(candidates))
    rules = Rules(
        log_prior=log_prior,
        candidates=candidates.astype(np.int32),
        column_of=column_of,
        n_classes=n_classes,
        n_candidates=len(candidates),
        heeds_outsiders=len(candidates) < n_classes and bool(model.of_languages or model.rejection),
        abstains=model.of_languages,
        rejection=model.rejection,
        outsider_lead=model.outsider_lead,
    )
    if model.typicality is not None:
        rules.mean_fit = model.typicality.mean
        rules.variance_between = model.typicality.between
        rules.variance_within = model.typicality.within
        rules.has_typicality = True
    return rules
