"""Read the scans of many rows on workers, a few hundred at a time."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from scansift import io
from scansift.catalogue import Catalogue
from scansift.catalogue.reopening import CHANGED
from scansift.errors import ScanError
from scansift.export.convert import Converted, Order, convert
from scansift.export.outcome import Action, Refusal
from scansift.records import Result, Scan
from scansift.runner import Runner

Detail = TypeVar("Detail")
Answer = TypeVar("Answer")

_SCANS_AT_ONCE = 256


def convert_all(
    orders: Sequence[Order], catalogue: Catalogue, runner: Runner
) -> Iterator[Converted | Refusal]:
    """Convert some rows, and answer in order."""
    for answer in on_workers(convert, [each.row for each in orders], orders, catalogue, runner):
        yield Refusal(Action.ERROR, str(answer)) if isinstance(answer, ScanError) else answer


def on_workers(
    function: Callable[[tuple[Scan, Detail]], Answer],
    rows: Sequence[Result],
    details: Sequence[Detail],
    catalogue: Catalogue,
    runner: Runner,
) -> Iterator[Answer | ScanError]:
    """Call a function on each row's scan and detail, in order. No archive is unpacked twice."""
    with io.Sources() as sources:
        for start in range(0, len(rows), _SCANS_AT_ONCE):
            some = rows[start : start + _SCANS_AT_ONCE]
            stored = catalogue.numbered([row.number or 0 for row in some], scans=True)
            scans = {row.number: row.scan for row in stored}
            ready = [_ready(scans.get(row.number), sources) for row in some]
            pairs = zip(ready, details[start : start + _SCANS_AT_ONCE], strict=True)
            work = [(scan, detail) for scan, detail in pairs if isinstance(scan, Scan)]
            answers = runner.each(function, work, key=function.__name__, stage="Reading scans")
            yield from (next(answers) if isinstance(each, Scan) else each for each in ready)


def _ready(scan: Scan | None, sources: io.Sources) -> Scan | ScanError:
    try:
        return sources.ready(scan) if scan else ScanError(CHANGED)
    except ScanError as error:
        return error
