"""What `bids` and `export` print."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict

import typer

from scansift.cli.terminal import print_table, say
from scansift.export.outcome import Action, Exported


def print_outcomes(
    outcomes: Sequence[Exported], columns: Sequence[str], heading: object, *, as_json: bool
) -> Counter[Action]:
    """Print a row for each and a line that sums them up, and return the counts."""
    if as_json:
        for each in outcomes:
            typer.echo(json.dumps(asdict(each)))
    else:
        rows = (
            [
                *(getattr(each, name) for name in columns),
                " ".join(filter(None, [each.destination, each.reason])),
            ]
            for each in outcomes
        )
        print_table([*columns, "destination and reason"], rows)
        say()
    counts = Counter(each.action for each in outcomes)
    summary = ", ".join(f"{counts[action]:,} {action}" for action in Action if counts[action])
    say(f"{heading}: {summary or 'no scans'}.", err=as_json)
    return counts
