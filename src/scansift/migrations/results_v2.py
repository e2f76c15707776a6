"""Turn a catalogue of format 2, which release 0.2.0 wrote, into today's."""

import json
import shutil
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from scansift.catalogue import copies
from scansift.catalogue.codec import to_json, typed, unpack_scan
from scansift.catalogue.database import VERSION, Database
from scansift.catalogue.models import FORMERLY_SHIPPED, GIVEN, TAUGHT
from scansift.catalogue.rows import geometry_of
from scansift.catalogue.settings import Screening, Settings, save_settings
from scansift.errors import ScansiftError
from scansift.judge.model import Model
from scansift.judge.variants import header_fields
from scansift.migrations import results_v1, subjects_v2
from scansift.records import Result, Status

_READER = 1
"""The `READER_VERSION` of that release."""

_STATEMENTS = """
INSERT INTO rows (number, origin, root, path, id, since, state, dirty, arrived, status, label,
    reason, model, pixels_only, duplicate_of, rejected)
SELECT number, origin, root, path, id, 0, 'present', unsettled.number IS NOT NULL,
    coalesce(arrived, 0), status, label, reason, model, pixels_only, duplicate_of, dropped
FROM old_rows LEFT JOIN old_unsettled AS unsettled USING (number);

INSERT INTO rows (number, origin, root, path, id, since, state, status, rejected)
SELECT number, origin, origin, origin, id, 0, 'removed', 'ok', dropped FROM old_former;

INSERT INTO rows (number, origin, root, path, id, since, state, status)
SELECT (SELECT seq FROM sqlite_sequence WHERE name = 'old_rows') + rowid,
    origin, origin, origin, id, 0, 'removed', 'ok'
FROM old_places AS p WHERE NOT EXISTS (SELECT * FROM rows WHERE origin = p.origin AND id = p.id);

UPDATE rows SET since = coalesce(
    (SELECT CAST(since * 1e6 AS INT) FROM old_places WHERE origin = rows.origin AND id = rows.id), 0
);

INSERT INTO scans (id, fingerprint, copy_group, label, good)
SELECT id, fingerprint, coalesce(voxels, id), label, good FROM old_scans;

INSERT INTO decisions
SELECT 1000000 * strftime('%s', min(time) OVER (PARTITION BY step)) + step,
    iif(field = 'dropped', (SELECT id FROM rows WHERE number = target), target),
    iif(field = 'dropped', target, NULL), replace(field, 'dropped', 'rejected'),
    before, after, undone
FROM old_history ORDER BY rowid;

INSERT INTO decisions (step, id, field, after)
SELECT 1, id, field, value FROM (
    SELECT id, 'label' AS field, label AS value FROM scans
    UNION ALL SELECT id, 'good', good FROM scans
) AS now WHERE value IS NOT NULL
    AND NOT EXISTS (SELECT * FROM decisions WHERE id = now.id AND field = now.field);

INSERT INTO steps SELECT DISTINCT step, 'release 0.2.0' FROM decisions;

UPDATE scans SET revision = (
    SELECT max(step) FROM decisions JOIN scans AS other USING (id)
    WHERE other.copy_group = scans.copy_group
) WHERE copy_group IN (SELECT copy_group FROM decisions JOIN scans USING (id));
"""

_VERDICTS = """
INSERT INTO verdicts
SELECT DISTINCT id, geometry, iif(json_extract(facts, '$.kind') LIKE 'given%', '0.2.0', NULL), 0,
    CASE WHEN flagged THEN 'flagged' WHEN held THEN 'not_judged'
        WHEN doubt IS NOT NULL THEN 'screening_note' END,
    doubt, facts, pictures
FROM old_verdicts JOIN old_scans USING (id) JOIN rows USING (id) WHERE geometry IS NOT NULL
"""


def migrate(db: Database, *, read_only: bool) -> None:
    """Rewrite the catalogue in one transaction. No scan is read."""
    assert db.file is not None
    with db.transaction():
        if db.version == VERSION:  # Another command was quicker.
            return
        tables = _set_aside(db)
        db.create_tables()
        for statement in _STATEMENTS.split(";"):
            db.run(statement)
        for number in db.column("SELECT number FROM old_readings"):
            _move_reading(db, number)
        db.run(_VERDICTS)
        notes = {name: json.loads(value) for name, value in db.run("SELECT * FROM old_notes")}
        save_settings(db, _settings(db, notes, db.file.parent, read_only))
        if "unread" in notes:
            results_v1.await_scans(db, notes["unread"])
        subjects_v2.migrate(db)
        copies.mark_copies(db, db.column("SELECT DISTINCT id FROM old_rows WHERE copy_doubt > ''"))
        db.add_step("migration")  # Exports can then tell this copy of the results from any other.
        for table in tables:
            db.run(f"DROP TABLE {table}")


