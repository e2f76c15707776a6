"""One export: make a data set follow a catalogue, and say what became of each row."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from scansift.catalogue import Catalogue
from scansift.export import selection
from scansift.export.bids import schema
from scansift.export.bids.dataset import describe, ledger_of
from scansift.export.bids.draft import Draft, draft
from scansift.export.bids.entities import IMAGE_ENDING, Visit
from scansift.export.bids.filing import Filer, described, is_unchanged
from scansift.export.bids.held import Held
from scansift.export.bids.roles import Role, roles_in
from scansift.export.bids.sheet import VOLUME_TYPES, key_for
from scansift.export.bids.upgrade import adopt
from scansift.export.bids.visits import Visits, key_mark
from scansift.export.convert import Converted, Order, convert_all
from scansift.export.ledger import Ledger, Record
from scansift.export.outcome import Action, Exported, Refusal, after_withdrawal, outcome_of
from scansift.records import Result, Status
from scansift.runner import Progress, Runner

_LONGEST_CHAIN = 2  # as from a phase image to its reference, and on to their run


class _Wanted(NamedTuple):
    """A scan to convert, and its record as far as that is known beforehand."""

    visit: Visit
    row: Result
    role: Role
    record: Record


def export_with(
    runner: Runner,
    catalogue: Catalogue,
    out: Path,
    *,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> list[Exported]:
    """Do what `scansift.export_bids` does, on workers that may be warm."""
    with ledger_of(out, dry_run=dry_run) as ledger:
        rows = selection.light_rows(catalogue)  # Decisions may have been made while it waited.
        held = Held(ledger)
        outside = selection.outside_of(out, rows)
        adopt(ledger, held, outside, catalogue, runner)
        export = _Export(ledger, held, outside)
        try:
            export.withdraw_departed(catalogue)
            export.convert(export.plan(), catalogue, runner, progress)
        finally:  # The data set and the sheet end whole, even if interrupted.
            export.finish()
        return list(map(export.outcome, rows))


class _Export:
    def __init__(self, ledger: Ledger, held: Held, rows: Sequence[Result]) -> None:
        self._ledger = ledger
        self._held = held
        self._rows = rows
        self._ids = {row.id for row in rows}
        self._filer = Filer(ledger, held)
        self._visits = Visits(rows, ledger)
        self._by_digest = {each.digest: each for each in ledger.by_image.values()}
        self._outcomes: dict[int | None, Exported] = {}
        self._replaced: dict[str | None, str] = {}

    def withdraw_departed(self, catalogue: Catalogue) -> None:
        def same_visit(record: Record, row: Result) -> bool:
            return bool(row.whose and self._visits.of(row.whose) == Visit.of(record.image))

        for record, row in list(
            selection.departed(self._ledger, catalogue, self._rows, same_visit)
        ):
            self._filer.withdraw(record)
            if row:
                self._replaced[row.id] = record.id

    def plan(self) -> list[_Wanted]:
        """Settle the rows that need no reading, and withdraw what must go."""
        visits: defaultdict[Visit, list[Result]] = defaultdict(list)
        for row in self._distinct():
            visit = self._visits.of(row.whose) if row.whose and row.scan else None
            row = self._admit(row, visit)
            if isinstance(visit, Visit):
                visits[visit].append(row)
        wanted = [each for visit, rows in visits.items() for each in self._cast(visit, rows)]
        self._filer.withdraw_orphans()
        # PET goes last, as whether it can be filed depends on the MRI.
        return sorted(filter(self._is_due, wanted), key=lambda each: each.role.folder == "pet")

    def convert(
        self, wanted: list[_Wanted], catalogue: Catalogue, runner: Runner, progress: Progress | None
    ) -> None:
        """Convert ahead on the workers, and file each visit once all its scans are ready."""
        orders = [
            Order(each.row, self._ledger.stage(IMAGE_ENDING), self._given(each.row))
            for each in wanted
        ]
        answers = zip(wanted, convert_all(orders, catalogue, runner), strict=True)
        done = 0
        for visit, group in groupby(answers, key=lambda pair: pair[0].visit):
            pairs = list(group)
            new = {each[0].id: each for pair in pairs if (each := self._draft(*pair))}
            rows = {each.row.id: each.row for each, _ in pairs}
            for outcome in self._filer.file(visit, list(new.values())):
                self._outcomes[rows[outcome.id].number] = outcome
            self._filer.withdraw_orphans([visit])
            for order in orders[done : (done := done + len(pairs))]:
                order.image.unlink(missing_ok=True)
            if progress:
                progress("Filing scans", done, len(wanted))

    def finish(self) -> None:
        self._filer.link()
        self._held.save()
        whose = (row.whose for row in self._rows if row.whose)
        orders = {v: e.order for e in whose if isinstance(v := self._visits.of(e), Visit)}
        describe(self._ledger, orders, self._filer.gradient_correction)

    def outcome(self, row: Result) -> Exported:
        outcome = self._outcomes.get(row.number)
        if outcome is None:
            return outcome_of(row, Action.LEFT_OUT, "It lies in this data set already.")
        if outcome.action in (Action.FILED, Action.PRESENT) and row.id not in self._ledger.by_id:
            outcome = outcome_of(row, Action.LEFT_OUT, "A scan that it belongs with is not filed.")
        moved = self._filer.moved
        # Of a scan's copies, the first one tells.
        return after_withdrawal(
            outcome,
            moved.pop(row.id or "", None) or moved.pop(self._replaced.get(row.id, ""), None),
        )

    def _distinct(self) -> Iterator[Result]:
        """Yield one row of each scan: the one that is fittest to be filed."""
        for copies in selection.copies_among(self._rows):
            first, *others = sorted(
                copies,
                key=lambda row: (
                    selection.objection(row) is not None,
                    row.id not in self._ledger.by_id,
                    row.status is not Status.OK,
                    row.duplicate_of is not None,
                ),
            )
            yield first
            for row in others:
                spare = Refusal(Action.LEFT_OUT, f"It has the same voxels as {first.path}.")
                refusal = selection.objection(row) or spare
                self._refuse(row, refusal, withdraw=row.id != first.id)

    def _admit(self, row: Result, visit: Visit | Refusal | None) -> Result:
        """Refuse a row if need be. Return it under the class that it has, or most likely has."""
        record = self._ledger.by_id.get(row.id or "")
        doubt = f"Its status is {row.status}. {row.reason or ''}".strip()
        if refusal := selection.objection(row):
            self._refuse(row, refusal)
        elif isinstance(visit, Refusal) and (record or row.status is Status.OK):
            self._refuse(row, visit)
        elif row.status is not Status.OK and visit and record and not record.reviewed:
            # That a newer model is less sure is no decision against it.
            return dataclasses.replace(row, label=record.label)
        elif row.status is not Status.OK or visit is None:
            self._refuse(row, Refusal(Action.LEFT_OUT, doubt))
        elif row.whose and row.whose.unlisted and not record:
            reason = f"The table of subjects has no row for it. Add one for {row.subject}."
            self._refuse(row, Refusal(Action.LEFT_OUT, reason))
        is_unsure = row.status is Status.UNKNOWN and not row.reviewed
        return dataclasses.replace(row, label=row.closest or row.label) if is_unsure else row

    def _cast(self, visit: Visit, rows: list[Result]) -> Iterator[_Wanted]:
        answers = {row.id or "": self._held.sheet.answers(key_for(row.id or "")) for row in rows}
        m0 = {key for key, each in answers.items() if {*each.get(VOLUME_TYPES, ())} == {"m0scan"}}
        roles = roles_in(rows, m0)
        admitted = [row for row in rows if row.number not in self._outcomes]
        refused = {row.id for row in rows} - {row.id for row in admitted}
        for _ in range(_LONGEST_CHAIN):
            refused |= {
                key
                for key, role in roles.items()
                if isinstance(role, Refusal) or refused & {*role.needs}
            }
        for row in admitted:
            role, old = roles[row.id or ""], self._ledger.by_id.get(row.id or "")
            if old and (old.label != row.label or Visit.of(old.image) != visit):
                self._filer.withdraw(old)
            elif old and old.needs and isinstance(role, Refusal) and not self._ids & {*old.needs}:
                self._present(row, old)  # Its partner came with other results.
                continue
            if isinstance(role, Refusal):
                self._refuse(row, role)
            elif refused & {*role.needs}:
                self._refuse(row, Refusal(Action.LEFT_OUT, "The scan it belongs with is left out."))
            else:
                settings = (role.folder, role.suffix, role.entities, role.m0, answers[row.id or ""])
                record = selection.record_for(row, settings)
                if row.whose and not row.whose.given_subject:
                    record = replace(record, person=row.whose.person, key=key_mark())
                yield _Wanted(visit, row, role, record)

    def _is_due(self, wanted: _Wanted) -> bool:
        old = self._ledger.by_id.get(wanted.record.id)
        if old is None or not selection.is_current(old, wanted.record):
            return True
        self._ledger.keep(
            replace(old, reviewed=wanted.record.reviewed, person=wanted.record.person)
        )
        self._present(wanted.row, old)
        return False

    def _given(self, row: Result) -> dict[str, object]:
        answers = self._held.sheet.answers(key_for(row.id or ""))
        return {name: value for name, value in answers.items() if schema.is_defined(name)}

    def _draft(
        self, wanted: _Wanted, converted: Converted | Refusal
    ) -> tuple[Draft, Record] | None:
        """Settle a scan that cannot be filed or is filed already, and return any other."""
        _, row, role, record = wanted
        old = self._ledger.by_id.get(record.id)
        try:
            if isinstance(converted, Refusal):
                raise converted
            made = draft(row, role, converted, self._held.sheet.answers(key_for(record.id)))
        except Refusal as refusal:
            if old and refusal.action is Action.ERROR:  # What was filed is still that scan.
                self._present(row, old, refusal.reason)
            else:
                self._refuse(row, refusal)
            return None
        record = described(record, made)
        twin = self._by_digest.get(record.digest)
        if old is None and twin and twin.id not in self._ids:  # in another format, or unadopted
            old = self._ledger.by_image.get(twin.image)
        if old and is_unchanged(old, record, made):
            kept = {"files": old.files, "family": old.family, "links": old.links}
            lacked = old.lacks_gradient_correction
            self._ledger.keep(
                replace(record, **kept, key=old.key, lacks_gradient_correction=lacked)
            )
            self._present(row, old)
            return None
        if old:
            self._filer.withdraw(old)
            self._replaced[row.id] = old.id
            record = replace(record, files=old.files, family=old.family)
        return made, record

    def _present(self, row: Result, record: Record, reason: str | None = None) -> None:
        if row.status is not Status.OK:
            reason = reason or f"Its status is now {row.status}. Mark it bad to withdraw it."
        self._outcomes[row.number] = outcome_of(row, Action.PRESENT, reason, record.image)

    def _refuse(self, row: Result, refusal: Refusal, *, withdraw: bool = True) -> None:
        self._outcomes[row.number] = outcome_of(row, refusal.action, refusal.reason)
        if withdraw and row.id:
            if record := self._ledger.by_id.get(row.id):
                self._filer.withdraw(record)
            if refusal.action is not Action.ERROR:
                self._held.release(row.id, has_other_copy=False)
