"""A catalogue's rows as CSV and JSON Lines."""

import json
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import fields
from itertools import chain
from pathlib import Path

from scansift.atomic import atomic_write
from scansift.catalogue import Catalogue, rendering
from scansift.catalogue.decision_tables import TABLE, digest_of, take_edits
from scansift.catalogue.rendering import Rendered
from scansift.outputs import page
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
        if is_new := catalogue.settings.columns != columns:
            catalogue.update_settings(columns=columns)
        for result in catalogue.numbered(
            rendering.take_changed(catalogue.db, all_rows=is_new), scans=True
        ):
            own = result.row()
            row = {name: own.get(name) for name in columns}
            lines = json.dumps(row) + "\n", csv_line(row.values())
            rendered = Rendered(
                result.number or 0, *lines, page.page_row(result), page.is_urgent(result)
            )
            rendering.store(catalogue.db, rendered)
    return columns


def json_line(result: Result) -> str:
    """Return a row as one line of JSON, in ASCII so that no terminal or encoding can alter it."""
    return json.dumps(result.row())
