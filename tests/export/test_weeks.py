"""The data set follows the decisions, week after week."""

import shutil

import nibabel
import pytest

from tests.builders import phantom, write_dicom_series, write_nifti, write_zip
from tests.export.exports import (
    bids_with,
    by_name,
    contents,
    filed,
    fill_in,
    tail,
    validator_errors,
    write_json,
    write_results,
    write_scan,
)

FLAGGED = {"label": "T1w", "flagged": True}


def kept_bytes(dataset):
    """The content of every file of a subject, filed or withdrawn."""
    files = contents(dataset) | contents(dataset.with_name("results") / "withdrawn")
    return {data for path, (data, _) in files.items() if "sub-" in path and "code/" not in path}


def write_diffusion(path):
    write_scan(path, (9, 9, 9, 2)).with_suffix(".bval").write_text("0 1000")
    path.with_suffix(".bvec").write_text("0 1\n0 0\n0 0\n")


def test_a_scan_that_is_marked_bad_is_moved_aside_and_can_come_back(export, decide, tmp_path):
    out = tmp_path / "out"
    for name in ("sub-01/ses-a/t1.nii", "sub-01/ses-b/t1.nii", "sub-02/ses-a/t1.nii"):
        write_scan(tmp_path / "in" / name)
    export()
    (out / "participants.tsv").write_text("participant_id\tage\nsub-01\t50\nsub-02\t71\n")
    before = kept_bytes(out)

    decide("sub-02/ses-a/t1.nii", good=False)
    decide("sub-01/ses-b/t1.nii", good=False)
    found = export(None)

    assert [each.action for each in found.values()] == ["present", "withdrawn", "withdrawn"]
    assert "results/withdrawn/out/1/" in found["sub-02/ses-a/t1.nii"].reason
    assert kept_bytes(out) >= before
    assert (out / "participants.tsv").read_text() == "participant_id\tage\nsub-01\t50\n"
    assert "71" in (tmp_path / "results/withdrawn/out/1/participants.tsv").read_text()
    assert validator_errors(out) == []
    assert export(None)["sub-02/ses-a/t1.nii"].action == "left out"

    decide("sub-02/ses-a/t1.nii", good=True)
    assert export(None)["sub-02/ses-a/t1.nii"].action == "filed"


def test_a_dry_run_foretells_a_withdrawal_and_moves_nothing(export, decide, tmp_path):
    write_scan(tmp_path / "in/p/a.nii")
    export()
    decide("a.nii", label="T2w")
    before = contents(tmp_path / "out")

    plan = export(None, dry_run=True)

    assert contents(tmp_path / "out") == before
    assert export(None) == plan
    assert filed(tmp_path / "out") == ["anat/T2w"]


def test_only_a_good_mark_overrules_a_flag(export, decide, tmp_path):
    write_scan(tmp_path / "in/a.nii")
    export()
    decide("a.nii", label="T1w")

    assert export(lambda _: FLAGGED)["a.nii"].action == "withdrawn"
    decide("a.nii", good=True)
    assert export(None)["a.nii"].action == "filed"


def test_a_new_doubt_withdraws_only_what_rested_on_a_decision(export, decide, tmp_path):
    doubted = {"label": "T2w", "status": "review"}
    for name in "ab":
        write_scan(tmp_path / f"in/{name}/x.nii")
    export()
    decide("b/x.nii", label="T1w")
    export(None)
    decide("b/x.nii", label=None)

    assert [each.action for each in export(lambda _: doubted).values()] == ["present", "withdrawn"]


@pytest.mark.parametrize("fresh_results", [False, True])
def test_a_replaced_scan_gives_way_to_its_successor(export, decide, tmp_path, fresh_results):
    write_nifti(tmp_path / "in/sub-01/t2.nii", seed=1)
    export("T2w")
    before = kept_bytes(tmp_path / "out")
    write_nifti(tmp_path / "in/sub-01/t2.nii", seed=2)
    assert "Scan it again" in export(None)["sub-01/t2.nii"].reason
    if fresh_results:
        shutil.rmtree(tmp_path / "results")

    outcome = export("FLAIR")["sub-01/t2.nii"]

    assert filed(tmp_path / "out") == ["anat/FLAIR"]
    assert "T2w.nii.gz was moved" in outcome.reason
    assert kept_bytes(tmp_path / "out") > before


