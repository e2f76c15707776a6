"""Results folders, with the corrections and protocols that go with them, open whole."""

import json
import shutil
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import pytest

import scansift
from tests.builders import phantom, write_nifti
from tests.releases.fixtures import (
    EDITED,
    SPLIT_OFF,
    VERSIONS,
    edit_results,
    picked,
    pictures,
    stored_rows,
    touch,
    unpack,
    write_table,
)
from tests.sheets import edit_row

CORRECTED = "in/leeds/P03/baseline/corrected.nii.gz"
STRIPES = "in/leeds/P03/baseline/stripes.nii.gz"
BLANK = "in/leeds/P03/baseline/blank.nii.gz"
VERDICT = ("flagged", "score", "threshold", "fault")
DECISIONS = ("reviewed", "good")
WHOSE = ("site", "subject", "session")


def opened():
    """Have the results open and rewrite their tables and report, by deciding nothing."""
    scansift.take_labels("r", "r/results.csv")
    return stored_rows()


def subjects_in_manifest():
    rows = json.loads(Path("r/manifest.json").read_text())["rows"]
    return {row["path"]: row["subject"] for row in rows if row["subject"]}


def assert_same_rows(now, before, *, but=()):
    """Every field that the release printed is as it was, but for a class that has been decided."""
    assert list(now) == [row["path"] for row in before]
    for row in before:
        is_new = now[row["path"]]["reviewed"] and not row.get("reviewed")
        same = row.keys() - {*but, *(("label", "status", "reviewed") if is_new else ())}
        if row["status"] == "error":  # 0.1.0 gave it false, and later releases null.
            same -= {"reference"}
        assert picked([now[row["path"]]], *same) == picked([row], *same)


@pytest.mark.parametrize("scans", ["in place", "copied"])
def test_a_study_of_0_1_0_keeps_its_rows_subjects_and_edit(scans, folder):
    before = unpack("0.1.0", "study", folder)["rows"]
    subjects, count = subjects_in_manifest(), len(pictures())
    del subjects[SPLIT_OFF]
    if scans == "copied":
        touch("in")

    now = opened()

    assert_same_rows(now, before, but=("subject", "session"))
    assert {path: now[path]["subject"] for path in subjects} == subjects
    assert {path: row["label"] for path, row in now.items() if row["reviewed"]} == {EDITED: "PD"}
    assert not [path for path, row in now.items() if row["label"] and "unread" in row["id"]]
    assert len(pictures()) >= count > len(now)


def test_a_study_of_0_2_0_keeps_its_rows_decisions_and_edit(folder):
    before = unpack("0.2.0", "study", folder)["rows"]

    now = opened()

    assert_same_rows(now, before)
    assert (now[EDITED]["label"], now[EDITED]["reviewed"]) == ("PD", True)


def test_rows_of_0_2_0_gain_their_variants_from_the_stored_header(folder):
    unpack("0.2.0", "study", folder)
    flair = "in/leeds/P01/baseline/flair.nii.gz"
    with closing(sqlite3.connect("r/catalogue.sqlite")) as db, db:
        select = "SELECT number, scan FROM readings JOIN rows USING (number) WHERE path = ?"
        number, packed = db.execute(select, [flair]).fetchone()
        scan = json.loads(zlib.decompress(packed))
        scan["header"] = {"ContrastBolusAgent": "Dotarem", "EchoTime": 0.12}
        packed = zlib.compress(json.dumps(scan).encode())
        db.execute("UPDATE readings SET scan = ? WHERE number = ?", [packed, number])
    shutil.rmtree("in")

    scansift.take_labels("r", write_table("labels.csv", "path,label", f"{flair},FLAIR"))

    row = stored_rows()[flair]
    assert (row["variants"], row["echo_time_ms"]) == (["contrast agent"], 120)


