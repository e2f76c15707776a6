"""Tell which scans are one person's, from their folders and their headers together."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice
from typing import TypeVar

from scansift.catalogue.people.sighting import Entry
from scansift.catalogue.people.words import place_in_time
from scansift.io.subjects import pseudonym
from scansift.patient import is_rare, plain

AGE_TOLERANCE_DAYS = 4 * 365
"""Ages are rounded, and anonymisers move dates."""

_CANDIDATES = 50  # An id that thousands share must not take quadratic time.
_DECIDE = "If they are one person, give both the same subject with --subjects."

Key = TypeVar("Key", bound=Hashable)
Group = list[Entry]


@dataclass(slots=True, eq=False)
class _Person:
    entries: Group
    note: str | None = None


def keys(entry: Entry) -> tuple[str, str | None]:
    """Return what a scan shares with any that may be its person's: a name, and a patient."""
    place, patient = entry.place, entry.patient
    if _goes_by_header(entry):
        return patient.id or patient.name or patient.study or "", patient.id or patient.name
    return plain(place.name) if place.name else place.folder, patient.id or patient.name


def name_persons(entries: Sequence[Entry], is_taken: Callable[[str], bool]) -> list[Group]:
    """Sort related scans into persons, and set each scan's `subject` and `note`.

    Args:
        entries: In order of arrival, all the scans that share a key or an id with one of them.
        is_taken: Tells whether a person outside of these has a subject already.
    """
    persons = _follow_moves(_by_header(_adopt_copies(list(_by_folder(entries)))))
    groups = [sorted(each.entries, key=lambda entry: entry.number) for each in persons]
    subjects = inherit(groups, lambda entry: entry.subject)
    used = set(subjects)
    for person, group, subject in zip(persons, groups, subjects, strict=True):
        label = next(filter(None, (entry.place.bids_subject for entry in group)), None)
        if subject is None or (label and not subject.startswith(label)):
            fresh = _fresh_names(group, label)
            subject = next(name for name in fresh if name not in used and not is_taken(name))
            used.add(subject)
        for entry in group:
            entry.subject, entry.note = subject, person.note
    return groups


def inherit(groups: Sequence[Group], name_of: Callable[[Entry], str | None]) -> list[str | None]:
    """Give each group the name that its scans have had, and no name to two groups.

    A name goes to the earliest scan that bears it and is still there; or else follows a scan
    that has moved; or else stays with the place that has been emptied.
    """
    names: list[str | None] = [None] * len(groups)
    placed = sorted(
        ((entry, at) for at, group in enumerate(groups) for entry in group),
        key=lambda pair: pair[0].number,
    )
    lives = [any(entry.present for entry in group) for group in groups]
    now_in = {e.sighting.id: at for e, at in reversed(placed) if e.present and e.sighting.id}
    claims = [(entry, at) for entry, at in placed if entry.present]
    claims += [(entry, at) for entry, at in placed if lives[at]]
    claims += [(e, now_in[e.sighting.id]) for e, _ in placed if e.sighting.id in now_in]
    taken = set()
    for entry, at in claims + placed:
        if (name := name_of(entry)) and names[at] is None and name not in taken:
            names[at] = name
            taken.add(name)
    return names


def grouped(entries: Iterable[Entry], key: Callable[[Entry], Key]) -> dict[Key, Group]:
    """Group scans, keeping their order."""
    groups: defaultdict[Key, Group] = defaultdict(list)
    for entry in entries:
        groups[key(entry)].append(entry)
    return groups


def scan_ids(entries: Iterable[Entry]) -> set[str]:
    """Return the ids of those that could be read."""
    return {entry.sighting.id for entry in entries if entry.sighting.id}


def _goes_by_header(entry: Entry) -> bool:
    patient = entry.patient
    return entry.place.by_default and bool(patient.id or patient.name or patient.study)


def _by_folder(entries: Sequence[Entry]) -> Iterator[_Person]:
    """Sort by the name in the path. Where one name occurs in several places, weigh them."""
    for namesakes in grouped(entries, lambda entry: keys(entry)[0]).values():
        homes = grouped(namesakes, lambda entry: (entry.place.site, entry.place.home))
        yield from _partition(homes.values(), _folders_differ)


def _folders_differ(one: Group, other: Group) -> str | None:
    first, second = one[0].place, other[0].place
    if _goes_by_header(one[0]):
        return None
    if _both(first.site, second.site) is False:
        return "The same name is used at another site"
    if first.name is None or is_rare(first.name) or scan_ids(one) & scan_ids(other):
        return None
    branches = first.branch and second.branch and first.branch != second.branch
    if branches or _visits_and_classes(one) & _visits_and_classes(other):
        return "The same name is used in another folder, for other scans"
    return None


def _visits_and_classes(entries: Group) -> set[tuple[object, str | None]]:
    """Two people under one protocol repeat each other. A late delivery does not."""
    return {
        (entry.place.visit_is_sure and place_in_time(entry.place.visit or ""), entry.sighting.label)
        for entry in entries
    }


def _adopt_copies(folders: list[_Person]) -> list[_Person]:
    """A folder that names nobody, and repeats the scans of one person, is that person's."""
    kept: list[_Person] = []
    holders: defaultdict[str, set[int]] = defaultdict(set)
    for folder in sorted(folders, key=lambda each: each.entries[0].place.by_default):
        ids = scan_ids(folder.entries)
        others = {at for id in ids for at in islice(holders[id], 2)}
        place = folder.entries[0].place
        repeats = len(others) == 1 and (place.name is None or all(holders[id] for id in ids))
        if place.by_default and repeats:
            at = others.pop()
            kept[at].entries += folder.entries
        else:
            at = len(kept)
            kept.append(folder)
        for id in ids:
            holders[id].add(at)
    return kept


