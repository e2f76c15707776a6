"""The optional table that gives subjects and sessions a study's own labels."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from scansift.errors import ScanError
from scansift.io.faults import reading
from scansift.io.find.discover import absolute
from scansift.outputs.manifest import Entry
from scansift.outputs.visits import Visit
from scansift.records import Scan
from scansift.tables.cells import Row, read_table

_ALIASES = {
    **dict.fromkeys(("from", "path", "folder", "patient_id", "patientid", "pseudonym"), "source"),
    **dict.fromkeys(("sub", "participant", "participant_id", "subject_id"), "subject"),
    **dict.fromkeys(("ses", "visit", "session_id"), "session"),
}


def read_subjects(table: Path, entries: Sequence[Entry]) -> dict[str, Visit]:
    """Read the columns `source`, `subject` and `session`. Paths come back absolute as well."""
    endings = _path_endings(entries)
    visits: dict[str, Visit] = {}
    for row in read_table(table, ("source", "subject"), aliases=_ALIASES):
        if not row["source"] or not row["subject"]:
            raise row.error("the source or the subject is empty. Fill it in, or delete the row.")
        visit = Visit(_label(row, "subject"), _label(row, "session") if row["session"] else None)
        source = re.sub(r"\s*/\s*", "/", row["source"].replace("\\", "/")).rstrip("/")
        # A name that several folders bear, such as a series number, means none of them.
        named = endings[source] if len(endings.get(source, ())) == 1 else ()
        for spelling in (source, absolute(table.parent / source), *named):
            if visits.setdefault(spelling, visit) != visit:
                raise row.error("an earlier row gives this source another subject or session.")
    return visits


def _path_endings(entries: Sequence[Entry]) -> dict[str, set[str]]:
    """Index the scans and their folders by each ending of their paths."""
    scans = [Path(entry.origin) for entry in entries if entry.label]
    endings = defaultdict(set)
    for path in {*scans, *(folder for scan in scans for folder in scan.parents)}:
        for start in range(1, len(path.parts)):
            endings["/".join(path.parts[start:])].add(str(path))
    return endings


def _label(row: Row, column: str) -> str:
    label = re.sub(f"^{column[:3]}-", "", row[column], flags=re.IGNORECASE)
    if not re.fullmatch("[A-Za-z0-9]+", label):
        raise row.error(f"BIDS allows only letters and digits in a {column}, not {row[column]!r}.")
    return label


def visit_for(entry: Entry, scan: Scan, table: Mapping[str, Visit] | None) -> Visit:
    """Return the labels to file a scan under.

    Raises:
        ScanError: There is a table, and it lacks the scan. Once filed, a pseudonym would stay.
    """
    assert entry.subject is not None
    if table is None:
        return Visit(entry.subject, entry.session)
    for source in _sources(entry, scan):
        if visit := table.get(source):
            return Visit(visit.subject, visit.session or entry.session)
    raise ScanError(f"The table of subjects has no row for it. Add one for {entry.subject}.")


def _sources(entry: Entry, scan: Scan) -> Iterator[str]:
    """Yield all that a table may call this scan by, in order of precedence."""
    yield from (entry.origin, f"{entry.subject}/{entry.session}")
    yield from map(str, Path(entry.origin).parents)
    yield from (f"{entry.subject}", f"sub-{entry.subject}")
    if scan.format == "dicom":
        from pydicom import dcmread

        with reading():
            tags = dcmread(scan.files[0], force=True, specific_tags=["PatientID"])
            patient = str(tags.get("PatientID", "")).strip()
        yield patient
