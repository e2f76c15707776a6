import io
import json
import shutil

import nibabel
import numpy as np
import pytest
from PIL import Image

from benchmarks.screening import cohorts, faults, local
from scansift import ScansiftError, scan, screen
from scansift.api.evaluating_screening import evaluate_screening
from scansift.api.scanning import scan_into
from scansift.api.screening import ReferenceWarning, screen_into, screen_with
from scansift.results_folder import open_results
from scansift.screening.profile import Profile
from scansift.screening.recipe import ScreenRecipe
from tests.screening.phantoms import head, limb, model, spoiled, write


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trial")
    for person in range(15):
        write(folder / "good" / f"{person:02}.nii", head(person))
    blank = head(50)
    blank.values[..., 8] = 0
    write(folder / "new/blank.nii", blank)
    write(folder / "new/fine.nii", head(51))
    write(folder / "new/noisy.nii", spoiled(faults.noise))
    return folder


def test_new_scans_are_judged_against_references_and_then_against_their_profile(
    trial, runner, tmp_path
):
    results = screen(trial / "new", trial / "good", save=tmp_path / "p", thumbnails=True)

    blank, fine, noisy = results
    assert (blank.flagged, fine.flagged, noisy.flagged) == (True, False, True)
    assert (blank.reason.split(":")[0], blank.worst_slice) == ("Blank slices", 9)
    assert "ok" not in (blank.status, noisy.status)
    assert noisy.picture[:2] == noisy.reference_picture[:2] == b"\xff\xd8"
    assert fine.picture is None
    assert noisy.snr < fine.snr / 2
    profile = Profile.load(tmp_path / "p", model())
    (alone,) = screen_with(runner, [trial / "new/noisy.nii"], model(), profile)
    assert alone.row() == noisy.row() | {
        "score": pytest.approx(noisy.score),
        "nearest_reference": None,
        "subject": alone.subject,
    }
    assert "/good/" in noisy.nearest_reference


def test_outlying_and_unreadable_references_are_warned_of(trial, tmp_path):
    (tmp_path / "cut.nii").write_bytes((trial / "new/fine.nii").read_bytes()[:1000])

    with pytest.warns(ReferenceWarning) as caught:
        (result,) = screen(
            trial / "new/blank.nii", [trial / "good", trial / "new/blank.nii", tmp_path]
        )

    assert result.flagged
    first, second = (str(each.message) for each in caught)
    assert "cut.nii cannot be read" in first
    assert "blank.nii is itself an outlier" in second


def test_a_head_is_judged_alone_and_another_body_part_is_measured_but_not_passed(trial, tmp_path):
    paths = [trial / "new/blank.nii", trial / "new/fine.nii", write(tmp_path / "leg.nii", limb(0))]

    rows = by_name(screen(paths))

    assert [(rows[p.name].flagged, rows[p.name].kind) for p in paths] == [
        (True, None),
        (False, None),
        (None, None),
    ]
    assert "too few" in rows["leg.nii"].reason
    assert rows["leg.nii"].status != "ok"
    assert (rows["leg.nii"].snr > 0, rows["leg.nii"].coverage) == (True, None)
    assert rows["fine.nii"].coverage > 0.99


def test_a_mask_is_not_screened_and_keeps_its_status(tmp_path):
    write(tmp_path / "mask.nii", head(0).holding(head(0).values > 300))

    (before,), (row,) = scan(tmp_path), screen(tmp_path)

    assert (row.label, row.status, row.flagged, row.snr) == ("mask", before.status, None, None)
    assert "Not judged: masks" in row.reason


def test_wrapped_values_are_an_overflow_unless_a_person_says_that_they_are_phase(tmp_path):
    for name in ("a", "b"):
        write(tmp_path / f"{name}.nii", spoiled(local.overflow, person=ord(name)))
    scan_into(tmp_path, results := tmp_path / "results", jobs=1)
    with open_results(results, "write") as catalogue:
        catalogue.decide(labels={2: "phase"})

    assert [row.fault for row in screen(results, jobs=1)] == ["overflow", None]


def test_the_phase_of_a_field_map_is_no_overflow(tmp_path):
    write(tmp_path / "sub-01_phasediff.nii", spoiled(local.overflow))
    scan_into(tmp_path, results := tmp_path / "results", jobs=1)
    with open_results(results, "write") as catalogue:
        catalogue.decide(labels={1: "fieldmap"})

    assert [row.flagged for row in screen(results, jobs=1)] == [None]


def test_a_head_that_cannot_be_placed_says_so(tmp_path):
    write(tmp_path / "in/one.nii", head(0).holding(head(0).values[..., 12:14]))
    (row,) = scan_into(tmp_path / "in", tmp_path / "results", jobs=1)
    with open_results(tmp_path / "results", "write") as catalogue:
        catalogue.decide(labels={row.number: "T1w"})

    (row,) = screen(tmp_path / "results", jobs=1)

    assert (row.flagged, row.status, row.coverage) == (False, "ok", None)
    assert "template of a head does not fit" in row.reason


