import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from deciban import evidence as ev


def overconfident(true, size, n_classes, log_prior=0):
    """Return scores that the discount `true` calibrates exactly, their lengths and labels."""
    rng = np.random.default_rng(0)
    n = np.exp(rng.uniform(0, 6, size)).astype(int)
    honest = rng.normal(size=(size, n_classes)) * 2
    labels = (honest + log_prior + rng.gumbel(size=honest.shape)).argmax(axis=1)
    return honest / true(n)[:, None], n, labels


@pytest.mark.parametrize(
    ("true", "start"),
    [
        (ev.Root(7), ev.Root(1e-6)),
        (ev.Root(1e6), ev.Root(1)),
        (ev.PowerLaw(0.9, 0.6), ev.PowerLaw(1, 0)),
        (ev.PowerLaw(0.01, 0.1), ev.PowerLaw(1e4, 1)),
        (ev.Equicorrelated(0.03, 0.5), ev.Equicorrelated(0)),
        (ev.Threshold(40), ev.Threshold(0.5)),
        (ev.Threshold(20) * ev.Root(5), ev.Threshold(1) * ev.Root(1)),
    ],
    ids=repr,
)
def test_the_true_discount_is_recovered(true, start):
    fitted = ev.fit_discount(start, *overconfident(true, 8000, 4))
    assert type(fitted) is type(start)
    assert fitted([1, 10, 300]) / true([1, 10, 300]) == pytest.approx(1, rel=0.1)


def test_many_classes_with_a_prior_and_impossible_classes():
    log_prior = np.append(-np.arange(59) / 5, -np.inf)
    scores, n, labels = overconfident(ev.PowerLaw(0.9, 0.6), 6000, 60, log_prior)
    scores[:, -1] = -np.inf
    fitted = ev.fit_discount(ev.PowerLaw(1, 0.5), scores, n, labels, log_prior=log_prior)
    assert (fitted.a, fitted.b) == pytest.approx((0.9, 0.6), rel=0.05)


def test_a_root_is_a_logistic_regression_through_the_origin():
    scores, n, labels = overconfident(ev.Root(7), 500, 2)
    ratios = scores[:, 1] - scores[:, 0]
    slope = LogisticRegression(C=1e12, fit_intercept=False, tol=1e-10)
    slope.fit(ratios[:, None], labels, sample_weight=n)
    fitted = ev.fit_discount(ev.Root(1), ratios, n, labels, sample_weight=n)
    assert 1 / fitted.k == pytest.approx(slope.coef_.item(), rel=1e-4)


def test_total_weight_and_log_prior_odds():
    # Three right in four is 3:1, of which the prior explains 1.5 and ln W = 2 doubles beta.
    cases = [np.log(2)] * 4, [9] * 4, [1, 1, 1, 0]
    fitted = ev.fit_discount(
        ev.Logarithmic(1), *cases, total_weight=[np.e**2] * 4, log_prior=np.log(1.5)
    )
    assert fitted.beta == pytest.approx(0.5, rel=1e-4)


def test_a_perfect_record_does_not_become_certainty():
    fitted = ev.fit_discount(ev.Root(1), [50, -50] * 4, [3] * 8, [1, 0] * 4)
    assert ev.score_log([50], discount=fitted).probability == pytest.approx(9 / 10, abs=1e-4)


def test_misleading_scores_are_silenced():
    assert ev.fit_discount(ev.Root(1), [5, -5], [3, 3], [0, 1]).k > 1e4


def test_nothing_to_fit():
    assert ev.fit_discount(ev.Normalize(), [1.0], [2], [1]) == ev.Normalize()
    assert ev.fit_discount(ev.Root(3), [0.0], [0], [1]) == ev.Root(3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"labels": [0, 2]}, r"labels\[1\] is 2"),
        ({"labels": [0]}, "labels has length 1 but there are 2"),
        ({"n": [1, -1]}, r"n\[1\] is -1"),
        ({"scores": [np.nan, 1]}, r"scores\[0\] is nan"),
        ({"scores": [np.inf, 1]}, "do not rule out"),
        ({"scores": []}, "one or more cases"),
        ({"sample_weight": [0, 0]}, "every sample_weight is 0"),
        ({"log_prior": [0, 0, 0]}, r"log_prior has shape \(3,\)"),
    ],
)
def test_errors(arguments, message):
    with pytest.raises(ValueError, match=message):
        ev.fit_discount(
            ev.Root(1), **{"scores": [1, 2], "n": [1, 1], "labels": [0, 1], **arguments}
        )
