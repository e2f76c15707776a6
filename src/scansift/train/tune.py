"""The search of Puch et al. (section 3.1): optimiser, rate and decay, then the PCA's size."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

from scansift.api.labelled import LabelledScan
from scansift.api.scanning import StrPath
from scansift.errors import ScansiftError
from scansift.judge.metrics import Case, Figures
from scansift.judge.model import Model
from scansift.judge.pixels import embed_slices
from scansift.judge.rows import decide
from scansift.recipe import Recipe
from scansift.train.examples import Example, split_groups
from scansift.train.loop import DECAY_STEPS, TrainingError
from scansift.train.trainer import Trainer
from scansift.train.training import Setup, workbench

log = logging.getLogger(__name__)

TUNED = ("optimizer", "learning_rate", "schedule")
OPTIMIZERS = ("sgd", "adam")
LEARNING_RATES = (1e-3, 1e-4, 1e-5)
COMPONENTS = (3, 6, 9, 16)
TENTHS = 10


class Split(NamedTuple):
    """About 70, 10 and 20 per cent of the scans. Nobody is in two parts."""

    training: list[Example]
    validation: list[Example]
    test: list[Example]

    @classmethod
    def by_person(cls, scans: Sequence[LabelledScan], examples: Sequence[Example]) -> "Split":
        """Keep the classes' proportions as far as whole people allow."""
        people = [each.person for each in scans]
        if len(set(people)) < TENTHS:
            raise ScansiftError(
                f"A 70/10/20 split needs scans of {TENTHS} people or more, not {len(set(people))}."
            )
        split = cls([], [], [])
        parts = [split.training] * 7 + [split.validation] + [split.test] * 2
        tenths = split_groups([each.label for each in examples], people, TENTHS)
        for example, tenth in zip(examples, tenths, strict=True):
            parts[int(tenth)].append(example)
        return split


@dataclass(frozen=True)
class Trial:
    """One point of the grid, and its figures on the validation split."""

    recipe: Recipe
    figures: Figures

    @property
    def settings(self) -> dict[str, object]:
        """The values that were searched for, under the names that `Recipe.changed` takes."""
        training, classes = self.recipe.training, self.recipe.classes
        settings = {f"training.{name}": getattr(training, name) for name in TUNED}
        has_pca = classes.kind == "mixture"
        return settings | ({"classes.components": classes.components} if has_pca else {})


@dataclass(frozen=True)
class Tuning:
    """What `tune` found.

    Attributes:
        trials: Best first, by balanced accuracy. Those that collapse or diverge are only logged.
        test: The best one's figures on the test split, which had no part in choosing it.
    """

    trials: list[Trial]
    test: Figures


def tune(labels: StrPath, setup: Setup | None = None) -> Tuning:
    """Search the paper's grid. After an interruption, the same call resumes.

    Args:
        labels: A table of paths and labels, or a folder with a subfolder for each class.
        setup: By default, the recipe `puch2019`.
    """
    with workbench(labels, setup or Setup(recipe="puch2019"), Path("tune.scansift.work")) as bench:
        split = Split.by_person(bench.scans, bench.examples)
        trials = search(bench.trainer, split)
        best = replace(bench.trainer, recipe=trials[0].recipe).model(split.training)
    return Tuning(trials, figures_of(best, split.test))


def search(trainer: Trainer, split: Split) -> list[Trial]:
    """Return the trials, best first. A tie goes to the earlier, so to the paper's own choice."""

    def ranked(trials: list[Trial], recipes: list[Recipe]) -> list[Trial]:
        failures = []
        for recipe in recipes:
            try:
                model = replace(trainer, recipe=recipe).model(split.training)
            except TrainingError as error:
                failures.append(error)
                tried = (f"{name}={getattr(recipe.training, name)}" for name in TUNED)
                log.warning("Left out %s. %s", ", ".join(tried), error)
            else:
                trials = [*trials, Trial(recipe, figures_of(model, split.validation))]
        if not trials:
            raise failures[0]
        return sorted(trials, key=lambda trial: -trial.figures.balanced_accuracy)

    trials = ranked([], training_grid(trainer.recipe))
    return ranked(trials, _component_grid(trials[0].recipe))


def figures_of(model: Model, examples: Sequence[Example]) -> Figures:
    """Judge prepared scans by the network and class model alone."""
    seen = (embed_slices(each.sample.in_use, each.sample.context, model) for each in examples)
    pairs = zip(examples, (decide(each, model) for each in seen), strict=True)
    return Figures.of([Case(example.label, verdict) for example, verdict in pairs])


def training_grid(recipe: Recipe) -> list[Recipe]:
    """Return the recipes to try. A run that ends before the first decay needs no twin without."""
    schedules = ["exponential"] + ["constant"] * (recipe.training.steps > DECAY_STEPS)
    return [
        recipe.changed([f"training.{n}={value}" for n, value in zip(TUNED, point, strict=True)])
        for point in product(OPTIMIZERS, LEARNING_RATES, schedules)
    ]


def _component_grid(recipe: Recipe) -> list[Recipe]:
    if recipe.classes.kind != "mixture":
        return []
    others = (count for count in COMPONENTS if count != recipe.classes.components)
    return [recipe.changed([f"classes.components={count}"]) for count in others]
