"""A catalogue's rows as CSV and JSON Lines."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import fields
from itertools import chain
from pathlib import Path

from scansift.atomic import atomic_write
from scansift.catalogue import Catalogue, rendering
from scansift.catalogue.decision_tables import TABLE, digest_of, take_edits
from scansift.catalogue.rendering import Rendered
from scansift.outputs import page
from scansift.outputs.protocol import Protocol
from scansift.outputs.subject_check import SubjectCheck
from scansift.records import Result
from scansift.screening.result import ScreenResult
from scansift.tables.cells import csv_line

LINES = "results.jsonl"


def write_tables(catalogue: Catalogue) -> None:
    """Rewrite `results.csv` and `results.jsonl`."""
    assert catalogue.folder is not None
    take_edits(catalogue)  # apart, so that they are kept even if the tables cannot be written
    # Both files take their names last, so that a full disk leaves the old pair, not a mixed one.
    with catalogue.db.transaction(), ExitStack() as stack:
        take_edits(catalogue)
        header, numbers = csv_line(render_rows(catalogue)), catalogue.numbers()

        def write(name: str, pieces: Iterable[str]) -> Path:
            assert catalogue.folder is not None
            temporary = stack.enter_context(atomic_write(catalogue.folder / name))
            with temporary.open("w", encoding="utf-8", newline="") as file:
                file.writelines(pieces)
            return temporary

        table = write(TABLE, chain([header], rendering.joined(catalogue.db, "csv", numbers)))
        if not catalogue.settings.has_receiver:
            write(LINES, rendering.joined(catalogue.db, "json", numbers))
        catalogue.update_settings(table_digest=digest_of(table))


def render_rows(catalogue: Catalogue) -> tuple[str, ...]:
    """Spell anew the rows that have changed, for the tables and the page. Return the columns."""
    with catalogue.db.transaction():
        kind = ScreenResult if rendering.has_verdicts(catalogue.db) else Result
        columns = tuple(each.name for each in fields(kind) if each.compare)
        if catalogue.settings.columns != columns:
            catalogue.update_settings(columns=columns)
            rendering.mark_all_changed(catalogue.db)
        protocol, db = Protocol.remembered(catalogue), catalogue.db
        subjects = catalogue.by_subject(rendering.take_changed(db))
        rendering.store(db, (e for own in subjects for e in _rendered(own, protocol, columns)))
    return columns


def _rendered(
    subject: Sequence[Result], protocol: Protocol | None, columns: Sequence[str]
) -> Iterator[Rendered]:
    checked = SubjectCheck.of(subject, protocol)
    visits = page.visit_lines(checked) or None
    for result in subject:
        own = result.row()
        row = {name: own.get(name) for name in columns}
        yield Rendered(
            result.number or 0,
            page.is_urgent(result),
            checked.sort_key.encode(errors="replace").decode(),
            visits if result is subject[0] else None,
            json.dumps(row) + "\n",
            csv_line(row.values()),
            page.page_row(result, checked),
        )


def json_line(result: Result) -> str:
    """Return a row as one line of JSON, in ASCII so that no terminal or encoding can alter it."""
    return json.dumps(result.row())
