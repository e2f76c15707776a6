"""Remember the rows of the tables of subjects, and find those that fit each scan."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from pathlib import PurePath

import msgspec
from msgspec.structs import replace

from scansift.catalogue.codec import to_json
from scansift.catalogue.database import Database
from scansift.catalogue.subjects import remarks
from scansift.catalogue.subjects.entries import Entry, Given, Group, Name
from scansift.catalogue.subjects.table_rows import EXCLUDE, OTHERS, Source, key_of
from scansift.io.grouping import by_key
from scansift.patient import plain
from scansift.tables.cells import Row

_PATTERNED = """
SELECT DISTINCT json_extract(evidence, '$.patterned.subject'),
    json_extract(evidence, '$.patterned.site') AS site
FROM rows WHERE counts AND site IS NOT NULL
"""
_NAMED = "SELECT CAST(name AS TEXT), CAST(site AS TEXT) FROM subjects WHERE site IS NOT NULL"
_Sites = defaultdict[str, dict[str, str]]
"""For each subject's `plain` name: its sites, by their `plain` names."""


def lists_everyone(db: Database) -> bool:
    """Tell whether a table names people, and has no row `*` to keep those whom it lacks."""
    if others := db.value("SELECT source FROM subject_sources WHERE key = ?", [key_of(OTHERS)]):
        return bool(json.loads(others).get("excludes"))
    names_somebody = "json_extract(source, '$.given.subject') IS NOT NULL"
    return bool(db.value(f"SELECT 1 FROM subject_sources WHERE {names_somebody} LIMIT 1"))


def patients_by_name(entries: Iterable[Entry]) -> dict[Name | None, Group]:
    """For each `pattern_name`, give a scan of each patient. Removed ones count only if all are."""
    known = (e for e in entries if e.pattern_name and e.patient_key and not remarks.is_held(e))
    found = {}
    for key, scans in by_key(known, lambda entry: entry.pattern_name).items():
        present = [entry for entry in scans if entry.counts] or scans
        found[key] = list({entry.patient_key: entry for entry in present}.values())
    return found


