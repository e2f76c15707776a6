import numpy as np
import pytest

from scansift.outputs.charts import flatten


def test_the_map_keeps_thirteen_equidistant_classes_apart():
    classes = np.arange(650) % 13
    vectors = 10 * np.eye(64)[classes] + np.random.default_rng(0).normal(0, 0.4, (650, 64))

    points = flatten(vectors)

    centres = np.array([points[classes == each].mean(axis=0) for each in range(13)])
    nearest = np.linalg.norm(points[:, None] - centres, axis=-1).argmin(axis=1)
    assert np.mean(nearest == classes) > 0.98


@pytest.mark.parametrize("vectors", [np.ones((1, 4)), np.ones((5, 4)), np.eye(4)[:2]])
def test_few_or_equal_scans_still_lie_on_the_map(vectors):
    points = flatten(vectors)

    assert points.shape == (len(vectors), 2)
    assert np.abs(points - 0.5).max() <= 0.5001


def test_a_rare_kind_among_thousands_gets_a_place_of_its_own():
    vectors = np.random.default_rng(0).normal(size=(5000, 16))
    vectors[1:9] += 20

    points = flatten(vectors)

    gaps = np.linalg.norm(points - points[1], axis=1)
    assert set(gaps.argsort()[:8]) == set(range(1, 9))
