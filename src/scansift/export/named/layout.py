"""Plan a folder of the best scans, with a table that says why each was picked."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from scansift.errors import ScansiftError
from scansift.export import selection
from scansift.export.convert import Converted, Order
from scansift.export.ledger import History, Record, hashed, read_history
from scansift.export.named.grids import grid_numbers
from scansift.export.named.picks import Picks, visit_of
from scansift.export.named.shares import Split
from scansift.export.named.split import split_picks
from scansift.export.named.template import Template
from scansift.export.outcome import Action, Exported, Refusal, csv_bytes, outcome_of, sentences
from scansift.export.plan import Plan
from scansift.export.snapshot import Snapshot
from scansift.export.user_files import warn_of_former_names
from scansift.export.workers import Workers
from scansift.migrations import exports_v2
from scansift.outputs.check import Cell
from scansift.outputs.protocol import Protocol
from scansift.records import Result

TABLE = "export.csv"

_COLUMNS = (
    *("site", "subject", "session", "label", "action", "destination", "reason", "id"),
    *("split", "visit_order", "grid", "face"),
)
# A refusal's own reason may name a file, so the table has one of these in its place.
_SUMMARIES = {
    Action.ERROR: "It could not be read.",
    Action.HELD: "It cannot be written as it is.",
    Action.LEFT_OUT: "It cannot be written as NIfTI.",
}

_Answers = Mapping[str | None, Converted | Refusal]
"""What came of converting some scans, by id."""
_Planned = tuple[Exported, str | None]
"""A cell's outcome, and a reason for it that holds no path."""


@dataclass(frozen=True)
class NamedLayout:
    """The best scan of each class and visit, under names from a template.

    Attributes:
        required: If there are any, only these classes, and only the visits that have them all.
    """

    template: Template
    required: Sequence[str] = ()
    no_faces: bool = False
    split: Split | None = None
    state_dir: str = ".scansift"

    @classmethod
    def split_of(cls, out: Path) -> Split | None:
        """Return the split that a folder was exported with."""
        return read_history(out / cls.state_dir).split

    def require_fit(self, out: Path) -> None:
        """Refuse a folder that has someone else's `export.csv`, or another split."""
        if (earlier := self.split_of(out)) not in (None, self.split):
            raise ScansiftError(
                f"{out} was exported with {earlier}, and its scans must not move. Leave out those "
                "options, or export to a new folder."
            )
        if (out / TABLE).exists() and not (out / self.state_dir).is_dir():
            raise ScansiftError(f"{out / TABLE} exists, and is not ours to replace. Move it away.")

    def upgrade(self, stored: dict[str, Any], history: History) -> dict[str, Any]:
        """Turn a record of 0.2.0 into today's fields."""
        return exports_v2.upgrade_named_record(stored, history)

    def fill(self, plan: Plan, results: Snapshot, workers: Workers) -> None:
        """Plan an outcome for each visit and class, and for each other scan that is withdrawn."""
        catalogue, ledger = workers.catalogue, plan.ledger

        def is_written(path: str) -> bool:
            return path in ledger.records or path.startswith(f"{self.state_dir}/")

        rows = selection.inputs_among(results.rows, ledger.root, is_written)
        exports_v2.clean_named_folder(plan, rows, results)
        people = {record.person for record in plan.by_image.values()}
        rows = selection.merge_decisions(plan, rows, results)
        protocol = Protocol.remembered(catalogue)
        limits = protocol.limits if protocol else {}
        pick = partial(Picks, template=self.template, required=self.required, limits=limits)
        if self.split:
            rows, picks = split_picks(self.split, rows, pick, plan, results, catalogue.db)
        else:
            picks = pick(rows)
        by_id = {row.id: row for row in sorted(rows, key=_is_usable) if row.id}
        selection.withdraw_removed(
            plan, rows, results, lambda record, row: record.family == visit_of(row.assignment)
        )
        selection.withdraw_removed_of_former_people(plan, rows, results, _filed_as)
        _withdraw_former_people(plan, by_id)
        visits = _VisitPlanner(plan, picks, by_id, whole_visits=bool(self.required))
        table = visits.plan_all(workers, self.template.ending)
        visits.withdraw_unpicked({each.destination for each in table})
        _plan_table(plan, table)
        plan.warnings += _grid_warnings(table)
        warn_of_former_names(plan, _former_names(plan, rows, people))


