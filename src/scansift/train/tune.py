"""Search as Puch et al. do (section 3.1): optimiser, rate and decay, then the PCA's size."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from scansift.api.arguments import StrPath
from scansift.api.labelled import LabelledScan
from scansift.errors import ScansiftError
from scansift.judge.metrics import Case, Figures
from scansift.judge.model import Model
from scansift.judge.rows import predict
from scansift.papers.experiments import TUNED, component_grid, training_grid
from scansift.recipe import Recipe
from scansift.train.examples import TrainingExample, split_groups
from scansift.train.loop import TrainingError
from scansift.train.models import train_model
from scansift.train.trainer import Trainer
from scansift.train.training import Setup, open_training

log = logging.getLogger(__name__)

TENTHS = 10


class Split(NamedTuple):
    """About 70, 10 and 20 per cent of the scans. Nobody is in two parts."""

    training: list[TrainingExample]
    validation: list[TrainingExample]
    test: list[TrainingExample]

    @classmethod
    def by_subject(
        cls, scans: Sequence[LabelledScan], examples: Sequence[TrainingExample]
    ) -> "Split":
        """Split the examples, keeping the classes' proportions as far as whole subjects allow."""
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
    """The result of `tune`.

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
    with open_training(
        labels, setup or Setup(recipe="puch2019"), Path("tune.scansift.work")
    ) as data:
        split = Split.by_subject(data.scans, data.examples)
        trials = search(data.trainer, split)
        best = train_model(replace(data.trainer, recipe=trials[0].recipe), split.training)
    return Tuning(trials, figures_of(best, split.test))


def search(trainer: Trainer, split: Split) -> list[Trial]:
    """Return the trials, best first. A tie goes to the earlier, so to the paper's own choice."""

    def ranked(trials: list[Trial], recipes: list[Recipe]) -> list[Trial]:
        failures = []
        for recipe in recipes:
            try:
                model = train_model(replace(trainer, recipe=recipe), split.training)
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
    return ranked(trials, component_grid(trials[0].recipe))


def figures_of(model: Model, examples: Sequence[TrainingExample]) -> Figures:
    """Measure a model on prepared scans."""
    cases = []
    for each in examples:
        sample = each.sample
        embedding = model.classifier.embed(
            model.encoder, sample.in_use, sample.context, sample.blank
        )
        cases.append(Case(each.label, predict(embedding, model)))
    return Figures.of(cases)
