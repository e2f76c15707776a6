"""A table's row for a patient id, where only some of a person's scans have a header."""

import pytest

from tests.catalogue.archives import Archive

TREES = [
    ("*/{subject}/{session}", "leeds/101/baseline/ct/1", "leeds/101/month6/t1.nii"),
    ("{site}/{subject}/{session}", "leeds/101/baseline/ct/1", "leeds/101/baseline/t1.nii"),
    ("{session}/{subject}", "first/101/ct/1", "second/101/t1.nii"),
    ("{site}_{subject}_*", "leeds_101_ct.dcm", "leeds_101_t1.nii"),
]


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path)


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("id", ["101", "MRN4711"])
@pytest.mark.parametrize(("pattern", "dicom", "nifti"), TREES)
def test_it_names_them_all_whichever_arrives_first(archive, pattern, dicom, nifti, id, first):
    deliveries = [{dicom: {"id": id}}, {nifti: None}]

    archive.scan("in", deliveries[first], pattern=pattern, table=f"source,subject {id},A01")
    archive.scan("in", deliveries[1 - first])

    assert archive.all("subject") == ["A01", "A01"]
    assert archive.people() == 1


@pytest.mark.parametrize(("pattern", "dicom", "nifti"), TREES)
def test_it_excludes_them_all(archive, pattern, dicom, nifti):
    scans = {dicom: {"id": "MRN4711"}, nifti: None, nifti.replace("101", "102"): None}

    archive.scan("in", scans, pattern=pattern, table="source,subject MRN4711,exclude")

    assert [path for path, each in archive.assignment.items() if not each.excluded] == [
        f"in/{nifti.replace('101', '102')}"
    ]


def test_it_leaves_a_namesake_at_another_site(archive):
    scans = {"leeds/101/ct/1": {"id": "MRN4711"}, "york/101/t1.nii": None}

    archive.scan("in", scans, pattern="{site}/{subject}", table="source,subject MRN4711,A01")

    assert archive.all("subject") == ["A01", "101"]


def test_it_takes_no_other_scan_where_two_patients_lie_under_the_name(archive):
    scans = {"101/a/1": {"id": "MRN4711"}, "101/b/1": {"id": "MRN0815"}, "101/t1.nii": None}

    archive.scan("in", scans, pattern="{subject}", table="source,subject MRN4711,A01")

    assert archive.all("subject") == ["A01", "101", "101"]


def test_a_second_patient_who_comes_and_goes_renames_nothing(archive):
    scans = {"101/a/1": {"id": "MRN4711"}, "101/t1.nii": None}
    archive.scan("in", scans, pattern="{subject}", table="source,subject MRN4711,A01")

    assert archive.scan("in", {"101/b/1": {"id": "MRN0815"}})["in/101/t1.nii"].subject == "A01"
    assert archive.scan("in", "101/t2.nii", gone=["in/101/b"]).all("subject") == ["A01"] * 3


def test_a_row_for_one_folder_leaves_the_rest_of_the_name(archive):
    table = "source,subject week2/P01,P02"

    archive.scan("in", "week1/P01/t1.nii week2/P01/t2.nii", pattern="{subject}", table=table)

    assert archive.all("subject") == ["P01", "P02"]
