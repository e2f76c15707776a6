"""Whose each scan is: its site, its person and its visit."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path, PurePath
from typing import TypeVar

from scansift.catalogue.people.pattern import Pattern
from scansift.catalogue.people.settling import People
from scansift.catalogue.people.sighting import Sighting
from scansift.catalogue.people.table import read_subjects
from scansift.io.find.discover import absolute
from scansift.records import Result, Status, Whose

__all__ = ["People", "Sighting", "check_pattern", "read_subjects", "settled", "with_whose"]

Row = TypeVar("Row", bound=Result)


def check_pattern(pattern: str) -> None:
    """Refuse a malformed pattern before any scan is read."""
    Pattern(pattern)


def with_whose(row: Row, whose: Whose) -> Row:
    """Put an answer into a row. A doubt holds it for review, unless a person has decided."""
    held = whose.doubt and row.status is Status.OK and not row.reviewed
    return replace(
        row,
        site=whose.site,
        subject=whose.subject,
        session=whose.session,
        whose=whose,
        status=Status.REVIEW if held else row.status,
        reason=" ".join(filter(None, (row.reason, whose.doubt, whose.note))) or None,
    )


def settled(
    rows: Sequence[Row],
    roots: Sequence[str] = (),
    *,
    pattern: str | None = None,
    subjects: Path | None = None,
) -> tuple[list[Row], list[str]]:
    """Settle rows that no catalogue keeps, and say how.

    Args:
        rows: Made from the present working folder.
        roots: The paths that were scanned. By default, each row's own.
    """
    given = set(map(absolute, roots))

    def sighting(row: Row) -> Sighting:
        origin = absolute(row.path)
        above = (str(each) for each in reversed(PurePath(origin).parents))
        root = next((each for each in above if each in given), origin)
        dicom = row.scan is not None and row.scan.format == "dicom"
        patient = row.scan.patient if row.scan else None
        return Sighting(origin, root, row.id, row.label, dicom, patient)

    with closing(sqlite3.connect(":memory:")) as db:
        people = People(db)
        people.see(sighting(row) for row in rows if row.status is not Status.SKIPPED)
        people.overrule(pattern, subjects)
        found = dict(people.settle())
    answered = ((row, found.get(absolute(row.path))) for row in rows)
    return [with_whose(row, whose) if whose else row for row, whose in answered], people.readings
