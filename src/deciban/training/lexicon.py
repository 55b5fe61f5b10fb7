"""The trainer for the word model with a character n-gram fallback."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from deciban.evidence import PowerLaw
from deciban.model import Lexicon, Model, Typicality
from deciban.model.packed import MAX_CLASSES, Entries, PackedRows, quantize
from deciban.text import Spellings, Tokenizer
from deciban.text.compiled import Floats, Int64s, Keys
from deciban.training.counts import Counts
from deciban.training.speller import Speller, spelling_entries


@dataclass(frozen=True)
class LexiconSettings:
    """How a `Lexicon` is trained. `margin`, `known_share`, `rare_below` and `cap` are its own.

    Attributes
    ----------
    floor : float
        The frequency that a word's entry, log(1 + frequency / floor), is measured against.
    max_words : int
        The most words kept for each class.
    order, discounts, prune_below
        The spelling model's longest n-gram, Kneser-Ney discounts, and least usefulness kept.
    temper, per_word, per_letter : float
        A spelling score is ``temper * log P + per_word + per_letter * (letters + 1)``, plus the
        log of the share of the class's text that its words are expected to miss.
    noise_per_word, noise_per_letter : float
        How far under the class's usual spelling score a word must fall to be noise.
    """

    floor: float = 5e-8
    max_words: int = 200_000
    order: int = 5
    discounts: tuple[float, ...] = (0.85, 1.25, 1.6)
    prune_below: float = 5e-6
    temper: float = 0.68
    per_word: float = 5.0
    per_letter: float = 0.63
    noise_per_word: float = 3.0
    noise_per_letter: float = 1.2
    margin: float = 8.0
    known_share: float = 0.5
    rare_below: float = 3.0
    cap: float = 10.0

    def speller(self, words: Spellings, unseen: float | None = None) -> Speller:
        """Train one class's spelling scores. `unseen` is guessed from the number of words."""
        unseen = min(0.5, 5 * len(words) ** -0.4) if unseen is None else unseen
        plain = Speller.train(words, self.order, tuple(self.discounts), self.prune_below)
        return plain.rescaled(self.temper, self.per_word + np.log(unseen), self.per_letter)

    def biases(self, spellers: Sequence[Speller]) -> dict[str, Floats]:
        """Return the `Lexicon` attributes that have a value per class."""
        usual = np.array([speller.mean_log_probability for speller in spellers])
        return {
            "word_bias": np.array([speller.word_bias for speller in spellers]),
            "letter_bias": np.array([speller.letter_bias for speller in spellers]),
            "noise_bias": np.full(len(spellers), -self.noise_per_word),
            "noise_rate": usual - self.noise_per_letter,
        }


def train_lexicon(
    counts: Counts,
    settings: LexiconSettings = LexiconSettings(),
    discount: Any = PowerLaw(0.92, 0.62),  # noqa: B008
) -> Model:
    """Train a model of languages, with a uniform prior, from counts of single words.

    The default discount suits the default settings; `deciban.evidence.fit_discount` fits another.

    >>> from deciban.training import LANGUAGE_TOKENIZER
    >>> counts = Counts(LANGUAGE_TOKENIZER).update(["the thing is there"], ["en"])
    >>> counts = counts.add_frequencies("it", {"la": 30, "cosa": 4, "casa": 3})
    >>> train_lexicon(counts).predict(["la cosa", "things"]).tolist()
    ['it', 'en']
    """
    words, spellers = _estimate(counts, settings, 0)
    lexicon = pack_lexicon(counts.tokenizer, words, spellers, settings)
    about = {"lexicon_settings": dataclasses.asdict(settings)}
    return Model(counts.labels, [lexicon], discount, of_languages=True, about=about)


