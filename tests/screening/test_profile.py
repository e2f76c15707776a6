import json
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.screening import faults
from scansift.errors import ScansiftError
from scansift.screening.assessment import assess
from scansift.screening.encoder import QcEncoder
from scansift.screening.groups import given_groups
from scansift.screening.profile import Profile
from scansift.screening.references import References
from tests.screening.phantoms import RECIPE, copies, heads, model, qc_scan, spoiled


@pytest.fixture(scope="module")
def profile():
    return Profile(QcEncoder.shipped().digest, RECIPE, tuple(given_groups(heads(), 0.01).groups))


@pytest.fixture
def file(profile, tmp_path):
    profile.save(tmp_path / "trial.profile")
    return tmp_path / "trial.profile"


def test_saved_profile_gives_the_same_assessments(profile, file):
    scans = [heads()[0], qc_scan(spoiled(faults.noise))]

    before, after = (assess(scans, each.groups) for each in (profile, Profile.load(file, model())))

    assert [(f.score, f.threshold) for f in after] == [(f.score, f.threshold) for f in before]


def test_blurred_reference_in_a_profile_of_format_1_widens_nothing(profile, file):
    blurred, arrival = copies(faults.blur, 10)[:2]
    group = replace(profile.groups[0], references=References([*heads(), blurred], 0.01))
    replace(profile, groups=(group,)).save(file)
    with np.load(file) as stored:
        arrays = dict(stored)
    manifest = json.loads(str(arrays.pop("manifest")))
    kinds = [{key: each[key] for key in ("name", "labels", "planes")} for each in manifest["kinds"]]
    with file.open("wb") as old:
        np.savez(old, manifest=json.dumps(manifest | {"format": 1, "kinds": kinds}), **arrays)

    groups = Profile.load(file, model()).groups

    assert groups[0].references.excused == {"saved 0.20"}
    assert assess([arrival], groups)[0].flagged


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
        lambda data: data[:50_000] + bytes(8) + data[50_008:],
    ],
)
def test_damaged_profile_is_refused(file, damage):
    file.write_bytes(damage(file.read_bytes()))

    with pytest.raises(ScansiftError, match="damaged"):
        Profile.load(file, model())


def test_missing_profile_is_named(tmp_path):
    with pytest.raises(ScansiftError, match=r"absent\.profile"):
        Profile.load(tmp_path / "absent.profile", model())
