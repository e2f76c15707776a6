"""The quality numbers follow a fault's size, and nothing else."""

from dataclasses import replace

import nibabel
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.screening import numbers
from benchmarks.screening.faults import Voxels
from scansift.cache import pack, unpack
from scansift.io import image_volume
from scansift.screening.assessment import assess_archive
from scansift.screening.features import QcFeatures, compute_features
from scansift.screening.measurement import Place
from scansift.screening.pictures import Shot, draw
from tests.screening.phantoms import head, qc_scan


@pytest.mark.parametrize("name", numbers.SERIES)
def test_each_number_follows_its_fault(name):
    spoil, sizes = numbers.SERIES[name]

    scans = (spoil(head(1), size, np.random.default_rng(0)) for size in sizes[::2])
    values = [compute_features(scan.volume).numbers[name] for scan in scans]

    assert values == sorted(set(values), reverse=name in ("snr", "coverage"))
    assert min(values) > 0


def test_units_and_the_order_of_storage_change_no_number():
    scan = head(1)
    image = nibabel.Nifti1Image(scan.values * 0.003 - 2, scan.volume.affine)

    stored = image_volume(image.as_reoriented([[2, -1], [0, 1], [1, -1]]))

    expected = compute_features(scan.volume).numbers
    assert compute_features(stored).numbers == pytest.approx(expected, rel=0.02)


def test_snr_and_coverage_are_what_they_are_called():
    scan = head(1)
    noise = np.random.default_rng(0).normal(0, 40, scan.values.shape) * (scan.values > 100)
    tissue = np.median(scan.values[scan.values > 100])

    found = compute_features(scan.holding(scan.values + noise).volume).numbers

    assert found["snr"] == pytest.approx(tissue / 40, rel=0.2)
    assert found["coverage"] > 0.99
    half = compute_features(scan.holding(scan.values[:64]).volume).numbers
    assert half["coverage"] == pytest.approx(0.5, abs=0.1)


def test_a_scan_with_no_geometry_has_no_number_that_needs_one():
    found = compute_features(replace(head(1).volume, affine=None)).numbers

    assert set(found) == {"snr", "ghosting", "motion", "nonuniformity"}


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    shape=st.tuples(*[st.sampled_from([1, 2, 3, 5, 9, 17, 40, 130])] * 3),
    spacing=st.tuples(*[st.sampled_from([0.05, 0.5, 1, 4, 30])] * 3),
    content=st.sampled_from(["constant", "noise", "dot", "box"]),
    scale=st.sampled_from([-7, 1e-20, 1, 1e20]),
)
def test_any_volume_is_measured_judged_and_drawn(shape, spacing, content, scale):
    values = np.ones(shape, np.float32) * (content == "constant")
    if content == "noise":
        values = np.random.default_rng(0).random(shape, np.float32)
    values[tuple(slice(n // 4, n - n // 4 if content == "box" else n // 4 + 1) for n in shape)] = 1
    volume = Voxels(values * np.float32(scale), spacing).volume

    scan = qc_scan(volume)

    features = unpack(pack(scan.features), QcFeatures)
    assert np.isfinite([each.value for each in features.measures.values()]).all()
    assert np.isfinite([*features.numbers.values()]).all()
    assert np.isfinite(assess_archive([scan], [], 0.01)[0].score)
    for edge_on in (False, True):
        shot = Shot(features.plane, Place(features.middle), edge_on)
        assert draw(volume, shot, 64)[:2] == b"\xff\xd8"
