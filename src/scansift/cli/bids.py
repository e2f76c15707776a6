"""`scansift bids`: export what a scan run found."""

from pathlib import Path
from typing import Annotated

import typer

from scansift.cli.exports import DryRun, NoFaces, Subjects, print_outcomes
from scansift.cli.options import Jobs, Json, NoCache
from scansift.cli.terminal import note, progress_bar
from scansift.errors import ScansiftError
from scansift.export.outcome import Action


def command(
    results: Annotated[
        Path, typer.Argument(metavar="RESULTS", help="The folder that `scan -o` wrote.")
    ],
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="DIR", help="A new data set, or one to add to.")
    ],
    labels: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Decisions to take in first.")
    ] = None,
    subjects: Subjects = None,
    no_faces: NoFaces = False,
    dry_run: DryRun = False,
    as_json: Json = False,
    jobs: Jobs = None,
    no_cache: NoCache = False,
) -> None:
    """File the ok and reviewed scans as a BIDS data set, each checked against its source.

    A later run adds what is new, and moves what was since marked bad, relabelled or changed to
    RESULTS/withdrawn. A scan that lacks a required value waits in DIR/held, with a sheet to fill
    in.

    Example: scansift bids results/ -o dataset/
    """
    from scansift.api.exporting import export_bids
    from scansift.export.bids.dataset import SHEET

    with progress_bar() as progress:
        rows = export_bids(
            results,
            out,
            labels=labels,
            subjects=subjects,
            no_faces=no_faces,
            dry_run=dry_run,
            jobs=jobs,
            cache=not no_cache,
            progress=progress,
        )
    counts = print_outcomes(
        rows, ["action", "label", "path"], out, dry_run=dry_run, as_json=as_json
    )
    if any(row.action is Action.HELD and row.destination for row in rows) and not dry_run:
        note(f"To file the held scans, fill in {out / SHEET} and run this again.")
    if counts.keys() <= {Action.LEFT_OUT}:
        raise ScansiftError(
            f"No scan to export. Decide on any in doubt with `scansift review {results}`, or pass "
            "--labels."
        )
    raise typer.Exit(1 if counts[Action.ERROR] else 0)
