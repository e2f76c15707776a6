"""Train a model, or cross-validate a recipe: the public functions of training."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch

from scansift.api.arguments import StrPath
from scansift.api.evaluating import score
from scansift.api.labelled import LabelledScan, labelled_scans
from scansift.atomic import claim, prepare_folder
from scansift.errors import ScansiftError
from scansift.judge.metrics import Case, Figures
from scansift.judge.model import Model
from scansift.recipe import Noise, Recipe
from scansift.runner import Progress, Runner
from scansift.tables.cells import Table
from scansift.train.examples import TrainingExample, load_examples
from scansift.train.header_odds import read_protocols
from scansift.train.models import train_model
from scansift.train.trainer import Trainer


@dataclass(frozen=True, kw_only=True)
class Setup:
    """How and where to train.

    Attributes:
        recipe: A recipe, its name or its file.
        heads: A folder of whole-head tissue maps to simulate scans from.
        headers: A file of real headers and their labels, to fit the header's odds to.
        work: A folder that keeps the networks, so that later runs can share them.
        device: A torch device. By default CUDA if there is one, else the CPU.
        jobs, cache, scheduler, progress: As for `scan`.
    """

    recipe: Recipe | str | Path = "default"
    heads: Path | None = None
    headers: Path | None = None
    work: Path | None = None
    device: str | None = None
    jobs: int | None = None
    cache: bool = True
    scheduler: str | None = None
    progress: Progress | None = None


@dataclass(frozen=True)
class TrainingData:
    """Labelled scans, the example made of each, and what trains on and scores them."""

    scans: list[LabelledScan]
    examples: list[TrainingExample]
    trainer: Trainer
    runner: Runner

    def splits(self) -> Iterator[tuple[list[TrainingExample], list[LabelledScan]]]:
        """Yield, for each fold, the examples outside it and the scans within."""
        pairs = list(zip(self.scans, self.examples, strict=True))
        for fold in sorted({each.fold for each in self.examples}):
            others = [each for each in self.examples if each.fold != fold]
            yield others, [scan for scan, each in pairs if each.fold == fold]


@contextmanager
def open_training(labels: Table, setup: Setup, scratch: Path) -> Iterator[TrainingData]:
    """Read the examples. Without `setup.work`, checkpoints stay in `scratch` until all is done."""
    recipe = setup.recipe if isinstance(setup.recipe, Recipe) else Recipe.load(setup.recipe)
    recipe = recipe.changed([])  # This checks one that was taken from an old model file.
    device = _device(setup.device)
    runner = Runner(
        jobs=setup.jobs, cache=setup.cache, scheduler=setup.scheduler, progress=setup.progress
    )
    with runner, labelled_scans(labels, runner=runner) as scans:
        work = prepare_folder(setup.work or scratch)
        examples = load_examples(runner, scans, recipe.slices)
        classes = sorted({each.label for each in examples})
        trainer = Trainer(recipe, classes, work, setup.heads, device, runner.progress)
        yield TrainingData(scans, examples, trainer, runner)
    if setup.work is None:
        shutil.rmtree(scratch)


def train(labels: Table, out: StrPath, setup: Setup | None = None) -> Model:
    """Train a model and write its file. After an interruption, the same call resumes.

    Args:
        labels: A table of paths and labels, or a folder with a subfolder for each class.
        out: The model file.
    """
    table = labels if isinstance(labels, str | os.PathLike) else None
    setup = setup or Setup()
    claim(out, inputs=[table, setup.headers], ours=_is_untaught)
    protocols = read_protocols(setup.headers) if setup.headers else []
    with open_training(labels, setup, Path(f"{out}.scansift.work")) as data:
        model = train_model(data.trainer, data.examples, protocols)
        model.save(out)
    return model


def cross_validate(
    labels: Table, setup: Setup | None = None, noises: Sequence[Noise | None] = (None,)
) -> dict[Noise | None, Figures]:
    """Predict each fold with a model that was trained and calibrated without it.

    Returns:
        The pooled figures under each kind of noise, where None is no noise.
    """
    cases: dict[Noise | None, list[Case]] = {noise: [] for noise in noises}
    with open_training(labels, setup or Setup(), Path("evaluate.scansift.work")) as data:
        for others, held_out in data.splits():
            model = train_model(data.trainer, others)
            for noise, found in cases.items():
                found += score(data.runner, held_out, model, noise)
    return {noise: Figures.of(found) for noise, found in cases.items()}


def _is_untaught(file: Path) -> bool:
    """Say whether a file is a model that may be replaced. Taught examples may be gone for good."""
    try:
        return not Model.load(file).classifier.example_keys
    except ScansiftError:
        return False


def _device(name: str | None) -> torch.device:
    try:
        return torch.empty(
            0, device=name or ("cuda" if torch.cuda.is_available() else "cpu")
        ).device
    except (RuntimeError, AssertionError) as error:
        raise ScansiftError(f"Cannot train on {name!r}. Give cpu, or a CUDA device.") from error