def test_after_a_scan_only_the_flagged_are_read_again_and_only_once(trial, tmp_path):
    scan_into(trial / "new", tmp_path, cache=False)

    def work():
        told = {}
        screen(tmp_path, cache=False, progress=lambda stage, _, total: told.update({stage: total}))
        return {stage: total for stage, total in told.items() if total}

    first = work()

    flagged = sum(bool(row.flagged) for row in screen(tmp_path))
    assert first == {"Drawing faults": flagged, "Linking heads": 3}
    assert work() == {}


def test_the_picture_marks_the_fault(tmp_path):
    write(tmp_path / "void.nii", spoiled(local.void))

    (row,) = screen(tmp_path, jobs=1)

    red, _, blue = np.asarray(Image.open(io.BytesIO(row.picture)), int).transpose(2, 0, 1)
    down, across = np.argwhere(red - blue > 100).mean(axis=0).astype(int)
    assert (row.fault, red[down, across] < 20) == ("signal void", True)


def test_too_few_references_are_refused(trial):
    with pytest.raises(ScansiftError, match="Too few references"):
        screen(trial / "new/fine.nii", sorted((trial / "good").iterdir())[:4])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"profile": "p", "references": "good"}, "its own references"),
        ({"recipe": "belton2021", "save": "p"}, "cannot be saved"),
        ({"recipe": "puch2019"}, "belton2021"),
    ],
)
def test_wrong_call_is_refused_before_any_work(options, cause):
    with pytest.raises(ScansiftError, match=cause):
        screen("absent", **options)


def test_another_method_gives_its_own_scores(trial):
    recipe = ScreenRecipe(method="isolation-forest", size_px=64)

    _, fine, noisy = screen(trial / "new", trial / "good", recipe=recipe)

    assert 0 < fine.score < noisy.score < 1
    assert 0 < noisy.threshold < 1


def test_command_finds_references_and_writes_every_output(trial, cli, tmp_path):
    (tmp_path / "notes.nii").write_text("no scan")

    run = cli("screen", trial, tmp_path / "notes.nii", "--json", "-o", tmp_path / "out")

    rows = {row["path"].split("/")[-1]: row for row in map(json.loads, run.stdout.splitlines())}
    assert run.returncode == 1
    assert (rows["notes.nii"]["status"], rows["notes.nii"]["flagged"]) == ("error", None)
    assert [rows[name]["fault"] for name in ("blank.nii", "noisy.nii")] == ["blank slices", "noise"]
    assert not any(row["reference"] and row["flagged"] for row in rows.values())
    assert "flagged" in (tmp_path / "out/results.csv").read_text().splitlines()[0]
    assert (tmp_path / "out/report.html").exists()


def test_command_ranks_the_worst_first_and_warns(trial, cli):
    run = cli("screen", trial / "new", "-r", trial / "good", "-r", trial / "new/blank.nii")

    assert run.returncode == 0
    assert [line.split()[0] for line in run.stdout.splitlines()[1:4]] == ["flagged"] * 2 + [
        "passed"
    ]
    assert run.stderr.startswith("Warning: The reference")
    assert run.stdout.splitlines()[5:8] == [
        "Rows: 2 flagged, 1 passed.",
        "Flagged for: 1 blank slices, 1 noise.",
        "Judged: 3 against your references.",
    ]


def test_real_head_motion_outranks_still_scans(shared):
    rows = cohorts.read_rows(shared / "cohorts/ds003639-motion")
    references = [row for row in rows if row["good"] == "yes"][:15]
    rest = {
        str(r["path"]): r["good"]
        for r in rows
        if r["subject"] not in {e["subject"] for e in references}
    }

    results = screen(rest, [row["path"] for row in references])

    still, moved = ([r.score for r in results if rest[r.path] == good] for good in ("yes", "no"))
    assert sum(bad > good for bad in moved for good in still) > 0.95 * len(moved) * len(still)


def by_name(rows):
    return {row.path.split("/")[-1]: row for row in rows}


def test_results_folder_is_screened_and_keeps_its_verdicts_marks_and_features(trial, cli, tmp_path):
    scans, results = shutil.copytree(trial, tmp_path / "scans"), tmp_path / "results"
    scan_into(scans, results, jobs=1)

    run = cli("screen", results, "-r", scans / "good", "-r", scans / "new/noisy.nii")

    assert "noisy.nii is itself an outlier, and was set aside" in run.stderr
    assert "was set aside" in (results / "report.html").read_text()
    with open_results(results) as catalogue:
        rows = by_name(catalogue.rows())
        assert [name for name, row in rows.items() if row.flagged] == ["blank.nii", "noisy.nii"]
        assert rows["noisy.nii"].set_aside
        catalogue.decide(good={rows["00.nii"].number: False, rows["noisy.nii"].number: True})

    shutil.rmtree(scans)
    with pytest.warns(ReferenceWarning) as warned:
        rows = by_name(screen(results))

    assert "00.nii was set aside: it is marked bad" in str(warned[0].message)
    assert "noisy.nii is itself an outlier, but was kept" in str(warned[1].message)
    assert (rows["00.nii"].reference, rows["noisy.nii"].reference) == (False, True)
    assert (rows["fine.nii"].flagged, rows["blank.nii"].flagged) == (False, True)
    assert rows["blank.nii"].picture
    assert "1 flagged, 1 marked good." in cli("screen", results).stdout


