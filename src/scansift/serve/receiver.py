"""The DICOM door: series come in by C-STORE, and their rows go to results.jsonl."""

import json
import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, cast
from weakref import WeakKeyDictionary

from pydicom.tag import Tag
from pynetdicom import AE, _config, evt
from pynetdicom.association import Association
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from scansift.api.scanning import StrPath, load_model, scan_with
from scansift.atomic import prepare_folder
from scansift.errors import ScansiftError
from scansift.judge.model import Model
from scansift.records import Result, Status
from scansift.runner import Runner
from scansift.serve.service import binding, is_loopback, on_stop, tally
from scansift.serve.spool import Spool, append_lines, open_spool

log = logging.getLogger(__name__)

AE_TITLE = "SCANSIFT"
MAX_ASSOCIATIONS = 16

# C-STORE statuses, from DICOM PS3.4 table B.2-1. Senders try again after "out of resources".
SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000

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
    entity = _entity(callers)
    read = _reader(load_model(model), profile)
    folder = prepare_folder(out)
    stop = threading.Event()
    with (
        open_spool(folder / "spool") as spool,
        Runner(jobs=jobs, cache=cache, scheduler=scheduler) as runner,
        on_stop(stop.set),
        _receiving(entity, (host, port), spool, _Meter(max_instance_mb)),
    ):
        append_lines(folder / "results.jsonl", [])
        judge = _Judge(spool, folder / "results.jsonl", partial(read, runner))
        swept = float("-inf")
        while not stop.is_set():
            # A few at a time, so that a backlog does not delay stopping.
            if series := spool.quiet(quiet_s, limit=min(4 * runner.jobs, _MAX_READINGS)):
                judge.all(series)
            else:
                time.sleep(_TICK_S)  # Event.wait holds a lock that a signal's `set` would wait for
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
    """Turns quiet series into rows."""

    spool: Spool
    results: Path
    read: Callable[[Path], Sequence[Result]]

    def all(self, series: Sequence[Path]) -> None:
        """Read each series alone, so that its rows do not depend on what came with it."""
        began = time.monotonic()
        with ThreadPoolExecutor(len(series)) as threads:
            readings = [threads.submit(self._rows, each) for each in series]
            for each, reading in zip(series, readings, strict=True):
                try:
                    self._record(each, reading.result(), began)
                except Exception as error:  # one series must not end the service, at every start
                    # Only these messages are known to quote no header.
                    cause = error if isinstance(error, ScansiftError | OSError) else type(error)
                    log.error("A series could not be judged, and will be tried again: %s", cause)
                    self.spool.postpone(each)

    def _rows(self, series: Path) -> Sequence[Result]:
        return self.read(series) if series.is_dir() else []

    def _record(self, series: Path, rows: Sequence[Result], began: float) -> None:
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        append_lines(self.results, [json.dumps({**row.row(), "judged_at": now}) for row in rows])
        # What could not be read is kept, for someone to look at.
        deletable = all(row.status is not Status.ERROR for row in rows)
        self.spool.settle(series, began, deletable=deletable)
        log.info("Series: %s", tally(rows))


def _entity(callers: Sequence[str]) -> AE:
    # Taking every storage class in the sender's own first syntax means that nothing is transcoded,
    # and that no private object blocks a sender's queue. What is no scan gets a `skipped` row.
    _config.UNRESTRICTED_STORAGE_SERVICE = True
    _config.LOG_HANDLER_LEVEL = "none"
    entity = AE(AE_TITLE)
    entity.add_supported_context(Verification)
    entity.maximum_associations = MAX_ASSOCIATIONS
    entity.maximum_pdu_size = 2**20
    try:
        entity.require_calling_aet = [caller.strip() for caller in callers]
    except ValueError as error:
        raise ScansiftError(
            f"An AE title has 1 to 16 ASCII characters and no backslash: {list(callers)}."
        ) from error
    return entity


class _Meter:
    """Ends an association whose instance outgrows the limit, which no status can say so early."""

    def __init__(self, limit_mb: int) -> None:
        self._limit_mb = limit_mb
        self._received: WeakKeyDictionary[Association, int] = WeakKeyDictionary()

    def count(self, event: evt.Event) -> None:
        before = self._received.get(event.assoc, 0)
        self._received[event.assoc] = after = before + len(event.data)
        if before <= self._limit_mb * 2**20 < after:
            log.warning("Refused an instance of over %d MB.", self._limit_mb)
            event.assoc.abort(block=False)

    def reset(self, event: evt.Event) -> None:
        self._received[event.assoc] = 0


@contextmanager
def _receiving(entity: AE, address: tuple[str, int], spool: Spool, meter: _Meter) -> Iterator[None]:
    handlers: list[Any] = [
        (evt.EVT_DATA_RECV, meter.count),
        (evt.EVT_DIMSE_RECV, meter.reset),
        (evt.EVT_C_STORE, _store, [spool]),
        (evt.EVT_REJECTED, _note_refusal),
    ]
    with binding(*address):
        server = entity.start_server(address, block=False, evt_handlers=handlers)
    assert server is not None
    log.info("Listening as %s on %s:%d", AE_TITLE, address[0], server.server_address[1])
    try:
        yield
    finally:
        entity.shutdown()


def _store(event: evt.Event, spool: Spool) -> int:
    instance = str(cast(C_STORE, event.request).AffectedSOPInstanceUID)
    try:
        # The raw bytes: converting a faulty value would make pydicom print it.
        element = event.dataset.get_item(Tag("SeriesInstanceUID"))
        series = element.value.decode("latin-1").strip("\0 ") if element and element.value else ""
    except Exception:  # pydicom raises many kinds, and their text may quote the header
        log.warning("Refused an instance that is not valid DICOM.")
        return CANNOT_UNDERSTAND
    try:
        spool.store(series or instance, instance, event.encoded_dataset())
    except OSError as error:
        log.error("Refused an instance that could not be written: %s.", error.strerror)
        return OUT_OF_RESOURCES
    return SUCCESS


def _note_refusal(event: evt.Event) -> None:
    caller = event.assoc.requestor
    log.warning("Refused the caller %r at %s.", caller.ae_title, caller.address)