@pytest.mark.parametrize("version", VERSIONS)
def test_pictures_are_kept_where_the_scans_are_out_of_reach(version, folder):
    before = unpack(version, "study", folder)["rows"]
    shown, report = pictures(), Path("r/report.html").read_bytes()
    shutil.rmtree("in")

    now = opened()

    assert Path("r/report.html").read_bytes() != report
    assert len(shown) > len(before)
    assert shown <= pictures()
    assert picked(now.values(), *VERDICT) == picked(before, *VERDICT)


@pytest.mark.parametrize("version", VERSIONS)
def test_downloaded_corrections_are_taken(version, folder):
    unpack(version, "study", folder)
    before = picked(opened().values(), "label", *DECISIONS)

    scansift.take_labels("r", "corrections.csv")

    assert picked(stored_rows().values(), "label", *DECISIONS) == before | {
        CORRECTED: {"label": "T2w", "reviewed": True, "good": None},
        STRIPES: before[STRIPES] | {"good": False},
    }


def test_a_flag_of_0_1_0_outlasts_a_rescan(folder):
    before = unpack("0.1.0", "study", folder)["rows"]

    scansift.scan_into("in", "r", jobs=1)

    assert stored_rows()[BLANK]["flagged"]
    assert picked(stored_rows().values(), *VERDICT) == picked(before, *VERDICT)


def test_a_rescan_of_0_2_0_goes_by_all_that_the_folder_remembers(folder):
    before = unpack("0.2.0", "study", folder)["rows"]
    Path("away").rename("in/leeds/P04")
    write_nifti("in/leeds/P02/month3/t1.nii.gz", phantom((32, 36, 12), seed=30))

    scansift.scan_into("in", "r", jobs=1)

    now = stored_rows()
    returned = now.pop("in/leeds/P04/baseline/t1.nii.gz")
    assert (returned["label"], returned["reviewed"], returned["good"]) == ("T2w", True, False)
    new = now.pop("in/leeds/P02/month3/t1.nii.gz")
    assert [new[name] for name in WHOSE] == ["leeds", "002", "month3"]  # The pattern and the table.
    kept = ("id", "good", "duplicate_of", *WHOSE, *VERDICT)
    assert picked(now.values(), *kept) == picked(before, *kept)
    decided = [row for row in before if row["reviewed"]]
    assert picked((now[row["path"]] for row in decided), "label") == picked(decided, "label")
    assert (now[STRIPES]["label"], now[STRIPES]["reviewed"]) == ("stripes", False)  # The lesson.


def test_protocol_files_give_the_visits_that_they_gave(folder, rows_of):
    printed = unpack("0.2.0", "study", folder)
    edit_results(EDITED, label=picked(printed["rows"], "label")[EDITED]["label"])

    for file, command in ("protocol.toml", "check"), ("drafted.toml", "check drafted"):
        after = rows_of("check", "r", "--protocol", file)
        before, after = (
            [[row[name] for name in (*WHOSE, "label", "state", "path")] for row in rows]
            for rows in (printed[command], after)
        )
        assert after == before


def test_the_report_goes_by_the_remembered_protocol(folder):
    unpack("0.2.0", "study", folder)
    Path("r/report.html").unlink()

    opened()

    assert "exceed 4 mm" in Path("r/report.html").read_text()  # Its limit for FLAIR.


def test_results_of_0_1_0_open_whole_though_some_scans_have_changed(folder):
    before = unpack("0.1.0", "unscreened", folder)["rows"]
    subjects, count = subjects_in_manifest(), len(pictures())
    for path in "in/P01/t1.nii.gz", "in/P03/t1.nii.gz":
        edit_results(path, label="PD")
    header = "\ufeffpath,label,good,was,description"
    write_table("corrections.csv", header, f"{folder}/in/P02/t1.nii.gz,,no,T1w,")
    for file in "in/P01/t1.nii.gz", "in/site.zip":
        Path(file).chmod(0o640)
    write_nifti("in/P03/t1.nii.gz", phantom((32, 36, 12), seed=9))
    shutil.move("in/P04", "away")

    scansift.take_labels("r", "corrections.csv")

    now = stored_rows()
    assert_same_rows(now, before, but=("subject", "session"))
    assert {path: now[path]["subject"] for path in subjects} == subjects
    assert len(pictures()) >= count > len(now)
    assert unread(now) == ["in/P03/t1.nii.gz", "in/P04/t1.nii.gz"]

    shutil.move("away", "in/P04")
    assert unread(opened()) == ["in/P03/t1.nii.gz"]
    Path("in").rename("moved")
    later = picked(scansift.scan_into("moved", "r", jobs=1), *DECISIONS)
    assert later["moved/P01/t1.nii.gz"] == {"reviewed": True, "good": None}
    assert later["moved/P02/t1.nii.gz"] == {"reviewed": False, "good": False}
    assert later["moved/P03/t1.nii.gz"] == {"reviewed": False, "good": None}


