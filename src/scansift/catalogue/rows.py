"""Turn a `Result` into the catalogue's tables, and back."""

import json
import os
import time
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from functools import cache
from typing import Any, get_type_hints

import msgspec
import numpy as np
import xxhash

from scansift.cache import code_digest, pack, unpack
from scansift.catalogue.database import Database, marks
from scansift.catalogue.people import People
from scansift.io.find.discover import absolute
from scansift.records import Embedding, Guess, Result, Scan, Status, SubjectAssignment
from scansift.screening.result import ScreenResult

_JUDGED = (
    *("path", "status", "label", "reason", "closest", "confidence", "header_label"),
    *("description", "model"),
)
_PEOPLE = ("site", "subject", "session")
_SHOWN = (*_JUDGED, *_PEOPLE, "number", "origin", "root", "id", "duplicate_of", "reviewed", "good")
_FACTS = [each.name for each in fields(Result) if each.compare and each.name not in _SHOWN]
_SCREENED = fields(ScreenResult)[len(fields(Result)) :]
_ACQUISITION = (
    *("RepetitionTime", "EchoTime", "InversionTime", "FlipAngle"),
    *("Manufacturer", "ManufacturersModelName", "MagneticFieldStrength"),
)


def store(
    db: Database, people: People, row: Result, *, encoder: str | None, pixels_only: bool
) -> int:
    """Put what the model said at the row's path, in place of what was there. Return its number."""
    origin = os.fsencode(row.origin or absolute(row.path))
    root = os.fsencode(row.root) if row.root else os.path.dirname(origin)  # noqa: PTH120 (bytes)
    number = None
    for found, scan_id in db.run("SELECT number, id FROM rows WHERE origin = ?", [origin]):
        if scan_id == row.id:
            number = found
        else:
            retire(db, people, found)
    arrived = number is None
    if number is None:
        names = [getattr(row, name) for name in _PEOPLE]
        values = [origin, root, row.path, row.id, row.status, *names]
        columns = ", ".join(("origin", "root", "path", "id", "status", *_PEOPLE))
        db.run(f"INSERT INTO rows ({columns}) VALUES ({marks(values)})", values)
        number = db.value("SELECT last_insert_rowid()")
        db.run("INSERT INTO readings (number, facts) VALUES (?, '{}')", [number])
    db.run(
        "UPDATE rows SET root = ?, pixels_only = ? WHERE number = ?", [root, pixels_only, number]
    )
    if arrived and row.id:
        db.run("INSERT OR REPLACE INTO places VALUES (?, ?, ?)", [origin, row.id, time.time()])
    db.run("INSERT OR IGNORE INTO unsettled VALUES (?, ?)", [number, arrived])
    store_guess(db, number, row)
    _store_reading(db, number, row, encoder)
    if row.id:
        fingerprint = row.embedding and row.embedding.fingerprint
        db.run("INSERT OR IGNORE INTO scans (id) VALUES (?)", [row.id])
        db.run("UPDATE scans SET fingerprint = ? WHERE id = ?", [fingerprint, row.id])
    return int(number)


def store_guess(db: Database, number: int, row: Result) -> None:
    """Replace what the model said of a row."""
    if row.guess:
        row = replace(row, status=row.guess.status, label=row.guess.label, reason=row.guess.reason)
    columns = ", ".join(f"{name} = ?" for name in (*_JUDGED, "protocol"))
    values = [*(getattr(row, name) for name in _JUDGED), protocol_of(row), number]
    db.run(f"UPDATE rows SET {columns} WHERE number = ?", values)
    chances = {label: float(f"{chance:.7g}") for label, chance in row.probabilities.items()}
    facts = _json({name: getattr(row, name) for name in _FACTS} | {"probabilities": chances})
    db.run("UPDATE readings SET facts = ? WHERE number = ?", [facts, number])


def store_whose(db: Database, origin: str, assignment: SubjectAssignment) -> None:
    """Replace the person and the visit of the row at a path."""
    number = db.value("SELECT number FROM rows WHERE origin = ?", [os.fsencode(origin)])
    if number is None:
        return
    db.run(
        "UPDATE rows SET site = ?, subject = ?, session = ?, person = ?, people_doubt = ?,"
        " people_note = ? WHERE number = ?",
        [
            assignment.site,
            assignment.subject,
            assignment.session,
            assignment.person,
            assignment.doubt,
            assignment.note,
            number,
        ],
    )
    db.run("UPDATE readings SET whose = ? WHERE number = ?", [_json(assignment), number])
    db.run("INSERT OR IGNORE INTO unsettled (number) VALUES (?)", [number])


