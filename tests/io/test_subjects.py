import json
import os
import subprocess
import sys

from scansift.io import find_scans, identify, walk
from scansift.io.subjects import KEY_VARIABLE
from tests.builders import PATIENT, phantom, write_dicom_series, write_nifti

SMALL = phantom((6, 5, 2))


def people(*paths):
    with find_scans(paths) as found:
        return [(scan.subject, scan.session) for scan in found.entries]


def test_patient_fields_reach_neither_a_scan_nor_what_is_cached(tmp_path):
    typed = "T1 secret name ID-7741 19610203"
    write_dicom_series(tmp_path / "series", SMALL, SeriesDescription=typed)
    write_nifti(tmp_path / "a.nii", SMALL)
    (tmp_path / "a.json").write_text(json.dumps(PATIENT | {"SeriesDescription": typed}))

    with find_scans([tmp_path]) as found:
        kept = repr(found.entries) + repr([*map(identify, walk([tmp_path], tmp_path))])

    assert [scan.description for scan in found.scans] == ["T1" + " [patient]" * 3] * 2
    assert found.scans[0].subject == found.scans[1].subject
    assert not [each for each in ("secret", "id-7741", "19610203") if each in kept.lower()]


def test_one_person_has_one_pseudonym_and_each_visit_its_own(tmp_path):
    write_dicom_series(tmp_path / "a", SMALL)
    write_dicom_series(tmp_path / "b", SMALL, StudyInstanceUID="1.2.3")
    write_dicom_series(tmp_path / "c", SMALL, PatientID="another")
    write_dicom_series(tmp_path / "d", SMALL, PatientID="", PatientName="")

    (a, first), (b, second), (c, _), (d, _) = people(tmp_path)

    assert a == b != c
    assert first != second
    assert (a + first).isalnum()
    assert d is None


def test_pseudonyms_are_stable_for_one_key_and_differ_for_another(tmp_path):
    def pseudonym(home):
        program = "from scansift.io import pseudonym; print(pseudonym('ID-7741'))"
        env = os.environ | {KEY_VARIABLE: "", "HOME": str(home), "XDG_CONFIG_HOME": str(home)}
        return subprocess.check_output([sys.executable, "-c", program], env=env)

    assert pseudonym(tmp_path / "a") == pseudonym(tmp_path / "a") != pseudonym(tmp_path / "b")
    (key,) = (each for each in (tmp_path / "a").rglob("*") if each.is_file())
    assert key.stat().st_mode & 0o777 == 0o600

    key.write_text("")
    assert pseudonym(tmp_path / "a") == pseudonym(tmp_path / "a")


def test_bids_input_keeps_its_labels_and_other_names_give_none(tmp_path):
    write_nifti(tmp_path / "a/sub-01/ses-pre/anat/sub-01_ses-pre_T1w.nii.gz", SMALL)
    write_nifti(tmp_path / "b/sub-control2_T2w.nii", SMALL)
    write_nifti(tmp_path / "c/pre_sub-traction.nii", SMALL)
    write_dicom_series(tmp_path / "d/sourcedata/sub-03", SMALL)

    assert people(tmp_path) == [("01", "pre"), ("control2", None), (None, None), ("03", None)]


def test_folder_that_only_looks_like_a_bids_subject_merges_nobody(tmp_path):
    for person in "ab":
        write_dicom_series(tmp_path / "sub-study" / person, SMALL, PatientID=person)

    assert len({subject for subject, _ in people(tmp_path)}) == 2
