"""The options and the output that `bids` and `export` share."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from scansift.cli.terminal import print_table, say
from scansift.export.outcome import Action, Exported

Subjects = Annotated[
    Path | None,
    typer.Option(metavar="TABLE", help="Your own labels: columns source, subject, session."),
]
NoFaces = Annotated[
    bool, typer.Option("--no-faces", help="Leave out all but the scans that surely show no face.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the plan, and write nothing.")]


def print_outcomes(
    outcomes: Sequence[Exported],
    columns: Sequence[str],
    out: Path | None,
    *,
    dry_run: bool,
    as_json: bool,
) -> Counter[Action]:
    """Print each outcome, and a line that sums them up, and return the counts."""
    if as_json:
        for each in outcomes:
            typer.echo(json.dumps(asdict(each)))
    else:
        rows = (
            [
                *(getattr(each, name) for name in columns),
                ": ".join(filter(None, [each.destination, each.reason])),
            ]
            for each in outcomes
        )
        print_table([*columns, "destination and reason"], rows)
        say()
    counts = Counter(each.action for each in outcomes)
    summary = ", ".join(f"{counts[action]:,} {action}" for action in Action if counts[action])
    heading = "Dry run, nothing written" if dry_run else out
    say(f"{heading}: {summary or 'no scans'}.", err=as_json)
    return counts
