"""Open a results folder of any release, and bring it up to date with what has happened to it."""

import logging
import os
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Literal

from scansift.atomic import claim, prepare_folder
from scansift.catalogue import Catalogue
from scansift.catalogue.agent_order import judge_changed_studies
from scansift.catalogue.database import NAME, RECOVERY, VERSION, Database
from scansift.catalogue.decision_tables import TABLE, take_edits
from scansift.catalogue.models import model_in_use
from scansift.errors import ScansiftError
from scansift.migrations import results_v1, results_v2
from scansift.outputs.report import NAME as REPORT
from scansift.outputs.views import VIEWS, publish

_log = logging.getLogger(__name__)


def is_results_folder(path: str | os.PathLike[str]) -> bool:
    """Tell whether `-o` wrote to this folder."""
    return os.path.isfile(Path(path, NAME)) or results_v1.has_manifest(Path(path))  # noqa: PTH113


def open_results(
    folder: str | os.PathLike[str], mode: Literal["preview", "read", "write", "create"] = "read"
) -> Catalogue:
    """Open a results folder, migrate it if it is old, and take in the edits to `results.csv`.

    Args:
        mode: With `read` the folder may be read-only, and what is stored is then lost. With
            `create` it may be new. With `preview` it is left as it is, even if it is old.

    Raises:
        ScansiftError: It is no results folder, is damaged, or cannot be written when it must be.
    """
    folder = Path(folder)
    if not is_results_folder(folder):
        _refuse_deleted(folder)
        if mode != "create":
            raise ScansiftError(
                f"{folder} is no folder of results. Write one with: scansift scan PATH -o DIR"
            )
        for name in VIEWS:
            claim(folder / name)
    read_only = mode == "preview" or not _is_writable(folder, required=mode != "read")
    with ExitStack() as stack:
        db = Database(folder / NAME, read_only=read_only)
        stack.callback(db.close)
        _refuse_emptied(db, folder)
        is_old = 0 < db.version < VERSION
        if is_old:
            results_v2.migrate(db, read_only=read_only)
        catalogue = Catalogue(db, is_read_only=read_only)
        is_old |= results_v1.migrate(catalogue)
        if db.value("SELECT 1 FROM rows WHERE dirty LIMIT 1"):  # A run was stopped midway.
            with suppress(ScansiftError):  # Its model may be gone, which a scan will report.
                judge_changed_studies(catalogue, model_in_use(catalogue))
            catalogue.reconcile()
        if (take_edits(catalogue) or is_old) and not read_only:
            _publish_if_possible(catalogue)
        stack.pop_all()
    return catalogue


def _is_writable(folder: Path, *, required: bool) -> bool:
    file = folder / NAME
    try:
        prepare_folder(folder)
        if file.exists() and not os.access(file, os.W_OK):
            raise ScansiftError(f"Cannot write {file}: it is read-only.")
    except ScansiftError:
        if required:
            raise
        return False
    return True


def _refuse_emptied(db: Database, folder: Path) -> None:
    """The tables are written after the catalogue, and only format 1 had them without one."""
    if db.version or not any((folder / name).exists() for name in VIEWS):
        return
    if not results_v1.is_unmigrated(folder):
        raise ScansiftError(f"{folder / NAME} is empty, though these results had rows. {RECOVERY}")


def _refuse_deleted(folder: Path) -> None:
    with suppress(OSError), (folder / TABLE).open("rb") as table:
        if b"pixel_label" in table.readline(4096) and (folder / REPORT).exists():
            raise ScansiftError(f"{folder} has results, but has lost its {NAME}. {RECOVERY}")


def _publish_if_possible(catalogue: Catalogue) -> None:
    try:
        publish(catalogue)
    except ScansiftError as error:  # as when a spreadsheet holds results.csv open
        _log.warning("The results are up to date, but their tables are behind. %s", error)
