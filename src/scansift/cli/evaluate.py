"""`scansift evaluate`."""

import json
from typing import TYPE_CHECKING, Annotated, get_args

import typer

from scansift.cli.evaluate_screening import Draws, References, score_screening
from scansift.cli.options import Jobs, ModelFile, NoCache, Scheduler
from scansift.cli.terminal import print_table, progress_bar, say
from scansift.cli.training_options import Device, Heads, Labels, RecipeName, Settings, Work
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


def command(
    labels: Labels,
    model: ModelFile = None,
    references: References = None,
    draws: Draws = None,
    with_noise: WithNoise = False,
    as_json: AsJson = False,
    by_folds: CrossValidate = False,
    recipe: RecipeName = "default",
    settings: Settings = None,
    heads: Heads = None,
    work: Work = None,
    device: Device = None,
    jobs: Jobs = None,
    no_cache: NoCache = False,
    scheduler: Scheduler = None,
) -> None:
    """Measure a model, or a recipe, against known labels, from pixels and geometry alone.

    A model's figures mean little on scans that it was trained on. --cross-validate, which needs
    the [train] extra, never scores a model on those. --reference and --draws score screening
    instead, and --recipe then names one of its recipes.

    Example: scansift evaluate labels.csv --model site.scansift
    """
    from scansift.api.evaluating import evaluate
    from scansift.recipe import Noise, Recipe

    if references or draws:
        if by_folds or with_noise or settings or heads or work or device:
            raise ScansiftError("Screening is scored without the options of training or noise.")
        options = {"model": model, "jobs": jobs, "cache": not no_cache, "scheduler": scheduler}
        score_screening(labels, references, as_json=as_json, draws=draws, recipe=recipe, **options)
        return
    if by_folds and model:
        raise ScansiftError("--cross-validate trains its own models. Leave out --model.")
    if not by_folds and (recipe != "default" or settings or heads or work or device):
        raise ScansiftError("The options of training need --cross-validate.")
    noises = (None, *get_args(Noise)) if with_noise else (None,)
    with progress_bar() as progress:
        if by_folds:
            from scansift.train.training import Setup, cross_validate

            setup = Setup(
                recipe=Recipe.load(recipe).changed(settings or []),
                heads=heads,
                work=work,
                device=device,
                jobs=jobs,
                cache=not no_cache,
                scheduler=scheduler,
                progress=progress,
            )
            figures = cross_validate(labels, setup, noises)
        else:
            figures = {
                noise: evaluate(
                    labels,
                    model=model,
                    noise=noise,
                    jobs=jobs,
                    cache=not no_cache,
                    scheduler=scheduler,
                    progress=progress,
                )
                for noise in noises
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
    said = sorted({closest for _, closest in figures.confusion} | set(figures.classes))
    say()
    print_table(
        ["true \\ closest", *said],
        [
            (true, *(figures.confusion[true, each] or "." for each in said))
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
