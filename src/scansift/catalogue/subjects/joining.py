"""Tell which related scans are one person's, from their folders and their headers together."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import PurePath

from scansift.catalogue.subjects import remarks
from scansift.catalogue.subjects.conflicts import differ, patients_differ, stated_name
from scansift.catalogue.subjects.entries import Entry, Group, Location, distinct
from scansift.catalogue.subjects.remarks import Remark
from scansift.catalogue.subjects.words import is_id, same_visit
from scansift.io.grouping import by_key, grouped
from scansift.io.subjects import pseudonym
from scansift.patient import is_rare, plain

_CANDIDATES = 50  # An id that thousands share must not take quadratic time.


def join_people(entries: Sequence[Entry]) -> list[Group]:
    """Sort related rows, given in order of arrival, into people."""
    folders = list(_by_folder(entries))
    people = _keep_earlier_joins(_by_study(_by_patient(folders)))
    people = [sorted(each, key=lambda entry: entry.number) for each in _follow_copies(people)]
    _name_folders(folders, people)
    for person in people:
        _remark_on_weak_joins(person)
    return people


def name_people(people: Sequence[Group], is_taken: Callable[[str], bool]) -> None:
    """Set each row's `subject`: the one that its person has had, or else a new one."""
    subjects = inherit(people, lambda entry: entry.subject)
    used = set(subjects)
    for person, subject in zip(people, subjects, strict=True):
        label = next(filter(None, (entry.location.bids_subject for entry in person)), None)
        if subject is None or (label and not subject.startswith(label)):
            fresh = _fresh_names(person, label)
            subject = next(name for name in fresh if name not in used and not is_taken(name))
            used.add(subject)
        for entry in person:
            entry.subject = subject


def inherit(groups: Sequence[Group], name_of: Callable[[Entry], str | None]) -> list[str | None]:
    """Give each group the name that its scans have had, and no name to two groups.

    A name goes to the earliest scan that bears it and is still there; or else to the place that
    is still in use; or else follows a scan that has moved.
    """
    names: list[str | None] = [None] * len(groups)
    placed = sorted(
        ((entry, at) for at, group in enumerate(groups) for entry in group),
        key=lambda pair: (remarks.is_held(pair[0]), pair[0].number),
    )
    lives = [any(entry.counts for entry in group) for group in groups]
    now_in = {entry.id: at for entry, at in reversed(placed) if entry.counts and entry.id}
    claims = [(entry, at) for entry, at in placed if entry.counts]
    claims += [(entry, at) for entry, at in placed if lives[at]]
    claims += [(entry, now_in[entry.id]) for entry, _ in placed if entry.id in now_in]
    taken = set()
    for entry, at in claims + placed:
        if (name := name_of(entry)) and names[at] is None and name not in taken:
            names[at] = name
            taken.add(name)
    return names


def scan_ids(entries: Iterable[Entry]) -> set[str]:
    """Return the ids of those that could be read."""
    return distinct(entry.id for entry in entries)


def _by_folder(entries: Sequence[Entry]) -> Iterator[Group]:
    """Group by the name in the path. Where one name occurs in several places, weigh them."""
    for namesakes in grouped(entries, lambda entry: entry.name_key):
        if namesakes[0].location.name is None:  # The same path may hold another study later.
            studies = by_key(namesakes, lambda entry: entry.header.study)
            yield from studies.values() if len(distinct(studies)) > 1 else [namesakes]
            continue
        homes = grouped(namesakes, lambda entry: (entry.location.site, entry.location.home))
        for folder, cause in _partition(homes, _folders_differ):
            if cause:
                is_labelled = folder[0].location.bids_subject
                remarks.add(cause, (e for e in folder if is_labelled or _has_only_name(e)))
            yield folder


def _has_only_name(entry: Entry) -> bool:
    """Tell whether no header will say whose a scan is, as it does for a study's series `301`."""
    return not entry.patient_key and (entry.location.is_plain or not entry.header.study)


def _folders_differ(one: Group, other: Group) -> Remark | None:
    """Say why one name under other folders is another person's."""
    first, second = one[0].location, other[0].location
    if differ(first.site, second.site):
        return Remark.NAME_AT_OTHER_SITE
    is_local = first.is_local or second.is_local
    if scan_ids(one) & scan_ids(other) or (is_rare(first.name or "") and not is_local):
        return None
    # Two people under one protocol repeat each other's visits. A later delivery adds to them.
    is_dated = all(e.location.visit or e.location.root_visit for e in (one[0], other[0]))
    adds = is_dated and not is_local and not _visits_and_classes(one) & _visits_and_classes(other)
    is_one_tree = _is_one_tree(first, second) and not differ(first.branch, second.branch)
    return None if adds and is_one_tree else Remark.NAME_IN_OTHER_FOLDER


def _is_one_tree(one: Location, other: Location) -> bool:
    """Tell whether one place lies within the other, unlike `leeds` and `york`."""
    outer, inner = sorted((f"{one.home}/", f"{other.home}/"), key=len)
    return inner.startswith(outer.lstrip("/"))