def _set_aside(db: Database) -> list[str]:
    """Put `old_` before the name of each table, and return the new names."""
    entries = db.run("SELECT type, name FROM sqlite_master WHERE name NOT LIKE 'sqlite_%'")
    for kind, name in entries:
        if kind != "table" and not name.startswith("people_"):
            db.run(f"DROP {kind} {name}")
    tables = [name for kind, name in entries if kind == "table"]
    for name in tables:
        db.run(f"ALTER TABLE {name} RENAME TO old_{name}")
    return [f"old_{name}" for name in tables]


def _move_reading(db: Database, number: int) -> None:
    """Each is deleted as it is copied, so that the file does not double in size."""
    [(facts, packed, status, description, *shown)] = db.run(
        "SELECT facts, scan, status, CAST(description AS TEXT), closest, confidence, header_label"
        " FROM old_readings LEFT JOIN old_rows USING (number) WHERE number = ?",
        [number],
    )
    facts = json.loads(facts) | dict(
        zip(("closest", "confidence", "header_label"), shown, strict=True)
    )
    scan = json.loads(zlib.decompress(packed)) if packed else {}
    names = {"stamp": "signature", "stamps": "file_signatures"}
    renamed = zlib.compress(to_json({names.get(k, k): v for k, v in scan.items()}).encode(), 1)
    facts |= {"description": description, "stored_plane": facts.get("plane")}
    facts |= header_fields(unpack_scan(renamed)) if packed else {}
    db.run(
        "INSERT INTO readings SELECT number, stamp, ?, encoder, '0.2.0', ?, centre, ?, embedding,"
        " thumbnails FROM old_readings WHERE number = ?",
        [_READER, to_json(facts), packed and renamed, number],
    )
    db.run("DELETE FROM old_readings WHERE number = ?", [number])
    geometry = geometry_of(Result(path="", status=Status(status or "ok"), **typed(facts)))
    patient = scan.get("patient") and to_json(scan["patient"])
    update = "UPDATE rows SET format = ?, patient = ?, geometry = ? WHERE number = ?"
    db.run(update, [scan.get("format"), patient, geometry, number])


def _settings(db: Database, notes: dict[str, Any], folder: Path, read_only: bool) -> Settings:
    lessons = [each for each in notes.get("lessons") or () if each["file"] == notes.get("model")]
    given = lessons[-1]["base"] if lessons else notes.get("given_model")
    used = set(db.column("SELECT DISTINCT model FROM rows"))
    models: dict[str, str] = {}
    versions: dict[str | None, str] = {}
    for noted, file, version in _models(
        folder, notes.get("model"), given, notes.get("given_model")
    ):
        if version in used or lessons:  # A file may have been taught further since it was given.
            models[version] = _kept(file, version, folder, read_only)
            versions[noted] = version
    in_use = notes.get("model") or given
    if in_use and in_use not in versions and (lost := used - {*models, *FORMERLY_SHIPPED, None}):
        # Scanning then waits for a model to be given, as the shipped one would wipe its classes.
        versions[in_use] = min(lost)
        models[min(lost)] = f"{GIVEN}/{min(lost)}.scansift"
    return Settings(
        identity=notes.get("mark") or Settings().identity,
        models=models,
        model=versions.get(in_use),
        base_model=versions.get(given),
        screening=Screening(warnings=tuple(notes.get("screening") or ())),
        protocol=notes.get("protocol"),
        exports=tuple(notes.get("exports") or ()),
        table_digest=None if notes.get("edited") else notes.get("table"),  # to keep it in edited/
        has_receiver=bool(notes.get("log")),
    )


def _models(folder: Path, *noted: str | None) -> Iterator[tuple[str, Path, str]]:
    """Find the models that were noted by their absolute paths, though the folder may have moved."""
    for name in dict.fromkeys(filter(None, noted)):
        lesson = folder / TAUGHT / Path(name).name
        file = lesson if Path(name).parent.name == TAUGHT and lesson.is_file() else Path(name)
        with suppress(ScansiftError):
            yield name, file, Model.load(file).version


def _kept(file: Path, version: str, folder: Path, read_only: bool) -> str:
    if file.parent == folder / TAUGHT:
        return f"{TAUGHT}/{file.name}"
    if read_only:
        return str(file)
    (folder / GIVEN).mkdir(exist_ok=True)
    shutil.copyfile(file, folder / (name := f"{GIVEN}/{version}.scansift"))
    return name
