"""Sort one person's scans into visits, and the visits into their order."""

import re
from collections.abc import Hashable, Mapping, Sequence
from itertools import combinations, count
from typing import Any

from scansift.catalogue.subjects import remarks
from scansift.catalogue.subjects.entries import Entry, Group, Key, distinct
from scansift.catalogue.subjects.joining import inherit, scan_ids
from scansift.catalogue.subjects.remarks import Remark
from scansift.catalogue.subjects.words import Kind, place_in_time, same_visit, tokens
from scansift.classes import CLASSES
from scansift.io.grouping import by_key
from scansift.io.subjects import pseudonym

_HARMLESS = (Kind.VISIT, Kind.WEEK, Kind.CODE)


def name_visits(person: Group) -> None:
    """Set `session` and `own_session` for one person's rows, given in order of arrival."""
    # The scanned folders' names are visits only if they tell this person's scans apart.
    firsts = {entry.id: entry for entry in reversed(person) if entry.counts}.values()
    uses_roots = len(distinct(entry.location.root_visit for entry in firsts)) > 1
    for entry in person:
        location = entry.location
        entry.evidence.own_session = location.visit or (location.root_visit if uses_roots else None)
    visits = _keep_sessions(_visits(person))
    for entry in visits.pop(None, []):
        entry.evidence.session = None
    groups = _join_days(list(visits.values()))
    # A scan that was moved out of `baseline` leaves that name behind.
    sessions = inherit(
        groups, lambda e: e.evidence.session if e.counts or not e.location.visit_is_sure else None
    )
    used = set(sessions)
    for group, inherited in zip(groups, sessions, strict=True):
        session = group[0].location.bids_session or inherited
        if session is None and not _had_no_session(group):
            name = _fresh_name(group)
            names = (pseudonym(f"{name}{number}") if number else name for number in count())
            session = next(each for each in names if each not in used)
            used.add(session)
        for entry in group:
            entry.evidence.session = session


def order(visits: Mapping[Key, tuple[str | None, Group]]) -> tuple[dict[Key, int], list[Key]]:
    """Number visits from 1 by their studies' dates, or else by their names.

    Args:
        visits: Each one's name, as its site wrote it, and its scans.

    Returns:
        The numbers, which are none if nothing tells; and the visits whose names contradict them.
    """
    dated = [
        [entry.patient for entry in scans if entry.patient.day and not remarks.is_held(entry)]
        for _, scans in visits.values()
    ]
    one_scale = len({patient.id or patient.name for each in dated for patient in each}) == 1
    moments: list[float] = []
    if one_scale and all(dated):
        moments = [min(patient.day or 0 for patient in each) for each in dated]
    places = [place for name, _ in visits.values() if (place := place_in_time(name or ""))]
    if len({place[:2] for place in places}) > len({place[0] for place in places}):
        places = []  # visit2 and month3 are on different scales
    days = list(map(int, moments))  # an anonymiser may fix the date and leave the time
    scales: list[list[Any]] = [days, places, moments]
    for times in scales:
        if len(set(times)) == len(visits):
            ranks = {time: rank for rank, time in enumerate(sorted(times), 1)}
            numbers = {visit: ranks[time] for visit, time in zip(visits, times, strict=True)}
            return numbers, _contradicted(visits, days)
    return dict.fromkeys(visits, 1) if len(visits) == 1 else {}, []


def _contradicted(visits: Mapping[Key, tuple[str | None, Group]], days: list[int]) -> list[Key]:
    """List the visits of which one has the earlier name and another the earlier date."""
    named = [
        (place, day, visit)
        for (visit, (name, _)), day in zip(visits.items(), days, strict=False)
        if name and (place := place_in_time(name)) and not name.casefold().startswith("unsched")
    ]
    named.sort(key=lambda each: each[:2])
    wrong = [
        (one, other)
        for (early, day, one), (late, other_day, other) in combinations(named, 2)
        if day > other_day and (early[0] < late[0] or early[1] == late[1])
    ]
    return [visit for pair in wrong for visit in pair]


def _had_no_session(visit: Group) -> bool:
    """Tell whether it has only the name of its scanned folder, which came into use later."""
    is_unnamed = not any(entry.location.visit or entry.header.study for entry in visit)
    return is_unnamed and any(entry.visit and not entry.evidence.session for entry in visit)


