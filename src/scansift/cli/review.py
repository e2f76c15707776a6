"""`scansift review`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from scansift.cli.service import Port
from scansift.cli.terminal import note, say


def command(
    results: Annotated[
        Path, typer.Argument(metavar="RESULTS", help="A folder that `scan -o` wrote.")
    ],
    port: Port = 0,
    labels: Annotated[
        Path | None,
        typer.Option(
            metavar="TABLE", help="Take the decisions in this table (path, label, good), and exit."
        ),
    ] = None,
    gone: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="Stop counting the missing scans under PATH, and exit."),
    ] = None,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the page's address.")
    ] = False,
) -> None:
    """Look at doubtful scans in a browser, and decide. Each decision is saved as it is made.

    With --labels it exits with 1 if a decision conflicts with a later one, and was not applied.

    Example: scansift review results/
    """
    if labels or gone:
        from scansift.api.reviewing import mark_gone, take_decisions

        if gone:
            say(f"Scans that no longer count: {mark_gone(results, gone):,}.")
        if labels:
            count, conflicts = take_decisions(results, labels)
            say(f"Took decisions on {count:,} scan{'' if count == 1 else 's'} from {labels}.")
            raise typer.Exit(1 if conflicts else 0)
        return

    from scansift.serve.review.app import review

    def ready(address: str) -> None:
        say(address)
        note("Whoever has this address can see and change the results. Stop with Ctrl-C.")

    review(results, port=port, browser=sys.stdout.isatty() and not no_browser, ready=ready)
