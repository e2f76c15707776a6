"""The DICOM door: series come in by C-STORE, and their rows go to results.jsonl."""

import json
import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from scansift.api.scanning import StrPath, load_model, scan_with
from scansift.atomic import prepare_folder
from scansift.errors import ScansiftError
from scansift.judge.model import Model
from scansift.records import Result, Status
from scansift.runner import Runner
from scansift.serve.senders import AE_TITLE, application_entity, receiving
from scansift.serve.service import is_loopback, on_stop, tally
from scansift.serve.spool import Spool, append_lines, open_spool

log = logging.getLogger(__name__)

_MAX_READINGS = 64
_TICK_S = 0.1
_SWEEP_S = 60


def listen(
    out: StrPath,
    *,
    host: str = "127.0.0.1",
    port: int = 11112,
    callers: Sequence[str] = (),
    quiet_s: float = 10,
    keep_hours: float | None = None,
    max_instance_mb: int = 2048,
    profile: StrPath | None = None,
    model: Model | StrPath | None = None,
    jobs: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
) -> None:
    """Receive and judge series until SIGTERM or Ctrl-C. Call it from the main thread.

    Args:
        out: Gets `spool/`, with a folder for each series, and `results.jsonl`.
        host: An address other than loopback needs `callers`.
        port: 0 takes a free one, which the log names.
        callers: The AE titles that may connect. With none, any may.
        quiet_s: How long no instance of a series must have come before it is judged.
        keep_hours: How long a judged series stays in the spool. By default, for ever.
        max_instance_mb: The largest instance. It is held in memory while it arrives.
        profile: Saved references against which each scan is also screened.
        model: In place of the shipped one.
        jobs: Worker processes, by default one per core.
        cache: Whether to keep what was read, so that a later `scan` of the spool is quick.
        scheduler: A Dask scheduler whose workers see `out`.
    """
    if not callers and not is_loopback(host):
        raise ScansiftError(
            f"Other machines can reach {host!r}, so name who may send, with --allow AE_TITLE."
        )
    entity = application_entity(callers)
    read = _reader(load_model(model), profile)
    folder = prepare_folder(out)
    stop = threading.Event()
    # These close from the last up, so that no reading is waited for while its worker lives.
    with (
        on_stop(stop.set),
        open_spool(folder / "spool") as spool,
        ThreadPoolExecutor(_MAX_READINGS) as threads,
        Runner(jobs=jobs, cache=cache, scheduler=scheduler) as runner,
        receiving(entity, host, port, spool, max_instance_mb) as bound_port,
    ):
        append_lines(folder / "results.jsonl", [])
        log.info("Listening as %s on %s:%d", AE_TITLE, host, bound_port)
        judge = _Judge(spool, folder / "results.jsonl", partial(read, runner), threads)
        swept = float("-inf")
        while not stop.is_set():
            judge.advance(quiet_s, most=min(4 * runner.jobs, _MAX_READINGS))
            if keep_hours is not None and time.monotonic() > swept + min(
                _SWEEP_S, keep_hours * 3600
            ):
                spool.delete_judged(keep_hours * 3600)
                swept = time.monotonic()
    log.info("Stopped. %d series will be judged at the next start.", spool.pending)


def _reader(model: Model, profile: StrPath | None) -> Callable[[Runner, Path], Sequence[Result]]:
    if profile is None:
        return lambda runner, series: scan_with(runner, [series], model)
    from scansift.api.screening import screen_with
    from scansift.screening.profile import Profile

    references = Profile.load(profile, model)
    return lambda runner, series: screen_with(runner, [series], model, references)


@dataclass
class _Judge:
    """Turns quiet series into rows. Each is read alone, so a slow one holds up no other."""

    spool: Spool
    results: Path
    read: Callable[[Path], Sequence[Result]]
    threads: ThreadPoolExecutor
    _readings: dict[Path, tuple[Future[Sequence[Result]], float]] = field(default_factory=dict)

    def advance(self, quiet_s: float, *, most: int) -> None:
        """Start the readings that are due, and record those that end within a moment."""
        began = time.monotonic()
        for series in self.spool.quiet(quiet_s, limit=most):
            if series not in self._readings and len(self._readings) < most:
                self._readings[series] = self.threads.submit(self._rows, series), began
        if not self._readings:
            time.sleep(_TICK_S)  # Event.wait holds a lock that a signal's `set` would wait for
        wait([reading for reading, _ in self._readings.values()], _TICK_S, FIRST_COMPLETED)
        for series in [name for name, (reading, _) in self._readings.items() if reading.done()]:
            reading, began = self._readings.pop(series)
            try:
                self._record(series, reading.result(), began)
            except Exception as error:  # one series must not end the service, at every start
                # Only these messages are known to quote no header.
                cause = error if isinstance(error, ScansiftError | OSError) else type(error)
                log.error("A series could not be judged, and will be tried again: %s", cause)
                self.spool.postpone(series)

    def _rows(self, series: Path) -> Sequence[Result]:
        self.spool.save_gaps(series.name)
        return self.read(series) if self.spool.files(series.name) else []

    def _record(self, series: Path, rows: Sequence[Result], began: float) -> None:
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        append_lines(self.results, [json.dumps({**row.row(), "judged_at": now}) for row in rows])
        # What could not be read is kept, for someone to look at.
        deletable = all(row.status is not Status.ERROR for row in rows)
        self.spool.settle(series, began, deletable=deletable)
        log.info("Series: %s", tally(rows))
