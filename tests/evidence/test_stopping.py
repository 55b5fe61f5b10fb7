import numpy as np
import pytest

from deciban import evidence as ev


def simulate(rule, n_classes, truths, shift, steps=250):
    """Each step is a unit Gaussian per class, shifted for the true one. Return the decisions."""
    rng = np.random.default_rng(0)
    decisions = []
    for truth in truths:
        test = ev.SequentialTest(rule=rule)
        while not test.decided:
            observations = rng.normal(size=(steps, n_classes))
            observations[:, truth] += shift
            test.update_log(shift * observations)
        decisions.append(test.decision)
    return np.array(decisions)


@pytest.mark.parametrize("n_classes", [2, 50])
def test_the_error_rate_holds(n_classes):
    truths = np.arange(2000) % n_classes
    errors = np.mean(simulate(ev.StoppingRule(0.05), n_classes, truths, 0.5, 60) != truths)
    assert 0.02 < errors <= 0.05


def test_two_error_rates_hold():
    rule = ev.StoppingRule((0.02, 0.2))
    assert np.exp(rule.boundaries) == pytest.approx([0.98 / 0.2, 0.8 / 0.02])
    for truth, rate in enumerate([0.02, 0.2]):
        errors = np.mean(simulate(rule, 2, [truth] * 2000, 0.5, 60) != truth)
        assert rate / 3 < errors <= rate


def test_the_leader_must_beat_the_rest_together():
    rule = ev.StoppingRule(0.01)
    assert rule.first_stop(np.log([[200] + [1] * 49, [4851] + [1] * 49])) == 1


def test_explicit_boundary():
    rule = ev.StoppingRule(boundary=3)
    assert rule.boundary == 3
    assert rule.first_stop([1, -2.9, -3, 9]) == 2
    assert rule.first_stop([1, 2]) is None
    assert rule.first_stop(np.empty((0, 5))) is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"error": 0}, "error is 0"),
        ({"error": 0.99}, "error is 0.99"),
        ({"error": (0.1, 0.1, 0.1)}, "one rate, or a pair"),
        ({"boundary": -1}, "boundary is -1"),
        ({"error": 0.1, "boundary": 2}, "only one"),
    ],
)
def test_bad_rules(arguments, message):
    with pytest.raises(ValueError, match=message):
        ev.StoppingRule(**arguments)


def test_two_rates_need_two_classes():
    with pytest.raises(ValueError, match="there are 3"):
        ev.StoppingRule((0.1, 0.2)).first_stop([[0, 1, 2]])
