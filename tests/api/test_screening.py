import json

import pytest

from benchmarks.screening import cohorts, faults
from scansift import ScansiftError, screen
from scansift.api.screening import ReferenceWarning, screen_with
from scansift.screening.profile import Profile
from scansift.screening.recipe import ScreenRecipe
from tests.screening.phantoms import head, model, spoiled, write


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
    profile = Profile.load(tmp_path / "p", model())
    (alone,) = screen_with(runner, [trial / "new/noisy.nii"], model(), profile)
    assert alone.row() == noisy.row() | {
        "score": pytest.approx(noisy.score),
        "nearest_reference": None,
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


def test_too_few_scans_are_not_passed(trial):
    blank, fine = screen([trial / "new/blank.nii", trial / "new/fine.nii"])

    assert (blank.flagged, blank.kind) == (True, None)
    assert (fine.flagged, fine.score) == (None, None)
    assert "too few" in fine.reason
    assert fine.status != "ok"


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
    assert f"Took {sum(row['reference'] for row in rows.values())} typical scans" in run.stderr
    assert "flagged" in (tmp_path / "out/results.csv").read_text().splitlines()[0]
    assert (tmp_path / "out/report.html").exists()


def test_command_ranks_the_worst_first_and_warns(trial, cli):
    run = cli("screen", trial / "new", "-r", trial / "good", "-r", trial / "new/blank.nii")

    assert run.returncode == 0
    assert [line.split()[0] for line in run.stdout.splitlines()[1:4]] == ["flagged"] * 2 + [
        "passed"
    ]
    assert run.stderr.startswith("Warning: The reference")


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
