import unicodedata
from dataclasses import replace

import numpy as np
import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

from deciban.text import Texts, Tokenizer, Tokens, TokenStream
from deciban.text.keys import MAX_TOKEN
from deciban.text.scanning.scanner import PIECE
from deciban.training import LANGUAGE_TOKENIZER

words = LANGUAGE_TOKENIZER.split

LETTERS = "abeiIİıoßẞſéÅåǰệếơưαΆάΐᾳςΣЖйёєऩक़ोொொ한각あがガｶﾞ中กำ้Ｆﬁ𝐀"
MARKS = "\u0301\u0323\u0302\u0308\u0331\u031b\u093c\u094d\u0bbe\u3099\u1161\u11a8"
# Folding makes a letter of the iota under ᾳ, and a further mark may land on either side of it.
prose = st.text(LETTERS.replace("ᾳ", "") + MARKS + "  .,'", max_size=30)
FRAGMENTS = [
    *[
        "ab",
        "cé",
        "中",
        "あ",
        "1",
        "42",
        ".",
        ",",
        "@",
        ":",
        "/",
        "<",
        ">",
        "=",
        "&",
        ";",
        "#",
        "-",
        "\n",
        "́",
        "\xad",
    ],
    *[" ", " ", "<p>", "<a href='x y'>", "<!--", "-->", "<script>", "</script>", "&amp;", "&#233;"],
    *["&lt;", "http://", "www.", ".com", "aaa", "\x1b[0m", "ﬁ", "😀"],
]
messy = st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join)


def spans(tokens):
    return list(zip(tokens.keys.tolist(), tokens.start.tolist(), tokens.end.tolist(), strict=True))


def streamed(tokenizer, chunks):
    stream = TokenStream(tokenizer)
    runs = [run for chunk in chunks for run in stream.feed(chunk)]
    return Tokens.joined([*runs, stream.pending()])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Straße STRASSE", ["strasse", "strasse"]),
        ("ışık IŞIK İŞİK", ["işik"] * 3),
        ("Ｆｕｌｌ 𝐰𝐢𝐝𝐭𝐡 ﬁn Ⓐb", ["full", "width", "fin", "ab"]),
        ("co\u00adop\u200ber\u2060ate\ufeff", ["cooperate"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("東京タワーへgo", ["東", "京", "タ", "ワ", "ー", "へ", "go"]),
        ("น้ำดี", ["น้ํ", "า", "ดี"]),
        ("Acme™ 3 ½ x", ["acme", "x"]),
        ("l'eau oʻzbek", ["l", "eau", "o", "zbek"]),
        ("كَتَبَ", ["كتب"]),
        ("sooooo zzzzzz good", ["so", "good"]),
        ("\u0301 😀\u0301 \0\ud800", []),
        ("a" * MAX_TOKEN + "b " + "ab" * MAX_TOKEN, ["ab"]),
    ],
)
def test_words_are_normalised(text, expected):
    assert words(text) == expected


@pytest.mark.parametrize(
    "noise",
    [
        "https://example.com/a-b?c=d#e",
        "HTTP://EXAMPLE.COM",
        "www.example.museum",
        "example.com/some/page",
        "news.example.co.uk",
        "first.last+tag@mail.example.org",
        "@some_body",
        '<a href="/x" title="two words">',
        "</p><br/><br />",
        "<!-- a <b> comment -->",
        "<script>if (a < b) run()</script>",
        "<STYLE media=all>p { color: red }</STYLE>",
        "&lt;b&gt;",
        "\x1b[1;31m",
        "12,345.6",
        "d41d8cd98f00b204e9800998ecf8427e",
        "Zm9v/YmFy+c2l4dHk/Zm91cg==",
        "550e8400-e29b-41d4-a716-446655440000",
    ],
)
def test_noise_is_not_evidence(noise):
    assert words(f"before {noise} after") == ["before", "after"]
    assert words(noise) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a < b and c > d", "a b and c d"),
        ("<<Bonjour à tous>>", "bonjour à tous"),
        ("use <script> with care", "use with care"),
        ("The end.Then more", "the end then more"),
        ("Hola…me voy...ya", "hola me voy ya"),
        ("e.g. at 5km: go", "e g at km go"),
        ("caf&eacute; caf&#233; caf&#xE9; R&D &bogus;", "café café café r d bogus"),
        ("看https://example.com/x很好", "看 很 好"),
    ],
)
def test_text_that_only_resembles_noise_is_kept(text, expected):
    assert words(text) == expected.split()


@given(prose)
def test_normal_form_makes_no_difference(text):
    forms = [unicodedata.normalize(form, text) for form in ("NFC", "NFD", "NFKC", "NFKD")]
    assert [words(form) for form in forms] == [words(text)] * 4


@given(st.text(LETTERS + " ", max_size=30))
def test_case_and_invisible_characters_make_no_difference(text):
    words = replace(LANGUAGE_TOKENIZER, repair_words=False).split  # "II" is a numeral
    assert words(text.upper()) == words(text.lower()) == words("\u200b".join(text)) == words(text)


