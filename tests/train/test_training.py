import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from msgspec import structs

import scansift
from scansift import ScansiftError
from scansift.api.labelled import labelled_scans
from scansift.recipe import Recipe
from scansift.train import loop
from scansift.train.batch import Batch
from scansift.train.examples import assign_folds, load_examples
from scansift.train.export import export
from scansift.train.models import train_model
from scansift.train.trainer import Trainer
from scansift.train.training import Setup, cross_validate, train
from tests.builders import phantom, write_nifti

TINY = [
    "slices.size_px=32",
    "slices.training_count=3",
    "network.backbone=resnet18",
    "network.pretrained=false",
    "network.stages=1",
    "network.dimensions=8",
    "training.steps=25",
    "training.batch=12",
    "training.learning_rate=3e-3",
]


def tiny(name="default"):
    return Recipe.load(name).changed(TINY)


def write_classes(folder, people):
    for person in people:
        data = phantom((32, 32, 24), seed=person)
        write_nifti(folder / "shells" / f"p{person}.nii", data)
        write_nifti(folder / "stripes" / f"p{person}.nii", data * (np.arange(32) // 2 % 2)[:, None])
    return folder


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    return write_classes(tmp_path_factory.mktemp("classes"), range(6))


@pytest.fixture(scope="module")
def examples(classes, runner):
    with labelled_scans(classes) as scans:
        return load_examples(runner, scans, tiny().slices)


def trainer(work, recipe=None, **options):
    work.mkdir(exist_ok=True)
    return Trainer(recipe or tiny(), ["shells", "stripes"], work, **options)


@pytest.mark.parametrize("name", ["default", "puch2019", "cnn-baseline"])
def test_each_recipe_learns_to_name_new_scans(tmp_path, classes, name):
    train(classes, tmp_path / "model", Setup(recipe=tiny(name), jobs=1))

    figures = scansift.evaluate(
        write_classes(tmp_path / "new", [8, 9]), model=tmp_path / "model", jobs=1
    )

    assert figures.accuracy == (4, 4)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["model", "new"]


def test_cross_validation_scores_every_scan_once(tmp_path, classes):
    setup = Setup(recipe=tiny("cnn-baseline"), work=tmp_path, jobs=1)

    figures = cross_validate(classes, setup, [None, "gaussian"])

    assert [each.accuracy.total for each in figures.values()] == [12, 12]


def test_the_command_trains_from_a_table_and_evaluates(tmp_path, classes, cli):
    rows = [f"{path};{path.parent.name};{path.stem}" for path in classes.glob("*/*.nii")]
    (tmp_path / "labels.csv").write_text("\n".join(["Path;Label;Subject", *rows]))
    settings = [word for each in TINY for word in ("--set", each)]

    trained = cli("train", "labels.csv", "-o", "m", *settings, cwd=tmp_path)
    scored = cli("evaluate", "labels.csv", "--model", "m", "--json", cwd=tmp_path)
    shown = cli("evaluate", "labels.csv", "--model", "m", "--noise", cwd=tmp_path)

    assert "shells, stripes" in trained.stdout
    assert "held out: 1.000 (12/12)" in trained.stdout
    assert "Training on 8 scans: 25 of 25" in trained.stderr
    assert json.loads(scored.stdout)["accuracy"] == [12, 12]
    assert "1.000 (12/12)" in shown.stdout


def test_a_bad_file_of_headers_is_refused_before_any_training(tmp_path, classes, cli):
    (tmp_path / "headers.jsonl").write_text('{"study": "a", "label": "T1w"}')

    done = cli("train", classes, "-o", "m", "--headers", "headers.jsonl", cwd=tmp_path)

    assert done.returncode
    assert "Line 1 of headers.jsonl is no protocol" in done.stderr
    assert [each.name for each in tmp_path.iterdir()] == ["headers.jsonl"]


def test_an_interrupted_run_resumes_to_the_same_network(tmp_path, examples, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY_S", 0)
    steps = []

    def interrupt_once(stage, done, total):
        steps.append(done)
        if len(steps) == 10:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trainer(tmp_path / "broken", progress=interrupt_once).network(examples)
    resumed = trainer(tmp_path / "broken", progress=interrupt_once).network(examples)

    whole = trainer(tmp_path / "whole").network(examples)
    assert steps == list(range(1, 26))
    assert all(map(torch.equal, resumed.parameters(), whole.parameters()))


def test_simulated_scans_come_first_then_each_fold_and_then_all(tmp_path, examples, tissue_maps):
    names = {"shells": "T1w", "stripes": "T2w"}
    renamed = [replace(each, label=names[each.label]) for each in examples]
    recipe = tiny().changed(["simulation.steps=4", "simulation.batch=8", "training.steps=20"])
    stages = {}

    def note(stage, done, total):
        stages[stage] = done

    simulating = Trainer(recipe, ["T1w", "T2w"], tmp_path, tissue_maps, progress=note)

    assert {"T1w", "T2w", "ADC", "non-head"} < set(train_model(simulating, renamed).labels)
    assert stages == {
        "Training on simulated scans": 4,
        "Training on 8 scans": 20,
        "Training on all 12 scans": 10,
    }


@pytest.mark.parametrize("steps", [0, 2])
def test_training_can_start_from_the_shipped_network(tmp_path, classes, steps):
    settings = [f"training.steps={steps}", "training.batch=4"]
    setup = Setup(recipe=Recipe.load("shipped").changed(settings), jobs=1)
    shipped = scansift.Model.load()
    images, context = np.full((1, 2, 128, 128), 128, np.uint8), np.zeros(3)
    images[0, 0, 20:100, 30:90] = 200

    model = train(classes, tmp_path / "model", setup)

    before, after = (each.encoder.embed(images, context) for each in (shipped, model))
    assert np.linalg.norm(after - before) < 0.35 * np.linalg.norm(before)
    assert model.classifier.calibration.scans == 12


def test_a_kept_network_is_not_reused_for_other_labels(tmp_path, examples):
    trainer(tmp_path).network(examples)
    trainer(tmp_path).network([replace(examples[0], label="stripes"), *examples[1:]])

    assert len(list(tmp_path.glob("*.pt"))) == 2


@pytest.mark.parametrize(("int8", "tolerance"), [(False, 1e-5), (True, 0.05)])
def test_onnx_agrees_with_torch(tmp_path, examples, int8, tolerance):
    network = trainer(tmp_path).network(examples)
    images = np.concatenate([each.sample.training for each in examples])
    context = np.concatenate([each.sample.training_context for each in examples])
    batch = Batch.of_prepared(torch.from_numpy(images), torch.from_numpy(context), torch.zeros(0))
    expected = network(batch.network_input(), batch.context)[0].detach().numpy()

    vectors = export(network, batch, int8=int8).embed(images, context)

    assert np.linalg.norm(vectors - expected) < tolerance * np.linalg.norm(expected)


def table_of(tmp_path, classes, **columns):
    rows = [
        [str(path), path.parent.name, *(cell(path) for cell in columns.values())]
        for path in sorted(classes.glob("*/*.nii"))
    ]
    lines = map(",".join, [["path", "label", *columns], *rows])
    (tmp_path / "labels.csv").write_text("\n".join(lines))
    return labelled_scans(tmp_path / "labels.csv")


def test_a_person_seen_in_several_studies_stays_in_one_fold(tmp_path, classes):
    def study(path):
        return f"{path.parent.name}{int(path.stem[1]) % 2}"

    with table_of(tmp_path, classes, subject=lambda path: path.stem, study=study) as scans:
        pairs = {(s.person, fold) for s, fold in zip(scans, assign_folds(scans), strict=True)}

    assert len(pairs) == 6
    assert len({fold for _, fold in pairs}) == 3


def test_given_folds_that_split_a_person_are_refused(tmp_path, classes):
    with (
        table_of(
            tmp_path, classes, subject=lambda p: p.stem, fold=lambda p: p.parent.name
        ) as scans,
        pytest.raises(ScansiftError, match="p0 lies in two folds"),
    ):
        assign_folds(scans)


def test_the_recipe_of_a_first_release_model_is_refused_before_training(tmp_path, classes):
    old = structs.replace(tiny(), classes=structs.replace(tiny().classes, kind="gaussians"))

    with pytest.raises(ScansiftError, match="can no longer be trained"):
        train(classes, tmp_path / "model", Setup(recipe=old, jobs=1))
    assert not any(tmp_path.iterdir())


def test_an_unreadable_scan_stops_training_before_it_starts(tmp_path):
    folder = write_classes(tmp_path / "classes", range(3))
    (folder / "shells" / "p1.nii").write_bytes((folder / "shells" / "p1.nii").read_bytes()[:900])

    with pytest.raises(ScansiftError, match=r"p1\.nii"):
        train(folder, tmp_path / "model", Setup(recipe=tiny(), jobs=1))
