"""A DICOM series and its dcm2niix conversion have the same pixels, to the model."""

import subprocess

import dcm2niix
import pytest

from scansift.api.scanning import scan_with
from scansift.judge.model import Model
from tests.builders import AXIAL, phantom, write_dicom_series

# Left out: what dcm2niix cannot read (deflate, the anonymised mosaic), and what has no geometry.
CASES = """
big-endian coronal ct-gantry-tilt ct-uneven-spacing dual-echo-pd-t2 dwi-4d-classic enhanced-canon
enhanced-philips enhanced-siemens-xa ge-4d-classic jpeg-lossless jpeg-ls jpeg2000 localizer-3-plane
magnitude-phase missing-slice mixed-folder no-extension no-preamble non-latin-charset oblique
pet-per-slice-rescale rle sagittal siemens-mosaic siemens-mosaic-reversed siemens-mosaic-sagittal
uih-grid
"""


@pytest.fixture(scope="module")
def model():
    return Model.load(None)


def assert_same_labels(runner, model, folder, out):
    command = [dcm2niix.bin, "-g", "i", "-b", "n", "-z", "n", "-f", "%s_%e", "-o", out]
    subprocess.run([*command, folder], capture_output=True, check=True)
    # It writes resampled copies of tilted and uneven stacks too.
    converted = [f for f in out.glob("*.nii") if "_Tilt" not in f.name and "_Eq" not in f.name]
    theirs = scan_with(runner, converted, model, pixels_only=True)
    ours = [row for row in scan_with(runner, [folder], model, pixels_only=True) if row.embedding]

    assert ours
    assert sorted((row.label, row.closest or "") for row in ours) == sorted(
        (row.label, row.closest or "") for row in theirs
    )


@pytest.mark.parametrize("axes", [[0, 1, 2], [2, 0, 1], [0, 2, 1]])
def test_made_series_and_its_conversion_are_one_scan(tmp_path, runner, model, axes):
    write_dicom_series(tmp_path / "dicom", phantom(), AXIAL[[*axes, 3]])

    assert_same_labels(runner, model, tmp_path / "dicom", tmp_path)
    converted, series = scan_with(runner, [tmp_path], model)
    assert series.duplicate_of == converted.path


@pytest.mark.parametrize("case", CASES.split())
def test_vendor_series_and_its_conversion_get_the_same_label(tmp_path, runner, model, shared, case):
    assert_same_labels(runner, model, shared / "dicom" / case, tmp_path)
