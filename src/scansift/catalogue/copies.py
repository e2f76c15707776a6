"""One scan in several places: which row is the first, and which lie under two people."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from scansift.catalogue.database import Database
from scansift.catalogue.subjects import assignments
from scansift.findings import Code
from scansift.records import SubjectAssignment

# A copy that cannot be read today may still be under the wrong person.
_SELECT = """
SELECT number, CAST(path AS TEXT), counts, rejected, CAST(duplicate_of AS TEXT), copy_conflict,
    CAST(conflicting_path AS TEXT)
FROM copies WHERE scan = ? AND (counts OR state = 'removed' AND copy_conflict IS NOT NULL AND
    EXISTS (SELECT * FROM rows WHERE origin = copies.origin AND counts AND status = 'error'))
ORDER BY number
"""


class Copy(NamedTuple):
    """A row, as one of the places of its scan."""

    number: int
    path: str
    counts: bool
    rejected: bool
    duplicate_of: str | None
    conflict: str | None
    conflicting_path: str | None


def copies_of(db: Database, scan_id: str) -> list[Copy]:
    """Return the rows of a scan in any format, the earliest first."""
    return list(map(Copy._make, db.run(_SELECT, [scan_id])))


def ids_of(db: Database, scan_id: str) -> list[str]:
    """Return a scan's id, and those that it has in other formats."""
    group = "SELECT copy_group FROM scans WHERE id = ?"
    return db.column(f"SELECT id FROM scans WHERE copy_group = ({group})", [scan_id])


def mark_changed_copies(db: Database) -> None:
    """Do `mark_copies` for the scans at the paths of the dirty rows, where it could matter."""
    mark_copies(
        db,
        db.column(
            "SELECT min(rows.id) FROM rows AS changed CROSS JOIN rows USING (origin)"
            " CROSS JOIN scans ON scans.id = rows.id WHERE changed.dirty"
            " AND (SELECT count(*) FROM copies WHERE scan = rows.id) > 1 GROUP BY copy_group"
        ),
    )


def mark_copies(db: Database, ids: Iterable[str]) -> None:
    """Point each copy of these scans at the first, and name those under two people or visits."""
    for scan_id in ids:
        copies = copies_of(db, scan_id)
        shown = [each for each in copies if each.counts]
        kept = [each for each in copies if not each.rejected]
        subjects = assignments(db, [each.number for each in kept])
        visits = {_visit(subjects.get(each.number)): each for each in reversed(kept)}
        first = min(shown, key=lambda each: each.rejected, default=None)
        for each in shown:
            original = first.path if first and each is not first else None
            marked = (original, *_conflict(_visit(subjects.get(each.number)), visits))
            if marked != (each.duplicate_of, each.conflict, each.conflicting_path):
                db.run(
                    "UPDATE rows SET duplicate_of = ?, copy_conflict = ?, conflicting_path = ?"
                    " WHERE number = ?",
                    [*marked, each.number],
                )


_Visit = tuple[str | None, str | None]


def _visit(assignment: SubjectAssignment | None) -> _Visit:
    return (assignment.person, assignment.session) if assignment else (None, None)


def _conflict(own: _Visit, visits: Mapping[_Visit, Copy]) -> Sequence[str | None]:
    """Return the code and the path of the first copy under another person, or else visit."""
    for part, code in enumerate((Code.OTHER_SUBJECT, Code.OTHER_VISIT)):
        others = [copy for visit, copy in visits.items() if visit[part] not in (None, own[part])]
        if own[part] and others:
            return code, min(others).path
    return None, None
