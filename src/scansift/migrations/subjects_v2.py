"""Carry the subjects and visits of a catalogue of format 2 into today's tables."""

import json
import os
from typing import Any

import msgspec

from scansift.catalogue.codec import to_json
from scansift.catalogue.database import Database
from scansift.catalogue.subjects import registry, trees
from scansift.catalogue.subjects.entries import Given, dirty_entries, save, select
from scansift.catalogue.subjects.remarks import KEPT_APART, Remark
from scansift.catalogue.subjects.table import SubjectTable
from scansift.catalogue.subjects.table_rows import Source

# Of several scans that one path has held with one id, the latest is that of the row.
_OLD_SCAN = """
SELECT sighting, state, whose FROM old_people_scans
WHERE origin = (SELECT origin FROM rows WHERE number = ?1) AND state IS NOT NULL
    AND (present, id) IS (SELECT counts, id FROM rows WHERE number = ?1)
ORDER BY number DESC LIMIT 1
"""


def migrate(db: Database) -> None:
    """Fill today's tables from the `old_` ones. Nobody is joined, parted or renamed."""
    if not db.value("SELECT 1 FROM sqlite_master WHERE name = 'old_people_scans'"):
        return
    unsettled = db.column("SELECT number FROM rows WHERE dirty")
    _move_facts(db)
    for number in db.column("SELECT number FROM rows"):
        for sighting, state, whose in db.run(_OLD_SCAN, [number]):
            _move_scan(
                db, number, json.loads(sighting), json.loads(state), json.loads(whose or "0")
            )
    for _ in trees.read_paths(db):  # Later deliveries find their people by today's reading.
        pass
    _keep_lent_names(db)
    db.run("UPDATE rows SET dirty = 0")
    for number in unsettled:
        db.run("UPDATE rows SET dirty = 1 WHERE number = ?", [number])


def _fact(db: Database, key: str) -> Any:
    query = "SELECT value FROM old_people_facts WHERE key = ?"
    return json.loads(db.value(query, [key.encode(errors="surrogatepass")]) or "null")


def _move_facts(db: Database) -> None:
    """Bring in the patterns and the rows of the tables."""
    for key in db.column("SELECT key FROM old_people_facts WHERE CAST(key AS TEXT) LIKE 'tree %'"):
        name = key.decode(errors="surrogatepass")
        old = _fact(db, name)
        root = name.removeprefix("tree ")
        trees.remember(db, trees.Tree(root, old["pattern"], old["inherited"], old["depth"]))
    if latest := _fact(db, "pattern"):
        trees.remember(db, trees.Tree(trees.LATEST, latest["pattern"], True, latest["depth"]))
    table = SubjectTable(db)
    for key, source in (_fact(db, "sources") or {}).items():
        source["given"]["source"] = key
        table.add(key, msgspec.convert(source, Source))


def _move_scan(db: Database, number: int, sighting: Any, state: Any, whose: Any) -> None:
    """Give a row the names that it had. One that was removed has no `whose`."""
    if not state["subject"]:
        return
    given = state["given"] or {}
    names = whose or _fact(db, f"person {state['person']}") or {"subject": state["subject"]}
    site = given.get("site") if given.get("subject") else None
    session = names.get("session") or given.get("session") or state["session"]
    visit = registry.register(db, site, names["subject"], session)
    db.run(
        "UPDATE rows SET visit = ?, root = ?, patient = ?, format = coalesce(format, ?),"
        " remarks = ? WHERE number = ?",
        [
            *(visit, os.fsencode(sighting["root"].rstrip(os.sep) or os.sep)),
            *(sighting["patient"] and to_json(sighting["patient"]), _format(sighting)),
            *(_remark(names.get("note")), number),
        ],
    )
    _name_visit(db, visit, names, is_current=bool(whose))
    for entry in select(db, "number = ?", [number]):
        entry.subject, entry.evidence.session = state["subject"], state["session"]
        entry.evidence.patterned = msgspec.convert(state["patterned"], Given | None)
        entry.evidence.given = msgspec.convert(state["given"], Given | None)
        entry.evidence.is_kept, entry.evidence.kept_own_session = True, names.get("own_session")
        save(db, entry)


def _format(sighting: Any) -> str | None:
    return "dicom" if sighting["dicom"] else None


def _name_visit(db: Database, visit: int, old: Any, *, is_current: bool) -> None:
    subject = "(SELECT subject FROM visits WHERE number = ?)"
    db.run(
        f"UPDATE OR IGNORE subjects SET label = ? WHERE number = {subject}",
        [old.get("person"), visit],
    )
    if is_current:
        db.run(
            "UPDATE subjects SET site = coalesce(?, site), own_name = ?,"
            f" is_given = max(is_given, ?) WHERE number = {subject}",
            [old["site"], old["own_subject"], old["given_subject"], visit],
        )
        db.run(
            "UPDATE visits SET own_name = ?, is_given = max(is_given, ?), position = ?"
            " WHERE number = ?",
            [old["own_session"], old["given_session"], old["order"], visit],
        )


def _remark(note: str | None) -> str | None:
    """Return the code of a sentence that release 0.2.0 stored."""
    causes = (remark for remark, cause in KEPT_APART.items() if (note or "").startswith(cause))
    return next(causes, Remark.TWO_PATIENTS).value if note else None


def _keep_lent_names(db: Database) -> None:
    """Fix the names that rows had from a path that they have left, of which no row remains."""
    table = SubjectTable(db)
    for dirty in dirty_entries(db, "json_extract(evidence, '$.given.subject') IS NOT NULL"):
        if (
            db.value("SELECT min(number) FROM rows WHERE inferred = ?", [dirty.subject])
            < dirty.number
        ):
            continue
        person = select(db, "inferred = ? ORDER BY number", [dirty.subject])
        had = [entry.given for entry in person]
        table.give_names(person, {})
        for entry, given in zip(person, had, strict=True):
            if given.subject and not entry.given.subject:
                entry.evidence.patterned = entry.evidence.given = given
            save(db, entry)
