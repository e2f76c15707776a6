"""Store what screening measured of each scan, and what it concluded."""

from dataclasses import fields
from typing import NamedTuple

from scansift.cache import pack
from scansift.catalogue.codec import to_json
from scansift.catalogue.database import Database
from scansift.catalogue.rows import geometry_of
from scansift.describe import Extracted
from scansift.findings import Finding
from scansift.records import Result
from scansift.screening.anatomy import Anatomy
from scansift.screening.result import ScreenResult

_FIELDS = fields(ScreenResult)[len(fields(Result)) :]


class Basis(NamedTuple):
    """What a scan was compared with.

    Attributes:
        given: Names the user's references. None for those that screening found by itself.
        strict: Whether the scan should be like them whatever its class.
    """

    given: str | None = None
    strict: bool = False


class Verdict(NamedTuple):
    """What screening concluded of a scan.

    Attributes:
        row: Has the scan's id and geometry, and the fields of screening.
        finding: What is to be said of it, unless it passed.
    """

    row: ScreenResult
    finding: Finding | None = None
    basis: Basis = Basis()


def store_verdict(db: Database, verdict: Verdict) -> None:
    """Replace the verdict on a scan."""
    row, (code, detail) = verdict.row, verdict.finding or (None, None)
    facts, pictures = (
        {each.name: getattr(row, each.name) for each in _FIELDS if each.compare is is_column}
        for is_column in (True, False)
    )
    db.run(
        "INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        [row.id, geometry_of(row), *verdict.basis, code, detail, to_json(facts), pack(pictures)],
    )


def screened_rows(db: Database) -> dict[int, Basis]:
    """Return the basis of the verdict on each row that has one."""
    select = (
        "SELECT number, given, strict FROM rows JOIN verdicts USING (id, geometry) WHERE counts"
    )
    return {number: Basis(given, bool(strict)) for number, given, strict in db.run(select)}


def marked_rows(db: Database) -> list[int]:
    """Return a row of each scan that a person has marked good or bad."""
    marked = "counts AND NOT rejected AND good IS NOT NULL"
    return db.column(
        f"SELECT min(number) FROM rows JOIN scans USING (id) WHERE {marked} GROUP BY id"
    )


def count_lapsed_flags(db: Database) -> int:
    """Count the rows that were flagged under another geometry, and have not been screened since."""
    return int(
        db.value(
            "SELECT count(DISTINCT number) FROM verdicts CROSS JOIN rows USING (id) WHERE counts"
            " AND code = 'flagged' AND NOT EXISTS ("
            "  SELECT * FROM verdicts WHERE id = rows.id AND geometry = rows.geometry)"
        )
    )


def store_features(db: Database, row: Result, extractor: str, found: Extracted) -> None:
    """Keep what an extractor, named by its key, took from a row's scan."""
    values = [row.id, geometry_of(row), extractor, found.features]
    db.run("INSERT OR REPLACE INTO features VALUES (?, ?, ?, ?)", values)
    store_anatomy(db, row, found.anatomy)


def store_anatomy(db: Database, row: Result, anatomy: Anatomy) -> None:
    """Keep what is known of a row's head. A signature, once kept, stays as it was linked."""
    if anatomy != Anatomy():
        db.run(
            "INSERT INTO anatomy VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE"
            " SET face = ?3, stripped = ?4, signature = coalesce(signature, ?5)",
            [row.id, geometry_of(row), anatomy.face, anatomy.stripped, anatomy.signature],
        )


def stored_features(db: Database, number: int, extractor: str) -> bytes | None:
    """Return what `store_features` kept for a row's scan, wherever it was read."""
    features: bytes | None = db.value(
        "SELECT features FROM rows JOIN features USING (id, geometry)"
        " WHERE number = ? AND extractor = ?",
        [number, extractor],
    )
    return features
