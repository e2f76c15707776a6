"""Find where headers contradict each other, or the names that their scans lie under."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence

from scansift.catalogue.subjects import remarks
from scansift.catalogue.subjects.entries import Entry, Group, Name, distinct
from scansift.catalogue.subjects.remarks import Remark
from scansift.io.grouping import by_key, grouped
from scansift.patient import Patient, hash_id

AGE_TOLERANCE_DAYS = 4 * 365
"""Ages are rounded, and anonymisers move dates."""

LONGEST_VISIT_DAYS = 366


def differ(one: object, other: object) -> bool:
    """Tell whether two values are both known, and unequal."""
    return bool(one and other and one != other)


def patients_differ(one: Patient, other: Patient) -> Remark | None:
    """Say why two headers under one id cannot be one patient's."""
    if differ(one.sex, other.sex) or differ(one.sex_letter, other.sex_letter):
        return Remark.OTHER_SEX
    if differ(one.born, other.born) or differ(one.born_check, other.born_check):
        return Remark.OTHER_BIRTH_DATE
    if one.born and other.born and one.rare_id:
        return None  # a name may be mistyped, or change
    if differ(one.name, other.name):
        return Remark.OTHER_NAME
    born = (one.birth_day, other.birth_day)
    if born[0] and born[1] and abs(born[0] - born[1]) > AGE_TOLERANCE_DAYS:
        return Remark.OTHER_AGE
    return None


def stated_name(entry: Entry) -> Name | None:
    """Return the site and the name that a pattern or a path plainly puts a scan under."""
    location = entry.location
    return entry.pattern_name or ((location.branch, entry.name_key) if location.is_plain else None)


def mark_strays(entries: Sequence[Entry]) -> None:
    """Hold the rows that lie under one person's name, with the id or the study of another."""
    people = by_key((each for each in entries if each.counts), stated_name)
    people.pop(None, None)
    named = [entry for person in people.values() for entry in person]

    def has_several(value: Callable[[Entry], Hashable]) -> set[Name | None]:
        return {name for name, each in people.items() if len(distinct(map(value, each))) > 1}

    mixed = has_several(lambda entry: entry.patient.id)
    for id, rows in by_key(named, lambda entry: entry.patient.id).items():
        holders = by_key(rows, stated_name)
        owners = {name for name in holders if name and hash_id(name[1]) == id}
        if id and len(distinct(name and name[1] for name in holders)) > 1:
            for name in holders.keys() - owners if owners else holders.keys() & mixed:
                remarks.add(Remark.ID_OF_ANOTHER_PERSON, holders[name])
    mixed = has_several(lambda entry: entry.header.study)
    for study, rows in by_key(named, lambda entry: entry.header.study).items():
        holders = by_key(_without_copies(rows), stated_name)
        if study and len(distinct(name and name[1] for name in holders)) > 1:
            _mark_shared_study(holders, mixed)


def _without_copies(entries: Group) -> Group:
    """Leave out the held, and one scan under two names, which the catalogue holds itself."""
    names = Counter(id for id, _ in {(entry.id, stated_name(entry)) for entry in entries})
    return [entry for entry in entries if names[entry.id] == 1 and not remarks.is_held(entry)]


def _mark_shared_study(holders: dict[Name | None, Group], mixed: set[Name | None]) -> None:
    """Hold the lesser part of a study among a person's other studies. An anonymiser makes none."""
    sizes = sorted(map(len, holders.values()))
    rows = [entry for each in holders.values() for entry in each]
    one_patient = len(distinct(entry.patient.id for entry in rows)) <= 1
    lesser = [name for name, each in holders.items() if len(each) <= sizes[-2]]
    strays = [entry for name in lesser if name in mixed for entry in holders[name]]
    if strays and one_patient:
        remarks.add(Remark.STUDY_OF_ANOTHER_PERSON, strays)
    else:
        remarks.add(Remark.STUDY_UNDER_TWO_NAMES, rows)


def mixed_patients(subject: Group) -> Remark | None:
    """Say whether the rows that have one subject in the end describe several patients."""
    entries = [entry for entry in subject if not remarks.is_held(entry)]
    patients = by_key(entries, lambda entry: entry.patient.id)
    if any(entry.given.source for entry in entries):
        # Two rows of a table that join namesakes were written knowingly. One row for both was not.
        by_row = grouped(entries, lambda entry: entry.given.source)
        checked = [entries] if len(distinct(patients)) > 1 else by_row
        return Remark.TABLE_JOINS_PATIENTS if any(map(_bodies_differ, checked)) else None
    visits = grouped(entries, lambda entry: entry.visit)
    if (
        _bodies_differ(entries)
        or any(len(distinct(entry.patient.id for entry in visit)) > 1 for visit in visits)
        or any(
            patients_differ(each[0].patient, e.patient) for each in patients.values() for e in each
        )
    ):
        return Remark.TWO_PATIENTS
    return None


def mark_odd_visits(subject: Group) -> None:
    """Remark on a visit whose studies are over a year apart, and on a study in two visits."""
    entries = [entry for entry in subject if not remarks.is_held(entry)]
    # Days are comparable only under one patient id or name.
    for visit in grouped(entries, lambda e: (e.visit, e.header.id or e.header.name)):
        days = distinct(entry.header.day for entry in visit)
        if days and max(days) - min(days) > LONGEST_VISIT_DAYS:
            remarks.add(Remark.VISIT_OVER_A_YEAR, visit)
    for study in grouped(entries, lambda entry: entry.header.study):
        is_decided = any(entry.given.session and not entry.given.whole for entry in study)
        if study[0].header.study and len({entry.visit for entry in study}) > 1 and not is_decided:
            remarks.add(Remark.STUDY_IN_TWO_VISITS, study)


def _bodies_differ(entries: Group) -> bool:
    sexes = distinct(entry.header.sex_letter for entry in entries)
    return len(sexes) > 1 or len(distinct(entry.header.born_check for entry in entries)) > 1
