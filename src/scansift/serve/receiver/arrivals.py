"""Turn the spool's quiet series into rows, and keep the results folder's files up to date."""

import json
import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from scansift.catalogue import Catalogue
from scansift.errors import ScansiftError
from scansift.io.find.discover import absolute
from scansift.outputs.table import LINES
from scansift.outputs.views import publish
from scansift.records import Result, Status
from scansift.serve.receiver.spool import Spool, append_lines
from scansift.serve.service import tally

log = logging.getLogger(__name__)

MOST_READINGS = 64

_READINGS_PER_WORKER = 4
_TICK_S = 0.1
_SWEEP_S = 60
# Rewriting the table and the report takes longer as they grow, so it then waits longer too.
_PUBLISH_S, _PUBLISH_PAUSE_FACTOR = 2, 20


class _Reading(NamedTuple):
    """`began` is None for a series that has its lines in the log, and lacks only its rows."""

    rows: Future[Sequence[Result]]
    began: float | None


class Arrivals:
    """Reads each series alone, on `threads`, so that a slow one holds up no other, nor a stop.

    Args:
        read: Records a series' folder in the catalogue, and returns its rows.
    """

    def __init__(
        self,
        spool: Spool,
        catalogue: Catalogue,
        read: Callable[[Path], Sequence[Result]],
        threads: Executor,
    ) -> None:
        assert catalogue.folder is not None
        self._spool, self._catalogue, self._read, self._threads = spool, catalogue, read, threads
        self._log = catalogue.folder / LINES
        append_lines(self._log, [])
        self._readings: dict[Path, _Reading] = {}
        known = {Path(origin).parent for origin in catalogue.origins()}
        # Those judged before there was a catalogue, or in a folder that has since been moved.
        self._unrecorded = [each for each in spool.judged() if Path(absolute(each)) not in known]
        self._unpublished = True
        self._publishing: Future[None] | None = None
        self._publish_at = self._sweep_at = time.monotonic()

    def advance(self, quiet_s: float, workers: int) -> None:
        """Start what is due, and finish the readings that end within a moment."""
        self._start_readings(quiet_s, min(_READINGS_PER_WORKER * workers, MOST_READINGS))
        is_publishing = self._publishing and not self._publishing.done()
        if self._unpublished and not is_publishing and time.monotonic() >= self._publish_at:
            self._publishing = self._threads.submit(self.publish)
        if self._readings:
            wait([each.rows for each in self._readings.values()], _TICK_S, FIRST_COMPLETED)
        else:
            time.sleep(_TICK_S)  # Event.wait holds a lock that a signal's `set` would wait for
        for series in [name for name, each in self._readings.items() if each.rows.done()]:
            self._finish(series, self._readings.pop(series))

    def sweep(self, keep_s: float) -> None:
        """Now and then, delete the series that were judged so long ago."""
        catching_up = self._unrecorded or any(e.began is None for e in self._readings.values())
        if time.monotonic() >= self._sweep_at and not catching_up:
            self._spool.delete_judged(keep_s)
            self._sweep_at = time.monotonic() + min(_SWEEP_S, keep_s)

    def publish(self) -> None:
        """Rewrite the table and the report, if there are new rows."""
        if not self._unpublished:
            return
        self._unpublished, began = False, time.monotonic()
        try:
            if self._catalogue.count():
                publish(self._catalogue)
        except Exception as error:  # The rows are safe, and receiving matters more.
            log.error("The table and the report could not be rewritten: %s", _discreet(error))
        now = time.monotonic()
        self._publish_at = now + max(_PUBLISH_S, _PUBLISH_PAUSE_FACTOR * (now - began))

    def _start_readings(self, quiet_s: float, most: int) -> None:
        began = time.monotonic()
        for series in self._spool.quiet(quiet_s, limit=most):
            if series not in self._readings and len(self._readings) < most:
                self._readings[series] = _Reading(self._threads.submit(self._rows, series), began)
        while self._unrecorded and len(self._readings) < most:
            if (series := self._unrecorded.pop()) not in self._readings:
                self._readings[series] = _Reading(self._threads.submit(self._rows, series), None)

    def _rows(self, series: Path) -> Sequence[Result]:
        self._spool.save_gaps(series.name)
        return self._read(series) if self._spool.files(series.name) else []

    def _finish(self, series: Path, reading: _Reading) -> None:
        try:
            rows = reading.rows.result()
            self._unpublished = True
            if reading.began is not None:
                self._announce(series, rows, reading.began)
        except Exception as error:  # One series must not end the service, at every start.
            log.error("A series could not be judged, and will be tried again: %s", _discreet(error))
            self._spool.postpone(series)

    def _announce(self, series: Path, rows: Sequence[Result], began: float) -> None:
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        append_lines(self._log, [json.dumps({**row.row(), "judged_at": now}) for row in rows])
        # What could not be read is kept, for someone to look at.
        deletable = all(row.status is not Status.ERROR for row in rows)
        self._spool.mark_judged(series, began, deletable=deletable)
        log.info("Series: %s", tally(rows))


def _discreet(error: Exception) -> object:
    """Only these kinds of message are known to quote no header."""
    return error if isinstance(error, ScansiftError | OSError) else type(error)