def unread(rows):
    return [path for path, row in rows.items() if (row["id"] or "").startswith("unread-")]


@pytest.mark.parametrize("opened_first", [False, True])
def test_an_edit_of_0_1_0_follows_scans_that_moved_before_the_upgrade(folder, opened_first):
    before = unpack("0.1.0", "study", folder)["rows"]
    subject = subjects_in_manifest()[EDITED]
    Path("in").rename("moved")
    if opened_first:
        assert "unread" in opened()[EDITED]["id"]

    scansift.scan_into("moved", "r", jobs=1)

    now = stored_rows()
    row = now[EDITED.replace("in/", "moved/", 1)]
    assert (row["label"], row["reviewed"], row["subject"]) == ("PD", True, subject)
    assert not [path for path, each in now.items() if "unread" in (each["id"] or "")]
    flagged = [[each["flagged"] for each in rows].count(True) for rows in (now.values(), before)]
    assert flagged[0] == flagged[1] > 0
    assert not Path("r/manifest.json").exists()


def test_a_plain_screening_keeps_the_verdicts_by_references_that_0_2_0_forgot(folder):
    before = unpack("0.2.0", "study", folder)["rows"]
    flagged = {row["path"] for row in before if row["flagged"]}

    rows = scansift.screen("r", jobs=1)

    assert {row.path for row in rows if row.flagged} >= flagged != set()
    assert "other references of yours" in " ".join(rows.notices)


def test_a_lesson_of_0_2_0_is_used_after_the_folder_has_moved(folder):
    before = {row["path"]: row["label"] for row in unpack("0.2.0", "study", folder)["rows"]}
    Path("r").rename("moved")

    rows = scansift.scan_into("in", "moved", jobs=1)

    assert {row.label for row in rows if row.path == STRIPES} == {before[STRIPES]}
    assert scansift.Model.load().version not in {row.model for row in rows}


def test_a_sheet_of_0_2_0_undoes_no_decision_made_since_the_upgrade(folder):
    unpack("0.2.0", "study", folder)
    sheet = shutil.copy("r/results.csv", "open.csv")
    Path("later.csv").write_text(f"path,good\n{STRIPES},no")
    scansift.take_labels("r", "later.csv")

    edit_row(sheet, STRIPES, good="yes")
    shutil.copy(sheet, "r/results.csv")

    assert opened()[STRIPES]["good"] is False
    assert list(Path("r/conflicts").iterdir())


def test_a_model_that_0_2_0_has_lost_is_asked_for(folder):
    unpack("0.2.0", "study", folder)
    for file in Path().rglob("*.scansift"):
        if file.is_file():
            file.unlink()

    with pytest.raises(scansift.ScansiftError, match="--model shipped"):
        scansift.scan_into("in", "r", jobs=1)
    assert scansift.scan_into("in", "r", model="shipped", jobs=1)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_dry_run_leaves_an_old_folder_as_it_is(version, folder):
    unpack(version, "study", folder)
    before = {file: file.read_bytes() for file in Path("r").rglob("*") if file.is_file()}

    assert scansift.export_best("r", "new", dry_run=True, jobs=1)

    assert {file: file.read_bytes() for file in Path("r").rglob("*") if file.is_file()} == before