def add_languages(model: Model, counts: Counts, prior_weight: float | None = None) -> Model:
    """Return a model of languages with the classes of `counts` appended.

    The other classes' entries stay as they are, so their old texts are not needed. A new class
    gets the median prior weight, unless one is given, and the median typicality.
    """
    lexicon = model.tables[0]
    if len(model.tables) > 1 or not isinstance(lexicon, Lexicon):
        raise ValueError("only a lexicon takes new languages; for others, merge counts and compile")
    if counts.tokenizer != lexicon.tokenizer:
        raise ValueError("count with the model's own tokeniser: Counts(model.tables[0].tokenizer)")
    labels = counts.labels.tolist()
    if repeated := set(labels) & set(model.labels.tolist()):
        raise ValueError(f"the model already has {sorted(repeated)}; choose another tag")
    settings = LexiconSettings(**model.about.get("lexicon_settings", {}))
    words, spellers = _estimate(counts, settings, lexicon.n_classes)
    spelling = Entries.of(
        np.concatenate([speller.keys for speller in spellers]),
        lexicon.n_classes + np.repeat(range(len(labels)), [len(each.keys) for each in spellers]),
        quantize(np.concatenate([speller.values for speller in spellers])),
    )
    if lexicon.added_words is not None and lexicon.added_spelling is not None:
        words, spelling = lexicon.added_words + words, lexicon.added_spelling + spelling
    biases: dict[str, Any] = {
        name: np.append(getattr(lexicon, name), values)
        for name, values in settings.biases(spellers).items()
    }

    def extended(values: Any, new: Any = None) -> Any:
        return np.append(values, [np.median(values) if new is None else new] * len(labels))

    usual = model.typicality
    return replace(
        model,
        labels=[*model.labels.tolist(), *labels],
        tables=[replace(lexicon, added_words=words, added_spelling=spelling, **biases)],
        prior_weights=extended(model.prior_weights, prior_weight),
        candidates=extended(model.candidates, True),
        typicality=usual and Typicality(*map(extended, dataclasses.astuple(usual))),
    )


def word_entries(keys: Keys, log_factors: Any, first_class: int = 0) -> Entries:
    """Quantise a sparse matrix of shape (n_words, n_classes), in nats. Entries must be positive."""
    matrix = coo_array(log_factors)
    values = quantize(matrix.data)
    kept = values > 0
    return Entries.of(keys[matrix.row[kept]], matrix.col[kept] + first_class, values[kept])


def pack_lexicon(
    tokenizer: Tokenizer,
    words: Entries,
    spellers: Sequence[Speller],
    settings: LexiconSettings,
    load: float = 0.25,
    usefulness: Floats | None = None,
) -> Lexicon:
    """Pack word entries and a speller for each class. See `PackedRows.pack` for the rest."""
    spelling, spelling_usefulness = spelling_entries(spellers)
    return Lexicon(
        tokenizer,
        PackedRows.pack(words, load, usefulness),
        PackedRows.pack(spelling, load, spelling_usefulness),
        settings.order,
        margin=settings.margin,
        known_share=settings.known_share,
        rare_below=settings.rare_below,
        cap=settings.cap,
        **settings.biases(spellers),  # type: ignore[arg-type]
    )


def _estimate(
    counts: Counts, settings: LexiconSettings, first_class: int
) -> tuple[Entries, list[Speller]]:
    labels = counts.labels.tolist()
    if first_class + len(labels) > MAX_CLASSES:
        raise ValueError(f"a lexicon holds {MAX_CLASSES} classes, not {first_class + len(labels)}")
    by_class = counts.matrix.tocsc()
    spellers = []
    for column, label in enumerate(labels):
        own = slice(*by_class.indptr[column : column + 2])
        rows: Int64s = by_class.indices[own]
        if not len(rows):
            raise ValueError(f"the texts of {label!r} have no words to learn from")
        ranking = np.lexsort((counts.vocabulary.keys[rows], -by_class.data[own]))
        spellers.append(
            settings.speller(counts.vocabulary.spellings[rows[ranking[: settings.max_words]]])
        )
        by_class.data[own] = np.log1p(
            by_class.data[own] / by_class.data[own].sum() / settings.floor
        )
        by_class.data[own][ranking[settings.max_words :]] = 0
    return word_entries(counts.vocabulary.keys, by_class, first_class), spellers
