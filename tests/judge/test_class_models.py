import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

from scansift.judge.calibration import Calibration, Evidence
from scansift.judge.gaussians import Gaussians
from scansift.papers.mixture import Mixture
from scansift.papers.softmax import Softmax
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
    verdict = mixture.decide(np.vstack([slices("PD", 3, 1), slices("CT", 2, 1)]))

    assert (verdict.closest, verdict.confidence, verdict.status) == ("PD", 0.6, Status.REVIEW)


def test_the_mixtures_threshold_is_the_first_percentile(mixture):
    vectors, _ = training("CT", "PD", "T1w")

    assert (mixture.log_likelihood(vectors) < mixture.threshold).mean() == pytest.approx(0.01)
    assert mixture.decide(slices("CT", 5) * 3).status is Status.UNKNOWN


def test_the_mixtures_likelihood_agrees_with_scikit_learn(mixture):
    em = GaussianMixture(3)
    em.weights_, em.means_ = mixture.weights, mixture.means
    em.precisions_cholesky_ = mixture.whitenings
    vectors = slices("unknown", 5)

    assert mixture.log_likelihood(vectors) == pytest.approx(
        em.score_samples(mixture.project(vectors))
    )


def test_gaussians_refuse_known_outliers_and_far_scans():
    gaussians = Gaussians.fit(*training("CT", "PD", "T1w", "unknown"), seed=0)

    assert gaussians.labels.tolist() == ["CT", "PD", "T1w"]
    assert gaussians.decide(slices("PD", 5, 1)).closest == "PD"
    assert gaussians.decide(slices("PD", 5, 1)).status is not Status.UNKNOWN
    assert gaussians.decide(slices("unknown", 5, 1)).status is Status.UNKNOWN
    assert gaussians.decide(np.full((5, 12), -40.0)).status is Status.UNKNOWN


def test_a_head_ranks_the_classes_and_the_gaussians_still_measure_distance():
    gaussians = Gaussians.fit(*training("CT", "PD", "T1w", "unknown"), seed=0)
    swapped = Softmax(np.array(["PD", "CT", "T1w", "unknown"]), np.eye(12)[:4], np.zeros(4))
    scan = slices("PD", 5, 1)

    evidence = gaussians.ranked_by(swapped).weigh(scan)

    assert evidence.closest == "CT"
    assert evidence.distance == gaussians.weigh(scan).distance


def drawn_evidence(seed):
    random = np.random.default_rng(seed)
    leads = random.exponential(40, 3000)
    is_right = random.random(3000) < 1 / (1 + np.exp(-2.5 * np.arcsinh(leads / 10)))
    evidence = [Evidence("CT", "PD", lead, 80, 1) for lead in leads]
    return evidence, np.where(is_right, "CT", "PD")


def test_calibration_holds_on_new_scans():
    calibration = Calibration.fit(*drawn_evidence(0), precision=0.99)
    evidence, truths = drawn_evidence(1)

    verdicts = [calibration.decide(each) for each in evidence]

    trusted = np.array([each.status is Status.OK for each in verdicts])
    doubted = np.array([each.confidence for each in verdicts])[~trusted]
    assert trusted.mean() > 0.4
    assert (truths[trusted] == "CT").mean() > 0.985
    assert doubted.mean() == pytest.approx((truths[~trusted] == "CT").mean(), abs=0.03)
