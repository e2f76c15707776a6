"""Tell the user how people were read, what was left open, and which rows of a table fit nobody."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from scansift.catalogue.database import Database
from scansift.catalogue.subjects import remarks
from scansift.catalogue.subjects.advice import advise
from scansift.catalogue.subjects.entries import Entry, Group
from scansift.catalogue.subjects.remarks import Remark
from scansift.catalogue.subjects.table import SubjectTable
from scansift.catalogue.subjects.table_rows import OTHERS, Source
from scansift.patient import hash_id, plain
from scansift.tables.cells import Row

_SHOWN = 3
_SHOWN_ROWS = 10
_MAX_DIGITS = 16
_BY_PATTERN = "by the pattern"


class Tally:
    """Counts what happened to the rows of one call."""

    def __init__(self) -> None:
        self._ways: Counter[str] = Counter()
        self._suggestions: Counter[tuple[str, ...]] = Counter()
        self._examples: dict[tuple[str, ...], Entry] = {}
        self._counts: Counter[str] = Counter()

    def add(self, entries: Group, new: Group) -> None:
        """Count one subject's rows, of which some had their paths read in this call."""
        is_kept = any(entry.evidence.is_kept for entry in entries)
        copies = Counter(entry.id for entry in entries)
        for entry in new:
            self._ways[_way(entry)] += 1
            is_joined = is_kept or copies[entry.id] > 1
            if not is_joined and (patterns := _suggestions(entry)):
                self._suggestions[patterns] += 1
                self._examples.setdefault(patterns, entry)
        for entry in filter(lambda entry: entry.counts, entries):
            if Remark.EXCLUDED in entry.evidence.remarks:
                self._counts["excluded"] += 1
                continue
            self._counts["held" if remarks.is_held(entry) else "noted"] += bool(
                entry.evidence.remarks
            )
            self._counts["joined"] += Remark.TABLE_JOINS_PATIENTS in entry.evidence.remarks
            self._counts["unlisted"] += not entry.given.subject
            self._counts["patterned"] += bool(entry.given.subject and not entry.given.source)

    def readings(self, db: Database, pattern: str | None) -> Iterator[str]:
        """Say how the new rows were read, and which patterns would join those that are apart."""
        if not self._ways:
            return
        ways = (f"{way} ({_scans(n)})" for way, n in self._ways.most_common(_SHOWN))
        said = ", and ".join(ways).replace(_BY_PATTERN, f"{_BY_PATTERN} '{pattern}'", 1)
        advice = "To overrule that, give --pattern or --subjects."
        if pattern:
            misfits = self._ways.total() - self._ways[_BY_PATTERN]
            advice = f"The pattern names no subject for {_scans(misfits)}." if misfits else ""
        yield f"People were read {said}. {advice}".strip()
        for suggestion, scans in self._suggestions.most_common(_SHOWN * (self._ways.total() > 1)):
            advice = advise(db, suggestion, self._examples[suggestion])
            yield f"Kept {_scans(scans)} apart, as no path plainly joins them to others. {advice}"

    def warnings(self, *, needs_listing: bool) -> Iterator[str]:
        """Say how many rows are held, have remarks, or lack a row in the table."""
        if excluded := self._counts["excluded"]:
            yield f"The table of subjects excludes {_scans(excluded)}, which exports leave out."
        if held := self._counts["held"]:
            yield f"Exports hold back {_scans(held)} that may be another person's. See the reasons."
        if joined := self._counts["joined"]:
            yield (
                "The table of subjects gives one subject to patients whose headers differ in sex "
                f"or birth date ({_scans(joined)}). See their reasons."
            )
        if noted := max(self._counts["noted"] - joined, 0):
            yield f"The evidence on people conflicts for {_scans(noted)}. See their reasons."
        if needs_listing and (unlisted := self._counts["unlisted"]):
            yield (
                f"The table of subjects lacks {_scans(unlisted)}, which exports leave out. "
                "Add their rows, or the row *,keep to let them keep their names."
            )
        if needs_listing and (patterned := self._counts["patterned"]):
            yield (
                f"The table of subjects lacks {_scans(patterned)} that the pattern names. Exports "
                "take them under the names in their paths. Add their rows if those are private."
            )


