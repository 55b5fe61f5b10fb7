import numpy as np
import pytest
from scipy import special

from deciban import evidence as ev

DISCOUNTS = [None, ev.Normalize(), ev.Threshold(5), ev.Logarithmic(2), ev.PowerLaw(0.9, 0.6)]


def test_equation_3_by_hand():
    result = ev.score([4, 9], prior=0.2, weights=[1, 2], discount=ev.Threshold(4))
    assert result.odds == pytest.approx(0.25 * (4 * 81) ** (2 / 4))
    assert result.decibans == pytest.approx(10 * np.log10(4.5))
    assert (result.n, result.total_weight, result.discount_factor) == (2, 3, 0.5)


@pytest.mark.parametrize("discount", DISCOUNTS, ids=repr)
def test_no_evidence_returns_the_prior(discount):
    assert ev.score([], 0.3, discount=discount).probability == pytest.approx(0.3)
    assert ev.score([0, np.inf], 0.3, [0, 0], discount).probability == pytest.approx(0.3)
    for nothing in ([], np.empty((0, 3))):
        result = ev.score(nothing, [0.2, 0.3, 0.5], discount=discount)
        assert result.probability == pytest.approx([0.2, 0.3, 0.5])
    assert ev.score(np.empty((0, 4)), discount=discount).probability == pytest.approx([0.25] * 4)


@pytest.mark.parametrize("discount", DISCOUNTS, ids=repr)
def test_two_columns_equal_their_ratios(discount):
    likelihoods, weights = np.random.default_rng(0).random((2, 8, 2))
    columns = ev.score(likelihoods, [0.7, 0.3], weights[:, 0], discount)
    ratios = ev.score(likelihoods[:, 1] / likelihoods[:, 0], 0.3, weights[:, 0], discount)
    assert columns.log_odds == pytest.approx([-ratios.log_odds, ratios.log_odds])


def test_many_classes():
    logs = np.random.default_rng(0).normal(size=(30, 4))
    prior = [0.1, 0.2, 0.3, 0.4]
    expected = special.softmax(np.log(prior) + logs.sum(axis=0) / 3)
    assert ev.score_log(logs, prior, discount=ev.Root(3)).probability == pytest.approx(expected)


def test_extreme_values():
    with np.errstate(all="raise"):
        assert ev.score([1e300] * 50 + [1e-300] * 50 + [3]).odds == pytest.approx(3)
        assert ev.score([1e300] * 10).decibans == pytest.approx(30_000)
        assert ev.score([1e300], prior=1e-300).odds == pytest.approx(1)
        assert ev.score([[1e-300, 2e-300]] * 2).odds == pytest.approx([1 / 4, 4])
        for weight in (1e-300, 1e300):
            assert ev.score([2, 3], 0.5, [weight] * 2, ev.Normalize()).odds == pytest.approx(6)


def test_certainties():
    assert ev.score([0, 1e300]).probability == 0
    assert ev.score([1e-300], prior=1).probability == 1
    assert ev.score([0, np.inf], weights=[0, 1]).probability == 1
    assert ev.score([[0, 1, 3]]).probability == pytest.approx([0, 0.25, 0.75])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weights": [1, -2]}, r"weights\[1\] is -2"),
        ({"weights": [np.nan, 1]}, r"weights\[0\] is nan"),
        ({"weights": [1, 1, 1]}, "weights has length 3 but there are 2 ratios"),
        ({"ratios": [1, np.nan]}, r"ratios\[1\] is nan"),
        ({"ratios": [-3]}, r"ratios\[0\] is -3"),
        ({"ratios": [[1, 2], [3]]}, "rows of equal length"),
        ({"ratios": [[1], [3]]}, r"shape \(2, 1\)"),
        ({"prior": 1.5}, "prior is 1.5"),
        ({"prior": -0.1}, "prior is -0.1"),
        ({"prior": np.nan}, "prior is nan"),
        ({"prior": [0.5, 0.5]}, "one probability for a vector"),
        ({"ratios": [[1, 2, 3]], "prior": 0.2}, "each of the 3 classes"),
        ({"ratios": [[1, 2]], "prior": [0.5, 0.2]}, "sum of prior is 0.7"),
        ({"ratios": [0, 2, np.inf]}, "contradictory certainties: by item 2"),
        ({"ratios": [0], "prior": 1}, "contradictory certainties"),
        ({"ratios": [np.inf], "prior": 0}, "contradictory certainties"),
        ({"ratios": [[0, 1], [1, 0]]}, "contradictory certainties"),
    ],
)
def test_errors_name_the_value(arguments, message):
    with pytest.raises(ValueError, match=message):
        ev.score(**{"ratios": [2, 3], **arguments})


@pytest.mark.parametrize("discount", DISCOUNTS, ids=repr)
@pytest.mark.parametrize("shape", [(60,), (60, 3)])
def test_sequential_updates_agree_with_scoring_each_prefix(discount, shape):
    rng = np.random.default_rng(3)
    logs, weights = rng.normal(size=shape), rng.random(60) * 2
    logs.reshape(60, -1)[:, -1] += 2
    prefixes = [ev.score_log(logs[:n], 0.5, weights[:n], discount).log_odds for n in range(1, 61)]
    running = ev.running_log_odds(logs, 0.5, weights, discount)
    np.testing.assert_allclose(running, prefixes)
    first = np.flatnonzero(running.reshape(60, -1)[:, -1] >= np.log(99))[0]
    for cuts in ([], [0, 1, 1, 7], range(60)):
        test = ev.SequentialTest(discount=discount)
        for part in np.split(np.arange(60), cuts):
            test.update_log(logs[part], weights[part])
        assert np.array_equal(test.score.log_odds, running[-1])
        assert (test.decision, test.stopped_after) == (1 if len(shape) == 1 else 2, first + 1)


def test_a_decision_stands_and_a_refused_update_changes_nothing():
    test = ev.SequentialTest().update(0.001).update(1e9)
    with pytest.raises(ValueError, match="contradictory"):
        test.update([0, np.inf])
    with pytest.raises(ValueError, match="earlier ones"):
        test.update([[1, 2]])
    assert (test.decision, test.stopped_after, test.score.n) == (0, 1, 2)
    assert test.score.odds == pytest.approx(1e6)