def _visits_and_classes(entries: Group) -> set[tuple[Hashable, str | None]]:
    return {
        (entry.location.visit_is_sure and same_visit(entry.location.visit or ""), entry.label)
        for entry in entries
    }


def _by_patient(folders: Sequence[Group]) -> list[Group]:
    """Regroup by header, which outranks a folder but no BIDS label.

    A scan that has no patient in its header, or another person's, follows its folder.
    """
    people: list[Group] = []
    units: defaultdict[str, list[Group]] = defaultdict(list)
    for folder in folders:
        if folder[0].location.bids_subject:
            people.append(folder)
            continue
        patients = by_key(folder, lambda e: None if remarks.is_held(e) else e.patient_key)
        followers = patients.pop(None, [])
        for patient, entries in patients.items():
            units[patient or ""] += _alike(entries)
            if len(patients) == 1:
                units[patient or ""][-1] += followers
        if len(patients) != 1 and followers:
            people += _remarked(_partition(_alike(followers), _headers_differ))
        present = [entry for each in patients.values() for entry in each if entry.counts]
        if len({entry.patient_key for entry in present}) > 1:
            remarks.add(Remark.TWO_PATIENTS_IN_FOLDER, (e for e in present if e.location.is_plain))
    for each in units.values():
        people += _remarked(_partition(sorted(each, key=lambda unit: unit[0].number), _ids_differ))
    return people


def _alike(entries: Group) -> list[Group]:
    """Group the scans of one site whose headers say the same of their patient."""

    def said(entry: Entry) -> Hashable:
        return entry.location.site, replace(entry.patient, study=None, day=None, spelling=None)

    return grouped(entries, said)


def _headers_differ(one: Group, other: Group) -> Remark | None:
    if remarks.is_held(one[0]) or remarks.is_held(other[0]) or _share_a_study(one, other):
        return None
    return patients_differ(one[0].patient, other[0].patient)


def _share_a_study(one: Group, other: Group) -> bool:
    return bool(distinct(e.header.study for e in one) & distinct(e.header.study for e in other))


def _ids_differ(one: Group, other: Group) -> Remark | None:
    """Say why two groups of headers under one patient id are two people's."""
    if cause := patients_differ(one[0].patient, other[0].patient):
        return cause
    first, second = one[0], other[0]
    here, there = first.location, second.location
    is_one_folder = here.is_plain and (first.name_key, here.home) == (second.name_key, there.home)
    if is_one_folder or _share_a_study(one, other):
        return None
    are_two_names = first.name_key != second.name_key
    if are_two_names and here.is_plain and there.is_plain:
        repeats = any(visit for visit, _ in _visits_and_classes(one) & _visits_and_classes(other))
        if repeats or (here.named_as_person and there.named_as_person):
            return Remark.ID_IN_OTHER_FOLDER
    if (first.patient.born and second.patient.born) or scan_ids(one) & scan_ids(other):
        return None
    # 101 and 201 under two dates are the numbers of series. Side by side, they are people's.
    are_beside = PurePath(here.folder).parent == PurePath(there.folder).parent
    are_ids = is_id(here.name or "") and is_id(there.name or "")
    if are_two_names and are_ids and (are_beside or (here.is_plain and there.is_plain)):
        return Remark.ID_IN_OTHER_FOLDER
    if first.patient.rare_id:
        return None
    institutions = first.patient.institution, second.patient.institution
    if differ(*institutions) or differ(here.site, there.site):
        return Remark.ID_AT_OTHER_SITE
    is_elsewhere = not _is_one_tree(here, there) or (
        not are_two_names and here.home != there.home and _folders_differ(one, other)
    )
    return Remark.ID_IN_OTHER_FOLDER if is_elsewhere else None


def _by_study(people: list[Group]) -> list[Group]:
    """Bring each study together, unless its headers or BIDS labels name several people."""

    def is_free(entry: Entry) -> bool:
        return not entry.location.bids_subject and not remarks.is_held(entry)

    person_of = {entry: at for at, person in enumerate(people) for entry in person}
    present = (entry for entry in person_of if entry.counts)
    for study, entries in by_key(present, lambda entry: entry.header.study).items():
        sizes = Counter(person_of[entry] for entry in entries if not remarks.is_held(entry))
        if not study or len(sizes) < 2:
            continue
        if len(distinct(entry.patient_key for entry in entries)) > 1 or any(
            patients_differ(entries[0].patient, entry.patient)
            for entry in entries
            if entry.patient_key
        ):
            remarks.add(Remark.STUDY_UNDER_TWO_NAMES, entries)
            continue
        known = (e for e in entries if e.location.bids_subject or (e.patient_key and is_free(e)))
        home = next((person_of[entry] for entry in known), sizes.most_common(1)[0][0])
        for at in sizes.keys() - {home}:
            has_others = len(distinct(entry.header.study for entry in people[at])) > 1
            own = [entry for entry in people[at] if entry.header.study == study]
            if has_others and any(map(stated_name, own)):
                continue  # The same scan under two people, which the catalogue holds.
            person_of |= dict.fromkeys(filter(is_free, own if has_others else people[at]), home)
    return grouped(person_of, person_of.__getitem__)


