"""A results folder holds all that its results depend on, wherever it is moved."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import scansift
from scansift.results_folder import open_results
from scansift.serve.review.handler import Handler
from tests.builders import AXIAL, phantom, write_dicom_series, write_nifti

ONE = {"jobs": 1}


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def noisy(seed):
    noise = np.random.default_rng(seed).normal(0, 100, phantom().shape)
    return np.abs(phantom(seed=seed) + noise).astype(np.int16)


@pytest.fixture
def cohort():
    """So many of its scans are noisy that only the given references show them up."""
    for seed in range(10):
        write_nifti(f"good/P{seed:02}/a.nii", seed=seed)
        write_nifti(f"in/P{seed + 10}/a.nii", noisy(seed + 10))
    scansift.scan_into("in", "r", **ONE)


def flags(results="r"):
    with open_results(results) as catalogue:
        return [getattr(row, "flagged", None) for row in catalogue.rows()]


@pytest.mark.usefixtures("cohort")
@pytest.mark.parametrize("way", ["folder", "paths", "profile"])
def test_a_plain_screening_uses_the_references_that_were_last_given(way):
    if way == "profile":
        scansift.screen("good", "good", save="good.profile", **ONE)
        scansift.screen_into("in", "r", profile="good.profile", **ONE)
        Path("good.profile").unlink()
    else:
        scansift.screen_into("r" if way == "folder" else "in", "r", "good", **ONE)
    assert flags() == [True] * 10
    shutil.rmtree("good")
    Path("r").rename("moved")
    write_nifti("later/P30/a.nii", noisy(30))
    scansift.scan_into("later", "moved", **ONE)

    scansift.screen("moved", **ONE)

    assert flags("moved") == [True] * 11
    scansift.screen("moved", forget_references=True, **ONE)
    assert sum(map(bool, flags("moved"))) < 3


@pytest.mark.usefixtures("cohort")
def test_references_for_one_delivery_change_no_verdict_on_another():
    scansift.screen_into("in", "r", "good", **ONE)
    for seed in range(40, 48):
        write_nifti(f"{'lax' if seed < 46 else 'later'}/P{seed}/a.nii", noisy(seed))
    scansift.screen_into("later", "r", "lax", **ONE)

    rows = scansift.screen("r", **ONE)

    assert flags() == [True] * 10 + [False] * 2
    assert "other references of yours, and stay: 10" in " ".join(rows.notices)


@pytest.mark.usefixtures("cohort")
def test_references_that_are_refused_replace_none():
    scansift.screen("r", "good", **ONE)
    with pytest.raises(scansift.ScansiftError, match="Too few references"):
        scansift.screen("r", "good/P01", **ONE)

    scansift.screen("r", **ONE)

    assert flags() == [True] * 10


@pytest.mark.usefixtures("cohort")
def test_a_verdict_ends_with_the_geometry_that_it_was_made_on():
    scansift.screen("r", "good", **ONE)
    write_nifti("in/P10/a.nii", noisy(10), AXIAL @ np.diag([1, 1, 2, 1]))
    write_nifti("in/P11/a.nii", noisy(11), descrip=b"only the text is new")

    rows = scansift.scan_into("in", "r", **ONE)

    assert flags() == [None] + [True] * 9
    assert "geometry changed: 1. Screen again." in rows.notices[-1]


@pytest.mark.usefixtures("cohort")
def test_a_flagged_scan_is_flagged_in_another_format_too():
    scansift.screen("r", "good", **ONE)
    write_dicom_series("in/P10/dicom", noisy(10))

    scansift.scan_into("in", "r", **ONE)

    assert flags() == [True] * 11


def test_check_goes_by_the_protocol_that_it_was_last_given():
    write_nifti("in/P01/a.nii")
    scansift.scan_into("in", "r", **ONE)
    with pytest.raises(scansift.ScansiftError, match="Give either"):
        scansift.check("r")

    assert scansift.check("r", require="FLAIR") == scansift.check("r")


@pytest.fixture
def site_model():
    """Knows stripes as a class, and two of the scans in `r` are striped."""
    stripes = (np.arange(60) // 4 % 2 * 2000).astype(np.int16)[:, None, None]
    for seed in range(7):
        folder = "examples" if seed < 5 else f"week2/P2{seed}"
        write_nifti(f"{folder}/{seed}.nii", phantom(seed=seed) + stripes)
        write_nifti(f"week1/P1{seed}/a.nii", seed=seed + 10)
    scansift.teach("striped", "examples", out="site.scansift", **ONE)
    scansift.scan_into("week1", "r", **ONE)
    scansift.scan_into("week2", "r", model="site.scansift", **ONE)
    Path("site.scansift").unlink()


def guesses(results="r"):
    with open_results(results) as catalogue:
        return [(row.label, row.confidence, row.model) for row in catalogue.rows()]


def labels(rows):
    return [row.label for row in rows]


@pytest.mark.usefixtures("site_model")
def test_a_later_scan_uses_the_model_that_was_given_until_told_otherwise():
    Path("r").rename("moved")

    assert labels(scansift.scan_into("week2", "moved", **ONE)) == ["striped"] * 2
    assert "striped" not in labels(scansift.scan_into("week2", "moved", model="shipped", **ONE))
    assert "striped" not in labels(scansift.scan_into("week2", "moved", **ONE))


@pytest.mark.usefixtures("site_model")
def test_a_lesson_keeps_the_given_models_classes_and_its_undo_restores_every_row():
    with open_results("r") as catalogue, closing(Handler(catalogue)) as review:
        catalogue.decide(labels=dict.fromkeys(range(1, 6), "QSM"))
        before = guesses()
        lesson = json.loads(review.preview_lesson())["lesson"]
        assert guesses() == before
        step = json.loads(review.use_lesson(lesson))["step"]
        assert [label for label, *_ in guesses()] == ["QSM"] * 7 + ["striped"] * 2

        review.undo(step)
        assert guesses() == before
        review.use_lesson(lesson)

    Path("r").rename("moved")
    rows = scansift.scan_into(["week1", "week2"], "moved", **ONE)
    assert labels(rows) == ["QSM"] * 7 + ["striped"] * 2
    assert len(scansift.screen("moved", **ONE)) == 9
