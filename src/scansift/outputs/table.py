"""A catalogue's rows as CSV and JSON Lines."""

import csv
import io
import json
import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import fields

from scansift.atomic import atomic_write
from scansift.catalogue import Catalogue
from scansift.catalogue.edits import TABLE, note_written, take_edits
from scansift.records import Result
from scansift.screening.result import ScreenResult
from scansift.tables.cells import escape_cell


def write_table(results: Iterable[Result], folder: str | os.PathLike[str]) -> None:
    """Add rows to a results folder, and rewrite its `results.csv` and `results.jsonl`."""
    with Catalogue.open(folder, create=True) as catalogue:
        catalogue.add(results)
        write_tables(catalogue)


def write_tables(catalogue: Catalogue) -> None:
    """Rewrite the two tables. Only the rows that have changed are spelled anew."""
    assert catalogue.folder is not None
    take_edits(catalogue)  # apart, so that they are kept even if the tables cannot be written
    # Both files take their names last, so that a full disk leaves the old pair, not a mixed one.
    with catalogue.db.transaction() as connection:
        take_edits(catalogue)
        header = _csv_line(_respell(catalogue))
        with ExitStack() as stack:
            table = stack.enter_context(atomic_write(catalogue.folder / TABLE))
            with table.open("w", encoding="utf-8", newline="") as file:
                file.write(header)
                file.writelines(line for (line,) in connection.execute("SELECT csv FROM shown"))
            if not catalogue.note("log"):  # The receiver appends to results.jsonl itself.
                jsonl = stack.enter_context(atomic_write(catalogue.folder / "results.jsonl"))
                with jsonl.open("w", encoding="ascii") as file:
                    lines = connection.execute("SELECT json FROM shown")
                    file.writelines(f"{line}\n" for (line,) in lines)
            note_written(catalogue, table)


def json_line(result: Result) -> str:
    """Return a row as one line of JSON, in ASCII so that no terminal or encoding can alter it."""
    return json.dumps(result.row())


def _respell(catalogue: Catalogue) -> list[str]:
    """Bring the kept lines up to date, and return the columns."""
    db = catalogue.db
    kind = ScreenResult if db.value("SELECT 1 FROM verdicts LIMIT 1") else Result
    columns = [each.name for each in fields(kind) if each.compare]
    if catalogue.note("columns") != columns:
        db.run("INSERT OR IGNORE INTO changed SELECT number FROM rows")
        catalogue.set_note("columns", columns)
    db.run("DELETE FROM shown WHERE number IN (SELECT number FROM changed)")
    for result in catalogue.numbered(db.column("SELECT number FROM changed")):
        row = result.row()
        row = {name: row.get(name) for name in columns}
        lines = json.dumps(row), _csv_line([*map(_cell, row.values())])
        db.run("INSERT INTO shown VALUES (?, ?, ?)", [result.number, *lines])
    db.run("DELETE FROM changed")
    return columns


def _csv_line(cells: Sequence[object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(cells)
    return line.getvalue().encode(errors="backslashreplace").decode()


def _cell(value: object) -> object:
    if isinstance(value, str):
        return escape_cell(value)
    return json.dumps(value) if isinstance(value, tuple | list | bool) else value