@given(prose)
def test_normalising_agrees_with_unicodedata(text):
    tokenizer = Tokenizer(pretokenized=True, keep_case=True)
    assert tokenizer.split(["x" + text]) == [unicodedata.normalize("NFKC", "x" + text)]


def test_typography_makes_no_difference():
    split = Tokenizer(keep_punctuation=True).split
    assert split("“It’s late” – so…") == split('"It\'s late" - so...')


def test_offsets_index_the_callers_string():
    text = "😀 Cafe\u0301 <b>𝐛𝐢𝐠</b> &Eacute;t&eacute; ﬁ\u00adn"
    tokens = LANGUAGE_TOKENIZER.tokenize(text)
    found = [text[start:end] for _, start, end in spans(tokens)]
    assert found == ["Cafe\u0301", "𝐛𝐢𝐠", "&Eacute;t&eacute;", "ﬁ\u00adn"]


@pytest.mark.parametrize(
    ("tokenizer", "expected"),
    [
        (Tokenizer(keep_case=True), ["Hi", "R2"]),
        (Tokenizer(keep_digits=False), ["hi", "r"]),
        (Tokenizer(keep_punctuation=True), ["hi", ",", "r2", "!", "!"]),
        (Tokenizer(keep_spaces=True), ["hi", " ", " ", "r2"]),
        (Tokenizer("char"), [*"hi r2 "]),
        (Tokenizer("char", keep_punctuation=True), [*"hi, r2!!"]),
        (Tokenizer("char", (2, 2), keep_spaces=False), ["hi", "ir", "r2"]),
        (Tokenizer("char", (1, 3), conditioned=True), ["h", "hi", "hi ", "i r", " r2", "r2 "]),
        (Tokenizer(pattern=r"\S+", ngram_range=(2, 2)), ["hi, r2!!"]),
    ],
)
def test_options(tokenizer, expected):
    assert tokenizer.split("Hi,  R2!!") == expected


@pytest.mark.parametrize(("unit", "sizes"), [("word", (1, 3)), ("char", (2, 5))])
def test_ngrams_agree_with_scikit_learn(pages, unit, sizes):
    text = " ".join(pages["es"].split()) * 30  # several pieces long
    analyzer = CountVectorizer(analyzer=unit, ngram_range=sizes, token_pattern=r"\w+")
    ours = Tokenizer(unit, sizes, keep_punctuation=unit == "char").split(text)
    assert sorted(ours) == sorted(analyzer.build_analyzer()(text))


def test_a_pattern_keeps_offsets_in_a_long_text(pages):
    text, pattern = pages["en"] * 30, r"(?<=\s)the \w+"
    tokens = Tokenizer(pattern=pattern).tokenize(text)
    assert [span[1:] for span in spans(tokens)] == [m.span() for m in regex.finditer(pattern, text)]


@pytest.mark.parametrize(
    "tokenizer",
    [
        LANGUAGE_TOKENIZER,
        Tokenizer(ngram_range=(1, 3), keep_punctuation=True, keep_spaces=True),
        Tokenizer("char", (2, 3), strip_noise=True),
        Tokenizer("char", (1, 3), conditioned=True, keep_spaces=False),
        Tokenizer(pattern=r"\w+ ?"),
    ],
)
@given(text=messy, size=st.integers(1, 6))
def test_where_chunks_are_cut_makes_no_difference(tokenizer, text, size):
    ((_, whole),) = tokenizer.runs(Texts.one(text), offsets=True)
    chunks = [text[i : i + size] for i in range(0, len(text), size)]
    assert spans(streamed(tokenizer, chunks)) == spans(whole) == spans(tokenizer.tokenize(text))


def test_a_stream_holds_at_most_one_piece():
    stream = TokenStream(LANGUAGE_TOKENIZER)
    for chunk in ["<p><a href='", *["ab" * 10_000] * 20]:
        list(stream.feed(chunk))
    assert 400_012 - stream.settled <= PIECE


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"unit": "line"}, "'line'"),
        ({"ngram_range": (2, 1)}, r"\(2, 1\)"),
        ({"ngram_range": 3}, "got 3"),
        ({"pattern": "("}, "not a regular expression"),
        ({"pattern": "a", "unit": "char"}, "cannot be combined"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        Tokenizer(**options)


def test_token_lists_and_strings_are_not_confused():
    with pytest.raises(TypeError, match="pretokenized"):
        Tokenizer().split(["a", "b"])
    with pytest.raises(TypeError, match="list of tokens"):
        Tokenizer(pretokenized=True).split("a b")


def test_keys_never_change():
    """Saved models hold them."""
    keys = Tokenizer(ngram_range=(1, 2)).tokenize("día 中").keys
    assert keys.dtype == np.uint64
    assert [f"{key:x}" for key in keys.tolist()] == [
        "549699f532538a59",
        "fe116daad2fde775",
        "fa7c511154eb82e3",
    ]
