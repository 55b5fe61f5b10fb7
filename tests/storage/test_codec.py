"""The schema names the format, and migrations convert plain parts."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

import deciban
from deciban.evidence import Root
from deciban.storage import container, migrations
from deciban.storage.codec import Codec
from deciban.storage.schema import SCHEMA, Part
from deciban.training import Counts, compile_model

MODEL = compile_model(Counts().update(["win cash", "lunch?"], ["spam", "ham"]), discount=Root(2))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file"


def test_renaming_a_class_and_its_attribute_changes_no_byte(path, monkeypatch):
    @dataclass
    class Renamed:
        degree: float

    Codec("root", root=Root).save(Root(3), path)
    before = path.read_bytes()
    monkeypatch.setitem(SCHEMA, "root", {"k": "degree"})
    codec = Codec("root", root=Renamed)
    assert codec.load(path)[0] == Renamed(3)
    codec.save(Renamed(3.0), path)
    assert path.read_bytes() == before


def test_a_step_converts_its_part_at_any_depth_but_not_in_notes(path, monkeypatch):
    about = {"root": {"k": 2}, "note": [{"array": "prior_weights"}]}
    replace(MODEL.with_discount(Root(2) * Root(3)), about=about).save(path)
    monkeypatch.setattr(migrations, "FORMAT_VERSION", container.FORMAT_VERSION + 1)
    steps = {"root": lambda fields: Part("root", {"k": fields["k"] * 10})}
    monkeypatch.setitem(migrations._STEPS, container.FORMAT_VERSION, steps)
    loaded = deciban.load(path)
    assert loaded.discounts == (Root(20) * Root(30),)
    assert loaded.about == about


def test_code_is_not_saved(path):
    def halve(n, total_weight):
        return 0.5

    with pytest.raises(ValueError, match=r"halve.*cannot be stored"):
        MODEL.with_discount(Root(2) * halve).save(path)
    assert not path.exists()


@pytest.mark.parametrize(
    "discount",
    [
        None,
        {},
        {"custom": {"function": "print"}},
        {"root": {}},
        {"root": {"k": 1, "extra": 2}},
        {"root": {"k": None}},
        {"root": {"k": True}},
        {"root": {"k": 10**400}},
        {"root": {"k": 1e-300}},
        {"product": {"factors": "ab"}},
        {"product": {"factors": [1]}},
    ],
)
def test_a_damaged_discount_is_refused(path, discount):
    MODEL.save(path)
    settings, arrays, *_ = container.read_container(path, "model")
    settings["model"]["discounts"] = [discount]
    container.write_container(path, "model", settings, arrays)
    with pytest.raises(deciban.ModelFileError, match="damaged"):
        deciban.load(path)


@pytest.mark.parametrize("weight", [1, 0.1, 300, 2.0**40])
def test_counts_come_back_exactly(path, weight):
    counts = Counts().update(["a a b", "b", ""], [1, 2, 3], [weight, 1, 1])
    counts.save(path)
    assert Counts.load(path) == counts
    np.testing.assert_array_equal(Counts.load(path).n_texts, [weight, 1, 1])
