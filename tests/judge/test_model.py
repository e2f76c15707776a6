import json
import pickle
import zipfile

import numpy as np
import pytest

import scansift
from scansift import Model, ScansiftError
from scansift.judge.model import SHIPPED
from scansift.judge.rows import decide
from tests.builders import phantom, write_nifti
from tests.judge.made_up import seen


def test_a_saved_model_is_the_same_model(tmp_path):
    model = Model.load()
    model.save(tmp_path / "copy.scansift")
    embedding = seen({"T1w": 0.7, "PD": 0.3})

    copy = Model.load(tmp_path / "copy.scansift")

    assert copy.version == model.version
    assert decide(embedding, copy) == decide(embedding, model)


def test_a_model_in_use_can_be_sent_to_a_worker():
    model = Model.load()
    pictures = np.random.default_rng(0).random((1, 64, 96))
    expected = model.encoder.stages(pictures)

    sent = pickle.loads(pickle.dumps(model))

    assert np.array_equal(sent.encoder.stages(pictures)[-1], expected[-1])


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: b"",
        lambda whole: whole[: len(whole) // 2],
        lambda whole: whole[:100_000] + bytes(64) + whole[100_064:],
    ],
)
def test_a_damaged_model_is_refused(tmp_path, damage):
    (tmp_path / "model").write_bytes(damage(SHIPPED.read_bytes()))

    with pytest.raises(ScansiftError, match="damaged"):
        Model.load(tmp_path / "model")


def test_a_newer_model_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "model", "w") as file:
        file.writestr("model.json", json.dumps({"format": 99}))

    with pytest.raises(ScansiftError, match="newer scansift"):
        Model.load(tmp_path / "model")


def test_a_model_that_the_release_taught_judges_as_it_did_and_learns_more(released, tmp_path):
    stripes = (np.arange(64) // 3 % 2)[:, None] == 1
    for seed in range(3):
        data = phantom(seed=seed) + np.random.default_rng(seed).random((60, 64, 16), np.float32)
        write_nifti(tmp_path / f"in/stripes/{seed}.nii", data * stripes)
        write_nifti(tmp_path / f"in/shells/{seed}.nii", data)
    old, new = tmp_path / "old.scansift", tmp_path / "new.scansift"
    released("teach", "stripes", tmp_path / "in/stripes/0.nii", "-o", old)
    printed = released("scan", tmp_path / "in", "--model", old, "--json").stdout.splitlines()

    rows = scansift.scan(tmp_path / "in", model=old, jobs=1)
    scansift.teach("shells", tmp_path / "in/shells/0.nii", model=old, out=new, jobs=1)

    assert [(each.label, each.status, each.confidence) for each in rows] == [
        (each["label"], each["status"], each["confidence"]) for each in map(json.loads, printed)
    ]
    labels = [each.label for each in scansift.scan(tmp_path / "in", model=new, jobs=1)]
    assert labels == ["shells"] * 3 + ["stripes"] * 3
