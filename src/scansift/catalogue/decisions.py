"""What people have decided of each scan's class and quality, and how to take it back."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from scansift.catalogue.copies import copies_of, mark_copies, twins
from scansift.catalogue.database import Database
from scansift.errors import ScansiftError

Target = int | str
"""A row's number, or the id of a scan that may have no row."""


def decide(
    db: Database,
    labels: Iterable[tuple[Target, str | None]],
    good: Iterable[tuple[Target, bool | None]],
) -> None:
    """Record decisions as one step. None takes a decision away."""
    with db.transaction():
        step = 1 + max(_last_step(db, undone=False), _last_step(db, undone=True))
        for target, label in labels:
            for scan_id in twins(db, _id_of(db, target)):
                _change(db, step, scan_id, "label", label)
        marks: dict[tuple[str, ...], dict[Target, bool | None]] = defaultdict(dict)
        for target, mark in good:
            marks[tuple(twins(db, _id_of(db, target)))][target] = mark
        for group, marked in marks.items():
            _mark_quality(db, step, group, marked)
        mark_copies(db, [group[0] for group in marks])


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
    db: Database, step: int, group: Sequence[str], marked: Mapping[Target, bool | None]
) -> None:
    """A bad mark on a spare copy, or on one under the wrong person, rejects that copy alone."""
    copies = {each.number: each for each in copies_of(db, group)}
    others_stay = any(not each.dropped and marked.get(n) is not False for n, each in copies.items())
    verdicts = set()
    for target, mark in marked.items():
        if isinstance(target, int):
            copy = copies[target]
            drop = mark is False and others_stay and bool(copy.duplicate_of or copy.copy_doubt)
            _change(db, step, target, "dropped", drop)
            if drop or (copy.dropped and mark is None):
                continue
        verdicts.add(mark)
    for scan_id in group if verdicts else ():
        worst = next(each for each in (False, True, None) if each in verdicts)
        _change(db, step, scan_id, "good", worst)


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


def _id_of(db: Database, target: Target) -> str:
    if isinstance(target, str):
        return target
    scan_id: str | None = db.value("SELECT id FROM rows WHERE number = ?", [target])
    if scan_id is None:
        raise ScansiftError(
            f"Row {target} is no scan that could be read, or has been replaced since it was shown."
        )
    return scan_id
