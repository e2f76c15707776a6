import io
import json
import pickle
import zipfile

import numpy as np
import pytest

from scansift import Model, ScansiftError
from scansift.judge.acquisition_kind import AcquisitionKind
from scansift.judge.classifier import Example
from scansift.judge.model import SHIPPED
from scansift.judge.rows import predict
from scansift.judge.teaching import learn
from tests.judge.made_up import MODEL, seen


def test_a_saved_model_is_the_same_model(tmp_path):
    model = Model.load()
    model.save(tmp_path / "copy.scansift")
    embedding = seen({"T1w": 0.7, "PD": 0.3})

    copy = Model.load(tmp_path / "copy.scansift")

    assert copy.version == model.version
    assert predict(embedding, copy) == predict(embedding, model)


def test_a_model_in_use_can_be_sent_to_a_worker():
    model = Model.load()
    images = np.random.default_rng(0).integers(256, size=(1, 2, 128, 128), dtype=np.uint8)
    expected = model.encoder.classify(images, np.zeros(3)).scores

    sent = pickle.loads(pickle.dumps(model))

    assert np.array_equal(sent.encoder.classify(images, np.zeros(3)).scores, expected)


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


def test_a_taught_model_stores_its_arrays_under_the_names_of_format_3(tmp_path):
    example = Example("new", seen("T1w"), AcquisitionKind(), "")
    learn(MODEL, [example]).save(tmp_path / "model")

    with zipfile.ZipFile(tmp_path / "model") as file:
        members, arrays = file.namelist(), list(np.load(io.BytesIO(file.read("classes.npz"))))

    parts = {
        "calibration": "sharpness biases right scans",
        "weighing": "ok_threshold combined_threshold needs_header entries odds physics_weight"
        " names_weight largest_factor clear_lead ruled_out ruled_out_by_pixels stated_factor"
        " omitted_factor before_factor after_factor sparse_share clear_share",
        "bank": "labels points",
        "lessons": "example_labels examples opinions sizes signatures detectors weights",
    }
    named = [f"{part}.{name}" for part, names in parts.items() for name in names.split()]
    assert members == ["model.json", "classes.npz", "encoder.onnx"]
    assert arrays == ["trained", *named]


def test_a_model_that_lacks_an_array_is_refused(tmp_path):
    arrays, kept = Model.load().classifier.arrays(), io.BytesIO()
    del arrays["calibration.scans"]
    np.savez(kept, **arrays)
    with zipfile.ZipFile(SHIPPED) as whole, zipfile.ZipFile(tmp_path / "model", "w") as file:
        for name in whole.namelist():
            file.writestr(name, kept.getvalue() if name == "classes.npz" else whole.read(name))

    with pytest.raises(ScansiftError, match=r"damaged.*calibration\.scans"):
        Model.load(tmp_path / "model")
