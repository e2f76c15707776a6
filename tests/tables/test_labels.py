from pathlib import Path

import pytest

from scansift.classes import CORE, proper_label
from scansift.errors import ScansiftError
from scansift.tables.labels import read_corrections, read_labels


@pytest.fixture
def table(tmp_path):
    (tmp_path / "scans").mkdir()
    for name in ("a.nii", "b.nii", "c.nii", "é.nii", "site.zip"):
        (tmp_path / "scans" / name).touch()

    def write(*lines):
        (tmp_path / "labels.csv").write_text("\n".join(lines), encoding="utf-8")
        return tmp_path / "labels.csv"

    return write


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("scans/a.nii", "scans/a.nii"),
        (".\\scans\\a.nii", "scans/a.nii"),
        ("scans/e\u0301.nii", "scans/é.nii"),
        ("scans/site.zip/inner/x.nii", "scans/site.zip/inner/x.nii"),
    ],
)
def test_paths_are_relative_to_the_table(table, tmp_path, typed, meant):
    (row,) = read_labels(table("File name,Class,Subject", f"{typed},t1,12.0"))

    assert row.path == tmp_path / meant
    assert (row.label, row.row, row.columns["subject"]) == ("T1w", 2, "12")


def test_an_edited_results_table_is_read_from_where_the_scan_ran(table, tmp_path, monkeypatch):
    results = table("path,status,label", "a.nii,review,flair", "notes.txt,skipped,")
    monkeypatch.chdir(tmp_path / "scans")

    assert [(row.path, row.label) for row in read_labels(results)] == [
        (Path("a.nii").absolute(), "FLAIR")
    ]


def test_usual_spellings_mean_the_known_class():
    meant = {
        "t1w": "T1w",
        "T1-weighted": "T1w",
        "T1 + C": "T1w-post",
        "t1w_post": "T1w-post",
        "T1ce": "T1w-post",
        "T2 Flair": "FLAIR",
        "T2*": "SWI",
        "fdg pet": "FDG-PET",
        "Unknown": "unknown",
        "T1 rho": "T1 rho",
        **{label.lower(): label for label in CORE},
    }

    assert {typed: proper_label(typed) for typed in meant} == meant


def test_taught_and_new_classes_keep_one_spelling(table):
    rows = table("path,label", "scans/a.nii,dti", "scans/b.nii,Tau PET", "scans/c.nii,tau-pet")

    assert [row.label for row in read_labels(rows, ["DTI"])] == ["DTI", "Tau PET", "Tau PET"]


def test_bad_and_unlabelled_scans_are_corrections_but_no_examples(table):
    marks = table("path,label,good", "scans/a.nii,CT,", "scans/b.nii,CT,No", "scans/c.nii,,yes")

    assert [row.good for row in read_corrections(marks)] == [None, False, True]
    assert [row.path.name for row in read_labels(marks)] == ["a.nii"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("scans/b.nii,", "row 3: the label is empty"),
        (",CT", "row 3: the path is empty"),
        ("scans/z.nii,CT", "row 3: there is no 'scans/z.nii'"),
        ("./scans/a.nii,CT", "row 3: row 2 says something else"),
        ('scans/b.nii,"CT\nPD"', "row 3: the label .* holds a line break"),
        ("scans/b.nii,CT,maybe", "row 3: good is 'maybe'"),
    ],
)
def test_a_faulty_row_is_named_with_its_cause(table, line, message):
    with pytest.raises(ScansiftError, match=message):
        read_labels(table("path,label,good", "scans/a.nii,T1w", line))


def test_a_table_without_rows_is_refused(table):
    with pytest.raises(ScansiftError, match="no labelled rows"):
        read_labels(table("path,label"))