def store_verdict(
    db: Database, row: ScreenResult, doubt: str | None, recipe: str | None, *, held: bool
) -> None:
    """Replace what screening said of a row's scan."""
    db.run(
        "UPDATE scans SET screened = 1, flagged = ?, score = ?, threshold = ?, doubt = ?, held = ?"
        " WHERE id = ?",
        [row.flagged, row.score, row.threshold, doubt, held, row.id],
    )
    facts, pictures = (
        {each.name: getattr(row, each.name) for each in _SCREENED if each.compare is is_column}
        for is_column in (True, False)
    )
    values = [row.id, recipe, row.model, _json(facts), pack(pictures)]
    db.run("INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?, ?, ?)", values)


def retire(db: Database, people: People, number: int) -> None:
    """Take a row out, because its scan is no longer at its path."""
    columns = "number, origin, id, dropped"
    select = f"SELECT {columns} FROM rows WHERE number = ? AND id IS NOT NULL"
    db.run(f"INSERT INTO former {select}", [number])
    if not db.value("SELECT changes()"):
        db.run("DELETE FROM readings WHERE number = ?", [number])
    # Another copy may have to take its place as the first.
    db.run(
        "INSERT OR IGNORE INTO unsettled SELECT other.number, 0 FROM rows JOIN rows AS other"
        " ON other.id = rows.id AND other.number != rows.number WHERE rows.number = ? LIMIT 1",
        [number],
    )
    people.forget(map(os.fsdecode, db.column("SELECT origin FROM rows WHERE number = ?", [number])))
    db.run("DELETE FROM rows WHERE number = ?", [number])
    db.run("DELETE FROM unsettled WHERE number = ?", [number])


def numbers_below(db: Database, origin: bytes) -> list[int]:
    """Return the rows at an absolute path, or within that folder or archive."""
    stem, separator = origin.rstrip(os.fsencode(os.sep)), ord(os.sep)
    bounds = stem + bytes([separator]), stem + bytes([separator + 1])
    select = "SELECT number FROM rows WHERE origin = ? OR (origin >= ? AND origin < ?)"
    return db.column(select, [origin, *bounds])


def load(
    db: Database, numbers: Sequence[int], *, scans: bool, embeddings: bool, pictures: bool
) -> Iterator[Result]:
    """Yield those of the rows that exist, in the order given."""
    wanted = {"scan": scans, "embedding": embeddings or pictures, "thumbnails": pictures}
    bulk = [name if is_wanted else "NULL" for name, is_wanted in wanted.items()]
    columns = [f"results.{name}" for name in _SHOWN]
    columns += ["guessed_status", "guessed_label", "guessed_reason", "whose", "conflict"]
    columns += ["readings.facts", *bulk]
    columns += ["verdicts.facts", "pictures" if pictures else "NULL"]
    found = db.run(
        f"SELECT {', '.join(columns)} FROM results JOIN readings USING (number)"
        f" LEFT JOIN verdicts USING (id) WHERE number IN ({marks(numbers)})",
        numbers,
    )
    by_number = {values[_SHOWN.index("number")]: values for values in found}
    return (_result(by_number[number]) for number in numbers if number in by_number)


def decided_scans(db: Database, encoder: str | None) -> Iterator[Result]:
    """Yield once each scan that a person gave a class and that nobody has marked bad.

    Each has its embedding if this encoder made it. Then it counts even after its files are gone.
    """
    seen = set()
    for scan_id, twin, label, subject, scan, embedding in db.run(
        "SELECT id, coalesce(voxels, id), scans.label, subject, scan,"
        " CASE WHEN encoder = ?1 THEN embedding END FROM scans JOIN ("
        "  SELECT number, id, subject, 0 AS gone FROM rows"
        "  UNION ALL SELECT number, id, NULL, 1 FROM former"
        " ) USING (id) JOIN readings USING (number)"
        " WHERE scans.label IS NOT NULL AND good IS NOT 0 AND scan IS NOT NULL"
        " AND (encoder = ?1 OR NOT gone) ORDER BY gone, number",
        [encoder],
    ):
        if twin not in seen:
            seen.add(twin)
            found = _unpack_scan(scan)
            yield Result(
                path=found.path,
                status=Status.OK,
                label=label,
                subject=subject or found.subject,
                id=scan_id,
                scan=found,
                embedding=embedding and unpack(embedding, Embedding),
            )


