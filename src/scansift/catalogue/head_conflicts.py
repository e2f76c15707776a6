"""Find the rows whose heads contradict their subjects, or are mirrored."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from scansift.catalogue.database import Database
from scansift.catalogue.subjects import assignments
from scansift.findings import Code
from scansift.io.grouping import by_key, grouped

_MEMBERS = """
SELECT rows.number, heads.number, side, copy_group, coalesce(scans.label, rows.label),
    CASE WHEN rejected THEN 0 ELSE good END
FROM heads JOIN rows USING (id, geometry) JOIN scans USING (id) WHERE head = ? AND counts
ORDER BY rows.number
"""
_RIVALS = """
SELECT own.number, theirs.head, theirs.number FROM heads AS own
JOIN head_pairs ON differ AND (one = own.number OR other = own.number)
JOIN heads AS theirs ON theirs.number = one + other - own.number
WHERE own.head = ?1 AND theirs.head != ?1
"""


class _Member(NamedTuple):
    """A row, as one of the scans of its head.

    Attributes:
        entry: The number of its scan in the table `heads`.
    """

    row: int
    entry: int
    side: int
    copy_group: str
    label: str | None
    good: int | None
    person: str | None = None
    session: str | None = None
    order: int | None = None


_Members = Sequence[_Member]
_Conflict = tuple[Code, int]
"""A finding, and the row to compare with."""


def mark_changed_heads(db: Database) -> None:
    """Do `mark_heads` for the heads of the dirty rows."""
    select = "SELECT DISTINCT head FROM rows CROSS JOIN heads USING (id, geometry) WHERE dirty"
    mark_heads(db, db.column(select))


def heads_of(db: Database, ids: Iterable[str]) -> list[int]:
    """Return the heads of these scans, in any format."""
    select = "SELECT head FROM copies JOIN heads USING (id, geometry) WHERE scan = ?"
    return [head for scan_id in ids for head in db.column(select, [scan_id])]


def related_rows(db: Database, heads: Iterable[int]) -> list[int]:
    """Return the rows that `mark_heads` may change."""
    return [row for head in _with_rivals(db, heads) for row in db.column(_MEMBERS, [head])]


def mark_heads(db: Database, heads: Iterable[int]) -> None:
    """Give the rows of these heads, and of those that differ from them, their name and conflict."""
    for head in _with_rivals(db, heads):
        members = _members(db, head)
        kept = _not_bad(members)
        conflicts = _mirrored(kept) | _strangers(db, head, kept) | _under_two_subjects(kept)
        for each in members:
            db.run(
                "UPDATE rows SET (same_head, head_conflict, other_row) = (?1, ?2, ?3)"
                " WHERE number = ?4 AND (same_head, head_conflict, other_row) IS NOT (?1, ?2, ?3)",
                [head if members[1:] else None, *conflicts.get(each.row, (None, None)), each.row],
            )


def _with_rivals(db: Database, heads: Iterable[int]) -> list[int]:
    own = set(heads)
    return sorted(own | {rival for head in own for _, rival, _ in db.run(_RIVALS, [head])})


def _members(db: Database, head: int) -> _Members:
    members = [_Member(*values) for values in db.run(_MEMBERS, [head])]
    subjects = assignments(db, [each.row for each in members])
    return [
        each._replace(person=own.person, session=own.session, order=own.order)
        if (own := subjects.get(each.row))
        else each
        for each in members
    ]


def _not_bad(members: _Members) -> _Members:
    return [each for each in members if each.good != 0]


def _under_two_subjects(members: _Members) -> dict[int, _Conflict]:
    """Exact copies have a finding of their own, which no good mark lifts."""
    people = [each for each in members if each.person]
    if len({each.person for each in people}) < 2:
        return {}
    conflicts, by_label = {}, by_key(people, lambda each: each.label)
    for own in people:
        alike_first = chain(by_label[own.label], people)
        others = (
            e for e in alike_first if e.person != own.person and e.copy_group != own.copy_group
        )
        if other := next(others, None):
            conflicts[own.row] = Code.HEAD_OF_TWO, other.row
    return conflicts


def _strangers(db: Database, head: int, members: _Members) -> dict[int, _Conflict]:
    """Of two heads under one subject, doubt the one with fewer visits, or both."""
    conflicts: dict[int, _Conflict] = {}
    for entry, rival, their_entry in db.run(_RIVALS, [head]):
        rivals = _not_bad(_members(db, rival))
        compared = {(each.person, each.label) for each in members if each.entry == entry}
        for other in rivals:
            if other.entry == their_entry and (other.person, other.label) in compared:
                own, theirs = (
                    [e for e in it if e.person == other.person] for it in (members, rivals)
                )
                if other.person and _visits(own) <= _visits(theirs):
                    conflicts |= {each.row: (Code.OTHER_HEAD, other.row) for each in own}
    return conflicts


def _mirrored(members: _Members) -> dict[int, _Conflict]:
    """Trust the side that is marked good, or else has more visits, more scans or the first."""

    def trust(side: _Members) -> tuple[int, ...]:
        order, row = min((each.order or 0, each.row) for each in side)
        return any(each.good for each in side), _visits(side), len(side), -order, -row

    sides = sorted(grouped(members, lambda each: each.side), key=trust)
    if len(sides) < 2:
        return {}
    doubted, trusted = sides
    alike = {each.label: each for each in reversed(trusted)}
    return {each.row: (Code.MIRRORED, alike.get(each.label, trusted[0]).row) for each in doubted}


def _visits(members: _Members) -> int:
    return len({(each.person, each.session) for each in members})
