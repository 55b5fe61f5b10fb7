"""Train a lexicon: first each class's spelling, then the words that are worth their bytes."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from deciban.evidence import PowerLaw
from deciban.model import Lexicon, Model
from deciban.tables.packed.rows import MAX_CLASSES, PackedRows
from deciban.text import Tokenizer
from deciban.training.counting.counts import Counts
from deciban.training.lexicon.budget import UNLIMITED, Budget
from deciban.training.lexicon.entries import log_factors, spelled, usefulness, word_entries
from deciban.training.lexicon.settings import LexiconSettings
from deciban.training.lexicon.speller import Speller, pack_spelling
from deciban.training.lexicon.word_lists import WordLists


def train_lexicon(
    counts: Counts,
    settings: LexiconSettings = LexiconSettings(),  # noqa: B008
    discount: Any = PowerLaw(0.87, 0.41),  # noqa: B008
    budget: Budget = UNLIMITED,
) -> Model:
    """Train a model of languages, with a uniform prior, from counts of single words.

    The default discount suits the default settings; `deciban.evidence.fit_discount` fits another.
    A `budget`, such as ``Budget(5_000_000)``, keeps only what is most useful for its bytes.

    >>> from deciban.training import LANGUAGE_TOKENIZER
    >>> counts = Counts(LANGUAGE_TOKENIZER).update(["the thing is there"], ["en"])
    >>> counts = counts.add_frequencies("it", {"la": 30, "cosa": 4, "casa": 3})
    >>> train_lexicon(counts).predict(["la cosa", "things"]).tolist()
    ['it', 'en']
    """
    lexicon = compile_lexicon(WordLists.of(counts, settings.max_words), settings, budget)
    about = {"lexicon_settings": dataclasses.asdict(settings)}
    return Model(counts.labels, [lexicon], discount, of_languages=True, about=about)


def compile_lexicon(
    lists: WordLists, settings: LexiconSettings, budget: Budget = UNLIMITED
) -> Lexicon:
    """Return the table of some word lists, with a class for each."""
    lexicon = compile_spelling(lists, settings, budget)
    frequencies = lists.frequencies.tocsr()
    ids = np.flatnonzero(np.diff(frequencies.indptr))
    entries, gains = [], []
    for chunk, spelling in spelled(lexicon, lists.vocabulary, ids):
        own = frequencies[chunk]
        entries.append(log_factors(own, spelling, settings, budget.widest_trail))
        gains.append(usefulness(own, spelling, lists.importance, settings.floor))
    words = budget.pack_words(
        lists.vocabulary.keys[ids],
        vstack(entries, "csr"),
        np.concatenate(gains),
        traffic=(frequencies @ lists.importance)[ids],
        spent=lexicon.spelling.nbytes,
    )
    return dataclasses.replace(lexicon, words=words)


def compile_spelling(
    lists: WordLists, settings: LexiconSettings, budget: Budget = UNLIMITED
) -> Lexicon:
    """Return a lexicon that knows no words, with its spellers pruned until they fit the budget."""
    check_width(len(lists))
    strictness = 1.0
    while True:
        spellers = train_spellers(lists, settings, budget.least_gain, strictness)
        lexicon = pack_spellers(lists.vocabulary.tokenizer, spellers, settings, budget)
        excess = lexicon.spelling.nbytes / (budget.spelling_share * budget.max_bytes)
        if excess <= 1:
            return lexicon
        can_prune = settings.prune_below or budget.least_gain
        if not (can_prune and any(speller.suffix_keys.any() for speller in spellers)):
            raise ValueError(
                f"spelling alone needs a budget of {excess * budget.max_bytes:,.0f} bytes; "
                "raise max_bytes"
            )
        strictness *= max(excess, 1.2) ** 2  # Size falls about as the threshold's square root.


def train_spellers(
    lists: WordLists, settings: LexiconSettings, least_gain: float = 0, strictness: float = 1
) -> list[Speller]:
    """Train each class's spelling scores. `strictness` multiplies the thresholds for pruning."""
    spellers, spellings = [], lists.vocabulary.spellings
    for ids, unseen, importance in zip(
        lists.spelling_words, lists.unseen, lists.spelling_importance, strict=True
    ):
        words = spellings[ids]
        least = strictness * max(settings.prune_below / importance, least_gain / len(words.codes))
        plain = Speller.train(words, settings.order, tuple(settings.discounts), least)
        word_bias = settings.word_bias(unseen)
        spellers.append(plain.rescaled(settings.temper, word_bias, settings.per_letter))
    return spellers


def pack_spellers(
    tokenizer: Tokenizer, spellers: Sequence[Speller], settings: LexiconSettings, budget: Budget
) -> Lexicon:
    """Return a lexicon with a speller for each class and no words yet."""
    no_words = word_entries(np.empty(0, np.uint64), csr_array((0, len(spellers))))
    return Lexicon(
        tokenizer,
        PackedRows.pack(no_words),
        pack_spelling(spellers, budget.spelling_load, budget.busy_grams),
        settings.order,
        margin=settings.margin,
        known_share=settings.known_share,
        cap=settings.cap,
        **settings.biases(spellers),  # type: ignore[arg-type]
    )


def check_width(n_classes: int) -> None:
    """Refuse more classes than packed rows can hold."""
    if n_classes > MAX_CLASSES:
        raise ValueError(f"a lexicon holds {MAX_CLASSES} classes, not {n_classes}")
