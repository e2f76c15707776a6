"""Assign the dirty rows: read their paths, join them to people, and give those their names."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from functools import partial

from scansift.catalogue.database import Database
from scansift.catalogue.subjects import registry, trees
from scansift.catalogue.subjects.conflicts import mark_strays
from scansift.catalogue.subjects.entries import (
    Entry,
    Given,
    Group,
    dirty_entries,
    entries_below,
    relatives,
    save,
    select,
)
from scansift.catalogue.subjects.joining import join_people, name_people
from scansift.catalogue.subjects.notices import Tally, namesakes, unused_rows
from scansift.catalogue.subjects.paths import split_path
from scansift.catalogue.subjects.table import SubjectTable, lists_everyone, patients_by_name
from scansift.catalogue.subjects.table_rows import read_subjects
from scansift.catalogue.subjects.visits import name_visits
from scansift.io.grouping import by_key
from scansift.tables.cells import Table


def assign_subjects(
    db: Database,
    *,
    roots: Sequence[str] = (),
    pattern: str | None = None,
    table: Table | None = None,
) -> list[str]:
    """Remember the pattern and the table, assign the dirty rows, and return notices for the user.

    Every other row whose assignment may have changed is marked dirty too.

    Args:
        roots: The absolute paths that were just scanned, to which the pattern applies.
    """
    new = {entry.number for entry in _release_guesses(db, roots)}
    if pattern is not None:
        new.update(entry.number for entry in trees.use_pattern(db, roots, pattern))
    for entry, tree in trees.read_paths(db):
        new.add(entry.number)
        pattern = pattern or tree.pattern
    sources, tally = SubjectTable(db), Tally()
    rows = read_subjects(table, sources.needs_site) if table is not None else {}
    if [key for key, (_, source) in rows.items() if sources.add(key, source)]:
        db.run("UPDATE rows SET dirty = 1 WHERE counts OR visit > 0")
    left = _join_dirty_rows(db, sources)
    if sources.bind(dirty_entries(db)):  # A source can be tied to its folder only now.
        left |= _join_dirty_rows(db, sources)
    for visit in left:
        registry.vacate(db, visit)
    described: set[int | None] = set()
    for entry in dirty_entries(db):
        if entry.visit and entry.visit not in described:
            subject = registry.describe(db, entry.visit)
            described.update(each.visit for each in subject)
            tally.add(subject, [each for each in subject if each.number in new])
    return [
        *_remembered(db, roots, list(tally.readings(db, pattern))),
        *tally.warnings(needs_listing=lists_everyone(db)),
        *unused_rows(db, sources, rows),
        *namesakes(db, rows),
    ]


def keep_names(
    db: Database,
    number: int,
    *,
    site: str | None,
    subject: str | None,
    session: str | None,
    given: bool,
) -> None:
    """Have a new row keep the names that it came with. Call this before `assign_subjects`.

    Args:
        given: Whether the user gave them, so that they outrank all that is inferred.
    """
    for entry in select(db, "number = ?", [number]) if subject else ():
        if given:
            entry.evidence.patterned = Given(site, subject, session)
        else:
            entry.subject, entry.evidence.session, entry.evidence.is_kept = subject, session, True
            entry.evidence.patterned = Given(site) if site else None
        save(db, entry)


def _join_dirty_rows(db: Database, sources: SubjectTable) -> set[int]:
    """Put each dirty row and its relatives in their visits. Return the visits that rows left."""
    done: set[int] = set()
    left: set[int] = set()
    for dirty in dirty_entries(db):
        if dirty.number in done:
            continue
        entries = relatives(db, dirty)
        done.update(entry.number for entry in entries)
        for entry in entries:
            entry.evidence.remarks = ()
        mark_strays(entries)
        people = join_people(entries)
        name_people(people, partial(_is_taken, db, {entry.subject for entry in entries}))
        patients = patients_by_name(entries)
        for person in people:
            name_visits(person)
            sources.give_names(person, patients)
            left |= _register(db, person)
    return left


def _is_taken(db: Database, own: set[str | None], subject: str) -> bool:
    query = "SELECT 1 FROM rows WHERE inferred = ? LIMIT 1"
    return subject not in own and bool(db.value(query, [subject]))


def _register(db: Database, person: Group) -> set[int]:
    left = set()
    for names, entries in by_key(person, registry.final_names).items():
        visit = registry.register(db, *names)
        for entry in entries:
            if entry.visit and entry.visit != visit:
                left.add(entry.visit)
            entry.visit = visit
            save(db, entry)
    return left


def _release_guesses(db: Database, roots: Sequence[str]) -> Iterator[Entry]:
    """At a rescan, yield the rows whose earlier join may have been a guess, to be joined afresh.

    Those are the rows with a header, the files that are only numbered, and the repeats of a class
    under other people's names, as in `t1_smith` and `t1_jones`.
    """
    repeated = "SELECT count(DISTINCT id) > 1 FROM rows WHERE visit = ? AND label = ? AND counts"
    for root in roots:
        for entry in entries_below(db, root, "json_extract(evidence, '$.is_kept')"):
            parts = split_path(entry.origin.removeprefix(root), 0, dicom=False)
            is_named_in_file = re.search(
                r"[^/]{subject}$|{subject}[^/]", entry.location.suggestion or ""
            )
            if (
                (entry.patient_key or entry.header.study)
                or not any(part.names_series for part in parts)
                or (is_named_in_file and db.value(repeated, [entry.visit, entry.label]))
            ):
                entry.evidence.is_kept = False
                save(db, entry)
                yield entry


def _remembered(db: Database, roots: Sequence[str], readings: list[str]) -> list[str]:
    """Keep how these folders were read, to say it again when a rescan finds nothing new."""
    said: dict[str, None] = dict.fromkeys(readings)
    for root in map(os.fsencode, roots):
        if readings:
            db.run("UPDATE trees SET readings = ? WHERE root = ?", [json.dumps(readings), root])
        stored = db.value("SELECT readings FROM trees WHERE root = ?", [root])
        said = said or dict.fromkeys(json.loads(stored or "[]"))
    return list(said)
