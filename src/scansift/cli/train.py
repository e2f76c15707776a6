"""`scansift train`: a new model from labelled scans."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from scansift.cli.options import OutFile
from scansift.cli.terminal import say
from scansift.cli.training_options import (
    Heads,
    Labels,
    RecipeName,
    TrainingOptions,
    with_training_options,
)

Headers = Annotated[
    Path | None,
    typer.Option("--headers", metavar="FILE", help="Labelled headers to fit the header's odds to."),
]


@with_training_options
def command(
    options: TrainingOptions,
    labels: Labels,
    out: OutFile,
    recipe: RecipeName = "default",
    heads: Heads = None,
    headers: Headers = None,
) -> None:
    """Train a new model on labelled scans. Needs the [train] extra.

    After an interruption, the same command resumes. To add a class to a model in seconds, use
    `scansift teach` instead.

    Example: scansift train labels.csv --recipe shipped -o site.scansift
    """
    from scansift.judge.head_classifier import HeadClassifier
    from scansift.judge.metrics import Share
    from scansift.train.training import train

    with options.setup(recipe, heads) as setup:
        model = train(labels, out, replace(setup, headers=headers))
    say(f"Wrote {out}, which knows {', '.join(model.labels)}.")
    if isinstance(model.classifier, HeadClassifier):
        held_out = Share(model.classifier.calibration.right, model.classifier.calibration.scans)
        say(f"Right on scans whose fold was held out: {held_out}")
    else:
        say("This recipe holds no scans out. For a score, run: scansift evaluate --cross-validate")
