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
from tests.export.exports import best_with, bids_with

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


def write_anonymised(folder, seed, **tags):
    blank = {"PatientID": "", "PatientName": "", "PatientBirthDate": None}
    tags = blank | {"StudyInstanceUID": f"1.2.{seed}"} | tags
    write_dicom_series(folder, phantom(SHAPE, seed), **tags)


@pytest.mark.parametrize("runs", ["in", "in/leeds in/york"])
@pytest.mark.parametrize(
    "folders", ["leeds/001 york/001", "leeds/001/baseline york/001/month6", "leeds/a/t1 york/b/t2"]
)
def test_one_short_id_under_two_sites_folders_is_two_people(study, tmp_path, folders, runs):
    for seed, folder in enumerate(folders.split()):
        write_anonymised(tmp_path / "in" / folder, seed, PatientID="001", PatientName="001")

    *_, rows = map(study.scan, runs.split())

    assert len({row.subject for row in rows.values()}) == 2
    assert all("kept apart" in row.reason for row in rows.values())


@pytest.mark.parametrize(("folder", "id"), [("CD{}/DICOM/PAT00001", ""), ("10{}", "GLIOMA-TRIAL")])
def test_anonymised_patients_are_kept_apart_and_say_why(study, tmp_path, folder, id):
    for number in (1, 2, 3):
        write_anonymised(tmp_path / "in" / folder.format(number), number, PatientID=id)

    rows = study.scan("in").values()

    assert len({row.subject for row in rows}) == 3
    assert all("kept apart" in row.reason for row in rows)


@pytest.mark.parametrize(
    "paths",
    [
        "dataset1/sub-01/t1 dataset2/sub-01/t1",
        "P1-1/t1 P1-2/t1",
        "P01_twin1/t1 P01_twin2/t1",
        "P01_Leeds_t1 P01_York_t1",
        "TRIAL-01001-001/baseline/t1 TRIAL-01001-002/month6/t1",
    ],
)
def test_names_that_are_partly_alike_are_two_people(study, tmp_path, paths):
    for seed, path in enumerate(paths.split()):
        write_nifti(tmp_path / f"in/{path}.nii", phantom(SHAPE, seed))

    rows = study.scan("in").values()

    assert len({row.subject for row in rows}) == 2
    assert {row.session for row in rows} <= {None, "baseline", "month6"}


@pytest.mark.parametrize(
    ("folder", "tags", "note"),
    [
        ("baseline/t2", {"StudyDate": "20220101"}, "more than a year apart"),
        ("month6/t2", {"StudyDate": "20200101", "StudyInstanceUID": "1.2.0"}, "under two visits"),
    ],
)
def test_a_row_says_when_dates_or_studies_contradict_its_visit(study, tmp_path, folder, tags, note):
    write_anonymised(tmp_path / "in/P01/baseline/t1", 0, PatientID="P01", StudyDate="20200101")
    write_anonymised(tmp_path / "in/P01" / folder, 1, PatientID="P01", **tags)

    assert [note in row.reason for row in study.scan("in").values()] == [True, True]


@pytest.mark.parametrize("export", [bids_with, best_with])
def test_an_excluded_person_leaves_an_export(study, runner, tmp_path, export):
    for seed, person in enumerate(("ann", "bob")):
        write_nifti(tmp_path / f"in/{person}/t1.nii", seed=seed)
    (tmp_path / "names.csv").write_text("source,subject\nann,S1\nbob,S2\n")
    (tmp_path / "exclude.csv").write_text("source,subject\nS1,exclude\n")
    for path in study.scan("in", subjects="names.csv"):
        study.decide(path, label="T1w", good=True)

    def exported(**options):
        export(runner, "r", "out", **options)
        files = [str(each.relative_to(tmp_path)) for each in tmp_path.glob("out/**/*.nii.gz")]
        return [name for name in ("S1", "S2") if any(name in file for file in files)]

    assert exported() == ["S1", "S2"]
    assert exported(subjects="exclude.csv") == ["S2"]
