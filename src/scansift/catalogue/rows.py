"""Store rows: what was read at each path, and what the model said of it."""

import os
from dataclasses import replace

import numpy as np

import scansift
from scansift.cache import pack
from scansift.catalogue.codec import pack_scan, to_json
from scansift.catalogue.database import Database, now_us
from scansift.io.find.discover import absolute
from scansift.judge.variants import HEADER_FIELDS, header_fields
from scansift.records import READER_VERSION, Result

_FACTS = (
    *("files", "closest", "confidence", "shape", "voxel_mm", "plane", "volumes", "description"),
    *("header_label", "pixel_label", "stored_plane", "affine", "assumed", "is_excerpt"),
)


def store(
    db: Database,
    row: Result,
    *,
    network: str | None = None,
    pixels_only: bool = False,
    is_reference: bool = False,
) -> int:
    """Put a row at its path, in place of what was there, and return its number.

    Args:
        network: The `digest` of the model that made its embedding, if that is known.
        is_reference: Keep it apart, as a reference for screening.
    """
    origin = os.fsencode(row.origin or absolute(row.path))
    number = None if is_reference else _make_way(db, origin, row.id)
    is_shown = not is_reference
    if number is None:
        number = db.value(
            "INSERT INTO rows (origin, root, path, id, since, state, arrived, status)"
            " VALUES (?, '', '', ?, ?, 'present', ?, '') RETURNING number",
            [origin, row.id, now_us(), is_shown],
        )
        db.run("INSERT INTO readings (number, facts) VALUES (?, '{}')", [number])
    root = os.fsencode(row.root or "")
    if not (root and origin.startswith(root)):
        root = os.path.dirname(origin)  # noqa: PTH120 (bytes)
    scan, state = row.scan, "present" if is_shown else "reference"
    patient = to_json(scan.patient) if scan and scan.patient else None
    db.run(
        "UPDATE rows SET root = ?, state = ?, dirty = ?, pixels_only = ?, format = ?, patient = ?"
        " WHERE number = ?",
        [root, state, is_shown, pixels_only, scan and scan.format, patient, number],
    )
    store_prediction(db, number, row)
    store_reading(db, number, row, network)
    if row.id:
        db.run(
            "INSERT INTO scans (id, copy_group, fingerprint) VALUES (?1, ?1, ?2)"
            " ON CONFLICT DO UPDATE SET fingerprint = ?2",
            [row.id, row.embedding and row.embedding.fingerprint],
        )
    return int(number)


def store_prediction(db: Database, number: int, row: Result) -> None:
    """Replace what the model said of a row."""
    status, label, reason = row.guess or (row.status, row.label, row.reason)
    db.run(
        "UPDATE rows SET path = ?, status = ?, label = ?, reason = ?, model = ?, geometry = ?"
        " WHERE number = ?",
        [row.path, status, label, reason, row.model, geometry_of(row), number],
    )
    facts = {name: getattr(row, name) for name in _FACTS}
    stated = {name: value for name in HEADER_FIELDS if (value := getattr(row, name))}
    facts |= header_fields(row.scan) if row.scan else stated
    if row.embedding and row.embedding.doubts:
        facts["doubts"] = " ".join(row.embedding.doubts)
    facts["probabilities"] = {name: float(f"{p:.7g}") for name, p in row.probabilities.items()}
    update = "UPDATE readings SET facts = ?, release = ? WHERE number = ?"
    db.run(update, [to_json(facts), scansift.__version__, number])


def geometry_of(row: Result) -> str:
    """Spell the part of a scan's geometry that screening sees and that its id does not hold."""
    return " ".join([row.stored_plane or "", *(f"{side:.3g}" for side in row.voxel_mm or ())])


def remove(db: Database, number: int) -> None:
    """Stop counting a row. One that held a scan stays as history."""
    db.run("UPDATE rows SET state = 'removed', dirty = 1, arrived = 0 WHERE number = ?", [number])


def forget(db: Database, condition: str) -> None:
    """Delete the rows that meet an SQL condition, with their readings."""
    db.run(f"DELETE FROM readings WHERE number IN (SELECT number FROM rows WHERE {condition})")
    db.run(f"DELETE FROM rows WHERE {condition}")


def numbers_below(db: Database, origin: bytes, condition: str = "counts") -> list[int]:
    """Return the rows that meet a condition at a path, or within that folder or archive."""
    stem, separator = origin.rstrip(os.fsencode(os.sep)), ord(os.sep)
    bounds = stem + bytes([separator]), stem + bytes([separator + 1])
    within = "origin = ? OR (origin >= ? AND origin < ?)"
    return db.column(f"SELECT number FROM rows WHERE ({within}) AND {condition}", [origin, *bounds])


def _make_way(db: Database, origin: bytes, scan_id: str | None) -> int | None:
    """Return the row that holds this scan at this path. Any other scan there has been replaced."""
    select = "SELECT number, id FROM rows WHERE origin = ? AND counts"
    for number, held in db.run(select, [origin]):
        if held == scan_id:
            return int(number)
        remove(db, number)
    return None


def store_reading(db: Database, number: int, row: Result, network: str | None) -> None:
    """Replace what was read of a row, as far as it has its scan and its embedding."""
    scan, embedding = row.scan, row.embedding
    if scan:
        db.run("UPDATE readings SET scan = ? WHERE number = ?", [pack_scan(scan), number])
    if embedding:
        vectors = embedding.vectors
        centre = vectors.mean(axis=0, dtype=np.float32).tobytes() if len(vectors) else None
        bare = pack(replace(embedding, thumbnails=()))
        thumbnails = pack(embedding.thumbnails) if embedding.thumbnails else None
        db.run(
            "UPDATE readings SET signature = ?, reader = ?, network = ?, centre = ?, embedding = ?,"
            " thumbnails = coalesce(?, thumbnails) WHERE number = ?",
            [scan and scan.signature, READER_VERSION, network, centre, bare, thumbnails, number],
        )