def _folder(entry: Entry) -> Hashable:
    return entry.evidence.own_session and same_visit(entry.evidence.own_session)


def _visits(person: Group) -> dict[Hashable, Group]:
    """Group by visit. Its name outranks a study, which outranks what may be only a delivery."""
    sure = [entry for entry in person if entry.location.visit_is_sure]
    named = {
        study: _folder(entries[0])
        for study, entries in by_key(sure, lambda entry: entry.header.study).items()
        if study and len(set(map(_folder, entries))) == 1
    }
    studies = {
        name: distinct(entry.header.study for entry in entries)
        for name, entries in by_key(person, _folder).items()
    }

    def visit(entry: Entry) -> Hashable:
        if entry.location.visit_is_sure:
            return _folder(entry)
        beside = studies[_folder(entry)]
        study = entry.header.study or (next(iter(beside)) if len(beside) == 1 else None)
        return named.get(study or "", study) or _folder(entry)

    visits: dict[Hashable, Group] = {}
    first_seen: dict[str, Hashable] = {}
    for key, entries in sorted(
        by_key(person, visit).items(), key=lambda item: not item[1][0].location.visit_is_sure
    ):
        ids = scan_ids(entries)
        if not (entries[0].location.visit_is_sure or entries[0].header.study):  # sent again
            key = next((first_seen[id] for id in sorted(ids) if id in first_seen), key)
        visits.setdefault(key, []).extend(entries)
        first_seen |= dict.fromkeys(ids - first_seen.keys(), key)
    return visits


def _keep_sessions(visits: dict[Hashable, Group]) -> dict[Hashable, Group]:
    """Keep the sessions that an earlier release chose, and add to them what lies beside them."""
    kept: dict[Hashable, Group] = {}
    for key, visit in visits.items():
        old = [entry for entry in visit if entry.evidence.is_kept]
        sessions = {entry.evidence.session for entry in old}
        beside = {entry.name_key: entry.evidence.session for entry in old}
        for entry in visit:
            session = entry.evidence.session if entry.evidence.is_kept else key
            if not entry.evidence.is_kept and sessions:
                session = beside.get(
                    entry.name_key, next(iter(sessions)) if len(sessions) == 1 else key
                )
            kept.setdefault(session, []).append(entry)
    return kept


def _join_days(visits: Sequence[Group]) -> list[Group]:
    """Join the studies of one day that share a dated folder, or add classes to each other."""
    joined: list[Group] = []
    days: dict[Hashable, Group] = {}
    for visit in visits:
        first = visit[0]
        day = first.patient.day and (first.patient_key, int(first.patient.day))
        is_open = day and first.header.study and not first.location.visit_is_sure
        other = days.setdefault(day, visit) if is_open else visit
        if other is visit:
            joined.append(visit)
        elif _are_one_visit(other, visit):
            other += visit
            remarks.add(Remark.ONE_VISIT_AS_TWO_STUDIES, other)
        else:
            joined.append(visit)
            remarks.add(Remark.TWO_VISITS_IN_A_DAY, other + visit)
    return joined


def _are_one_visit(one: Group, other: Group) -> bool:
    if len(distinct(entry.evidence.session for entry in one + other)) > 1:
        return False  # They have been handed out as two.
    folders = [_folder(one[0]), _folder(other[0])]
    if all(folders):
        return folders[0] == folders[1]
    repeated = distinct(entry.label for entry in one) & distinct(entry.label for entry in other)
    return all(label in CLASSES and CLASSES[label].accessory for label in repeated)


def _fresh_name(visit: Group) -> str:
    """Name a new visit. A name such as `baseline` is kept, but none that may hold a date."""
    study = next(filter(None, (entry.header.study for entry in visit)), None)
    entry = next((each for each in visit if each.location.visit_is_sure), visit[0])
    name, location = entry.evidence.own_session or "", entry.location
    is_harmless = name and all(token.kind in _HARMLESS for token in tokens(name))
    if location.visit_is_sure or (is_harmless and not study):
        return re.sub(r"^ses-|[^A-Za-z0-9]", "", name)
    # Scans that only the user's names will join still share the folder of their visit.
    above, found, _ = location.folder.partition(name) if name else ("", "", "")
    is_above = found and location.name is None
    return pseudonym(study or (above + name if is_above else f"{location.folder}/{name}"))
