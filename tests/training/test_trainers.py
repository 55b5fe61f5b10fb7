import math

import numpy as np
import pytest
from nltk.lm import KneserNeyInterpolated, Lidstone
from nltk.lm import Vocabulary as NltkVocabulary
from nltk.util import everygrams
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

from deciban import Tokenizer
from deciban.training import Additive, Counts, Interpolated, KneserNey, compile_model


def probabilities(model, text):
    return np.exp(model.explain(text).log_probabilities())


@pytest.mark.parametrize(
    ("tokenizer", "repeats", "vectorizer"),
    [
        (Tokenizer(), "full", {"token_pattern": r"\w+"}),
        (Tokenizer(pattern=r"\b\w\w+\b", ngram_range=(1, 2)), "full", {"ngram_range": (1, 2)}),
        (
            Tokenizer(keep_case=True),
            "once",
            {"token_pattern": r"\w+", "binary": True, "lowercase": False},
        ),
        (
            Tokenizer("char", (3, 5), keep_punctuation=True),
            "full",
            {"analyzer": "char", "ngram_range": (3, 5)},
        ),
    ],
)
def test_plain_models_equal_multinomial_naive_bayes(sentences, tokenizer, repeats, vectorizer):
    texts, _ = sentences
    train, test = texts[::2], [*texts[1::2], " ".join(texts), "", "unseen"]
    labels, weights = np.arange(len(train)) % 3, np.linspace(0.5, 2, len(train))
    vectorizer = CountVectorizer(**vectorizer).fit(train)
    theirs = MultinomialNB(alpha=0.3).fit(vectorizer.transform(train), labels, weights)
    ours = compile_model(Counts(tokenizer, repeats).update(train, labels, weights), Additive(0.3))
    expected = theirs.predict_log_proba(vectorizer.transform(test))
    np.testing.assert_allclose(ours.predict_proba(test), np.exp(expected), 1e-8, 1e-300)


def test_interpolation_with_the_pooled_classes():
    counts = Counts().update(["a a b", "b"], ["x", "y"])
    model = compile_model(counts, Interpolated(0.25))
    # Pooled, a and b each have 1/2.
    expected = [[3 / 4 * 2 / 3 + 1 / 8, 1 / 8], [3 / 4 * 1 / 3 + 1 / 8, 3 / 4 + 1 / 8]]
    np.testing.assert_allclose(probabilities(model, "a b"), expected)


@pytest.mark.parametrize(
    ("repeats", "counts"),
    [("full", [1, 1, 1]), ("once", [1, 0, 0]), ("damped", [1, math.log(2), math.log(3 / 2)])],
)
def test_repeats(repeats, counts):
    counted = Counts(repeats=repeats).update(["a a a", "b"], ["x", "y"])
    assert counted.frequencies("x")["a"] == pytest.approx(sum(counts))
    np.testing.assert_allclose(compile_model(counted).explain("a a a").count, counts)


def test_thinning_weighs_one_token_in_k(sentences, pages):
    counts = Counts().update(*sentences)
    spaced = compile_model(counts, thinning=3).explain(pages["en"]).weighed
    assert np.flatnonzero(spaced).tolist() == list(range(0, len(spaced), 3))
    samples = [
        compile_model(counts, thinning=3, thinning_seed=seed).explain(pages["en"]).weighed
        for seed in (0, 0, 1)
    ]
    assert samples[0].tolist() == samples[1].tolist() != samples[2].tolist()
    assert samples[0].mean() == pytest.approx(1 / 3, abs=0.06)


@pytest.mark.parametrize("method", [Additive(0.1), Interpolated(0.3), KneserNey()])
@pytest.mark.parametrize(
    ("unit", "contexts"),
    [("char", ["", "t", "th", "zq", "la "]), ("word", ["", "of the ", "unseen la "])],
)
def test_conditioned_probabilities_sum_to_one(sentences, method, unit, contexts):
    texts, labels = (column[::6] for column in sentences)
    tokenizer = Tokenizer(unit, (1, 3), conditioned=True)
    model = compile_model(Counts(tokenizer).update(texts, labels), method)
    units = set(Tokenizer(unit).split(" ".join(texts)))
    for context in contexts:
        if unit == "char" and context.endswith(" "):
            context += "m"  # two spaces would be read as one
        total = sum(probabilities(model, context + last)[-1] for last in units)
        np.testing.assert_allclose(total, 1)


class SeenUnits(NltkVocabulary):
    def __len__(self):
        return len(self.counts)  # nltk also counts a label for unknown words


