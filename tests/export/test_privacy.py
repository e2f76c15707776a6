"""What a sidecar keeps of the text that people type."""

import pytest

from scansift.export.bids.privacy import only_terms
from tests.builders import phantom, write_dicom_series
from tests.export.exports import filed, leaks, sidecar_of, write_scan


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        ("T1 04 03 1961", "T1 [number]"),
        ("T1 04-03 1961", "T1 [number]"),
        ("T1_4_3_61", "T1_[number]"),
        ("T1 10 10 80", "T1 [number]"),
        ("dob04 03 61", "[text][number]"),
        ("FLAIR 943 476 5919", "FLAIR [number]"),
        ("FLAIR 943.476.591 9", "FLAIR [number]"),
        ("T1 J S", "T1 [text] [text]"),
        ("T1_j.s.", "T1_[text].[text]."),
        ("JFlair JS", "[text] [text]"),
    ],
)
def test_groups_of_numbers_and_initials_go(typed, written):
    assert only_terms(typed) == only_terms(written) == written


@pytest.mark.parametrize(
    "name",
    [
        *("Accelerated Sagittal MPRAGE", "t1 nativ motion corrected", "AAHead_Scout_64ch"),
        *("sT1W_3D_TFE", "WIP dADC", "WIPMPRAGE", "SagT1 +C", "T1w 0.8x0.8x0.8", "T2 1 x 1 x 3"),
        *("dwi b0_500_1000", "DTI b=1000 A>>P", "mb4_2.4_3mm", "T1 w/o"),
    ],
)
def test_a_harmless_name_stays(name):
    assert only_terms(name) == name


def test_a_field_that_a_site_can_name_does_not_give_the_site_away(export, tmp_path):
    own = {"ReceiveCoilName": "Addenbrooke32", "PulseSequenceDetails": "%CustomerSeq%_addenbrooke"}
    vendors = {"Manufacturer": "Philips Medical Systems", "SequenceName": "tfl3d1_16ns"}
    stated = {"InstitutionName": "Addenbrooke Medical Centre", "ContrastBolusAgent": "04 03 61"}
    write_scan(tmp_path / "in/tfl3d1_16ns/t1.nii", **own, **vendors, **stated)

    (outcome,) = export().values()

    assert sidecar_of(tmp_path / "out", outcome) == vendors


def test_initials_and_numbers_tell_no_reconstructions_apart(export, tmp_path):
    for number, name in enumerate(["T1", "T1 J S 04 03 61"], 1):
        tags = {"SeriesNumber": number, "SeriesDescription": name, "AcquisitionTime": "101112"}
        write_dicom_series(tmp_path / f"in/P01/{number}", phantom((20, 24, 6), number), **tags)

    export()

    assert filed(tmp_path / "out") == ["anat/rec-plain2_T1w", "anat/rec-plain_T1w"]
    assert leaks(tmp_path / "out", "04 03", "J S") == []
