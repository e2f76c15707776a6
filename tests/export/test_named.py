"""`export` hands over the best scans, and follows the decisions."""

import csv
import shutil

import nibabel
import numpy as np
import pytest

from scansift.errors import ScansiftError
from scansift.export.named.template import Template
from tests.builders import AXIAL, phantom, write_dicom_series, write_nifti
from tests.export.exports import (
    assert_same_image,
    best_with,
    by_name,
    contents,
    write_results,
    write_scan,
)

LABELS = by_name(t1="T1w", t2="T2w", dwi="DWI", bold="BOLD", series="T1w")
FINE = AXIAL @ np.diag([0.5, 0.5, 0.5, 1])


@pytest.fixture
def hand_over(runner, tmp_path):
    def run(scan=True, **options):
        if scan:
            write_results(runner, tmp_path / "in", tmp_path / "results", LABELS)
        return best_with(runner, tmp_path / "results", tmp_path / "out", **options)

    return run


def written(folder):
    return [path for path in contents(folder) if not path.startswith(".") and path != "export.csv"]


def table(folder, name="export.csv"):
    with (folder / name).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_complete_visits_get_their_best_scans_and_a_table_says_why(hand_over, tmp_path):
    for name in ("sub-01/ses-a/t1.nii", "sub-01/ses-a/t2.nii", "sub-02/ses-a/t1.nii"):
        write_scan(tmp_path / "in" / name)
    fine = phantom((24, 28, 12))
    write_nifti(tmp_path / "in/sub-01/ses-a/t1_fine.nii", fine, FINE)

    hand_over(require="t1,T2w")

    out = tmp_path / "out"
    assert written(out) == ["01/a/T1w.nii.gz", "01/a/T2w.nii.gz"]
    assert_same_image(out / "01/a/T1w.nii.gz", fine, FINE)
    first, _, third, fourth = table(out)
    assert table(tmp_path / "results/exports", "out.csv")[0]["path"].endswith("t1_fine.nii")
    assert "finest" in first["reason"]
    assert (third["reason"], fourth["reason"]) == ("Its visit lacks T2w.", "This visit has no T2w.")


def test_the_folder_follows_decisions_and_deliveries(hand_over, decide, tmp_path):
    out, options = tmp_path / "out", {"require": ["T1w", "T2w"]}
    write_nifti(tmp_path / "in/sub-01/t1.nii", seed=1)
    write_scan(tmp_path / "in/sub-01/t2.nii")
    hand_over(**options)
    before = contents(out)
    assert [each.action for each in hand_over(**options)] == ["present", "present"]
    assert contents(out)["01/T1w.nii.gz"] == before["01/T1w.nii.gz"]

    decide("t1.nii", good=False)
    assert [each.action for each in hand_over(scan=False, **options)] == ["withdrawn"] * 2
    assert written(out) == []
    assert (tmp_path / "results/withdrawn/out/1/01/T1w.nii.gz").read_bytes() == before[
        "01/T1w.nii.gz"
    ][0]

    write_nifti(tmp_path / "in/sub-01/t1_again.nii", seed=2)
    hand_over(**options)
    assert written(out) == ["01/T1w.nii.gz", "01/T2w.nii.gz"]
    assert_same_image(out / "01/T1w.nii.gz", phantom(seed=2))

    write_nifti(tmp_path / "in/sub-01/t1_third.nii", seed=3)
    hand_over(**options)
    decide("t1_third.nii", good=True)
    assert [each.action for each in hand_over(**options)] == ["filed", "present", "withdrawn"]
    assert_same_image(out / "01/T1w.nii.gz", phantom(seed=3))


def test_a_held_scan_gives_way_to_the_next_best(hand_over, decide, tmp_path):
    write_nifti(tmp_path / "in/sub-01/t1_a.nii", seed=1, qform_code=0, sform_code=0)
    write_nifti(tmp_path / "in/sub-01/t1_b.nii", seed=2)

    (outcome,) = hand_over()

    assert "A better one is held" in outcome.reason
    assert_same_image(tmp_path / "out" / outcome.destination, phantom(seed=2))
    assert [each.action for each in hand_over()] == ["present"]


