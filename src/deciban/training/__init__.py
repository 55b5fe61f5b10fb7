"""Counting, smoothing, and compiling counts into models."""

from deciban.model.lexicon import LANGUAGE_TOKENIZER
from deciban.training.counts import Counts
from deciban.training.lexicon import LexiconSettings, add_languages, train_lexicon
from deciban.training.smoothing import Additive, Interpolated, KneserNey
from deciban.training.trainer import compile_model, compile_table
from deciban.training.vocabulary import Vocabulary

__all__ = [
    "LANGUAGE_TOKENIZER",
    "Additive",
    "Counts",
    "Interpolated",
    "KneserNey",
    "LexiconSettings",
    "Vocabulary",
    "add_languages",
    "compile_model",
    "compile_table",
    "train_lexicon",
]
