"""The fit of "none of these" for a lexicon, on features that are drawn from a known model."""

import numpy as np
from scipy.special import expit

from deciban.scoring.kernels.none_odds import FEATURES
from deciban.training.calibration.strangers import Sightings, fit_none_weights

READ, FIT = FEATURES.index("read"), FEATURES.index("fit")
LOG_PRIOR, LENGTH = -1.0, 80.0
TRAITS = np.array([[0.0], [1.0]])


def draw(weights_by_class, size=40_000):
    random = np.random.default_rng(0)
    features = np.zeros((size, len(FEATURES)))
    features[:, READ] = random.integers(1, 30, size)
    features[:, FIT] = random.normal(0, 3, size)
    texts = Sightings(random.integers(2, size=size), features, np.ones(size))
    odds = LOG_PRIOR + texts.scaled(LENGTH)[:, FIT] * np.take(weights_by_class, texts.leaders)
    is_other = random.random(size) < expit(odds)
    return texts[~is_other], texts[is_other]


def test_the_weights_of_each_class_are_recovered_through_its_traits():
    by_trait = fit_none_weights(*draw([-1.0, -2.0]), LOG_PRIOR, LENGTH, TRAITS)
    np.testing.assert_allclose(by_trait[:, FIT].cumsum(), [-1, -2], atol=0.15)
    np.testing.assert_allclose(by_trait[:, READ], 0, atol=0.03)


def test_an_unused_feature_has_no_weight():
    by_trait = fit_none_weights(*draw([-1.0, -2.0]), LOG_PRIOR, LENGTH, TRAITS, unused=["fit"])
    assert not by_trait[:, FIT].any()
