"""`--subjects`: the table that gives people and visits a study's own names."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import PurePath

from scansift.catalogue.people.pattern import own_name
from scansift.catalogue.people.sighting import Entry, Given
from scansift.errors import ScansiftError
from scansift.io.find.discover import absolute, outermost
from scansift.patient import hash_fields, hash_id
from scansift.tables.cells import Row, Table, read_table

OTHERS = "*"
"""As a source, with any subject: those whom the table lacks keep their names, and are exported."""

_ALIASES = {
    **dict.fromkeys(("from", "path", "folder", "patient_id", "patientid", "pseudonym"), "source"),
    **dict.fromkeys(("sub", "participant", "participant_id", "subject_id"), "subject"),
    **dict.fromkeys(("ses", "visit", "session_id"), "session"),
    **dict.fromkeys(("centre", "center", "site_id"), "site"),
}


@dataclass(slots=True)
class Source:
    """One row. A source that may be a patient's id is kept only as a hash.

    Attributes:
        patient: The source as `Patient.id`.
        beside: The source as a path from the table's folder, if there is such a one.
        folders: The paths that ended in it when it first fitted any. None until then.
        subjects: The inferred subjects there, whose later deliveries it fits too.
    """

    given: Given
    patient: str | None = None
    beside: str | None = None
    folders: list[str] | None = None
    subjects: list[str] = field(default_factory=list)


def read_subjects(table: Table) -> dict[str, Source]:
    """Read the columns `source` and `subject`, and `session` and `site` if they are there."""
    sources: dict[str, Source] = {}
    for row in read_table(table, ("source", "subject"), aliases=_ALIASES):
        if not row["source"] or not row["subject"]:
            raise row.error("the source or the subject is empty. Fill it in, or delete the row.")
        text = re.sub(r"\s*/\s*", "/", row["source"].replace("\\", "/")).rstrip("/")
        text = text.removeprefix("./")
        given = Given()
        if text != OTHERS:
            given = Given(row["site"] or None, _name(row, "subject"), _name(row, "session"))
        beside = absolute(row.table.parent / text)
        source = Source(given, hash_id(text), beside if outermost(beside) else None)
        if sources.setdefault(_key(text), source).given != given:
            raise row.error("an earlier row gives this source another subject, session or site.")
    if not sources:
        raise ScansiftError("The table of subjects has no rows under its header.")
    return sources


class Subjects:
    """The rows of all the tables that were given, the latest last."""

    def __init__(self, sources: dict[str, Source]) -> None:
        self.sources = sources
        self.is_complete = bool(sources) and _key(OTHERS) not in sources
        self._by_patient = {each.patient: each for each in sources.values() if each.patient}
        self._by_path = {each.beside: each for each in sources.values() if each.beside}

    def bind(self, entries: Iterable[Entry]) -> int:
        """Tie each source that fits for the first time to its folder. Count those that fit several.

        A name that several people's folders bear, such as a series' number, means none of them.
        Nor does a patient's id mean another's folder.
        """
        fits: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
        patients = set()
        for entry in entries:
            patients.add(entry.patient.id)
            for path in _paths(entry):
                for key in _endings(path):
                    if key in self.sources and self.sources[key].folders is None:
                        fits[key].add((path, entry.subject or ""))
        ambiguous = 0
        for key, places in fits.items():
            source = self.sources[key]
            folders, subjects = (sorted(set(each)) for each in zip(*places, strict=True))
            if source.patient and source.patient in patients:
                self._by_path.pop(source.beside or "", None)
                source.beside, source.folders = None, []
            elif len(folders) > 1 and len(subjects) > 1:
                source.folders = []
                ambiguous += source.beside not in folders
            else:
                source.folders, source.subjects = folders, subjects
        return ambiguous

    def names(self, entry: Entry) -> Given | None:
        """Return what the narrowest row that fits a scan calls it."""
        return next(self._fitting(entry), None) if self.sources else None

    def _fitting(self, entry: Entry) -> Iterator[Given]:
        patterned = entry.patterned or Given()
        subject, session = patterned.subject or entry.subject, patterned.session or entry.session
        file, *folders = _paths(entry)
        yield from self._at(file, entry)
        if source := self.sources.get(_key(f"{subject}/{session}")):
            yield replace(source.given, whole=False)
        for folder in folders:
            yield from self._at(folder, entry)
        for name in (subject, f"sub-{subject}", entry.subject):
            source = self.sources.get(_key(name or ""))
            if source and (not patterned.subject or source.folders != [] or not patterned.site):
                yield source.given
        if source := self._by_patient.get(entry.patient.id or ""):
            yield source.given

    def _at(self, path: str, entry: Entry) -> Iterator[Given]:
        ended = (self.sources[key] for key in _endings(path) if key in self.sources)
        bound = (s for s in ended if path in (s.folders or ()) or entry.subject in s.subjects)
        if source := self._by_path.get(path) or next(bound, None):
            yield replace(source.given, whole=PurePath(entry.place.folder).is_relative_to(path))


def _name(row: Row, column: str) -> str | None:
    name = own_name(column, row[column])
    if name and not re.fullmatch(r"[^\W_][\w .+-]*", name):
        raise row.error(f"BIDS allows only letters and digits in a {column}, not {row[column]!r}.")
    return name


def _paths(entry: Entry) -> list[str]:
    """List a scan's path and those above it, with a person's part of a file's name among them."""
    origin = entry.sighting.origin
    above = _above(origin.rpartition(os.sep)[0])
    return [origin, *[entry.place.folder] * (entry.place.folder not in above), *above]


@lru_cache(maxsize=1024)
def _above(folder: str) -> tuple[str, ...]:
    return (folder, *map(str, PurePath(folder).parents))


@lru_cache(maxsize=4096)
def _endings(path: str) -> tuple[str, ...]:
    """The longest comes first."""
    parts = PurePath(path).as_posix().split("/")
    return tuple(_key("/".join(parts[start:])) for start in range(len(parts)))


def _key(source: str) -> str:
    composed = unicodedata.normalize("NFC", source.casefold())  # macOS decomposes names
    return hash_fields(composed.encode(errors="replace"))
