"""From what was inferred and what the user gave to the answer that each row carries."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import mode

from scansift.catalogue.people.persons import Group, bodies_differ, grouped
from scansift.catalogue.people.sighting import Entry, Given
from scansift.catalogue.people.table import Subjects
from scansift.catalogue.people.visits import order
from scansift.patient import hash_fields, plain
from scansift.records import SubjectAssignment


def overrule(person: Group, table: Subjects) -> None:
    """Set `given` on the scans that were inferred to be one person's.

    A scan that neither the table nor the pattern fits, as after a move or in a new delivery,
    takes the names that it had before, or else those of the rest of its person.
    """
    for entry in person:
        listed, patterned = table.names(entry), entry.patterned or Given()
        entry.given = entry.patterned
        if listed:
            site, session = listed.site or patterned.site, listed.session or patterned.session
            entry.given = replace(listed, site=site, session=session)
    named = [(entry, entry.given) for entry in person if entry.given and entry.given.subject]
    by_scan = {entry.sighting.id: given for entry, given in named if entry.sighting.id}
    whole = [(entry, given) for entry, given in named if given.whole]
    by_visit = {entry.session: given.session for entry, given in whole if entry.session}
    agreed = len({(given.site, given.subject) for _, given in whole}) == 1
    for entry in person:
        own = entry.given or Given()
        if own.subject:
            continue
        if earlier := by_scan.get(entry.sighting.id or ""):
            entry.given = earlier
        elif agreed:
            session = own.session or by_visit.get(entry.session or "")
            entry.given = replace(whole[0][1], session=session)


def person_key(entry: Entry) -> str:
    """Return what is equal for the scans of one person, whoever named them."""
    given = entry.given or Given()
    site = given.site if given.subject else None  # an inferred subject is no other site's
    return hash_fields(
        *(plain(name or "").encode() for name in (site, given.subject or entry.subject))
    )


def answers(
    person: Group, names: SubjectAssignment, *, listed_only: bool
) -> Iterator[SubjectAssignment]:
    """Answer for each of one person's scans.

    Args:
        names: The person's site, subject and label.
        listed_only: Whether a table of subjects is meant to have a row for everyone.
    """
    visits = grouped(person, lambda entry: plain(_session(entry) or ""))
    known = {key: (_own_session(each), each) for key, each in visits.items()}
    if len(visits) > 1:
        known.pop("", None)
    numbers = order(known)
    folder_names = [entry.place.name for entry in person if _owns_folder(entry)]
    own_subject = mode([*filter(None, folder_names)] or [None])
    mixed = _mixed(person, visits.values())
    for entry in person:
        given, key = entry.given or Given(), plain(_session(entry) or "")
        yield replace(
            names,
            site=names.site or given.site,
            session=_session(visits[key][0]),
            order=numbers.get(key),
            own_subject=names.subject if given.subject else own_subject,
            own_session=known[key][0] if key in known else None,
            given_subject=bool(given.subject or entry.place.bids_subject),
            given_session=bool(given.session or entry.place.bids_session),
            note=(None if given.subject else entry.note) or mixed,
            unlisted=listed_only and not given.subject,
        )


def _mixed(person: Group, visits: Iterable[Group]) -> str | None:
    """A path's word outranks the headers, but says no more than where a scan was put."""
    if any(entry.given != entry.patterned for entry in person):
        return None  # a table has decided
    patients = grouped(person, lambda entry: entry.patient.id)
    if (
        len({entry.patient.sex for entry in person} - {None}) > 1
        or any(len({entry.patient.id for entry in visit} - {None}) > 1 for visit in visits)
        or any(bodies_differ(each, [entry]) for each in patients.values() for entry in each)
    ):
        return "This person's headers describe two patients. Part them with --subjects if so."
    return None


def _session(entry: Entry) -> str | None:
    return (entry.given.session if entry.given else None) or entry.session


def _own_session(visit: Sequence[Entry]) -> str | None:
    given = (entry.given.session for entry in visit if entry.given)
    sure = (entry.place.visit for entry in visit if entry.place.visit_is_sure)
    return next(filter(None, (*given, *sure, *(entry.place.visit for entry in visit))), None)


def _owns_folder(entry: Entry) -> bool:
    """The folder that was scanned is no name for one of the patients in it."""
    return not (entry.place.by_default and (entry.patient.spelling or entry.patient.study))
