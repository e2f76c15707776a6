"""Arguments and options of the commands that train."""

from pathlib import Path
from typing import Annotated

import typer

Labels = Annotated[
    Path,
    typer.Argument(
        metavar="TABLE", help="A table of paths and labels, or a folder with one folder per class."
    ),
]
RecipeName = Annotated[
    str,
    typer.Option(
        "--recipe",
        metavar="NAME|FILE",
        help="default, shipped, puch2019, cnn-baseline or a TOML file.",
    ),
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change the recipe, as in training.steps=200. Repeatable.",
    ),
]
Heads = Annotated[
    Path | None,
    typer.Option("--heads", metavar="DIR", help="Whole-head tissue maps to simulate scans from."),
]
Work = Annotated[
    Path | None,
    typer.Option(
        "--work", metavar="DIR", help="Keep trained networks here for later runs to share."
    ),
]
Device = Annotated[
    str | None,
    typer.Option("--device", metavar="NAME", help="cpu or cuda. Default: cuda if there is one."),
]