@dataclass(frozen=True)
class _VisitPlanner:
    """Plans the files of one visit after another.

    Attributes:
        rows: By id. Of a scan's copies, a usable one.
    """

    plan: Plan
    picks: Picks
    rows: Mapping[str, Result]
    whole_visits: bool

    def plan_all(self, workers: Workers, ending: str) -> list[Exported]:
        """Plan every visit, and return the rows of the table, which can be handed over."""
        visits = self.picks.cells
        answers: dict[str, dict[str | None, Converted | Refusal]] = defaultdict(dict)
        done: dict[str, list[_Planned]] = {}
        # A visit whose best scan is held comes round again, for its next best.
        while due := {e: self._due(e, answers[e]) for e in visits if e not in done}:
            rows = (row for own in due.values() for row in own)
            converted = workers.convert([Order(r, self.plan.staging_path(ending)) for r in rows])
            for visit, own in due.items():
                answers[visit] |= {row.id: next(converted) for row in own}
                if not self.picks.pass_over(visit, _held(answers[visit])):
                    done[visit] = self._plan_visit(visits[visit], answers.pop(visit))
                workers.progress("Exporting visits", len(done), len(visits))
        table = []
        for visit in visits:
            self.plan.outcomes |= {(visit, each.label): each for each, _ in done[visit]}
            if not all(map(selection.is_unlisted, self.picks.rows[visit])):
                table += [
                    replace(each, reason=summary, id=each.id if each.destination else None)
                    for each, summary in done[visit]
                ]
        return table

    def withdraw_unpicked(self, picked: set[str | None]) -> None:
        """Withdraw what is no longer the best. A class that was asked for earlier stays."""
        for record in list(self.plan.by_image.values()):
            if (row := self.rows.get(record.id)) is None or record.image in picked:
                continue
            visit = visit_of(row.assignment)
            asked = {cell.label for cell in self.picks.cells.get(visit, ())}
            is_same = (row.label, visit) == (record.label, record.family) and _is_usable(row)
            if not is_same or not self.whole_visits or record.label in asked:
                self.plan.withdraw(record)
        told = {each.id for each in self.plan.outcomes.values()}
        for row in (self.rows[key] for key in self.plan.withdrawn if key in self.rows):
            if row.id not in told:
                refusal = selection.refusal_of(row)
                reason = refusal.reason if refusal else "It is no longer the one to use."
                self.plan.settle(row, Action.WITHDRAWN, reason)

    def _filed(self, row: Result) -> Record | None:
        record = self.plan.by_image.get(self.picks.name(row))
        return record if record and record.id == row.id else None

    def _due(self, visit: str, answers: _Answers) -> list[Result]:
        """List the picked scans of a visit that must be converted."""
        return [
            row
            for row in self.picks.best(visit)
            if row.id not in answers
            and not selection.is_current(self._filed(row), selection.record_for(row, row.label))
        ]

    def _refusal(self, row: Result, answers: _Answers) -> Refusal | None:
        answer = answers.get(row.id)
        if not isinstance(answer, Refusal):
            return None
        # A source that has gone since takes nothing from the copy that was proved against it.
        return None if answer.action is Action.ERROR and self._filed(row) else answer

    def _plan_visit(self, cells: list[Cell], answers: _Answers) -> list[_Planned]:
        """Plan each cell of a visit, and delete the conversions that are not needed."""
        failed = (
            each.label for each in cells if not each.best or self._refusal(each.best, answers)
        )
        lacking = ", ".join(failed) if self.whole_visits else ""
        planned = [self._plan_cell(cell, answers, lacking) for cell in cells]
        filed = {outcome.id for outcome, _ in planned if outcome.action is Action.FILED}
        for scan_id, answer in answers.items():
            if isinstance(answer, Converted) and scan_id not in filed:
                answer.image.unlink(missing_ok=True)
        pairs = zip(cells, planned, strict=True)
        kept = [cell.best for cell, (each, _) in pairs if cell.best and each.destination]
        grids, order = grid_numbers(kept), cells[0].assignment.order
        return [
            (replace(each, visit_order=order, grid=grids.get(each.id), split=self._part(each)), why)
            for each, why in planned
        ]

    def _part(self, outcome: Exported) -> str | None:
        return self.picks.parts.get(outcome.id or "") if outcome.destination else None

    def _plan_cell(self, cell: Cell, answers: _Answers, lacking: str) -> _Planned:
        if (row := cell.best) is None:
            scan = next((row for row in cell.scans if row.path == cell.path), None)
            scan_id = scan.id if scan else None
            names = (cell.site, cell.subject, cell.session)
            refusal = selection.refusal_of(scan) if scan else None
            action = refusal.action if refusal else Action.LEFT_OUT
            reason = refusal.reason if refusal and action is Action.HELD else cell.reason
            outcome = Exported(cell.path, action, cell.label, None, reason, scan_id, *names)
            return outcome, cell.reason
        try:
            if refusal := self._refusal(row, answers):
                raise refusal
            if lacking:
                reason = f"Its visit lacks {lacking}."
                return outcome_of(row, Action.LEFT_OUT, reason), reason
            action, notes = self._plan_scan(row, answers.get(row.id))
        except Refusal as refusal:
            return outcome_of(row, refusal.action, refusal.reason), _SUMMARIES[refusal.action]
        held = _held(answers).items()
        better = [each.reason for key, each in held if self.rows[key or ""].label == cell.label]
        name = self.picks.name(row)
        is_bare = row.label == "DWI" and len(self.plan.by_image[name].files) == 1
        why = sentences(cell.reason, "No gradients that fit it were found." if is_bare else None)
        full = sentences(why, *(f"A better one is held: {each}" for each in better), *notes)
        summary = sentences(why, "A better one is held." if better else None)
        return outcome_of(row, action, full, name), summary

    def _plan_scan(
        self, row: Result, converted: Converted | Refusal | None
    ) -> tuple[Action, list[str]]:
        """Keep or add a picked scan, and return which it was, and the notes on its conversion."""
        name, filed = self.picks.name(row), self._filed(row)
        started = selection.record_for(row, row.label)
        visit = {"person": started.person, "family": visit_of(row.assignment)}
        visit["part"] = self.picks.parts.get(started.id)
        if not isinstance(converted, Converted):
            assert filed is not None
            self.plan.keep(msgspec.structs.replace(filed, label=started.label, **visit))
            return Action.PRESENT, []
        gradients = converted.gradients if row.label == "DWI" else None
        by_ending = gradients.texts() if gradients else {}
        stem = name.removesuffix(".gz").removesuffix(".nii")
        texts = {stem + ending: text for ending, text in by_ending.items()}
        tables = hashed(by_ending, converted.sidecar.get("RepetitionTime"))
        record = msgspec.structs.replace(
            started, files=(name, *texts), digest=converted.digest, tables=tables, **visit
        )
        if filed and (filed.digest, filed.tables) == (record.digest, record.tables):
            self.plan.keep(record)
            return Action.PRESENT, []
        other = self.plan.by_image.get(name)
        if other and other.id not in self.rows:
            raise Refusal(Action.HELD, f"{name} is another scan, from other results. Move it away.")
        own = self.plan.by_id.get(record.id)  # under another template, or as another visit's
        for old in filter(None, {other, own if own and own.family == record.family else None}):
            self.plan.withdraw(old)
        self.plan.add(record, converted.image, texts)
        return Action.FILED, [*converted.notes, *converted.doubted.values()]


