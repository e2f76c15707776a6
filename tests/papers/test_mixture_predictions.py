import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

from scansift.papers.mixture import Mixture
from scansift.records import Status

CENTRES = dict(zip(["CT", "PD", "T1w", "unknown"], 12 * np.eye(12), strict=False))


def slices(label, count=200, seed=0):
    return CENTRES[label] + np.random.default_rng([seed, *label.encode()]).normal(size=(count, 12))


def training(*labels):
    return np.vstack([slices(each) for each in labels]), np.repeat(labels, 200)


@pytest.fixture(scope="module")
def mixture():
    return Mixture.fit(*training("CT", "PD", "T1w"), kept=9, seed=0)


def test_the_mixture_takes_the_majority_of_slices(mixture):
    prediction = mixture.predict(np.vstack([slices("PD", 3, 1), slices("CT", 2, 1)]))

    assert (prediction.closest, prediction.confidence, prediction.status) == (
        "PD",
        0.6,
        Status.REVIEW,
    )


def test_the_mixtures_threshold_is_the_first_percentile(mixture):
    vectors, _ = training("CT", "PD", "T1w")

    assert (mixture.log_likelihood(vectors) < mixture.threshold).mean() == pytest.approx(0.01)
    assert mixture.predict(slices("CT", 5) * 3).status is Status.UNKNOWN


def test_the_mixtures_likelihood_agrees_with_scikit_learn(mixture):
    em = GaussianMixture(3)
    em.weights_, em.means_ = mixture.weights, mixture.means
    em.precisions_cholesky_ = mixture.whitenings
    vectors = slices("unknown", 5)

    assert mixture.log_likelihood(vectors) == pytest.approx(
        em.score_samples(mixture.project(vectors))
    )
