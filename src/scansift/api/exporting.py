"""Export reviewed results as a BIDS data set."""

from pathlib import Path

from scansift.export.bids import export_with
from scansift.export.filing import Exported
from scansift.io.find.discover import StrPath
from scansift.runner import Progress, Runner


def export_bids(
    results: StrPath,
    out: StrPath,
    *,
    labels: StrPath | None = None,
    subjects: StrPath | None = None,
    dry_run: bool = False,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> list[Exported]:
    """File the `ok` and corrected scans of a run, and say what became of every row.

    Args:
        results: A folder that `scan -o`, `screen -o` or `write_table` wrote.
        out: The data set: a new folder, or one to add to.
        labels: A table of corrections, such as the report's.
        subjects: A table that gives subjects and sessions a study's own labels.
        dry_run: Write nothing, and return what a real run would.

    Raises:
        ScansiftError: The results, a table or the output folder cannot be used.
    """
    with Runner(jobs=jobs, cache=cache, progress=progress) as runner:
        return export_with(
            runner,
            Path(results),
            Path(out),
            labels=None if labels is None else Path(labels),
            subjects=None if subjects is None else Path(subjects),
            dry_run=dry_run,
            progress=progress,
        )
