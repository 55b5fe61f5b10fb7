import itertools
import json
import math

import numpy as np
import pytest

from deciban import Tokenizer
from deciban.evidence import Root, Threshold, score_log
from deciban.training import Counts, compile_model

TEXT = "The ferry llega a las siete, and the ferry leaves the harbours"


def test_a_worked_explanation():
    counts = Counts().update(["a a a b", "b b", "b"], ["x", "y", "y"])
    explanation = compile_model(counts, discount=Root(2)).explain("A? c b", "x", "y")
    # With one added to each count, x has a 4/6 and b 2/6, and y has a 1/5 and b 4/5.
    frame = explanation.to_frame()
    assert frame[["token", "start", "end", "weighed"]].to_numpy().tolist() == [
        ["a", 0, 1, True],
        ["c", 3, 4, False],
        ["b", 5, 6, True],
    ]
    np.testing.assert_allclose(frame.probability_label, [4 / 6, np.nan, 2 / 6])
    np.testing.assert_allclose(frame.bayes_factor, [10 / 3, 1, 5 / 12])
    np.testing.assert_allclose(frame.share, np.log([10 / 3, 1, 5 / 12]) / 2)
    assert explanation.log_odds == pytest.approx(math.log(1 / 2 * math.sqrt(10 / 3 * 5 / 12)))


def test_shares_and_prior_add_up_for_any_two_classes(model):
    explanation = model.explain(TEXT)
    reported = dict(zip(model.classes, np.log(model.predict_proba([TEXT])[0]), strict=True))
    assert explanation.label == model.classify(TEXT).label
    for label, against in itertools.permutations(model.classes, 2):
        pair = explanation.between(label, against)
        totals = pair.prior_log_odds + pair.share.sum(), pair.running_log_odds[-1], pair.log_odds
        assert totals == pytest.approx([reported[label] - reported[against]] * 3)


@pytest.mark.parametrize("kind", ["markov", "fitted"])
def test_running_odds_are_those_of_each_prefix(models, kind):
    explanation = models[kind].explain(TEXT, "en", "es")
    for end in (3, 9, 15, 36):
        row = np.searchsorted(explanation.end, end, "right") - 1
        expected = models[kind].explain(TEXT[:end], "en", "es").log_odds
        assert explanation.running_log_odds[row] == pytest.approx(expected)


@pytest.mark.parametrize("text", [TEXT, "", "ferry"])
def test_results_are_strict_json(model, text):
    for result in (model.explain(text), model.compare(text)):
        assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["label"] == result.label


def test_compare_agrees_with_the_plain_calculus(models):
    model = models["plain"].restrict(["en", "es"])
    comparison = model.compare(TEXT, {"scarce": Threshold(50), "root": Root(3)})
    assert [row.name for row in comparison] == ["naive", "model", "scarce", "root"]
    explanation = comparison.explanation
    ratios = explanation.log_bayes_factor[explanation.weighed]
    prior = 1 / (1 + math.exp(-explanation.prior_log_odds))
    for name, discount in (("naive", None), ("scarce", Threshold(50)), ("root", Root(3))):
        expected = score_log(ratios, prior=prior, discount=discount)
        assert comparison[name].probability == pytest.approx(expected.probability)
        assert comparison[name].interval.low < comparison[name].log_odds
    assert comparison["root"].effective_tokens == pytest.approx(len(ratios) / 3)


def test_the_naive_row_has_no_weights_or_discount(model):
    verdict, comparison = model.classify(TEXT), model.compare(TEXT)
    assert comparison["naive"].probability == pytest.approx(verdict.naive_probability)
    assert comparison["model"].probability == pytest.approx(verdict.probability)


@pytest.mark.parametrize(
    ("tokenizer", "english"),
    [(Tokenizer(), "the"), (Tokenizer("char", (1, 3), conditioned=True), " th")],
)
def test_telling_tokens_are_common_and_one_sided(sentences, tokenizer, english):
    found = compile_model(Counts(tokenizer).update(*sentences)).telling_tokens("en", "es", 5)
    assert english in [each.token for each in found]
    assert all(each.log_bayes_factor > 0 for each in found)


def test_a_model_of_hashes_says_so(models, sentences):
    hashed = compile_model(Counts().update(*sentences), keep_spellings=False)
    for model in (hashed, models["lexicon"]):
        with pytest.raises(ValueError, match="only hashes"):
            model.telling_tokens("en", "es")


def test_classes_must_exist_and_differ(models):
    with pytest.raises(ValueError, match="no class 'fr'"):
        models["plain"].explain(TEXT, "fr")
    with pytest.raises(ValueError, match="'en' twice"):
        models["plain"].explain(TEXT, "en", "en")


def test_two_lambdas_get_a_row_each(models):
    comparison = models["plain"].compare(TEXT, [lambda n, _: 0.5, lambda n, _: 0.25])
    halved, quartered = comparison["discount 1"], comparison["discount 2"]
    assert halved.effective_tokens == pytest.approx(2 * quartered.effective_tokens)
