import pickle
from pathlib import Path

import numpy as np
import pytest

import deciban
from deciban import TextClassifier
from deciban.cli import main

LABELS, MANY = list("abc") * 5, list("abc") * 200


@pytest.fixture(scope="module")
def learned(draw):
    return TextClassifier().fit(draw(LABELS), LABELS, unlabelled=iter(draw(MANY, 1)))


def test_unlabelled_texts_teach_the_words_that_no_label_reached(draw, learned):
    assert TextClassifier().fit(draw(LABELS), LABELS).score(draw(MANY, 2), MANY) < 0.85
    assert learned.score(draw(MANY, 2), MANY) > 0.97
    assert learned.model_.scorer.is_fused


def test_a_rare_class_is_not_made_as_large_as_the_others(draw):
    skewed = list("aaaaaaaaab") * 60
    classifier = TextClassifier().fit(draw("ab" * 8), list("ab" * 8), unlabelled=draw(skewed, 1))
    assert len(classifier.model_.tables) == 3
    assert classifier.score(draw(skewed, 2), skewed) > 0.9


@pytest.mark.parametrize("useless", [[], ["", None], ["other words", "more other words"]])
def test_texts_that_do_not_help_leave_the_model_as_it_was(draw, useless):
    plain, other = (
        TextClassifier().fit(draw(LABELS), LABELS, unlabelled=u) for u in (None, useless)
    )
    assert len(other.model_.tables) == 2
    np.testing.assert_array_equal(other.predict_proba(draw(MANY)), plain.predict_proba(draw(MANY)))


def test_held_out_labels_do_not_leak_through_the_unlabelled_texts(draw):
    texts, random_labels = draw([""] * 400, each=12), [0, 1] * 30
    classifier = TextClassifier().fit(texts[:60], random_labels, unlabelled=texts)
    assert classifier.predict_proba(draw([""] * 200, 1, each=12)).max(axis=1).mean() < 0.62


def test_nothing_is_learned_unchecked(draw):
    classifier = TextClassifier().fit(draw("ab"), ["a", "b"], unlabelled=draw(MANY))
    assert len(classifier.model_.tables) == 2


def test_a_pickle_holds_no_unlabelled_text(draw, learned):
    data = pickle.dumps(learned)
    assert draw(MANY, 1)[0].encode() not in data
    assert pickle.loads(data).partial_fit(draw(LABELS, 3), LABELS).score(draw(MANY, 2), MANY) > 0.97


def test_bad_input_is_refused(draw):
    with pytest.raises(TypeError):
        TextClassifier().fit(draw(LABELS), LABELS, unlabelled="one text")
    with pytest.raises(ValueError, match="must be fitted"):
        TextClassifier(discount=None).fit(draw(LABELS), LABELS, unlabelled=draw(MANY))


def test_the_command_trains_the_estimators_model(draw, learned, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = map(",".join, zip(draw(LABELS), LABELS, strict=True))
    Path("d.csv").write_text("\n".join(["text,label", *rows]))
    Path("more.csv").write_text("\n".join(["text", *draw(MANY, 1)]))
    Path("more.txt").write_text("\n".join(draw(MANY, 1)))
    for more in (["mor*.csv"], ["more.txt", "--lines"]):
        assert main(["train", "d.csv", "-o", "m.deciban", "--unlabelled", *more]) == 0
        assert "learned from 600 unlabelled passages" in capsys.readouterr().err
        found = deciban.load("m.deciban").predict_proba(draw(LABELS, 4))
        np.testing.assert_allclose(found, learned.predict_proba(draw(LABELS, 4)))
    assert main(["train", "d.csv", "-o", "m.deciban", "--unlabelled", "more.txt"]) == 0
    assert "--lines" in capsys.readouterr().err