def unused_rows(
    db: Database, table: SubjectTable, rows: Mapping[str, tuple[Row, Source]]
) -> Iterator[str]:
    """List by number the rows of a table that fit no scan, with the cause where it is evident."""
    causes: dict[str, list[int]] = {}
    for key, (row, _) in rows.items():
        if not table.sources[key].is_used and row["source"] != OTHERS:
            causes.setdefault(_cause(db, row, table.sources[key]), []).append(row.number)
    for cause, numbers in causes.items():
        listed = ", ".join(map(str, numbers[:_SHOWN_ROWS]))
        more = f" and {len(numbers) - _SHOWN_ROWS:,} more" if numbers[_SHOWN_ROWS:] else ""
        which = f"Rows {listed}{more}" if numbers[1:] else f"Row {listed}"
        yield f"{which} of the table of subjects matched nobody. {cause}"


def namesakes(db: Database, rows: Mapping[str, tuple[Row, Source]]) -> Iterator[str]:
    """Say if rows with no site give one subject to people whom the pattern has at several."""
    given = {source.given.subject for _, source in rows.values() if not source.given.site}
    several = "SELECT CAST(name AS TEXT) FROM subjects GROUP BY name HAVING count(site) > 1"
    if shared := [name for name in db.column(several) if name in given] if given else []:
        yield (
            f"The table gives the subject {shared[0]} to people at several sites, who stay apart. "
            "If they are one person, give their rows the same site too."
        )


def _cause(db: Database, row: Row, source: Source) -> str:
    def is_known(name: str) -> bool:
        query = "SELECT 1 FROM rows WHERE name_key = ? OR patient_key = ? OR inferred = ? LIMIT 1"
        return bool(db.value(query, [plain(name), hash_id(name), name]))

    text = row["source"]
    if source.sites[1:]:
        return "Several sites have such a subject. Say which in the column site."
    if source.folders == []:
        return "Such a source would fit several people. Give a longer path."
    if number := re.fullmatch(r"0*(\d+)(?:[.,]0+)?", text):
        if any(is_known(number[1].zfill(digits)) for digits in range(1, _MAX_DIGITS + 1)):
            return (
                "The scans have such a number with other zeros, which a spreadsheet drops or adds. "
                "Format the column as text, and type the values again."
            )
    elif is_known(row["subject"]):
        return "The subject would match, so the columns source and subject may be swapped."
    if db.value("SELECT 1 FROM subjects WHERE name = ? AND is_given", [text]):
        return "The source is a subject that a table gave. Give that table's source instead."
    return "Check the source, unless those scans are yet to come."


def _way(entry: Entry) -> str:
    location, patterned = entry.location, entry.evidence.patterned
    if patterned and patterned.subject:
        return _BY_PATTERN
    if location.bids_subject:
        return "from BIDS names"
    if entry.patient_key:
        return "from the patient in the header"
    if entry.header.study and not location.is_plain:
        return "as one person to a study"
    if location.reading:
        return f"from paths, as '{location.reading}'"
    if entry.origin.removeprefix(location.folder)[:1] in "/\\":
        return "as one person to a folder"
    return "as one person to a scan"


def _suggestions(entry: Entry) -> tuple[str, ...]:
    """Return the patterns that may join a row that only its path has kept apart."""
    location = entry.location
    if entry.given.subject or entry.patient_key or entry.id is None:
        return ()
    patterns = [None if entry.header.study else location.suggestion]
    if Remark.NAME_IN_OTHER_FOLDER in entry.evidence.remarks:
        patterns = [location.suggestion or location.reading]
        if location.branch and not any(map(str.isdigit, location.name or "")):  # ann/spring
            patterns.insert(0, location.reading.replace("*/{subject}", "{subject}/{session}"))
    return tuple(filter(None, dict.fromkeys(patterns)))


def _scans(count: int) -> str:
    return f"{count:,} scan{'s' * (count != 1)}"
