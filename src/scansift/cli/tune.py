"""`scansift tune`: the first paper's search for training settings."""

from typing import TYPE_CHECKING

from scansift.cli.terminal import print_table, say
from scansift.cli.training_options import (
    Heads,
    Labels,
    RecipeName,
    TrainingOptions,
    with_training_options,
)

if TYPE_CHECKING:
    from scansift.train.tune import Tuning


@with_training_options
def command(
    options: TrainingOptions,
    labels: Labels,
    recipe: RecipeName = "puch2019",
    heads: Heads = None,
) -> None:
    """Choose the optimiser, learning rate, decay and PCA size. Needs the [train] extra.

    People are split 70/10/20. Each setting is trained on the first part and ranked on the second,
    and the best is scored on the third. After an interruption, the same command resumes.

    Example: scansift tune labels.csv --recipe puch2019 --set training.steps=2000
    """
    from scansift.train.tune import tune

    with options.setup(recipe, heads) as setup:
        tuning = tune(labels, setup)
    _show(tuning)


def _show(tuning: "Tuning") -> None:
    best, test = tuning.trials[0], tuning.test
    rows = (
        [*each.settings.values(), f"{each.figures.balanced_accuracy:.3f}", each.figures.accuracy]
        for each in tuning.trials
    )
    print_table([*best.settings, "balanced", "accuracy"], rows)
    say(f"\nThe best on the test split: {test.accuracy}, balanced {test.balanced_accuracy:.3f}.")
    say("To train with it, add " + " ".join(f"--set {k}={v}" for k, v in best.settings.items()))
