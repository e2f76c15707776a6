"""A catalogue's rows as CSV and JSON Lines."""

import csv
import io
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import fields
from itertools import chain

from scansift.atomic import atomic_write
from scansift.catalogue import Catalogue
from scansift.catalogue.edits import TABLE, note_written, take_edits
from scansift.records import Result
from scansift.screening.result import ScreenResult
from scansift.tables.cells import escape_cell

_LINES_AT_ONCE = 500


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
    with catalogue.db.transaction(), ExitStack() as stack:
        take_edits(catalogue)
        header = _csv_line(_respell(catalogue)).encode()
        table = stack.enter_context(atomic_write(catalogue.folder / TABLE))
        with table.open("wb") as file:
            file.writelines(chain([header], _kept_lines(catalogue, "csv")))
        if not catalogue.note("log"):  # The receiver appends to results.jsonl itself.
            jsonl = stack.enter_context(atomic_write(catalogue.folder / "results.jsonl"))
            with jsonl.open("wb") as file:
                file.writelines(_kept_lines(catalogue, "json || char(10)"))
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


def _kept_lines(catalogue: Catalogue, line: str) -> Iterator[bytes]:
    """SQLite joins the lines several times as fast as Python would."""
    block = f"SELECT {line} AS line FROM shown WHERE number BETWEEN ? AND ? ORDER BY number"
    joined = f"SELECT CAST(group_concat(line, '') AS BLOB) FROM ({block})"
    last = catalogue.db.value("SELECT max(number) FROM shown") or 0
    for first in range(1, last + 1, _LINES_AT_ONCE):
        yield catalogue.db.value(joined, [first, first + _LINES_AT_ONCE - 1]) or b""


def _csv_line(cells: Sequence[object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(cells)
    return line.getvalue().encode(errors="backslashreplace").decode()


def _cell(value: object) -> object:
    if isinstance(value, str):
        return escape_cell(value)
    return json.dumps(value) if isinstance(value, tuple | list | bool) else value
