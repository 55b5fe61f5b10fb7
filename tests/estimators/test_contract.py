"""scikit-learn's own checks, and its meta-estimators on real strings."""

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import validate_data

from deciban import EvidenceTransformer, ModelClassifier, TextClassifier, Tokenizer
from deciban.text import Texts

WORDS = Tokenizer()


def as_texts(estimator, X, reset):
    """The checks supply only numbers, so spell each as the words of the bins it falls in."""
    rows = validate_data(estimator, X, reset=reset).astype(float)
    return [
        " ".join(
            f"c{j}w{width}v{x * 4 // width:.0f}" for j, x in enumerate(row) for width in (1, 4)
        )
        for row in rows.tolist()
    ]


class OnNumbers(TextClassifier):
    def _add(self, X, y, *arguments, **options):
        if isinstance(X, Texts):
            return super()._add(X, y, *arguments, **options)
        return super()._add(
            as_texts(self, X, not hasattr(self, "classes_")), y, *arguments, **options
        )

    def _fit_labels(self, X, *arguments):
        return super()._fit_labels(as_texts(self, X, True), *arguments)

    def _read(self, X):
        is_ready = isinstance(X, Texts) or not hasattr(self, "classes_")
        return super()._read(X if is_ready else as_texts(self, X, False))

    def _check_width(self, X):
        """`as_texts` has checked it."""

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = False, True
        return tags


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("textbook", [True, False])
def test_estimator_checks(textbook):
    # Repeating a text changes the folds, where weighting it does not.
    differs = {} if textbook else {"check_sample_weight_equivalence_on_dense_data": "folds"}
    estimator = OnNumbers(Tokenizer(pattern=r"\S+"), textbook=textbook)
    results = check_estimator(estimator, expected_failed_checks=differs, on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    assert sum(result["status"] == "passed" for result in results) >= 58


@pytest.fixture
def new(corpus):
    return corpus([10] * 3, 1, words=25, style=1.5, topic=0.2, seed=1)


@pytest.mark.parametrize(
    "estimator",
    [
        CalibratedClassifierCV(TextClassifier(WORDS), cv=2),
        VotingClassifier([("a", TextClassifier(WORDS)), ("b", TextClassifier(textbook=True))]),
        VotingClassifier([("a", TextClassifier(WORDS))], voting="soft"),
        StackingClassifier([("a", TextClassifier(WORDS))], cv=2),
        make_pipeline(EvidenceTransformer(TextClassifier(WORDS), cv=2), LogisticRegression()),
    ],
    ids=["calibrated", "hard voting", "soft voting", "stacking", "pipeline"],
)
def test_meta_estimators(small, new, estimator):
    assert clone(estimator).fit(small.texts, small.labels).score(new.texts, new.labels) >= 0.9


@pytest.mark.parametrize("column", ["text", ["text"]])
def test_column_transformer_with_frames_out(small, column):
    frame = pd.DataFrame({"text": small.texts, "other": 1}, index=np.arange(len(small.texts)) + 5)
    evidence = EvidenceTransformer(TextClassifier(textbook=True))
    columns = make_column_transformer((evidence, column), verbose_feature_names_out=False)
    features = columns.set_output(transform="pandas").fit_transform(frame, small.labels)
    assert features.columns.tolist() == ["evidence_A", "evidence_B", "evidence_C"]
    assert features.idxmax(axis=1).str[-1].tolist() == small.labels.tolist()


def test_a_pretrained_models_features_keep_the_index(small):
    texts = pd.Series(small.texts, index=np.arange(len(small.texts)) + 5)
    model = TextClassifier(textbook=True).fit(small.texts, small.labels).model_
    evidence = EvidenceTransformer(ModelClassifier(model)).set_output(transform="pandas")
    features = evidence.fit_transform(texts.to_frame())
    assert features.index.equals(texts.index)
    assert features.equals(evidence.transform(texts.to_frame()))


def test_grid_search_routes_groups_to_the_classifier(small):
    seen = []

    class Spy(TextClassifier):
        def _add(self, X, y, sample_weight, groups, *arguments, **options):
            seen.append(len(groups))
            super()._add(X, y, sample_weight, groups, *arguments, **options)

    grid = {"tokenizer": [Tokenizer(pattern="a"), WORDS]}
    search = GridSearchCV(
        Spy(), grid, cv=GroupKFold(2), scoring="neg_log_loss", error_score="raise"
    )
    with sklearn.config_context(enable_metadata_routing=True):
        search.fit(small.texts, small.labels, groups=small.groups)
    assert search.best_params_ == {"tokenizer": WORDS}
    assert seen == [18] * 4 + [36]


def test_cross_val_predict_gives_log_odds_for_two_classes(small):
    is_a = small.labels == "A"
    odds = cross_val_predict(
        TextClassifier(WORDS), small.texts, is_a, cv=2, method="decision_function"
    )
    assert roc_auc_score(is_a, odds) > 0.95


def test_joblib_round_trip(fitted, unseen, tmp_path):
    joblib.dump(fitted, tmp_path / "classifier")
    restored = joblib.load(tmp_path / "classifier", mmap_mode="r")
    expected = fitted.predict_proba(unseen.texts)
    np.testing.assert_array_equal(restored.predict_proba(unseen.texts), expected)


class TestEvidenceTransformer:
    def test_features_are_the_posterior_without_the_prior(self, small):
        transformer = EvidenceTransformer(TextClassifier(WORDS, prior=[1, 2, 7]))
        features = transformer.fit(small.texts, small.labels).transform(small.texts)
        rest = transformer.classifier_.predict_log_proba(small.texts) - features
        np.testing.assert_allclose(rest - rest[:, :1], np.log([[1, 2, 7]] * len(rest)), atol=1e-9)
        np.testing.assert_allclose(features.sum(axis=1), 0, atol=1e-9)

    def test_cross_fitting_does_not_give_away_labels_that_only_groups_explain(self, corpus):
        texts, labels, books = corpus([20, 20], 4, style=0, topic=1.5)
        transformer = EvidenceTransformer(TextClassifier(textbook=True))
        crossed = transformer.fit_transform(texts, labels, groups=books)
        assert roc_auc_score(labels, crossed[:, 1]) < 0.7
        assert roc_auc_score(labels, transformer.transform(texts)[:, 1]) > 0.99

    def test_cross_fitting_does_not_give_away_labels_through_near_copies(self):
        random = np.random.default_rng(0)
        originals = [" ".join(f"w{n}" for n in random.integers(3000, size=25)) for _ in range(80)]
        order = random.permutation(160)
        texts = np.array([*originals, *(f"{text} thanks" for text in originals)])[order]
        labels = np.tile(random.integers(2, size=80), 2)[order]
        crossed = EvidenceTransformer(TextClassifier(textbook=True)).fit_transform(texts, labels)
        assert roc_auc_score(labels, crossed[:, 1]) < 0.7

    def test_a_class_with_one_text_keeps_its_column(self, small):
        texts, labels = [*small.texts, "alone here"], [*small.labels, "Z"]
        features = EvidenceTransformer(TextClassifier(WORDS), cv=2).fit_transform(
            iter(texts), labels
        )
        assert features.shape == (len(texts), 4)
        assert features[-1].tolist() == [0] * 4


class TestModelClassifier:
    def test_wraps_a_saved_model(self, fitted, unseen, tmp_path):
        fitted.model_.save(tmp_path / "model")
        wrapped = clone(ModelClassifier(tmp_path / "model")).fit(["ignored"], ["ignored"])
        expected = fitted.decision_function(unseen.texts)
        np.testing.assert_array_equal(wrapped.decision_function(unseen.texts), expected)

    def test_language_identification_keeps_to_its_classes_unless_asked(self):
        texts = ["Where is the railway station?", "Wo ist denn hier der nächste Bahnhof?", "123"]
        languages = ModelClassifier(classes=["en", "es"])
        assert set(languages.fit().predict(texts)) <= {"en", "es"}
        asked = languages.set_params(rejection=True).fit()
        assert asked.predict(texts).tolist() == ["en", "und", "und"]

    def test_language_evidence_in_a_pipeline(self, sentences):
        evidence = EvidenceTransformer(ModelClassifier(classes=["en", "es"]))
        assert (
            make_pipeline(evidence, LogisticRegression()).fit(*sentences).score(*sentences) > 0.95
        )
        assert evidence.get_feature_names_out().tolist() == ["evidence_en", "evidence_es"]