def test_nothing_that_it_did_not_write_is_overwritten(hand_over, tmp_path):
    out = tmp_path / "out"
    write_scan(tmp_path / "in/sub-01/t1.nii")
    own = write_scan(out / "01/T1w.nii.gz").read_bytes()
    (out / "export.csv").write_text("mine")
    with pytest.raises(ScansiftError, match="not ours"):
        hand_over()
    (out / "export.csv").unlink()

    assert [each.action for each in hand_over()] == ["held"]
    assert (out / "01/T1w.nii.gz").read_bytes() == own

    (out / "export.csv").write_text("my notes")
    hand_over()
    assert (tmp_path / "results/withdrawn/out/1/export.csv").read_text() == "my notes"


def test_a_file_in_the_place_of_a_folder_costs_only_its_own_scan(hand_over, tmp_path):
    for subject in ("01", "02"):
        write_scan(tmp_path / f"in/sub-{subject}/t1.nii")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/01").write_text("mine")

    assert [each.action for each in hand_over()] == ["held", "filed"]


def test_a_copy_outside_the_visits_is_followed_like_its_scan(hand_over, decide, tmp_path):
    source = write_scan(tmp_path / "in/sub-01/ses-a/t1.nii")
    write_scan(tmp_path / "in/sub-01/ses-b/t2.nii")
    hand_over()
    shutil.copy(source, tmp_path / "in/sub-01/t1.nii")

    reported = sorted(each.destination for each in hand_over())
    assert written(tmp_path / "out") == reported
    assert {each.action for each in hand_over()} == {"present"}

    decide("ses-a/t1.nii", label="unknown")
    hand_over()
    assert written(tmp_path / "out") == ["01/b/T2w.nii.gz"]


def test_a_new_name_leaves_no_second_copy_and_another_class_takes_none_away(hand_over, tmp_path):
    write_scan(tmp_path / "in/sub-01/t1.nii")
    dwi = write_scan(tmp_path / "in/sub-01/dwi.nii", (9, 9, 9, 2))
    dwi.with_suffix(".bval").write_text("0 1000")
    dwi.with_suffix(".bvec").write_text("0 1\n0 0\n0 0\n")
    hand_over()

    hand_over(require="DWI", name="{subject}_{session}_{label}.nii")

    out = tmp_path / "out"
    assert written(out) == ["01/T1w.nii.gz", "01_DWI.bval", "01_DWI.bvec", "01_DWI.nii"]
    assert nibabel.load(out / "01_DWI.nii").shape == (9, 9, 9, 2)
    assert len(table(out)) == 2


def test_no_path_undoes_a_pseudonym(hand_over, tmp_path):
    write_dicom_series(tmp_path / "in/Secret Name")

    hand_over()

    files = contents(tmp_path / "out")
    assert len(written(tmp_path / "out")) == 1
    assert not [path for path, (data, _) in files.items() if b"Secret" in path.encode() + data]


def test_an_unknown_repetition_time_is_written_as_none(hand_over, tmp_path):
    write_scan(tmp_path / "in/sub-01/bold.nii", (9, 9, 9, 3), step=1)

    (outcome,) = hand_over()

    assert nibabel.load(tmp_path / "out" / outcome.destination).header.get_zooms()[3] == 0
    assert "know none" in outcome.reason


def test_a_name_that_two_scans_would_share_is_refused(hand_over, tmp_path):
    for name in ("t1", "t2"):
        write_scan(tmp_path / f"in/sub-01/{name}.nii")

    with pytest.raises(ScansiftError, match=r"2 scans 01\.nii\.gz"):
        hand_over(name="{subject}.nii.gz")


@pytest.mark.parametrize(
    "name",
    ["{subject}.mha", "{patient}.nii", "../{id}.nii", "/tmp/{id}.nii", "{id.x}.nii", "{.nii"],
)
def test_a_malformed_name_is_refused(name):
    with pytest.raises(ScansiftError, match="The name"):
        Template(name)


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("{site}/{subject}/{session}/{label}.nii.gz", "_._x/T2_.nii.gz"),
        ("sub-{subject}_ses-{session}_{label}.nii", "sub-_._x_T2_.nii"),
        ("{label}-{session}-1.nii", "T2_-1.nii"),
    ],
)
def test_values_stay_within_their_part_of_the_name(name, path):
    values = {"site": None, "subject": "../x", "session": None, "label": "T2*"}

    assert Template(name).path(values) == path
