"""A scan that cannot be found still counts, until it turns up or is said to be gone."""

import shutil
from pathlib import Path

import pytest

import scansift
from scansift import ScansiftError
from scansift.findings import Code, obstacle
from tests.builders import truncate, write_dicom_series, write_nifti, write_zip

RIGHT, WRONG = "in/leeds/P01/t1.nii.gz", "in/york/P02/t1.nii.gz"


@pytest.fixture
def study(study):
    """One scan lies under two people, at two sites."""
    write_nifti(RIGHT, seed=1)
    write_nifti(WRONG, seed=1)
    write_nifti("in/york/P03/t1.nii.gz", seed=2)
    for path in study.scan("in", pattern="{site}/{subject}"):
        study.decide(path, label="T1w")
    return study


def states():
    return [cell.state for cell in scansift.check("r", require="T1w")]


def unmount():
    Path("in/york").rename("away")
    Path("in/york").mkdir()


@pytest.mark.parametrize("scanned", ["in", "in/york"])
def test_an_empty_mount_point_is_reported_and_changes_no_state(study, cli, scanned):
    before = study.rows()
    unmount()

    done = cli("scan", scanned, "-o", "r", "--json")

    assert "Missing: 2 of the scans" in done.stderr
    assert [row.missing for row in study.rows().values()] == [False, True, True]
    assert states() == ["doubtful", "doubtful", "present"]
    assert not [row for row in scansift.export_best("r", "out", jobs=1) if row.destination]

    Path("in/york").rmdir()
    Path("away").rename("in/york")
    assert study.scan("in") == before


def test_a_missing_scan_stops_counting_when_the_user_says_that_it_is_gone(study, cli):
    shutil.rmtree("in/york/P02")
    with pytest.raises(ScansiftError, match="lack no scan"):
        scansift.mark_gone("r", ["in/york", "in/leeds"])
    assert len(study.rows()) == 3

    assert "no longer count: 1" in cli("review", "r", "--gone", "in/york").stdout

    assert list(study.rows()) == [RIGHT, "in/york/P03/t1.nii.gz"]
    assert states() == ["present", "present"]


def test_a_scan_that_was_gone_comes_back_with_its_decisions(study):
    study.decide(WRONG, good=False)
    unmount()
    scansift.mark_gone("r", "in/york")
    shutil.copytree("away", "in/york", dirs_exist_ok=True)

    rows = study.scan("in")

    assert [(row.label, row.good) for row in rows.values()] == [
        *(("T1w", None), ("T1w", False), ("T1w", None))
    ]


def test_a_missing_scan_that_turns_up_elsewhere_has_one_row(study):
    unmount()
    study.scan("in")
    Path("shelf").mkdir()
    Path("away").rename("shelf/york")

    rows = study.scan("shelf")

    assert {path: (row.subject, row.missing) for path, row in rows.items()} == {
        RIGHT: ("P01", False),
        "shelf/york/P02/t1.nii.gz": ("P02", False),
        "shelf/york/P03/t1.nii.gz": ("P03", False),
    }


def test_a_spare_copy_that_is_deleted_is_not_missed(study):
    before = study.rows().keys()
    archive = write_zip("again.zip", "in/york/P03").rename("in/york/P03/again.zip")
    assert len(study.scan("in")) == 4

    archive.unlink()

    assert study.scan("in").keys() == before


def test_a_copy_that_cannot_be_read_today_still_holds_the_other(study):
    truncate(WRONG)

    assert obstacle(study.scan("in")[RIGHT]).code is Code.OTHER_SUBJECT

    write_nifti(WRONG, seed=7)
    assert obstacle(study.scan("in")[RIGHT]) is None


def test_a_series_that_loses_its_first_file_has_changed_and_is_not_missing(study):
    first, *_ = write_dicom_series("in/leeds/P04", seed=4)
    study.scan("in")
    first.unlink()

    rows = [row for row in study.scan("in").values() if row.files > 1]

    assert [(row.files, row.missing) for row in rows] == [(15, False)]


def test_a_scan_that_did_not_move_with_its_tree_is_missing(study):
    Path("in").rename("moved")
    write_nifti("moved/york/P03/t1.nii.gz", seed=8)

    rows = study.scan("moved")

    assert [path for path, row in rows.items() if row.missing] == ["in/york/P03/t1.nii.gz"]
