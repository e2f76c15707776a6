import numpy as np
import pytest
from scipy import stats

from scansift.screening.check import Family
from scansift.screening.checks import CHECKS, norms
from scansift.screening.comparisons import RIDGE, log_mahalanobis
from scansift.screening.references import prediction_limit


@pytest.mark.parametrize("count", [5, 8, 20, 100])
@pytest.mark.parametrize("rate", [0.05, 0.00125])
def test_prediction_limit_is_students(count, rate):
    exact = stats.t.isf(rate, count - 1) * np.sqrt(1 + 1 / count)

    assert prediction_limit(count, stats.norm.isf(rate)) == pytest.approx(exact, rel=0.03)


@pytest.mark.parametrize("family", Family)
def test_every_check_has_a_norm(family):
    assert list(norms(family)) == list(CHECKS)
    assert all(0 < each.within <= each.spread for each in norms(family).values())


def test_novelty_is_the_mahalanobis_distance_under_a_shrunk_covariance():
    rng = np.random.default_rng(0)
    references, vectors = rng.random((6, 30)), rng.random((4, 30))
    variance = references.var(axis=0)
    deviations = np.sqrt(variance + 0.1 * np.median(variance) + 0.01 * variance.mean())
    known, new = ((x - references.mean(axis=0)) / deviations for x in (references, vectors))
    precision = np.linalg.inv(np.eye(30) + known.T @ known / (RIDGE * 30))

    expected = [np.log(np.sqrt(each @ precision @ each / 30)) for each in new]

    assert log_mahalanobis(vectors, references) == pytest.approx(expected)
