import subprocess
import sys

import numpy as np
import pytest
from scipy import special

from deciban import evidence as ev

UNITS = {"probability": 0.8, "odds": 4.0, "log_odds": np.log(4), "decibans": 10 * np.log10(4)}


@pytest.mark.parametrize(("source", "target"), [(a, b) for a in UNITS for b in UNITS if a != b])
def test_every_unit_converts_to_every_other(source, target):
    convert = getattr(ev, f"{source}_to_{target}")
    assert type(convert(UNITS[source])) is float
    assert convert(np.full((2, 3), UNITS[source])) == pytest.approx(np.full((2, 3), UNITS[target]))
    with pytest.raises(ValueError, match=r"\[1\] is nan"):
        convert([UNITS[source], np.nan])


def test_extremes_keep_their_digits():
    odds = 10.0 ** np.arange(-300, 301, 25)
    with np.errstate(all="raise"):
        decibans = ev.odds_to_decibans(odds)
        restored, probability = ev.decibans_to_odds(decibans), ev.decibans_to_probability(decibans)
    np.testing.assert_allclose(decibans, np.arange(-3000, 3001, 250), atol=1e-9)
    np.testing.assert_allclose(restored, odds, rtol=1e-12)
    np.testing.assert_allclose(probability, special.expit(np.log(odds)), rtol=1e-12)


def test_certainty():
    assert ev.probability_to_decibans([0, 1]).tolist() == [-np.inf, np.inf]
    assert ev.log_odds_to_probability([-np.inf, -1e300, 1e300, np.inf]).tolist() == [0, 0, 1, 1]


def test_normalising_agrees_with_scipy():
    scores = np.random.default_rng(0).normal(scale=300, size=(4, 5, 6))
    scores[0, 0, :3] = -np.inf
    expected = special.log_softmax(scores, axis=-1)
    np.testing.assert_allclose(ev.normalize_log(scores), expected, atol=1e-12)


@pytest.mark.parametrize("scale", [0, 1, 30, 1e4, 1e300])
def test_each_class_against_the_rest(scale):
    scores = np.random.default_rng(0).normal(size=(20, 5)) * scale
    rest = np.column_stack([special.logsumexp(np.delete(scores, c, 1), axis=1) for c in range(5)])
    np.testing.assert_allclose(ev.log_odds_against_rest(scores), scores - rest, atol=1e-12)


@pytest.mark.parametrize("scores", [[3, -np.inf, -np.inf], [np.inf, 3, -np.inf]])
def test_a_certain_class(scores):
    assert ev.log_odds_against_rest(scores).tolist() == [np.inf, -np.inf, -np.inf]
    assert np.exp(ev.normalize_log(scores)).tolist() == [1, 0, 0]


def test_one_class_and_no_rows():
    assert ev.log_odds_against_rest([2.0]).tolist() == [np.inf]
    assert ev.log_odds_against_rest(np.empty((0, 3))).shape == (0, 3)


@pytest.mark.parametrize("scores", [[-np.inf, -np.inf], [np.inf, np.inf, 0]])
def test_contradictions(scores):
    with pytest.raises(ValueError, match="contradictory certainties"):
        ev.normalize_log(scores)


def test_importing_needs_only_numpy():
    code = "import sys, deciban.evidence; print(*{m.split('.')[0] for m in sys.modules})"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "numpy" in loaded
    assert not {"scipy", "sklearn", "numba", "pandas"} & set(loaded)
