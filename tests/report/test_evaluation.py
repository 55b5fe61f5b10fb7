import json

import numpy as np
import pytest

from deciban import evidence
from deciban.report import Evaluation, to_html


def simulated(n_classes, size=600):
    rng = np.random.default_rng(0)
    scores = rng.normal(scale=2, size=(size, n_classes))
    truth = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    p, naive = (np.exp(evidence.normalize_log(k * scores)) for k in (1, 10))
    texts = ["x" * n for n in rng.integers(0, 700, size)]
    return Evaluation.of(np.arange(n_classes), truth, p, naive, texts)


def test_by_hand():
    p = [[0.995, 0.005], [0.995, 0.005], [0.3, 0.7], [0.4, 0.6]]
    result = Evaluation.of("ab", [0, 1, 0, 1], p, np.round(p), ["w", "x", "y" * 999, "z"])
    assert (result.discounted.accuracy, result.discounted.sure_share) == (0.5, 0.5)
    assert (result.naive.sure_share, result.naive.sure_error) == (1, 0.5)
    assert result.discounted.log_loss == pytest.approx(-np.log([0.995, 0.005, 0.3, 0.6]).mean())
    assert [(m.index, m.true, m.predicted) for m in result.mistakes] == [
        (1, "b", "a"),
        (2, "a", "b"),
    ]
    assert result.mistakes[1].excerpt == "y" * 300 + "…"


def test_the_parts_add_up_and_are_json():
    result = simulated(4)
    bands = result.by_length
    assert len(bands) > 3
    assert min(band.count for band in bands) >= 10
    right = sum(band.count * band.discounted.accuracy for band in bands)
    assert right + sum(c.count for c in result.confusions) == pytest.approx(600)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["count"] == 600


def test_from_a_model(words):
    result = Evaluation.from_model(words, ["a whale", "a cow", "a cow"], ["sea", "farm", "law"])
    assert [(c.true, c.predicted) for c in result.confusions] == [("law", "farm")]
    with pytest.raises(ValueError, match="no class 'see'"):
        Evaluation.from_model(words, ["a whale"], ["see"])
    with pytest.raises(ValueError, match="one or more"):
        Evaluation.from_model(words, [], [])


def test_the_page(visit):
    result = simulated(40)
    page = visit(to_html(result), width=360)
    assert page.inner_text("h1") == f"{result.discounted.accuracy:.1%} right on 600 texts"
    dots = [chart.locator("> svg circle").count() for chart in page.locator(".chart").all()]
    curves = result.naive_reliability, result.reliability
    assert dots == [len(curve.count) for curve in curves] + [2 * len(result.by_length)] * 2
    assert "25 most confused of 40" in page.inner_text("main")
    assert page.locator(".mistake").count() == 20


def test_texts_and_labels_stay_text(visit, hostile):
    model, text = hostile
    page = visit(to_html(Evaluation.from_model(model, [text], ["_plain"]), title=text), width=360)
    assert "<script>window.ran=1</script>" in page.inner_text("blockquote")
    assert "{{7*7}}" in page.locator(".matrix").text_content()
    assert page.locator("img").count() == 0


def test_a_perfect_result(words):
    assert "no mistakes" in Evaluation.from_model(words, ["a whale"], ["sea"])._repr_html_()
