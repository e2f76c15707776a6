import json
import pickle
import zipfile

import numpy as np
import pytest

from scansift import Model, ScansiftError
from scansift.judge.model import SHIPPED
from scansift.judge.rows import decide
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
