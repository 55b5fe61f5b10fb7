"""The model, its scorer, its results and its file."""

from deciban.model.container import ModelFileError
from deciban.model.lexicon import Lexicon
from deciban.model.model import Model
from deciban.model.ngrams import NgramTable
from deciban.model.storage import load
from deciban.model.typicality import Typicality
from deciban.model.verdict import UNDETERMINED, Candidate, Verdict, Verdicts

__all__ = [
    "UNDETERMINED",
    "Candidate",
    "Lexicon",
    "Model",
    "ModelFileError",
    "NgramTable",
    "Typicality",
    "Verdict",
    "Verdicts",
    "load",
]
