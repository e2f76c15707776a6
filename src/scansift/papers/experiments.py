"""The design of the experiments of Puch et al. (sections 3.1 to 3.4): which recipes to train.

`scansift.train.tune` and `scansift.train.replicate` run them.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import Literal, NamedTuple

from msgspec import structs

from scansift.classes import proper_label
from scansift.errors import ScansiftError
from scansift.recipe import DECAY_STEPS, Noise, Recipe

Method = Literal["CNN", "Triplet", "CNN, balanced batches"]

TUNED = ("optimizer", "learning_rate", "schedule")
OPTIMIZERS = ("sgd", "adam")
LEARNING_RATES = (1e-3, 1e-4, 1e-5)
COMPONENTS = (3, 6, 9, 16)

PAPERS_RARE = ("T1w-post", "FLAIR", "PD", "ASL", "MRA")
NOISES: tuple[Noise, ...] = ("gaussian", "salt-pepper")
FEW_SLICES = 150
# The rare classes' share of the paper's training slices (section 2.1): all, and 150 of each.
RARE_SHARE, LIMITED_RARE_SHARE = 0.119, 0.0036


class Run(NamedTuple):
    """One training: whether the rare classes are cut to 150 slices, and any noise that it meets."""

    method: Method
    limited: bool
    noise: Noise | None = None

    def recipe(self, rare: tuple[str, ...], settings: Sequence[str]) -> Recipe:
        """Return its recipe. The CNN meets the rare classes as seldom as the paper's did."""
        recipe = Recipe.load("puch2019" if self.method == "Triplet" else "cnn-baseline")
        recipe = recipe.changed(["training.sampling=balanced", *settings])
        training = structs.replace(recipe.training, noise=(self.noise,) if self.noise else ())
        if self.method == "CNN":
            share = LIMITED_RARE_SHARE if self.limited else RARE_SHARE
            training = structs.replace(training, rare=rare, rare_share=share)
        return structs.replace(recipe, training=training)


RUNS = (
    *(
        Run(method, limited, noise)  # type: ignore[arg-type]
        for noise, limited, method in product((None, *NOISES), (False, True), ("CNN", "Triplet"))
    ),
    # Not in the paper. It tells what the triplet loss gives from what its balanced batches do.
    Run("CNN, balanced batches", limited=True),
)


def rare_classes(asked: Sequence[str], sizes: Counter[str]) -> tuple[str, ...]:
    """Return the few-shot classes: those asked for, else the paper's, else the smaller half."""
    rare = tuple(proper_label(label, tuple(sizes)) for label in asked)
    if absent := [label for label in rare if label not in sizes]:
        raise ScansiftError(
            f"No scan is labelled {absent[0]}. Choose the rare classes from {', '.join(sizes)}."
        )
    papers = tuple(label for label in PAPERS_RARE if label in sizes)
    smaller = tuple(label for label, _ in sizes.most_common()[(len(sizes) + 1) // 2 :])
    return rare or (papers if 0 < len(papers) < len(sizes) else smaller)


def training_grid(recipe: Recipe) -> list[Recipe]:
    """Return the recipes to try. A constant rate is tried only if the run reaches a decay."""
    schedules = ["exponential"] + ["constant"] * (recipe.training.steps > DECAY_STEPS)
    return [
        recipe.changed([f"training.{n}={value}" for n, value in zip(TUNED, point, strict=True)])
        for point in product(OPTIMIZERS, LEARNING_RATES, schedules)
    ]


def component_grid(recipe: Recipe) -> list[Recipe]:
    """Return a mixture's recipe with each of the other sizes of PCA."""
    if recipe.classes.kind != "mixture":
        return []
    others = (count for count in COMPONENTS if count != recipe.classes.components)
    return [recipe.changed([f"classes.components={count}"]) for count in others]
