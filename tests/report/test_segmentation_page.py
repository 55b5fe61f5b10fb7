from dataclasses import replace

from deciban.model.segmentation import Segmentation, Span
from deciban.report import to_html
from deciban.report.escaping import printable, prose


def test_spans_are_labelled_and_stay_text(visit, hostile):
    model, text = hostile
    spans = [Span(0, 30, model.classes[0], 0.6), Span(30, len(text), model.classes[1], 1.0)]
    page = visit(to_html(Segmentation(text, spans)), width=360)
    assert page.locator(".text").text_content() == prose(text)
    for element, span in zip(page.locator(".span").all(), spans, strict=True):
        assert element.get_attribute("data-label") == printable(span.label)
    assert page.locator(".unsure").count() == 1
    assert f"{30 / len(text):.0%}" in page.inner_text("h1")


def test_an_empty_text(words):
    assert "No text" in words.segment("")._repr_html_()


def test_an_explanation_says_when_a_text_mixes_languages(scripts):
    model = replace(
        scripts.with_discount(None), of_languages=True, about={"names": {"zh": "Chinese"}}
    )
    english, chinese = "we go to school. " * 9, "我们去图书馆看书。" * 17
    assert "50% <bdi>Chinese (zh)</bdi>" in to_html(model.explain(english + chinese))
    assert "not all in one language" not in to_html(model.explain(english))


def test_the_page_calls_languages_by_their_names(scripts):
    model = replace(scripts, of_languages=True, about={"names": {"zh": "Chinese"}})
    assert "Chinese (zh)" in to_html(model.segment("我们去图书馆看书。" * 17))
