"""The scikit-learn estimators."""

from deciban.estimators.classifier import TextClassifier
from deciban.estimators.pretrained import ModelClassifier
from deciban.estimators.transformer import EvidenceTransformer
from deciban.estimators.verifier import Verifier

__all__ = ["EvidenceTransformer", "ModelClassifier", "TextClassifier", "Verifier"]
