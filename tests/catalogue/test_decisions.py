import os
import random
import shutil
from itertools import count
from pathlib import Path

import nibabel as nib
import pandas as pd
import pytest

from scansift import ScansiftError, ScreenResult
from scansift.api.exporting import bids_with
from scansift.api.labelled import labelled_scans
from scansift.results_folder import open_results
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
    before = study.rows()
    assert study.decide(T1, good=True)[T1].status == before[T1].status
    row = study.decide(T1, label="mine")[T1]
    assert (row.label, row.status, row.reviewed, row.good) == ("mine", "ok", True, True)

    with open_results("r") as catalogue:
        assert [catalogue.undo() for _ in range(3)] == [True, True, False]
    assert study.rows() == before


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
    assert right in rows[wrong].assignment.doubt

    row = study.decide(wrong, good=False)[right]

    assert (row.good, row.duplicate_of, row.assignment.doubt) == (None, None, None)


def test_the_same_voxels_in_another_format_share_their_decisions(study):
    study.decide(T1, label="PD", good=False)
    write_dicom_series("in/P01/dicom", phantom(seed=1))

    [twin] = (row for row in study.scan("in").values() if row.files > 1)

    assert (twin.duplicate_of, twin.label, twin.good) == (T1, "PD", False)


def test_a_flag_outlasts_a_rescan_and_only_a_good_mark_lifts_it(study):
    row = study.rows()[T1]
    verdict = ScreenResult(path=T1, status=row.status, id=row.id, flagged=True, score=3.0)
    with open_results("r") as catalogue:
        catalogue.db.run("UPDATE rows SET status = 'ok'")
        catalogue.record_screening([(verdict, "It moved.")], recipe="default")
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

    with labelled_scans("r", encoder=study.model.digest) as [taught]:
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


@pytest.mark.parametrize("seed", range(int(os.environ.get("SCANSIFT_DRAWS", 4))))
def test_any_deliveries_moves_decisions_and_exports_leave_each_decision_with_its_scan(study, seed):
    draw, names, seeds = random.Random(seed), count(), count(3)
    seed_at = {T1: 1, T2: 2}
    labels, bad = {}, set()

    def deliver():
        number = next(seeds)
        path = f"in/P{number:02}/scan{number}.nii.gz"
        seed_at[str(write_nifti(path, seed=number))] = number

    def replace():
        path = draw.choice([each for each in seed_at if ".zip" not in each] or [T1])
        write_nifti(path, seed=(number := next(seeds)))
        seed_at[path] = number

    def rename():
        for path in draw.sample([each for each in seed_at if ".zip" not in each] or [None], 1):
            if path:
                new = Path(path).rename(Path(path).with_name(f"n{next(names)}.nii.gz"))
                new.chmod(0o640)
                seed_at[str(new)] = seed_at.pop(path)

    def send_again():
        folder = draw.choice([Path(each).parent for each in seed_at if ".zip" not in each])
        archive = str(folder / f"again{next(names)}.zip")
        shutil.rmtree("packed", ignore_errors=True)
        shutil.copytree(folder, "packed", ignore=shutil.ignore_patterns("*.zip"))
        write_zip(archive, "packed")
        for file in Path("packed").iterdir():
            seed_at[f"{archive}/{file.name}"] = seed_at[str(folder / file.name)]

    def decide():
        path = draw.choice([path for path, row in study.rows().items() if not row.duplicate_of])
        label, good = draw.choice(["T1w", "T2w", "FLAIR"]), draw.random() < 0.7
        if draw.random() < 0.5:
            study.take(table(f"path,label,good\n{path},{label},{good}\n", f"{next(names)}.csv"))
        else:
            study.edit(path, label=label, reviewed="true", good=str(good))
        labels[seed_at[path]] = label
        (bad.discard if good else bad.add)(seed_at[path])

    def export():
        bids_with(study.runner, Path("r"), Path("ds"))
        for file in Path("ds").glob("sub-*/**/*.nii.gz"):
            voxels = nib.load(file).get_fdata()
            [filed] = (n for n in range(next(seeds)) if (phantom(seed=n) == voxels).all())
            assert filed not in bad
            assert filed not in labels or file.name.endswith(f"_{labels[filed]}.nii.gz")

    steps = [deliver, replace, rename, send_again, decide, decide, export]
    for step in [decide, *draw.choices(steps, k=10), export]:
        step()
        expected = {
            path: (labels.get(number), number not in bad if number in labels else None)
            for path, number in seed_at.items()
        }
        assert decisions(study.scan("in")) == expected, step.__name__
