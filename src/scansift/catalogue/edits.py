"""Decisions that come in tables: a label table, or edits to `results.csv`."""

import hashlib
import json
import logging
import os
import time
from pathlib import Path
from typing import Any

import xxhash

from scansift.atomic import atomic_write
from scansift.catalogue import decisions
from scansift.catalogue.database import Database
from scansift.catalogue.decisions import Target
from scansift.catalogue.rows import numbers_below
from scansift.catalogue.store import Catalogue
from scansift.errors import ScansiftError
from scansift.io.find.discover import absolute
from scansift.records import Status
from scansift.tables.cells import Row, Table, read_table
from scansift.tables.labels import (
    Labelled,
    guess_in,
    label_in,
    mark_in,
    read_corrections,
    spellings,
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


def take_table(catalogue: Catalogue, table: Table) -> int:
    """Record a label table's decisions as one step, and return on how many rows.

    A path means the scan that lay there when the table was saved. A folder means all its scans.

    Raises:
        ScansiftError: A row names nothing that these results have ever held. None is taken.
    """
    file = Path(table) if isinstance(table, str | os.PathLike) else None
    if file and catalogue.folder and file.resolve() == (catalogue.folder / TABLE).resolve():
        take_edits(catalogue)
        decided = "SELECT count(*) FROM results WHERE reviewed OR good IS NOT NULL"
        return int(catalogue.db.value(decided))
    lines = read_corrections(table, catalogue.classes())
    labels: dict[Target, str] = {}
    good: dict[Target, bool] = {}
    with catalogue.db.transaction():
        meanings = _Meanings(catalogue.db, file)
        for line in sorted(lines, key=lambda line: len(line.path.parts)):  # Files outrank folders.
            says_nothing = not line.label and line.good is None
            for target in meanings.targets(line, required=not says_nothing):
                if label := line.label or _confirmed(catalogue.db, target, line):
                    labels[target] = label
                if line.good is not None:
                    good[target] = line.good
        decisions.decide(catalogue.db, labels.items(), good.items())
    return len(labels.keys() | good.keys())


class _Meanings:
    """Finds the scans that the lines of one table speak of."""

    def __init__(self, db: Database, file: Path | None) -> None:
        self._db, self._file = db, file
        self._saved = file.stat().st_mtime if file else time.time()
        self._real: dict[str, bytes] = {}

    def targets(self, line: Labelled, *, required: bool) -> list[Target]:
        origins = self._origins(line)
        if line.id and self._db.value("SELECT 1 FROM scans WHERE id = ?", [line.id]):
            return [self._target(line.id, origins[0] if origins else b"")]
        if not origins and required:
            raise ScansiftError(
                f"{self._file or 'DataFrame'}, row {line.row}: no scan in these results has had "
                f"the path {line.columns['path']}. Give it as results.csv does, or delete the row."
            )
        targets = []
        for origin in origins:
            meant = line.id or self._meant(line, origin)
            now = self._db.value("SELECT id FROM rows WHERE origin = ?", [origin])
            if meant and now not in (meant, None) and required:
                _log.warning(
                    "Row %s was written of an earlier scan than the one now at %s, and is not "
                    "applied to that. To decide on the new one, give its id.",
                    *(line.row, os.fsdecode(origin)),
                )
            if meant and not line.id:
                targets.append(self._target(meant, origin))
        return targets

    def _origins(self, line: Labelled) -> list[bytes]:
        """Return the paths, past or present, that a line names."""
        held = " UNION ".join(
            f"SELECT origin FROM {it} WHERE origin = ?1" for it in ("places", "rows")
        )
        typed = line.columns["path"]
        for path in line.path, *spellings(typed, Path()):
            origin = os.fsencode(absolute(path))
            if found := self._db.column(held, [origin]):
                return found
            if numbers := numbers_below(self._db, origin):
                select = "SELECT origin FROM rows WHERE number = ?"
                return [self._db.value(select, [number]) for number in numbers]
        if not self._real:  # The results were made from another working folder, or through links.
            for origin, shown in self._db.run("SELECT origin, path FROM rows"):
                self._real |= {os.path.realpath(os.fsdecode(origin)): origin, shown: origin}
        other = self._real.get(os.path.realpath(line.path)) or self._real.get(typed)
        return [other] if other else []

    def _meant(self, line: Labelled, origin: bytes) -> str | None:
        places = self._db.run("SELECT id, since FROM places WHERE origin = ? ORDER BY 2", [origin])
        if not places:
            return None
        then: str = [places[0], *(each for each in places if each[1] <= self._saved)][-1][0]
        if self._file is None:
            return then
        # A line that was taken before still means that scan, though others were added since.
        key = json.dumps([absolute(self._file), os.fsdecode(origin), line.label, line.good])
        self._db.run("INSERT OR IGNORE INTO taken VALUES (?, ?)", [key, then])
        return str(self._db.value("SELECT id FROM taken WHERE line = ?", [key]))

    def _target(self, scan_id: str, origin: bytes) -> Target:
        """Prefer the row at that path, and then a copy that was dropped there and has moved."""
        select = "SELECT number FROM rows WHERE id = ? AND (origin = ?2 OR dropped)"
        number = self._db.value(f"{select} ORDER BY origin != ?2", [scan_id, origin])
        return number or scan_id


def _confirmed(db: Database, target: Target, line: Labelled) -> str | None:
    """In a copy of the results, to turn a status into `ok` confirms the label."""
    if line.columns.get("status", "").casefold() != Status.OK or not line.columns.get("reason"):
        return None
    label: str | None = db.value(
        "SELECT label FROM results WHERE number = ? AND status = 'review' AND reason = ?",
        [target, line.columns["reason"]],
    )
    return label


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
        mark = None if mark == was.get("good") else mark
        if (label or mark is not None) and db.value(
            "SELECT 1 FROM scans WHERE id = ?", [was["id"]]
        ):
            same = "SELECT number FROM rows WHERE number = ? AND id = ?"
            target = db.value(same, [was.get("number"), was["id"]]) or was["id"]
            if label:
                labels[target], classes[label] = label, None
            if mark is not None:
                good[target] = mark
            _note_taken(db, row, was, label, mark)
    return labels, good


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
