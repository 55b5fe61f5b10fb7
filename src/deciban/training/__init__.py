"""Counting, smoothing, and compiling counts into models."""

from deciban.model.lexicon import LANGUAGE_TOKENIZER
from deciban.training.corpus import CorpusCounts, Recipe
from deciban.training.counts import Counts
from deciban.training.lexicon import Budget, LexiconSettings, add_languages, train_lexicon
from deciban.training.sample import Reservoir
from deciban.training.smoothing import Additive, Interpolated, KneserNey
from deciban.training.trainer import compile_model, compile_table
from deciban.training.tuning import tune
from deciban.training.vocabulary import Vocabulary

__all__ = [
    "LANGUAGE_TOKENIZER",
    "Additive",
    "Budget",
    "CorpusCounts",
    "Counts",
    "Interpolated",
    "KneserNey",
    "LexiconSettings",
    "Recipe",
    "Reservoir",
    "Vocabulary",
    "add_languages",
    "compile_model",
    "compile_table",
    "train_lexicon",
    "tune",
]
