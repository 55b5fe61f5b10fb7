import numpy as np
import pytest
from sklearn import metrics

from deciban import evidence as ev


def calibrated(size, n_classes):
    rng = np.random.default_rng(0)
    log_p = ev.normalize_log(rng.normal(scale=2, size=(size, n_classes)))
    return (log_p + rng.gumbel(size=log_p.shape)).argmax(axis=1), np.exp(log_p)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_log_loss(n_classes):
    labels, p = calibrated(300, n_classes)
    assert ev.log_loss(labels, p) == pytest.approx(metrics.log_loss(labels, p))
    assert ev.log_loss_of_scores(labels, np.log(p) + 7) == pytest.approx(ev.log_loss(labels, p))


def test_classes_may_be_missing_from_the_labels():
    assert ev.log_loss([2], [[0.25, 0.25, 0.5]]) == pytest.approx(np.log(2))
    assert ev.log_loss([False], [0.75]) == pytest.approx(np.log(4))
    assert ev.brier_score([2], [[0.25, 0.25, 0.5]]) == pytest.approx(3 / 8)
    assert ev.brier_score([0], [[0.25, 0.75]]) == ev.brier_score([0], [0.75]) == 9 / 16


def test_reliability_by_hand():
    p = [[0.9, 0.1], [0.1, 0.9], [0.6, 0.4], [0.0, 1.0]]
    curve = ev.reliability_curve([0, 0, 0, 1], p, bins=4)
    assert curve.confidence == pytest.approx([0.6, 2.8 / 3])
    assert curve.accuracy == pytest.approx([1, 2 / 3])
    assert curve.count.tolist() == [1, 3]
    assert curve.calibration_error == pytest.approx((0.4 + 0.8) / 4)


def test_probabilities_on_bin_edges_are_counted_in_their_own_bins():
    p = np.linspace(0, 1, 31)
    curve = ev.reliability_curve(np.ones(31), p)
    assert curve.count @ curve.confidence == pytest.approx(p.sum())


def test_calibration_error_tells_honest_from_overconfident():
    labels, p = calibrated(20_000, 5)
    assert ev.calibration_error(labels, p) < 0.015
    assert ev.calibration_error(labels, np.exp(ev.normalize_log(10 * np.log(p)))) > 0.2


def test_cllr_by_hand():
    expected = (np.log2(1 + 1 / 3) + (np.log2(1 + 1) + np.log2(1 + 1 / 7)) / 2) / 2
    assert ev.cllr([1, 0, 0], np.log([3, 1, 1 / 7])) == pytest.approx(expected)
    assert ev.cllr([1, 0], [-1e300, -np.inf]) == pytest.approx(1e300 / np.log(4))


def test_minimum_cllr_pools_the_cases_out_of_order():
    assert ev.minimum_cllr([0, 1, 0, 1], [-np.inf, 2, 3, np.inf]) == pytest.approx(0.5)
    assert ev.minimum_cllr([0, 0, 0, 1], [4, 4, 4, 4]) == pytest.approx(1)


def test_minimum_cllr_ignores_calibration_and_class_balance():
    rng = np.random.default_rng(0)
    labels = rng.random(20_000) < 0.2
    ratios = rng.normal(np.where(labels, 2, -2), 2)
    best = ev.minimum_cllr(labels, ratios)
    assert best <= ev.cllr(labels, ratios) < best + 0.01
    assert ev.minimum_cllr(labels, 30 * ratios + 9) == pytest.approx(best)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ev.log_loss([0, 1], [0.5]), "labels has length 2 but there are 1"),
        (lambda: ev.log_loss([], []), "one or more cases"),
        (lambda: ev.brier_score([0], [1.2]), r"probabilities\[0\] is 1.2"),
        (lambda: ev.calibration_error([0], [0.2], bins=0), "bins is 0"),
        (lambda: ev.cllr([1, 1], [0, 1]), "every label is 1"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call()
