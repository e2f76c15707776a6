"""A row of the catalogue with its evidence on whose it is, and how that is loaded and saved."""

import json
import os
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, TypeVar

import msgspec

from scansift.catalogue.codec import to_json
from scansift.catalogue.database import Database
from scansift.catalogue.rows import numbers_below
from scansift.patient import Patient, plain

Key = TypeVar("Key", bound=Hashable)
Name = tuple[str, str]
"""A site, and a person's name there."""

HAS_SUBJECT = "(counts OR visit > 0) AND status != 'skipped' AND format IS NOT 'memory'"
"""SQL for the rows that get a subject. A removed one still lends its names to its successors."""

_COLUMNS = (
    "number, origin, root, id, label, format, patient, counts, moved_from, visit,"
    " CAST(inferred AS TEXT), evidence"
)
_LINKS = ("name_key", "pattern_key", "patient_key", "study_key", "inferred", "copy_key")


class Location(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What a scan's path says.

    Attributes:
        folder: The path as far as the person. If it shows none, the scan's own, less its suffix.
        name: The person's name in the path.
        named_as_person: Whether that is a name such as `P01`, or the id in the header.
        is_plain: Whether that, or an id, or a visit below it, leaves no doubt of it.
        is_scanned: Whether the folder is the one that was scanned, and no more plainly a person.
        is_local: Whether the name means nothing outside `home`, as the number of a file.
        is_added: Whether only an earlier reading of the folder says that it is one person's.
        site: The words in the path that name a site.
        home: All the names above the person, but for deliveries and visits.
        branch: Those of them that lie below the folder that was scanned.
        visit: The visit's name in the path.
        visit_is_sure: Whether it outranks the study in a header.
        root_visit: The scanned folder's own name, if it could be a visit's.
        patient_id: The header's id less the visit that ends it, as `Patient.id`.
        reading: This reading, spelled as a pattern.
        suggestion: Where the path is unclear, the pattern that would join more scans.
    """

    folder: str
    name: str | None = None
    named_as_person: bool = False
    is_plain: bool = False
    is_scanned: bool = False
    is_local: bool = False
    is_added: bool = False
    bids_subject: str | None = None
    bids_session: str | None = None
    site: str = ""
    home: str = ""
    branch: str = ""
    visit: str | None = None
    visit_is_sure: bool = False
    root_visit: str | None = None
    patient_id: str | None = None
    reading: str = ""
    suggestion: str | None = None

    @property
    def is_unclear(self) -> bool:
        """Tell whether `name` may be no person's."""
        return bool(self.suggestion) and not self.named_as_person


class Given(msgspec.Struct, frozen=True, omit_defaults=True):
    """The names that a user gave, by a pattern or a table.

    Attributes:
        whole: Whether they were given to the person, and not only to some of their scans.
        source: The key of the table's row that gave them.
    """

    site: str | None = None
    subject: str | None = None
    session: str | None = None
    whole: bool = True
    source: str | None = None


class Evidence(msgspec.Struct, omit_defaults=True):
    """What is stored with a row, as JSON.

    Attributes:
        location: Read once, when the row arrives, so that later deliveries cannot change it.
        patterned: What the pattern read in the path.
        given: What the table and the pattern call it, directly or through the rest of its person.
        is_kept: Whether an earlier release chose its subject and session, and they still hold.
        session: The session that was inferred, whatever the user gave.
        own_subject: The person's name in the path, unless other people lie under it too.
        own_session: The visit's name in the path.
        kept_own_session: The same, as that earlier release read it.
        remarks: The codes of what the evidence left in conflict.
    """

    location: Location | None = None
    patterned: Given | None = None
    given: Given | None = None
    is_kept: bool = False
    session: str | None = None
    own_subject: str | None = None
    own_session: str | None = None
    kept_own_session: str | None = None
    remarks: tuple[str, ...] = ()


@dataclass(slots=True, eq=False)
class Entry:
    """One row, with all that bears on whose it is.

    Attributes:
        header: What its header says of the patient, which may be nothing.
        counts: False once the row is removed.
        visit: Its number in the table `visits`.
        subject: The subject that was inferred, whatever the user gave.
    """

    number: int
    origin: str
    root: str
    id: str | None
    label: str | None
    format: str | None
    header: Patient
    counts: bool
    moved_from: int | None
    visit: int | None
    subject: str | None
    evidence: Evidence

    @property
    def location(self) -> Location:
        """Return what its path says."""
        return self.evidence.location or Location(folder=self.origin)

    @property
    def given(self) -> Given:
        """Return the names that the user gave it, which may be none."""
        return self.evidence.given or Given()

    @property
    def patient(self) -> Patient:
        """Return `header`, less what was hashed with an id that differs at each visit."""
        if id := self.location.patient_id:
            return replace(self.header, id=id, sex=None, born=None, day=None, birth_day=None)
        return self.header

    @property
    def patient_key(self) -> str | None:
        """Return what is equal for the headers of one patient."""
        return self.location.patient_id or self.header.id or self.header.name

    @property
    def name_key(self) -> str:
        """Return what is equal for the paths that give one name, or else one folder."""
        location = self.location
        if location.name and location.is_unclear:  # `first` in `1001/first` links nobody else
            return f"{location.branch}/{plain(location.name)}"
        return plain(location.name) if location.name else f"{location.folder}/"

    @property
    def pattern_name(self) -> Name | None:
        """Return the site and the subject that the pattern gives it, as `plain` text."""
        read = self.evidence.patterned or Given()
        return (plain(read.site or ""), plain(read.subject)) if read.subject else None

    @property
    def is_loose(self) -> bool:
        """Tell whether it lies in no plain person's folder, so that a copy may say whose it is."""
        location = self.location
        return location.name is None or location.is_scanned or location.is_unclear


Group = list[Entry]


def select(db: Database, condition: str, values: Sequence[Any] = ()) -> Group:
    """Load the rows that meet an SQL condition."""
    found = db.run(f"SELECT {_COLUMNS} FROM rows WHERE {HAS_SUBJECT} AND {condition}", values)
    return [_entry(*row) for row in found]


def dirty_entries(db: Database, condition: str = "1") -> Iterator[Entry]:
    """Yield the dirty rows in order of arrival, holding few at a time."""
    last, some = 0, f"dirty AND dirty = 1 AND number > ? AND {condition} ORDER BY number LIMIT 128"
    while entries := select(db, some, [last]):
        last = entries[-1].number
        yield from entries


def entries_below(db: Database, root: str, condition: str = "1") -> Iterator[Entry]:
    """Yield the rows that count at or within a path, and have been assigned before."""
    for number in numbers_below(db, os.fsencode(root)):
        yield from select(db, f"number = ? AND visit > 0 AND {condition}", [number])


def relatives(db: Database, entry: Entry) -> Group:
    """Load all the rows that are linked to one, however remotely, in order of arrival."""
    found, asked = {entry.number: entry}, set()
    queue = [entry]
    while queue:
        each = queue.pop()
        *shared, copy_key = _links(each)
        # Only a loose copy takes its person from another, so a common scan links nobody else.
        wanted = [*shared, each.id, copy_key, each.moved_from]
        for link in zip((*_LINKS, "id", "number"), wanted, strict=True):
            if link[1] and link not in asked:
                asked.add(link)
                for number in db.column(f"SELECT number FROM rows WHERE {link[0]} = ?", link[1:]):
                    if number not in found:
                        loaded = select(db, "number = ?", [number])
                        found.update((other.number, other) for other in loaded)
                        queue += loaded
    return [found[number] for number in sorted(found)]


def save(db: Database, entry: Entry) -> None:
    """Store a row's evidence, its links and its visit, and mark it dirty."""
    links = ", ".join(f"{column} = ?" for column in _LINKS)
    db.run(
        f"UPDATE rows SET {links}, evidence = ?, visit = ?, dirty = 1 WHERE number = ?",
        [*_links(entry), to_json(msgspec.to_builtins(entry.evidence)), entry.visit, entry.number],
    )


def distinct(values: Iterable[Key | None]) -> set[Key]:
    """Return the different values that are not empty."""
    return {value for value in values if value}


def _links(entry: Entry) -> tuple[str | None, ...]:
    """Return a row's values for the columns `_LINKS`."""
    by_name = entry.name_key, entry.pattern_name and "/".join(entry.pattern_name)
    copy_key = entry.id if entry.is_loose else None
    return *by_name, entry.patient_key, entry.header.study, entry.subject, copy_key


def _entry(number: int, origin: bytes, root: bytes, *columns: Any) -> Entry:
    id, label, format, patient, counts, moved_from, visit, subject, stored = columns
    scan = (number, os.fsdecode(origin), os.fsdecode(root), id, label, format, _patient(patient))
    evidence = msgspec.convert(json.loads(stored or "{}"), Evidence)
    return Entry(*scan, bool(counts), moved_from, visit, subject, evidence)


@lru_cache(maxsize=64)
def _patient(stored: str | None) -> Patient:
    return msgspec.json.decode(stored or "{}", type=Patient)
