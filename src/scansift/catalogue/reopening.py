"""From stored rows back to their pixels, with no finding and no judging."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from scansift import io
from scansift.errors import ScanError
from scansift.prep.digest import scan_id
from scansift.records import Result, Scan, Volume
from scansift.runner import Runner

CHANGED = "Its pixels have changed since it was scanned. Scan it again."


@contextmanager
def reopen(rows: Iterable[Result], runner: Runner) -> Iterator[list[Scan | ScanError]]:
    """Give each row's scan, to be read until the block ends, if it is still that scan.

    Only the archives that hold them are unpacked, and only touched files are read to tell.

    Args:
        rows: From a catalogue, with their scans.
    """
    with io.Sources() as sources:
        ids, scans = [], []
        for row in rows:
            ids.append(row.id)
            scans.append(_ready(row, sources))
        touched = {at: s for at, s in enumerate(scans) if isinstance(s, Scan) and not s.signature}
        answers = runner.map(scan_id, [*touched.values()], key="id", stage="Checking scans")
        for at, answer in zip(touched, answers, strict=True):
            if answer != ids[at]:
                scans[at] = _changed(answer)
        yield scans


@contextmanager
def reopened_volume(row: Result) -> Iterator[Volume]:
    """Open one row's scan in this process.

    Raises:
        ScanError: It is gone, unreadable or no longer that scan.
    """
    with io.Sources() as sources:
        scan = _ready(row, sources)
        if isinstance(scan, ScanError):
            raise scan
        volume = io.open_volume(scan)
        if not scan.signature and scan_id(volume) != row.id:
            raise ScanError(CHANGED)
        yield volume


def _ready(row: Result, sources: io.Sources) -> Scan | ScanError:
    if row.scan is None:
        return ScanError(row.reason or "It is no scan.")
    try:
        return sources.ready(row.scan)
    except ScanError as error:
        return error


def _changed(answer: str | ScanError) -> ScanError:
    if isinstance(answer, ScanError):
        return ScanError(f"Its files have changed since it was scanned. {answer}")
    return ScanError(CHANGED)
