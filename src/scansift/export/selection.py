"""Which rows may be filed, and what has become of the scans that were."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from scansift.catalogue import Catalogue
from scansift.export.ledger import VERSION, Ledger, Record, hashed
from scansift.export.outcome import Action, Refusal
from scansift.findings import Code
from scansift.io import sidecars
from scansift.io.find.discover import absolute
from scansift.records import UNKNOWN, Result

_SERIES = ("SeriesNumber", "SeriesDescription", "EchoTime", "ImageType")


def light_rows(catalogue: Catalogue) -> list[Result]:
    """Return all rows, with no more of each scan than its header and its first file."""
    return [
        replace(
            row,
            scan=replace(scan, files=(), origins=scan.origins[:1], file_signatures=(), layouts=()),
        )
        if (scan := row.scan)
        else row
        for row in catalogue.rows(scans=True)
    ]


def objection(row: Result) -> Refusal | None:
    """Say why a scan must not be in an export, even if it is there already."""
    if row.good is False:
        return Refusal(Action.LEFT_OUT, "It is marked bad.")
    if getattr(row, "flagged", None) and not row.good:
        return Refusal(Action.LEFT_OUT, f"Screening flagged it. {row.reason or ''}".strip())
    if row.reviewed and row.label == UNKNOWN:
        return Refusal(Action.LEFT_OUT, "Its label is unknown.")
    for each in row.findings:
        if each.code in (Code.SUBJECT_CONFLICT, Code.OTHER_SUBJECT, Code.OTHER_VISIT):
            return Refusal(Action.HELD, each.sentence)
    return None


def copies_among(rows: Sequence[Result]) -> list[list[Result]]:
    """Group the rows that are one scan, in the same format or in another."""
    firsts = {row.path: row.id for row in rows if not row.duplicate_of}
    first_ids = {row.id for row in rows if not row.duplicate_of}
    groups: defaultdict[object, list[Result]] = defaultdict(list)
    for row in rows:
        first = row.id if row.id in first_ids else firsts.get(row.duplicate_of or "", row.id)
        groups[first if row.id else row.number].append(row)
    return list(groups.values())


def inputs_among(
    rows: Sequence[Result], folder: Path, is_written: Callable[[str], bool]
) -> list[Result]:
    """Leave out what an export wrote, where its folder was scanned along with the inputs.

    That such a copy seems to be another person's casts no doubt on its source.

    Args:
        is_written: Tells it by its path within the folder.
    """
    inside = {row.number for row, path in _within(folder, rows) if is_written(path)}
    copies = {row.duplicate_of: row.path for row in rows if row.number in inside}

    def cleared(row: Result) -> Result:
        if (
            row.assignment
            and row.path in copies
            and copies[row.path] in (row.assignment.doubt or "")
        ):
            return replace(row, assignment=replace(row.assignment, doubt=None))
        return row

    return [cleared(row) for row in rows if row.number not in inside]


def remember_output(catalogue: Catalogue, folder: Path, inputs: Sequence[Result]) -> None:
    """Keep later scans out of an output folder, unless inputs lie in it too."""
    folders = catalogue.settings.exports
    if absolute(folder) not in folders and not any(_within(folder, inputs)):
        catalogue.update_settings(exports=(*folders, absolute(folder)))


def results_mark(catalogue: Catalogue, *, keep: bool) -> str:
    """Tell a results folder from any other, wherever it is moved."""
    return catalogue.identity


def _within(folder: Path, rows: Sequence[Result]) -> Iterator[tuple[Result, str]]:
    real = cache(os.path.realpath)
    for row in rows:
        origin = Path(row.origin or row.path)
        if (path := Path(real(origin.parent), origin.name)).is_relative_to(real(folder)):
            yield row, path.relative_to(real(folder)).as_posix()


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
        source=hashed(row.scan.signature, row.good, settings),
        disk=_disk_state(row),
        places=_places_of(row),
    )


def is_current(filed: Record | None, wanted: Record) -> bool:
    """Tell whether converting a filed scan again would surely give the same files."""
    return filed is not None and filed.source == wanted.source and wanted.disk in (None, filed.disk)


def _places_of(row: Result) -> tuple[str, ...]:
    """Hash where a scan lies: its path and, as a stack's first file may change, its series."""
    assert row.scan is not None
    places = [hashed(row.origin)]
    if row.scan.format == "dicom" and row.origin:
        series = map(row.scan.header.get, _SERIES)
        places.append(hashed(Path(row.origin).parent, row.plane, *series))
    return tuple(places)


def _disk_state(row: Result) -> str | None:
    """Hash the size and time of a scan's first file and sidecars, if it lies loose on disk."""
    assert row.scan is not None
    first = Path(row.scan.origins[0])
    try:
        files = [first] if row.scan.format == "dicom" else [first, *_describing(first)]
        return hashed([(each.st_size, each.st_mtime_ns) for each in map(os.stat, files)])
    except OSError:
        return None


def departed(
    ledger: Ledger,
    catalogue: Catalogue,
    rows: Sequence[Result],
    same_visit: Callable[[Record, Result], bool],
) -> Iterator[tuple[Record, Result | None]]:
    """Find the filed scans that have no row, and yet must go.

    Most have none because they came with other results, and those stay.

    Yields:
        A record, and the row that took its scan's place. With none, it was rejected before it left.
    """
    known = {row.id for row in rows}
    absent = {each.id: each for each in ledger.by_id.values() if each.id not in known}
    if not absent:
        return
    places = {each.id: [*each.places] for each in absent.values()}
    for scan_id, origin, rejected, _ in catalogue.removed():
        if scan_id in absent and rejected:
            yield absent.pop(scan_id), None
        elif scan_id in absent:
            places[scan_id].append(hashed(origin))
    successors = {place: row for row in rows if row.scan and row.id for place in _places_of(row)}
    for record in absent.values():
        found = (successors[place] for place in places[record.id] if place in successors)
        # A folder that is filled anew each week holds other people, not replacements.
        if row := next((each for each in found if same_visit(record, each)), None):
            yield record, row


def _describing(image: Path) -> Iterator[Path]:
    for ending in (".json", ".bval", ".bvec"):
        yield from sidecars.applicable(image, ending)
    yield from sidecars.applicable(image, ".tsv", suffix="aslcontext")
