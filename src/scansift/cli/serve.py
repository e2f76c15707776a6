"""`scansift serve`."""

from typing import Annotated

import typer

from scansift.cli.options import Jobs, ModelFile, NoCache, Scheduler
from scansift.cli.service import Host, Port, start_log


def command(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    token: Annotated[
        str | None,
        typer.Option(
            envvar="SCANSIFT_TOKEN",
            metavar="TEXT",
            help="What clients must send as a bearer token. Needed on any address but loopback.",
        ),
    ] = None,
    max_upload_mb: Annotated[
        int, typer.Option(min=1, metavar="MB", help="The largest request.")
    ] = 2048,
    max_uploads: Annotated[
        int, typer.Option(min=1, metavar="N", help="Requests at once. Others get 503.")
    ] = 32,
    model: ModelFile = None,
    jobs: Jobs = None,
    no_cache: NoCache = False,
    scheduler: Scheduler = None,
) -> None:
    """Say what uploaded scans are, over HTTP. Uploads are never cached or kept.

    Example: scansift serve, then curl -F file=@scan.nii.gz http://127.0.0.1:8000/scan
    """
    from scansift.serve.http import serve

    start_log()
    serve(
        host=host,
        port=port,
        token=token,
        max_upload_mb=max_upload_mb,
        max_uploads=max_uploads,
        model=model,
        jobs=jobs,
        scheduler=scheduler,
    )
