"""Taught models and profiles give the answers that they gave."""

import numpy as np
import pytest

import scansift
from tests.releases.fixtures import VERSIONS, picked, unpack

pytestmark = pytest.mark.parametrize("version", VERSIONS)


def test_a_taught_model_judges_as_it_did_and_learns_more(version, folder):
    before = unpack(version, "model", folder)["scan"]

    after = scansift.scan("in", model="taught.scansift", jobs=1)
    lesson = {"model": "taught.scansift", "out": "new.scansift"}
    scansift.teach("shells", "in/shells/0.nii", **lesson, jobs=1)

    assert picked(after, "label", "status") == picked(before, "label", "status")
    confidences = [row["confidence"] for row in before]
    # They are rounded to 0.001, and another processor may round the other way.
    assert [row.confidence for row in after] == pytest.approx(confidences, abs=0.0011)
    labels = [row.label for row in scansift.scan("in", model="new.scansift", jobs=1)]
    assert labels == ["shells"] * 3 + ["stripes"] * 3


def test_a_profile_opens_whole_and_still_screens(version, folder):
    before = unpack(version, "profile", folder)["screen"]

    after = scansift.screen("new", profile="trial.profile", jobs=1)
    scansift.Profile.load("trial.profile").save("again.profile")

    assert [row["flagged"] for row in before] == [True, False, True]
    assert picked(after, "flagged", "fault") == picked(before, "flagged", "fault")
    with np.load("trial.profile") as old, np.load("again.profile") as new:
        for name in ("measures", "texture", "tremor", "layout", "sketch", "contrast", "levels"):
            assert any(np.array_equal(old[f"0.{name}"], each) for each in new.values()), name
