"""`scansift demo`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from scansift.atomic import prepare_folder
from scansift.cli.options import Json, OutDir
from scansift.cli.terminal import progress_bar, say
from scansift.errors import ScansiftError


def command(
    out: OutDir = None,
    as_json: Json = False,
    lay_out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Instead, write the walk-throughs' made-up scans here."),
    ] = None,
) -> None:
    """Name a few real scans that nibabel and pydicom install.

    Example: scansift demo -o demo/
    """
    if lay_out is None:
        _name_samples(out, as_json)
    elif out or as_json:
        raise ScansiftError("--lay-out only writes samples. Give it no other option.")
    else:
        from scansift.api import demo_trial

        say(f"Wrote made-up scans and tables to practise on in {demo_trial.lay_out(lay_out)}.")


def _name_samples(out: Path | None, as_json: bool) -> None:
    from dataclasses import replace

    from scansift.api.demo import sample_files
    from scansift.api.scanning import scan
    from scansift.cli.rows import deliver, show_scans
    from scansift.records import Result

    samples = sample_files()

    def show(results: Sequence[Result]) -> None:
        say("Samples that come with nibabel and pydicom. In brackets, what each really is.\n")
        show_scans(
            [replace(row, path=f"{Path(row.path).name} ({samples[row.path]})") for row in results]
        )
        say("\nNow try your own: scansift scan FOLDER -o results/")

    if out:
        prepare_folder(out)
    with progress_bar() as progress:
        results = scan(samples, cache=False, progress=progress, thumbnails=out is not None)
    results.notices = []  # Whose the samples are is of no interest.
    deliver(results, out=out, as_json=as_json, show=show)
