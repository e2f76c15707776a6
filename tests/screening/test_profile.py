import json
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.screening import faults
from scansift.errors import ScansiftError
from scansift.screening.assessment import assess
from scansift.screening.groups import given_groups
from scansift.screening.profile import Profile
from scansift.screening.recipe import ScreenRecipe
from tests.screening.phantoms import heads, model, qc_scan, spoiled


@pytest.fixture(scope="module")
def profile():
    return Profile(ScreenRecipe(), tuple(given_groups(heads(), 0.01).groups))


@pytest.fixture
def file(profile, tmp_path):
    profile.save(tmp_path / "trial.profile")
    return tmp_path / "trial.profile"


def test_saved_profile_gives_the_same_assessments(profile, file):
    scans = [heads()[0], qc_scan(spoiled(faults.noise))]

    before, after = (
        assess(scans, each.groups, 0.01) for each in (profile, Profile.load(file, model()))
    )

    assert [(f.score, f.threshold) for f in after] == [(f.score, f.threshold) for f in before]


def test_profile_of_another_encoder_is_refused(profile, file):
    replace(profile, encoder="0" * 32).save(file)

    with pytest.raises(ScansiftError, match="another encoder"):
        Profile.load(file, model())


def test_profile_of_a_later_version_is_refused(tmp_path):
    np.savez(tmp_path / "new.npz", manifest=json.dumps({"format": 99}))

    with pytest.raises(ScansiftError, match="newer scansift"):
        Profile.load(tmp_path / "new.npz", model())


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"path,label\n",
        lambda data: data[: len(data) // 2],
        lambda data: data[:30_000] + bytes(8) + data[30_008:],
    ],
)
def test_damaged_profile_is_refused(file, damage):
    file.write_bytes(damage(file.read_bytes()))

    with pytest.raises(ScansiftError, match="damaged"):
        Profile.load(file, model())


def test_missing_profile_is_named(tmp_path):
    with pytest.raises(ScansiftError, match=r"absent\.profile"):
        Profile.load(tmp_path / "absent.profile", model())
