"""Taught models and profiles give the answers that they gave."""

import nibabel
import numpy as np
import pytest

import scansift
from scansift.io import image_volume
from scansift.migrations.features_v2 import MEASURES, FormerFeatures
from scansift.screening.features import compute_features
from tests.releases.fixtures import VERSIONS, picked, unpack
from tests.releases.make_fixtures import write_references

each_release = pytest.mark.parametrize("version", VERSIONS)


@each_release
def test_a_taught_model_judges_as_it_did(version, folder):
    before = unpack(version, "model", folder)["scan"]

    after = scansift.scan("in", model="taught.scansift", jobs=1)
    model = scansift.Model.load("taught.scansift")
    model.save("copy.scansift")

    assert picked(after, "label", "status") == picked(before, "label", "status")
    confidences = [row["confidence"] for row in before]
    # They are rounded to 0.001, and another processor may round the other way.
    assert [row.confidence for row in after] == pytest.approx(confidences, abs=0.0011)
    assert scansift.Model.load("copy.scansift").version == model.version


def test_a_model_of_format_2_learns_more(folder):
    unpack("0.2.0", "model", folder)

    scansift.teach("shells", "in/shells/0.nii", model="taught.scansift", out="new.scansift", jobs=1)

    labels = [row.label for row in scansift.scan("in", model="new.scansift", jobs=1)]
    assert labels == ["shells"] * 3 + ["stripes"] * 3


def test_a_model_of_format_1_is_kept_and_its_scans_teach_the_shipped_one(folder):
    unpack("0.1.0", "model", folder)
    before = (folder / "taught.scansift").read_bytes()

    with pytest.raises(scansift.ScansiftError, match="Teach the shipped model from"):
        scansift.teach("shells", "in/shells", model="taught.scansift", out="new.scansift", jobs=1)
    with pytest.raises(scansift.ScansiftError, match="would be lost"):
        scansift.teach(labels="in", out="taught.scansift", jobs=1)
    scansift.teach(labels="in", out="new.scansift", jobs=1)

    labels = [row.label for row in scansift.scan("in", model="new.scansift", jobs=1)]
    assert labels == ["shells"] * 3 + ["stripes"] * 3
    assert (folder / "taught.scansift").read_bytes() == before


@each_release
def test_a_profile_opens_whole_and_still_screens(version, folder):
    before = unpack(version, "profile", folder)["screen"]

    after = scansift.screen("new", profile="trial.profile", jobs=1)
    scansift.Profile.load("trial.profile").save("again.profile")

    assert [row["flagged"] for row in before] == [True, False, True]
    assert picked(after, "flagged", "fault") == picked(before, "flagged", "fault")
    with np.load("trial.profile") as old, np.load("again.profile") as new:
        for name in ("measures", "texture", "tremor", "layout", "sketch", "contrast", "levels"):
            assert any(np.array_equal(old[f"0.{name}"], each) for each in new.values()), name
    again = scansift.screen("new", profile="again.profile", jobs=1)
    assert [row.score for row in again] == pytest.approx([row.score for row in after])


@each_release
def test_a_scan_is_described_as_the_profile_s_references_were(version, folder):
    unpack(version, "profile", folder)
    write_references()
    stored = [s.features for s in scansift.Profile.load("trial.profile").groups[0].references.scans]
    volume = image_volume(nibabel.load("good/00.nii"))

    now = FormerFeatures(224, 5).added(compute_features(volume), volume)

    then = min(stored, key=lambda each: abs(each.vectors["texture"] - now.vectors["texture"]).max())
    for name in ("texture", "levels"):
        assert now.vectors[name] == pytest.approx(then.vectors[name], abs=0.01)
    for name in MEASURES:
        assert now.measures[name].value == pytest.approx(then.measures[name].value, abs=0.001)


def test_a_blurred_reference_in_a_profile_of_format_1_widens_nothing(folder):
    unpack("0.1.0", "profile", folder)
    with np.load("trial.profile") as stored:
        arrays = dict(stored)
    arrays["0.measures"][3, -1] += 3
    np.savez("blurred.npz", **arrays)

    assert scansift.Profile.load("blurred.npz").groups[0].references.excused == {"saved 0.3"}
