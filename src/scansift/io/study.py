"""What a site needs to find a scan's study in its own records."""

import re
from datetime import date
from typing import NamedTuple

from scansift.io.scrubbing import Identifiers
from scansift.io.sidecars import source_fields
from scansift.patient import plain
from scansift.records import Scan

_DATE_FIELDS = ("StudyDate", "SeriesDate", "AcquisitionDate", "AcquisitionDateTime")


class StudyIdentifiers(NamedTuple):
    """A study's identifiers as its header gives them. They may go only to the site that sent it.

    Attributes:
        study_date: As `2020-01-31`.
    """

    patient_id: str | None = None
    study_date: str | None = None
    accession_number: str | None = None


def study_identifiers(scan: Scan) -> StudyIdentifiers:
    """Read the identifiers from a scan's first DICOM file, or from its sidecars.

    An identifier that holds any word of the patient's name is left out.

    Args:
        scan: One whose files can be opened, as `Sources.ready` gives it.

    Raises:
        ScanError: The file or a sidecar cannot be read.
    """
    fields = source_fields(scan)

    def text(name: str) -> str:
        value = fields.get(name)
        return str(value).strip() if isinstance(value, str | int) else ""

    patient_id, name = text("PatientID"), text("PatientName")
    # Anonymisers write one code, such as P001, in place of both the id and the name.
    is_code = plain(name) == plain(patient_id) and re.search(r"\d", name)
    names = Identifiers(names=() if is_code else tuple(re.split(r"\d+", name)))

    def without_name(value: str) -> str | None:
        return value if value and names.remove_from(value) == value else None

    return StudyIdentifiers(
        without_name(patient_id),
        next(filter(None, (_iso_date(text(each)) for each in _DATE_FIELDS)), None),
        without_name(text("AccessionNumber")),
    )


def _iso_date(text: str) -> str | None:
    """Accept only a date that begins with its year, as day and month could not be told apart."""
    found = re.match(r"((?:19|20)\d\d)[-./]?(\d\d)[-./]?(\d\d)", text)
    try:
        return date(*map(int, found.groups())).isoformat() if found else None
    except ValueError:
        return None
