"""Find the rows whose heads contradict their subjects, or are mirrored."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from scansift.catalogue.database import Database
from scansift.catalogue.subjects import assignments
from scansift.findings import Code
from scansift.io.grouping import by_key, grouped

_COLUMNS = "(same_head, head_conflict, other_row, doubts_visit)"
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


class _Conflict(NamedTuple):
    """A finding on a row.

    Attributes:
        other: The row to compare it with.
        trusted_head: Set if it casts doubt on the rest of its visit, which should show this head.
    """

    code: Code
    other: int
    trusted_head: int | None = None


def mark_changed_heads(db: Database) -> None:
    """Do `mark_heads` for the heads of the dirty rows."""
    select = "SELECT DISTINCT head FROM rows CROSS JOIN heads USING (id, geometry) WHERE dirty"
    mark_heads(db, db.column(select))


def heads_of(db: Database, ids: Iterable[str]) -> list[int]:
    """Return the heads of these scans, in any format."""
    select = "SELECT head FROM copies JOIN heads USING (id, geometry) WHERE scan = ?"
    return [head for scan_id in ids for head in db.column(select, [scan_id])]


def mark_heads(db: Database, heads: Iterable[int]) -> None:
    """Give the rows of these heads, and of those that differ from them, their name and conflict.

    A row that is marked bad has no conflict, but the doubt that it cast on its visit stays.
    """
    for head in _with_rivals(db, heads):
        members = _members(db, head)
        odd = _mirrored(head, members) | _strangers(db, head, members)
        conflicts = odd | _under_two_subjects(_not_bad(members))
        for each in members:
            found = conflicts.get(each.row) if each.good != 0 else None
            doubt = odd[each.row].trusted_head if each.row in odd and not each.good else None
            db.run(
                f"UPDATE rows SET {_COLUMNS} = (?1, ?2, ?3, ?4)"
                f" WHERE number = ?5 AND {_COLUMNS} IS NOT (?1, ?2, ?3, ?4)",
                [head if members[1:] else None, *(found or (None, None))[:2], doubt, each.row],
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
            conflicts[own.row] = _Conflict(Code.HEAD_OF_TWO, other.row)
    return conflicts


def _strangers(db: Database, head: int, members: _Members) -> dict[int, _Conflict]:
    """Of two heads under one subject, doubt the one with fewer visits, or both."""
    conflicts: dict[int, _Conflict] = {}
    for entry, rival, their_entry in db.run(_RIVALS, [head]):
        rivals = _not_bad(_members(db, rival))
        compared = {(each.person, each.label) for each in members if each.entry == entry}
        for other in rivals:
            if other.entry != their_entry or (other.person, other.label) not in compared:
                continue
            own, theirs = ([e for e in it if e.person == other.person] for it in (members, rivals))
            if other.person and _visits(_not_bad(own)) <= _visits(theirs):
                conflicts |= _doubted(Code.OTHER_HEAD, own, theirs, rival)
    return conflicts


def _mirrored(head: int, members: _Members) -> dict[int, _Conflict]:
    """Trust the side that is marked good, or else has more visits, more scans or the first."""

    def trust(side: _Members) -> tuple[int, ...]:
        kept, (order, row) = _not_bad(side), min((each.order or 0, each.row) for each in side)
        return any(each.good for each in kept), _visits(kept), len(kept), -order, -row

    sides = sorted(grouped(members, lambda each: each.side), key=trust)
    trusted = _not_bad(sides[1]) if sides[1:] else ()
    return _doubted(Code.MIRRORED, sides[0], trusted, head) if trusted else {}


def _doubted(code: Code, own: _Members, trusted: _Members, head: int) -> dict[int, _Conflict]:
    """A scan in a visit that has a trusted one too is only a stray, and leaves the rest alone."""
    alike = {each.label: each for each in reversed(trusted)}
    sound = {(each.person, each.session) for each in trusted}
    return {
        each.row: _Conflict(
            code,
            alike.get(each.label, trusted[0]).row,
            None if (each.person, each.session) in sound else head,
        )
        for each in own
    }


def _visits(members: _Members) -> int:
    return len({(each.person, each.session) for each in members})
