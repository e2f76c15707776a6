"""Export the scans of a results folder: as a BIDS data set, or the best under chosen names."""

import logging
from collections.abc import Iterable
from pathlib import Path

from scansift.catalogue import Catalogue
from scansift.catalogue.decision_tables import take_table
from scansift.errors import ScansiftError
from scansift.export import run
from scansift.export.named.layout import NamedLayout
from scansift.export.named.template import DEFAULT, Template
from scansift.export.outcome import Exported
from scansift.export.snapshot import Snapshot
from scansift.export.workers import Workers
from scansift.io.find.discover import StrPath
from scansift.outputs.protocol import Protocol
from scansift.outputs.views import publish
from scansift.results_folder import open_results
from scansift.runner import Progress, Runner
from scansift.tables.cells import Table

_log = logging.getLogger(__name__)


def export_bids(
    results: StrPath,
    out: StrPath,
    *,
    labels: Table | None = None,
    subjects: Table | None = None,
    dry_run: bool = False,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> list[Exported]:
    """Make a BIDS data set follow a results folder, and say what became of every row.

    Args:
        results: A folder that `scan -o`, `screen -o` or `write_table` wrote.
        out: The data set: a new folder, or one to bring up to date.
        labels: A table of decisions, which the results take in first.
        subjects: The same for a table that gives subjects and sessions a study's own names.
        dry_run: Change nothing, and return what a real run would.

    Raises:
        ScansiftError: The results, a table or the output folder cannot be used.

    Example:
        >>> held = [row for row in export_bids("results/", "dataset/") if row.action == "held"]
    """
    from scansift.export.bids.layout import BidsLayout  # needs the [bids] extra

    with Runner(jobs=jobs, cache=cache) as runner:
        return export_with(runner, results, out, BidsLayout(), labels, subjects, dry_run, progress)


def export_best(
    results: StrPath,
    out: StrPath,
    *,
    require: str | Iterable[str] | None = None,
    name: str = DEFAULT,
    subjects: Table | None = None,
    dry_run: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> list[Exported]:
    """Write the best scan of each class and visit as NIfTI, and say what was picked and why.

    Args:
        results: A folder that `scan -o` wrote.
        out: A new folder, or one to bring up to date.
        require: Write only these classes, and only for the visits that have them all.
        name: Each file's path, from `{site}`, `{subject}`, `{session}`, `{label}` and `{id}`.
        subjects: A table of a study's own names, which the results take in first.
        dry_run: Change nothing, and return what a real run would.

    Raises:
        ScansiftError: The results, a class, the name or the output folder cannot be used.

    Example:
        >>> export_best("results/", "handover/", require=["T1w", "FLAIR"])
    """
    required = () if require is None else Protocol.requiring(require).require
    layout = NamedLayout(Template(name), required)
    with Runner(jobs=jobs, cache=False) as runner:
        return export_with(runner, results, out, layout, None, subjects, dry_run, progress)


def export_with(
    runner: Runner,
    results: StrPath,
    out: StrPath,
    layout: run.Layout,
    labels: Table | None = None,
    subjects: Table | None = None,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> list[Exported]:
    """Export in either layout, on workers that may be warm."""
    out = Path(out)
    with open_results(results, "preview" if dry_run else "read") as catalogue:
        run.require_exportable(catalogue, out, layout, brings_table=subjects is not None)
        workers = Workers(catalogue, runner, progress or (lambda *_: None), not dry_run)
        if dry_run:
            with catalogue.trial():
                _take_tables(catalogue, labels, subjects)
                snapshot = Snapshot.of(catalogue)
            return run.preview(workers, snapshot, out, layout)
        if labels is not None or subjects is not None:
            if catalogue.is_read_only:
                raise ScansiftError(
                    f"{results} is read-only, so it cannot keep the table, and the next export "
                    "would undo it. Make the folder writable, or work on a copy of it."
                )
            _take_tables(catalogue, labels, subjects)
            publish(catalogue)
        return run.export(workers, out, layout)


def _take_tables(catalogue: Catalogue, labels: Table | None, subjects: Table | None) -> None:
    if subjects is not None:
        for notice in catalogue.use_subjects(subjects):
            _log.warning("%s", notice)
    if labels is not None:
        take_table(catalogue, labels)
