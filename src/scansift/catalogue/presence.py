"""Follow scans that are no longer where they were. Absence is not deletion.

A scan that is not found is `missing`, and still counts. Its row is removed only when the scan turns
up elsewhere, when its files hold another scan, or when the user says that it is gone.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from scansift import io
from scansift.catalogue import rows
from scansift.catalogue.codec import unpack_scan
from scansift.catalogue.database import Database
from scansift.errors import ScansiftError
from scansift.io.find.discover import absolute, outermost
from scansift.records import Scan

# The plus keeps SQLite from walking the index of all ids, in place of that of the dirty rows.
_ARRIVED = "dirty AND arrived AND +id IS NOT NULL"
# A scan that has left the results, and not by moving, may still lie in an export.
_MAY_BE_GONE = (
    "(counts OR state = 'removed' AND NOT gone AND number IN (SELECT number FROM readings))"
)

_SPARE_AND_MISSING = """
SELECT number FROM rows WHERE dirty AND state = 'missing' AND EXISTS (
    SELECT * FROM copies
    WHERE scan = rows.id AND state = 'present' AND NOT rejected AND visit IS rows.visit
)
"""


def note_unseen(db: Database, unseen: Sequence[int], found: io.Found) -> None:
    """Deal with the rows under a scanned path that the scan did not come upon.

    Args:
        found: What it did find. A row whose files are now part of another scan is removed.
    """
    owners = defaultdict(list)
    for number in unseen:
        for file in _some_files(db, number):
            owners[file].append(number)
    regrouped = {n for file in (_files_of(found) if owners else ()) for n in owners.get(file, ())}
    for number in unseen:
        (rows.remove if number in regrouped else _note_absent)(db, number)


def follow_moves(db: Database) -> None:
    """Let each row that has just arrived take over from one that its scan has left."""
    settled = "FROM rows WHERE state = 'present' AND NOT dirty"
    others = db.run(
        f"SELECT origin, root {settled} AND id IN (SELECT id FROM rows WHERE {_ARRIVED})"
    )
    # Where one scan has been moved away, the rest of its tree may have been too.
    for root in {root for origin, root in others if not outermost(os.fsdecode(origin))}:
        for number, origin in db.run(f"SELECT number, origin {settled} AND root = ?", [root]):
            if not outermost(os.fsdecode(origin)):
                _note_absent(db, number)
    has_left = "FROM rows JOIN readings USING (number) WHERE state IN ('missing', 'removed')"
    for scan_id in db.column(
        f"SELECT DISTINCT +id FROM rows AS new WHERE {_ARRIVED}"
        f" AND EXISTS (SELECT * {has_left} AND id = new.id)"
    ):
        left = db.run(f"SELECT number, origin {has_left} AND id = ? ORDER BY state, 1", [scan_id])
        come = db.run("SELECT number, origin FROM rows WHERE arrived AND id = ?", [scan_id])
        for old, new in _paired(dict(left), dict(come)):
            _take_over(db, old, new)
    for number in db.column(_SPARE_AND_MISSING):  # Its visit has the scan elsewhere.
        rows.remove(db, number)


def mark_gone(db: Database, paths: Iterable[str | os.PathLike[str]]) -> int:
    """Remove the rows under some paths whose files cannot be found, and count them.

    Raises:
        ScansiftError: A path has no such row.
    """
    select = "SELECT origin, state FROM rows WHERE number = ?"
    count = 0
    for path in paths:
        before = count
        for number in rows.numbers_below(db, os.fsencode(absolute(path)), _MAY_BE_GONE):
            [(origin, state)] = db.run(select, [number])
            if state == "missing" or not outermost(os.fsdecode(origin)):
                rows.remove(db, number)
                db.run("UPDATE rows SET gone = 1 WHERE number = ?", [number])
                count += 1
        if count == before:
            raise ScansiftError(
                f"These results lack no scan at or under {path}. Check the path. To leave out a "
                "scan that is still there, mark it bad, or exclude its person with --subjects."
            )
    return count


def current_row(db: Database, number: int) -> int:
    """Follow a row's scan through its moves, and return its latest row."""
    while later := db.value("SELECT number FROM rows WHERE moved_from = ?", [number]):
        number = later
    return number


def _note_absent(db: Database, number: int) -> None:
    """A file that held no readable scan is not missed."""
    state = "iif(id IS NULL, 'removed', 'missing')"
    db.run(
        f"UPDATE rows SET state = {state}, dirty = 1 WHERE number = ? AND state = 'present'",
        [number],
    )


def _take_over(db: Database, old: int, new: int) -> None:
    rows.remove(db, old)
    db.run("DELETE FROM readings WHERE number = ?", [old])
    db.run(
        "UPDATE rows SET moved_from = ?1, rejected = (SELECT rejected FROM rows WHERE number = ?1)"
        " WHERE number = ?2",
        [old, new],
    )


def _some_files(db: Database, number: int) -> set[str]:
    """Take the first, middle and last file, of which a series that has changed still has one."""
    select = "SELECT origin, scan FROM rows JOIN readings USING (number) WHERE number = ?"
    [(origin, scan)] = db.run(select, [number])
    files = (unpack_scan(scan).origins if scan else ()) or (os.fsdecode(origin),)
    return {files[0], files[len(files) // 2], files[-1]}


def _files_of(found: io.Found) -> Iterator[str]:
    yield from found.originals
    for entry in found:
        yield from entry.origins if isinstance(entry, Scan) else ()


def _paired(left: dict[int, bytes], come: dict[int, bytes]) -> Iterator[tuple[int, int]]:
    """Pair first the paths that end most alike, as they do when a whole folder is moved."""
    separator = os.fsencode(os.sep)
    for depth in range(max(origin.count(separator) for origin in left.values()), -1, -1):
        waiting = defaultdict(list)
        for number, origin in reversed(left.items()):
            waiting[tuple(origin.split(separator)[::-1][:depth])].append(number)
        for number, origin in list(come.items()):
            if alike := waiting.get(tuple(origin.split(separator)[::-1][:depth])):
                del left[old := alike.pop()], come[number]
                yield old, number