def _follow_copies(people: list[Group]) -> list[Group]:
    """Join to a person the scans that have moved to them, and the loose copies of their scans."""
    holders: dict[str, list[int]] = defaultdict(list)
    kept: list[Group] = []

    def is_loose(person: Group) -> bool:
        return all(entry.is_loose and not entry.patient_key for entry in person)

    for person in sorted(people, key=lambda each: (is_loose(each), min(e.number for e in each))):
        ids, at = scan_ids(person), len(kept)
        others = {each for id in ids for each in holders[id][:2]}
        if is_loose(person) and len(others) == 1 and all(holders[id] for id in ids):
            kept[others.pop()] += person
            continue
        kept.append(person)
        for id in ids:
            holders[id].append(at)
    now_with = {entry.id: at for at, person in enumerate(kept) for entry in person if entry.counts}
    for person in kept:
        heirs = {now_with[id] for id in scan_ids(person) if id in now_with}
        if len(heirs) == 1 and not any(entry.counts for entry in person):
            kept[heirs.pop()].extend(person)
            person.clear()
    return [person for person in kept if person]


def _keep_earlier_joins(people: list[Group]) -> list[Group]:
    """Merge the people whom an earlier release made one, until a rescan reviews them."""
    firsts: dict[str, Group] = {}
    for person in people:
        own = distinct(entry.subject for entry in person if entry.evidence.is_kept)
        first = next((firsts[subject] for subject in own if subject in firsts), person)
        firsts |= dict.fromkeys(own - firsts.keys(), first)
        if first is not person:
            first += person
            person.clear()
    return [person for person in people if person]


def _remark_on_weak_joins(person: Group) -> None:
    """Say where a person's scans were joined although their ids or folders speak against it."""
    remarks.add(Remark.VISIT_IN_PATIENT_ID, (e for e in person if e.location.patient_id))
    remarks.add(
        Remark.ADDED_TO_FOLDER, (e for e in person if e.location.is_added and not e.patient_key)
    )
    by_id = [
        entry
        for entry in person
        if entry.counts and entry.header.id and entry.location.name and not remarks.is_held(entry)
        if not (entry.header.rare_id or entry.header.born or entry.header.name)
    ]
    studies = grouped(by_id, lambda entry: entry.header.study)
    names = [{plain(entry.location.name or "") for entry in study} for study in studies]
    if names and not set.intersection(*names):
        remarks.add(Remark.ID_JOINS_FOLDERS, by_id)


def _name_folders(folders: Sequence[Group], people: Sequence[Group]) -> None:
    """Set `own_subject` where a folder's name is that of one person alone."""
    person_of = {entry: at for at, person in enumerate(people) for entry in person}
    for folder in folders:
        is_alone = len({person_of[entry] for entry in folder if entry.counts}) == 1
        for entry in folder:
            location = entry.location
            is_word = not any(map(str.isdigit, location.name or ""))
            is_common = is_word and Remark.NAME_IN_OTHER_FOLDER in entry.evidence.remarks
            # A site that has sent one patient's headers so far looks like that patient's folder.
            may_be_site = (entry.patient_key or entry.header.study) and not location.is_plain
            is_unclear = location.suggestion or is_common or may_be_site
            is_own = location.named_as_person or (is_alone and not is_unclear)
            entry.evidence.own_subject = location.name if is_own else None


def _partition(
    units: Iterable[Group], differs: Callable[[Group, Group], Remark | None]
) -> list[tuple[Group, Remark | None]]:
    """Add each unit to the one person that it fits, and return the people with why they differ."""
    people: list[list[Group]] = []
    cause = None
    for unit in units:
        fitting = []
        for person in people[-_CANDIDATES:]:
            causes = (differs(unit, other) for other in person[:_CANDIDATES])
            if found := next(filter(None, causes), None):
                cause = found
            else:
                fitting.append(person)
        if len(fitting) > 1:
            ids = scan_ids(unit)
            fitting = [p for p in fitting if any(ids & scan_ids(each) for each in p)]
        if len(fitting) == 1:
            fitting[0].append(unit)
        else:
            people.append([unit])
    groups = [[entry for unit in person for entry in unit] for person in people]
    are_rivals = sum(any(entry.counts for entry in group) for group in groups) > 1
    return [(group, cause if are_rivals else None) for group in groups]


def _remarked(people: Iterable[tuple[Group, Remark | None]]) -> Iterator[Group]:
    for person, cause in people:
        if cause:
            remarks.add(cause, person)
        yield person


def _fresh_names(person: Group, label: str | None) -> Iterator[str]:
    """Yield names for a new person. The first is every release's, so that data sets can grow."""
    known = (e.header.spelling for e in person if e.patient_key and not remarks.is_held(e))
    seed = next(known, None) or person[0].location.folder
    yield label or pseudonym(seed)
    for number in count(2):
        yield f"{label}x{number}" if label else pseudonym(f"{seed}\0{number}")
