"""The tables `subjects` and `visits`, which hold the names that every output uses."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import chain, count

from scansift.catalogue.database import Database, marks
from scansift.catalogue.subjects import remarks
from scansift.catalogue.subjects.conflicts import mark_odd_visits, mixed_patients, stated_name
from scansift.catalogue.subjects.entries import HAS_SUBJECT, Entry, Group, distinct, select
from scansift.catalogue.subjects.remarks import Remark
from scansift.catalogue.subjects.table import lists_everyone
from scansift.catalogue.subjects.visits import order
from scansift.io.grouping import by_key
from scansift.io.subjects import pseudonym
from scansift.patient import hash_fields, plain
from scansift.records import SubjectAssignment

_OF_SUBJECT = "visit IN (SELECT number FROM visits WHERE subject = ?)"
_ASSIGNMENT = f"""
    SELECT rows.number, CAST(site AS TEXT), CAST(subjects.name AS TEXT), CAST(visits.name AS TEXT),
        subjects.label, position, CAST(subjects.own_name AS TEXT), CAST(visits.own_name AS TEXT),
        subjects.is_given, visits.is_given, json_type(evidence, '$.given.subject'), remarks
    FROM rows JOIN visits ON visits.number = visit JOIN subjects ON subjects.number = subject
    WHERE {HAS_SUBJECT} AND rows.number IN """


def assignments(db: Database, numbers: Sequence[int]) -> dict[int, SubjectAssignment]:
    """Return the site, the subject and the visit of each of these rows that has them."""
    found, needs_listing = {}, lists_everyone(db)
    for row in db.run(f"{_ASSIGNMENT}({marks(numbers)})", numbers):
        number, site, subject, session, label, position, own_subject, own_session = row[:8]
        given_subject, given_session, is_listed, codes = row[8:]
        doubt, note = remarks.sentences(codes)
        is_excluded = Remark.EXCLUDED in (codes or "").split()
        found[number] = SubjectAssignment(
            site=site,
            subject=subject,
            session=session,
            person=label,
            order=position,
            own_subject=own_subject,
            own_session=own_session,
            given_subject=bool(given_subject),
            given_session=bool(given_session),
            note=note,
            doubt=doubt,
            unlisted=(needs_listing and not is_listed) or is_excluded,
            excluded=is_excluded,
        )
    return found


def subject_key(site: str | None, name: str | None) -> str:
    """Return what is equal for one subject, whatever the case and the punctuation."""
    return hash_fields(*(plain(each or "").encode() for each in (site, name)))


def register(db: Database, site: str | None, name: str | None, session: str | None) -> int:
    """Return a visit's number, adding it and its subject if need be. The first spelling stays."""
    key, visit_key = subject_key(site, name), plain(session or "")
    db.run("INSERT OR IGNORE INTO subjects (key, site, name) VALUES (?, ?, ?)", [key, site, name])
    subject = db.value("SELECT number FROM subjects WHERE key = ?", [key])
    values = [subject, visit_key, session]
    db.run("INSERT OR IGNORE INTO visits (subject, key, name) VALUES (?, ?, ?)", values)
    return int(db.value("SELECT number FROM visits WHERE subject = ? AND key = ?", values[:2]))


def final_names(entry: Entry) -> tuple[str | None, str | None, str | None]:
    """Return a row's site, subject and session: the user's, or else the inferred ones."""
    given = entry.given
    site = given.site if given.subject else None  # an inferred subject is no other site's
    return site, given.subject or entry.subject, given.session or entry.evidence.session


def vacate(db: Database, visit: int) -> None:
    """Tidy up after rows have left a visit, and have the rest of its subject described again."""
    subject = db.value("SELECT subject FROM visits WHERE number = ?", [visit])
    if not db.value("SELECT 1 FROM rows WHERE visit = ? LIMIT 1", [visit]):
        db.run("DELETE FROM visits WHERE number = ?", [visit])
    if number := db.value(f"SELECT number FROM rows WHERE {_OF_SUBJECT} LIMIT 1", [subject]):
        db.run("UPDATE rows SET dirty = 1 WHERE number = ?", [number])
    elif not db.value("SELECT 1 FROM visits WHERE subject = ?", [subject]):
        db.run("DELETE FROM subjects WHERE number = ?", [subject])  # Its label is free again.