def _by_header(folders: Sequence[_Person]) -> list[_Person]:
    """A header outranks a folder, but no BIDS label. A scan without one follows its folder."""
    persons: list[_Person] = []
    patients: defaultdict[str, list[Group]] = defaultdict(list)
    folder_of = {entry.number: at for at, each in enumerate(folders) for entry in each.entries}
    owned = set()
    for at, folder in enumerate(folders):
        if folder.entries[0].place.bids_subject:
            persons.append(folder)
            continue
        by_patient = grouped(folder.entries, lambda entry: keys(entry)[1])
        nameless = by_patient.pop(None, [])
        if len(by_patient) == 1:
            owned.add(at)
        for patient, entries in by_patient.items():
            units = _alike(entries)
            if at in owned:
                units[0] += nameless
            patients[patient or ""] += units
        if nameless and at not in owned:
            apart = _partition(_alike(nameless), bodies_differ)
            persons += (_Person(each.entries, each.note or folder.note) for each in apart)

    def differ(one: Group, other: Group) -> str | None:
        here, there = folder_of[one[0].number], folder_of[other[0].number]
        return bodies_differ(one, other) or (
            _origins_differ(one[0], other[0], own_folders={here, there} <= owned)
            if here != there or one[0].place.by_default
            else None
        )

    for units in patients.values():
        persons += _partition(sorted(units, key=lambda unit: unit[0].number), differ)
    return persons


def _follow_moves(persons: Sequence[_Person]) -> list[_Person]:
    """A person whose scans have all left, for one other person, was that one."""
    now_with = {e.sighting.id: each for each in persons for e in each.entries if e.present}
    kept = []
    for person in persons:
        heirs = {now_with[id] for id in scan_ids(person.entries) if id in now_with}
        if len(heirs) == 1 and not any(entry.present for entry in person.entries):
            heirs.pop().entries.extend(person.entries)
        else:
            kept.append(person)
    return kept


def _alike(entries: Group) -> list[Group]:
    """Group the scans of one site whose headers say the same of their patient."""

    def said(entry: Entry) -> Hashable:
        return entry.place.site, replace(entry.patient, study=None, day=None, spelling=None)

    return list(grouped(entries, said).values())


def bodies_differ(one: Group, other: Group) -> str | None:
    """Say why two groups' first headers, under one id, cannot be one patient's."""
    first, second = one[0].patient, other[0].patient
    if _both(first.sex, second.sex) is False:
        return "Scans under the same id give another sex"
    if (same_birth := _both(first.born, second.born)) is False:
        return "Scans under the same id give another birth date"
    if same_birth and first.rare_id:
        return None  # a name may be mistyped, or change
    if _both(first.name, second.name) is False:
        return "Scans under the same id give another name"
    born = (first.birth_day, second.birth_day)
    if born[0] and born[1] and abs(born[0] - born[1]) > AGE_TOLERANCE_DAYS:
        return "Scans under the same id give an age that does not fit"
    return None


def _origins_differ(one: Entry, other: Entry, *, own_folders: bool) -> str | None:
    first, second = one.patient, other.patient
    plainly = own_folders and one.place.plainly_a_person and other.place.plainly_a_person
    if plainly and keys(one)[0] != keys(other)[0]:
        return "The same patient id is used in another person's folder"
    if first.rare_id or _both(first.born, second.born):
        return None
    if False in (
        _both(first.institution, second.institution),
        _both(one.place.site, other.place.site),
    ):
        return "The same patient id is used at another site"
    return None


def _both(one: str | None, other: str | None) -> bool | None:
    """Tell whether two values agree, or None unless both are known."""
    return one == other if one and other else None


def _partition(
    units: Iterable[Group], differ: Callable[[Group, Group], str | None]
) -> list[_Person]:
    """Add each unit to the one person that it fits, in order of arrival so that none is undone."""
    persons: list[list[Group]] = []
    cause = None
    for unit in units:
        fitting = []
        for person in persons[-_CANDIDATES:]:
            causes = (differ(unit, other) for other in person[:_CANDIDATES])
            if found := next(filter(None, causes), None):
                cause = found
            else:
                fitting.append(person)
        ids = scan_ids(unit) if len(fitting) > 1 else set()
        fitting = [p for p in fitting if any(ids & scan_ids(each) for each in p)] or fitting
        if len(fitting) == 1:
            fitting[0].append(unit)
        else:
            persons.append([unit])
    groups = [[entry for unit in person for entry in unit] for person in persons]
    rivals = sum(any(entry.present for entry in group) for group in groups) > 1
    note = f"{cause}, so they were kept apart. {_DECIDE}" if rivals else None
    return [_Person(group, note) for group in groups]


def _fresh_names(group: Group, label: str | None) -> Iterator[str]:
    """The first is the first release's name for the person, so that its data sets can grow."""
    seed = next((e.patient.spelling for e in group if keys(e)[1]), None) or group[0].place.folder
    yield label or pseudonym(seed)
    for number in count(2):
        yield f"{label}x{number}" if label else pseudonym(f"{seed}\0{number}")
