"""`scansift evaluate`: measure a model or a recipe against known labels."""

import json
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from scansift.cli.evaluate_screening import Draws, References, score_screening
from scansift.cli.options import ModelFile
from scansift.cli.terminal import print_table, progress_bar, say
from scansift.cli.training_options import (
    Heads,
    Labels,
    RecipeName,
    TrainingOptions,
    with_training_options,
)
from scansift.errors import ScansiftError

if TYPE_CHECKING:
    from scansift.judge.metrics import Figures

CrossValidate = Annotated[
    bool,
    typer.Option("--cross-validate", help="Train the recipe without each fold, and predict it."),
]
WithNoise = Annotated[
    bool, typer.Option("--noise", help="Also measure under Gaussian and salt-and-pepper noise.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object per kind of noise.")]


@with_training_options
def command(
    options: TrainingOptions,
    labels: Labels,
    model: ModelFile = None,
    references: References = None,
    draws: Draws = None,
    with_noise: WithNoise = False,
    as_json: AsJson = False,
    by_folds: CrossValidate = False,
    recipe: RecipeName = "default",
    heads: Heads = None,
) -> None:
    """Measure a model, or a recipe, against known labels, from pixels and geometry alone.

    A model's figures mean little on scans that it was trained on. --cross-validate, which needs
    the [train] extra, never scores a model on those. --reference and --draws score screening
    instead, and --recipe then names one of its recipes.

    Example: scansift evaluate labels.csv --model site.scansift
    """
    from scansift.api.evaluating import evaluate
    from scansift.recipe import Noise

    asks_to_train = options.settings or heads or options.work or options.device
    reading: dict[str, Any] = {
        "model": model,
        "jobs": options.jobs,
        "cache": not options.no_cache,
        "scheduler": options.scheduler,
    }
    if references or draws:
        if by_folds or with_noise or asks_to_train:
            raise ScansiftError("Screening is scored without the options of training or noise.")
        score_screening(labels, references, as_json=as_json, draws=draws, recipe=recipe, **reading)
        return
    if by_folds and model:
        raise ScansiftError("--cross-validate trains its own models. Leave out --model.")
    if not by_folds and (recipe != "default" or asks_to_train):
        raise ScansiftError("The options of training need --cross-validate.")
    noises = (None, *get_args(Noise)) if with_noise else (None,)
    if by_folds:
        from scansift.train.training import cross_validate

        with options.setup(recipe, heads) as setup:
            figures = cross_validate(labels, setup, noises)
    else:
        with progress_bar() as bar:
            figures = {
                each: evaluate(labels, noise=each, progress=bar, **reading) for each in noises
            }
    if as_json:
        for noise, each in figures.items():
            typer.echo(json.dumps({"noise": noise} | each.summary()))
    else:
        _print_classes(figures[None])
        _print_totals({noise or "no noise": each for noise, each in figures.items()})


def _print_classes(figures: "Figures") -> None:
    rows = [(name, c.precision, c.recall, f"{c.f1:.3f}") for name, c in figures.classes.items()]
    print_table(["class", "precision", "recall", "F1"], rows)
    predicted = sorted({closest for _, closest in figures.confusion} | set(figures.classes))
    say()
    print_table(
        ["true \\ closest", *predicted],
        [
            (true, *(figures.confusion[true, each] or "." for each in predicted))
            for true in figures.classes
        ],
    )
    say()


def _print_totals(figures: dict[str, "Figures"]) -> None:
    columns = [
        {
            "accuracy": each.accuracy,
            "balanced accuracy": f"{each.balanced_accuracy:.3f}",
            "precision of ok": each.ok_precision,
            "coverage": each.coverage,
            "unknown AUROC": "none" if each.unknown_auroc is None else f"{each.unknown_auroc:.3f}",
            "unknown scans given ok": each.outliers_trusted,
            "phantoms and bodies given ok": each.atypical_trusted,
        }
        for each in figures.values()
    ]
    print_table(["", *figures], [(name, *(c[name] for c in columns)) for name in columns[0]])
