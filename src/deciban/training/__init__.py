"""Counting, smoothing, and compiling counts into models."""

from deciban.tables.lexicon.table import LANGUAGE_TOKENIZER
from deciban.training.counting.counts import Counts
from deciban.training.counting.vocabulary import Vocabulary
from deciban.training.fit import tune
from deciban.training.held_out.sample import Reservoir
from deciban.training.lexicon import Budget, LexiconSettings, add_languages, train_lexicon
from deciban.training.recipes import CorpusCounts, Recipe
from deciban.training.smoothing.compiling import compile_model, compile_table
from deciban.training.smoothing.methods import Additive, Interpolated, KneserNey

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
