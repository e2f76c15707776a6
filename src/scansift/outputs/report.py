"""`report.html`: the copy of the review page that stands alone, and can be sent."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from scansift.atomic import atomic_write, prepare_folder
from scansift.catalogue import Catalogue
from scansift.catalogue.rows import protocol_of
from scansift.io.find.discover import absolute
from scansift.outputs import page
from scansift.outputs.page import Json
from scansift.records import Result, Status
from scansift.screening.result import ScreenResult

NAME = "report.html"
MOST_ROWS = 10_000
ROWS_OF_MORE = 300
"""Of a catalogue with more than `MOST_ROWS`, a copy holds this many, so a delivery adds quickly."""

PICTURE_BUDGET = 50 * 2**20
"""In characters. A scan that would overrun it gets its middle slice alone."""

_COLUMNS = (*page.COLUMNS, "id", "origin")
_NO_VISITS = {"labels": [], "visits": [], "note": "See the visits in scansift review or check."}


def write_report(results: Sequence[Result], folder: str | os.PathLike[str]) -> Path:
    """Write `report.html` into a folder, and return its path.

    Args:
        results: Rows of `scan` or `screen`, made from the present working folder. They have
            pictures if they were made with `thumbnails=True`.
        folder: Created if need be.
    """
    rows = [replace(row, origin=row.origin or absolute(row.path)) for row in results]
    return _write(prepare_folder(folder), report_of(rows, getattr(results, "warnings", ())))


def report_of(results: Sequence[Result], warnings: Sequence[str] = ()) -> Iterator[str]:
    """Yield the text of a report on these rows. Its corrections name a scan by its `origin`."""
    rows = [replace(row, number=number) for number, row in enumerate(results)]
    centres = {
        number: row.embedding.vectors.mean(axis=0)
        for number, row in enumerate(rows)
        if row.embedding is not None and len(row.embedding.vectors)
    }
    copy = {"rows": list(map(_values, rows)), "points": page.map_points(centres)}
    copy["visits"] = page.visit_table(rows)
    urgent_first = sorted(rows, key=lambda row: row.status is Status.OK)
    return _render(copy, urgent_first, warnings)


def write_catalogue_report(catalogue: Catalogue) -> Path:
    """Write a results folder's own `report.html`, holding one row's pictures at a time."""
    assert catalogue.folder
    [[count]] = catalogue.query("SELECT count(*) FROM rows")
    is_whole = count <= MOST_ROWS
    numbers = page.most_urgent(catalogue, MOST_ROWS if is_whole else ROWS_OF_MORE)
    values = catalogue.query(
        f"SELECT {', '.join(_COLUMNS)} FROM results"
        " WHERE number IN (SELECT value FROM json_each(?))",
        [json.dumps(numbers)],
    )
    copy = {
        "rows": [[os.fsdecode(v) if isinstance(v, bytes) else v for v in each] for each in values],
        "points": page.map_points(page.stored_centres(catalogue, numbers)),
        "visits": page.stored_visits(catalogue) if is_whole else _NO_VISITS,
    }
    warnings = catalogue.note("screening") or []
    if not is_whole:
        warnings.append(
            f"This copy holds and counts only the {len(numbers):,} most urgent of {count:,} rows. "
            "All are in results.csv, and in scansift review."
        )
    rows = catalogue.numbered(numbers, scans=True, pictures=True)
    return _write(catalogue.folder, _render(copy, rows, warnings))


def _values(row: Result) -> list[Any]:
    """Return what the catalogue's columns would hold."""
    guess = row.guess or row
    derived = {
        "guessed_status": guess.status,
        "guessed_label": guess.label,
        "protocol": protocol_of(row),
        "conflict": row.assignment and row.assignment.doubt,
        "screened": isinstance(row, ScreenResult),
        "origin": row.origin or row.path,
    }
    return [derived.get(name, getattr(row, name, None)) for name in _COLUMNS]


def _render(copy: Json, rows: Iterable[Result], warnings: Sequence[str]) -> Iterator[str]:
    name = hashlib.sha256(ascii(copy["rows"]).encode()).hexdigest()[:16]
    details = _within_budget(rows, len(copy["rows"]))
    return page.render(name, warnings, copy, details)


def _within_budget(rows: Iterable[Result], count: int) -> Iterator[tuple[int, Json]]:
    """Give the first rows all their pictures, while there is room for one of every later row."""
    room = PICTURE_BUDGET
    for done, row in enumerate(rows, 1):
        details = page.details_of(row)
        slices = details.get("slices", [])
        middle = slices[len(slices) // 2 :][:1]
        if _size(details) + (count - done) * sum(map(len, middle)) > room:
            details["slices"] = middle
            if middle and not getattr(row, "flagged", False):
                details |= {"picture": "", "reference_picture": ""}
        room -= _size(details)
        yield row.number or 0, details


def _size(details: Json) -> int:
    pair = (details.get("picture", ""), details.get("reference_picture", ""))
    return sum(map(len, (*details.get("slices", ()), *pair)))


def _write(folder: Path, text: Iterable[str]) -> Path:
    with (
        atomic_write(folder / NAME) as temporary,
        temporary.open("w", encoding="utf-8", errors="replace", newline="\n") as file,
    ):
        file.writelines(text)
    # The first release kept pictures beside its report.
    for pack in list(folder.glob("report-pictures/*.pack.js")):
        pack.unlink()
    return folder / NAME
