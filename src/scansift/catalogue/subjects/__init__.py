"""Assign each row its site, subject and visit, by way of `catalogue.people`."""

import json
import os
from collections.abc import Sequence

import msgspec

from scansift.catalogue.codec import to_json
from scansift.catalogue.database import Database, marks
from scansift.catalogue.people import People, Sighting, check_pattern, read_subjects
from scansift.catalogue.people.visits import same_visit
from scansift.patient import Patient
from scansift.records import SubjectAssignment
from scansift.tables.cells import Table

__all__ = [
    "SUBJECT_OF_ROW",
    "assign_subjects",
    "assignments",
    "check_pattern",
    "keep_names",
    "read_subjects",
    "same_visit",
]

SUBJECT_OF_ROW = "SELECT number, json_extract(value, '$.person') FROM assignments"


def assign_subjects(
    db: Database,
    *,
    roots: Sequence[str] = (),
    pattern: str | None = None,
    table: Table | None = None,
) -> list[str]:
    """Remember the pattern and the table, assign the dirty rows, and return notices."""
    people = People(db._connection)
    people.forget(map(os.fsdecode, db.column("SELECT origin FROM rows WHERE dirty AND NOT counts")))
    for origin, root, scan_id, label, format, patient, names in db.run(
        "SELECT origin, root, id, label, format, patient, names FROM rows LEFT JOIN kept USING"
        " (number) WHERE dirty AND counts AND status != 'skipped' AND format IS NOT 'memory'"
    ):
        header = patient and Patient(**json.loads(patient))
        place = os.fsdecode(origin), os.fsdecode(root)
        earlier = names and tuple(json.loads(names))
        people.see([Sighting(*place, scan_id, label, format == "dicom", header, earlier)])
    people.overrule(pattern, table)
    for origin, found in people.settle():
        at = [os.fsencode(origin), to_json(found), f"{found.person} {found.session}"]
        here = "WHERE origin = ?1 AND counts"
        db.run(f"REPLACE INTO assignments SELECT number, ?2 FROM rows {here}", at[:2])
        db.run(f"UPDATE rows SET dirty = 1, visit = ?3 {here} AND ?2 > ''", at)
    return people.readings


def assignments(db: Database, numbers: Sequence[int]) -> dict[int, SubjectAssignment]:
    """Return the assignments of those rows that have one."""
    stored = db.run(f"SELECT * FROM assignments WHERE number IN ({marks(numbers)})", numbers)
    return {number: msgspec.convert(json.loads(text), SubjectAssignment) for number, text in stored}


def keep_names(
    db: Database,
    number: int,
    *,
    site: str | None,
    subject: str | None,
    session: str | None,
    given: bool,
) -> None:
    """Have a new row keep the names that it came with."""
    db.run("REPLACE INTO kept VALUES (?, ?)", [number, to_json([subject, session])])
