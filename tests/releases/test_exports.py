"""Data sets and export folders are followed, and nothing in them is filed a second time."""

import json
import re
import shutil
from pathlib import Path

import nibabel
import pytest

import scansift
from tests.export.exports import leaks
from tests.releases.fixtures import (
    EDITED,
    SPLIT_OFF,
    VERSIONS,
    answer_sheet,
    contents,
    edit_results,
    picked,
    stored_rows,
    unpack,
    write_table,
)

DATASET = Path("dataset")
IMAGES = r"sub-.*\.nii\.gz"
VISIBLE_IMAGES = r"[^.].*\.nii\.gz"
REJECTED = "in/leeds/P01/baseline/t1.nii.gz"


def handed_over(folder, pattern):
    """Return the bytes and times of the files whose paths begin with a pattern."""
    return {path: each for path, each in contents(folder).items() if re.match(pattern, path)}


def actions(rows):
    return {row.path: (row.action, row.destination) for row in rows}


def on_a_second_run(rows):
    """Return what an export that changes nothing says of the rows that have files."""
    again = {"filed": "present", "present": "present", "held": "held"}
    kept = (row for row in rows if row["action"] in again and row["destination"])
    return {row["path"]: (again[row["action"]], row["destination"]) for row in kept}


def unpack_study(version, folder):
    """Unpack a study without its edit, which would change the exports."""
    printed = unpack(version, "study", folder)
    edit_results(EDITED, label=picked(printed["rows"], "label")[EDITED]["label"])
    return printed


def decide(*lines):
    scansift.take_labels("r", write_table("decisions.csv", "path,label,good", *lines))


@pytest.mark.parametrize("version", VERSIONS)
def test_a_data_set_stays_as_it_is_until_a_scan_is_rejected(version, folder):
    wanted = on_a_second_run(unpack_study(version, folder)["bids"])
    before, images = handed_over(DATASET, "sub-"), handed_over(DATASET, IMAGES)
    labels = None
    if version == "0.1.0":
        labels = "labels.csv"  # Its results kept no decisions.
        del wanted["in/leeds/P02/baseline/t1_again.nii.gz"]  # It called a second copy present too.
        person = Path(wanted.pop(SPLIT_OFF)[1]).parts[0]
        before = {path: each for path, each in before.items() if not path.startswith(person)}

    now = actions(scansift.export_bids("r", DATASET, labels=labels, jobs=1))

    held = "in/leeds/P02/baseline/dwi.nii.gz"
    assert now[held][0] == wanted.pop(held)[0] == "held"
    assert {path: now[path] for path in wanted} == wanted
    assert "task-motor" in now["in/leeds/P02/baseline/bold.nii.gz"][1]  # The sheet's answer.
    assert before.items() <= handed_over(DATASET, "sub-").items()
    assert len(handed_over(DATASET, IMAGES)) == len(images)
    assert (DATASET / now[SPLIT_OFF][1]).is_file()

    images = handed_over(DATASET, IMAGES)
    decide(f"{REJECTED},,no")
    assert actions(scansift.export_bids("r", DATASET, jobs=1))[REJECTED][0] == "withdrawn"
    assert images.keys() - handed_over(DATASET, "sub-").keys() == {wanted[REJECTED][1]}


def test_an_export_folder_stays_as_it_is_until_a_scan_is_rejected(folder):
    wanted = on_a_second_run(unpack_study("0.2.0", folder)["export"])
    before = handed_over("handover", VISIBLE_IMAGES)
    assert sorted(before) == [
        *("001/baseline/T1w.nii.gz", "001/month3/T1w.nii.gz"),
        *("002/baseline/T1w.nii.gz", "005/baseline/T1w.nii.gz"),
    ]

    now = actions(scansift.export_best("r", "handover", require="T1w", jobs=1))

    assert {path: each for path, each in now.items() if each[1]} == wanted
    assert handed_over("handover", VISIBLE_IMAGES) == before

    decide(f"{REJECTED},,no")
    scansift.export_best("r", "handover", require="T1w", jobs=1)
    del before["001/baseline/T1w.nii.gz"]
    assert handed_over("handover", VISIBLE_IMAGES) == before


def test_a_data_set_of_0_1_0_is_followed_from_new_results_under_another_key(folder, monkeypatch):
    printed = unpack("0.1.0", "filed", folder)["bids"]
    assert sorted(row["action"] for row in printed) == ["filed"] * 5 + ["held"]
    answer_sheet(DATASET, TaskName="motor")
    before, subjects = contents(DATASET), sorted(DATASET.glob("sub-*"))
    Path("in").rename("moved")
    monkeypatch.setenv("SCANSIFT_PSEUDONYM_KEY", "another")
    scansift.screen_into("moved", "r", jobs=1)
    names = {"t2": "T2w", "dwi": "DWI", "bold": "BOLD", "rest": "BOLD"}
    good = (f"moved/p1/{name}.nii,{label},yes" for name, label in names.items())
    decide("moved/p2,T1w,yes", "moved/p1/flair.nii,FLAIR,", *good)
    assert stored_rows()["moved/p1/flair.nii"]["flagged"]

    found = scansift.export_bids("r", DATASET, jobs=1)

    assert {Path(each.path).name: each.action for each in found} == {
        "IM0001.dcm": "present",
        "t2.nii": "present",
        "dwi.nii": "present",
        "flair.nii": "withdrawn",
        "bold.nii": "filed",
        "rest.nii": "filed",  # The release gave it a repetition time of 1 s.
    }
    images = handed_over(DATASET, IMAGES)
    assert sorted(re.sub(r"(sub|ses)-[^/_]+[/_]|\.nii\.gz", "", path) for path in images) == [
        *("anat/T1w", "anat/T2w", "dwi/dwi", "func/task-motor_bold", "func/task-rest_bold")
    ]
    assert sorted(DATASET.glob("sub-*")) == subjects
    after = contents(DATASET)
    changed = [p for p in before if p.startswith("sub-") and after.get(p) != before[p]]
    assert {path.rpartition("_")[2].partition(".")[0] for path in changed} == {"FLAIR", "bold"}
    assert [file.name for file in (DATASET / "held").iterdir()] == ["fill-in.csv"]


