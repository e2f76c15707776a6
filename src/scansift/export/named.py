"""Hand over the best scan of each class and visit, under names that the user chooses."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path

from msgspec.structs import replace

from scansift.catalogue import Catalogue
from scansift.errors import ScansiftError
from scansift.export import selection
from scansift.export.convert import Converted, Order, convert_all
from scansift.export.ledger import Ledger, Record, hashed
from scansift.export.outcome import (
    Action,
    Exported,
    Refusal,
    after_withdrawal,
    outcome_of,
    sentences,
)
from scansift.export.template import Template
from scansift.outputs.check import Cell, best_scans, check_visits
from scansift.outputs.protocol import Protocol
from scansift.records import Result
from scansift.runner import Progress, Runner
from scansift.tables.cells import escape_cell

TABLE = "export.csv"

_SHELF = ".scansift"
_UNREAD = "It could not be read."
_COLUMNS = ("site", "subject", "session", "label", "action", "destination", "reason", "id", "path")

_Visit = tuple[str, str | None]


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
        raise ScansiftError(
            f"{out / TABLE} exists, and is not ours to replace. Give another folder."
        )
    with Ledger(out, shelf=_SHELF, aside=f"{_SHELF}/withdrawn") as ledger:
        rows = selection.outside_of(out, selection.light_rows(catalogue))
        export = _Export(ledger, rows, template, protocol)
        export.withdraw_departed(catalogue)
        total = len(export.waiting)
        while export.waiting:
            for _ in export.round(catalogue, runner):
                if progress:
                    progress("Exporting visits", total - len(export.waiting), total)
        outcomes = export.outcomes()
        _write_table(
            ledger, outcomes, {row.id for row in rows if row.whose and row.whose.given_subject}
        )
        return outcomes


class _Export:
    def __init__(
        self, ledger: Ledger, rows: Sequence[Result], template: Template, protocol: Protocol | None
    ) -> None:
        self._ledger = ledger
        self._rows = rows
        self._template = template
        self._protocol = protocol
        self._by_visit: defaultdict[_Visit, list[Result]] = defaultdict(list)
        people = set()
        for row in rows:
            if row.whose:
                self._by_visit[row.whose.person, row.whose.session].append(row)
                people.add((row.whose.subject, row.whose.person))
        self._namesakes = Counter(subject for subject, _ in people)
        self._known = {row.id for row in rows}
        self._answers: dict[str | None, Converted | Refusal] = {}
        self._moved: dict[str | None, str] = {}
        self._done: dict[_Visit, list[Exported]] = {}
        cells = check_visits(rows, protocol) if protocol else best_scans(rows)
        visits = groupby(cells, key=lambda cell: (cell.whose.person, cell.whose.session))
        self._cells = {visit: list(own) for visit, own in visits}
        self._require_distinct_names()
        self.waiting = dict.fromkeys(self._cells)

    def withdraw_departed(self, catalogue: Catalogue) -> None:
        def same_visit(record: Record, row: Result) -> bool:
            return row.whose is not None and record.family == _visit_mark(row)

        for record, row in list(
            selection.departed(self._ledger, catalogue, self._rows, same_visit)
        ):
            moved = self._ledger.withdraw(record)
            if row:
                self._moved[row.id] = moved

    def round(self, catalogue: Catalogue, runner: Runner) -> Iterable[None]:
        """Export the waiting visits. One whose best scan is held waits for its next best."""
        due = {visit: self._due(visit) for visit in self.waiting}
        ending = self._template.ending
        orders = [Order(row, self._ledger.stage(ending)) for rows in due.values() for row in rows]
        answers = convert_all(orders, catalogue, runner)
        for visit, rows in due.items():
            self._answers |= {row.id: next(answers) for row in rows}
            if not self._pick_again(visit):
                self._done[visit] = self._file(visit)
                del self.waiting[visit]
            yield

    def outcomes(self) -> list[Exported]:
        """Give one for each visit and class, and one for each other scan that was withdrawn."""
        rows = {row.id: row for row in reversed(self._rows)}
        picked = {each.id for visit in self._done.values() for each in visit if each.destination}
        for record in list(self._ledger.by_id.values()):
            if (
                record.id in rows
                and record.id not in picked
                and not self._stays(record, rows[record.id])
            ):
                self._moved[record.id] = self._ledger.withdraw(record)
        outcomes = [
            after_withdrawal(each, self._moved.pop(each.id, None))
            for visit in self._cells
            for each in self._done[visit]
        ]
        for scan_id, moved in self._moved.items():
            objection = selection.objection(rows[scan_id])
            is_bad = objection and objection.action is Action.LEFT_OUT
            reason = "It is marked bad or flagged." if is_bad else "It is no longer the one to use."
            outcomes.append(outcome_of(rows[scan_id], Action.WITHDRAWN, sentences(reason, moved)))
        return outcomes

    def _pick_again(self, visit: _Visit) -> bool:
        """Put the next best in the place of each scan that is held, and say if there was one."""
        held = {
            row.id
            for row in self._by_visit[visit]
            if (refusal := self._refusal(row)) and refusal.action is not Action.ERROR
        }
        if not held:
            return False
        others = best_scans(row for row in self._by_visit[visit] if row.id not in held)
        seconds = {cell.label: cell for cell in others if cell.best}
        cells = self._cells[visit]
        self._cells[visit] = [
            seconds.get(cell.label, cell) if cell.best and cell.best.id in held else cell
            for cell in cells
        ]
        return self._cells[visit] != cells

    def _refusal(self, row: Result) -> Refusal | None:
        answer = self._answers.get(row.id)
        if not isinstance(answer, Refusal):
            return selection.objection(row)
        filed = self._ledger.by_id.get(row.id or "")
        # A source that has gone since takes nothing from the copy that was proved against it.
        stands = answer.action is Action.ERROR and filed and filed.image == self._name(row)
        return None if stands else answer

    def _lacking(self, visit: _Visit) -> list[str]:
        cells = self._cells[visit] if self._protocol else []
        return [cell.label for cell in cells if not cell.best or self._refusal(cell.best)]

    def _due(self, visit: _Visit) -> list[Result]:
        def is_filed(row: Result) -> bool:
            filed = self._ledger.by_id.get(row.id or "")
            is_named = filed is not None and filed.image == self._name(row)
            return bool(
                filed and is_named and selection.is_current(filed, selection.record_for(row))
            )

        best = (
            [] if self._lacking(visit) else [cell.best for cell in self._cells[visit] if cell.best]
        )
        return [row for row in best if row.id not in self._answers and not is_filed(row)]

    def _file(self, visit: _Visit) -> list[Exported]:
        lacking = self._lacking(visit)
        outcomes = []
        for cell in self._cells[visit]:
            try:
                if cell.best is None:
                    outcomes.append(_unfilled(cell))
                elif refusal := self._refusal(cell.best):
                    raise refusal
                elif lacking:
                    raise Refusal(Action.LEFT_OUT, f"Its visit lacks {', '.join(lacking)}.")
                else:
                    outcomes.append(self._put(cell.best, self._why(cell)))
            except Refusal as refusal:
                assert cell.best is not None
                outcomes.append(outcome_of(cell.best, refusal.action, refusal.reason))
        return outcomes

    def _why(self, cell: Cell) -> str | None:
        rivals = (
            row
            for row in self._by_visit[cell.whose.person, cell.session]
            if row.label == cell.label
        )
        answers = (self._answers.get(row.id) for row in rivals if row is not cell.best)
        held = (f"A better one is held: {e.reason}" for e in answers if isinstance(e, Refusal))
        return sentences(cell.reason, *held)

    def _put(self, row: Result, why: str | None) -> Exported:
        name, converted = self._name(row), self._answers.get(row.id)
        filed = self._ledger.by_id.get(row.id or "")
        if not isinstance(converted, Converted):
            return outcome_of(row, Action.PRESENT, why, name)
        stem = name.removesuffix(self._template.ending)
        texts = converted.gradients.texts() if converted.gradients and row.label == "DWI" else {}
        texts = {stem + ending: text for ending, text in texts.items()}
        record = replace(
            selection.record_for(row),
            files=(name, *texts),
            family=_visit_mark(row),
            digest=converted.digest,
            tables=hashed(list(texts.values()), converted.sidecar.get("RepetitionTime")),
        )
        if filed and (filed.files, filed.digest, filed.tables) == (
            record.files,
            record.digest,
            record.tables,
        ):
            self._ledger.keep(record)
            converted.image.unlink()
            return outcome_of(row, Action.PRESENT, why, name)
        for old in {filed, self._ledger.by_image.get(name)}:
            if old and old.id not in self._known:
                raise Refusal(
                    Action.HELD, f"{name} is another scan, from other results. Move it away."
                )
            if old:
                self._moved[old.id] = self._ledger.withdraw(old)
        self._ledger.put(record, converted.image, texts)
        reason = sentences(why, *converted.notes, *converted.doubted.values())
        return outcome_of(row, Action.FILED, reason, name)

    def _stays(self, record: Record, row: Result) -> bool:
        """Keep a sound scan of a class that an earlier call asked for, and this one does not."""
        asked = (
            {cell.label for cell in self._cells.get(_visit_of(row), ())}
            if self._protocol
            else {row.label}
        )
        return row.label == record.label and row.label not in asked and not selection.objection(row)

    def _name(self, row: Result) -> str:
        assert row.whose is not None
        whose = row.whose
        is_plain = self._namesakes[whose.subject] == 1 or (
            whose.site and "site" in self._template.fields
        )
        subject = whose.subject if is_plain else whose.person
        values = {"site": whose.site, "session": whose.session, "label": row.label}
        return self._template.path({**values, "subject": subject, "id": (row.id or "")[:12]})

    def _require_distinct_names(self) -> None:
        best = (cell.best for cells in self._cells.values() for cell in cells if cell.best)
        names = Counter(
            self._name(row).casefold() for row in best if not self._lacking(_visit_of(row))
        )
        for name, count in names.most_common(1):
            if count > 1:
                raise ScansiftError(
                    f"The name {self._template.text} would make {count} scans {name}. "
                    "Put {subject}, {session} and {label} in it."
                )


def _visit_of(row: Result) -> _Visit:
    return (row.whose.person, row.whose.session) if row.whose else ("", None)


def _visit_mark(row: Result) -> str:
    return hashed(*_visit_of(row))


def _unfilled(cell: Cell) -> Exported:
    scan_id = next((row.id for row in cell.scans if row.path == cell.path), None)
    whose = {"site": cell.site, "subject": cell.subject, "session": cell.session}
    return Exported(cell.path, Action.LEFT_OUT, cell.label, None, cell.reason, scan_id, **whose)


def _write_table(ledger: Ledger, outcomes: Sequence[Exported], named: set[str | None]) -> None:
    """A source's path could undo a pseudonym, so it is given only for people who go by name.

    Args:
        named: The ids of those people's scans.
    """
    listed = {each.destination for each in outcomes}
    earlier = [
        Exported(
            None, Action.PRESENT, each.label, each.image, "An earlier export wrote it.", each.id
        )
        for each in ledger.by_image.values()
        if each.image not in listed
    ]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_COLUMNS)
    for outcome in (*outcomes, *earlier):
        cells = {name: getattr(outcome, name) or "" for name in _COLUMNS}
        if outcome.id not in named:  # The cause of an error may name a file too.
            cells |= {"path": ""} | ({"reason": _UNREAD} if outcome.action is Action.ERROR else {})
        writer.writerow(map(escape_cell, cells.values()))
    content = text.getvalue().encode("utf-8-sig", "backslashreplace")
    table, last = ledger.root / TABLE, ledger.shelf / TABLE
    if table.exists() and not (last.exists() and table.read_bytes() == last.read_bytes()):
        ledger.set_aside(TABLE)  # It holds a person's edits.
    if not table.exists() or table.read_bytes() != content:
        ledger.write(f"{_SHELF}/{TABLE}", content)
        ledger.write(TABLE, content)
