import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import deciban
from deciban import TextClassifier


@pytest.fixture(scope="module")
def authors(corpus):
    train = corpus([40] * 6, 2, style=0.7, topic=0.3)
    strict = TextClassifier(rejection=0.1).fit(train.texts, train.labels, groups=train.groups)
    return strict, corpus([150] * 8, 1, style=0.7, topic=0.3, seed=1)


def test_authors_who_were_never_seen_are_likelier_to_be_none(authors):
    strict, new = authors
    is_stranger, none = new.labels > "F", strict.none_probability(new.texts)
    assert roc_auc_score(is_stranger, none) > 0.8
    assert none[~is_stranger].mean() < 0.08 < none[is_stranger].mean()


def test_rejection_is_a_threshold_on_none_and_loses_about_its_rate(authors):
    strict, new = authors
    is_rejected, none = strict.predict(new.texts) == "und", strict.none_probability(new.texts)
    assert none[is_rejected].min() >= none[~is_rejected].max()
    assert 0.03 < is_rejected[new.labels <= "F"].mean() < 0.15


def test_answers_stay_among_the_classes_unless_rejection_is_asked_for(authors, tmp_path):
    strict, new = authors
    strict.model_.with_rejection(0).save(tmp_path / "closed.deciban")
    model, texts = deciban.load(tmp_path / "closed.deciban"), new.texts[-100:]
    verdicts = model.classify_many(texts)
    assert "und" not in model.predict(texts)
    np.testing.assert_allclose(verdicts.probability, model.predict_proba(texts).max(axis=1))
    np.testing.assert_allclose(verdicts.none_probability, strict.none_probability(texts))
    assert model.classify(texts[0]).none_probability == pytest.approx(verdicts.none_probability[0])
