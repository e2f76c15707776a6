"""`scansift listen`."""

from pathlib import Path
from typing import Annotated

import typer

from scansift.cli.options import Jobs, ModelFile, NoCache, Scheduler
from scansift.cli.service import Host, Port, start_log


def command(
    out: Annotated[
        Path,
        typer.Option("--out", "-o", metavar="DIR", help="A results folder. It also gets spool/."),
    ],
    host: Host = "127.0.0.1",
    port: Port = 11112,
    allow: Annotated[
        list[str] | None,
        typer.Option(
            metavar="AE_TITLE",
            help="A caller that may send; repeat it for more. Needed on any address but loopback.",
        ),
    ] = None,
    quiet_seconds: Annotated[
        float,
        typer.Option(min=0, metavar="S", help="Judge a series once it has been quiet this long."),
    ] = 10,
    keep_hours: Annotated[
        float | None,
        typer.Option(
            min=0, metavar="H", help="Delete a series this long after judging it. Default: never."
        ),
    ] = None,
    max_instance_mb: Annotated[
        int, typer.Option(min=1, metavar="MB", help="The largest instance.")
    ] = 2048,
    profile: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also screen, against what `screen --save` kept."),
    ] = None,
    model: ModelFile = None,
    jobs: Jobs = None,
    no_cache: NoCache = False,
    scheduler: Scheduler = None,
) -> None:
    """Receive DICOM as the AE title SCANSIFT, and say what each series is.

    Example: scansift listen -o incoming/, then storescu +sd 127.0.0.1 11112 series/
    """
    from scansift.serve.receiver import listen

    start_log()
    listen(
        out,
        host=host,
        port=port,
        callers=allow or (),
        quiet_s=quiet_seconds,
        keep_hours=keep_hours,
        max_instance_mb=max_instance_mb,
        profile=profile,
        model=model,
        jobs=jobs,
        cache=not no_cache,
        scheduler=scheduler,
    )
