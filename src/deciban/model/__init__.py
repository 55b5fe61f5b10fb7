"""The model, its scorer, its results and its file."""

from deciban.model.files import load
from deciban.model.model import Model
from deciban.model.multi_label import MultiLabelModel
from deciban.scoring.label_verdicts import LabelVerdict, LabelVerdicts
from deciban.scoring.typicality import Typicality
from deciban.scoring.verdict import UNDETERMINED, Candidate, Verdict, Verdicts
from deciban.storage.container import ModelFileError
from deciban.tables.lexicon.table import Lexicon
from deciban.tables.ngrams.table import NgramTable

__all__ = [
    "UNDETERMINED",
    "Candidate",
    "LabelVerdict",
    "LabelVerdicts",
    "Lexicon",
    "Model",
    "ModelFileError",
    "MultiLabelModel",
    "NgramTable",
    "Typicality",
    "Verdict",
    "Verdicts",
    "load",
]
