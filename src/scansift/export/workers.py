"""Read and convert the scans of many rows on workers, a few hundred at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from scansift import io
from scansift.catalogue import Catalogue
from scansift.catalogue.reopening import CHANGED
from scansift.errors import ScanError
from scansift.export.convert import Converted, Order, convert
from scansift.export.outcome import Action, Refusal
from scansift.records import Progress, Result, Scan
from scansift.runner import Runner

Detail = TypeVar("Detail")
Answer = TypeVar("Answer")

_SCANS_AT_ONCE = 256
_MISSING = "Its files were not found at the last scan. Put them back, and scan again."


@dataclass(frozen=True)
class Workers:
    """Runs functions on the scans of a catalogue.

    Attributes:
        keeps_images: False for a plan that will not be applied, so that it fills no disk and
            compresses nothing.
    """

    catalogue: Catalogue
    runner: Runner
    progress: Progress
    keeps_images: bool = True

    def convert(self, orders: Sequence[Order]) -> Iterator[Converted | Refusal]:
        """Convert some rows, and answer in order."""
        if not self.keeps_images:
            orders = [replace(e, image=Path(str(e.image).removesuffix(".gz"))) for e in orders]
        answers = self.each(convert, [order.row for order in orders], orders)
        for order, answer in zip(orders, answers, strict=True):
            if not (self.keeps_images and isinstance(answer, Converted)):
                order.image.unlink(missing_ok=True)
            yield Refusal(Action.ERROR, str(answer)) if isinstance(answer, ScanError) else answer

    def each(
        self,
        function: Callable[[tuple[Scan, Detail]], Answer],
        rows: Sequence[Result],
        details: Sequence[Detail],
    ) -> Iterator[Answer | ScanError]:
        """Call a function on each row's scan and detail, in order. No archive is unpacked twice."""
        with io.Sources() as sources:
            for start in range(0, len(rows), _SCANS_AT_ONCE):
                some = rows[start : start + _SCANS_AT_ONCE]
                stored = self.catalogue.numbered([row.number or 0 for row in some], scans=True)
                by_number = {row.number: row for row in stored}
                ready = [_ready(by_number.get(row.number), sources) for row in some]
                pairs = zip(ready, details[start : start + _SCANS_AT_ONCE], strict=True)
                work = [(scan, detail) for scan, detail in pairs if isinstance(scan, Scan)]
                key = function.__name__
                answers = self.runner.each(function, work, key=key, stage="Reading scans")
                yield from (next(answers) if isinstance(each, Scan) else each for each in ready)


def _ready(row: Result | None, sources: io.Sources) -> Scan | ScanError:
    if row is None or row.scan is None:
        return ScanError(CHANGED)
    try:
        return sources.ready(row.scan)
    except ScanError as error:
        return ScanError(_MISSING) if row.missing else error