def describe(db: Database, visit: int) -> Group:
    """Fill in a visit's subject, all its visits and its rows' remarks, and return its rows."""
    subject = db.value("SELECT subject FROM visits WHERE number = ?", [visit])
    every = select(db, f"{_OF_SUBJECT} ORDER BY number", [subject])
    entries = [entry for entry in every if entry.counts] or every
    _describe_subject(db, subject, entries)
    _settle_remarks(entries)
    mark_odd_visits(entries)
    _describe_visits(db, entries)
    for entry in entries:
        codes = " ".join(entry.evidence.remarks) or None
        db.run("UPDATE rows SET remarks = ?, dirty = 1 WHERE number = ?", [codes, entry.number])
    return every


def _describe_subject(db: Database, subject: int, entries: Group) -> None:
    query = "SELECT CAST(site AS TEXT), CAST(name AS TEXT), label, CAST(own_name AS TEXT)"
    site, name, label, had = db.run(f"{query} FROM subjects WHERE number = ?", [subject])[0]
    is_listed = any(entry.given.subject for entry in entries)
    is_given = is_listed or any(entry.location.bids_subject for entry in entries)
    named = [entry for entry in entries if entry.location.named_as_person] or entries
    own_names = by_key((each for each in named if each.evidence.own_subject), lambda e: e.name_key)
    own_name = own_names.popitem()[1][0].evidence.own_subject if len(own_names) == 1 else None
    if any(entry.evidence.is_kept for entry in entries):
        own_name = had or own_name
    site = site or next(filter(None, (entry.given.site for entry in entries)), None)
    label = label or _free_label(db, site, name)
    db.run(
        "UPDATE subjects SET site = ?, label = ?, own_name = ?, is_given = ? WHERE number = ?",
        [site, label, name if is_listed else own_name, is_given, subject],
    )


def _free_label(db: Database, site: str | None, name: str) -> str:
    """Return letters and digits that no other subject has."""
    label = _letters(name) or pseudonym(name)
    labels = chain([label, _letters(site or "") + label], (f"{label}x{n}" for n in count(2)))
    return next(e for e in labels if not db.value("SELECT 1 FROM subjects WHERE label = ?", [e]))


def _letters(name: str) -> str:
    return re.sub("[^A-Za-z0-9]", "", unicodedata.normalize("NFKD", name))


def _settle_remarks(entries: Group) -> None:
    """Drop the remarks that the user's names have settled, and add what those names got wrong."""
    ids = by_key(entries, lambda entry: entry.patient.id or entry.header.study)
    is_joined = {id: len(distinct(map(stated_name, each))) > 1 for id, each in ids.items()}
    for entry in entries:
        settled: list[Remark] = []
        if entry.given.subject:
            settled += [*remarks.KEPT_APART, Remark.ADDED_TO_FOLDER, Remark.ID_JOINS_FOLDERS]
        if entry.given.source:  # It has a row of its own, or both people have one subject.
            is_decided = not entry.given.whole or is_joined[entry.patient.id or entry.header.study]
            settled += [*remarks.HOLDING, Remark.STUDY_UNDER_TWO_NAMES] * is_decided
        if entry.given.session:
            settled += (Remark.ONE_VISIT_AS_TWO_STUDIES, Remark.TWO_VISITS_IN_A_DAY)
        entry.evidence.remarks = tuple(r for r in entry.evidence.remarks if r not in settled)
    if remark := mixed_patients(entries):
        remarks.add(remark, entries)
    if any(Remark.EXCLUDED in entry.evidence.remarks for entry in entries):
        remarks.add(Remark.EXCLUDED, entries)


def _describe_visits(db: Database, entries: Group) -> None:
    visits = by_key(entries, lambda entry: entry.visit)
    known = {
        number: (_own_session(visit), visit)
        for number, visit in visits.items()
        if len(visits) == 1 or final_names(visit[0])[2] or _own_session(visit)
    }
    positions, contradicted = order(known)
    remarks.add(Remark.VISITS_OUT_OF_ORDER, (e for number in contradicted for e in visits[number]))
    for number, visit in visits.items():
        is_given = any(entry.given.session or entry.location.bids_session for entry in visit)
        db.run(
            "UPDATE visits SET own_name = ?, is_given = ?, position = ? WHERE number = ?",
            [_own_session(visit), is_given, positions.get(number), number],
        )


def _own_session(visit: Group) -> str | None:
    given = (entry.given.session for entry in visit)
    sure = (entry.evidence.own_session for entry in visit if entry.location.visit_is_sure)
    others = (entry.evidence.own_session or entry.evidence.kept_own_session for entry in visit)
    return next(filter(None, (*given, *sure, *others)), None)
