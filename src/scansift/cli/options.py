"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

# Text, not Path: a row's path begins with the PATH exactly as it was typed.
Paths = Annotated[list[str], typer.Argument(metavar="PATH", help="Files, folders or archives.")]
OutDir = Annotated[
    Path | None,
    typer.Option(
        "--out", "-o", metavar="DIR", help="Add to the results, tables and report in this folder."
    ),
]
OutFile = Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="The file to write.")]
Json = Annotated[
    bool, typer.Option("--json", help="Print one JSON object per row, and nothing else.")
]
ModelFile = Annotated[
    Path | None,
    typer.Option(
        "--model",
        metavar="FILE",
        help="A taught or trained model, or `shipped`. Results remember it.",
    ),
]
PixelsOnly = Annotated[
    bool, typer.Option("--pixels-only", help="Pay no heed to headers and names in judging.")
]
Pattern = Annotated[
    str | None,
    typer.Option(
        "--pattern",
        metavar="P",
        help="Read people from the start of each path below PATH: '{site}/{subject}/{session}'.",
    ),
]
Subjects = Annotated[
    Path | None,
    typer.Option("--subjects", metavar="TABLE", help="A table that names people and visits."),
]
Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, metavar="N", help="Worker processes. Default: all cores."),
]
NoCache = Annotated[bool, typer.Option("--no-cache", help="Neither read nor write the cache.")]
Scheduler = Annotated[
    str | None,
    typer.Option(
        "--scheduler", metavar="ADDRESS", help="Read on a Dask cluster that sees the same files."
    ),
]
