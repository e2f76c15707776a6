"""Decide, before any scan is read, what must leave a data set and what is to be converted."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from scansift.classes import CLASSES, CORE
from scansift.export import selection
from scansift.export.bids.entities import Visit
from scansift.export.bids.fates import Fates
from scansift.export.bids.filing import Filer
from scansift.export.bids.roles import Role, roles_in
from scansift.export.bids.sheet import VOLUME_TYPES, Sheet, key_for
from scansift.export.bids.visits import Visits, key_mark
from scansift.export.ledger import FIRST_RELEASE, Ledger, Record
from scansift.export.outcome import Action, Refusal, outcome_of
from scansift.records import Result, Status

_COMPANIONS = {label for label, each in CLASSES.items() if each.accessory and each.needs_header}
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


@dataclasses.dataclass
class Planner:
    """Settles the rows that need no reading.

    Attributes:
        results: Tells this results folder from any other.
    """

    ledger: Ledger
    sheet: Sheet
    filer: Filer
    fates: Fates
    visits: Visits
    results: str

    def plan(self, rows: Sequence[Result]) -> list[Wanted]:
        """Return the scans to convert, visit by visit."""
        by_visit: defaultdict[Visit, list[Result]] = defaultdict(list)
        for row in self._distinct(rows):
            visit = self.visits.of(row.assignment) if row.assignment and row.scan else None
            row = self._admit(row, visit)
            if isinstance(visit, Visit):
                by_visit[visit].append(row)
        known = {row.id for row in rows}
        wanted = [each for pair in by_visit.items() for each in self._cast(*pair, known)]
        self.filer.withdraw_orphans()
        return self._due(wanted)

    def _distinct(self, rows: Sequence[Result]) -> Iterator[Result]:
        """Yield one row of each scan: the one that is fittest to be filed."""

        def unfitness(row: Result) -> tuple[bool, ...]:
            is_barred, is_new = bool(selection.objection(row)), row.id not in self.ledger.by_id
            return is_barred, is_new, row.status is not Status.OK, row.duplicate_of is not None

        for copies in selection.copies_among(rows):
            first, *others = sorted(copies, key=unfitness)
            yield first
            for row in others:
                spare = Refusal(Action.LEFT_OUT, f"It has the same voxels as {first.path}.")
                refusal = selection.objection(row) or spare
                if row.id == first.id:
                    self.fates.settle(row, outcome_of(row, refusal.action, refusal.reason))
                else:
                    self.fates.refuse(row, refusal)

    def _admit(self, row: Result, visit: Visit | Refusal | None) -> Result:
        """Refuse a row if need be. Return it under the class that it has, or most likely has."""
        record = self.ledger.by_id.get(row.id or "")
        if refusal := selection.objection(row):
            self.fates.refuse(row, refusal)
        elif isinstance(visit, Refusal) and (record or row.status is Status.OK):
            self.fates.refuse(row, visit)
        elif visit and record and self._label_stands(record, row):
            if (row.status, row.label) != (Status.OK, record.label):
                remark = f"The model now says {row.label} ({row.status}). Review it to change this."
                self.fates.remarks[row.number] = remark
            return dataclasses.replace(row, label=record.label)
        elif row.status is not Status.OK or visit is None:
            reason = f"Its status is {row.status}. {row.reason or ''}".strip()
            self.fates.refuse(row, Refusal(Action.LEFT_OUT, reason))
        elif row.assignment and row.assignment.unlisted and not record:
            reason = f"The table of subjects has no row for it. Add one for {row.subject}."
            self.fates.refuse(row, Refusal(Action.LEFT_OUT, reason))
        is_unsure = row.status is Status.UNKNOWN and not row.reviewed
        return dataclasses.replace(row, label=row.closest or row.label) if is_unsure else row

    def _label_stands(self, record: Record, row: Result) -> bool:
        """A model undoes no decision that was made elsewhere, and a mere doubt undoes nothing."""
        if row.reviewed or record.decided_in == self.results:
            return False
        # The first release could only take a companion for the scan that it resembles.
        if record.decided_in == FIRST_RELEASE and record.label in CORE and row.label in _COMPANIONS:
            return row.status is not Status.OK
        return bool(record.decided_in) or row.status is not Status.OK

    def _cast(self, visit: Visit, rows: list[Result], known: set[str | None]) -> Iterator[Wanted]:
        answers = {row.id: self.sheet.answers(key_for(row.id or "")) for row in rows}
        m0 = {key for key, each in answers.items() if {*each.get(VOLUME_TYPES, ())} == {"m0scan"}}
        roles = roles_in(rows, m0)
        refused = {row.id for row in rows if self.fates.is_settled(row)}
        refused |= {key for key, role in roles.items() if isinstance(role, Refusal)}
        for _ in range(_LONGEST_CHAIN):
            placed = ((key, role) for key, role in roles.items() if isinstance(role, Role))
            refused |= {key for key, role in placed if not refused.isdisjoint(role.needs)}
        for row in [each for each in rows if not self.fates.is_settled(each)]:
            role, old = roles[row.id or ""], self.ledger.by_id.get(row.id or "")
            if old and (old.label, Visit.of(old.image)) != (row.label, visit):
                self.filer.withdraw(old)
            elif old and old.needs and isinstance(role, Refusal) and known.isdisjoint(old.needs):
                self.fates.present(row, old)  # Its partner came with other results.
                continue
            if isinstance(role, Refusal):
                self.fates.refuse(row, role)
            elif row.id in refused:
                reason = "A scan that it belongs with is left out."
                self.fates.refuse(row, Refusal(Action.LEFT_OUT, reason))
            else:
                record = self._record(row, role, answers[row.id], old)
                yield Wanted(visit, row, role, answers[row.id], record)

    def _record(
        self, row: Result, role: Role, answers: Mapping[str, Any], old: Record | None
    ) -> Record:
        settings = (role.folder, role.suffix, role.entities, role.needs, role.m0, answers)
        record = selection.record_for(row, settings)
        if row.reviewed:
            record = replace(record, decided_in=self.results)
        elif old and self._label_stands(old, row):
            record = replace(record, decided_in=old.decided_in)
        if row.assignment and not row.assignment.given_subject:
            record = replace(record, person=row.assignment.person, key=key_mark())
        return record

    def _due(self, wanted: list[Wanted]) -> list[Wanted]:
        """Settle the scans that are filed as they should be, and return the others."""
        filed = self.ledger.by_id
        due = {
            each.record.id
            for each in wanted
            if not selection.is_current(filed.get(each.record.id), each.record)
        }
        for _ in range(_LONGEST_CHAIN):  # A scan that is filed anew may take another name.
            due |= {each.record.id for each in wanted if each.role.leader in due}
        for _, row, _, _, record in wanted:
            if record.id not in due:
                old = filed[record.id]
                self.ledger.keep(replace(old, decided_in=record.decided_in, person=record.person))
                self.fates.present(row, old)
        return [each for each in wanted if each.record.id in due]