def pack_scan(scan: Scan) -> bytes:
    """Spell a scan without its scratch files, which are gone by the time that anyone looks."""
    lasting = replace(scan, files=scan.origins or scan.files, image=None)
    return zlib.compress(_json(lasting).encode(), 1)


def _unpack_scan(packed: bytes) -> Scan:
    return msgspec.convert(json.loads(zlib.decompress(packed)), Scan)


def _store_reading(db: Database, number: int, row: Result, encoder: str | None) -> None:
    scan, embedding = row.scan, row.embedding
    if scan:
        db.run("UPDATE readings SET scan = ? WHERE number = ?", [pack_scan(scan), number])
    if embedding:
        vectors = embedding.vectors
        centre = vectors.mean(axis=0, dtype=np.float32).tobytes() if len(vectors) else None
        bare = pack(replace(embedding, thumbnails=()))
        thumbnails = pack(embedding.thumbnails) if embedding.thumbnails else None
        db.run(
            "UPDATE readings SET stamp = ?, encoder = ?, code = ?, centre = ?, embedding = ?,"
            " thumbnails = coalesce(?, thumbnails) WHERE number = ?",
            [
                scan and scan.signature,
                encoder,
                code_digest().hex(),
                centre,
                bare,
                thumbnails,
                number,
            ],
        )


def _result(values: Sequence[Any]) -> Result:
    row = dict(zip(_SHOWN, values, strict=False))
    status, label, reason, assignment, conflict, *bulk = values[len(row) :]
    facts, scan, embedding, thumbnails, verdict, pictures = bulk
    row["origin"], row["root"] = os.fsdecode(row["origin"]), os.fsdecode(row["root"])
    row["status"], row["reviewed"] = Status(row["status"]), bool(row["reviewed"])
    row["good"] = None if row["good"] is None else bool(row["good"])
    if (status, label, reason) != (row["status"], row["label"], row["reason"]):
        row["guess"] = Guess(Status(status), label, reason)
    row |= typed(json.loads(facts) | json.loads(verdict or "{}"))
    if assignment:
        row["assignment"] = msgspec.convert(
            json.loads(assignment) | {"doubt": conflict}, SubjectAssignment
        )
    if scan:
        row["scan"] = _unpack_scan(scan)
    if embedding:
        jpegs = unpack(thumbnails, tuple[bytes, ...]) if thumbnails else ()
        row["embedding"] = replace(unpack(embedding, Embedding), thumbnails=jpegs)
    if pictures:
        row |= typed(unpack(pictures, dict))
    return (ScreenResult if verdict else Result)(**row)


def typed(values: dict[str, Any]) -> dict[str, Any]:
    """Give stored fields their types again, and pass over any that a row no longer has."""
    types = _field_types()
    return {
        name: value if value is None else msgspec.convert(value, types[name])
        for name, value in values.items()
        if name in types
    }


@cache
def _field_types() -> dict[str, Any]:
    return get_type_hints(ScreenResult)


def _json(value: object) -> str:
    """Unlike msgspec, `json` can spell a file name that is valid in no encoding."""
    return json.dumps(value, default=_plain, separators=(",", ":"))


def _plain(value: Any) -> object:
    if isinstance(value, np.generic):
        return value.item()
    return {each.name: getattr(value, each.name) for each in fields(value)}


def protocol_of(row: Result) -> str | None:
    """Return what the scans that were acquired alike share."""
    if row.shape is None:
        return None
    header = row.scan.header if row.scan else {}
    sizes = row.voxel_mm and [round(size, 2) for size in row.voxel_mm]
    timings = [header.get(name) for name in _ACQUISITION]
    return xxhash.xxh3_64_hexdigest(
        _json([row.description, row.shape[:2], sizes, row.plane, timings]).encode()
    )
