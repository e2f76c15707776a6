"""What enhanced, private and split header values come to in `Scan.header`."""

import json

import pytest
from pydicom import dcmread

from scansift.io import find_scans
from scansift.io.components import components_in
from tests.builders import (
    add_private,
    dataset,
    phantom,
    write_dicom_series,
    write_enhanced_dicom,
    write_nifti,
)

SMALL = phantom((12, 14, 4))


def header_in(folder):
    with find_scans([folder]) as found:
        (scan,) = found.scans
    return scan.header


def write_enhanced(file, groups, **tags):
    """Write an enhanced file with further shared functional groups."""
    header = dcmread(write_enhanced_dicom(file, SMALL, **tags))
    header.SharedFunctionalGroupsSequence[0].update(
        dataset(**{name: [dataset(**values)] for name, values in groups.items()})
    )
    header.save_as(file)


@pytest.mark.parametrize(
    ("kinds", "expected"),
    [
        ("M/IN_PHASE", {"magnitude", "in phase"}),
        ("OPP_PHASE/NORM/PHASE", {"opposed phase"}),
        ("M/NORM/OUT/PHASE/DIS3D", {"magnitude", "opposed phase"}),
        ("SW/M/FFE/SW/M/FFE", {"magnitude", "swi"}),
        ("SW_P_FFE/SW_P/FFE", {"phase", "swi phase"}),
        ("PHASE MAP/P/FFE/PHASE", {"phase"}),
        ("PHASE CONTRAST M/M/PCA", {"magnitude"}),
        ("PROJECTION IMAGE/MAX_IP", set()),
    ],
)
def test_a_component_is_the_same_whether_or_not_its_words_were_split(kinds, expected):
    for text in (kinds, kinds.replace("_", "/")):
        assert components_in({"ImageType": ["ORIGINAL", "PRIMARY", *text.split("/")]}) == expected


@pytest.mark.parametrize(
    ("sequence", "echo_ms", "name", "expected"),
    [
        ("SE", 10, "Ax T1", None),
        ("SE", 100, "Ax T2", None),
        ("EP\\GR", 30, "rest", None),
        ("EP\\SE", 80, "series", [1000]),
        ("SE", 70, "Ax DWI PROPELLER", [1000]),
        (None, None, "series", [1000]),
    ],
)
def test_ges_b_value_counts_only_in_diffusion(tmp_path, sequence, echo_ms, name, expected):
    tags = {"ScanningSequence": sequence, "EchoTime": echo_ms, "SeriesDescription": name}
    for file in write_dicom_series(tmp_path, SMALL, **tags):
        add_private(file, 0x43, "GEMS_PARM_01", {0x39: ("IS", [1000, 8, 0, 0])})

    header = header_in(tmp_path)

    assert header.get("bvals") == expected
    assert ("DiffusionBValue" in header) == bool(expected)


@pytest.mark.parametrize(("given", "expected"), [("YES", "Gadobutrol"), ("NO", None)])
def test_an_enhanced_file_has_agent_only_if_it_was_administered(tmp_path, given, expected):
    usage = {"ContrastBolusUsageSequence": {"ContrastBolusAgentAdministered": given}}
    agents = [dataset(CodeMeaning="Gadobutrol")]
    write_enhanced(tmp_path / "a.dcm", usage, ContrastBolusAgentSequence=agents)

    assert header_in(tmp_path).get("ContrastBolusAgent") == expected


@pytest.mark.parametrize(("transfer", "expected"), [("OFF_RESONANCE", True), ("NONE", False)])
def test_magnetisation_transfer_is_kept_from_dicom_and_from_a_sidecar(tmp_path, transfer, expected):
    groups = {"MRImagingModifierSequence": {"MagnetizationTransfer": transfer}}
    write_enhanced(tmp_path / "dicom/a.dcm", groups)
    write_nifti(tmp_path / "nifti/a.nii", SMALL)
    (tmp_path / "nifti/a.json").write_text(json.dumps({"MTState": expected}))

    assert header_in(tmp_path / "dicom")["MTState"] is expected
    assert header_in(tmp_path / "nifti")["MTState"] is expected


def test_enhanced_files_state_their_kernel_suppression_and_correction(tmp_path):
    groups = {"CTReconstructionSequence": {"ConvolutionKernel": "FC30"}}
    tags = {"SpectrallySelectedSuppression": "FAT", "AttenuationCorrected": "NO"}
    write_enhanced(tmp_path / "a.dcm", groups, **tags)

    header = header_in(tmp_path)

    names = ("ConvolutionKernel", "ScanOptions", "AttenuationCorrection")
    assert [header[name] for name in names] == ["FC30", "FS", "none"]
