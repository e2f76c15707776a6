"""Decisions from a label table, whose paths may since have moved or been given to others."""

import json
import logging
import os
import time
from pathlib import Path

from scansift.catalogue import decisions
from scansift.catalogue.database import Database
from scansift.catalogue.decisions import Target
from scansift.catalogue.edits import TABLE, take_edits
from scansift.catalogue.rows import numbers_below
from scansift.catalogue.store import Catalogue
from scansift.errors import ScansiftError
from scansift.io.find.discover import absolute, outermost
from scansift.records import Status
from scansift.tables.cells import Table
from scansift.tables.labels import (
    Labelled,
    read_corrections,
    spellings,
)

_HELD = """
SELECT origin FROM places WHERE origin = ?1 UNION SELECT origin FROM rows WHERE origin = ?1
"""
_log = logging.getLogger(__name__)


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
        _warn_of_contradictions(catalogue.db, labels)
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
            now = self._db.value("SELECT id FROM rows WHERE origin = ?", [origin])
            is_foreign = line.id or self._was_replaced(line, origin)
            meant = None if is_foreign else self._meant(line, origin)
            if now and now != meant and required:
                _log.warning(
                    "Row %s was written of an earlier scan than the one now at %s, and is not "
                    "applied to that. To decide on the new one, give its id.",
                    *(line.row, os.fsdecode(origin)),
                )
            if meant:
                targets.append(self._target(meant, origin))
        return targets

    def _was_replaced(self, line: Labelled, origin: bytes) -> bool:
        """Tell a scan that came after the table and before these results, by the column `was`."""
        guess = self._db.value("SELECT label FROM rows WHERE origin = ?", [origin])
        is_first = self._db.value("SELECT count(*) = 1 FROM places WHERE origin = ?", [origin])
        if not (is_first and guess and line.columns.get("was", "") not in ("", guess)):
            return False
        file = outermost(os.fsdecode(origin))
        return file is not None and Path(file).lstat().st_mtime > self._saved

    def _origins(self, line: Labelled) -> list[bytes]:
        """Return the paths, past or present, that a line names."""
        typed = line.columns["path"]
        for path in line.path, *spellings(typed, Path()):
            origin = os.fsencode(absolute(path))
            if found := self._db.column(_HELD, [origin]):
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


def _warn_of_contradictions(db: Database, labels: dict[Target, str]) -> None:
    said: dict[str, str] = {}
    for target, label in labels.items():
        for scan_id, path in db.run("SELECT id, path FROM results WHERE number = ?", [target]):
            if said.setdefault(scan_id, label) != label:
                _log.warning("%s and a copy of it have different labels. The last counts.", path)


def _confirmed(db: Database, target: Target, line: Labelled) -> str | None:
    """In a copy of the results, to turn a status into `ok` confirms the label."""
    if line.columns.get("status", "").casefold() != Status.OK or not line.columns.get("reason"):
        return None
    label: str | None = db.value(
        "SELECT label FROM results WHERE number = ? AND status = 'review' AND reason = ?",
        [target, line.columns["reason"]],
    )
    return label
