import os
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from scansift import ScansiftError
from scansift.api.labelled import labelled_scans
from scansift.catalogue.decisions import undo
from scansift.catalogue.verdicts import Verdict
from scansift.findings import Code, Finding
from scansift.results_folder import open_results
from scansift.screening.rows import unjudged
from scansift.tables.labels import read_labels
from tests.builders import phantom, write_dicom_series, write_nifti, write_zip

T1, T2 = "in/P01/t1.nii.gz", "in/P01/t2.nii.gz"


@pytest.fixture
def study(study):
    write_nifti(T1, seed=1)
    write_nifti(T2, seed=2)
    study.scan("in")
    return study


def table(text, name="labels.csv"):
    Path(name).write_text(text)
    return name


def decisions(rows):
    return {path: (row.label if row.reviewed else None, row.good) for path, row in rows.items()}


def test_class_and_quality_are_apart_and_each_step_can_be_undone(study):
    before = study.rows()[T1]
    with open_results("r") as catalogue:
        steps = [catalogue.decide(good={before.number: True}).step]
        assert study.rows()[T1].status == before.status
        steps.append(catalogue.decide(labels={before.number: "mine"}).step)
        steps.append(catalogue.decide(labels={before.number: "yours"}).step)
        row = study.rows()[T1]
        assert (row.label, row.status, row.reviewed, row.good) == ("yours", "ok", True, True)

        with pytest.raises(ScansiftError, match="decided on elsewhere"):
            undo(catalogue.db, steps[1])
        for step in reversed(steps):
            undo(catalogue.db, step)
        with pytest.raises(ScansiftError, match="undone already"):
            undo(catalogue.db, steps[0])
    assert replace(study.rows()[T1], seen=None) == replace(before, seen=None)


def test_a_bad_scan_stays_bad_when_its_zip_comes_again_or_its_folder_moves(study):
    labels = table(f"path,label,good\n{T1},,no\n{T2},flair,\n")
    expected = list(decisions(study.take(labels)).values())
    assert expected == [(None, False), ("FLAIR", None)]

    write_zip("again.zip", "in")
    assert list(decisions(study.scan("again.zip")).values()) == expected * 2
    Path("in").rename("moved")
    rows = study.scan("moved")

    assert list(decisions(rows).values()) == expected * 2
    assert study.take(labels) == rows


def test_a_decision_never_passes_to_other_pixels_under_its_path(study, caplog):
    labels = table(f"path,label\n{T2},T2w\n")
    unused = table(f"path,label\n{T2},T2w\n", "never-taken.csv")
    study.take(labels)
    write_nifti(T2, seed=3)
    assert not study.scan("in")[T2].reviewed

    table(f"path,label\n{T2},T2w\n{T1},T1w\n")
    for old in labels, unused:
        assert not study.take(old)[T2].reviewed
    assert "earlier scan" in caplog.text
    assert study.take(table(f"path,label\n{T2},FLAIR\n"))[T2].label == "FLAIR"


def test_corrections_from_other_results_pass_to_no_scan_that_came_later(study):
    labels = table(f"path,label,good,was\n{T1},T1w,,something\n{T2},T2w,,something\n")
    os.utime(T1, (0, 0))
    os.utime(labels, (9, 9))

    assert decisions(study.take(labels)) == {T1: ("T1w", None), T2: (None, None)}


def test_a_table_with_ids_needs_no_true_paths(study):
    rows = study.rows()
    frame = pd.DataFrame({"path": ["elsewhere"], "id": [rows[T2].id], "good": [False]})

    assert decisions(study.take(frame)) == {T1: (None, None), T2: (None, False)}


def test_a_folder_stands_for_its_scans_and_a_wrong_path_takes_nothing(study):
    with pytest.raises(ScansiftError, match="row 3"):
        study.take(table(f"path,label\n{T1},PD\nin/P02,PD\n"))
    assert not study.rows()[T1].reviewed

    rows = study.take(table(f"path,label\n{T1},PD\nin/P01,T2w\n"))
    assert [row.label for row in rows.values()] == ["PD", "T2w"]


def test_a_bad_mark_on_a_copy_leaves_the_original_even_after_a_move(study):
    shutil.copy(T1, "in/P01/t1_copy.nii.gz")
    study.scan("in")
    study.decide("in/P01/t1_copy.nii.gz", good=False)
    Path("in").rename("moved")

    marks = {Path(path).name: row.good for path, row in study.scan("moved").items()}

    assert marks == {"t1.nii.gz": None, "t2.nii.gz": None, "t1_copy.nii.gz": False}


