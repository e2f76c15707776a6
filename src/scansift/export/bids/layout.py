"""Plan a BIDS data set that follows the results, with an outcome for every row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from scansift.errors import ScansiftError
from scansift.export import selection
from scansift.export.bids import dataset, filing, links
from scansift.export.bids.admission import admit, withdraw_orphans
from scansift.export.bids.entities import IMAGE_ENDING, Visit
from scansift.export.bids.held import Held
from scansift.export.bids.overlaps import overlaps
from scansift.export.bids.visits import Visits
from scansift.export.ledger import History, Record
from scansift.export.outcome import Action, Refusal, outcome_of
from scansift.export.plan import Plan
from scansift.export.snapshot import Snapshot
from scansift.export.user_files import warn_of_former_names
from scansift.export.workers import Workers
from scansift.migrations import bids_v2, exports_v1, exports_v2
from scansift.records import Result

_ADDED_TO_RUNS = ("events.*", "physio.*", "stim.*", "recording-*")


@dataclass(frozen=True)
class BidsLayout:
    """Every usable scan, under the name that BIDS gives it."""

    no_faces: bool = False
    split: None = None
    state_dir: str = dataset.STATE_DIR

    def require_fit(self, out: Path) -> None:
        """Refuse a folder that is neither empty, absent nor BIDS."""
        # A run that began a moment ago may have made no more than the folder `code`.
        is_used = any(each.name != "code" or any(each.glob("*")) for each in out.glob("[!.]*"))
        if is_used and not any((out / e).exists() for e in (dataset.DESCRIPTION, self.state_dir)):
            raise ScansiftError(f"{out} is neither empty nor a BIDS data set. Give a new folder.")

    def upgrade(self, stored: dict[str, Any], history: History) -> dict[str, Any]:
        """Turn a record of 0.1.0 or 0.2.0 into today's fields."""
        stored = exports_v1.upgrade_record(stored) if stored["version"] == 1 else stored
        return exports_v2.upgrade_record(stored, history)

    def fill(self, plan: Plan, results: Snapshot, workers: Workers) -> None:
        """Plan the data set's scans, its held scans and its own tables."""
        inputs = selection.inputs_among(results.rows, plan.ledger.root, dataset.is_written)
        held = Held(plan)
        exports_v1.adopt(plan, held, inputs, workers)
        visits = Visits(inputs, plan, results.identity)
        bids_v2.clean(plan, inputs, workers)
        inputs = selection.merge_decisions(plan, inputs, results)
        selection.withdraw_removed(
            plan, inputs, results, lambda record, row: visits.of(row) == Visit.of(record.image)
        )
        lost = selection.withdraw_removed_of_former_people(plan, inputs, results, _filed_as)
        _settle_overlaps(plan, inputs, visits, workers)
        wanted = admit(plan, inputs, visits, held.sheet)
        filing.convert_and_file(plan, wanted, inputs, held, workers)
        withdraw_orphans(plan)

        listed = [(row, visits.of(row)) for row in inputs if not selection.is_unlisted(row)]
        current = {visit for _, visit in listed if isinstance(visit, Visit)}
        former = _withdraw_former_visits(plan, inputs, visits, current, lost)
        _withdraw_events(plan)
        links.plan_links(plan, inputs)
        removed = [each.id for each in results.removed if each.id]
        held.plan_copies_and_sheet(_visits_by_id(inputs, visits, removed), former)
        moves = _moves(plan, inputs, visits)
        subjects = dataset.describe(plan, visits.orders, moves, held.gradient_correction)
        subjects |= {visit.subject for visit in current}
        warn_of_former_names(plan, {e.subject for e in former if not e.session}, subjects)
        _complete_outcomes(plan, results.rows)


