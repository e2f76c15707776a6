"""`scansift replicate`: the first paper's experiments on the user's own scans."""

from typing import TYPE_CHECKING, Annotated

import typer

from scansift.cli.terminal import print_table, say
from scansift.cli.training_options import (
    Labels,
    TrainingOptions,
    with_training_options,
)

if TYPE_CHECKING:
    from scansift.train.replicate import Outcome, Replication

COLUMNS = ("model", "rare data", "base P / R / F1", "rare P / R / F1", "balanced", "accuracy")


@with_training_options
def command(
    options: TrainingOptions,
    labels: Labels,
    rare: Annotated[
        str,
        typer.Option(
            metavar="A,B",
            help="The few-shot classes. Default: the paper's or, without those, the smaller half.",
            show_default=False,
        ),
    ] = "",
) -> None:
    """Compare the triplet network with a plain CNN, as Puch et al. do. Needs the [train] extra.

    It trains 13 networks, with the rare classes whole and cut to 150 slices, with and without
    noise, and prints the paper's Tables 1 and 2. After an interruption, the same command resumes.

    Example: scansift replicate labels.csv --rare FLAIR,PD --set training.steps=2000
    """
    from scansift.train.replicate import replicate

    classes = [each.strip() for each in rare.split(",") if each.strip()]
    with options.setup("puch2019") as setup:
        replication = replicate(labels, setup, rare=classes, settings=options.settings or [])
    _show(replication)


def _show(replication: "Replication") -> None:
    clean = [each for each in replication.outcomes if not each.test_noise]
    noisy = [each for each in replication.outcomes if each.test_noise]
    say(f"Table 1: few-shot learning of {', '.join(replication.rare)}")
    print_table([*COLUMNS, "unknown AUROC"], ([*_cells(each), _auroc(each)] for each in clean))
    say("\nTable 2: noise")
    rows = (
        [each.test_noise, "training and test" if each.run.noise else "test", *_cells(each)]
        for each in sorted(noisy, key=lambda each: (each.test_noise, not each.run.noise))
    )
    print_table(["noise", "in", *COLUMNS], rows)


def _cells(outcome: "Outcome") -> list[object]:
    run, figures = outcome.run, outcome.figures
    overall = f"{figures.balanced_accuracy:.2f}", figures.accuracy
    return [run.method, "limited" if run.limited else "all", outcome.base, outcome.rare, *overall]


def _auroc(outcome: "Outcome") -> str:
    auroc = outcome.figures.unknown_auroc
    return "" if auroc is None else f"{auroc:.2f}"
