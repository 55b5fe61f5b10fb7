"""Cut a text into spans of one class each."""

import functools
import math
import numbers
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np
import regex

from deciban.model.explanation import notebook_html
from deciban.model.kernels import segment as kernels
from deciban.model.kernels.chain import CLAUSE, LINE, SENTENCE, SPACE, Chain
from deciban.model.kernels.lexicon import EXCLUDED
from deciban.model.kernels.packed import LANES
from deciban.model.lexicon import Lexicon, new_work
from deciban.model.packed import STEP
from deciban.model.verdict import UNDETERMINED
from deciban.text import Texts, Tokenizer
from deciban.text.compiled import Bytes, address_of
from deciban.text.scanner import thread_scanner
from deciban.text.texts import TOKEN_BREAK, from_code_points

if TYPE_CHECKING:
    from deciban.model.model import Model

#: Longer texts are read in windows of at most this many characters, which overlap by two margins.
WINDOW, MARGIN = 32_768, 2048

_CELLS = 1 << 20
_WORDS = Tokenizer()
_local = threading.local()


class Span(NamedTuple):
    """The stretch ``text[start:end]``, and the probability that a word in it is of `label`."""

    start: int
    end: int
    label: Any
    probability: float


class Segmentation(Sequence[Span]):
    """The spans of a text, in order. They cover it without gap or overlap."""

    __slots__ = ("_spans", "text")

    def __init__(self, text: str, spans: Sequence[Span]) -> None:
        self.text, self._spans = text, spans

    @property
    def shares(self) -> dict[Any, float]:
        """Each label's share of the characters, the largest first."""
        lengths: dict[Any, int] = {}
        for start, end, label, _ in self:
            lengths[label] = lengths.get(label, 0) + end - start
        ranked = sorted(lengths, key=lengths.__getitem__, reverse=True)
        return {label: lengths[label] / len(self.text) for label in ranked}

    def to_dict(self) -> dict[str, Any]:
        """Return values that can be written as JSON."""
        return {
            "shares": self.shares,
            "spans": [span._asdict() | {"text": self.text[span.start : span.end]} for span in self],
        }

    @overload
    def __getitem__(self, index: int) -> Span: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Span]: ...
    def __getitem__(self, index: int | slice) -> Span | Sequence[Span]:
        return self._spans[index]

    def __iter__(self) -> Iterator[Span]:
        return iter(self._spans)

    def __len__(self) -> int:
        return len(self._spans)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Segmentation):
            return NotImplemented
        return self.text == other.text and list(self) == list(other)

    def __hash__(self) -> int:
        return hash((self.text, *self))

    def __repr__(self) -> str:
        shares = ", ".join(f"{label!r} {share:.0%}" for label, share in self.shares.items())
        count = f"{len(self)} span{'s' * (len(self) != 1)}"
        return f"<Segmentation into {count}{': ' * bool(shares)}{shares}>"

    def _repr_html_(self) -> str:
        return notebook_html(self)


@dataclass(frozen=True)
class Style:
    """How writers change class."""

    break_cost: tuple[float, ...]
    least_odds: float
    habits: tuple[tuple[float, ...], ...]
    word_weight: float = 1.0
    name_weight: float = 1.0


LANGUAGES = Style(
    (16, 14, 10, 3, 2),
    3.0,
    (
        (1e-6, 1e-5, 1e-3, 0.2, 0.3, 0, 0.5),
        (1e-3, 0.03, 0.2, 0.3, 0.3, 0.002, 0.25),
        (1e-3, 0.02, 0.1, 0.2, 0.3, 0.08, 0.25),
    ),
    0.8,
    0.4,
)
TRAINED = Style((14, 14, 12, 6, 4), 2.0, ((1e-6, 1e-6, 1e-4, 0.01, 0.05, 0, 1),))
_TYPICAL_SPAN = 30
_UNDETERMINED_PRIOR, _UNDETERMINED_COST, _OUTSIDER_MARGIN = -5.0, 16.0, 4.0


