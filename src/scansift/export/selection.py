"""Which rows an export may file, and which of its filed scans must go. Both layouts use this."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from scansift.export.ledger import VERSION, Record, hashed, keyed
from scansift.export.outcome import Action, Refusal, sentences
from scansift.export.plan import Plan
from scansift.export.snapshot import Snapshot
from scansift.findings import IDENTITY, OF_FILES, REJECTIONS, RULES, Code, Finding, obstacle
from scansift.io import sidecars
from scansift.io.grouping import by_key, grouped
from scansift.judge.variants import with_label
from scansift.records import Result, Status, SubjectAssignment

FORMER_NAME = "Its subject or session was renamed or left out."

_SERIES = ("SeriesNumber", "SeriesDescription", "EchoTime", "ImageType")
_HOLDING = (Code.LIKE_REJECTED, *IDENTITY, Code.MIRRORED, *OF_FILES)
_BESIDES_CLASS_DOUBT = RULES.keys() - {Code.CLASS_IN_DOUBT}
_REJECTED_ELSEWHERE = "Other results rejected it. Mark it good in these to export it."


def refusal_of(row: Result, *, if_class_is_right: bool = False) -> Refusal | None:
    """Put a row's obstacle into an export's words, if it has one.

    Args:
        if_class_is_right: Ignore the model's doubt of its class.
    """
    if (found := obstacle(row, _BESIDES_CLASS_DOUBT if if_class_is_right else RULES)) is None:
        return None
    if found.code in _HOLDING:
        return Refusal(Action.HELD, found.sentence)
    if found.code in (Code.NO_SCAN, Code.UNREADABLE, Code.CLASS_IN_DOUBT):
        return Refusal(Action.LEFT_OUT, f"Its status is {row.status}. {found.detail or ''}".strip())
    return Refusal(Action.LEFT_OUT, sentences(found.summary, found.detail) or "")


def with_finding(row: Result, code: Code) -> Result:
    """Return a row with an obstacle that holds for this export alone."""
    return replace(row, findings=(*row.findings, Finding(code)))


def is_unlisted(row: Result) -> bool:
    """Tell whether the table of subjects leaves out a row's person, who must then not be named."""
    return any(each.code is Code.UNLISTED for each in row.findings)


def copies_among(rows: Iterable[Result]) -> list[list[Result]]:
    """Group the rows that are one scan, in the same format or in another."""
    return grouped(rows, lambda row: row.copy_group or row.id or row.number)


def inputs_among(
    rows: Sequence[Result], folder: Path, is_written: Callable[[str], bool]
) -> list[Result]:
    """Leave out what an export wrote, where its folder was scanned along with the inputs.

    That such a copy seems to be another person's casts no doubt on its source.

    Args:
        is_written: Tells such a file by its path within the folder.
    """
    written = {row.path for row, path in rows_within(folder, rows) if is_written(path)}

    def cleared(row: Result) -> Result:
        own = [e for e in row.findings if not (e.code in IDENTITY and e.detail in written)]
        return row if len(own) == len(row.findings) else replace(row, findings=tuple(own))

    return [cleared(row) for row in rows if row.path not in written]


def rows_within(folder: Path, rows: Iterable[Result]) -> Iterator[tuple[Result, str]]:
    """Yield the rows whose scans lie in a folder, each with its path there."""
    real = cache(os.path.realpath)
    for row in rows:
        origin = Path(row.origin or row.path)
        if (path := Path(real(origin.parent), origin.name)).is_relative_to(real(folder)):
            yield row, path.relative_to(real(folder)).as_posix()


def merge_decisions(plan: Plan, rows: Sequence[Result], results: Snapshot) -> list[Result]:
    """Put these results' decisions into the folder's history, and other results' into the rows."""
    history, identity = plan.history, results.identity
    for each in results.removed:
        if each.id and each.rejected:
            history.rejected.setdefault(hashed(each.id), identity)
    merged = {}
    for copies in copies_among(row for row in rows if row.id):
        keys = [hashed(row.id) for row in copies]
        is_good = any(row.good for row in copies)
        others = {history.rejected.get(key, identity) for key in keys} - {identity}
        for key, row in zip(keys, copies, strict=True):
            if is_good or history.rejected.get(key) == identity:
                history.rejected.pop(key, None)
            # A bad mark on a spare copy, or on one under the wrong person, is not the scan's.
            if all(map(is_rejected, copies)):
                history.rejected.setdefault(key, identity)
            merged[row.number] = _with_chosen_class(plan, row, identity)
            if others and not is_good and not is_rejected(row):
                plan.remarks[row.id] = _REJECTED_ELSEWHERE
                merged[row.number] = replace(row, good=False)
    return [merged.get(row.number, row) for row in rows]


def doubt_remark(row: Result) -> str:
    """Say that a scan keeps its class, although the model thinks otherwise."""
    return f"The model now says {row.label} ({row.status}). Review it to change this."


