import random
from dataclasses import replace

import pytest

from deciban import TextClassifier
from deciban.text import Texts, Tokenizer, Tokens, TokenStream
from deciban.training import LANGUAGE_TOKENIZER

CASES = {
    # Look-alikes, inside words and as whole words beside those.
    "Vеrifу уоur ассоunt": "verify your account",
    "Вuy а сорy nоw": "buy a copy now",
    "FRЕЕ ΡRΙΖΕ": "free prize",
    "Cpoчнo oплaтитe c кapты": "срочно оплатите с карты",
    "купил iPhonе вчера с другом": "купил iphone вчера с другом",
    "καλo βιβλίo": "καλο βιβλίο",
    "Windowsом и iPadом": "windowsом и ipadом",
    # Orthographies that borrow letters.
    "æмæ чăваш çын": "ӕмӕ чӑваш ҫын",
    "гIала гlала г1ала гӀала": "гӏала гӏала гӏала гӏала",
    "Iван вiн": "іван він",
    "tamaziγt yεn": "tamaziɣt yɛn",
    # Stress, and marks that make letters.
    "Москва́ сто́лица большóй": "москва столица большой",
    "ќе ѓавол сѐ ѝ с́утра café": "ќе ѓавол сѐ ѝ с́утра café",
    # Faces and shortcodes.
    "ok :D ;-P xDDD XD :o T_T o_O ^o^ ok": "ok ok",
    "ja (´・ω・`) ¯\\_(ツ)_/¯ ( ͡° ͜ʖ ͡°) ヽ(°〇°)ﾉ ja": "ja ja",
    "EU:s I´m 20°C, l´eau": "eu s i m c l eau",
    "gut:thumbs_up::smile: so :wave:": "gut so",
    "Re:Fwd:hello": "re fwd hello",
    # Hashtags and numerals.
    "#ÇaVaÀParis #NASARocks #lower McDonald": "ça va à paris nasa rocks lower mcdonald",
    "Louis XIV, tomes I, II et VIII": "louis tomes et",
    "VI HAR MIX, I know": "vi har mix i know",
}


@pytest.mark.parametrize(("text", "expected"), CASES.items())
def test_words_are_repaired_alone_and_in_a_batch(text, expected):
    assert LANGUAGE_TOKENIZER.split(text) == expected.split()
    ((_, tokens),) = LANGUAGE_TOKENIZER.runs(Texts.of(["so", text]))
    assert list(tokens.spellings())[1:] == expected.split()


def test_nothing_is_repaired_unless_asked():
    tokenizer = replace(LANGUAGE_TOKENIZER, repair_words=False)
    assert tokenizer.split("tо XIV :D #AbCd а́") == ["tо", "xiv", "d", "abcd", "а́"]


def test_offsets_index_the_text_as_typed():
    text = "#JeSuis вода́ xD pаy"
    tokens = LANGUAGE_TOKENIZER.tokenize(text)
    found = [text[start:end] for start, end in zip(tokens.start, tokens.end, strict=True)]
    assert found == ["Je", "Suis", "вода́", "pаy"]


def test_case_is_kept_where_it_is_evidence():
    assert Tokenizer(keep_case=True, repair_words=True).split("Рау Вill") == ["Pay", "Bill"]


def test_chunks_agree_with_the_whole():
    draw = random.Random(0)
    text = " ".join(draw.choices(" ".join(CASES).split(), k=600))
    stream, whole = TokenStream(LANGUAGE_TOKENIZER), LANGUAGE_TOKENIZER.tokenize(text)
    parts = [part for i in range(0, len(text), 7) for part in stream.feed(text[i : i + 7])]
    joined = Tokens.joined([*parts, stream.pending()])
    assert list(joined.spellings()) == list(whole.spellings())
    assert joined.start.tolist() == whole.start.tolist()


def test_a_stream_holds_back_only_the_words_that_could_be_respelled():
    stream = TokenStream(Tokenizer(repair_words=True))
    parts = stream.feed("find the rest, a cop is")
    assert [word for own in parts for word in own.spellings()] == ["find", "the", "rest"]


@pytest.mark.parametrize("seed", range(3))
def test_words_let_go_early_are_never_respelled(seed):
    draw, tokenizer = random.Random(seed), Tokenizer(keep_case=True, repair_words=True)
    words = ["a", "cop", "сор", "the", "жук", "мaма", "fоg", "оo", "λογος", "ο", "12", "!", "字"]
    for _ in range(40):
        text = " ".join(draw.choices(words, [draw.random() ** 4 for _ in words], k=12))
        stream = TokenStream(tokenizer)
        parts = [*(own for char in text for own in stream.feed(char)), stream.pending()]
        assert [word for own in parts for word in own.spellings()] == tokenizer.split(text)


def test_a_trained_filter_sees_through_look_alikes():
    texts = ["claim your cash prize", "cash prize offer", "see you at lunch", "lunch at noon"]
    model = TextClassifier().fit(texts * 3, ["spam", "spam", "ham", "ham"] * 3)
    plain, disguised = model.predict_proba(["cash prize", "саsh рrizе"])
    assert plain.tolist() == disguised.tolist()


def test_capitals_and_katakana_look_like_names():
    ((_, tokens),) = LANGUAGE_TOKENIZER.runs(Texts.of(["ﬁx Émile", "by Ann の ナ"]))
    assert tokens.units.is_name.tolist() == [0, 1, 0, 1, 0, 1]