def test_a_folder_that_holds_another_patient_each_week_withdraws_no_one(export, tmp_path):
    for seed, patient in enumerate(["A-100", "B-200"]):
        write_dicom_series(tmp_path / "in/drop", seed=seed, PatientID=patient, PatientName=patient)
        export()

    assert filed(tmp_path / "out") == ["anat/T1w"] * 2


@pytest.mark.parametrize(("counts", "action"), [((3, 6), "filed"), ((6, 3), "left out")])
def test_a_run_and_a_part_of_it_are_never_two_runs(export, tmp_path, counts, action):
    run = phantom((40, 48, 6, 6))
    for count in counts:
        shutil.rmtree(tmp_path / "in", ignore_errors=True)
        tags = {"SeriesDescription": "rest", "RepetitionTime": 2000}
        write_dicom_series(tmp_path / f"in/{count}", run[..., :count], **tags)
        outcome = export("BOLD")[f"{count}/IM0001.dcm"]

    (image,) = (tmp_path / "out").glob("sub-*/**/*.nii.gz")
    assert (outcome.action, nibabel.load(image).shape[3]) == (action, 6)


def test_an_image_that_a_person_renamed_is_not_filed_again(export, tmp_path):
    write_scan(tmp_path / "in/sub-01/t1.nii")
    export()
    for file in (tmp_path / "out/sub-01/anat").iterdir():
        file.rename(file.with_name(file.name.replace("_T1w", "_UNIT1")))

    assert "has it already" in export(None)["sub-01/t1.nii"].reason
    assert filed(tmp_path / "out") == ["anat/UNIT1"]


def test_a_bad_scan_is_withdrawn_even_if_its_file_was_deleted(export, decide, tmp_path):
    bad, gone, _ = (write_scan(tmp_path / f"in/sub-0{number}/t1.nii") for number in "123")
    export()
    decide("sub-01/t1.nii", good=False)
    bad.unlink()
    gone.unlink()

    export()

    assert [each.name for each in sorted((tmp_path / "out").glob("sub-*"))] == ["sub-02", "sub-03"]


@pytest.mark.parametrize("rescan", [None, "DWI"])
def test_a_mended_bvec_is_filed_under_the_old_name(export, tmp_path, rescan):
    for name in "ab":
        write_diffusion(tmp_path / f"in/sub-01/{name}.nii")
    first = export("DWI")
    (tmp_path / "in/sub-01/a.bvec").write_text("0 0\n0 -1\n0 0\n")

    found = export(rescan)

    assert [each.action for each in found.values()] == ["filed", "present"]
    assert [*map(tail, found.values())] == [*map(tail, first.values())]
    new, old = sorted(tmp_path.rglob("*run-1_dwi.bvec"))
    assert (new.read_text(), old.read_text()) == ("0 0\n0 -1\n0 0\n", "0 1\n0 0\n0 0\n")


def test_a_corrected_answer_is_filed_anew(export, tmp_path):
    write_scan(tmp_path / "in/a.nii", (9, 9, 9, 3), step=2)
    export("BOLD")
    for task in ("rest", "motor"):
        fill_in(tmp_path / "out", {"TaskName": task})
        export(None)

    assert filed(tmp_path / "out") == ["func/task-motor_bold"]


def test_answers_outlast_the_folder_of_held_scans(export, tmp_path):
    write_scan(tmp_path / "in/a.nii", (9, 9, 9, 3))
    export("BOLD")
    fill_in(tmp_path / "out", {"TaskName": "mémoire", "RepetitionTime": "2"})
    export(None)
    shutil.rmtree(tmp_path / "out/held")

    assert [export(None)["a.nii"].action for _ in range(2)] == ["present"] * 2
    assert filed(tmp_path / "out") == ["func/task-memoire_bold"]


def test_events_stay_with_their_run_and_pass_to_no_other(export, decide, tmp_path):
    stated = {"TaskName": "a", "RepetitionTime": 2}
    first = write_scan(tmp_path / "in/sub-01/first.nii", (9, 9, 9, 3), **stated)
    export("BOLD")
    events = tmp_path / "out/sub-01/func/sub-01_task-a_events.tsv"
    events.write_text("onset\tduration\n")
    write_json(first.with_suffix(".json"), **stated | {"RepetitionTime": 3})
    assert (export(None)["sub-01/first.nii"].action, events.exists()) == ("filed", True)

    decide("first.nii", good=False)
    write_scan(tmp_path / "in/sub-01/second.nii", (9, 9, 9, 3), **stated)
    export("BOLD")

    assert filed(tmp_path / "out") == ["func/task-a_bold"]
    assert [file.parts[-6] for file in tmp_path.rglob(events.name)] == ["withdrawn"]