class Segmenter:
    """Segments texts for a model. Any number of threads may share one."""

    def __init__(self, model: "Model", switch: float | None = None) -> None:
        # A copy, since the model holds this object and should be freed without a collection.
        self._model = model = replace(
            model, candidates=model.candidates & (model.prior_weights > 0)
        )
        self._switch = switch
        self._labels = [*model.classes.tolist(), UNDETERMINED]
        table = model.tables[0]
        self._is_fused = (
            len(model.tables) == 1
            and isinstance(table, Lexicon)
            and table.tokenizer.pattern is None
            and not table.tokenizer.pretokenized
        )
        self._style = LANGUAGES if self._is_fused else TRAINED
        self._local = threading.local()
        self._variant: Segmenter | None = None

    def with_switch(self, switch: float) -> "Segmenter":
        """Return a segmenter with a fixed probability of a change between any two words."""
        if not (isinstance(switch, numbers.Real) and 0 < switch <= 0.5):
            raise ValueError(f"switch must be a probability above 0, up to 0.5, got {switch!r}")
        variant = self._variant
        if variant is None or variant._switch != switch:
            variant = self._variant = Segmenter(self._model, float(switch))
        return variant

    def segment(self, text: Any) -> Segmentation:
        """Return the spans of one text."""
        if type(text) is not str or not self._is_fused:
            text = "".join(self._model.tables[0].tokenizer.accept(Texts.one(text)).pieces(0))
        spans = self._window(text) if len(text) <= WINDOW else self._windows(text)
        if text and not spans:
            verdict = self._model.classify(self._as_given(text))
            spans = [Span(0, len(text), verdict.label, verdict.probability)]
        elif self._model.rejection:
            spans = self._without_atypical(text, spans)
        return Segmentation(text if self._is_fused else self._shown(text), spans)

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
                _extend(spans, high, *spans[-1][2:])
        return spans

    def _window(self, text: str) -> list[Span]:
        if self._is_fused:
            try:
                reader, found = self._local.state
            except AttributeError:
                reader, found = self._local.state = self._new_reader(128)
            while (count := kernels.segment_text(reader, id(text))) < 0:
                reader, found = self._local.state = self._new_reader(-2 * count)
        else:
            count, found = self._label_tokens(text)
        labels, spans, start = self._labels, [], 0
        for place in range(0, 3 * count, 3):
            end = int(found[place])
            fields = start, end, labels[int(found[place + 1])], found[place + 2]
            spans.append(tuple.__new__(Span, fields))
            start = end
        return spans

    def _label_tokens(self, text: str) -> tuple[int, Any]:
        model, shown = self._model, self._shown(text)
        words = _WORDS.tokenize(shown)
        chain = self._new_chain(len(words), False)
        codes = np.frombuffer(shown.encode("utf-32-le", "surrogatepass"), np.int32)
        starts, ends = words.start, words.end
        addresses = map(address_of, (_roles(), codes, starts, ends))
        n_words = kernels.read_breaks(chain, *addresses, len(words))
        if not n_words:
            return 0, None
        factors, lengths = chain.factors[:n_words], np.arange(1.0, n_words + 1)
        factors[:], chain.weight[:], chain.size[:], chain.discounts[:] = 0, 1, 1, 0
        step = max(1, _CELLS // len(model.labels))
        for table, discount in zip(model.scorer.tables, model.discounts, strict=True):
            tokens = table.tokenizer.tokenize(self._as_given(text))
            word_of = np.searchsorted(chain.cuts[1:n_words], tokens.end - 1, "right")
            sums, count, weight = np.zeros(factors.shape), 0.0, 0.0
            for first in range(0, len(tokens), step):
                part = table.factors(tokens[first : first + step], every=True)
                rows, firsts = np.unique(word_of[first : first + step], return_index=True)
                weighted = part.weight[:, None] * part.fitted
                sums[rows] += np.add.reduceat(weighted, firsts)[:, model.candidates]
                count, weight = count + part.count.sum(), weight + part.weight.sum()
            rates = count / n_words, weight / n_words
            typical = float(discount(*(rate * _TYPICAL_SPAN for rate in rates)))
            factors += typical * (sums - sums.max(axis=1, keepdims=True))
            relative = discount(*(rate * lengths for rate in rates)) / (typical or 1)
            chain.discounts[1 : n_words + 1] += relative / len(model.tables)
        return kernels.segment_words(chain, n_words, len(text)), chain.spans.data

    def _without_atypical(self, text: str, spans: list[Span]) -> list[Span]:
        pieces = [self._as_given(text[span.start : span.end]) for span in spans]
        kept: list[Span] = []
        for span, rejected in zip(
            spans, self._model.classify_many(pieces).is_rejected, strict=True
        ):
            _extend(kept, span.end, *((UNDETERMINED, 0.0) if rejected else span[2:]))
        return kept

    def _shown(self, text: str) -> str:
        is_list = self._model.tables[0].tokenizer.pretokenized
        return text.replace(TOKEN_BREAK, " ") if is_list else text

    def _as_given(self, text: str) -> Any:
        return text.split(TOKEN_BREAK) if self._model.tables[0].tokenizer.pretokenized else text

    def _new_reader(self, room: int) -> tuple[kernels.Reader, Any]:
        model, lexicon = self._model, self._model.scorer.tables[0]
        assert isinstance(lexicon, Lexicon)
        if not hasattr(_local, "work"):
            _local.work = new_work(thread_scanner())
        chain = self._new_chain(room, model.of_languages)
        chain.discounts[:] = model.discounts[0](np.arange(room + 1.0))
        outsiders = np.full(LANES, EXCLUDED, np.int16)
        outsiders[np.flatnonzero(~model.candidates)] = 0
        reader = kernels.Reader(
            alphabet=lexicon.tokenizer.alphabet,
            lexicon=lexicon.struct,
            scanner=thread_scanner(),
            work=_local.work,
            chain=chain,
            roles=_roles(),
            candidates=np.flatnonzero(model.candidates).astype(np.int32),
            outsiders=outsiders,
            word_weight=self._style.word_weight,
            name_weight=self._style.name_weight,
            outsider_margin=_OUTSIDER_MARGIN / STEP,
        )
        return reader, chain.spans.data

    def _new_chain(self, room: int, abstains: bool) -> Chain:
        style, log_prior = self._style, self._model.log_prior
        n_classes, width = len(log_prior), len(log_prior) + abstains
        openness = min(1, math.log(max(n_classes - 1, 1)) / math.log(50)) if self._is_fused else 1
        break_cost, habits = np.multiply(style.break_cost, openness), style.habits
        if self._switch is not None:
            openness, habits = 0, ((self._switch,) * 5 + (0, 1),)
            break_cost = np.full(5, math.log(1 / self._switch - 1))
        most = min(width, max(room, 3))
        return Chain(
            n_classes=n_classes,
            width=width,
            log_prior=np.append(log_prior, _UNDETERMINED_PRIOR).astype(np.float32),
            entry_cost=np.append(-log_prior, _UNDETERMINED_COST).astype(np.float32),
            break_cost=break_cost.astype(np.float32),
            least_odds=style.least_odds * openness,
            keeps_all=n_classes <= 2 and not openness,
            habits=np.array(habits, float),
            n_habits=len(habits),
            room=room,
            discounts=np.empty(room + 1),
            factors=np.empty((room, width), np.float32),
            weight=np.empty(room, np.float32),
            breaks=np.zeros(room, np.uint8),
            scores=np.empty(width, np.float32),
            totals=np.empty((most, width), np.float32),
            spans=np.empty(3 * room),
            **{name: np.empty(room, np.int32) for name in ("size", "cuts", "owner", "run_start")},
            **{name: np.empty(width, np.int32) for name in ("since", "place", "members", "counts")},
            **{name: np.empty(width) for name in ("sureness", "backward")},
            **{
                name: np.empty((room + 1, most)) for name in ("likelihoods", "forward", "posterior")
            },
        )


def _extend(spans: list[Span], end: int, label: Any, probability: float) -> None:
    """Carry the spans on to `end`, joining the new stretch to the last if their labels agree."""
    start = spans[-1].end if spans else 0
    if spans and spans[-1].label == label:
        last = spans.pop()
        probability += (last.probability - probability) * (start - last.start) / (end - last.start)
        start = last.start
    spans.append(Span(start, end, label, probability))


def _seam_near(text: str, offset: int) -> int:
    """Return the next place after a space or, failing that, between two whole characters."""
    limit = offset + MARGIN // 2
    found = regex.compile(rf"[\s{TOKEN_BREAK}](?=\p{{L}})").search(text, offset, limit)
    return (found or regex.compile(r"\X{1,2}").match(text, offset, limit)).end()


@functools.cache
def _roles() -> Bytes:
    """Return the role of each code point in finding breaks."""
    every = from_code_points(np.arange(kernels.ROLES))
    roles = np.full(kernels.ROLES, kernels.PLAIN, np.uint8)
    for role, members in (
        (kernels.CAPITAL, r"\p{Lu}\p{Lt}"),
        (kernels.MARK, r"\p{M}\p{GCB=Extend}\p{GCB=SpacingMark}\u200d"),
        (kernels.CLOSER, r"\p{Pe}\p{Pf}\"'"),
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
