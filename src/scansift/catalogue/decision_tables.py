"""Take decisions from a table: `results.csv`, a report's download, or one of the user's own."""

import hashlib
import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import xxhash

from scansift.atomic import atomic_write
from scansift.catalogue import decisions
from scansift.catalogue.conflicts import Conflict, report_conflicts
from scansift.catalogue.database import now_us
from scansift.catalogue.decisions import Decision, Field, Value
from scansift.catalogue.store import Catalogue
from scansift.catalogue.table_targets import Target, Targets
from scansift.classes import CLASSES
from scansift.errors import ScansiftError
from scansift.records import UNKNOWN, Status
from scansift.tables.cells import Table
from scansift.tables.labels import UNDECIDED, Labelled, read_corrections

TABLE = "results.csv"
EDITED = "edited"
"""The folder that keeps each edited `results.csv`, with any notes in it that are no decisions."""

_log = logging.getLogger(__name__)


class Taken(NamedTuple):
    """What came of a table.

    Attributes:
        rows: How many rows now stand as the table has them decided.
        conflicts: The decisions that were listed, and not applied.
    """

    rows: int
    conflicts: Sequence[Conflict] = ()


class _Request(NamedTuple):
    """A decision in a table. One that scansift wrote there itself is no edit."""

    line: int
    decision: Decision
    is_edit: bool


def take_table(catalogue: Catalogue, table: Table) -> Taken:
    """Record a table's decisions as one step, and list those that come too late.

    Raises:
        ScansiftError: A row names nothing that these results have ever held. None is taken.
    """
    file = Path(table) if isinstance(table, str | os.PathLike) else None
    name, source = (str(file), str(file.resolve())) if file else ("DataFrame",) * 2
    lines = read_corrections(table, classes := catalogue.classes())
    saved = file.stat().st_mtime_ns // 1000 if file else now_us()
    requests: dict[object, _Request] = {}
    conflicts = []
    with catalogue.db.transaction():
        targets = Targets(catalogue.db, saved)
        for line in sorted(lines, key=lambda line: len(line.path.parts)):  # Files outrank folders.
            _warn_of_emptied_cells(name, line)
            for target in _targets(name, line, targets):
                for field, value in _values(catalogue, line, target):
                    asked = Decision(target.id, target.number, field, value)
                    if target.is_meant:
                        request = _request(catalogue, line, asked, source, saved)
                        requests[target.id, target.number, field] = request
                    elif value != decisions.current_value(catalogue.db, asked):
                        conflicts.append(Conflict(line.row, asked, is_replaced=True))
        _refuse_contradictions(name, [*requests.values()])
        made = [each.decision for each in requests.values()]
        late = set(decisions.decide(catalogue.db, made, source).conflicts)
    conflicts += [
        Conflict(n, each) for n, each, is_edit in requests.values() if is_edit and each in late
    ]
    report_conflicts(catalogue, name, conflicts)
    taken = [e.decision for e in requests.values() if e.is_edit and e.decision not in late]
    labels = {str(each.value) for each in taken if each.field == "label" and each.value}
    if new := sorted(labels.difference(classes, CLASSES, [UNKNOWN])):
        _log.warning("%s makes new classes: %s. Correct any that is a typo.", name, ", ".join(new))
    return Taken(len({each[:2] for each in taken}), conflicts)


def take_edits(catalogue: Catalogue) -> Taken | None:
    """Take in `results.csv` if it has been saved since it was written, and keep it as it is."""
    assert catalogue.folder is not None
    table = catalogue.folder / TABLE
    if not table.is_file() or digest_of(table) == catalogue.settings.table_digest:
        return None
    with catalogue.db.transaction():
        if (digest := digest_of(table)) == catalogue.settings.table_digest:
            return None  # Another command was writing it.
        taken = take_table(catalogue, table) if table.stat().st_size else Taken(0)
        if not catalogue.is_read_only:
            with atomic_write(catalogue.folder / EDITED / f"results-{digest[:8]}.csv") as copy:
                copy.write_bytes(table.read_bytes())
        catalogue.update_settings(table_digest=digest)
    _log.warning(
        "%s was edited. Scans decided on: %s. Only its columns label, good and reviewed count.",
        *(table, taken.rows),
    )
    return taken


def digest_of(table: Path) -> str:
    """Hash a file, to tell later whether it has been edited."""
    with table.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def _targets(name: str, line: Labelled, targets: Targets) -> list[Target]:
    decides = bool(line.label or line.good is not None or line.taken_back)
    if not (decides or _may_confirm(line)):
        return []
    found = targets.of(line)
    if found is None and decides:
        raise ScansiftError(
            f"{name}, row {line.row}: no scan in these results has had the path "
            f"{line.columns['path']}. Give it as results.csv does, or delete the row."
        )
    return found or []


def _values(catalogue: Catalogue, line: Labelled, target: Target) -> Iterator[tuple[Field, Value]]:
    if line.label or "label" in line.taken_back:
        yield "label", line.label or None
    elif _may_confirm(line):
        for row in catalogue.numbered([target.number or 0]):
            if (row.status, row.reason) == (Status.REVIEW, line.columns["reason"]):
                yield "label", row.label
    if line.good is not None or "good" in line.taken_back:
        yield "good", line.good


def _may_confirm(line: Labelled) -> bool:
    """Without `seen`, only its reason tells that a row's status was turned into `ok` by hand."""
    is_ok = line.columns.get("status", "").casefold() == Status.OK
    return is_ok and not line.seen and bool(line.columns.get("reason"))


def _request(
    catalogue: Catalogue, line: Labelled, asked: Decision, source: str, saved: int
) -> _Request:
    """Work out which state of the scan the line's maker saw."""
    changes = decisions.history(catalogue.db, asked.id, asked.field)
    if seen := line.seen:
        if not catalogue.has_step(seen.revision):  # It comes from other results.
            return _Request(line.row, asked._replace(seen=0), True)
        shown = seen.good if asked.field == "good" else seen.label if seen.reviewed else None
        then = [None, *(each.value for each in changes if each.step <= seen.revision)][-1]
        # A copy of the report also knows what it has handed over in an earlier download.
        knows_latest = shown != then and shown == decisions.current_value(catalogue.db, asked)
        step = None if knows_latest else seen.revision
        return _Request(line.row, asked._replace(seen=step), not asked.value == shown == then)
    if line.columns.keys() & {"was", "closest"}:  # An earlier release wrote it.
        saved = min(saved, catalogue.migration_step())
    # A line that asks for what has been overruled is an old line, unless this table overruled it.
    own = [each.value for each in changes if each.source == source]
    is_old = any(each.value == asked.value for each in changes) and own[-1:] in ([], [asked.value])
    return _Request(line.row, asked._replace(seen=0 if is_old else saved), True)


def _warn_of_emptied_cells(name: str, line: Labelled) -> None:
    if seen := line.seen:
        decided = {"label": seen.reviewed, "good": seen.good is not None}
        for column in (each for each in decided if decided[each] and line.columns.get(each) == ""):
            _log.warning(
                "%s, row %s: an empty %s decides nothing. To take a decision back, write %s.",
                *(name, line.row, column, UNDECIDED),
            )


def _refuse_contradictions(name: str, requests: Sequence[_Request]) -> None:
    """Copies of one scan have one class."""
    firsts: dict[str, _Request] = {}
    for each in requests:
        if each.decision.field == "label" and each.is_edit:
            first = firsts.setdefault(each.decision.id, each)
            if first.decision.value != each.decision.value:
                raise ScansiftError(
                    f"{name}: rows {first.line} and {each.line} give two labels to copies of one "
                    "scan. Keep one."
                )