def test_scan_with_no_references_in_a_results_folder_keeps_its_status(trial, tmp_path):
    scan_into(write(tmp_path / "leg.nii", limb(0)), tmp_path := tmp_path / "results", jobs=1)
    with open_results(tmp_path) as catalogue:
        catalogue.db.run("UPDATE rows SET status = 'ok'")

    (row,) = screen(tmp_path, jobs=1)

    assert (row.flagged, row.status) == (None, "ok")
    assert row.reason.startswith("Not judged")


def test_earlier_deliveries_are_the_references_of_a_later_one(trial, tmp_path):
    screen_into(trial / "good", tmp_path)

    rows = by_name(screen_into(trial / "new", tmp_path))

    assert [(name, row.flagged) for name, row in rows.items()] == [
        ("blank.nii", True),
        ("fine.nii", False),
        ("noisy.nii", True),
    ]


def test_fault_in_a_later_volume_is_named_and_shown(tmp_path):
    first = head(0, (64, 72, 20))
    volumes = np.stack([first.values] * 6, axis=-1)
    volumes[:, :, 10, 4] = 0
    nibabel.save(nibabel.Nifti1Image(volumes, first.volume.affine), tmp_path / "bold.nii.gz")

    (row,) = screen(tmp_path, jobs=1, thumbnails=True)

    assert row.reason.startswith("Blank slices: slice 11 of volume 5 is empty.")
    assert (row.flagged, row.worst_volume, row.worst_slice) == (True, 5, 11)
    assert row.picture[:2] == b"\xff\xd8"


@pytest.mark.parametrize("recipe", [None, ScreenRecipe(method="isolation-forest", size_px=64)])
def test_images_in_memory_are_screened(recipe):
    *good, noisy = (
        nibabel.Nifti1Image(scan.values, scan.volume.affine)
        for scan in [*map(head, range(7)), spoiled(faults.noise)]
    )

    fine, bad = screen([good[0], noisy], good[1:], recipe=recipe)

    assert fine.score < bad.score
    assert recipe or (fine.flagged, bad.fault) == (False, "noise")


def test_save_replaces_a_profile_but_no_other_file(trial, tmp_path):
    scan = shutil.copy(trial / "new/fine.nii", tmp_path)
    for _ in range(2):
        screen(scan, trial / "good", save=tmp_path / "trial.profile")

    with pytest.raises(ScansiftError, match="would be lost"):
        screen(tmp_path, trial / "good", save=scan)

    assert (tmp_path / "fine.nii").read_bytes() == (trial / "new/fine.nii").read_bytes()


def test_real_motion_is_found_when_half_the_cohort_moved(shared, tmp_path):
    rows = cohorts.read_rows(shared / "cohorts/ds003639-motion")
    recorded = scan_into([row["path"] for row in rows], tmp_path)
    with open_results(tmp_path, "write") as catalogue:  # Only trusted labels make references.
        catalogue.decide(labels=dict.fromkeys(recorded.numbers, "T1w"))

    flagged = {row.path: row.flagged for row in screen(tmp_path)}

    still, moved = (
        [flagged[str(r["path"])] for r in rows if r["good"] == g] for g in ("yes", "no")
    )
    assert moved.count(True) >= 0.85 * len(moved)
    assert still.count(True) <= 1


@pytest.fixture
def marks(trial, tmp_path):
    lines = [f"{trial}/good,yes", f"{trial}/new/fine.nii,Yes"]
    lines += [f"{trial}/new/{name}.nii,no" for name in ("blank", "noisy")]
    (tmp_path / "marks.csv").write_text("\n".join(["path,good", *lines]))
    return tmp_path / "marks.csv"


def test_evaluation_scores_all_but_the_references(trial, marks, cli):
    run = cli("evaluate", marks, "--reference", trial / "good", "--json")

    assert json.loads(run.stdout) == {
        "references": 15,
        "auc": 1,
        "bad_flagged": {"hits": 2, "total": 2},
        "good_flagged": {"hits": 0, "total": 1},
        "not_judged": 0,
    }


def test_papers_experiment_draws_its_references_from_the_table(marks):
    recipe = ScreenRecipe(method="isolation-forest", size_px=64)

    figures = evaluate_screening(marks, draws=2, recipe=recipe)

    assert [(each.good_flagged.total, each.bad_flagged.total) for each in figures] == [(8, 2)] * 2
    assert all(0.5 < each.auc <= 1 for each in figures)
