"""`scansift export`: hand over the best scan of each class and visit."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from scansift.cli.exports import DryRun, NoFaces, Subjects, print_outcomes
from scansift.cli.options import Jobs, Json
from scansift.cli.terminal import note, progress_bar
from scansift.export.named.shares import PARTS
from scansift.export.named.template import DEFAULT
from scansift.export.outcome import Action


def command(
    results: Annotated[
        Path, typer.Argument(metavar="RESULTS", help="The folder that `scan -o` wrote.")
    ],
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="DIR", help="A new folder, or one to update."),
    ] = None,
    manifest: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="List the scans in a .csv, or in a .json for MONAI."),
    ] = None,
    require: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Write these classes, for the visits that have them all."),
    ] = None,
    name: Annotated[
        str,
        typer.Option(
            metavar="TEMPLATE", help="From {split}, {site}, {subject}, {session}, {label} and {id}."
        ),
    ] = DEFAULT,
    subjects: Subjects = None,
    no_faces: NoFaces = False,
    split: Annotated[
        str | None,
        typer.Option(metavar="70/15/15", help="Shares for training, validation and testing."),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Gives another split of the same shares.")
    ] = None,
    dry_run: DryRun = False,
    as_json: Json = False,
    jobs: Jobs = None,
) -> None:
    """Write the best scan of each class and visit as NIfTI, with a table of why it was picked.

    A later run follows the decisions made since: what is no longer the best moves to
    RESULTS/withdrawn. With --manifest in place of -o, the same scans are listed where they lie.

    Example: scansift export results/ -o handover/ --require T1w,T1w-post,T2w,FLAIR
    """
    from scansift.api.exporting import export_best

    with progress_bar() as progress:
        classes = ",".join(require) if require else None
        rows = export_best(
            results,
            out,
            manifest=manifest,
            require=classes,
            name=name,
            subjects=subjects,
            no_faces=no_faces,
            split=split,
            seed=seed,
            dry_run=dry_run,
            jobs=jobs,
            progress=progress,
        )
    filled = [each for each in ("split", "site") if any(getattr(row, each) for row in rows)]
    columns = ["action", *filled, "subject", "session", "label", "path"]
    counts = print_outcomes(rows, columns, out or manifest, dry_run=dry_run, as_json=as_json)
    if parts := Counter(row.split for row in rows if row.split):
        note(f"Split: {', '.join(f'{parts[part]:,} {part}' for part in PARTS)}.")
    if is_empty := not (counts[Action.LISTED] or any(row.destination for row in rows)):
        note(f"No scan could be exported. See what the visits lack with: scansift check {results}")
    raise typer.Exit(1 if counts[Action.ERROR] or is_empty else 0)
