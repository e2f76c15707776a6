"""`scansift check`: hold each visit to a protocol."""

import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scansift.cli.options import Json
from scansift.cli.terminal import note, print_table, say
from scansift.errors import ScansiftError

if TYPE_CHECKING:
    from scansift.outputs.check import Cell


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
            "--out",
            "-o",
            metavar="FILE",
            help="All rows as .csv, the sites' queries as .xlsx, or a summary as .html.",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """List what each visit lacks: missing, bad, doubtful and off-protocol scans.

    With no protocol it goes by the last that these results were given. Exits with 0 if
    everything is present, 1 if not, and 2 if the call was wrong.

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
            map(_texts, queries),
        )
        say()
    counts = Counter(cell.state for cell in cells)
    visits = len({(cell.assignment.person, cell.session) for cell in cells})
    summary = ", ".join(f"{counts[state]:,} {state}" for state in State if counts[state])
    say(f"Visits: {visits:,}. Required scans: {summary}.", err=as_json)
    if missing := sum(scan.missing for cell in cells for scan in cell.scans):
        note(f"Of these scans, {missing:,} could not be found at the last scan. They still count.")
    if noted := sum(bool(c.best and c.best.assignment and c.best.assignment.note) for c in cells):
        note(f"Of those present, {noted:,} have a remark on whose they are. See their reasons.")
    if out:
        note(f"Wrote {out}.")
    raise typer.Exit(1 if queries else 0)


def _texts(cell: "Cell") -> list[str | None]:
    """A scan that is lacking has no path, but the rest of its visit tells where it should lie."""
    place = cell.path or (f"(beside {cell.example.path})" if cell.example else None)
    return [cell.state, cell.site, cell.subject, cell.session, cell.label, place, cell.reason]