def _settle_overlaps(plan: Plan, rows: Sequence[Result], visits: Visits, workers: Workers) -> None:
    """Withdraw the pieces of a series that has come whole, and refuse a piece of a filed one."""
    found = {row.id for row in rows if not row.missing}
    new = [row for row in rows if row.id and not row.missing and row.id not in plan.by_id]
    unknown = [each for each in plan.by_image.values() if each.id not in found]
    in_visit = {visits.of(row) for row in new}
    # A record without an id may lie in the wrong visit, or be the same series mirrored.
    records = [each for each in unknown if not each.id or Visit.of(each.image) in in_visit]
    if all(each.id for each in records):
        in_visit = {Visit.of(each.image) for each in records}
        new = [row for row in new if visits.of(row) in in_visit]
    for record, row, more_voxels in overlaps(records, new, plan, workers):
        if record.image not in plan.by_image:
            continue
        if more_voxels < 0:
            plan.refuse(row, Refusal(Action.LEFT_OUT, f"It is only a part of {record.image}."))
        elif more_voxels or not record.id:
            plan.withdraw(record, row)
            for piece in (each for each in rows if each.id == record.id):
                plan.settle(piece, Action.LEFT_OUT, f"It is only a part of {row.path}.")


def _filed_as(record: Record) -> Visit:
    return Visit.of(record.image)


def _moves(plan: Plan, rows: Sequence[Result], visits: Visits) -> set[tuple[Visit, Visit | None]]:
    """Pair the visit that each scan was filed under with today's, or with None if unlisted."""
    filed = {each.id: Visit.of(each.image) for each in plan.ledger.records.values()}
    return {
        (filed[row.id], None if selection.is_unlisted(row) else visit)
        for row in rows
        # A copy that is marked bad may lie under the wrong person.
        if row.id in filed and row.good is not False and isinstance(visit := visits.of(row), Visit)
    }


def _withdraw_former_visits(
    plan: Plan, rows: Sequence[Result], visits: Visits, current: set[Visit], lost: Iterable[Record]
) -> set[Visit]:
    """Empty the folders of subjects and sessions that were renamed or left out, and return them.

    Their names must not stay, even for a scan from other results or a file of the user's.

    Args:
        current: The visits of the listed people.
        lost: The scans without a row that were withdrawn for such a reason.
    """
    filed = {each.id: Visit.of(each.image) for each in plan.ledger.records.values()}
    left = set(map(_filed_as, lost))
    for row in rows:
        if isinstance(visit := visits.of(row), Visit):
            left.add(visit)
            left |= {filed[row.id]} if row.id in filed else set()
    subjects = {visit.subject for visit in current}
    former = {
        visit if visit.subject in subjects else Visit(visit.subject, None)
        for visit in left - current
        if visit.session or visit.subject not in subjects
    }
    for record in list(plan.by_image.values()):
        if Visit.of(record.image).lies_in(former):
            plan.withdraw(record)
            plan.remarks[record.id] = selection.FORMER_NAME
    for visit in former:
        plan.withdraw_files(*plan.ledger.files_under("/".join(visit.parts)))
    return former


def _withdraw_events(plan: Plan) -> None:
    """Withdraw what a person added to a withdrawn run, lest it pass for that of the next one."""
    for old in chain.from_iterable(plan.withdrawn.values()):
        prefix, is_run, _ = old.image.partition(f"_bold{IMAGE_ENDING}")
        now = plan.by_image.get(old.image)
        for ending in _ADDED_TO_RUNS if is_run and not (now and now.id == old.id) else ():
            plan.withdraw_files(*plan.ledger.files_under("", f"{prefix}_{ending}"))


def _visits_by_id(
    rows: Sequence[Result], visits: Visits, removed: Iterable[str]
) -> dict[str, Visit | None]:
    """Give the visit of each scan that these results know, or None if no trace of it may stay."""
    found: dict[str, Visit | None] = dict.fromkeys([*removed, *(row.id for row in rows if row.id)])
    for row in rows:
        may_stay = not (selection.is_rejected(row) or selection.is_unlisted(row))
        if row.id and may_stay and isinstance(visit := visits.of(row), Visit):
            found[row.id] = found[row.id] or visit
    return found


def _complete_outcomes(plan: Plan, rows: Sequence[Result]) -> None:
    """Give every row an outcome, in the rows' order."""
    settled, plan.outcomes = plan.outcomes, {}
    for row in rows:
        outcome = settled.get(row.number)
        if outcome is None:
            outcome = outcome_of(row, Action.LEFT_OUT, "It lies in this data set already.")
        elif outcome.action in (Action.FILED, Action.PRESENT) and row.id not in plan.by_id:
            outcome = outcome_of(row, Action.LEFT_OUT, filing.NO_PARTNER)
        plan.outcomes[row.number] = outcome
