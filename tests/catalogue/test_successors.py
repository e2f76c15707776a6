"""A rejected scan does not come back in another form."""

import shutil
from pathlib import Path

import pytest

import scansift
from scansift.findings import Code, obstacle
from tests.builders import phantom, write_dicom_series, write_nifti

T1 = "in/P01/t1.nii.gz"


def obstacles(rows):
    found = (obstacle(row, among=[Code.LIKE_REJECTED]) for row in rows.values() if not row.missing)
    return [each and each.code for each in found]


@pytest.mark.parametrize("mark", [False, True])
def test_a_bad_scan_that_is_saved_anew_is_held_until_marked_good(study, mark):
    write_nifti(T1)
    study.scan("in")
    study.decide(T1, good=mark)
    write_nifti(T1, phantom().astype("float32"))

    assert obstacles(study.scan("in")) == [None if mark else Code.LIKE_REJECTED]
    assert obstacles(study.decide(T1, good=True)) == [None]


def test_a_bad_series_that_gives_way_to_its_nifti_is_not_exported(study):
    first, *_ = write_dicom_series("in/P01/dicom")
    study.scan("in")
    study.decide(str(first), good=False)
    shutil.rmtree(first.parent)
    write_nifti(T1)
    study.scan("in")
    study.decide(T1, label="T1w")

    assert not [row for row in scansift.export_best("r", "out", jobs=1) if row.destination]


def test_a_bad_series_is_held_as_its_files_come_and_go_but_its_repeat_is_not(study):
    files = write_dicom_series("in/P01/t1")
    files[-1].rename("last.dcm")
    study.scan("in")
    study.decide(str(files[0]), good=False)

    Path("last.dcm").rename(files[-1])
    assert obstacles(study.scan("in")) == [Code.LIKE_REJECTED]
    files[0].unlink()
    assert obstacles(study.scan("in")) == [Code.LIKE_REJECTED]
    write_dicom_series("in/P01/t1", seed=1)
    assert obstacles(study.scan("in")) == [None]


def test_a_copy_under_the_wrong_person_stays_rejected_when_the_tree_is_copied(study):
    for person in "01", "02":
        write_nifti(f"in/sub-{person}/t1.nii.gz")
    study.scan("in")
    study.decide("in/sub-02/t1.nii.gz", good=False)
    shutil.copytree("in", "new")
    study.scan("new")
    shutil.rmtree("in")

    scansift.mark_gone("r", "in")

    assert [(row.subject, row.good) for row in study.rows().values()] == [
        ("01", None),
        ("02", False),
    ]
