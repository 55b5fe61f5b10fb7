"""Raw HTML is read as its visible text, whole or in chunks, through every interface."""

import html
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import deciban
from deciban.text import Texts, Tokenizer, Tokens, TokenStream
from deciban.text.scanning.markup import MAX_UNCLOSED
from deciban.text.scanning.scanner import PIECE
from deciban.text.visible import offsets_in, visible_text
from deciban.training import LANGUAGE_TOKENIZER

words = LANGUAGE_TOKENIZER.split

GERMAN = "Wir ziehen im Herbst um, und dort ist es kalt. "
FRENCH = "Nous partons demain matin, car il fait trop froid ici. "
ENGLISH = "the reader will never see any of these words "
CODE = "if (width > height) { show('the window'); } "
HIDING_PLACES = [
    "<script>{}</script>",
    "<SCRIPT async type='a>b'>a<b; '</scripts>' <!-- {}</SCRIPT\n>",
    "<style>{}</style>",
    "<!-- <p> > {} -->",
    "<!--{}--!>",
    "<noscript><p>{}</p></noscript>",
    "<template><template>a</template><p>{}</p></template>",
    '<div data-json="{{&quot;a&quot;: <b> {}}}">',
    "<svg><path title = '\"a\" > {}'/></svg>",
]


def streamed(text, size):
    stream = TokenStream(LANGUAGE_TOKENIZER)
    parts = [part for i in range(0, len(text), size) for part in stream.feed(text[i : i + size])]
    return Tokens.joined([*parts, stream.pending()])


@pytest.mark.parametrize("place", HIDING_PLACES)
@pytest.mark.parametrize("before", ["before", "<html><p>before</p>"])
@pytest.mark.parametrize("repeats", [1, 1000, 4000])
def test_markup_of_any_length_is_hidden(place, before, repeats):
    text = f"{before}{place.format(ENGLISH * repeats)}after"
    for tokens in (LANGUAGE_TOKENIZER.tokenize(text), streamed(text, repeats)):
        assert list(tokens.spellings()) == ["before", "after"]
        assert tokens.start.tolist() == [text.index("before"), len(text) - 5]


@pytest.mark.parametrize(
    ("opening", "filling", "closing"),
    [
        ("<!--", ENGLISH, "--> before"),
        ("before <script>", CODE, "</script>"),
        ("before <img src=data:image/png;base64,", "the/end+", ">"),
    ],
)
def test_markup_may_outrun_the_wait_for_its_end(opening, filling, closing):
    text = f"{opening}{filling * (MAX_UNCLOSED // len(filling) + 9)}{closing} after"
    assert words(text) == list(streamed(text, 9999).spellings()) == ["before", "after"]


@pytest.mark.parametrize("mention", ["<script>", "<style>", "<!--", "<template>", "x<y a='"])
@pytest.mark.parametrize("repeats", [1, 3000, MAX_UNCLOSED // len(GERMAN) + 9])
def test_prose_that_mentions_markup_keeps_its_text(mention, repeats):
    keys = LANGUAGE_TOKENIZER.tokenize(f"Mit {mention} {GERMAN * repeats}").keys
    expected = LANGUAGE_TOKENIZER.tokenize(GERMAN * repeats).keys
    assert np.array_equal(keys[-len(expected) :], expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<p>cut</p><script>short of its end", "cut"),
        ("<b>use</b> a <script> with care", "use a with care"),
        ("<p><script src='a'/>empty <style-guide>custom</style-guide>", "empty custom"),
        ("<p><!-->short<!--->comments", "short comments"),
        ("<tr><td nowrap>cell", "cell"),
        ("<p>&lt;script&gt; shown</p><script>a</script>", "shown"),
        ("<p title=it's>don't</p>", "don t"),
        ("a<b " + "so on " * 200 + "c=d>", "a b " + "so on " * 200 + "c d"),
    ],
)
def test_where_markup_ends(text, expected):
    assert words(text) == expected.split()


@pytest.mark.parametrize("unit", ["<!--", "<script>", "<a b='<c' ", "<a", "&lt;a "])
def test_what_never_closes_is_not_searched_again(unit):
    """In quadratic time this would take minutes."""
    assert words(f"so {unit * 100_000} the end")[-2:] == ["the", "end"]


PARTS = "< > </ <a <p> </p> = ' \" <!-- --> <script </script <template> </template> / &lt; &gt; ab"


@given(
    parts=st.lists(st.sampled_from([*PARTS.split(), " ", "&#32", "&#2001", "3"]), max_size=25),
    size=st.integers(1, 9),
)
def test_chunks_and_visible_text_give_the_tokens_of_the_whole(parts, size):
    text = "".join(parts)
    ((_, whole),) = LANGUAGE_TOKENIZER.runs(Texts.one(text), offsets=True)
    chunked, visible = streamed(text, size), LANGUAGE_TOKENIZER.tokenize(visible_text(text))
    assert whole.keys.tolist() == chunked.keys.tolist() == visible.keys.tolist()
    assert whole.start.tolist() == chunked.start.tolist() == offsets_in(text, visible.start)


def test_numeric_references_are_read_as_in_a_browser():
    split = Tokenizer("char", keep_case=True, keep_punctuation=True, strip_noise=True).split
    numbers = [0, 65, *range(128, 160), 0xD800, 0x4E2D, 0x1F600, 0x110000, 2**64 + 65]
    forms = "&#{};", "&#{}", "&#x{:x};", "&#X{:X}", "&#{:050};"
    for text in [f"y{form.format(n)}z" for n in numbers for form in forms] + ["&#;&#x;&#xz"]:
        assert split(text) == split(html.unescape(text)), text
    assert words("c&#156;ur") == words("cœur")


def test_every_interface_reads_the_visible_text():
    model = deciban.load("languages")
    script = f"<script>{CODE * 4000}</script>"
    page = f"<html>{script}<p>{GERMAN}</p>{script}"
    expected = pytest.approx(model.classify(GERMAN).naive_probability)
    stream = model.stream()
    for first in range(0, len(page), 5000):
        stream.feed(page[first : first + 5000])
    for verdict in (model.classify(page), stream.finish(), model.explain(page).verdict):
        assert (verdict.label, verdict.naive_probability) == ("de", expected)
    assert stream.decision.label == "de"
    assert list(model.predict(Texts.from_lines(page.encode()))) == ["de"]
    found = model.segment(f"{page}<p>{FRENCH}</p>")
    assert [(span.end, span.label) for span in found] == [
        (len(page), "de"),
        (len(page) + len(FRENCH) + 7, "fr"),
    ]


def test_training_learns_nothing_from_markup():
    texts = [f"{text} {'ab' * n}" for n in range(6) for text in (GERMAN, FRENCH)]

    def fitted(hidden):
        pages = [f"<html><script>{hidden}</script><p>{text}</p>" for text in texts]
        classifier = deciban.TextClassifier(tokenizer=Tokenizer(strip_noise=True))
        return classifier.fit(pages, ["de", "fr"] * 6).predict_proba([ENGLISH, "kalt", "ici"])

    np.testing.assert_allclose(fitted(ENGLISH * 500), fitted(""))


def test_memory_does_not_grow_with_a_script():
    stream, chunk = TokenStream(LANGUAGE_TOKENIZER), CODE * (PIECE // len(CODE))
    list(stream.feed("<html><script>" + chunk))
    tracemalloc.start()
    n_tokens = sum(len(tokens) for _ in range(100) for tokens in stream.feed(chunk))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert n_tokens == 0
    assert peak < 40 * PIECE
