"""The one scorer: tally, discount, prior, verdict."""

import functools
import itertools
import numbers
import operator
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from deciban._jit import unchecked
from deciban._jit.vectors import X8
from deciban.arrays import Bytes, Floats, Int32s
from deciban.evidence import Discount
from deciban.scoring.decision import Decision
from deciban.scoring.kernels.fused import Detector, Shortcuts, detect_texts
from deciban.scoring.kernels.fused_ngrams import (
    NgramDetector,
    can_fuse,
    detect_ngrams,
    ngram_detector,
)
from deciban.scoring.kernels.posterior import (
    NONE,
    PROBABILITIES,
    RANKED,
    SHARE,
    TYPICALITY,
    VERDICT,
    Output,
    Shortlist,
    judge_tallies,
)
from deciban.scoring.shortcuts import shortcuts_of
from deciban.scoring.verdict import REASONS, UNDETERMINED, Candidate, Verdict, Verdicts
from deciban.tables.lexicon.table import Lexicon
from deciban.tables.lexicon.workspace import scanner_workspace
from deciban.tables.packed.kernels import LANES
from deciban.tables.table import Table, Tally, tally_texts, total_evidence
from deciban.text import Texts
from deciban.text.scanning.scanner import thread_scanner
from deciban.text.texts import BATCH

# Texts are tallied so many at a time that texts times classes stays under this.
_CELLS = 1 << 18
# Joining batches would double the memory of a matrix, so its batches are large.
_MATRIX_BATCH = 1 << 20
_new_tuple = tuple.__new__  # quicker than a named tuple's own constructor
_new_candidate = functools.partial(_new_tuple, Candidate)
_T = TypeVar("_T")
_CHUNK_CHARACTERS, _WAVE = 1 << 21, 32


@dataclass(frozen=True, eq=False)
class Columns:
    """What kernels write about some texts. `Output` says what each column holds."""

    ranking: Int32s
    reasons: Bytes
    figures: Floats
    matrix: Floats

    @classmethod
    def joined(cls, parts: Sequence["Columns"]) -> "Columns":
        """Put the rows of several in one."""
        if len(parts) == 1:
            return parts[0]
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __getitem__(self, rows: slice) -> "Columns":
        return Columns(*[column[rows] for column in vars(self).values()])

    def output(self, detail: int) -> Output:
        """Return the struct through which a kernel writes here."""
        return Output(detail=detail, top=self.ranking.shape[1], **vars(self))


