"""The log of what people have decided of each scan's class and quality.

Every way of deciding ends here. A decision names the state that its maker saw, and is not applied
if somebody has decided otherwise since.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from scansift.catalogue.copies import copies_of, ids_of, mark_copies
from scansift.catalogue.database import Database
from scansift.catalogue.head_conflicts import heads_of, mark_heads
from scansift.catalogue.presence import current_row
from scansift.errors import ScansiftError

Field = Literal["label", "good"]
Value = str | bool | None

_LOGGED_AS = {
    "label": "('label')",
    "good": "('good', 'rejected')",
    "rejected": "('good', 'rejected')",
}
_OF_SCAN = (
    "id IN (SELECT other.id FROM scans JOIN scans AS other USING (copy_group) WHERE scans.id = ?)"
)
_KEEP_FORMER_GUESS = """
UPDATE scans SET former_guess = CASE WHEN label IS NOT NULL THEN
    coalesce(former_guess, (SELECT label FROM rows WHERE id = ?1 ORDER BY counts DESC)) END
WHERE id = ?1
"""


class Decision(NamedTuple):
    """A class or a mark of quality for one scan.

    Attributes:
        number: The row that its maker looked at, which matters where a scan has copies.
        value: None takes a decision back.
        seen: The last step that its maker knew of. None stands for all so far.
    """

    id: str
    number: int | None
    field: Field
    value: Value
    seen: int | None = None


class Outcome(NamedTuple):
    """What came of some decisions.

    Attributes:
        step: Names them for `undo`. None if they changed nothing.
        conflicts: Those that were not applied.
    """

    step: int | None
    conflicts: Sequence[Decision]


class Change(NamedTuple):
    """An entry of the log: a value that a scan, or one copy of it, was given."""

    step: int
    source: str
    value: Value


def decide(db: Database, decisions: Iterable[Decision], source: str) -> Outcome:
    """Record decisions as one step.

    A decision holds for the scan wherever it lies. Only a bad mark on a spare copy, or on a copy
    under the wrong person, stays with that copy.

    Args:
        source: Where they were made, such as a table's path.
    """
    with db.transaction():
        conflicts: list[Decision] = []
        due: list[Decision] = []
        for each in decisions:
            if each.value != current_value(db, each):
                is_stale = each.seen is not None and each.seen < last_change(db, each)
                (conflicts if is_stale else due).append(each)
        if not due:
            return Outcome(None, conflicts)
        step = db.add_step(source)
        marks: dict[str, dict[int | None, Value]] = defaultdict(dict)
        for each in due:
            if each.field == "label":
                _change_scan(db, step, each.id, "label", each.value)
            else:
                marks[min(ids_of(db, each.id))][each.number] = each.value
        for scan_id, marked in marks.items():
            _mark_quality(db, step, scan_id, marked)
        mark_copies(db, marks)
        mark_heads(db, heads_of(db, {each.id for each in due}))
        return Outcome(step, conflicts)


def undo(db: Database, step: int) -> None:
    """Take a step of decisions back.

    Raises:
        ScansiftError: It is undone already, or one of its scans has been decided on since.
    """
    with db.transaction():
        standing = "FROM decisions WHERE NOT undone AND step"
        select = f"SELECT id, number, field, before {standing} = ? AND id IS NOT NULL"
        changes = db.run(f"{select} ORDER BY rowid DESC", [step])
        if not changes:
            raise ScansiftError("That step has been undone already.")
        for scan_id, _, field, _ in changes:
            later = f"SELECT 1 {standing} > ? AND field IN {_LOGGED_AS[field]} AND {_OF_SCAN}"
            if db.value(later, [step, scan_id]):
                raise ScansiftError("One of its scans has been decided on elsewhere since.")
        undoing = db.add_step("undo")
        for scan_id, number, field, before in changes:
            if field == "rejected":
                _change_copy(db, undoing, current_row(db, number), bool(before))
            else:
                _change_scan(db, undoing, scan_id, field, before)
        db.run("UPDATE decisions SET undone = 1 WHERE step IN (?, ?)", [step, undoing])
        mark_copies(db, ids := {scan_id for scan_id, *_ in changes})
        mark_heads(db, heads_of(db, ids))


def share(db: Database, scan_id: str) -> None:
    """Give all formats of a scan the decisions on any of them. Bad outranks good."""
    for field, latest in (("label", "revision DESC"), ("good", "good")):
        values = db.column(
            f"SELECT {field} FROM scans WHERE {_OF_SCAN} ORDER BY {latest}", [scan_id]
        )
        if len(set(values)) > 1:
            value = next(each for each in values if each is not None)
            _change_scan(db, db.add_step("another format"), scan_id, field, value)


def current_value(db: Database, decision: Decision) -> Value:
    """Return what the results now say of the field that a decision would set."""
    value: Value = db.value(f"SELECT {decision.field} FROM scans WHERE id = ?", [decision.id])
    if decision.field == "label":
        return value
    if db.value("SELECT rejected FROM rows WHERE number = ?", [decision.number]):
        return False
    return None if value is None else bool(value)


def history(db: Database, scan_id: str, field: Field) -> list[Change]:
    """List the changes to one field of a scan, in any format or copy, the oldest first."""
    select = (
        "SELECT step, CAST(source AS TEXT),"
        " CASE field WHEN 'rejected' THEN nullif(NOT after, 1) ELSE after END"
        f" FROM decisions JOIN steps USING (step) WHERE field IN {_LOGGED_AS[field]} AND {_OF_SCAN}"
        " ORDER BY step, field != 'rejected'"
    )
    return list(map(Change._make, db.run(select, [scan_id])))


def last_change(db: Database, decision: Decision) -> int:
    """Return the step that last changed the field that a decision would set, or 0."""
    return max((each.step for each in history(db, decision.id, decision.field)), default=0)


def _mark_quality(
    db: Database, step: int, scan_id: str, marked: Mapping[int | None, Value]
) -> None:
    """A bad mark on a spare copy, or on one under the wrong person, rejects that copy alone."""
    copies = {each.number: each for each in copies_of(db, scan_id)}
    others_stay = any(not c.rejected and marked.get(n) is not False for n, c in copies.items())
    of_scan = set()
    for number, mark in marked.items():
        if copy := copies.get(number or 0):
            rejects = mark is False and others_stay and bool(copy.duplicate_of or copy.conflict)
            _change_copy(db, step, copy.number, rejects)
            if rejects or (copy.rejected and mark is None):
                continue
        of_scan.add(mark)
    if of_scan:
        worst = next(each for each in (False, True, None) if each in of_scan)
        _change_scan(db, step, scan_id, "good", worst)


def _change_scan(db: Database, step: int, scan_id: str, field: str, value: Value) -> None:
    differing = f"SELECT id, {field} FROM scans WHERE {_OF_SCAN} AND {field} IS NOT ?"
    for each, before in db.run(differing, [scan_id, value]):
        db.run(f"UPDATE scans SET {field} = ? WHERE id = ?", [value, each])
        db.run(_KEEP_FORMER_GUESS, [each])
        _log(db, step, each, None, field, before, value)


def _change_copy(db: Database, step: int, number: int, rejected: bool) -> None:
    update = "UPDATE rows SET rejected = ?1 WHERE number = ?2 AND rejected != ?1 RETURNING id"
    for scan_id in db.column(update, [rejected, number]):
        _log(db, step, scan_id, number, "rejected", not rejected, rejected)


def _log(db: Database, step: int, scan_id: str, number: int | None, *change: Value) -> None:
    db.run("INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?, 0)", [step, scan_id, number, *change])
    db.run(f"UPDATE scans SET revision = ? WHERE {_OF_SCAN}", [step, scan_id])
