"""`scansift export`: hand over the best scan of each class and visit."""

from pathlib import Path
from typing import Annotated

import typer

from scansift.cli.exports import DryRun, Subjects, print_outcomes
from scansift.cli.options import Jobs, Json
from scansift.cli.terminal import note, progress_bar
from scansift.export.named.template import DEFAULT
from scansift.export.outcome import Action


def command(
    results: Annotated[
        Path, typer.Argument(metavar="RESULTS", help="The folder that `scan -o` wrote.")
    ],
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="DIR", help="A new folder, or one to update.")
    ],
    require: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Write these classes, for the visits that have them all."),
    ] = None,
    name: Annotated[
        str,
        typer.Option(
            metavar="TEMPLATE", help="From {site}, {subject}, {session}, {label} and {id}."
        ),
    ] = DEFAULT,
    subjects: Subjects = None,
    dry_run: DryRun = False,
    as_json: Json = False,
    jobs: Jobs = None,
) -> None:
    """Write the best scan of each class and visit as NIfTI, with a table of why it was picked.

    A later run follows the decisions made since: what is no longer the best moves to
    RESULTS/withdrawn.

    Example: scansift export results/ -o handover/ --require T1w,T1w-post,T2w,FLAIR
    """
    from scansift.api.exporting import export_best

    with progress_bar() as progress:
        classes = ",".join(require) if require else None
        rows = export_best(
            results,
            out,
            require=classes,
            name=name,
            subjects=subjects,
            dry_run=dry_run,
            jobs=jobs,
            progress=progress,
        )
    site = ["site"] if any(row.site for row in rows) else []
    columns = ["action", *site, "subject", "session", "label", "path"]
    counts = print_outcomes(rows, columns, out, dry_run=dry_run, as_json=as_json)
    if is_empty := not any(row.destination for row in rows):
        note(f"No scan could be exported. See what the visits lack with: scansift check {results}")
    raise typer.Exit(1 if counts[Action.ERROR] or is_empty else 0)
