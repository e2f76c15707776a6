"""One export: make a folder hold the best scans of a catalogue, and say why each was picked."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from scansift.catalogue import Catalogue
from scansift.errors import ScansiftError
from scansift.export import selection
from scansift.export.convert import Converted, Order
from scansift.export.ledger import Ledger, Record, hashed
from scansift.export.named.picks import Picks, VisitKey, visit_of
from scansift.export.named.table import TABLE, write_table
from scansift.export.named.template import Template
from scansift.export.outcome import (
    Action,
    Exported,
    Refusal,
    after_withdrawal,
    outcome_of,
    sentences,
)
from scansift.export.sources import convert_all
from scansift.outputs.check import Cell
from scansift.outputs.protocol import Protocol
from scansift.records import Result
from scansift.runner import Progress, Runner

_SHELF = ".scansift"


def export_with(
    runner: Runner,
    catalogue: Catalogue,
    out: Path,
    template: Template,
    protocol: Protocol | None = None,
    *,
    progress: Progress | None = None,
) -> list[Exported]:
    """Do what `scansift.export_best` does, on workers that may be warm."""
    if (out / TABLE).exists() and not (out / _SHELF).is_dir():
        raise ScansiftError(f"{out / TABLE} exists, and is not ours to replace. Move it away.")
    with Ledger(out, shelf=_SHELF, aside=f"{_SHELF}/withdrawn") as ledger:

        def is_written(path: str) -> bool:
            return path in ledger.by_image or path.startswith(f"{_SHELF}/")

        rows = selection.inputs_among(selection.light_rows(catalogue), out, is_written)
        run = _Run(ledger, rows, Picks(rows, template, protocol), whole_visits=bool(protocol))
        run.withdraw_departed(catalogue)
        outcomes = run.file_all(catalogue, runner, template.ending, progress)
        named = {row.id for row in rows if row.assignment and row.assignment.given_subject}
        write_table(ledger, outcomes, named)
        selection.remember_output(catalogue, out, rows)
        return outcomes


class _Run:
    def __init__(
        self, ledger: Ledger, rows: Sequence[Result], picks: Picks, *, whole_visits: bool
    ) -> None:
        self._ledger = ledger
        self._rows = {row.id: row for row in reversed(rows)}
        self._picks = picks
        self._whole_visits = whole_visits
        self._answers: dict[str | None, Converted | Refusal] = {}
        self._moved: dict[str | None, str] = {}

    def withdraw_departed(self, catalogue: Catalogue) -> None:
        def same_visit(record: Record, row: Result) -> bool:
            return record.family == hashed(visit_of(row.assignment))

        rows = [row for visit in self._picks.rows.values() for row in visit]
        for record, row in selection.departed(self._ledger, catalogue, rows, same_visit):
            moved = self._ledger.withdraw(record)
            self._moved |= {row.id: moved} if row else {}

    def file_all(
        self, catalogue: Catalogue, runner: Runner, ending: str, progress: Progress | None
    ) -> list[Exported]:
        """Give an outcome for each visit and class, and for each other scan that was withdrawn."""
        visits = self._picks.cells
        done: dict[VisitKey, list[Exported]] = {}
        # A visit whose best scan is held comes round again, for its next best.
        while due := {visit: self._due(visit) for visit in visits if visit not in done}:
            orders = [Order(row, self._ledger.stage(ending)) for own in due.values() for row in own]
            answers = convert_all(orders, catalogue, runner)
            for visit, rows in due.items():
                self._answers |= {row.id: next(answers) for row in rows}
                if not self._picks.pass_over(visit, self._held_in(visit).keys()):
                    lacking = self._lacking(visit)
                    done[visit] = [self._file(cell, lacking) for cell in visits[visit]]
                if progress:
                    progress("Exporting visits", len(done), len(visits))
        outcomes = [each for visit in visits for each in done[visit]]
        self._withdraw_unpicked({each.id for each in outcomes if each.destination})
        outcomes = [after_withdrawal(each, self._moved.pop(each.id, None)) for each in outcomes]
        return outcomes + [_withdrawn(self._rows[key], moved) for key, moved in self._moved.items()]

    def _refusal(self, row: Result) -> Refusal | None:
        answer = self._answers.get(row.id)
        if not isinstance(answer, Refusal):
            return selection.objection(row)
        # A source that has gone since takes nothing from the copy that was proved against it.
        return None if answer.action is Action.ERROR and self._filed(row) else answer

    def _filed(self, row: Result) -> Record | None:
        record = self._ledger.by_image.get(self._picks.name(row))
        return record if record and record.id == row.id else None

    def _held_in(self, visit: VisitKey) -> dict[str | None, Refusal]:
        answers = ((row.id, self._answers.get(row.id)) for row in self._picks.rows[visit])
        refusals = ((key, each) for key, each in answers if isinstance(each, Refusal))
        return {key: each for key, each in refusals if each.action is not Action.ERROR}

    def _lacking(self, visit: VisitKey) -> list[str]:
        cells = self._picks.cells[visit] if self._whole_visits else []
        return [cell.label for cell in cells if not cell.best or self._refusal(cell.best)]

    def _due(self, visit: VisitKey) -> list[Result]:
        if any(cell.best is None for cell in self._picks.cells[visit]) and self._whole_visits:
            return []
        best = (cell.best for cell in self._picks.cells[visit] if cell.best)
        return [
            row
            for row in best
            if row.id not in self._answers
            and not selection.is_current(self._filed(row), selection.record_for(row))
        ]

    def _file(self, cell: Cell, lacking: list[str]) -> Exported:
        if cell.best is None:
            scan_id = next((row.id for row in cell.scans if row.path == cell.path), None)
            assignment = (cell.site, cell.subject, cell.session)
            return Exported(
                cell.path, Action.LEFT_OUT, cell.label, None, cell.reason, scan_id, *assignment
            )
        held = self._held_in(visit_of(cell.assignment)).items()
        better = (each.reason for key, each in held if self._rows[key].label == cell.label)
        why = sentences(cell.reason, *(f"A better one is held: {each}" for each in better))
        try:
            if refusal := self._refusal(cell.best):
                raise refusal
            if lacking:
                raise Refusal(Action.LEFT_OUT, f"Its visit lacks {', '.join(lacking)}.")
            return self._put(cell.best, why)
        except Refusal as refusal:
            return outcome_of(cell.best, refusal.action, refusal.reason)

    def _put(self, row: Result, why: str | None) -> Exported:
        name, converted = self._picks.name(row), self._answers.get(row.id)
        if not isinstance(converted, Converted):
            return outcome_of(row, Action.PRESENT, why, name)
        gradients = (
            converted.gradients.texts() if converted.gradients and row.label == "DWI" else {}
        )
        stem = name.removesuffix(".gz").removesuffix(".nii")
        texts = {stem + ending: text for ending, text in gradients.items()}
        record = replace(
            selection.record_for(row),
            files=(name, *texts),
            family=hashed(visit_of(row.assignment)),
            digest=converted.digest,
            tables=hashed(gradients, converted.sidecar.get("RepetitionTime")),
        )
        filed = self._filed(row)
        if filed and (filed.digest, filed.tables) == (record.digest, record.tables):
            self._ledger.keep(record)
            converted.image.unlink()
            return outcome_of(row, Action.PRESENT, why, name)
        self._make_way(record)
        self._ledger.put(record, converted.image, texts)
        lack = "No gradients that fit it were found." if row.label == "DWI" and not texts else None
        reason = sentences(why, *converted.notes, *converted.doubted.values(), lack)
        return outcome_of(row, Action.FILED, reason, name)

    def _make_way(self, record: Record) -> None:
        """Withdraw the scan that has its name, and its own copy under another."""
        other = self._ledger.by_image.get(record.image)
        if other and other.id not in self._rows:
            reason = f"{record.image} is another scan, from other results. Move it away."
            raise Refusal(Action.HELD, reason)
        for old in {other, self._ledger.by_id.get(record.id)}:
            self._moved |= {old.id: self._ledger.withdraw(old)} if old else {}

    def _withdraw_unpicked(self, picked: set[str | None]) -> None:
        """A sound scan stays if only an earlier call asked for its class."""
        for record in list(self._ledger.by_id.values()):
            if (row := self._rows.get(record.id)) is None or row.id in picked:
                continue
            asked = {cell.label for cell in self._picks.cells.get(visit_of(row.assignment), ())}
            is_asked = not self._whole_visits or record.label in asked
            if is_asked or row.label != record.label or selection.objection(row):
                self._moved[record.id] = self._ledger.withdraw(record)


def _withdrawn(row: Result, moved: str) -> Exported:
    reason = "It is marked bad." if row.good is False else "It is no longer the one to use."
    return outcome_of(row, Action.WITHDRAWN, sentences(reason, moved))
