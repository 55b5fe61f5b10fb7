import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from deciban.evidence import PowerLaw
from deciban.text import Tokenizer
from deciban.training import Counts, compile_model

TOPICS = {
    "sea": "the ship sailed over the waves and the sailor saw a whale near the harbour",
    "farm": "the farmer drove a tractor over the field and the cow slept near the barn",
    "space": "a rocket left the planet and the pilot saw a comet near the moon",
    "music": "the band played a song and the singer held a note over the drums",
    "food": "the cook baked a pie and the soup boiled over near the oven",
    "law": "the judge read the case and a witness spoke to the court",
}
HOSTILE = "<script>window.ran=1</script><img src=x onerror=window.ran=1>{{7*7}}{%x%}\x1b[2J\"'"


def train(texts_by_label, *tokenizers):
    texts, labels = list(texts_by_label.values()), list(texts_by_label)
    counts = [Counts(t).update(texts * 3, labels * 3) for t in tokenizers or [Tokenizer()]]
    return compile_model(counts, None, PowerLaw(0.9, 0.5))


@pytest.fixture(scope="session")
def words():
    return train(TOPICS)


@pytest.fixture(scope="session")
def overlapping():
    """Two tables of overlapping tokens, with weights, unequal discounts and an unequal prior."""
    model = train(TOPICS, Tokenizer(ngram_range=(1, 2)), Tokenizer("char", (4, 4)))
    rng = np.random.default_rng(0)
    tables = [
        replace(t, rows=replace(t.rows, weights=rng.uniform(0.2, 2, len(t.rows.keys))))
        for t in model.tables
    ]
    model = replace(model, tables=tables).with_prior({"sea": 3}, others=1)
    return model.with_discount([PowerLaw(0.9, 0.5), PowerLaw(0.3, 0.4)])


@pytest.fixture(scope="session")
def hostile():
    """A text, and a model whose labels and tokens are made of it."""
    labels = [HOSTILE, "</option></select>$x^$\u202e", "_plain"]
    texts = [f"{HOSTILE} one", "</script> two", "three"]
    model = train(dict(zip(labels, texts, strict=True)), Tokenizer(pattern=r"\S+"))
    return model, f"{HOSTILE} </script> one \x00 \ud800 three"


@pytest.fixture(scope="session")
def scripts():
    return train({"ar": "ذهب الولد إلى المدرسة", "zh": "我们去图书馆看书", "en": "we go to school"})


@pytest.fixture(scope="session")
def long_names():
    return train(
        {
            "Swiss German (gsw)": "Geschwindigkeitsbegrenzung",
            "Norwegian Bokmål (nb)": "menneskerettighetene",
        }
    )


@pytest.fixture(scope="session")
def tab(browser):
    return browser.new_context(offline=True).new_page()


@pytest.fixture
def on_paper(tab):
    """Print the open page on A4, and return the words that are on the sheets."""
    if not shutil.which("pdftotext"):
        pytest.skip("no pdftotext on PATH")

    def read():
        command = ["pdftotext", "-raw", "-", "-"]
        done = subprocess.run(command, input=tab.pdf(format="A4"), capture_output=True, check=True)
        return done.stdout.decode().split()

    yield read
    tab.emulate_media(media="null", color_scheme="null")


@pytest.fixture
def visit(watched, tab, tmp_path):
    """Open a page. The test fails if the page logs an error, runs its text or asks for a file."""
    faults = []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda message: faults.append(message.text),
        "request": lambda request: request.is_navigation_request() or faults.append(request.url),
    }

    def open_page(html, width=1000):
        path = tmp_path / "page.html"
        path.write_text(html, encoding="utf-8")
        tab.set_viewport_size({"width": width, "height": 800})
        tab.mouse.move(0, 0)
        tab.goto(path.as_uri())
        if tab.locator("#running").count():
            tab.wait_for_selector("#running > svg")
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        return tab

    with watched(tab, listeners):
        yield open_page
    assert faults == []
