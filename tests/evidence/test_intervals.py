"""Intervals, and the estimate of dependence that widens them."""

import numpy as np
import pytest
from scipy import signal, special, stats

from deciban import evidence as ev


def ar1(rng, rho, size):
    return signal.lfilter([1], [1, -rho], rng.normal(size=size + 100))[100:]


def covers(interval, value):
    return interval.low <= value <= interval.high


@pytest.mark.parametrize("n", [2, 9, 200])
@pytest.mark.parametrize("level", [0.5, 0.95, 0.999])
def test_agreement_with_scipy(n, level):
    logs = np.random.default_rng(n).normal(0.1, 0.3, n)
    expected = np.log(1 / 4) + n * np.array(stats.ttest_1samp(logs, 0).confidence_interval(level))
    for interval in (
        ev.confidence_interval(logs, 0.2, level),
        ev.credible_interval(logs, 0.2, level),
        ev.dependent_interval(logs, np.log(1 / 4) + logs.sum(), level, k=1),
    ):
        assert [interval.low, interval.high] == pytest.approx(expected)
        assert interval.probability_bounds == pytest.approx(special.expit(expected))


def test_normal_gamma_by_hand():
    # Mean 2 and squared deviations 2, so kappa = 5, mu = 8/5, alpha = 3.5, beta = 3 + 1 + 0.6.
    interval = ev.credible_interval([1, 2, 3], mu0=1, kappa0=2, alpha0=2, beta0=3)
    expected = stats.t(7, 8 / 5, np.sqrt(4.6 / (3.5 * 5))).interval(0.95)
    assert [interval.low / 3, interval.high / 3] == pytest.approx(expected)


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_confidence_intervals_cover(level):
    samples = np.random.default_rng(0).normal(0.5, 2, size=(3000, 6))
    hits = [covers(ev.confidence_interval(logs, level=level), 3) for logs in samples]
    assert np.mean(hits) == pytest.approx(level, abs=0.015)


def test_credible_intervals_cover_under_their_prior():
    rng = np.random.default_rng(0)
    hits = []
    for sigma in rng.gamma(3, 1 / 2, size=3000) ** -0.5:
        mean = rng.normal(1, sigma / 2)
        logs = rng.normal(mean, sigma, 3)
        hits.append(
            covers(ev.credible_interval(logs, mu0=1, kappa0=4, alpha0=3, beta0=2), 3 * mean)
        )
    assert np.mean(hits) == pytest.approx(0.95, abs=0.015)


@pytest.mark.parametrize("rho", [0, 0.5, 0.8])
def test_dependent_intervals_cover_correlated_items(rho):
    rng = np.random.default_rng(0)
    samples = [ar1(rng, rho, 500) for _ in range(1000)]
    hits = [covers(ev.dependent_interval(shares, shares.sum()), 0) for shares in samples]
    assert np.mean(hits) == pytest.approx(0.95, abs=0.02)
    if rho:
        assert np.mean([covers(ev.confidence_interval(s), 0) for s in samples]) < 0.8


@pytest.mark.parametrize(("n", "coverage"), [(10, 0.84), (30, 0.92), (100, 0.94)])
def test_dependent_intervals_cover_short_series(n, coverage):
    samples = ar1(np.random.default_rng(0), 0.8, 1500 * n).reshape(-1, n)
    hits = [covers(ev.dependent_interval(shares, shares.sum()), 0) for shares in samples]
    assert np.mean(hits) == pytest.approx(coverage, abs=0.025)


def test_dependent_interval_by_hand():
    """Neighbours correlate by 1/8, which is corrected to 5/16, so k is 21/11."""
    interval = ev.dependent_interval([1, 1, -1, -1] * 2, 3.0)
    k = 21 / 11
    assert interval.effective_count == pytest.approx(8 / k)
    assert interval.high == pytest.approx(
        3 + stats.t.ppf(0.975, 8 / k - 1) * (64 * k / (8 - k)) ** 0.5
    )


def test_too_little_evidence():
    assert ev.confidence_interval([2.0]).probability_bounds == (0, 1)
    assert ev.confidence_interval([], prior=0.3).probability_bounds == pytest.approx((0.3, 0.3))
    assert ev.confidence_interval([2.0], prior=1).probability_bounds == (1, 1)
    repeated = ev.dependent_interval([0.1] * 40, 4.0)
    assert (repeated.low, repeated.high, repeated.effective_count) == (-np.inf, np.inf, 1)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_scale_does_not_matter(scale):
    shares = ar1(np.random.default_rng(0), 0.5, 100)
    expected = ev.dependent_interval(shares, 0).high
    assert ev.dependent_interval(shares * scale, 0).high / scale == pytest.approx(expected)


@pytest.mark.parametrize("k", [1, 2, 3, 10, 25])
@pytest.mark.parametrize("seed", range(5))
def test_k_of_repeated_frames(k, seed):
    frames = np.repeat(np.random.default_rng(seed).normal(size=2000), k)
    assert ev.dependence(frames) == pytest.approx(k, rel=0.2)
    assert ev.effective_count(frames) == pytest.approx(2000, rel=0.2)


@pytest.mark.parametrize("rho", [0.2, 0.5, 0.8, 0.9])
@pytest.mark.parametrize("seed", range(5))
def test_k_of_ar1_frames(rho, seed):
    frames = ar1(np.random.default_rng(seed), rho, 20_000)
    assert ev.dependence(frames) == pytest.approx((1 + rho) / (1 - rho), rel=0.2)


@pytest.mark.parametrize("rho", [0, 0.5, 0.98])
def test_k_of_a_long_series(rho):
    frames = ar1(np.random.default_rng(0), rho, 500_001)
    assert ev.dependence(frames) == pytest.approx((1 + rho) / (1 - rho), rel=0.1)


def test_k_of_frames_with_several_features():
    frames = np.random.default_rng(0).normal(size=(300, 12)) * np.arange(12)
    assert ev.dependence(np.repeat(frames, 6, axis=0)) == pytest.approx(6, rel=0.2)


def test_k_at_the_edges():
    assert [ev.dependence(s) for s in ([], [3], [1, -1] * 20, [0] * 7)] == [1, 1, 1, 7]
    assert ev.effective_count([]) == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ev.confidence_interval([1, 2], level=95), "level is 95"),
        (lambda: ev.confidence_interval([1, np.inf]), r"log_ratios\[1\] is inf"),
        (lambda: ev.confidence_interval([[1, 2]]), "one number per item"),
        (lambda: ev.credible_interval([1, 2], kappa0=-1), "kappa0 is -1"),
        (lambda: ev.dependent_interval([1, 2], 3, k=0), "k is 0"),
        (lambda: ev.dependence([1, np.nan]), r"series\[1\] is nan"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call()
