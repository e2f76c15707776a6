"""Sort one person's scans into visits, and the visits into their order."""

import re
from collections.abc import Hashable, Mapping, Sequence
from itertools import count
from typing import Any, TypeVar

from scansift.catalogue.people.persons import Group, grouped, inherit, scan_ids
from scansift.catalogue.people.sighting import Entry
from scansift.catalogue.people.words import Sense, clues, place_in_time
from scansift.io.subjects import pseudonym
from scansift.patient import plain

Visit = TypeVar("Visit", bound=Hashable)

_HARMLESS = (Sense.VISIT, Sense.WEEK, Sense.CODE)


def name_visits(person: Group) -> None:
    """Set the `session` of each of a person's scans, which come in order of arrival."""
    visits = _visits(person)
    for entry in visits.pop(None, []):
        entry.session = None
    groups = list(visits.values())
    sessions = inherit(groups, lambda entry: entry.session if _stays(entry) else None)
    used = set(sessions)
    for group, session in zip(groups, sessions, strict=True):
        session = group[0].place.bids_session or session
        if session is None:
            name = _fresh_name(group)
            names = (pseudonym(f"{name}{number}") if number else name for number in count())
            session = next(each for each in names if each not in used)
            used.add(session)
        for entry in group:
            entry.session = session


def order(visits: Mapping[Visit, tuple[str | None, Sequence[Entry]]]) -> dict[Visit, int]:
    """Number visits from 1 by their studies' dates, or else by their names. Empty if neither tells.

    Args:
        visits: Each one's name, as its site wrote it, and its scans.
    """
    dated = [[e.patient for e in scans if e.patient.day] for _, scans in visits.values()]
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
            return {visit: ranks[time] for visit, time in zip(visits, times, strict=True)}
    return dict.fromkeys(visits, 1) if len(visits) == 1 else {}


def same_visit(name: str) -> Hashable:
    """Give `Month 3`, `M03` and `3m` one value."""
    place = place_in_time(name)
    return place if place and place[1] in ("days", "date", "visit") else plain(name)


def _visits(person: Group) -> dict[Hashable, Group]:
    """A visit's name outranks a study, which outranks a folder that may be only a delivery."""

    def folder(entry: Entry) -> Hashable:
        return entry.place.visit and same_visit(entry.place.visit)

    sure = [entry for entry in person if entry.place.visit_is_sure]
    named = {
        study: folder(entries[0])
        for study, entries in grouped(sure, lambda entry: entry.patient.study).items()
        if study and len(set(map(folder, entries))) == 1
    }
    studies = {
        name: {entry.patient.study for entry in entries} - {None}
        for name, entries in grouped(person, folder).items()
    }

    def visit(entry: Entry) -> Hashable:
        if entry.place.visit_is_sure:
            return folder(entry)
        beside = studies[folder(entry)]
        study = entry.patient.study or (next(iter(beside)) if len(beside) == 1 else None)
        return named.get(study or "", study) or folder(entry)

    visits: dict[Hashable, Group] = {}
    first_seen: dict[str, Hashable] = {}
    for key, entries in sorted(
        grouped(person, visit).items(), key=lambda item: not item[1][0].place.visit_is_sure
    ):
        ids = scan_ids(entries)
        if not (entries[0].place.visit_is_sure or entries[0].patient.study):  # sent again
            key = next((first_seen[id] for id in sorted(ids) if id in first_seen), key)
        visits.setdefault(key, []).extend(entries)
        first_seen |= dict.fromkeys(ids - first_seen.keys(), key)
    return visits


def _stays(entry: Entry) -> bool:
    """A scan that was moved out of `baseline` leaves that name behind."""
    return entry.present or not entry.place.visit_is_sure


def _fresh_name(group: Group) -> str:
    """A name such as `baseline` is kept. One that may hold a date or a person is not."""
    study = next(filter(None, (entry.patient.study for entry in group)), None)
    place = next((each.place for each in group if each.place.visit_is_sure), group[0].place)
    name = place.visit or ""
    harmless = name and all(clue.sense in _HARMLESS for clue in clues(name))
    if place.visit_is_sure or (harmless and not study):
        return re.sub(r"^ses-|[^A-Za-z0-9]", "", name)
    return pseudonym(study or f"{place.folder}/{name}")
