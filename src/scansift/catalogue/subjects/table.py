"""`--subjects`: the table that gives people and visits a study's own names."""

import json
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import PurePath

import msgspec
from msgspec.structs import replace

from scansift.catalogue.codec import to_json
from scansift.catalogue.database import Database
from scansift.catalogue.subjects import remarks
from scansift.catalogue.subjects.entries import Entry, Given, Group
from scansift.catalogue.subjects.pattern import own_name
from scansift.errors import ScansiftError
from scansift.io.find.discover import absolute, outermost
from scansift.patient import hash_fields, hash_id
from scansift.tables.cells import Row, Table, read_table

OTHERS = "*"
"""As a source, with any subject: those whom the table lacks keep their names, and are exported."""

EXCLUDE = "exclude"
"""As a subject: the source's person is unlisted, or with `*` all whom the table lacks."""

_ALIASES = {
    **dict.fromkeys(("from", "path", "folder", "patient_id", "patientid", "pseudonym"), "source"),
    **dict.fromkeys(("sub", "participant", "participant_id", "subject_id"), "subject"),
    **dict.fromkeys(("ses", "visit", "session_id"), "session"),
    **dict.fromkeys(("centre", "center", "site_id"), "site"),
}
_ROUNDED = re.compile(r"\d([.,]\d+E[+-]?|E[+-])\d+", re.IGNORECASE)


class Source(msgspec.Struct, omit_defaults=True):
    """One row as it is remembered. A source that may be a patient's id is kept only as a hash.

    Attributes:
        patient: The source as `Patient.id`.
        beside: The source as a path from the table's folder, if there is such a one.
        folders: The paths that ended in it when it first fitted any. None until then.
        subjects: The inferred subjects there, whose later deliveries it fits too.
        is_used: Whether it has fitted any scan.
        excludes: Whether it unlists those whom it fits. They keep what it called them before.
    """

    given: Given
    patient: str | None = None
    beside: str | None = None
    folders: list[str] | None = None
    subjects: list[str] = []
    is_used: bool = False
    excludes: bool = False


def read_subjects(table: Table) -> dict[str, tuple[Row, Source]]:
    """Read the columns `source` and `subject`, and `session` and `site` if they are there."""
    sources: dict[str, tuple[Row, Source]] = {}
    for row in read_table(table, ("source", "subject"), aliases=_ALIASES):
        if not row["source"] or not row["subject"]:
            raise row.error("the source or the subject is empty. Fill it in, or delete the row.")
        for column in ("source", "subject"):
            if _ROUNDED.fullmatch(row[column]):
                raise row.error(
                    f"a spreadsheet has rounded the {column} to {row[column]}, and its last digits "
                    "are lost. Format the column as text, and type or paste the values again."
                )
        text = re.sub(r"\s*/\s*", "/", row["source"].replace("\\", "/")).rstrip("/")
        text = text.removeprefix("./")
        excludes = row["subject"].casefold() == EXCLUDE
        given = Given(source=_key(text))
        if text != OTHERS and not excludes:
            site = own_name("site", row["site"])
            given = Given(site, _name(row, "subject"), _name(row, "session"), source=_key(text))
        beside = absolute(row.table.parent / text)
        source = Source(
            given, hash_id(text), beside if outermost(beside) else None, excludes=excludes
        )
        if sources.setdefault(_key(text), (row, source))[1].given != given:
            raise row.error("an earlier row gives this source another subject, session or site.")
    if not sources:
        raise ScansiftError("The table of subjects has no rows under its header.")
    return sources


def lists_everyone(db: Database) -> bool:
    """Tell whether a table names people, and has no row `*` to keep those whom it lacks."""
    if others := db.value("SELECT source FROM subject_sources WHERE key = ?", [_key(OTHERS)]):
        return bool(json.loads(others).get("excludes"))
    names_somebody = "json_extract(source, '$.given.subject') IS NOT NULL"
    return bool(db.value(f"SELECT 1 FROM subject_sources WHERE {names_somebody} LIMIT 1"))


