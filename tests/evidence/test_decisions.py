import numpy as np
import pytest

from deciban import evidence as ev


def test_the_three_rules_meet_where_they_should():
    logs = np.random.default_rng(0).normal(size=(200, 4))
    prior = np.array([0.7, 0.1, 0.1, 0.1])
    most_probable = ev.maximum_a_posteriori(logs, prior)
    posterior = np.exp(ev.normalize_log(logs + np.log(prior)))
    assert np.array_equal(most_probable, ev.minimum_risk(posterior, 1 - np.eye(4)))
    assert np.array_equal(ev.maximum_a_posteriori(logs, [0.25] * 4), ev.maximum_likelihood(logs))
    assert np.mean(most_probable == 0) > 2 * np.mean(ev.maximum_likelihood(logs) == 0)


def test_abstention_is_a_threshold_on_the_best_class():
    posterior = np.random.default_rng(0).dirichlet([0.3] * 3, size=500)
    expected = np.where(posterior.max(axis=1) >= 0.8, posterior.argmax(axis=1), 3)
    assert np.array_equal(ev.minimum_risk(posterior, ev.abstention_costs(3, 0.2)), expected)


def test_expected_costs():
    assert ev.expected_costs([0.25, 0.75], [[0, 8, 1], [4, 0, 1]]).tolist() == [3, 2, 1]


@pytest.mark.parametrize(
    ("probabilities", "costs", "message"),
    [
        ([0.5, 0.5], np.ones((3, 2)), "a row for each of the 2 classes"),
        ([0.5, 0.4], np.ones((2, 2)), "sum of probabilities is 0.9"),
        ([0.5, 0.5], [[0, np.nan], [1, 0]], r"costs\[0, 1\] is nan"),
    ],
)
def test_errors(probabilities, costs, message):
    with pytest.raises(ValueError, match=message):
        ev.minimum_risk(probabilities, costs)
