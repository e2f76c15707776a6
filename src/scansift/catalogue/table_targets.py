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
        origins = self._origins(line)
        return [each for origin in origins for each in self._at(origin, line)] if origins else None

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

    def _origins(self, line: Labelled) -> list[bytes]:
        """Return the paths, past or present, that a line names. A folder names all its scans."""
        typed = line.columns["path"]
        for path in line.path, *spellings(typed, Path()):
            origin = os.fsencode(absolute(path))
            if self._db.value(f"SELECT 1 {_AT_PATH}", [origin]):
                return [origin]
            if numbers := numbers_below(self._db, origin):
                select = "SELECT origin FROM rows WHERE number = ?"
                return [self._db.value(select, [number]) for number in numbers]
        other = self._aliases.get(os.path.realpath(line.path)) or self._aliases.get(typed)
        return [other] if other else []

    @cached_property
    def _aliases(self) -> dict[str, bytes]:
        """The results may have been made from another working folder, or through links."""
        select = "SELECT origin, CAST(path AS TEXT) FROM rows WHERE state != 'reference'"
        return {
            name: origin
            for origin, shown in self._db.run(f"{select} ORDER BY counts, number")
            for name in (os.path.realpath(os.fsdecode(origin)), shown)
        }
