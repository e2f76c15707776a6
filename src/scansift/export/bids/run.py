"""One export: make a data set follow a catalogue, and say what became of each row."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from msgspec.structs import replace

from scansift.catalogue import Catalogue
from scansift.export import selection
from scansift.export.bids import schema
from scansift.export.bids.dataset import describe, is_written, ledger_of
from scansift.export.bids.draft import Draft, draft
from scansift.export.bids.entities import IMAGE_ENDING, Visit
from scansift.export.bids.fates import Fates
from scansift.export.bids.filing import Filer, described, is_unchanged
from scansift.export.bids.held import Held
from scansift.export.bids.overlaps import overlaps
from scansift.export.bids.plan import Planner, Wanted
from scansift.export.bids.upgrade import adopt
from scansift.export.bids.visits import Visits
from scansift.export.convert import Converted, Order
from scansift.export.ledger import Ledger, Record
from scansift.export.outcome import Action, Exported, Refusal
from scansift.export.sources import convert_all
from scansift.records import Result
from scansift.runner import Progress, Runner


def export_with(
    runner: Runner,
    catalogue: Catalogue,
    out: Path,
    *,
    supposing: Sequence[Result] | None = None,
    progress: Progress | None = None,
) -> list[Exported]:
    """Do what `scansift.export_bids` does, on workers that may be warm.

    Args:
        supposing: Make it a dry run, on these rows in place of the catalogue's.
    """
    with ledger_of(out, dry_run=supposing is not None) as ledger:
        # Only now, as decisions may have been made while it waited for another export.
        rows = selection.light_rows(catalogue) if supposing is None else supposing
        inputs = selection.inputs_among(rows, out, is_written)
        held = Held(ledger)
        new = [row for row in inputs if row.id and row.id not in ledger.by_id]
        adopt(ledger, held, new, catalogue, runner)
        run = _Run(ledger, held, inputs)
        try:
            run.convert(run.plan(new, catalogue, runner), catalogue, runner, progress)
        finally:  # The data set and the sheet end whole, even if interrupted.
            run.finish()
        if not ledger.dry_run:
            selection.remember_output(catalogue, out, inputs)
        return list(map(run.fates.final, rows))


class _Run:
    def __init__(self, ledger: Ledger, held: Held, rows: Sequence[Result]) -> None:
        self._ledger = ledger
        self._held = held
        self._rows = rows
        self._filer = Filer(ledger, held)
        self._visits = Visits(rows, ledger)
        self._known = {row.id for row in rows}
        self._strangers = {each.digest: each.image for each in self._absent()}
        self.fates = Fates(ledger, held, self._filer)

    def plan(self, new: Sequence[Result], catalogue: Catalogue, runner: Runner) -> list[Wanted]:
        """Return the scans to convert. The rows that are `new` had no record when the run began."""

        def same_visit(record: Record, row: Result) -> bool:
            return self._visit_of(row) == Visit.of(record.image)

        for record, row in selection.departed(self._ledger, catalogue, self._rows, same_visit):
            self.fates.replace(record, row)
        self._drop_pieces(new, catalogue, runner)
        results = selection.results_mark(catalogue, keep=not self._ledger.dry_run)
        planner = Planner(
            self._ledger, self._held.sheet, self._filer, self.fates, self._visits, results
        )
        return sorted(planner.plan(self._rows), key=_is_pet)

    def convert(
        self, wanted: list[Wanted], catalogue: Catalogue, runner: Runner, progress: Progress | None
    ) -> None:
        """Convert ahead on the workers, and file each visit once all its scans are ready."""
        orders = [
            Order(each.row, self._ledger.stage(IMAGE_ENDING), _given(each)) for each in wanted
        ]
        answers = zip(wanted, convert_all(orders, catalogue, runner), strict=True)
        done = 0
        for (visit, _), group in groupby(answers, lambda pair: (pair[0].visit, _is_pet(pair[0]))):
            pairs = sorted(group, key=lambda pair: pair[0].role.leader is not None)
            rows = {each.row.id: each.row for each, _ in pairs}
            new = list(filter(None, (self._draft(*pair) for pair in pairs)))
            for outcome in self._filer.file(visit, new):
                self.fates.settle(rows[outcome.id], outcome)
            self._filer.withdraw_orphans([visit])
            for order in orders[done : (done := done + len(pairs))]:
                order.image.unlink(missing_ok=True)
            if progress:
                progress("Filing scans", done, len(wanted))

    def finish(self) -> None:
        self._filer.link()
        self._filer.withdraw_events()
        visits = (
            (self._visits.of(row.assignment), row.assignment.order)
            for row in self._rows
            if row.assignment
        )
        orders = {visit: order for visit, order in visits if isinstance(visit, Visit)}
        describe(self._ledger, orders, self._filer.gradient_correction)
        self._held.save()  # It comes last, as a spreadsheet program may have it locked.

    def _absent(self) -> list[Record]:
        return [each for each in self._ledger.by_image.values() if each.id not in self._known]

    def _visit_of(self, row: Result) -> Visit | Refusal | None:
        return self._visits.of(row.assignment) if row.assignment else None

    def _drop_pieces(self, new: Sequence[Result], catalogue: Catalogue, runner: Runner) -> None:
        """The first release may have put a piece in any visit, or filed a whole one mirrored."""
        visits = set(map(self._visit_of, new))
        records = [each for each in self._absent() if not each.id or Visit.of(each.image) in visits]
        if all(each.id for each in records):
            visits = {Visit.of(each.image) for each in records}
            new = [row for row in new if self._visit_of(row) in visits]
        for record, row, more in overlaps(records, new, self._ledger, catalogue, runner):
            if record.image not in self._ledger.by_image:
                continue
            if more < 0:
                reason = f"It is only a part of {record.image}."
                self.fates.refuse(row, Refusal(Action.LEFT_OUT, reason))
            elif more or not record.id:
                self.fates.replace(record, row)

    def _draft(self, wanted: Wanted, converted: Converted | Refusal) -> tuple[Draft, Record] | None:
        """Settle a scan that cannot be filed or is filed already, and return any other."""
        visit, row, role, answers, record = wanted
        old = self._ledger.by_id.get(record.id)
        try:
            if isinstance(converted, Refusal):
                raise converted
            if twin := not old and self._filer.unrecorded(visit).get(converted.digest):
                raise Refusal(Action.LEFT_OUT, f"The data set has it already, as {twin}.")
            made = draft(row, role, converted, answers)
        except Refusal as refusal:
            if old and refusal.action is Action.ERROR:  # What was filed is still that scan.
                self.fates.present(row, old, refusal.reason)
            else:
                self.fates.refuse(row, refusal)
            return None
        record = described(record, made)
        # The same image may have been filed from another format.
        old = old or self._ledger.by_image.get(self._strangers.pop(record.digest, ""))
        if old is None:
            return made, record
        record = replace(record, files=old.files, family=old.family)
        if role.leader in self._filer.moved or not is_unchanged(old, record, made):
            self.fates.replace(old, row)
            return made, record
        lacked = old.lacks_gradient_correction
        kept = replace(record, links=old.links, key=old.key, lacks_gradient_correction=lacked)
        self._ledger.keep(kept)
        self.fates.present(row, old)
        return None


def _is_pet(wanted: Wanted) -> bool:
    """PET goes last, as whether it can be filed depends on the MRI."""
    return wanted.role.folder == "pet"


def _given(wanted: Wanted) -> dict[str, object]:
    return {name: value for name, value in wanted.answers.items() if schema.is_defined(name)}