def is_rejected(row: Result) -> bool:
    """Tell whether a scan is bad or flagged, whether or not its person is listed."""
    return obstacle(row, among=REJECTIONS) is not None


def _with_chosen_class(plan: Plan, row: Result, identity: str) -> Result:
    labels, key = plan.history.labels, hashed(row.id)
    label, chosen_in = labels.get(key, (row.label, identity))
    if row.reviewed and row.label and not is_unlisted(row):
        labels[key] = row.label, identity
    if row.reviewed:
        return row
    if chosen_in == identity:
        labels.pop(key, None)
        return row
    if (row.status, row.label) != (Status.OK, label):
        plan.remarks[row.id] = doubt_remark(row)
    return replace(with_label(row, label), reviewed=True, status=Status.OK)


def record_for(row: Result, settings: object = None) -> Record:
    """Begin the record of a scan that is to be filed.

    Args:
        settings: All else that its files depend on.
    """
    assert row.scan is not None
    return Record(
        version=VERSION,
        id=row.id or "",
        label=row.label or "",
        files=(),
        source=keyed(row.scan.signature, row.good, settings),
        disk=_disk_state(row),
        places=_places_of(row),
        person=row.assignment.person if row.assignment else None,
    )


def is_current(filed: Record | None, wanted: Record) -> bool:
    """Tell whether converting a filed scan again would surely give the same files."""
    return filed is not None and filed.source == wanted.source and wanted.disk in (None, filed.disk)


def withdraw_removed(
    plan: Plan,
    rows: Sequence[Result],
    results: Snapshot,
    same_visit: Callable[[Record, Result], bool],
) -> None:
    """Withdraw the filed scans without a row that were rejected, replaced or said to be gone.

    Most scans without a row came with other results, and those stay.
    """
    known = {row.id for row in rows}
    rowless = [each for each in plan.by_image.values() if each.id and each.id not in known]
    removed = by_key(results.removed, lambda each: each.id)
    scans = (row for row in rows if rowless and row.scan and row.id)
    successors = {place: row for row in scans for place in _places_of(row)}
    for record in rowless:
        former = removed.get(record.id, [])
        places = (*record.places, *(keyed(each.origin) for each in former))
        found = (successors[place] for place in places if place in successors)
        if any(each.rejected or each.gone for each in former):
            plan.withdraw(record)
            plan.remarks[record.id] = "It was rejected, or its source is gone."
        # A folder that is filled anew each week holds other people, not replacements.
        elif row := next((each for each in found if same_visit(record, each)), None):
            plan.withdraw(record, row)


def withdraw_removed_of_former_people(
    plan: Plan,
    rows: Sequence[Result],
    results: Snapshot,
    filed_as: Callable[[Record], tuple[str, str | None]],
) -> list[Record]:
    """Withdraw and return the scans that have left the results, if unlisted or renamed since.

    Args:
        filed_as: Gives the person and the session that a scan is filed under.
    """
    known = {row.id for row in rows}
    listed = {row.assignment.person for row in rows if row.assignment and not is_unlisted(row)}

    def must_go(record: Record) -> bool:
        if owner := results.owners[record.id]:
            return owner.unlisted or _is_renamed(owner, *filed_as(record))
        return results.needs_listing and filed_as(record)[0] not in listed

    left = (e for e in plan.by_image.values() if e.id in results.owners and e.id not in known)
    former = list(filter(must_go, left))
    for record in former:
        plan.withdraw(record)
        plan.remarks[record.id] = FORMER_NAME
    return former


def letters(name: str | None) -> str:
    """Keep of a name what every layout spells alike."""
    return re.sub("[^A-Za-z0-9]", "", unicodedata.normalize("NFKD", name or ""))


def _is_renamed(owner: SubjectAssignment, person: str, session: str | None) -> bool:
    has_other_session = bool(session) and letters(session) != letters(owner.session)
    is_other_person = owner.person != person
    return (owner.given_subject and is_other_person) or (owner.given_session and has_other_session)


def _places_of(row: Result) -> tuple[str, ...]:
    """Hash where a scan lies: its path and, as a stack's first file may change, its series."""
    assert row.scan is not None
    places = [keyed(row.origin)]
    if row.scan.format == "dicom" and row.origin:
        series = map(row.scan.header.get, _SERIES)
        places.append(keyed(Path(row.origin).parent, row.stored_plane, *series))
    return tuple(places)


def _disk_state(row: Result) -> str | None:
    """Hash the size and time of a scan's first file and sidecars, if it lies loose on disk."""
    assert row.scan is not None
    files = [first := Path(row.scan.origins[0])]
    try:
        if row.scan.format != "dicom":
            for ending in (".json", ".bval", ".bvec"):
                files += sidecars.applicable(first, ending)
            files += sidecars.applicable(first, ".tsv", suffix="aslcontext")
        return keyed([(each.st_size, each.st_mtime_ns) for each in map(os.stat, files)])
    except OSError:
        return None