class SubjectTable:
    """The rows of all the tables that a catalogue was given, the latest last."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self.sources: dict[str, Source] = {}
        self._by_patient: dict[str | None, Source] = {}
        self._by_path: dict[str | None, Source] = {}
        for key, text in db.run("SELECT key, source FROM subject_sources ORDER BY rowid"):
            self._index(key, msgspec.convert(json.loads(text), Source))

    def needs_site(self, row: Row, source: str) -> bool:
        """Tell whether a row's site must say which of several sites' subjects its source is.

        Raises:
            ScansiftError: The row would exclude people at several sites.
        """
        name, site = plain(source.removeprefix("sub-")), plain(row["site"])
        earlier = self.sources.get(key_of(source))
        if earlier and len(earlier.sites) == 1 and site in ("", *earlier.sites):
            return False  # It goes on meaning the one whom it meant before a namesake came.
        excludes = row["subject"].casefold() == EXCLUDE
        sites = self._sites_by_pattern[name] | (self._sites_given[name] if excludes else {})
        if excludes and len(sites) > 1 and site not in sites:
            raise row.error(
                f"{source} is a subject at several sites: {', '.join(sorted(sites.values()))}. "
                "Say in the column site which one to exclude."
            )
        return len(sites) > 1 and site in sites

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
        sites: defaultdict[str, set[str]] = defaultdict(set)
        patients: set[str | None] = set()
        for entry in entries if waiting - {key_of(OTHERS)} else ():
            patients |= {id for id in (entry.header.id, entry.patient.id) if id in self._by_patient}
            for path in _paths(entry):
                for key in waiting.intersection(_endings(path)):
                    fits[key].add((path, entry.subject or ""))
            for key in waiting.intersection(map(key_of, _names(entry))) if _site(entry) else ():
                sites[key].add(_site(entry))
        for key in waiting:
            source = self.sources[key]
            folders, subjects = ({place[at] for place in fits.get(key, ())} for at in (0, 1))
            if source.patient in patients:
                self._by_path.pop(source.beside, None)
                source.beside, source.folders = None, []
            elif folders or key in sites:
                source.is_used = False  # until the rows are joined again
                source.sites = source.sites or sorted(sites[key])
                if len(folders) > 1 and len(subjects) > 1:
                    source.folders = []
                elif folders:
                    source.folders, source.subjects = sorted(folders), sorted(subjects)
            else:
                continue
            self._save(source)
        return bool(fits or sites)

    def give_names(self, person: Group, patients: Mapping[Name | None, Group]) -> None:
        """Set `given` on the rows that were inferred to be one person's.

        A scan that neither the table nor the pattern fits, as after a move or in a new delivery,
        takes the names that it had before, or else those of the rest of its person.

        Args:
            patients: What `patients_by_name` gives for the person's relatives.
        """
        is_excluded = False
        for entry in person:
            candidates = [entry] if entry.patient_key else patients.get(entry.pattern_name, [])
            fitting = list(self._fitting(entry, candidates)) if self.sources else []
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
        keys = {
            key_of(f"{site}{start}{each.given.subject}")
            for each in named
            if each.given.source
            for site in ("", f"{each.given.site}/")
            for start in ("", "sub-")
        }
        by_subject = [self.sources[key] for key in keys if key in self.sources]
        if self._use([source for source in by_subject if source.excludes]) or is_excluded:
            remarks.add(remarks.Remark.EXCLUDED, person)

    @cached_property
    def _sites_by_pattern(self) -> _Sites:
        return _sites_of_subjects(self._db, _PATTERNED)

    @cached_property
    def _sites_given(self) -> _Sites:
        return _sites_of_subjects(self._db, _NAMED)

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

    def _fitting(self, entry: Entry, candidates: Group) -> Iterator[tuple[Source, bool]]:
        """Yield the rows that fit, the narrowest first, and whether each is for a whole person.

        Args:
            candidates: A scan of each patient that this one may be of.
        """
        file, *folders = _paths(entry)
        visit, *names = _names(entry)
        yield from self._at(file, entry)
        yield from ((source, False) for source in self._named(visit, entry))
        for folder in folders:
            yield from self._at(folder, entry)
        yield from ((source, True) for name in names for source in self._named(name, entry))
        if remarks.is_held(entry):
            return
        ids = (id for each in candidates for id in (each.header.id, each.patient.id))
        for source in filter(None, map(self._by_patient.get, ids)):
            # Among several patients, a row can only exclude a scan, or go on naming it.
            has_named_it = source.given.source == entry.given.source
            if len(candidates) == 1 or source.excludes or has_named_it:
                yield source, True

    def _named(self, name: str, entry: Entry) -> Iterator[Source]:
        """Yield the rows for a subject or a visit. Where a name is unclear, it can only exclude."""
        if source := self.sources.get(key_of(name)):
            site, is_unclear = _site(entry), source.sites[1:] or source.folders == []
            is_here = site in source.sites or not source.sites
            if (
                not site
                or source.sites == [site]
                or (is_here and (source.excludes or not is_unclear))
            ):
                yield source

    def _at(self, path: str, entry: Entry) -> Iterator[tuple[Source, bool]]:
        ended = (self.sources[key] for key in _endings(path) if key in self.sources)
        bound = (s for s in ended if path in (s.folders or ()) or entry.subject in s.subjects)
        if source := self._by_path.get(path) or next(bound, None):
            yield source, PurePath(entry.location.folder).is_relative_to(path)


def _sites_of_subjects(db: Database, query: str) -> _Sites:
    found: _Sites = defaultdict(dict)
    for subject, site in db.run(query):
        found[plain(subject or "")][plain(site)] = site
    return found


def _site(entry: Entry) -> str:
    """Return the site at which the pattern has put a row's subject, if it has."""
    return name[0] if (name := entry.pattern_name) else ""


def _names(entry: Entry) -> list[str]:
    """List the sources that name a row's visit, and then its subject, the narrowest first."""
    patterned = entry.evidence.patterned or Given()
    subject = patterned.subject or entry.subject
    names = [f"{subject}", f"sub-{subject}"]
    at_site = [f"{patterned.site}/{name}" for name in names if _site(entry)]
    visit = f"{subject}/{patterned.session or entry.evidence.session}"
    return [visit, *at_site, *names, entry.subject or ""]


def _stored(source: Source) -> str:
    return to_json(msgspec.to_builtins(source))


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
    return tuple(key_of("/".join(parts[start:])) for start in range(len(parts)))
