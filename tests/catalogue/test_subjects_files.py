"""People in real files, from the headers to the rows."""

import shutil

import pytest
from pandas import read_csv

from scansift.api.scanning import scan_with
from scansift.catalogue import record
from scansift.findings import Code
from scansift.io.subjects import KEY_VARIABLE
from scansift.judge.model import Model
from scansift.results_folder import open_results
from tests.builders import phantom, write_dicom_series, write_nifti, write_zip

SHAPE = (16, 16, 3)


@pytest.fixture(scope="module")
def model():
    return Model.load()


@pytest.mark.parametrize(("fault", "people"), [("anon-one-patient-id", 3), ("id-like-a-folder", 2)])
def test_the_reported_faults_have_their_people(runner, model, shared, fault, people):
    rows = scan_with(runner, [shared / "faults" / fault], model)

    assert len({row.subject for row in rows}) == len(rows) == people


def test_a_tables_ids_are_those_of_the_headers(runner, model, tmp_path):
    for seed, (folder, id) in enumerate({"first/301": "204", "second/401": "301"}.items()):
        write_dicom_series(tmp_path / folder, phantom(SHAPE, seed), PatientID=id)
    (tmp_path / "subjects.csv").write_text("source,subject\n204,first\n301,second\n")

    rows = scan_with(runner, [tmp_path], model, subjects=tmp_path / "subjects.csv")

    assert [row.subject for row in rows] == ["first", "second"]
    assert (
        scan_with(runner, [tmp_path], model, subjects=read_csv(tmp_path / "subjects.csv")) == rows
    )


def test_headers_join_part_and_order_without_a_results_folder(runner, model, tmp_path):
    john = {"PatientID": "001", "PatientBirthDate": None, "InstitutionName": "Leeds"}
    headers = [
        john | {"PatientName": "SMITH^JOHN", "StudyDate": "20210304"},
        john | {"PatientName": "Smith^John", "StudyDate": "20200101"},
        john | {"PatientName": "001", "InstitutionName": "York"},
    ]
    for seed, tags in enumerate(headers):
        study = {"StudyInstanceUID": f"1.2.{seed}"}
        write_dicom_series(tmp_path / "abc"[seed], phantom(SHAPE, seed), **tags, **study)

    later, earlier, other = scan_with(runner, [tmp_path], model)

    assert later.subject == earlier.subject != other.subject
    assert (later.assignment.order, earlier.assignment.order) == (2, 1)
    assert "another site" in other.reason


def test_a_move_a_zip_and_another_key_keep_everyones_names(runner, model, tmp_path, monkeypatch):
    def names(path):
        with open_results(tmp_path / "r", "create") as catalogue:
            record(runner, catalogue, [tmp_path / path], model)
            rows = list(catalogue.rows())
        assert not any(row.assignment.doubt for row in rows)
        return {(row.subject, row.session) for row in rows}

    for seed, person in enumerate(("ann", "bob")):
        write_nifti(tmp_path / f"in/{person}/baseline/t1.nii", phantom(SHAPE, seed))
    before = names("in")
    monkeypatch.setenv(KEY_VARIABLE, "a colleague's")
    shutil.move(tmp_path / "in", tmp_path / "shelf/2024")
    write_nifti(tmp_path / "shelf/2024/ann/baseline/t2.nii", phantom(SHAPE, 2))
    write_zip(tmp_path / "again.zip", tmp_path / "shelf/2024")

    assert names("shelf") == names("again.zip") == before
    assert [session for _, session in before] == ["baseline"] * 2


def test_a_misfiled_series_is_held_in_the_results_until_a_table_decides(study, tmp_path):
    for seed, folder in enumerate(("P01/baseline", "P01/month12", "P02/baseline")):
        tags = {"PatientID": "P01" if seed == 0 else "P02", "StudyInstanceUID": f"1.2.{seed}"}
        write_dicom_series(tmp_path / "in" / folder, phantom(SHAPE, seed), **tags)
    (tmp_path / "subjects.csv").write_text("source,subject\nP01,A\nP02,B\nP01/month12,A\n")

    def held(rows):
        codes = {path: [each.code for each in row.findings] for path, row in rows.items()}
        return [path for path in rows if Code.SUBJECT_CONFLICT in codes[path]]

    assert held(study.scan("in")) == ["in/P01/month12/IM0001.dcm"]
    assert not held(rows := study.scan("in", subjects="subjects.csv"))
    assert [row.subject for row in rows.values()] == ["A", "A", "B"]