def fit_nltk(model, tokens):
    model.fit([everygrams(tokens, max_len=3)])
    return [model.score(tokens[i], tokens[i - 2 : i]) for i in range(2, len(tokens))]


def test_additive_markov_model_agrees_with_nltk(pages):
    tokens = Tokenizer("char").split(pages["en"])
    counts = Counts(Tokenizer("char", (1, 3), conditioned=True)).update([pages["en"]], ["en"])
    ours = probabilities(compile_model(counts, Additive(0.2)), pages["en"])[2:, 0]
    np.testing.assert_allclose(ours, fit_nltk(Lidstone(0.2, 3, SeenUnits(tokens)), tokens))


def test_kneser_ney_agrees_with_nltk(pages):
    """With one class, our discount of single units is handed back evenly, and cancels."""
    text = pages["en"][:600]
    tokens = ["<s>", *Tokenizer("char").split(text)]
    counts = Counts(Tokenizer("char", (1, 3), conditioned=True)).update([text], ["en"])
    ours = probabilities(compile_model(counts, KneserNey(0.6)), text)[1:, 0]
    theirs = KneserNeyInterpolated(3, 0.6, vocabulary=NltkVocabulary(tokens))
    np.testing.assert_allclose(ours, fit_nltk(theirs, tokens))


def test_a_conditioned_repeat_of_certain_news_adds_nothing():
    """Once "q" is seen, "u" is certain in both classes; independence would count it again."""
    texts, labels = ["qu" * 900 + "ab" * 100, "qu" * 100 + "ab" * 900], ["x", "y"]
    factors = {}
    for conditioned in (False, True):
        tokenizer = Tokenizer("char", (1, 1 + conditioned), conditioned=conditioned)
        model = compile_model(Counts(tokenizer).update(texts, labels), Additive(1e-6))
        factors[conditioned] = model.explain("qu", "x", "y").bayes_factor[-1]
    assert factors == pytest.approx({False: 9, True: 1}, rel=1e-4)


def test_several_tables_add_their_evidence(sentences):
    counts = [Counts(each).update(*sentences) for each in (Tokenizer(), Tokenizer("char", (4, 4)))]
    words, chars, both = (
        compile_model(each).with_prior("uniform").explain("the mercado", "en", "es").log_odds
        for each in (*counts, counts)
    )
    assert both == pytest.approx(words + chars)


def test_a_class_can_be_added_without_the_old_texts(sentences, tmp_path):
    texts, labels = sentences
    Counts().update(texts, labels).save(tmp_path / "counts")
    grown = Counts.load(tmp_path / "counts") + Counts().update(["il gatto dorme"], ["it"])
    at_once = Counts().update([*texts, "il gatto dorme"], [*labels, "it"])
    assert grown == at_once
    np.testing.assert_allclose(*(compile_model(c).predict_proba(texts) for c in (grown, at_once)))


@pytest.mark.parametrize("repeats", ["full", "damped", "once"])
def test_a_long_text_is_counted_like_a_short_one(repeats):
    long, short = "a b b " + " " * 70_000 + "b c", "a b b b c"
    counted = [Counts(repeats=repeats).update([text], ["x"], [2.0]) for text in (long, short)]
    assert counted[0].frequencies("x") == pytest.approx(counted[1].frequencies("x"))


def test_token_lists_replace_the_tokeniser():
    counts = Counts(Tokenizer(pretokenized=True)).update([["new york"], ["new", "york"]], [1, 2])
    assert compile_model(counts).predict([["New York"], ["york"]]).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Counts().update(["a", "b"], ["x"]), "more texts"),
        (lambda: Counts().update(["a"], ["x", "y"]), "more labels"),
        (lambda: Counts().update(["a", "b"], ["x", None]), "text 1 has no label"),
        (lambda: Counts().update(["a"], ["x"], [-2]), "-2"),
        (lambda: Counts().update(["a"], ["x"], [math.nan]), "nan"),
        (lambda: Counts(repeats="twice"), "'twice'"),
        (lambda: Counts() + Counts(Tokenizer("char")), "cannot merge"),
        (lambda: compile_model(Counts()), "nothing has been counted"),
        (lambda: compile_model(Counts().update(["a"], ["x"]), KneserNey()), "conditioned"),
        (lambda: compile_model(Counts().update(["a"], ["x"]), thinning=0), "got 0"),
        (lambda: Additive(0), "got 0"),
    ],
)
def test_bad_input_is_named(attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt()
