"""Export the scans of a results folder: as a BIDS data set, or the best under chosen names."""

from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path

from scansift.catalogue.decision_tables import take_table
from scansift.export.named import run as named
from scansift.export.named.template import DEFAULT, Template
from scansift.export.outcome import Exported
from scansift.export.selection import light_rows
from scansift.io.find.discover import StrPath
from scansift.outputs.protocol import Protocol
from scansift.outputs.views import publish
from scansift.results_folder import open_results
from scansift.runner import Progress, Runner
from scansift.tables.cells import Table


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
    with Runner(jobs=jobs, cache=cache) as runner:
        return bids_with(
            runner,
            results,
            out,
            labels=labels,
            subjects=subjects,
            dry_run=dry_run,
            progress=progress,
        )


def export_best(
    results: StrPath,
    out: StrPath,
    *,
    require: str | Iterable[str] | None = None,
    name: str = DEFAULT,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> list[Exported]:
    """Write the best scan of each class and visit as NIfTI, and say what was picked and why.

    Args:
        results: A folder that `scan -o` wrote.
        out: A new folder, or one to bring up to date.
        require: Write only these classes, and only for the visits that have them all.
        name: Each file's path, from `{site}`, `{subject}`, `{session}`, `{label}` and `{id}`.

    Raises:
        ScansiftError: The results, a class, the name or the output folder cannot be used.

    Example:
        >>> export_best("results/", "handover/", require=["T1w", "FLAIR"])
    """
    with Runner(jobs=jobs, cache=False) as runner:
        return best_with(runner, results, out, require=require, name=name, progress=progress)


def bids_with(
    runner: Runner,
    results: StrPath,
    out: StrPath,
    *,
    labels: Table | None = None,
    subjects: Table | None = None,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> list[Exported]:
    """Do what `export_bids` does, on workers that may be warm."""
    from scansift.export.bids.run import export_with  # needs the [bids] extra

    with open_results(results) as catalogue:
        with catalogue.trial() if dry_run else nullcontext():
            if subjects is not None:
                catalogue.use_subjects(subjects)
            if labels is not None:
                take_table(catalogue, labels)
            supposed = light_rows(catalogue) if dry_run else None
        if not dry_run and (labels is not None or subjects is not None):
            publish(catalogue)
        return export_with(runner, catalogue, Path(out), supposing=supposed, progress=progress)


def best_with(
    runner: Runner,
    results: StrPath,
    out: StrPath,
    *,
    require: str | Iterable[str] | None = None,
    name: str = DEFAULT,
    progress: Progress | None = None,
) -> list[Exported]:
    """Do what `export_best` does, on workers that may be warm."""
    template = Template(name)
    protocol = None if require is None else Protocol.requiring(require)
    with open_results(results) as catalogue:
        return named.export_with(
            runner, catalogue, Path(out), template, protocol, progress=progress
        )
