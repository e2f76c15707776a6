"""What a later command needs to find a run's scans again, from any working folder."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from scansift.atomic import atomic_write
from scansift.errors import ScansiftError
from scansift.io.find.discover import absolute, outermost
from scansift.outputs.visits import Visit, visits_of
from scansift.records import Result
from scansift.screening.result import ScreenResult

NAME = "manifest.json"
VERSION = 1


@dataclass(frozen=True, slots=True)
class Entry:
    """A row, with what finds its scan and tells whether it has changed.

    Attributes:
        origin: The row's path, made absolute.
        stamp: `Scan.stamp` as it was; empty for a row that is no scan.
        files: The files on disk that hold it: its own, or archives.
    """

    path: str
    origin: str
    stamp: str
    files: Sequence[str]
    status: str
    label: str | None
    reason: str | None
    flagged: bool
    duplicate_of: str | None
    subject: str | None
    session: str | None


def write_manifest(results: Sequence[Result], folder: str | os.PathLike[str]) -> None:
    """Write `manifest.json` for rows that were made from the present working folder."""
    entries = map(_entry, results, visits_of(results))
    rows = [{name: getattr(entry, name) for name in Entry.__slots__} for entry in entries]
    with atomic_write(Path(folder, NAME)) as temporary:
        temporary.write_text(json.dumps({"version": VERSION, "rows": rows}), encoding="ascii")


def read_manifest(folder: str | os.PathLike[str]) -> list[Entry]:
    """Read the rows of a folder that `scan -o` or `screen -o` wrote."""
    file = Path(folder, NAME)
    remake = "Write the results with: scansift scan PATH -o DIR"
    if not file.is_file():
        raise ScansiftError(f"{folder} is no folder of results, as it has no {NAME}. {remake}")
    try:
        stored = json.loads(file.read_bytes())
        if stored["version"] != VERSION:
            raise ScansiftError(f"{file} was written by another version of scansift. {remake}")
        return [Entry(**row) for row in stored["rows"]]
    except (ValueError, KeyError, TypeError) as error:
        raise ScansiftError(f"{file} is damaged. {remake}") from error


def _entry(result: Result, visit: Visit | None) -> Entry:
    places = zip(result.scan.origins, result.scan.files, strict=False) if result.scan else ()
    on_disk = (origin if origin == file else outermost(origin) for origin, file in places)
    return Entry(
        path=result.path,
        origin=absolute(result.path),
        stamp=result.scan.stamp if result.scan else "",
        files=list(dict.fromkeys(filter(None, on_disk))),
        status=result.status,
        label=result.label,
        reason=result.reason,
        flagged=isinstance(result, ScreenResult) and bool(result.flagged),
        duplicate_of=result.duplicate_of,
        subject=visit.subject if visit else None,
        session=visit.session if visit else None,
    )
