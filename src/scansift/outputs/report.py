"""`report.html`: the copy of the review page that stands alone, and can be sent."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from scansift.atomic import atomic_write, prepare_folder
from scansift.catalogue import Catalogue, rendering
from scansift.io.find.discover import absolute
from scansift.io.grouping import grouped
from scansift.outputs import charts, page
from scansift.outputs.page import Copy, Json
from scansift.outputs.subject_check import SubjectCheck
from scansift.records import Result

NAME = "report.html"
MOST_ROWS = 10_000
ROWS_OF_MORE = 300
"""Of a catalogue with more than `MOST_ROWS`, a copy holds this many, so a delivery adds quickly."""

PICTURE_BUDGET = 50 * 2**20
"""In characters. A scan that would overrun it gets its middle slice alone."""

_NO_VISITS = "See the visits in scansift review or check."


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
    centres = [
        rendering.Centre(number, row.embedding.vectors.mean(axis=0))
        for number, row in enumerate(rows)
        if row.embedding is not None and len(row.embedding.vectors)
    ]
    subjects = grouped(rows, lambda row: row.assignment and row.assignment.person)
    checks = [SubjectCheck.of(own, None) for own in subjects]
    pairs = zip(subjects, checks, strict=True)
    lines = [page.page_row(row, checked) for own, checked in pairs for row in own]
    visits = (page.visit_lines(each) for each in sorted(checks, key=lambda each: each.sort_key))
    copy = Copy(
        rows=page.listed(lines),
        points=map_points(centres),
        visits=[page.visit_table(",".join(filter(None, visits)))],
        details=_within_budget(sorted(rows, key=page.is_urgent, reverse=True), len(rows)),
    )
    return page.render(hashlib.sha256("".join(lines).encode()).hexdigest()[:16], warnings, copy)


def write_catalogue_report(catalogue: Catalogue) -> Path:
    """Write a results folder's own `report.html` from its rendered rows, a few at a time."""
    assert catalogue.folder
    db, count, warnings = catalogue.db, catalogue.count(), [*catalogue.settings.screening.warnings]
    is_whole = count <= MOST_ROWS
    numbers = rendering.most_urgent(db, MOST_ROWS if is_whole else ROWS_OF_MORE)
    if not is_whole:
        warnings.append(
            f"This copy holds and counts only the {len(numbers):,} most urgent of {count:,} rows. "
            "All are in results.csv, and in scansift review."
        )
    copy = Copy(
        rows=page.listed(rendering.joined(db, "page", sorted(numbers), ",")),
        points=map_points(rendering.centres(db, numbers)),
        visits=[
            page.stored_visits(catalogue) if is_whole else page.visit_table("", None, _NO_VISITS)
        ],
        details=_within_budget(
            catalogue.numbered(numbers, scans=True, pictures=True), len(numbers)
        ),
    )
    name = f"{catalogue.identity}-{catalogue.last_step()}"
    return _write(catalogue.folder, page.render(name, warnings, copy))


def map_points(centres: Iterable[rendering.Centre]) -> Iterator[str]:
    """Give each row its place on the map, in JSON, from its number and its mean embedding."""
    numbers, points = charts.lay_out(centres)
    pairs = (f'"{n}":[{x:.4f},{y:.4f}]' for n, (x, y) in zip(numbers, points, strict=True))
    yield from page.listed(pairs, "{}")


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
    singles = (details.get(name, "") for name in ("picture", "reference_picture", "other_picture"))
    return sum(map(len, (*details.get("slices", ()), *singles)))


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
