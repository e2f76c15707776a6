"""List the decisions that were not applied, because the results had changed meanwhile."""

import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import xxhash

from scansift.atomic import atomic_write
from scansift.catalogue.decisions import Decision, Value
from scansift.catalogue.store import Catalogue
from scansift.records import Result
from scansift.tables.cells import csv_table
from scansift.tables.labels import UNDECIDED

FOLDER = "conflicts"

_COLUMNS = ("path", "label", "good", "reviewed", "conflict", "id", "seen")
_MOST_PRINTED = 20

_log = logging.getLogger(__name__)


class Conflict(NamedTuple):
    """A decision in a table that was not applied.

    Attributes:
        line: The row of the table.
        is_replaced: Whether it was made on an earlier scan at that path. If not, somebody has
            decided otherwise since.
    """

    line: int
    decision: Decision
    is_replaced: bool = False


def report_conflicts(catalogue: Catalogue, table: str, conflicts: Sequence[Conflict]) -> None:
    """Warn of each conflict, and write them as a table that applies them after all if taken in."""
    lines: list[dict[str, str | None]] = []
    for conflict, row in _with_rows(catalogue, sorted(conflicts, key=lambda each: each.line)):
        field, value = conflict.decision.field, _spelled(conflict.decision.value)
        cause = _cause(conflict, row)
        if len(lines) < _MOST_PRINTED:
            _log.warning(
                "Conflict: %s, row %s sets %s to %s for %s. Not applied: %s",
                *(table, conflict.line, field, value, row.path, cause),
            )
        lines.append(
            {"path": row.path, field: value, "conflict": cause, "id": row.id, "seen": row.seen}
        )
    if lines and catalogue.folder and not catalogue.is_read_only:
        content = _as_csv(lines)
        file = catalogue.folder / FOLDER / f"{xxhash.xxh32_hexdigest(content)}.csv"
        if not file.exists():
            with atomic_write(file) as temporary:
                temporary.write_bytes(content)
        _log.warning(
            "Conflicts: %s, listed in %s. To apply those that you still want, delete the other "
            "rows and run: scansift review %s --labels %s",
            *(len(lines), file, catalogue.folder, file),
        )


def _with_rows(
    catalogue: Catalogue, conflicts: Sequence[Conflict]
) -> Iterator[tuple[Conflict, Result]]:
    select = "SELECT number FROM rows WHERE id = ? ORDER BY counts DESC, rejected, number"
    for each in conflicts:
        number = each.decision.number or catalogue.db.value(select, [each.decision.id])
        for row in catalogue.numbered([number]):
            yield each, row


def _cause(conflict: Conflict, row: Result) -> str:
    if conflict.is_replaced:
        return "the row was written of an earlier scan, before this one came."
    now = row.good if conflict.decision.field == "good" else row.label if row.reviewed else None
    return f"it has been set to {_spelled(now)}, and the row may be older than that."


def _spelled(value: Value) -> str:
    return value if isinstance(value, str) else {True: "yes", False: "no", None: UNDECIDED}[value]


def _as_csv(lines: Sequence[dict[str, str | None]]) -> bytes:
    """A scan has one line, though its class and its quality may both be in conflict."""
    merged: dict[tuple[str | None, ...], dict[str, str | None]] = {}
    for line in lines:
        own = merged.setdefault((line["path"], line["id"]), {})
        own |= line | ({"reviewed": "true"} if "label" in line else {})
    return csv_table(_COLUMNS, (map(e.get, _COLUMNS) for e in merged.values())).encode("utf-8-sig")
