import math
from dataclasses import replace

import pytest

from deciban import Tokenizer
from deciban.evidence import StoppingRule
from deciban.training import Counts, compile_model


def read(model, text, size, error=1e-3):
    stream = model.stream(error)
    for first in range(0, len(text), size):
        stream.feed(text[first : first + size])
    return stream.finish(), stream


@pytest.mark.parametrize("error", [1e-2, StoppingRule(boundary=60), None])
def test_where_chunks_are_cut_changes_nothing(model, pages, error):
    text = "la the in en " * 6 + pages["es"][:700]
    whole, at_once = read(model, text, len(text), error)
    assert whole == model.classify(text)
    for size in (3, 50):
        verdict, stream = read(model, text, size, error)
        assert verdict == whole
        assert stream.stopped_at == at_once.stopped_at


def test_the_verdict_can_be_read_at_any_time(model):
    text, stream = "The harbours of <b>la is", model.stream()
    for end, letter in enumerate(text, 1):
        assert stream.feed(letter).verdict[:5] == pytest.approx(model.classify(text[:end])[:5])


@pytest.mark.parametrize("kind", ["lexicon", "plain"])
def test_it_stops_at_the_first_token_that_is_decisive(models, kind):
    model, text = models[kind], "a la no me a la casa de mi abuelo por la calle con el perro viejo"
    _, stream = read(model, text, 4, error=1e-4)
    ends = model.explain(text).end.tolist()
    first = next(end for end in ends if model.classify(text[:end]).probability >= 1 - 1e-4)
    assert stream.stopped_at == first
    assert stream.decision[:5] == pytest.approx(model.classify(text[:first])[:5])


def test_a_fitted_boundary_replaces_walds(models):
    model = replace(models["plain"], boundaries=[(0.01, 12.0), (0.1, 5.0)])
    assert model.stopping_rule(0.01).boundary == pytest.approx(12)
    assert 5 < model.stopping_rule(0.03).boundary < 12 < model.stopping_rule(0.001).boundary
    assert model.with_discount(None).stopping_rule(0.01).boundary == pytest.approx(math.log(99))


def test_token_lists_stream():
    counts = Counts(Tokenizer(pretokenized=True)).update([["a b"] * 9, ["c"] * 9], ["x", "y"])
    model = compile_model(counts)
    stream = model.stream().feed(["a b"]).feed([]).feed(["a b", "c"])
    assert stream.finish() == model.classify(["a b", "a b", "c"])


def test_a_finished_stream_takes_no_more(models):
    _, stream = read(models["plain"], "the", 1)
    with pytest.raises(ValueError, match="finished"):
        stream.feed("more")
