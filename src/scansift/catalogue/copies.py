"""One scan in several places: which row is the first, and which have only moved."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from scansift.catalogue.database import Database, marks
from scansift.catalogue.people import People
from scansift.catalogue.rows import retire
from scansift.io.find.discover import outermost

_ELSEWHERE = (
    "The same scan is also {path}, under another {whom}. Mark the wrong one bad, or say with "
    "--subjects that they are one."
)


class Copy(NamedTuple):
    """A row, as one of the places of its scan."""

    number: int
    path: str
    person: str | None
    session: str | None
    dropped: bool
    duplicate_of: str | None
    copy_doubt: str | None


def twins(db: Database, scan_id: str) -> list[str]:
    """Return a scan's id, and those that it has in other formats."""
    same_voxels = "SELECT id FROM scans WHERE voxels = (SELECT voxels FROM scans WHERE id = ?)"
    return db.column(same_voxels, [scan_id]) or [scan_id]


def copies_of(db: Database, ids: Sequence[str]) -> list[Copy]:
    """Return the rows of some twins, the earliest first."""
    select = f"SELECT {', '.join(Copy._fields)} FROM rows WHERE id IN ({marks(ids)})"
    return sorted(map(Copy._make, db.run(select, ids)))


def follow_moves(db: Database, people: People) -> None:
    """Let each row that has just arrived take over from one that its scan has left."""
    arrivals = "FROM unsettled CROSS JOIN rows USING (number) WHERE arrived"
    for number, origin in db.run(
        f"SELECT number, origin FROM rows WHERE id IN (SELECT id {arrivals})"
        " AND number NOT IN (SELECT number FROM unsettled)"
    ):
        if not outermost(os.fsdecode(origin)):
            retire(db, people, number)
    for scan_id in db.column(
        f"SELECT DISTINCT id {arrivals} AND EXISTS (SELECT * FROM former WHERE id = rows.id)"
    ):
        left = db.run("SELECT number, origin FROM former WHERE id = ? ORDER BY 1", [scan_id])
        come = db.run(
            "SELECT number, origin FROM rows CROSS JOIN unsettled USING (number)"
            " WHERE id = ? AND arrived ORDER BY 1",
            [scan_id],
        )
        for old, new in _paired(dict(left), dict(come)):
            inherit = "dropped = (SELECT dropped FROM former WHERE number = ?)"
            db.run(f"UPDATE rows SET {inherit} WHERE number = ?", [old, new])
            db.run(
                "UPDATE history SET target = ? WHERE target = ? AND field = 'dropped'", [new, old]
            )
            db.run("DELETE FROM former WHERE number = ?", [old])
            db.run("DELETE FROM readings WHERE number = ?", [old])


def mark_copies(db: Database, ids: Iterable[str]) -> None:
    """Point each copy of these scans at the first, and name those that lie under two people."""
    done: set[str] = set()
    for scan_id in ids:
        if scan_id in done:
            continue
        group = twins(db, scan_id)
        if len(group) > 1:
            done.update(group)
        copies = copies_of(db, group)
        kept = [each for each in copies if not each.dropped]
        people = _firsts(kept, lambda each: each.person)
        visits = _firsts(kept, lambda each: each.session)
        for each in copies:
            first = (kept or copies)[0]
            doubt = None
            for whom, firsts, own in (
                ("visit", visits, each.session),
                ("person", people, each.person),
            ):
                other = next((copy for name, copy in firsts.items() if name != own), None)
                if other and own and not each.dropped:
                    doubt = _ELSEWHERE.format(path=os.fsdecode(other.path), whom=whom)
            marked = (None if each is first else first.path, doubt)
            if marked != (each.duplicate_of, each.copy_doubt):
                update = "UPDATE rows SET duplicate_of = ?, copy_doubt = ? WHERE number = ?"
                db.run(update, [*marked, each.number])


def _firsts(copies: Sequence[Copy], name_of: Callable[[Copy], str | None]) -> dict[str, Copy]:
    firsts: dict[str, Copy] = {}
    for each in copies:
        if name := name_of(each):
            firsts.setdefault(name, each)
    return firsts


def _paired(left: dict[int, bytes], come: dict[int, bytes]) -> Iterable[tuple[int, int]]:
    """Pair first the paths that end most alike, as they do when a whole folder is moved."""
    separator = os.fsencode(os.sep)
    for depth in range(max(origin.count(separator) for origin in left.values()), -1, -1):
        waiting: dict[tuple[bytes, ...], list[int]] = {}
        for number, origin in reversed(left.items()):
            waiting.setdefault(tuple(origin.split(separator)[::-1][:depth]), []).append(number)
        for number, origin in list(come.items()):
            if alike := waiting.get(tuple(origin.split(separator)[::-1][:depth])):
                del left[old := alike.pop()], come[number]
                yield old, number
