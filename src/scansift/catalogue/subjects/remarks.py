"""The codes that are stored where the evidence on a scan conflicts, and their sentences."""

from collections.abc import Iterable
from enum import StrEnum, auto

from scansift.catalogue.subjects.entries import Entry


class Remark(StrEnum):
    """What a row says of its subject or its visit. The first two hold it from exports."""

    ID_OF_ANOTHER_PERSON = auto()
    STUDY_OF_ANOTHER_PERSON = auto()
    # Why it was kept apart from a namesake.
    OTHER_SEX = auto()
    OTHER_BIRTH_DATE = auto()
    OTHER_NAME = auto()
    OTHER_AGE = auto()
    ID_AT_OTHER_SITE = auto()
    ID_IN_OTHER_FOLDER = auto()
    NAME_AT_OTHER_SITE = auto()
    NAME_IN_OTHER_FOLDER = auto()
    TWO_PATIENTS_IN_FOLDER = auto()
    # What else is odd.
    TWO_PATIENTS = auto()
    TABLE_JOINS_PATIENTS = auto()
    STUDY_UNDER_TWO_NAMES = auto()
    VISIT_IN_PATIENT_ID = auto()
    ONE_VISIT_AS_TWO_STUDIES = auto()
    TWO_VISITS_IN_A_DAY = auto()
    VISITS_OUT_OF_ORDER = auto()
    ADDED_TO_FOLDER = auto()
    ID_JOINS_FOLDERS = auto()
    VISIT_OVER_A_YEAR = auto()
    STUDY_IN_TWO_VISITS = auto()
    # It has no sentence, since it makes the row unlisted.
    EXCLUDED = auto()


HOLDING = (Remark.ID_OF_ANOTHER_PERSON, Remark.STUDY_OF_ANOTHER_PERSON)

KEPT_APART = {
    Remark.OTHER_SEX: "Scans under the same id give another sex",
    Remark.OTHER_BIRTH_DATE: "Scans under the same id give another birth date",
    Remark.OTHER_NAME: "Scans under the same id give another name",
    Remark.OTHER_AGE: "Scans under the same id give an age that does not fit",
    Remark.ID_AT_OTHER_SITE: "The same patient id is used at another site",
    Remark.ID_IN_OTHER_FOLDER: "The same patient id is used in another person's folder",
    Remark.NAME_AT_OTHER_SITE: "The same name is used at another site",
    Remark.NAME_IN_OTHER_FOLDER: "The same name is used in another folder, for other scans",
    Remark.TWO_PATIENTS_IN_FOLDER: "The headers in this person's folder give several patient ids",
}

_JOIN = (
    "so they were kept apart. If they are one person, give both the same subject with --subjects."
)
_DECIDE = "Move it, or say whose it is by giving its file a row in --subjects."
_SENTENCES = {
    **{remark: f"{cause}, {_JOIN}" for remark, cause in KEPT_APART.items()},
    Remark.ID_OF_ANOTHER_PERSON: "It lies under one person's name, but its header has another "
    f"person's patient id. {_DECIDE}",
    Remark.STUDY_OF_ANOTHER_PERSON: "The rest of its study lies under another person's name. "
    + _DECIDE,
    Remark.TWO_PATIENTS: "This person's headers describe two patients. Part them with --subjects "
    "if so.",
    Remark.TABLE_JOINS_PATIENTS: "The table of subjects gives this subject to patients whose "
    "headers differ in sex or birth date. Check its rows.",
    Remark.STUDY_UNDER_TWO_NAMES: "Its study lies under two people's names or patient ids, though "
    "a study is of one person. Check whose it is.",
    Remark.VISIT_IN_PATIENT_ID: "Its patient id ends in the name of its visit, so it was joined "
    "with the other visits under the rest of that id.",
    Remark.ONE_VISIT_AS_TWO_STUDIES: "Its visit is made of several studies of one day.",
    Remark.TWO_VISITS_IN_A_DAY: "This person has another study on the same day, which was kept as "
    "another visit. If they are one, give both the same session with --subjects.",
    Remark.VISITS_OUT_OF_ORDER: "The names of this person's visits are in another order than their "
    "dates. Check which folder is which visit.",
    Remark.ADDED_TO_FOLDER: "It was joined with the person whose folder it was put in, though its "
    "name does not say whose it is. If it is another's, give its file a row in --subjects.",
    Remark.ID_JOINS_FOLDERS: "Only a short patient id joins this person's studies, which lie in "
    "folders with different names. If those are people, give --pattern or --subjects.",
    Remark.VISIT_OVER_A_YEAR: "Its visit holds studies that are more than a year apart. Check "
    "which visit each belongs to.",
    Remark.STUDY_IN_TWO_VISITS: "Its study lies under two visits. Check which one it belongs to.",
}


def add(remark: Remark, entries: Iterable[Entry]) -> None:
    """Add a remark to each of these rows that lacks it."""
    for entry in entries:
        if remark not in entry.evidence.remarks:
            entry.evidence.remarks += (remark.value,)


def is_held(entry: Entry) -> bool:
    """Tell whether a row may be another person's."""
    return any(remark in HOLDING for remark in entry.evidence.remarks)


def sentences(stored: str | None) -> tuple[str | None, str | None]:
    """Word the codes of a row: why it is held, and what else is to be said."""
    remarks = [Remark(code) for code in (stored or "").split() if code != Remark.EXCLUDED]
    doubt = next((_SENTENCES[each] for each in remarks if each in HOLDING), None)
    return doubt, " ".join(_SENTENCES[each] for each in remarks if each not in HOLDING) or None
