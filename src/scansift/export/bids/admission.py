"""Decide, before any scan is read, what must leave a data set and what is to be converted."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from scansift.export import selection
from scansift.export.bids.entities import Visit
from scansift.export.bids.roles import Role, roles_in
from scansift.export.bids.sheet import VOLUME_TYPES, Sheet, key_for
from scansift.export.bids.visits import Visits
from scansift.export.ledger import Record, hashed
from scansift.export.outcome import Action, Refusal
from scansift.export.plan import Plan
from scansift.export.selection import refusal_of
from scansift.io.grouping import by_key
from scansift.judge.variants import with_label
from scansift.records import Result, Status

_LONGEST_CHAIN = 2  # as from a phase image to its reference, and on to their run


class Wanted(NamedTuple):
    """A scan that belongs in the data set.

    Attributes:
        answers: What a person has filled in for it.
        record: As far as that is known without reading it.
    """

    visit: Visit
    row: Result
    role: Role
    answers: Mapping[str, Any]
    record: Record


def admit(plan: Plan, rows: Sequence[Result], visits: Visits, sheet: Sheet) -> list[Wanted]:
    """Settle the rows that need no reading, and return the others, visit by visit."""
    distinct = [_with_class(plan, row, visits.of(row)) for row in _distinct(plan, rows)]
    known = {row.id for row in rows}
    wanted = [
        each._replace(record=visits.named(each.record, each.row))
        for visit, own in by_key(distinct, visits.of).items()
        if isinstance(visit, Visit)
        for each in _with_roles(plan, visit, [row for row in own if row.scan], sheet, known)
    ]
    withdraw_orphans(plan)
    return _due(plan, wanted)


def withdraw_orphans(plan: Plan) -> None:
    """Withdraw the companions of scans that are not filed, and theirs in turn."""
    while orphans := [e for e in plan.by_image.values() if not plan.by_id.keys() >= {*e.needs}]:
        for record in orphans:
            plan.withdraw(record)


def _distinct(plan: Plan, rows: Sequence[Result]) -> Iterator[Result]:
    """Yield one row of each scan, the one that is fittest to be filed, and settle the others."""

    def unfitness(row: Result) -> tuple[bool, ...]:
        is_barred = bool(refusal_of(row, if_class_is_right=True))
        is_new = row.id not in plan.by_id
        return is_barred, is_new, bool(refusal_of(row)), row.missing, row.duplicate_of is not None

    for copies in selection.copies_among(rows):
        first, *others = sorted(copies, key=unfitness)
        yield first
        for row in others:
            spare = Refusal(Action.LEFT_OUT, f"It has the same voxels as {first.path}.")
            refusal = refusal_of(row, if_class_is_right=True) or spare
            if row.id == first.id:
                plan.settle(row, refusal.action, refusal.reason)
            else:
                plan.refuse(row, refusal)


def _with_class(plan: Plan, row: Result, visit: Visit | Refusal) -> Result:
    """Refuse a row if need be. Return it under the class that it has, or most likely has."""
    record, refusal = plan.by_id.get(row.id or ""), refusal_of(row)
    # The model's doubt withdraws nothing, unless a person has taken back the class they chose.
    is_in_doubt = refusal and not refusal_of(row, if_class_is_right=True)
    if record and is_in_doubt and hashed(row.id) not in plan.ledger.history.labels:
        plan.remarks[row.id] = selection.doubt_remark(row)
        row, refusal = with_label(row, record.label), None
    if refusal := refusal or (visit if isinstance(visit, Refusal) else None):
        plan.refuse(row, refusal)
    is_unsure = refusal and row.status is Status.UNKNOWN and not row.reviewed
    return with_label(row, row.closest or row.label) if is_unsure else row


def _with_roles(
    plan: Plan, visit: Visit, rows: list[Result], sheet: Sheet, known: set[str | None]
) -> Iterator[Wanted]:
    """Give a visit's scans their places in BIDS, and refuse those that have none."""
    answers = {row.id: sheet.answers(key_for(row.id or "")) for row in rows}
    m0 = {key for key, each in answers.items() if {*each.get(VOLUME_TYPES, ())} == {"m0scan"}}
    roles = roles_in(rows, m0)
    refused = {row.id for row in rows if row.number in plan.outcomes}
    refused |= {key for key, role in roles.items() if isinstance(role, Refusal)}
    for _ in range(_LONGEST_CHAIN):
        placed = ((key, role) for key, role in roles.items() if isinstance(role, Role))
        refused |= {key for key, role in placed if not refused.isdisjoint(role.needs)}
    for row in [each for each in rows if each.number not in plan.outcomes]:
        role, old = roles[row.id or ""], plan.by_id.get(row.id or "")
        if old and (old.label, Visit.of(old.image)) != (row.label, visit):
            plan.withdraw(old)
        elif old and old.needs and isinstance(role, Refusal) and known.isdisjoint(old.needs):
            plan.settle(row, Action.PRESENT, destination=old.image)
            continue  # Its partner came with other results.
        if isinstance(role, Refusal):
            plan.refuse(row, role)
        elif row.id in refused:
            plan.refuse(row, Refusal(Action.LEFT_OUT, "A scan that it belongs with is left out."))
        else:
            own = answers[row.id]
            settings = (role.folder, role.suffix, role.entities, role.needs, role.m0, own)
            yield Wanted(visit, row, role, own, selection.record_for(row, settings))


def _due(plan: Plan, wanted: list[Wanted]) -> list[Wanted]:
    """Settle the scans that are filed as they should be, and return the others."""
    records = (each.record for each in wanted)
    due = {each.id for each in records if not selection.is_current(plan.by_id.get(each.id), each)}
    for _ in range(_LONGEST_CHAIN):  # A scan that is filed anew may take another name.
        due |= {each.record.id for each in wanted if each.role.leader in due}
    for _, row, _, _, new in wanted:
        if old := plan.by_id.get(new.id):
            names = {"subject_from": new.subject_from, "session_from": new.session_from}
            plan.keep(replace(old, person=new.person, key=new.key and old.key, **names))
            if new.id not in due:
                plan.settle(row, Action.PRESENT, destination=old.image)
    return [each for each in wanted if each.record.id in due]
