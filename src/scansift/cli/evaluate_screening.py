"""The part of `scansift evaluate` that scores screening."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from scansift.cli.screen import noting_warnings
from scansift.cli.terminal import print_table, progress_bar

if TYPE_CHECKING:
    from scansift.api.evaluating_screening import ScreeningFigures

References = Annotated[
    list[str] | None,
    typer.Option(
        "--reference",
        "-r",
        metavar="PATH",
        help="Score screening, with these good scans, against the column good.",
    ),
]
Draws = Annotated[
    int | None,
    typer.Option(
        min=1,
        metavar="N",
        help="Score screening with N sets of references from the table, as in the Siamese paper.",
    ),
]


def score_screening(
    table: Path, references: list[str] | None, *, as_json: bool, **options: Any
) -> None:
    """Print a line for each set of references. The options are those of `evaluate_screening`."""
    from scansift.api.evaluating_screening import evaluate_screening

    with progress_bar() as progress, noting_warnings():
        figures = evaluate_screening(table, references or None, progress=progress, **options)
    if as_json:
        for each in figures:
            typer.echo(json.dumps(each.summary()))
    else:
        _show(figures)


def _show(figures: Sequence["ScreeningFigures"]) -> None:
    print_table(
        ["references", "AUC", "bad scans flagged", "good scans flagged", "not judged"],
        [
            (
                each.references,
                "none" if each.auc is None else f"{each.auc:.3f}",
                each.bad_flagged,
                each.good_flagged,
                each.not_judged,
            )
            for each in figures
        ],
    )
