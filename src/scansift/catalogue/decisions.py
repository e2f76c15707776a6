"""What people have decided of each scan's class and quality, and how to take it back."""

from collections.abc import Mapping

from scansift.catalogue.copies import copies_of, mark_copies, twins
from scansift.catalogue.database import Database
from scansift.errors import ScansiftError


def decide(db: Database, labels: Mapping[int, str | None], good: Mapping[int, bool | None]) -> None:
    """Record decisions on rows as one step. None takes a decision away."""
    with db.transaction():
        step = 1 + max(_last_step(db, undone=False), _last_step(db, undone=True))
        ids = {number: _id_of(db, number) for number in {*labels, *good}}
        for number, label in labels.items():
            for scan_id in twins(db, ids[number]):
                _change(db, step, scan_id, "label", label)
        _mark_quality(db, step, good, ids)
        mark_copies(db, {ids[number] for number in good})


def undo(db: Database) -> bool:
    """Take back the last step that still stands, and say whether there was one."""
    with db.transaction():
        step = _last_step(db, undone=False)
        standing = "WHERE undone = 0 AND step = ?"
        changes = db.run(f"SELECT target, field, before FROM history {standing}", [step])
        for target, field, before in reversed(changes):
            _set(db, target, field, before)
        db.run(f"UPDATE history SET undone = 1 {standing}", [step])
        rows = [target for target, field, _ in changes if field == "dropped"]
        ids = (db.value("SELECT id FROM rows WHERE number = ?", [number]) for number in rows)
        mark_copies(db, filter(None, ids))
    return bool(changes)


def _mark_quality(
    db: Database, step: int, good: Mapping[int, bool | None], ids: Mapping[int, str]
) -> None:
    """A bad mark on a spare copy, or on one under the wrong person, rejects that copy alone."""
    for group in {tuple(twins(db, ids[number])) for number in good}:
        copies = copies_of(db, group)
        marked = {each: good[each.number] for each in copies if each.number in good}
        others_stay = any(not each.dropped and marked.get(each) is not False for each in copies)
        verdicts = set()
        for each, mark in marked.items():
            spare = others_stay and bool(each.duplicate_of or each.copy_doubt)
            _change(db, step, each.number, "dropped", mark is False and spare)
            if mark or not (spare if mark is False else each.dropped):
                verdicts.add(mark)
        for scan_id in group if verdicts else ():
            _change(db, step, scan_id, "good", min(verdicts - {None}, default=None))  # type: ignore[type-var]


def _change(db: Database, step: int, target: str | int, field: str, after: object) -> None:
    table, key = _home(field)
    before = db.value(f"SELECT {field} FROM {table} WHERE {key} = ?", [target])
    if before != after:
        _set(db, target, field, after)
        db.run(
            "INSERT INTO history (step, target, field, before, after) VALUES (?, ?, ?, ?, ?)",
            [step, target, field, before, after],
        )


def _set(db: Database, target: str | int, field: str, value: object) -> None:
    table, key = _home(field)
    db.run(f"UPDATE {table} SET {field} = ? WHERE {key} = ?", [value, target])


def _home(field: str) -> tuple[str, str]:
    return ("rows", "number") if field == "dropped" else ("scans", "id")


def _last_step(db: Database, *, undone: bool) -> int:
    return int(db.value("SELECT max(step) FROM history WHERE undone = ?", [undone]) or 0)


def _id_of(db: Database, number: int) -> str:
    scan_id: str | None = db.value("SELECT id FROM rows WHERE number = ?", [number])
    if scan_id is None:
        raise ScansiftError(
            f"Row {number} is no scan that could be read, or has been replaced since it was shown."
        )
    return scan_id