class Scorer:
    """Tables, a discount for each, and a decision. Any number of threads may share one."""

    def __init__(
        self, tables: Sequence[Table], discounts: tuple[Discount, ...], decision: Decision
    ) -> None:
        self.tables = [
            table.among(decision.candidates, decision.rules.log_prior, discount)
            for table, discount in zip(tables, discounts, strict=True)
        ]
        self.discounts, self.decision = discounts, decision
        self._classes, self._labels = decision.classes, decision.classes.tolist()
        self._candidates, self._rules = np.flatnonzero(decision.candidates), decision.rules
        self._languages = decision.languages
        self._local = threading.local()
        first = self.tables[0]
        is_lexicon = len(self.tables) == 1 and isinstance(first, Lexicon)
        #: Whether one kernel can take a text all the way.
        self.is_fused = (is_lexicon or can_fuse(self.tables, discounts)) and not any(
            table.tokenizer.is_verbatim for table in self.tables
        )
        self._detect: Callable[..., int] = detect_texts if is_lexicon else detect_ngrams
        self._step = max(1, _CELLS // len(decision.labels))

    def tally(self, texts: Texts) -> list[Tally]:
        """Return each table's tally of some texts."""
        return [tally_texts(table, texts) for table in self.tables]

    def evidence_of(self, texts: Texts) -> Floats:
        """Return the candidates' discounted evidence in each text, up to a constant."""
        firsts = range(0, max(len(texts), 1), self._step)
        parts = (self.tally(texts[first : first + self._step]) for first in firsts)
        return np.vstack([total_evidence(self.discounts, own) for own in parts])[
            :, self._candidates
        ]

    def log_scores(self, tallies: Sequence[Tally]) -> Floats:
        """Return the candidates' log posteriors, up to a constant for each text."""
        scores = total_evidence(self.discounts, tallies) + self._rules.log_prior
        return scores[:, self._candidates]

    def judge(self, tallies: Sequence[Tally]) -> Verdicts:
        """Return the verdicts on texts that have been tallied."""
        columns = self._new_columns(len(tallies[0]), VERDICT, 1)
        self._judge(tallies, VERDICT, columns)
        return self._verdicts(columns)

    def score(self, texts: Any, detail: int, top: int = 1, n_jobs: int | None = 1) -> Columns:
        """Judge any collection of texts in as much `detail` as is wanted."""
        score = functools.partial(self._score, detail=detail, top=top)
        size = _MATRIX_BATCH if detail >= PROBABILITIES else BATCH
        parts = each_batch(score, texts, n_jobs, size)
        return Columns.joined(parts or [self._new_columns(0, detail, top)])

    def classify(self, text: Any, top: int | None = None) -> Verdict:
        """Return the verdict on one text. A short str takes a single call into compiled code."""
        if self.is_fused and type(text) is str:
            try:
                detect, detector, ranking, reasons, figures, pairs = self._local.singles[top]
            except (AttributeError, KeyError, TypeError):
                single = self._new_single(self.n_ranked(top))
                vars(self._local).setdefault("singles", {})[top] = single
                return self.classify(text, top)
            if detect(detector, text, 0, 1):
                typicality, share, none, probability, naive = figures.tolist()
                ranked, best = self._ranked(ranking, pairs) if top else (), ranking[0]
                if reasons[0]:
                    reason = REASONS[reasons[0]]
                    return Verdict(UNDETERMINED, 0.0, 0.0, typicality, share, ranked, none, reason)
                if language := self._languages[best]:
                    probability *= 1 - none
                label = self._labels[best]
                fields = label, probability, naive, typicality, share, ranked, none, None, language
                return _new_tuple(Verdict, fields)
        return self.classify_many(Texts.one(text), top)[0]

    def classify_many(self, texts: Any, top: int | None = None, n_jobs: int | None = 1) -> Verdicts:
        """Return the verdicts on many texts, with the `top` leading classes if asked."""
        columns = self.score(texts, VERDICT, self.n_ranked(top), n_jobs)
        return self._verdicts(columns, ranked=top is not None)

    def _ranked(self, ranking: Any, pairs: Any) -> tuple[Candidate, ...]:
        each = zip(map(self._labels.__getitem__, ranking), pairs[::2], pairs[1::2], strict=True)
        return tuple(map(_new_candidate, each))

    def n_ranked(self, top: int | None) -> int:
        """Check how many classes are to be ranked, and return how many can be."""
        if top is not None and not (isinstance(top, numbers.Integral) and top >= 1):
            raise ValueError(f"top must be a whole number, 1 or more, got {top!r}")
        return min(top or 1, len(self._classes))

    def _verdicts(self, columns: Columns, ranked: bool = False) -> Verdicts:
        """Name the columns of texts that were scored in `VERDICT` detail."""
        figures = columns.figures
        return Verdicts(
            self._classes,
            top_index=columns.ranking,
            top_probability=figures[:, RANKED::2],
            top_naive_probability=figures[:, RANKED + 1 :: 2],
            typicality=figures[:, TYPICALITY],
            share=figures[:, SHARE],
            none_probability=figures[:, NONE],
            reason_index=columns.reasons,
            languages=self._languages,
            may_reject=self.decision.of_languages or self.decision.rejection > 0,
            ranked=ranked,
        )

    def _score(self, texts: Texts, detail: int, top: int) -> Columns:
        columns = self._new_columns(len(texts), detail, top)
        if self.is_fused:
            self._score_fused(self.tables[0].tokenizer.accept(texts), detail, columns)
        else:
            for first in range(0, len(texts), self._step):
                rows = slice(first, first + self._step)
                self._judge(self.tally(texts[rows]), detail, columns[rows])
        return columns

    def _score_fused(self, texts: Texts, detail: int, columns: Columns) -> None:
        # It is taken out while in use, or a nested call would point it at other columns.
        detector = vars(self._local).pop("detector", None) or self._new_detector()
        detector.output.set(detail=detail, top=columns.ranking.shape[1])
        detector.output.lend(**vars(columns))
        row = self._detect(detector, texts.layout, 0, len(texts))
        while row < len(texts):  # one that is too long for the kernel
            self._judge(self.tally(texts[row : row + 1]), detail, columns[row : row + 1])
            row = self._detect(detector, texts.layout, row + 1, len(texts))
        self._local.detector = detector

    def _judge(self, tallies: Sequence[Tally], detail: int, columns: Columns) -> None:
        evidence = np.ascontiguousarray(total_evidence(self.discounts, tallies))
        total = functools.reduce(operator.add, tallies)
        sums, counts = np.ascontiguousarray(total.sums), np.ascontiguousarray(total.counts)
        judge_tallies(
            self._rules,
            self._new_shortlist(),
            columns.output(detail),
            evidence,
            sums,
            counts,
            len(total),
        )

    def _new_columns(self, n_texts: int, detail: int, top: int) -> Columns:
        return Columns(
            np.empty((n_texts, top), np.int32),
            np.empty(n_texts, np.uint8),
            np.empty((n_texts, (RANKED + 2 * top) * (detail == VERDICT))),
            np.empty((n_texts, len(self._classes) * (detail >= PROBABILITIES))),
        )

    def _new_shortlist(self) -> Shortlist:
        rows = np.zeros((4, len(self._classes) + X8))
        return Shortlist(
            classes=np.empty(len(self._classes), np.int32),
            **dict(zip(("log_prior", "evidence", "naive", "scores"), rows, strict=True)),
        )

    @functools.cached_property
    def _shortcuts(self) -> Shortcuts:
        assert isinstance(self.tables[0], Lexicon)
        return shortcuts_of(self.tables[0], self.discounts[0], self.decision)

    def _new_detector(self) -> Detector | NgramDetector:
        lexicon = self.tables[0]
        if not isinstance(lexicon, Lexicon):
            return ngram_detector(self.tables, self.discounts, self._rules, self._new_shortlist())
        return Detector(
            alphabet=lexicon.tokenizer.alphabet,
            lexicon=lexicon.struct,
            rules=self._rules,
            shortcuts=self._shortcuts,
            scanner=thread_scanner(),
            work=scanner_workspace(len(lexicon.panels)),
            shortlist=self._new_shortlist(),
            lanes=np.empty(lexicon.n_classes + X8 + 1, np.int32),
            best_lanes=np.arange(len(lexicon.panels) * LANES, dtype=np.int32),
            output=Output(),
        )

    def _new_single(self, top: int) -> tuple[Any, ...]:
        detector, columns = self._new_detector(), self._new_columns(1, VERDICT, top)
        detector.output = columns.output(VERDICT)
        figures = columns.figures[0].data
        views = (
            columns.ranking[0].data,
            columns.reasons.data,
            figures[: RANKED + 2],
            figures[RANKED:],
        )
        return unchecked(self._detect), detector, *views


def each_batch(
    score: Callable[[Texts], _T], texts: Any, n_jobs: int | None, size: int = BATCH
) -> list[_T]:
    """Score any collection of texts a batch at a time, in some threads."""
    if n_jobs in (1, None):
        return list(map(score, Texts.batches(texts, size)))
    from joblib import Parallel, delayed

    tasks = (delayed(score)(chunk) for chunk in _chunks(texts))
    with Parallel(n_jobs, require="sharedmem") as run:
        # joblib draws tasks in its own threads, which a database cursor would not allow.
        parts = run(tasks) if hasattr(texts, "__len__") else []
        while wave := list(itertools.islice(tasks, _WAVE)):
            parts += run(wave)
    return parts


def _chunks(texts: Any) -> Iterator[Texts]:
    """Cut texts into work for threads, by their length too, so that a few long ones are shared."""
    for batch in Texts.batches(texts):
        turn = np.cumsum(batch.layout[:, 1]) // _CHUNK_CHARACTERS
        cuts = np.flatnonzero(np.diff(turn, prepend=-1, append=-1)).tolist()
        yield from (batch[first:end] for first, end in itertools.pairwise(cuts))
