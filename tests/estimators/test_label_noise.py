import numpy as np
import pytest

import deciban
from deciban import TextClassifier
from deciban.evidence import calibration_error
from deciban.evidence.discounts import PowerLaw
from deciban.evidence.log_loss import Cases, LogLoss, Prior
from deciban.report import to_html


def with_noise(labels, share, seed):
    random = np.random.default_rng(seed)
    return np.where(random.random(len(labels)) < share, random.permutation(labels), labels)


@pytest.fixture(scope="module")
def easy(corpus):
    return [corpus([150] * 4, 1, words=40, style=1.2, topic=0.1, seed=seed) for seed in (0, 1)]


@pytest.fixture(scope="module")
def noisy(easy):
    return TextClassifier().fit(easy[0].texts, with_noise(easy[0].labels, 0.2, 0))


def test_the_share_of_random_labels_is_found_and_allowed_for(easy, noisy):
    assert noisy.label_noise_ == pytest.approx(0.2, abs=0.06)
    truth = np.searchsorted(noisy.classes_, with_noise(easy[1].labels, 0.2, 1))
    assert calibration_error(truth, noisy.predict_proba(easy[1].texts)) < 0.05


def test_clean_labels_have_none(easy):
    assert TextClassifier().fit(easy[0].texts, easy[0].labels).label_noise_ == 0


def test_every_interface_gives_the_mixed_posterior(easy, noisy, tmp_path):
    model, text, noise = noisy.model_, easy[1].texts[0], noisy.label_noise_
    clean = model.with_discount(model.discounts).predict_proba([text])[0]
    expected = (1 - noise) * clean + noise / 4
    model.save(tmp_path / "noisy.deciban")
    found = [
        noisy.predict_proba([text])[0],
        np.exp(noisy.predict_log_proba([text])[0]),
        model.explain(text).probabilities,
        deciban.load(tmp_path / "noisy.deciban").predict_proba([text])[0],
    ]
    np.testing.assert_allclose(found, [expected] * 4, atol=1e-6)
    tops = [
        model.classify(text).probability,
        model.classify_many([text]).probability[0],
        model.stream().feed(text).finish().probability,
        model.compare(text)["model"].probability,
    ]
    np.testing.assert_allclose(tops, expected.max(), atol=1e-6)
    assert max(span.probability for span in model.segment(text)) <= 1 - 0.75 * noise + 1e-9
    assert model.classify(text).naive_probability > 0.999


def test_noise_is_shared_among_the_classes_that_are_possible(easy, noisy):
    model = noisy.model_.restrict([*"ABC"]).with_prior({"C": 0}, others=1)
    (row,) = model.predict_proba(easy[1].texts[:1])
    assert row.tolist() == pytest.approx(
        [1 - model.label_noise / 2, model.label_noise / 2, 0], abs=5e-3
    )


def test_an_explanation_adds_up_and_names_the_allowance(easy, noisy):
    why = noisy.model_.explain(easy[1].texts[0], "A", "B")
    assert why.prior_log_odds + why.share.sum() == pytest.approx(why.log_odds, abs=1e-3)
    posterior = np.log(why.probabilities[0] / why.probabilities[1])
    assert why.log_odds + why.noise_log_odds == pytest.approx(posterior)
    assert why.noise_log_odds < 0
    assert "allows for wrong labels" in to_html(why)


def test_the_loss_has_the_slopes_that_it_reports():
    random = np.random.default_rng(0)
    n = random.integers(1, 50, (1, 40)).astype(float)
    parts, labels = random.normal(0, 9, (2, 1, 40, 3)), random.integers(3, size=40)
    cases = Cases(parts, n, n, labels, random.random(40), np.log([0.5, 0.3, 0.2]))
    priors = [Prior(guess, 1, -9, 9) for guess in (-1, 0.5, 0.7)]
    loss = LogLoss([PowerLaw(1, 0.5)], cases, priors, 0.05, Prior(-2, 2, -9, 0))
    steps = np.eye(4) * 1e-6
    expected = [(loss(loss.guess + step)[0] - loss(loss.guess - step)[0]) / 2e-6 for step in steps]
    np.testing.assert_allclose(loss(loss.guess)[1], expected, atol=1e-6)