def test_touching_zipping_or_removing_the_sources_changes_nothing(export, tmp_path):
    path = write_scan(tmp_path / "in/sub-01/t1.nii", FlipAngle=8)
    export()
    before = {k: v for k, v in contents(tmp_path / "out").items() if "code/" not in k}

    path.chmod(0o400)
    path.touch()
    found = [*export(None).values()]
    write_zip(tmp_path / "site.zip", tmp_path / "in").rename(tmp_path / "in/site.zip")
    shutil.rmtree(path.parent)
    found += [*export(None).values(), *export().values()]

    assert [(each.action, each.reason) for each in found] == [("present", None)] * 3
    assert {k: v for k, v in contents(tmp_path / "out").items() if "code/" not in k} == before


def test_one_scan_under_two_people_is_filed_for_neither(export, decide, tmp_path):
    source = write_scan(tmp_path / "in/sub-01/t2.nii")
    export()
    shutil.copytree(source.parent, tmp_path / "in/sub-02")

    assert [each.action for each in export().values()] == ["held", "held"]
    assert filed(tmp_path / "out") == []

    decide("sub-01/t2.nii", good=False)
    assert export(None)["sub-02/t2.nii"].destination.startswith("sub-02/")


def test_people_keep_their_subjects_after_a_move_and_under_another_key(
    runner, tmp_path, monkeypatch
):
    def week(folder):
        results = write_results(runner, tmp_path / folder, tmp_path / f"{folder}-results", labels)
        return [each.action for each in bids_with(runner, results, tmp_path / "out")]

    labels = by_name(t1="T1w", t2="T2w")
    for person in ("p1", "p2"):
        write_scan(tmp_path / "in" / person / "t1.nii")
    week("in")
    (tmp_path / "in").rename(tmp_path / "moved")
    write_scan(tmp_path / "moved/p1/t2.nii")
    write_scan(tmp_path / "other/p3/t2.nii")
    monkeypatch.setenv("SCANSIFT_PSEUDONYM_KEY", "a colleague's")

    assert week("moved") == ["present", "filed", "present"]
    assert week("other") == ["held"]
    assert len(list((tmp_path / "out").glob("sub-*"))) == 2


def test_sessions_are_listed_in_order_without_dates(export, tmp_path):
    for seed, date in enumerate(["20230301", "20190704", "20210102"]):
        study = {"StudyDate": date, "StudyInstanceUID": f"1.2.{seed}"}
        write_dicom_series(tmp_path / f"in/{seed}", phantom((20, 24, 6), seed), **study)

    sessions = [each.destination.split("/")[1] for each in export().values()]

    (table,) = (tmp_path / "out").glob("sub-*/*_sessions.tsv")
    assert table.read_text().splitlines() == [
        "session_id\tvisit_order",
        *(f"{sessions[at]}\t{order}" for order, at in enumerate([1, 2, 0], 1)),
    ]


def test_the_model_undoes_no_decision_that_other_results_hold(export, decide, tmp_path):
    write_scan(tmp_path / "in/sub-01/a.nii")
    export("T1w", dry_run=True)
    decide("a.nii", label="T2w")
    export(None)
    shutil.rmtree(tmp_path / "results")

    for _ in range(2):
        assert "The model now says T1w" in export("T1w")["sub-01/a.nii"].reason
    assert filed(tmp_path / "out") == ["anat/T2w"]

    decide("a.nii", label="T1w")
    export(None)
    assert filed(tmp_path / "out") == ["anat/T1w"]


def test_sources_may_lie_in_the_data_sets_sourcedata(runner, tmp_path):
    write_scan(tmp_path / "out/sourcedata/p1/t1.nii")
    (tmp_path / "out/dataset_description.json").write_text("{}")
    results = write_results(runner, tmp_path / "out/sourcedata", tmp_path / "r", lambda _: "T1w")

    assert [each.action for each in bids_with(runner, results, tmp_path / "out")] == ["filed"]
