"""`scansift scan`."""

from functools import partial

from scansift.cli.options import (
    Jobs,
    Json,
    ModelFile,
    NoCache,
    OutDir,
    Paths,
    Pattern,
    PixelsOnly,
    Scheduler,
    Subjects,
)
from scansift.cli.terminal import progress_bar


def command(
    paths: Paths,
    out: OutDir = None,
    as_json: Json = False,
    model: ModelFile = None,
    pixels_only: PixelsOnly = False,
    pattern: Pattern = None,
    subjects: Subjects = None,
    jobs: Jobs = None,
    no_cache: NoCache = False,
    scheduler: Scheduler = None,
) -> None:
    """Say what each scan is.

    Exits with 0 when done, 1 if some file could not be read, and 2 if the call was wrong or no
    scan was found.

    Example: scansift scan archive/ visit2.zip -o results/
    """
    from scansift.api.scanning import scan, scan_into
    from scansift.cli.rows import deliver, show_scans

    function = partial(scan_into, out=out) if out else partial(scan, thumbnails=False)
    with progress_bar() as progress:
        results = function(
            paths,
            model=model,
            pixels_only=pixels_only,
            pattern=pattern,
            subjects=subjects,
            jobs=jobs,
            cache=not no_cache,
            scheduler=scheduler,
            progress=progress,
        )
    deliver(results, out=out, as_json=as_json, show=partial(show_scans, table=out is None))