def kept_bytes(*folders):
    """Return the content of each file of a subject, filed or set aside."""
    files = (item for each in folders for item in contents(each).items())
    return {data for path, (data, _) in files if "sub-" in path and "code/" not in path}


def test_what_0_1_0_filed_wrongly_is_withdrawn(folder):
    printed = unpack("0.1.0", "misfiled", folder)["bids"]
    assert [row["action"] for row in printed] == ["filed"] * 9
    before = kept_bytes(DATASET)
    for path in sorted(Path("in/other").iterdir())[12:]:
        path.unlink()  # A part of a scan takes nothing from the whole one.
    scansift.scan_into("in", "r", jobs=1)
    names = ("pieces", "mosaic", "other", "p/t1_named.nii", "p/t1_plain.nii")
    decide("in/p/inv1.nii,MP2RAGE,", *(f"in/{name},T1w," for name in names))

    plan = scansift.export_bids("r", DATASET, dry_run=True, jobs=1)
    found = scansift.export_bids("r", DATASET, jobs=1)

    assert {each.path: each.action for each in found} == {
        "in/mosaic/IM0001.dcm": "held",
        "in/other/IM0001.dcm": "left out",
        "in/p/inv1.nii": "held",
        "in/p/t1_named.nii": "filed",
        "in/p/t1_plain.nii": "present",
        "in/pieces/IM0001.dcm": "filed",
    }
    assert found == plan
    slices = sorted(nibabel.load(each).shape[2] for each in DATASET.glob("sub-*/**/*.nii.gz"))
    assert slices == [4, 6, 6, 16]
    assert not [file for file in DATASET.glob("sub-*/**/*.json") if "Doe" in file.read_text()]
    assert kept_bytes(DATASET, "r") >= before


@pytest.mark.parametrize("out", ["dataset", "handover"])
def test_a_folder_of_0_2_0_loses_its_paths_and_withdrawn_scans_to_the_results(folder, out):
    rows = unpack_study("0.2.0", folder)["rows"]
    hidden = Path(out, "withdrawn" if out == "dataset" else ".scansift/withdrawn", "7/Smith/a.nii")
    hidden.parent.mkdir(parents=True)
    hidden.write_text("rejected")
    before = {data for data, _ in contents(hidden.parents[2]).values()}
    assert leaks(Path(out), "withdrawn")
    records = Path(out).glob("code/scansift/*.json" if out == "dataset" else ".scansift/*.json")
    guessable = {place for file in records for place in json.loads(file.read_text())["places"]}
    assert guessable

    def export():
        if out == "dataset":
            return scansift.export_bids("r", out, jobs=1)
        return scansift.export_best("r", out, require="T1w", jobs=1)

    export()

    paths = (row["path"] for row in rows)
    assert leaks(Path(out), "withdrawn", "Smith", *paths, *guessable, '"version": 2') == []
    assert {data for data, _ in contents(Path("r/withdrawn", out)).values()} >= before
    after = contents(Path(out))
    export()
    assert contents(Path(out)).keys() == after.keys()
    assert [each.name for each in Path("r/withdrawn", out).iterdir()] == ["1"]


def test_what_0_2_0_let_into_sidecars_and_names_goes_and_a_persons_edits_stay(folder):
    printed = unpack_study("0.2.0", folder)["bids"]
    images = {row["path"]: row["destination"] for row in printed}
    sidecar = DATASET / images[REJECTED].replace(".nii.gz", ".json")
    own = {"SeriesDescription": "T1 Smith", "AcquisitionTime": "10:11:12", "FlipAngle": 7}
    sidecar.write_text(json.dumps(own | {"Instructions": "Lie still"}))
    named = next(each for each in images.values() if each and each.endswith("month3_T1w.nii.gz"))
    stem = Path(named).name.removesuffix("_T1w.nii.gz")
    for file in list(DATASET.rglob(f"{stem}_T1w.*")):
        if file.suffix == ".json":
            file.write_text(file.read_text().replace(stem, f"{stem}_acq-20190304"))
        file.rename(file.with_name(file.name.replace(stem, f"{stem}_acq-20190304")))
    image = contents(DATASET)[images[REJECTED]]

    now = actions(scansift.export_bids("r", DATASET, jobs=1))

    assert leaks(DATASET, "Smith", "10:11", "20190304") == []
    assert ("filed", named) in now.values()
    assert contents(DATASET)[images[REJECTED]] == image
    assert json.loads(sidecar.read_text()) == {
        "SeriesDescription": "T1 [text]",
        "FlipAngle": 7,
        "Instructions": "Lie still",
    }
    assert "Smith" in next(Path("r/withdrawn").rglob(sidecar.name)).read_text()


def test_a_copy_of_results_that_0_2_0_made_does_not_undo_an_export(folder):
    unpack_study("0.2.0", folder)
    shutil.copytree("r", "older")
    decide(f"{REJECTED},,no")
    scansift.export_bids("r", DATASET, jobs=1)

    with pytest.raises(scansift.ScansiftError, match="another copy"):
        scansift.export_bids("older", DATASET, jobs=1)
