"""`scansift check`: hold each visit to a protocol."""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from scansift.cli.options import Json
from scansift.cli.terminal import note, print_table, say
from scansift.errors import ScansiftError


def command(
    results: Annotated[
        Path, typer.Argument(metavar="RESULTS", help="The folder that `scan -o` wrote.")
    ],
    require: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="The classes of every visit.")
    ] = None,
    protocol: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Required classes, visits and limits.")
    ] = None,
    draft: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write a protocol from what most visits have, and stop."),
    ] = None,
    site: Annotated[str | None, typer.Option(metavar="NAME", help="Keep to one site.")] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", metavar="FILE", help="All rows as .csv, or the sites' queries as .xlsx."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """List what each visit lacks: missing, bad, doubtful and off-protocol scans.

    Exits with 0 if everything is present, 1 if not, and 2 if the call was wrong.

    Example: scansift check results/ --require T1w,FLAIR -o queries.xlsx
    """
    from scansift.api.checking import check, draft_protocol
    from scansift.outputs.check import State

    if draft:
        if require or protocol or site or out or as_json:
            raise ScansiftError("--draft only writes a protocol. Give it no other option.")
        say(draft_protocol(results, draft).toml())
        note(f"Wrote {draft}. Edit it, then run: scansift check {results} --protocol {draft}")
        return
    cells = check(results, require=require or None, protocol=protocol, site=site, out=out)
    queries = [cell for cell in cells if cell.state is not State.PRESENT]
    if as_json:
        for cell in cells:
            typer.echo(json.dumps(cell.row()))
    elif queries:
        print_table(
            ["state", "site", "subject", "session", "label", "path", "reason"],
            ([each.state, each.site, *each.own_names(), each.label, each.path, each.reason]
             for each in queries),
        )  # fmt: skip
        say()
    counts = Counter(cell.state for cell in cells)
    visits = len({(cell.assignment.person, cell.session) for cell in cells})
    summary = ", ".join(f"{counts[state]:,} {state}" for state in State if counts[state])
    say(f"Visits: {visits:,}. Required scans: {summary}.", err=as_json)
    if out:
        note(f"Wrote {out}.")
    raise typer.Exit(1 if queries else 0)
