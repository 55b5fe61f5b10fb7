"""The trainer for the word model with a character n-gram fallback."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import coo_array, csr_array, vstack

from deciban.evidence import PowerLaw
from deciban.model import Lexicon, Model, Typicality
from deciban.model.labels import as_labels, check_new
from deciban.model.packed import MAX_CLASSES, STEP, Entries, PackedRows, quantize
from deciban.text import Spellings, Tokenizer
from deciban.text.compiled import Float32s, Floats, Int64s, Keys
from deciban.training.counts import Counts
from deciban.training.speller import Speller, pack_spelling
from deciban.training.vocabulary import Vocabulary

_CHUNK = 20_000
_HIGHEST_ENTRY = 127 * STEP
# Spelling scores are raised to this, below which `exp` is slow and the result makes no difference.
_NEGLIGIBLE = -60


@dataclass(frozen=True)
class LexiconSettings:
    """How a `Lexicon` is trained. `margin`, `known_share` and `cap` are its own.

    Attributes
    ----------
    floor : float
        The frequency that a word's entry, log(frequency / floor), is measured against.
    deepening, rare_lead : float
        A known word is not spelled out. Its floor drops instead to the mean spelling score of the
        classes that lack it: by up to `deepening` nats, or until its best entry is `rare_lead`.
    max_words : int
        The most words kept for each class.
    order, discounts, prune_below
        The spelling model's longest n-gram, Kneser-Ney discounts, and least usefulness kept.
    temper, per_word, per_letter : float
        A spelling score is ``temper * log P + per_word + per_letter * (letters + 1)``, plus the
        log of the share of the class's text that its words are expected to miss.
    noise_ratio, noise_per_word : float
        An unknown word is noise if its letters surprise the best speller `noise_ratio` times as
        much as usual, less `noise_per_word` nats.
    """

    floor: float = 1e-8
    deepening: float = 3.5
    rare_lead: float = 7.5
    max_words: int = 200_000
    order: int = 5
    discounts: tuple[float, ...] = (0.85, 1.25, 1.6)
    prune_below: float = 5e-6
    temper: float = 0.68
    per_word: float = 8.6
    per_letter: float = 0.63
    noise_ratio: float = 1.7
    noise_per_word: float = 2.7
    margin: float = 8.0
    known_share: float = 0.3
    cap: float = 12.0

    def speller(self, words: Spellings, unseen: float | None = None) -> Speller:
        """Train one class's spelling scores. `unseen` is guessed from the number of words."""
        unseen = min(0.5, 5 * len(words) ** -0.4) if unseen is None else unseen
        plain = Speller.train(words, self.order, tuple(self.discounts), self.prune_below)
        return plain.rescaled(self.temper, self.per_word + np.log(unseen), self.per_letter)

    def biases(self, spellers: Sequence[Speller]) -> dict[str, Floats]:
        """Return the `Lexicon` attributes that have a value per class."""
        usual, word_bias, letter_bias, n_words = (
            np.array([getattr(speller, name) for speller in spellers])
            for name in ("mean_log_probability", "word_bias", "letter_bias", "n_words")
        )
        # A speller knows a short list by heart, so new words surprise it more than its own did.
        surprise = (self.per_letter - usual) * self.noise_ratio * (1 + 50 / n_words)
        return {
            "word_bias": word_bias,
            "letter_bias": letter_bias,
            "noise_bias": word_bias + self.noise_per_word,
            # A letter never seen scores `letter_bias`, and a word of such letters is always noise.
            "noise_rate": np.maximum(self.per_letter - surprise, letter_bias + 2),
        }

    def entries(self, frequencies: csr_array, spelling: Float32s) -> csr_array:
        """Return words' entries in nats. Both arguments have shape (n_words, n_classes)."""
        row, column = frequencies.tocoo().coords
        scores = np.maximum(np.log(frequencies.data / self.floor), spelling[row, column])
        best = np.full(len(spelling), float(_NEGLIGIBLE))
        np.maximum.at(best, row, scores)
        most = np.clip(self.rare_lead - best, self.deepening, None)
        lift = np.minimum(_lift(spelling, row, column), np.minimum(most, _HIGHEST_ENTRY - best))
        values = scores + lift[row]
        kept = values >= STEP
        return csr_array((values[kept], (row[kept], column[kept])), frequencies.shape)


