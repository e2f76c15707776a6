"""What a site is told so that it can find a study."""

import json

import pytest

from scansift.io import Sources, StudyIdentifiers, find_scans, study_identifiers
from tests.builders import PATIENT, phantom, write_dicom_series, write_nifti, write_zip

SMALL = phantom((6, 5, 2))


def identifiers_at(path):
    with find_scans([path]) as found:
        (scan,) = found.scans
    with Sources() as sources:
        return study_identifiers(sources.ready(scan))


def test_dicom_and_sidecars_give_the_same_in_folders_and_archives(tmp_path):
    write_dicom_series(tmp_path / "dicom", SMALL, AccessionNumber="A 17")
    fields = PATIENT | {"AccessionNumber": "A 17", "AcquisitionDateTime": "2020-01-01T12:00:00"}
    write_nifti(tmp_path / "nifti/a.nii", SMALL).with_suffix(".json").write_text(json.dumps(fields))

    for folder in tmp_path / "dicom", tmp_path / "nifti":
        for path in folder, write_zip(folder.with_suffix(".zip"), folder):
            assert identifiers_at(path) == ("ID-7741", "2020-01-01", "A 17")


def test_scan_without_a_header_has_none(tmp_path):
    assert identifiers_at(write_nifti(tmp_path / "a.nii", SMALL)) == StudyIdentifiers()
    with find_scans([SMALL]) as found:
        assert study_identifiers(found.scans[0]) == StudyIdentifiers()


@pytest.mark.parametrize(
    ("name", "typed", "told"),
    [
        ("Müller^Anna", "MUELLER1961", None),
        ("Müller^Anna", "Müller Anna", None),
        ("Smith^John 4471", "4471", "4471"),
        ("SUBJ^001", "SUBJ-001", "SUBJ-001"),
    ],
)
def test_no_name_is_given_out_as_an_id(tmp_path, name, typed, told):
    fields = {"PatientName": name, "PatientID": typed, "AccessionNumber": typed}
    write_dicom_series(tmp_path, SMALL, SpecificCharacterSet="ISO_IR 192", **fields)

    assert identifiers_at(tmp_path) == (told, "2020-01-01", told)


@pytest.mark.parametrize("typed", ["01/02/2020", "20201301", "Smith", ["20200101"]])
def test_date_that_is_unclear_is_left_out(tmp_path, typed):
    image = write_nifti(tmp_path / "a.nii", SMALL)
    image.with_suffix(".json").write_text(json.dumps({"StudyDate": typed}))

    assert identifiers_at(image).study_date is None
