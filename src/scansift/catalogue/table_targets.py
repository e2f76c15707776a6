"""Find the scans that the lines of a label table speak of. Paths may have moved or been reused."""

import os
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from scansift.catalogue import decisions
from scansift.catalogue.database import Database
from scansift.catalogue.presence import current_row
from scansift.catalogue.rows import numbers_below
from scansift.io.find.discover import absolute, outermost
from scansift.tables.labels import Labelled, spellings

_AT_PATH = "FROM rows WHERE origin = ? AND state != 'reference'"
_FIELDS: tuple[decisions.Field, ...] = ("label", "good")


class Target(NamedTuple):
    """A scan that a line names.

    Attributes:
        number: Its row, if the line tells which copy it means.
        is_meant: False if it only lies now where the scan that the line was written of once lay.
    """

    id: str
    number: int | None
    is_meant: bool = True


class Targets:
    """Reads the lines of one table.

    Args:
        saved: When the table was last saved, in microseconds.
    """

    def __init__(self, db: Database, saved: int) -> None:
        self._db, self._saved = db, saved

    def of(self, line: Labelled) -> list[Target] | None:
        """Return a line's scans, or None if these results have never held its id or its path."""
        if line.id and self._db.value("SELECT 1 FROM scans WHERE id = ?", [line.id]):
            return [Target(line.id, self._copy(line))]
        if (origin := self._origin(line)) is None:
            return None
        is_file = self._db.value(f"SELECT 1 {_AT_PATH}", [origin])
        return self._at(origin, line) if is_file else self._within(origin, line)

    def _copy(self, line: Labelled) -> int | None:
        """Prefer the row at the line's path, and then a copy that was rejected elsewhere."""
        number = self._db.value(
            "SELECT number FROM (SELECT *, origin = ?2 OR path = ?3 AS is_named FROM rows"
            " WHERE id = ?1 AND state != 'reference') WHERE is_named OR rejected"
            " ORDER BY is_named DESC, counts DESC, number DESC",
            [line.id, os.fsencode(absolute(line.path)), line.columns["path"]],
        )
        return number and current_row(self._db, number)

    def _at(self, origin: bytes, line: Labelled) -> list[Target]:
        """A path means the scan that lay there when the line was written."""
        held = self._db.run(f"SELECT id, number, since, counts {_AT_PATH} ORDER BY since", [origin])
        held = [each for each in held if each[0]]
        then = [each for each in held if each[2] <= self._saved] or held[:1]
        # A table that is copied or saved again gets a new time, but its old lines stay old.
        meant = [each for each in then if self._was_decided(each[0], line)] or then
        if line.id or (len(held) == 1 and self._came_later(origin, line)):
            meant = []
        targets = [Target(each[0], current_row(self._db, each[1])) for each in meant[-1:]]
        ids = {each.id for each in targets}
        return targets + [
            Target(i, n, False) for i, n, _, counts in held if counts and i not in ids
        ]

    def _within(self, folder: bytes, line: Labelled) -> list[Target]:
        """A folder means its scans, but for those that came after the line was written."""
        select = "SELECT id, number, since, state FROM rows WHERE number = ?"
        numbers = numbers_below(self._db, folder, "id IS NOT NULL AND state != 'reference'")
        held = [self._db.run(select, [number])[0] for number in numbers]
        firsts: dict[str, int] = {}
        for scan_id, _, since, _ in sorted(held, key=lambda each: each[2]):
            firsts.setdefault(scan_id, since)
        present = {scan_id for scan_id, *_, state in held if state == "present"}
        left = (each for each in firsts.keys() - present if self._was_decided(each, line))
        changes = (
            c for each in left for f in _FIELDS for c in decisions.history(self._db, each, f)
        )
        written = min([self._saved, *(change.step for change in changes)])
        is_all_later = (
            min(firsts.values(), default=0) > written
        )  # The table is older than the results.
        return [
            Target(scan_id, number, not line.id and (is_all_later or firsts[scan_id] <= written))
            for scan_id, number, _, state in held
            if state != "removed"
        ]

    def _was_decided(self, scan_id: str, line: Labelled) -> bool:
        """Tell whether all that a line says has been said of a scan before."""
        said: dict[decisions.Field, decisions.Value] = {"label": line.label or None}
        said["good"] = line.good
        return all(
            any(change.value == value for change in decisions.history(self._db, scan_id, field))
            for field, value in said.items()
            if value is not None
        )

    def _came_later(self, origin: bytes, line: Labelled) -> bool:
        """Tell a scan that came after the table and before these results, by the column `was`."""
        guess = self._db.value(f"SELECT label {_AT_PATH} AND id IS NOT NULL", [origin])
        if line.columns.get("was", "") in ("", guess):
            return False
        file = outermost(os.fsdecode(origin))
        return file is not None and Path(file).lstat().st_mtime_ns // 1000 > self._saved

    def _origin(self, line: Labelled) -> bytes | None:
        """Return the file, past or present, or the folder that a line names."""
        typed = line.columns["path"]
        for path in line.path, *spellings(typed, Path()):
            origin = os.fsencode(absolute(path))
            if self._db.value(f"SELECT 1 {_AT_PATH}", [origin]) or numbers_below(self._db, origin):
                return origin
        return self._aliases.get(os.path.realpath(line.path)) or self._aliases.get(typed)

    @cached_property
    def _aliases(self) -> dict[str, bytes]:
        """The results may have been made from another working folder, or through links."""
        select = "SELECT origin, CAST(path AS TEXT) FROM rows WHERE state != 'reference'"
        return {
            name: origin
            for origin, shown in self._db.run(f"{select} ORDER BY counts, number")
            for name in (os.path.realpath(os.fsdecode(origin)), shown)
        }
