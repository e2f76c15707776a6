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
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the page's address.")
    ] = False,
) -> None:
    """Look at doubtful scans in a browser, and decide. Each decision is saved as it is made.

    Example: scansift review results/
    """
    if labels:
        from scansift.api.reviewing import take_labels

        count = take_labels(results, labels)
        say(f"Took decisions on {count:,} scan{'' if count == 1 else 's'} from {labels}.")
        return

    from scansift.serve.review.app import review

    def ready(address: str) -> None:
        say(address)
        note("Whoever has this address can see and change the results. Stop with Ctrl-C.")

    review(results, port=port, browser=sys.stdout.isatty() and not no_browser, ready=ready)
