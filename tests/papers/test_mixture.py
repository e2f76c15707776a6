import numpy as np
import pytest

from scansift.papers.mixture import Mixture

CENTRES = dict(zip(["T1w", "MRA", "PD"], 9 * np.eye(12), strict=False))


def slices(label, count, seed):
    """T1w has several looks, each with more slices than a rare class."""
    random = np.random.default_rng([seed, *label.encode()])
    points = CENTRES[label] + random.normal(size=(count, 12))
    points[:, -1] += 8 * random.integers(-1, 2, count) * (label == "T1w")
    return points


@pytest.mark.parametrize("seed", range(3))
def test_a_class_of_few_slices_owns_a_component_that_new_scans_fall_in(seed):
    sizes = {"T1w": 2000, "MRA": 6, "PD": 40}
    vectors = np.vstack([slices(label, count, seed) for label, count in sizes.items()])

    mixture = Mixture.fit(vectors, np.repeat(list(sizes), list(sizes.values())), 9, seed)

    assert [mixture.predict(slices(label, 15, 99)).closest for label in sizes] == list(sizes)


def test_a_class_of_one_slice_is_fitted():
    vectors = np.vstack([slices("PD", 40, 0), slices("MRA", 1, 0)])

    mixture = Mixture.fit(vectors, np.array(["PD"] * 40 + ["MRA"]), 1, 0)

    assert mixture.predict(vectors[-1:]).closest == "MRA"
