"""The examples of Kochanski, and of Kovalenko and Srihari."""

import numpy as np
import pytest
from scipy import stats

from deciban import evidence as ev

NINE = [3, 4, 2, 1 / 4, 2, 2, 1 / 3, 6, 2]


def test_probability_as_odds():
    assert ev.probability_to_odds([0.1, 0.9]) == pytest.approx([1 / 9, 9])


def test_rare_disease():
    assert ev.score([100], prior=ev.odds_to_probability(1e-6)).odds == pytest.approx(1e-4)


def test_newspaper():
    first = ev.score([0.30 / 0.05], prior=ev.odds_to_probability(19))
    assert first.odds == pytest.approx(114)
    assert ev.score([0.30 / 0.05], prior=first.probability).odds == pytest.approx(684)
    assert ev.score([6, 6], prior=0.95).odds == pytest.approx(684)


def test_height_measured_on_two_days():
    assert ev.score([5, 1]).odds == pytest.approx(5)
    assert ev.score([5, 5]).odds == pytest.approx(25)
    assert ev.score([5, 5], discount=ev.Equicorrelated(rho=1)).odds == pytest.approx(5)


@pytest.mark.parametrize(("clear", "crosses"), [(0.9989, False), (0.999, False), (0.9991, True)])
def test_crossing_the_street(clear, crosses):
    assert ev.minimum_risk(clear, [[0, 999], [1, 0]]) == crosses


def test_speech_frames():
    assert ev.score([1e-20], discount=ev.Root(10)).odds == pytest.approx(1e-2)


def test_the_prior_is_never_rooted():
    assert ev.score([1e-20], prior=0.9, discount=ev.Root(10)).odds == pytest.approx(9e-2)


def test_one_feature_or_nine_look_alike_to_naive_bayes():
    assert ev.score([96]).probability == pytest.approx(96 / 97)
    assert ev.score(NINE).probability == pytest.approx(96 / 97)


def test_a_threshold_trusts_the_nine_more():
    # The paper prints these two the wrong way round.
    threshold = ev.Threshold(20)
    assert ev.score([96], discount=threshold).probability == pytest.approx(0.5568, abs=5e-5)
    assert ev.score(NINE, discount=threshold).probability == pytest.approx(0.8863, abs=5e-5)


@pytest.mark.parametrize("source", [stats.norm(50, 5), stats.uniform(0, 100)])
def test_figure_1(source):
    rng = np.random.default_rng(1)
    widths = []
    for n in range(5, 126, 5):
        logs = source.rvs(n, random_state=rng)
        naive = ev.score_log(logs).log_odds
        discounted = ev.score_log(logs, discount=ev.Threshold(100)).log_odds
        interval = ev.confidence_interval(logs)
        assert naive == pytest.approx(logs.sum())
        assert discounted == pytest.approx(naive * min(1, n / 100))
        assert interval.low < naive < interval.high
        widths.append((interval.high - interval.low) / n)
    assert widths[-1] == pytest.approx(2 * 1.98 * source.std() / np.sqrt(125), rel=0.2)
    assert widths[0] > 2 * widths[-1]
