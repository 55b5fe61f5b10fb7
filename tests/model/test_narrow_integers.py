"""NumPy's default integer has 32 bits on Windows before NumPy 2, which is simulated here."""

import sys

import numpy as np

import deciban


def narrowing(function):
    def call(*arguments, **options):
        result = function(*arguments, **options)
        is_ours = sys._getframe(1).f_globals["__name__"].startswith("deciban")
        is_typed = "dtype" in options or any(
            each is np.int64 or isinstance(each, np.ndarray) for each in arguments
        )
        if is_ours and not is_typed and result.dtype == np.int64:
            return result.astype(np.int32)
        return result

    return call


def test_the_default_integer_makes_no_difference(pages, monkeypatch):
    lines = [(line, label) for label, page in pages.items() for line in page.split(".")]

    def results():
        model = deciban.TextClassifier().fit(*zip(*lines, strict=True)).model_
        stream = model.stream().feed(pages["es"])
        return stream.rule, stream.finish(), stream.stopped_at, list(model.segment(pages["en"]))

    expected = results()
    for name in ("arange", "array", "cumsum", "full"):
        monkeypatch.setattr(np, name, narrowing(getattr(np, name)))
    assert results() == expected