def _is_usable(row: Result) -> bool:
    return selection.refusal_of(row) is None


def _held(answers: _Answers) -> dict[str | None, Refusal]:
    refusals = ((key, each) for key, each in answers.items() if isinstance(each, Refusal))
    return {key: each for key, each in refusals if each.action is not Action.ERROR}


def _filed_as(record: Record) -> tuple[str, str | None]:
    return record.person or "", record.family.rpartition("/")[2]


def _former_names(plan: Plan, rows: Sequence[Result], people: set[str | None]) -> set[str]:
    """Return the names of the people who leave the folder, also as its paths spell them."""
    listed = (row.assignment for row in rows if not selection.is_unlisted(row))
    current = {each.person for each in listed if each} | {e.person for e in plan.by_image.values()}
    former = set(filter(None, people - current))
    parts = (part for image in plan.ledger.records if former for part in image.split("/"))
    return former | {part for part in parts if selection.letters(part) in former}


def _withdraw_former_people(plan: Plan, rows: Mapping[str, Result]) -> None:
    """Withdraw the scans without a row whose person the user has renamed or left out."""
    people = [(row, row.assignment) for row in rows.values() if row.assignment]
    former = {each.person for row, each in people if selection.is_unlisted(row)}
    for row, assignment in people:
        if assignment.given_subject and (record := plan.by_id.get(row.id or "")):
            former.add(record.person or "")
    former -= {each.person for row, each in people if not selection.is_unlisted(row)}
    for record in list(plan.by_image.values()):
        if record.id not in rows and record.person in former:
            plan.withdraw(record)
            plan.remarks[record.id] = selection.FORMER_NAME


def _grid_warnings(table: Sequence[Exported]) -> list[str]:
    count = len({(e.site, e.subject, e.session) for e in table if (e.grid or 0) > 1})
    warning = (
        f"Visits whose scans lie on different grids: {count:,}. That matters only where they "
        "are compared voxel by voxel. The column `grid` says which scans share one."
    )
    return [warning] if count else []


def _plan_table(plan: Plan, table: list[Exported]) -> None:
    """List this export's cells, and what else the folder holds. An edited table is withdrawn.

    It describes the folder and not the run, so a scan that is there is always `filed`.
    """
    table = [replace(each, action=Action.FILED) if each.destination else each for each in table]
    listed = {each.destination for each in table}
    earlier = [
        replace(
            Exported(None, Action.FILED, each.label, image, "An earlier export wrote it.", each.id),
            split=each.part,
            face=each.face,
        )
        for image, each in plan.by_image.items()
        if image not in listed
    ]
    content = csv_bytes([*table, *earlier], _COLUMNS)
    if hashed(plan.read(TABLE)) != plan.history.table:
        plan.withdraw_files(TABLE)
    plan.write(TABLE, content)
    plan.history.table = hashed(content)