@pytest.mark.parametrize("wrong", [T2, "in/P02/t2.nii.gz"])
def test_one_scan_under_two_people_is_named_by_both_until_one_is_marked_bad(study, wrong):
    shutil.copy(T2, write_nifti("in/P02/t1.nii.gz", seed=5).with_name("t2.nii.gz"))
    rows = study.scan("in")
    [right] = {T2, "in/P02/t2.nii.gz"} - {wrong}
    assert wrong in rows[right].reason
    assert right in rows[wrong].reason

    row = study.decide(wrong, good=False)[right]

    assert (row.good, row.duplicate_of) == (None, None)
    assert "also" not in (row.reason or "")


def test_the_same_voxels_in_another_format_share_their_decisions(study):
    study.decide(T1, label="PD", good=False)
    write_dicom_series("in/P01/dicom", phantom(seed=1))

    [twin] = (row for row in study.scan("in").values() if row.files > 1)

    assert (twin.duplicate_of, twin.label, twin.good) == (T1, "PD", False)


def test_a_flag_outlasts_a_rescan_and_only_a_good_mark_lifts_it(study):
    row = study.rows()[T1]
    verdict = replace(unjudged(row), flagged=True, score=3.0)
    with open_results("r") as catalogue:
        catalogue.db.run("UPDATE rows SET status = 'ok'")
        catalogue.record_screening([Verdict(verdict, Finding(Code.FLAGGED, "It moved."))])
    assert study.rows()[T1].status == "review"
    assert study.decide(T1, good=True)[T1].status == "ok"

    Path("in").rename("moved")
    row = study.scan("moved")["moved/P01/t1.nii.gz"]
    assert (row.flagged, row.score, row.reason.startswith("It moved.")) == (True, 3.0, True)


def test_edits_to_the_table_outlast_a_rescan_and_only_they_are_taught(study):
    study.edit(T2, label="flair", notes="ask the site")
    copy = shutil.copy("r/results.csv", "copy.csv")

    assert decisions(study.scan("in")) == {T1: (None, None), T2: ("FLAIR", None)}
    assert "ask the site" in next(Path("r/edited").iterdir()).read_text()
    assert [row.label for row in read_labels(copy)] == ["FLAIR"]
    for source in "r", "r/results.csv":
        with labelled_scans(source, runner=study.runner) as scans:
            assert [(each.scan.path, each.row.label) for each in scans] == [(T2, "FLAIR")]


def test_a_copy_of_the_table_teaches_nothing_of_other_pixels(study):
    study.edit(T2, label="PD")
    copy = shutil.copy("r/results.csv", "copy.csv")
    with labelled_scans(copy) as [taught]:
        assert taught.row.label == "PD"

    write_nifti(T2, seed=3)
    with pytest.raises(ScansiftError, match="no longer the scan"), labelled_scans(copy):
        pass


def test_a_deleted_scan_is_still_taught_from_its_embedding(study):
    study.decide(T1, label="PD")
    Path(T1).unlink()
    study.scan("in")

    with labelled_scans("r", model=study.model) as [taught]:
        assert (taught.row.label, taught.embedding.shape) == ("PD", (60, 64, 16))


def test_an_edit_counts_once_and_a_stale_spreadsheet_undoes_nothing(study):
    stale = Path("r/results.csv").read_bytes()
    study.edit(T1, label="PD", good="no")
    study.decide(T1, label="SWI", good=True)
    study.edit(T2, reviewed="yes")
    assert decisions(rows := study.scan("in"))[T1] == ("SWI", True)
    assert rows[T2].reviewed

    Path("r/results.csv").write_bytes(stale)

    assert study.scan("in") == rows


def test_an_edit_that_makes_no_sense_stops_a_rescan_and_is_not_lost(study):
    study.edit(T1, good="perhaps")
    with pytest.raises(ScansiftError, match="row 2: good is 'perhaps'"):
        study.scan("in")
    assert "perhaps" in Path("r/results.csv").read_text()


def test_an_edited_table_says_what_was_taken_and_names_a_new_class(study, caplog):
    study.edit(T1, label="T2ww")
    study.edit(T2, status="bad")

    study.rows()

    assert "makes new classes: T2ww." in caplog.text
    assert "Scans decided on: 1. Only its columns label, good and reviewed count." in caplog.text
