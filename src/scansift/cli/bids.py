"""`scansift bids`: export what a scan run found."""

import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from scansift.cli.options import Jobs, Json, NoCache
from scansift.cli.terminal import note, print_table, progress_bar, say
from scansift.errors import ScansiftError


def command(
    results: Annotated[
        Path, typer.Argument(metavar="RESULTS_DIR", help="The folder that `scan -o` wrote.")
    ],
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="DIR", help="A new data set, or one to add to.")
    ],
    labels: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Corrections, such as the report's.")
    ] = None,
    subjects: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="Your own labels: columns source, subject, session."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the plan, and write nothing.")
    ] = False,
    as_json: Json = False,
    jobs: Jobs = None,
    no_cache: NoCache = False,
) -> None:
    """Export the ok and corrected scans as a BIDS data set.

    Nothing is overwritten, and a second run adds only what is new. A scan that lacks a required
    value waits in DIR/held, with a sheet to fill in.

    Example: scansift bids results/ -o dataset/ --labels corrections.csv
    """
    from scansift.api.exporting import export_bids
    from scansift.export.dataset import SHEET
    from scansift.export.filing import Action

    with progress_bar() as progress:
        rows = export_bids(
            results,
            out,
            labels=labels,
            subjects=subjects,
            dry_run=dry_run,
            jobs=jobs,
            cache=not no_cache,
            progress=progress,
        )
    if as_json:
        for row in rows:
            typer.echo(json.dumps(asdict(row)))
    else:
        outcomes = (" ".join(filter(None, [row.destination, row.reason])) for row in rows)
        cells = (
            [row.action, row.label, row.path, text]
            for row, text in zip(rows, outcomes, strict=True)
        )
        print_table(["action", "label", "path", "destination and reason"], cells)
        say()

    counts = Counter(row.action for row in rows)
    summary = ", ".join(f"{counts[action]:,} {action}" for action in Action if counts[action])
    say(f"{'Dry run, nothing written' if dry_run else out}: {summary}.", err=as_json)
    if counts[Action.HELD] and not dry_run:
        note(f"To file the held scans, fill in {out / SHEET} and run this again.")
    if counts.keys() <= {Action.LEFT_OUT}:
        raise ScansiftError("No scan to export. Review them in report.html, then pass --labels.")
    raise typer.Exit(1 if counts[Action.ERROR] else 0)
