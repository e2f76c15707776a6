"""Export the scans of a results folder: as a BIDS data set, or the best under chosen names."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from scansift.catalogue import Catalogue
from scansift.catalogue.decision_tables import take_table
from scansift.catalogue.heads import link_heads
from scansift.errors import ScansiftError
from scansift.export import run
from scansift.export.named.layout import NamedLayout
from scansift.export.named.manifest import Manifest
from scansift.export.named.shares import Split
from scansift.export.named.template import DEFAULT, Template
from scansift.export.outcome import Action, Exported
from scansift.export.workers import Workers
from scansift.io.find.discover import StrPath
from scansift.outputs.protocol import Protocol
from scansift.outputs.views import publish
from scansift.records import no_progress
from scansift.results_folder import open_results
from scansift.runner import Progress, Runner
from scansift.tables.cells import Table

_log = logging.getLogger(__name__)

# Scans that are only listed are converted too, so that the same ones are picked.
_UNWRITTEN = "{site}/{subject}/{session}/{label}.nii"


def export_bids(
    results: StrPath,
    out: StrPath,
    *,
    labels: Table | None = None,
    subjects: Table | None = None,
    no_faces: bool = False,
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
        no_faces: Leave out all but the scans that surely show no face. The folder remembers it.
        dry_run: Change nothing, and return what a real run would.

    Raises:
        ScansiftError: The results, a table or the output folder cannot be used.

    Example:
        >>> held = [row for row in export_bids("results/", "dataset/") if row.action == "held"]
    """
    from scansift.export.bids.layout import BidsLayout  # needs the [bids] extra

    with Runner(jobs=jobs, cache=cache) as runner:
        return export_with(
            runner, results, out, BidsLayout(no_faces), labels, subjects, dry_run, progress
        )


def export_best(
    results: StrPath,
    out: StrPath | None = None,
    *,
    manifest: StrPath | None = None,
    require: str | Iterable[str] | None = None,
    name: str = DEFAULT,
    subjects: Table | None = None,
    no_faces: bool = False,
    split: str | Sequence[float] | None = None,
    seed: int | None = None,
    dry_run: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> list[Exported]:
    """Write or list the best scan of each class and visit, and say what was picked and why.

    Args:
        results: A folder that `scan -o` wrote.
        out: A new folder for the scans as NIfTI, or one to bring up to date.
        manifest: A `.csv`, or a `.json` for MONAI, that lists the scans. It needs no `out`.
        require: Pick only these classes, and only for the visits that have them all.
        name: Each file's path, from `{split}`, `{site}`, `{subject}`, `{session}`, `{label}` and
            `{id}`.
        subjects: A table of a study's own names, which the results take in first.
        no_faces: Leave out all but the scans that surely show no face. The folder remembers it.
        split: The shares for training, validation and testing, such as `"70/15/15"`.
        seed: Gives another split of the same shares.
        dry_run: Change nothing, and return what a real run would.

    Raises:
        ScansiftError: The results, a class, the name, the split or an output cannot be used.

    Example:
        >>> export_best("results/", "handover/", require=["T1w", "FLAIR"])
        >>> export_best("results/", manifest="scans.json", split="70/15/15")
    """
    if out is None and manifest is None:
        raise ScansiftError("Give -o DIR to copy the scans, or --manifest FILE to list them.")
    if seed is not None and split is None:
        raise ScansiftError("--seed goes with --split, such as --split 70/15/15.")
    folder = None if out is None else Path(out)
    shares = None if split is None else Split.parse(split, seed or 0)
    layout = NamedLayout(
        Template(name if folder else _UNWRITTEN),
        () if require is None else Protocol.requiring(require).require,
        no_faces,
        shares or (NamedLayout.split_of(folder) if folder else None),
    )
    listing = None if manifest is None else Manifest.claim(Path(manifest), folder, dry_run=dry_run)
    with Runner(jobs=jobs, cache=False) as runner:
        return export_with(runner, results, out, layout, None, subjects, dry_run, progress, listing)


def export_with(
    runner: Runner,
    results: StrPath,
    out: StrPath | None,
    layout: run.Layout,
    labels: Table | None = None,
    subjects: Table | None = None,
    dry_run: bool = False,
    progress: Progress | None = None,
    manifest: Manifest | None = None,
) -> list[Exported]:
    """Export in either layout, on workers that may be warm. Without `out`, only pick the scans."""
    folder = None if out is None else Path(out)
    has_tables = labels is not None or subjects is not None
    with open_results(results, "preview" if dry_run else "read") as catalogue:
        if folder:
            run.require_exportable(catalogue, folder, layout, brings_table=subjects is not None)
        if not dry_run and (has_tables or (layout.split and not folder)):
            _require_writable(catalogue, "table" if has_tables else "split")
        workers = Workers(catalogue, runner, progress or no_progress, bool(folder) and not dry_run)
        _take_tables(catalogue, labels, subjects)
        has_links = layout.split is not None and link_heads(catalogue.db, workers.progress)
        if (has_tables or has_links) and not catalogue.is_read_only:
            publish(catalogue)
        if folder and not dry_run:
            outcomes = run.export(workers, folder, layout)
        else:
            outcomes = run.preview(workers, folder, layout)
        if manifest and not dry_run and any(each.destination for each in outcomes):
            manifest.write(outcomes, catalogue)
    return outcomes if folder else list(map(_as_listed, outcomes))


def _require_writable(catalogue: Catalogue, kept: str) -> None:
    if catalogue.is_read_only:
        raise ScansiftError(
            f"{catalogue.folder} is read-only, so it cannot keep the {kept}, and the next export "
            "would undo it. Make the folder writable, or work on a copy of it."
        )


def _as_listed(outcome: Exported) -> Exported:
    listed = replace(outcome, action=Action.LISTED, destination=None)
    return listed if outcome.destination else outcome


def _take_tables(catalogue: Catalogue, labels: Table | None, subjects: Table | None) -> None:
    if subjects is not None:
        for notice in catalogue.use_subjects(subjects):
            _log.warning("%s", notice)
    if labels is not None:
        take_table(catalogue, labels)
