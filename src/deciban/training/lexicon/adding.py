"""Append languages to a lexicon whose training text is not at hand."""

import dataclasses
from dataclasses import replace
from typing import Any

import numpy as np

from deciban.arrays import Floats
from deciban.model import Lexicon, Model, Typicality
from deciban.scoring.labels import as_labels
from deciban.scoring.naming import check_new
from deciban.tables.packed.rows import Entries, quantize
from deciban.training.counting.counts import Counts
from deciban.training.counting.vocabulary import Vocabulary
from deciban.training.lexicon.entries import floor_drops, spelled, word_entries
from deciban.training.lexicon.settings import LexiconSettings
from deciban.training.lexicon.trainer import check_width, train_spellers
from deciban.training.lexicon.word_lists import WordLists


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
    check_new(labels, model.decision)
    settings = LexiconSettings(**model.about.get("lexicon_settings", {}))
    check_width(lexicon.n_classes + len(labels))
    lists = WordLists.of(counts, settings.max_words)
    entries, spellers = lists.frequencies.tocsr(), train_spellers(lists, settings)
    entries.data = np.log(entries.data / settings.floor)
    drops = _drops_in(lexicon, counts.vocabulary, settings)
    entries.data += np.repeat(drops, np.diff(entries.indptr))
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


def _drops_in(lexicon: Lexicon, vocabulary: Vocabulary, settings: LexiconSettings) -> Floats:
    """Recover how far a lexicon lowered each word's floor, so that new entries match the old."""
    never_spelling = replace(lexicon, margin=0, known_share=0)
    drops = []
    for ids, spelling in spelled(lexicon, vocabulary, np.arange(len(vocabulary))):
        tokens = lexicon.tokenizer.tokenize(" ".join(vocabulary.spellings[ids]))
        entries = never_spelling.factors(tokens).naive
        best = entries.max(axis=1)
        had_room = (best > 0) & (best < settings.rare_lead)
        most = np.where(had_room, settings.rare_lead, settings.deepening)
        drops.append(np.minimum(floor_drops(spelling, *entries.nonzero()), most))
    return np.concatenate(drops)
