"""One export, from a run's rows to what became of each."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from scansift.errors import ScanError
from scansift.export.dataset import SHEET, Dataset, Record
from scansift.export.filing import Action, Candidate, Exported, Filer
from scansift.export.selection import chosen_label, corrections_for
from scansift.export.sheet import Sheet
from scansift.export.subjects import read_subjects, visit_for
from scansift.export.voxels import NO_GEOMETRY, Voxels, summarise
from scansift.outputs.manifest import Entry, read_manifest
from scansift.outputs.visits import Visit
from scansift.records import Scan
from scansift.runner import Progress, Runner
from scansift.tables.labels import Labelled

_CHANGED = "Its files have changed, moved or gone since it was scanned. Scan again."

_Wanted = Sequence[tuple[Entry, str]]
"""Rows, each with the class to file it under."""


def export_with(
    runner: Runner,
    results: Path,
    out: Path,
    *,
    labels: Path | None = None,
    subjects: Path | None = None,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> list[Exported]:
    """Do what `scansift.export_bids` does, on workers that may be warm."""
    entries = read_manifest(results)
    corrections = corrections_for(entries, labels) if labels else {}
    visits = read_subjects(subjects, entries) if subjects else None
    dataset = Dataset(out, dry_run=dry_run)
    sheet = Sheet(out / SHEET)

    wanted, done = _select(entries, corrections, dataset)
    files = dict.fromkeys(file for entry, _ in wanted for file in entry.files)
    with runner.find(filter(os.path.exists, files)) as found:
        read = _read(wanted, found.scans, runner)
        candidates, settled = _candidates(wanted, read, dataset, visits)
        done += settled
        outcomes = Filer(dataset, sheet).file(candidates, runner.jobs if candidates else 1)
        for count, outcome in enumerate(outcomes, 1):
            done.append(outcome)
            if progress:
                progress("Filing scans", count, len(candidates))
    order = {entry.path: number for number, entry in enumerate(entries)}
    return sorted(done, key=lambda outcome: order[outcome.path])


def _select(
    entries: Sequence[Entry], corrections: Mapping[str, Labelled], dataset: Dataset
) -> tuple[_Wanted, list[Exported]]:
    """Settle the rows that need no reading."""
    wanted, settled = [], []
    own = dataset.root.resolve()
    for entry in entries:
        filed = dataset.by_stamp.get(entry.stamp)
        try:
            label = chosen_label(entry, corrections.get(entry.origin))
        except ScanError as error:
            settled.append(_left_out(entry, str(error), filed))
            continue
        if filed:
            settled.append(_present(entry, label, filed))
        elif Path(entry.origin).parent.resolve().is_relative_to(own):
            settled.append(_left_out(entry, "It lies in this data set already."))
        else:
            wanted.append((entry, label))
    return wanted, settled


def _read(
    wanted: _Wanted, scans: Sequence[Scan], runner: Runner
) -> dict[str, tuple[Scan, Voxels | ScanError]]:
    """Summarise the wanted scans that are still as they were, by their stamps."""
    stamps = {entry.stamp for entry, _ in wanted}
    same = [scan for scan in scans if scan.stamp in stamps]
    summaries = runner.map(summarise, same, key="bids", returns=Voxels)
    return {scan.stamp: (scan, voxels) for scan, voxels in zip(same, summaries, strict=True)}


def _candidates(
    wanted: _Wanted,
    read: Mapping[str, tuple[Scan, Voxels | ScanError]],
    dataset: Dataset,
    visits: Mapping[str, Visit] | None,
) -> tuple[list[Candidate], list[Exported]]:
    """Settle the scans that are unreadable, nameless or the same as another."""
    new: dict[str, Candidate] = {}
    settled = []
    for entry, label in wanted:
        scan, voxels = read.get(entry.stamp, (None, ScanError(_CHANGED)))
        if scan is None or isinstance(voxels, ScanError):
            action = Action.LEFT_OUT if str(voxels) == NO_GEOMETRY else Action.ERROR
            settled.append(Exported(entry.path, action, label, reason=str(voxels)))
        elif filed := dataset.by_digest.get(voxels.digest):
            settled.append(_present(entry, label, filed))
        elif first := new.get(voxels.digest):
            settled.append(_left_out(entry, f"It has the same voxels as {first.entry.path}."))
        else:
            try:
                visit = visit_for(entry, scan, visits)
                new[voxels.digest] = Candidate(entry, label, visit, scan, voxels)
            except ScanError as error:
                settled.append(_left_out(entry, str(error)))
    return list(new.values()), settled


def _present(entry: Entry, label: str, filed: Record) -> Exported:
    stale = f"It was filed as {filed.label}. To file it anew, delete its files and export again."
    reason = stale if filed.label != label else None
    return Exported(entry.path, Action.PRESENT, label, filed.name.image, reason)


def _left_out(entry: Entry, reason: str, filed: Record | None = None) -> Exported:
    if filed is None:
        return Exported(entry.path, Action.LEFT_OUT, entry.label, reason=reason)
    reason += " An earlier run filed it: delete its files if they should go."
    return Exported(entry.path, Action.PRESENT, filed.label, filed.name.image, reason)
