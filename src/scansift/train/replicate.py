"""Run the experiments of Puch et al. (sections 3.2 to 3.4) on any labelled scans."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import torch
from msgspec import structs

from scansift.errors import ScansiftError
from scansift.judge.metrics import Figures
from scansift.judge.model import Model
from scansift.papers.experiments import FEW_SLICES, NOISES, RUNS, Run, rare_classes
from scansift.recipe import Noise, Recipe, Training
from scansift.records import UNKNOWN
from scansift.train.augment import augment
from scansift.train.batch import Batch
from scansift.train.examples import TrainingExample
from scansift.train.models import train_model
from scansift.train.trainer import Trainer
from scansift.train.training import Setup, open_training
from scansift.train.tune import Split, figures_of


class Means(NamedTuple):
    """Figures of whole scans, averaged over classes."""

    precision: float
    recall: float
    f1: float

    @classmethod
    def of(cls, figures: Figures, labels: Sequence[str]) -> "Means":
        """Average over those of the classes that were tested."""
        classes = [figures.classes[label] for label in labels if label in figures.classes]
        rows = [(each.precision.value, each.recall.value, each.f1) for each in classes]
        return cls(*map(fmean, zip(*rows, strict=True)))

    def __str__(self) -> str:
        return " / ".join(f"{value:.2f}" for value in self)


@dataclass(frozen=True)
class Outcome:
    """A row of the paper's Table 1 or, with `test_noise`, of Table 2."""

    run: Run
    test_noise: Noise | None
    base: Means
    rare: Means
    figures: Figures


@dataclass(frozen=True)
class Replication:
    """The result of `replicate`: the classes that it took as rare, and the tables' rows."""

    rare: tuple[str, ...]
    outcomes: list[Outcome]


@dataclass(frozen=True)
class Experiment:
    """Scans split by person, and what trains on them.

    Attributes:
        outliers: The scans labelled `unknown`, which are only tested.
        settings: Changes to both of the paper's recipes.
    """

    split: Split
    outliers: list[TrainingExample]
    rare: tuple[str, ...]
    settings: Sequence[str]
    trainer: Trainer

    def training(self, *, limited: bool) -> list[TrainingExample]:
        """Return the training scans. `limited` keeps random ones of a rare class, to 150 slices."""
        if not limited:
            return self.split.training
        kept, slices = [], Counter[str]()
        for each in random.Random(0).sample(self.split.training, len(self.split.training)):
            had, count = slices[each.label], len(each.sample.training)
            if each.label not in self.rare or not had or had + count <= FEW_SLICES:
                slices[each.label] += count
                kept.append(each)
        return kept

    def model(self, run: Run) -> Model:
        """Train a run's model, unless the work folder has its network already."""
        name = ", ".join(filter(None, [run.method, "limited" * run.limited, run.noise]))
        trainer = replace(
            self.trainer,
            recipe=run.recipe(self.rare, self.settings),
            progress=lambda _, done, total: self.trainer.progress(f"Training {name}", done, total),
        )
        return train_model(trainer, self.training(limited=run.limited))

    def outcomes(self, run: Run) -> Iterator[Outcome]:
        """Test under the run's own noise. One that met none is tested under every kind too."""
        model = self.model(run)
        base = [label for label in model.labels if label not in self.rare]
        for noise in [run.noise] if run.noise else [None, *NOISES]:
            test = self.split.test + self.outliers
            if noise:
                torch.manual_seed(0)
                settings = structs.replace(model.recipe.training, noise=(noise,), noise_share=1)
                test = [_augmented(each, settings) for each in self.split.test]
            figures = figures_of(model, test)
            yield Outcome(
                run, noise, Means.of(figures, base), Means.of(figures, self.rare), figures
            )


def replicate(
    labels: str | PathLike[str],
    setup: Setup | None = None,
    *,
    rare: Sequence[str] = (),
    settings: Sequence[str] = (),
) -> Replication:
    """Train and test the paper's two models as it does. After an interruption, the call resumes.

    Args:
        labels: A table of paths and labels, or a folder with a subfolder for each class.
        setup: Where to train. The recipes are the paper's, and no scans are simulated.
        rare: The few-shot classes. By default the paper's or, without those, the smaller half.
        settings: Changes to both recipes, such as `training.steps=400`.
    """
    with open_experiment(labels, setup or Setup(), rare, settings) as experiment:
        outcomes = [outcome for run in RUNS for outcome in experiment.outcomes(run)]
    return Replication(experiment.rare, outcomes)


@contextmanager
def open_experiment(
    labels: str | PathLike[str], setup: Setup, rare: Sequence[str], settings: Sequence[str]
) -> Iterator[Experiment]:
    """Read and split the scans. The arguments are those of `replicate`."""
    setup = replace(setup, recipe=Recipe.load("puch2019").changed(settings), heads=None)
    with open_training(labels, setup, Path("replicate.scansift.work")) as data:
        named = [index for index, each in enumerate(data.examples) if each.label != UNKNOWN]
        labelled = [data.examples[index] for index in named]
        split = Split.by_subject([data.scans[index] for index in named], labelled)
        outliers = [each for each in data.examples if each.label == UNKNOWN]
        chosen = rare_classes(rare, Counter(each.label for each in labelled))
        _check(split, chosen)
        yield Experiment(split, outliers, chosen, settings, data.trainer)


def _check(split: Split, rare: Sequence[str]) -> None:
    """Refuse before any training what could fill only half a table."""
    tested = {each.label for each in split.test} & {each.label for each in split.training}
    for kind, labels in (("rare", tested & set(rare)), ("base", tested - set(rare))):
        if not labels:
            raise ScansiftError(
                f"No {kind} class has scans both to train on and to test. "
                "Add scans of more people, or choose other classes with --rare."
            )


def _augmented(example: TrainingExample, settings: Training) -> TrainingExample:
    """Corrupt the slices that are judged as training does its own, flips included."""
    images = torch.tensor(example.sample.in_use)
    context = torch.tensor(example.sample.context).expand(len(images), -1)
    batch = augment(Batch.of_prepared(images, context, torch.zeros(len(images))), settings)
    return replace(example, sample=replace(example.sample, in_use=batch.prepared().numpy()))
