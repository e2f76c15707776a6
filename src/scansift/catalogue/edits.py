"""Edits to `results.csv`, which are decisions."""

import hashlib
import json
import logging
from pathlib import Path
from typing import Any

import xxhash

from scansift.atomic import atomic_write
from scansift.catalogue import decisions
from scansift.catalogue.database import Database
from scansift.catalogue.decisions import Target
from scansift.catalogue.store import Catalogue
from scansift.records import Status
from scansift.tables.cells import Row, read_table
from scansift.tables.labels import (
    guess_in,
    label_in,
    mark_in,
)

TABLE = "results.csv"
EDITED = "edited"
"""The folder that keeps each edited table, with any notes in it that are no decisions."""

_WATCHED = ("path", "id", "status", "label", "closest", "reason", "reviewed", "good")

_log = logging.getLogger(__name__)


def note_written(catalogue: Catalogue, table: Path) -> None:
    """Remember a table that is about to replace `results.csv`, and keep that if it was edited."""
    old = table.with_name(TABLE)
    if catalogue.note("edited") and old.is_file():
        with atomic_write(old.parent / EDITED / f"results-{_digest(old)[:8]}.csv") as copy:
            copy.write_bytes(old.read_bytes())
    catalogue.set_note("edited", False)
    catalogue.set_note("table", _digest(table))


def take_edits(catalogue: Catalogue) -> int:
    """Record what a person has changed in `results.csv`, and return in how many rows."""
    table = catalogue.folder and catalogue.folder / TABLE
    if not table or not table.is_file() or _digest(table) == catalogue.note("table"):
        return 0
    with catalogue.db.transaction():
        if (digest := _digest(table)) == catalogue.note("table"):  # Another command was writing.
            return 0
        labels, good = _edits(catalogue, table) if table.stat().st_size else ({}, {})
        decisions.decide(catalogue.db, labels.items(), good.items())
        catalogue.set_note("table", digest)
        catalogue.set_note("edited", True)
    return len(labels.keys() | good.keys())


def _edits(catalogue: Catalogue, table: Path) -> tuple[dict[Target, str], dict[Target, bool]]:
    db, classes = catalogue.db, dict.fromkeys(catalogue.classes())
    written = {}
    for number, text in db.run("SELECT number, json FROM shown"):
        row = json.loads(text)
        shown = {"number": number} | {name: row.get(name) for name in _WATCHED}
        written[row["path"], row["id"]] = written[row["path"], ""] = shown
    labels: dict[Target, str] = {}
    good: dict[Target, bool] = {}
    for row in read_table(table, ("path", "label")):
        was = written.get((row["path"], row["id"]), {"id": row["id"]})
        label, mark = _edited_label(row, label_in(row, classes), was), mark_in(row, "good")
        if mark is None and was.get("good") is not None:
            _log.warning("%s, row %s: an empty cell takes back no mark in good.", table, row.number)
        mark = None if mark == was.get("good") else mark
        if (label or mark is not None) and (target := _target(db, was)):
            if label:
                labels[target], classes[label] = label, None
            if mark is not None:
                good[target] = mark
            _note_taken(db, row, was, label, mark)
    return labels, good


def _target(db: Database, was: dict[str, Any]) -> Target | None:
    """Return the row if it still holds that scan, and else the scan."""
    same = "SELECT number FROM rows WHERE number = ? AND id = ?"
    number: int | None = db.value(same, [was.get("number"), was["id"]])
    return number or db.value("SELECT id FROM scans WHERE id = ?", [was["id"]])


def _edited_label(row: Row, label: str, was: dict[str, Any]) -> str | None:
    """A spreadsheet that was open during a later run saves old guesses, which are no edits."""
    reviewed = bool(mark_in(row, "reviewed"))
    is_current = "label" in was and row["closest"] in ("", was["closest"])
    if label != was.get("label"):
        is_own = label != guess_in(row) or reviewed or (is_current and not was["reviewed"])
        return label if is_own else None
    # A row that has since been doubted, as by screening, has gained a reason too.
    doubted_alike = was["status"] == Status.REVIEW and row["reason"] == (was["reason"] or "")
    made_ok = doubted_alike and row["status"].casefold() == Status.OK
    return label if made_ok or (reviewed and not was["reviewed"]) else None


def _note_taken(
    db: Database, row: Row, was: dict[str, Any], label: str | None, mark: bool | None
) -> None:
    """An edit counts once, so that it cannot overrule a later decision when the file is saved."""
    if "number" in was:
        cells = {"label": label or was["label"], "good": was["good"] if mark is None else mark}
        cells |= {"status": row["status"].casefold(), "reviewed": bool(mark_in(row, "reviewed"))}
        db.run(
            "UPDATE shown SET json = ? WHERE number = ?", [json.dumps(was | cells), was["number"]]
        )
        db.run("INSERT OR IGNORE INTO changed VALUES (?)", [was["number"]])


def _digest(table: Path) -> str:
    with table.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