class SubjectTable:
    """The rows of all the tables that a catalogue was given, the latest last."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self.sources: dict[str, Source] = {}
        self._by_patient: dict[str | None, Source] = {}
        self._by_path: dict[str | None, Source] = {}
        for key, text in db.run("SELECT key, source FROM subject_sources ORDER BY rowid"):
            self._index(key, msgspec.convert(json.loads(text), Source))

    def add(self, key: str, source: Source) -> bool:
        """Remember a row, in place of any of the same source. Tell whether it is new."""
        if earlier := self.sources.get(key):
            if source.excludes:
                source = replace(earlier, excludes=True)
            if (earlier.given, earlier.excludes) == (source.given, source.excludes):
                return False
        self._index(key, source)
        self._db.run("REPLACE INTO subject_sources VALUES (?, ?)", [key, _stored(source)])
        return True

    def bind(self, entries: Iterable[Entry]) -> bool:
        """Tie each source that fits for the first time to its folder. Tell whether any did.

        A name that several people's folders bear, such as a series' number, means none of them.
        Nor does a patient's id mean another's folder.
        """
        waiting = {key for key, source in self.sources.items() if source.folders is None}
        fits: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
        patients: set[str | None] = set()
        for entry in entries if waiting - {_key(OTHERS)} else ():
            patients |= {id for id in (entry.header.id, entry.patient.id) if id in self._by_patient}
            for path in _paths(entry):
                for key in waiting.intersection(_endings(path)):
                    fits[key].add((path, entry.subject or ""))
        for key in waiting:
            source = self.sources[key]
            folders, subjects = ({place[at] for place in fits.get(key, ())} for at in (0, 1))
            if source.patient in patients:
                self._by_path.pop(source.beside, None)
                source.beside, source.folders = None, []
            elif len(folders) > 1 and len(subjects) > 1:
                source.folders = []
            elif folders:
                source.folders, source.subjects = sorted(folders), sorted(subjects)
            if source.folders is not None:
                self._save(source)
        return bool(fits)

    def give_names(self, person: Group) -> None:
        """Set `given` on the rows that were inferred to be one person's.

        A scan that neither the table nor the pattern fits, as after a move or in a new delivery,
        takes the names that it had before, or else those of the rest of its person.
        """
        is_excluded = False
        for entry in person:
            fitting = list(self._fitting(entry)) if self.sources else []
            is_excluded |= self._use([source for source, _ in fitting])
            names = (replace(s.given, whole=whole) for s, whole in fitting if s.given.subject)
            listed, patterned = next(names, None), entry.evidence.patterned or Given()
            entry.evidence.given = entry.evidence.patterned
            if listed:
                site, session = listed.site or patterned.site, listed.session or patterned.session
                entry.evidence.given = replace(listed, site=site, session=session)
        named = [entry for entry in person if entry.given.subject]
        by_scan = {entry.id: entry.given for entry in named if entry.id}
        whole = [entry for entry in named if entry.given.whole]
        by_visit = {entry.evidence.session: entry.given.session for entry in whole}
        is_agreed = len({(entry.given.site, entry.given.subject) for entry in whole}) == 1
        for entry in person:
            if entry.given.subject:
                continue
            if entry.id in by_scan:
                entry.evidence.given = by_scan[entry.id]
            elif is_agreed:
                beside = entry.evidence.session and by_visit.get(entry.evidence.session)
                entry.evidence.given = replace(
                    whole[0].given, session=entry.given.session or beside
                )
        # A person may be excluded by the subject that a table gave them.
        keys = {_key(f"{start}{e.given.subject}") for e in named for start in ("", "sub-")}
        by_subject = [self.sources[key] for key in keys if key in self.sources]
        if self._use([source for source in by_subject if source.excludes]) or is_excluded:
            remarks.add(remarks.Remark.EXCLUDED, person)

    def _index(self, key: str, source: Source) -> None:
        self.sources[key] = source
        if source.patient:
            self._by_patient[source.patient] = source
        if source.beside:
            self._by_path[source.beside] = source

    def _save(self, source: Source) -> None:
        update = "UPDATE subject_sources SET source = ? WHERE key = ?"
        self._db.run(update, [_stored(source), source.given.source])

    def _use(self, sources: list[Source]) -> bool:
        """Note that these rows fit a scan, and tell whether any of them excludes it."""
        for source in sources:
            if not source.is_used:
                source.is_used = True
                self._save(source)
        return any(source.excludes for source in sources)

    def _fitting(self, entry: Entry) -> Iterator[tuple[Source, bool]]:
        """Yield the rows that fit, the narrowest first, and whether each is for a whole person."""
        patterned = entry.evidence.patterned or Given()
        subject = patterned.subject or entry.subject
        file, *folders = _paths(entry)
        yield from self._at(file, entry)
        visit = f"{subject}/{patterned.session or entry.evidence.session}"
        if source := self.sources.get(_key(visit)):
            yield source, False
        for folder in folders:
            yield from self._at(folder, entry)
        for name in (subject, f"sub-{subject}", entry.subject):
            source = self.sources.get(_key(name or ""))
            if source and not (patterned.subject and patterned.site and source.folders == []):
                yield source, True
        for id in () if remarks.is_held(entry) else (entry.header.id, entry.patient.id):
            if source := self._by_patient.get(id):
                yield source, True

    def _at(self, path: str, entry: Entry) -> Iterator[tuple[Source, bool]]:
        ended = (self.sources[key] for key in _endings(path) if key in self.sources)
        bound = (s for s in ended if path in (s.folders or ()) or entry.subject in s.subjects)
        if source := self._by_path.get(path) or next(bound, None):
            yield source, PurePath(entry.location.folder).is_relative_to(path)


def _stored(source: Source) -> str:
    return to_json(msgspec.to_builtins(source))


def _name(row: Row, column: str) -> str | None:
    name = own_name(column, row[column])
    if name and not re.fullmatch(r"[^\W_][\w .+-]*", name):
        raise row.error(f"BIDS allows only letters and digits in a {column}, not {row[column]!r}.")
    return name


def _paths(entry: Entry) -> list[str]:
    """List a scan's path and those above it, with a person's part of a file's name among them."""
    above, folder = _above(entry.origin.rpartition(os.sep)[0]), entry.location.folder
    return [entry.origin, *[folder] * (folder not in above), *above]


@lru_cache(maxsize=64)
def _above(folder: str) -> tuple[str, ...]:
    return (folder, *map(str, PurePath(folder).parents))


@lru_cache(maxsize=256)
def _endings(path: str) -> tuple[str, ...]:
    """Return the keys of the sources that a path could be cut to, the longest first."""
    parts = PurePath(path).as_posix().split("/")
    return tuple(_key("/".join(parts[start:])) for start in range(len(parts)))


def _key(source: str) -> str:
    composed = unicodedata.normalize("NFC", source.casefold())  # macOS decomposes names
    return hash_fields(composed.encode(errors="replace"))
