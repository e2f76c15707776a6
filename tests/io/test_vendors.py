"""The 33 folders of real vendor DICOM give the stacks in their `expected.json`."""

import json
from pathlib import Path

import numpy as np
import pytest

from scansift.io import find_scans, open_volume
from scansift.records import PLANES, Scan, Status

CASES = """
big-endian coronal ct-gantry-tilt ct-uneven-spacing deflate dual-echo-pd-t2 dwi-4d-classic
enhanced-canon enhanced-philips enhanced-siemens-xa ge-4d-classic jpeg-lossless jpeg-ls jpeg2000
localizer-3-plane magnitude-phase missing-slice mixed-folder monochrome1 no-extension no-preamble
non-image non-latin-charset oblique pet-per-slice-rescale rgb-secondary-capture rle sagittal
siemens-mosaic siemens-mosaic-anonymised siemens-mosaic-reversed siemens-mosaic-sagittal uih-grid
"""
DOUBTS = {
    "ct-uneven-spacing": "uneven",
    "missing-slice": "A slice is missing",
    "siemens-mosaic-anonymised": "mosaic",
}


@pytest.fixture(scope="module")
def expected(shared):
    return json.loads((shared / "dicom/expected.json").read_text())["cases"]


def test_no_folder_is_left_out(expected):
    assert sorted(CASES.split()) == sorted(expected)


@pytest.mark.parametrize("case", CASES.split())
def test_folder_gives_its_expected_stacks(shared, expected, case):
    folder = shared / "dicom" / case

    def names(paths):
        return frozenset(Path(path).relative_to(folder).as_posix() for path in paths)

    with find_scans([folder]) as found:
        scans = {names(scan.files): scan for scan in found.scans}
        rows = [entry for entry in found.entries if not isinstance(entry, Scan)]

    stacks = {frozenset(stack["files"]): stack for stack in expected[case]["stacks"]}
    assert scans.keys() == stacks.keys()
    assert names(row.path for row in rows) == set(expected[case]["non_image_files"])
    assert all(row.status is Status.SKIPPED for row in rows)
    for files, stack in stacks.items():
        volume = open_volume(scans[files], keep_padding=True)
        assert_same_stack(volume, stack)
        assert volume.colour == (case == "rgb-secondary-capture")
        assert [DOUBTS[case] in doubt for doubt in volume.doubts] == [True] * (case in DOUBTS)


@pytest.mark.parametrize("name", ["01-01.dcm", "02-01.dcm"])
def test_tiles_are_made_out_in_either_volume_of_the_anonymised_mosaic(shared, name):
    with find_scans([shared / "dicom/siemens-mosaic-anonymised" / name]) as found:
        assert open_volume(found.scans[0]).shape == (128, 104, 20)


def assert_same_stack(volume, stack):
    assert (list(volume.shape), volume.volumes) == (stack["shape"], stack["volumes"])
    voxels = volume.read(0, range(volume.shape[0]), 0).astype(float)
    assert voxels.shape == volume.shape
    if stack.get("affine_ras") is None:
        assert volume.affine is None
        assert voxels.std() > 0
        return
    np.testing.assert_allclose(volume.affine, stack["affine_ras"], atol=0.01)
    normal = np.cross(*volume.affine[:3, :2].T)
    assert PLANES[np.abs(normal).argmax()] == stack["plane"]
    assert voxels.mean() == pytest.approx(stack["mean_first_volume"], rel=1e-4)
    weights = (voxels - voxels.min()).ravel()
    centre = np.indices(voxels.shape).reshape(3, -1) @ weights / weights.sum()
    np.testing.assert_allclose(
        volume.affine[:3] @ [*centre, 1], stack["centroid_ras_mm"], atol=0.05
    )
