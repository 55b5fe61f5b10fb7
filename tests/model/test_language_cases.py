"""The bundled model on inputs that trip other identifiers. The cases are model-labelled."""

import json
from pathlib import Path

import numpy as np
import pytest

import deciban
from deciban.training import LANGUAGE_TOKENIZER, Counts, add_languages

ROOT = Path(__file__).parents[2]
with (ROOT / "tests/model/language_cases.jsonl").open(encoding="utf-8") as file:
    CASES = [json.loads(line) for line in file]


@pytest.fixture(scope="module")
def model():
    return deciban.load("languages")


@pytest.mark.parametrize("kind", sorted({case["kind"] for case in CASES}))
def test_each_kind_of_awkward_input(kind):
    cases = [case for case in CASES if case["kind"] == kind]
    answers = {case["text"]: deciban.detect(case["text"]).label for case in cases}
    wrong = [case for case in cases if answers[case["text"]] not in case["expect"]]
    assert not wrong, answers


def test_the_model_keeps_to_its_size_and_leaves_room_for_more_languages(model):
    assert 200 <= len(model.classes) <= 245
    assert (ROOT / "models" / "languages.deciban").stat().st_size <= 79_500_000


def test_the_model_card_lists_every_language(model):
    card = (ROOT / "models" / "README.md").read_text(encoding="utf-8")
    assert [tag for tag in model.classes if f"`{tag}`" not in card] == []
    assert list(model.about["names"]) == model.classes.tolist()


def test_most_keyboard_mashing_has_no_language(model):
    random = np.random.default_rng(0)
    keys = list("asdfghjkl")
    texts = [" ".join(map("".join, random.choice(keys, (4, 8)))) for _ in range(200)]
    assert (model.predict(texts) == "und").mean() > 0.85


@pytest.mark.parametrize("text", ["ᠮᠣᠩᠭᠣᠯ ᠪᠢᠴᠢᠭ", "ܠܫܢܐ ܣܘܪܝܝܐ", "ꆈꌠꉙ", "ᚠᚢᚦᚨᚱ", "ꦲꦏ꧀ꦱꦫ"])
def test_a_script_that_no_language_uses_has_no_language(text):
    assert deciban.detect(text).label == "und"


@pytest.mark.parametrize("text", ["Der Zug hat heute leider Verspätung.", "Доброе утро", "谢谢"])
def test_a_language_that_was_ruled_out_is_not_given_to_another(model, text):
    assert model.restrict(["en"]).classify(text).label == "und"


@pytest.mark.parametrize(
    ("text", "tag"), [("hello", "en"), ("hola", "es"), ("merci", "fr"), ("danke", "de")]
)
def test_a_greeting_goes_to_the_widely_written_language(text, tag):
    assert deciban.detect(text).label == tag


def test_an_added_language_wins_its_own_text_and_leaves_its_neighbour_alone(model):
    scots = (
        "The bairns are awa tae the schuil and the hoose is gey quate the day. "
        "Ah dinnae ken whaur the auld wife pit the siller, but she wisnae gaun tae tell us. "
        "It is a braw nicht, and we are aw gaun doon tae the watter wi oor freends."
    )
    larger = add_languages(model, Counts(LANGUAGE_TOKENIZER).update([scots], ["sco"]))
    texts = ["Ah dinnae ken whaur the bairns are", "The children are at school and it is quiet"]
    assert larger.predict(texts).tolist() == ["sco", "en"]