def train_lexicon(
    counts: Counts,
    settings: LexiconSettings = LexiconSettings(),
    discount: Any = PowerLaw(0.87, 0.41),  # noqa: B008
) -> Model:
    """Train a model of languages, with a uniform prior, from counts of single words.

    The default discount suits the default settings; `deciban.evidence.fit_discount` fits another.

    >>> from deciban.training import LANGUAGE_TOKENIZER
    >>> counts = Counts(LANGUAGE_TOKENIZER).update(["the thing is there"], ["en"])
    >>> counts = counts.add_frequencies("it", {"la": 30, "cosa": 4, "casa": 3})
    >>> train_lexicon(counts).predict(["la cosa", "things"]).tolist()
    ['it', 'en']
    """
    frequencies, spellers = _estimate(counts, settings, 0)
    speller = pack_spellers(counts.tokenizer, spellers, settings)
    parts = [
        settings.entries(frequencies[ids], spelling)
        for ids, spelling in spelled(speller, counts.vocabulary, np.arange(frequencies.shape[0]))
    ]
    words = word_entries(counts.vocabulary.keys, vstack(parts))
    lexicon = replace(speller, words=PackedRows.pack(words))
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
    check_new(labels, model)
    settings = LexiconSettings(**model.about.get("lexicon_settings", {}))
    entries, spellers = _estimate(counts, settings, lexicon.n_classes)
    entries.data = np.log(entries.data / settings.floor)
    lifts = _lifts_in(lexicon, counts.vocabulary, settings)
    entries.data += np.repeat(lifts, np.diff(entries.indptr))
    words = word_entries(counts.vocabulary.keys, entries, lexicon.n_classes)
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
        labels=as_labels([*model.labels.tolist(), *labels]),
        tables=(replace(lexicon, added_words=words, added_spelling=spelling, **biases),),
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


def pack_spellers(
    tokenizer: Tokenizer,
    spellers: Sequence[Speller],
    settings: LexiconSettings,
    load: float = 0.25,
    n_widened: int = 0,
) -> Lexicon:
    """Return a lexicon with a speller for each class and no words yet. See `pack_spelling`."""
    no_words = word_entries(np.empty(0, np.uint64), csr_array((0, len(spellers))))
    return Lexicon(
        tokenizer,
        PackedRows.pack(no_words),
        pack_spelling(spellers, load, n_widened),
        settings.order,
        margin=settings.margin,
        known_share=settings.known_share,
        cap=settings.cap,
        **settings.biases(spellers),  # type: ignore[arg-type]
    )


def spelled(
    lexicon: Lexicon, vocabulary: Vocabulary, ids: Int64s
) -> Iterator[tuple[Int64s, Float32s]]:
    """Yield word ids a chunk at a time, with every class's score for their spelling."""
    for first in range(0, len(ids), _CHUNK):
        chunk = ids[first : first + _CHUNK]
        yield chunk, np.maximum(lexicon.spell(vocabulary.spellings[chunk]), _NEGLIGIBLE)


def mass_of_the_rest(spelling: Float32s, row: Int64s, column: Int64s) -> Floats:
    """Sum the exponentials of each row's spelling scores, but for those at the places given."""
    masses = np.exp(spelling)
    masses[row, column] = np.exp(_NEGLIGIBLE)
    return masses.sum(axis=1, dtype=float)


def _lift(spelling: Float32s, row: Int64s, column: Int64s) -> Floats:
    """Return how far under the floor each word's spelling puts the classes that lack it."""
    n_lacking = spelling.shape[1] - np.bincount(row, minlength=len(spelling))
    return np.maximum(-np.log(mass_of_the_rest(spelling, row, column) / n_lacking.clip(1)), 0)


def _lifts_in(lexicon: Lexicon, vocabulary: Vocabulary, settings: LexiconSettings) -> Floats:
    """Recover how far a lexicon lowered each word's floor, so that new entries match the old."""
    never_spelling = replace(lexicon, margin=0, known_share=0)
    lifts = []
    for ids, spelling in spelled(lexicon, vocabulary, np.arange(len(vocabulary))):
        tokens = lexicon.tokenizer.tokenize(" ".join(vocabulary.spellings[ids]))
        entries = never_spelling.factors(tokens).naive
        best = entries.max(axis=1)
        had_room = (best > 0) & (best < settings.rare_lead)
        most = np.where(had_room, settings.rare_lead, settings.deepening)
        lifts.append(np.minimum(_lift(spelling, *entries.nonzero()), most))
    return np.concatenate(lifts)


def _estimate(
    counts: Counts, settings: LexiconSettings, first_class: int
) -> tuple[csr_array, list[Speller]]:
    """Return the frequencies of the words to keep, and each class's speller."""
    labels = counts.labels.tolist()
    if first_class + len(labels) > MAX_CLASSES:
        raise ValueError(f"a lexicon holds {MAX_CLASSES} classes, not {first_class + len(labels)}")
    if not counts.vocabulary.is_spelled:
        raise ValueError(
            "a lexicon learns from the spelling of every word, and these counts were saved without "
            "the rare ones; count again, and save with keep_spellings='all'"
        )
    by_class = counts.matrix.tocsc()
    spellers = []
    for column, label in enumerate(labels):
        own = slice(*by_class.indptr[column : column + 2])
        rows, amounts = by_class.indices[own], by_class.data[own]
        if not len(rows):
            raise ValueError(f"the texts of {label!r} have no words to learn from")
        ranking = np.lexsort((counts.vocabulary.keys[rows], -amounts))
        commonest = rows[ranking[: settings.max_words]]
        spellers.append(settings.speller(counts.vocabulary.spellings[commonest]))
        amounts /= amounts.sum()
        amounts[ranking[settings.max_words :]] = 0
    by_class.eliminate_zeros()
    return by_class.tocsr(), spellers
