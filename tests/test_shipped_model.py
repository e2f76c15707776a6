"""What the shipped model promises, on the real scans that nibabel and pydicom install."""

import pickle
from pathlib import Path

import nibabel
import numpy as np
import pytest
from nibabel.testing import data_path

import scansift
from scansift import Model, Status
from scansift.api.evaluating import score
from scansift.api.labelled import labelled_scans
from scansift.classes import CORE, LABELS
from scansift.io import image_volume
from scansift.judge.metrics import Figures
from scansift.judge.pixels import embed
from scansift.judge.rows import judge
from scansift.records import Scan
from tests.builders import phantom
from tests.prep.test_prepare import ORIENTATIONS

MODEL = Model.load()
BOLD = nibabel.load(Path(data_path) / "example4d.nii.gz")


def row(image, name="scan.nii"):
    return judge(Scan(name, (name,), "nifti"), embed(image_volume(image), MODEL), MODEL)


def test_what_it_caches_in_use_is_not_sent_to_workers():
    """One thread pickles it while others use it, so its pickle must not change."""
    model = Model.load()
    before, embedding = pickle.dumps(model), embed(image_volume(BOLD), model)

    judged = judge(Scan("bold.nii", (), "nifti", header={"EchoTime": 0.03}), embedding, model)

    assert pickle.dumps(model) == before
    sent = pickle.loads(before)
    assert sent.version == model.version
    assert judge(judged.scan, embed(image_volume(BOLD), sent), sent) == judged


def test_it_knows_every_built_in_label():
    assert {*MODEL.labels, "unknown"} == set(LABELS)


def test_all_48_axis_orders_and_flips_give_the_same_answer():
    rows = [row(BOLD.as_reoriented(orientation)) for orientation in ORIENTATIONS]

    assert {(each.label, each.confidence) for each in rows} == {("BOLD", rows[0].confidence)}


@pytest.mark.parametrize("scale", [1e-5, 0.37, 900])
def test_scaled_intensities_give_the_same_answer(scale):
    scaled = row(nibabel.Nifti1Image(BOLD.get_fdata() * scale, BOLD.affine))

    assert scaled.label == "BOLD"
    assert scaled.confidence == pytest.approx(row(BOLD).confidence, abs=0.02)


def test_a_wrong_name_never_changes_the_class():
    named = row(BOLD, "sub-01_FLAIR.nii")

    assert (named.label, named.header_label, named.status) == ("BOLD", "FLAIR", Status.REVIEW)


@pytest.mark.parametrize(
    "data",
    [
        np.zeros((64, 64, 20)),
        np.random.default_rng(0).normal(size=(64, 64, 20)),
        np.random.default_rng(0).random((256, 256, 1)),
        np.indices((64, 64, 20)).sum(axis=0),
    ],
    ids=["blank", "noise", "one noisy slice", "ramp"],
)
def test_what_shows_nothing_is_no_head_scan_and_is_not_trusted(data):
    result = row(nibabel.Nifti1Image(data.astype(np.float32), np.diag([3, 3, 4, 1])))

    assert result.status is not Status.OK
    assert result.label not in CORE
    assert result.reason


@pytest.mark.parametrize(
    "data",
    [np.where(phantom() > 100, 800, 0) + phantom() % 50, phantom()],
    ids=["uniform", "with a shell like a skull"],
)
def test_a_phantom_is_no_head_class(data):
    result = row(nibabel.Nifti1Image(data.astype(np.float32), np.diag([3, 3, 4, 1])))

    assert result.label not in CORE


def test_a_mask_is_settled():
    result = row(nibabel.Nifti1Image((phantom() > 400).astype(np.uint8), np.diag([3, 3, 4, 1])))

    assert (result.label, result.status) == ("mask", Status.OK)


def test_heads_from_a_study_outside_its_training_are_named(shared):
    results = scansift.scan(shared / "cohorts" / "ds003639-motion" / "scans", jobs=1)

    assert np.mean([each.closest == "T1w" for each in results]) > 0.9
    assert {each.label for each in results if each.status is Status.OK} <= {"T1w"}


def test_other_body_parts_are_named_and_never_trusted_as_heads(shared):
    folders = [shared / "cohorts" / name for name in ("spine-myosegmentum", "knee-motion-pair")]

    results = scansift.scan([folder / "scans" for folder in folders], jobs=1)

    assert len(results) == 52
    assert {each.label for each in results if each.status is Status.OK} == {"non-head"}


def test_it_still_matches_the_preparation_that_it_was_trained_with(shared, runner):
    """These are training scans, so this guards against drift and says nothing of accuracy."""
    with labelled_scans(shared / "corpus" / "labels.csv") as scans:
        figures = Figures.of(score(runner, scans[::3], MODEL))

    assert figures.accuracy.value > 0.9
