"""One export of either layout: check that it may run, plan it, and apply the plan."""

import logging
import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import fields
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

from scansift.atomic import atomic_write, explaining_failure
from scansift.catalogue import Catalogue
from scansift.catalogue.database import NAME, VERSION, Database
from scansift.errors import ScansiftError
from scansift.export import selection
from scansift.export.cautions import cautions
from scansift.export.faces import record_faces, without_faces
from scansift.export.ledger import History, Ledger, read_history
from scansift.export.named.shares import Split
from scansift.export.outcome import Exported, csv_bytes
from scansift.export.plan import Plan
from scansift.export.reconcile import locked_staging, reconcile
from scansift.export.snapshot import Snapshot, has_table
from scansift.export.workers import Workers
from scansift.io.find.discover import absolute
from scansift.records import Result

_log = logging.getLogger(__name__)


class Layout(Protocol):
    """A way to lay scans out in a folder: as BIDS, or under the user's own names."""

    @property
    def state_dir(self) -> str:
        """The folder within the output that holds the ledger."""

    @property
    def no_faces(self) -> bool:
        """Whether the user wants no scan that may show a face."""

    @property
    def split(self) -> Split | None:
        """How its scans are split for training, if they are."""

    def require_fit(self, out: Path) -> None:
        """Refuse a folder that this layout must not write to."""

    def upgrade(self, stored: dict[str, Any], history: History) -> dict[str, Any]:
        """Turn a record of an earlier release into today's fields."""

    def fill(self, plan: Plan, results: Snapshot, workers: Workers) -> None:
        """Put the wanted files and each row's outcome into a plan."""


def require_exportable(
    catalogue: Catalogue, out: Path, layout: Layout, *, brings_table: bool = False
) -> None:
    """Refuse, before anything is written, an export that would leak or undo something.

    Args:
        brings_table: The results are about to take in a table of subjects.
    """
    private = (_results(catalogue) / "exports", _withdrawn_folder(catalogue, out))
    if any(folder.resolve().is_relative_to(out.resolve()) for folder in private):
        raise ScansiftError(
            f"{out} would hold the results or a part of them, which name the sources. "
            "Export to another folder."
        )
    layout.require_fit(out)
    history = read_history(out / layout.state_dir)
    step = history.steps.get(catalogue.identity)
    if step and not catalogue.has_step(step):
        raise ScansiftError(
            f"{out} was last exported from another copy of {catalogue.folder}, which has changes "
            "that this one lacks. Export from that copy, or export this one to a new folder."
        )
    if history.has_subjects_table and not (brings_table or has_table(catalogue)):
        raise ScansiftError(
            f"{out} was written with a table of subjects, and {catalogue.folder} has none. Its "
            "people would lose their names, and those who were left out would be added. "
            "Give that table with --subjects, or export to a new folder."
        )


def preview(workers: Workers, out: Path | None, layout: Layout) -> list[Exported]:
    """Plan an export, by default to a new folder, and return its outcomes without applying it."""
    results = Snapshot.of(workers.catalogue)
    with TemporaryDirectory(prefix="scansift-") as staging:
        out = out or Path(staging, "new")
        plan = _plan(workers, results, out, layout, Path(staging))
    _warn(plan, results)
    return plan.report(_withdrawn_folder(workers.catalogue, out))


def export(workers: Workers, out: Path, layout: Layout) -> list[Exported]:
    """Plan an export and apply it, once any other export into the folder has ended."""
    catalogue = workers.catalogue
    with locked_staging(out / layout.state_dir) as staging:
        require_exportable(catalogue, out, layout)  # again, as the other export may be newer
        step, results = _last_stored_step(catalogue), Snapshot.of(catalogue)
        plan = _plan(workers, results, out, layout, staging)
        if step:
            plan.history.steps[catalogue.identity] = step
        withdrawn_to = _withdrawn_folder(catalogue, out)
        if plan.unwanted and catalogue.is_read_only:
            raise ScansiftError(
                f"{min(plan.unwanted)} must be withdrawn from {out} into {catalogue.folder}, "
                "which is read-only. Make that writable, or export to a new folder."
            )
        if plan.unwanted:
            with explaining_failure(withdrawn_to):
                withdrawn_to.mkdir(parents=True)  # It fails rather than share a folder.
        reconcile(plan, withdrawn_to)
        outcomes = plan.report(withdrawn_to)
        if not catalogue.is_read_only:
            _remember_output(plan, results.rows, catalogue)
            _write_sources(outcomes, catalogue, out)
        _warn(plan, results)
        return outcomes


def _plan(workers: Workers, results: Snapshot, out: Path, layout: Layout, staging: Path) -> Plan:
    plan = Plan(Ledger.read(out, layout.state_dir, layout.upgrade), staging)
    plan.history.has_subjects_table |= results.has_table
    plan.history.no_faces |= layout.no_faces
    try:
        layout.fill(
            plan, without_faces(plan, results) if plan.history.no_faces else results, workers
        )
    finally:
        workers.runner.finish()  # After an interrupt, they would write to `staging` as it goes.
    record_faces(plan, results)
    return plan


def _warn(plan: Plan, results: Snapshot) -> None:
    for warning in (*plan.warnings, *cautions(plan, results)):
        _log.warning("%s", warning)


def _results(catalogue: Catalogue) -> Path:
    assert catalogue.folder is not None
    return catalogue.folder


def _last_stored_step(catalogue: Catalogue) -> int:
    """Return the last step that the results will keep. Read-only ones lose those of this run."""
    with closing(Database(_results(catalogue) / NAME, read_only=True)) as stored:
        return stored.last_step() if stored.version == VERSION else 0


def _withdrawn_folder(catalogue: Catalogue, out: Path) -> Path:
    """Return the first numbered folder that no run has withdrawn anything to."""
    parent = _results(catalogue) / "withdrawn" / out.resolve().name
    numbered = (parent / str(number) for number in count(1))
    return next(folder for folder in numbered if not os.path.lexists(folder))


def _remember_output(plan: Plan, rows: Sequence[Result], catalogue: Catalogue) -> None:
    """Keep later scans out of an output folder, unless inputs lie in it too."""
    out, folders = plan.ledger.root, catalogue.settings.exports
    paths = (path for _, path in selection.rows_within(out, rows))
    if absolute(out) not in folders and all(path in plan.ledger.records for path in paths):
        catalogue.update_settings(exports=(*folders, absolute(out)))


def _write_sources(outcomes: Sequence[Exported], catalogue: Catalogue, out: Path) -> None:
    """Write the table that links the export to its sources. A second folder of a name gets `-2`."""
    name = out.resolve().name
    same_name = [each for each in catalogue.settings.exports if Path(each).name == name]
    place = [*same_name, absolute(out)].index(absolute(out))
    table = _results(catalogue) / "exports" / f"{name}{f'-{place + 1}' if place else ''}.csv"
    with atomic_write(table) as temporary:
        temporary.write_bytes(csv_bytes(outcomes, [each.name for each in fields(Exported)]))
