"""Workers on a Dask cluster that sees the same files at the same paths."""

import logging
import threading
import time
import warnings
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

import distributed

from scansift.errors import ScansiftError
from scansift.workers.task import Task, WorkerLostError, run_batch, seconds_setting

log = logging.getLogger(__name__)

CONNECT_TIMEOUT_S = 10
RECOUNT_AFTER_S = 1
DEFAULT_WORKER_WAIT_S = 30


class ClusterPool:
    """A Dask client. Dask itself hands a lost worker's batch to another."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._worker_wait_s = seconds_setting("SCANSIFT_WORKER_WAIT_S", DEFAULT_WORKER_WAIT_S)
        try:
            self._client: Any = distributed.Client(  # type: ignore[no-untyped-call]
                address, timeout=CONNECT_TIMEOUT_S, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise ScansiftError(
                f"No Dask scheduler answers at {address} ({error}). "
                "Its address looks like tcp://HOST:8786."
            ) from error
        self._sent: dict[str, Any] = {}
        self._lock = threading.Lock()
        self._waiting: dict[Future[list[Any]], Any] = {}
        self._threads = self._count_threads()
        self._closed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    @property
    def size(self) -> int:
        """The number of the cluster's threads, which come and go as batch jobs start and end."""
        return max(1, self._threads)

    def submit(self, task: Task, batch: Sequence[Any]) -> Future[list[Any]]:
        """Hand a batch to the scheduler."""
        outcome: Future[list[Any]] = Future()
        outcome.set_running_or_notify_cancel()
        remote = self._client.submit(_run_wrapped, self._send(task), _Opaque(batch), pure=False)
        self._waiting[outcome] = remote
        remote.add_done_callback(lambda done: self._relay(done, outcome))
        return outcome

    def close(self) -> None:
        """Disconnect, which drops our work and leaves the cluster running."""
        self._closed.set()
        self._fail_waiting("The connection to the Dask cluster was closed.")
        self._client.close()

    def _count_threads(self) -> int:
        try:
            return sum(self._client.nthreads().values())
        except Exception:  # A scheduler that has gone is reported in many ways.
            return 0

    def _watch(self) -> None:
        """Warn, and then give up, when work waits for workers. Dask would wait for ever."""
        deadline = None
        while not self._closed.wait(RECOUNT_AFTER_S):
            self._threads = self._count_threads()
            if self._threads or not self._waiting:
                deadline = None
            elif deadline is None:
                deadline = time.monotonic() + self._worker_wait_s
                notice = "The Dask scheduler at %s has no workers. Waiting up to %g s for one."
                log.warning(notice, self._address, self._worker_wait_s)
            elif time.monotonic() >= deadline:
                deadline = None
                self._fail_waiting(
                    f"The Dask scheduler at {self._address} has had no workers for "
                    f"{self._worker_wait_s:g} s. Start one with `dask worker {self._address} "
                    "--nthreads 1`, or raise SCANSIFT_WORKER_WAIT_S if they are in a queue."
                )

    def _fail_waiting(self, message: str) -> None:
        for outcome in list(self._waiting):
            if remote := self._waiting.pop(outcome, None):
                outcome.set_exception(ScansiftError(message))
                remote.release()

    def _send(self, task: Task) -> Any:
        """Put a task on the cluster once, in a way that survives the loss of any worker."""
        with self._lock, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            if task.key not in self._sent:
                self._sent[task.key] = self._client.submit(_unwrap, _Opaque(task), pure=False)
            return self._sent[task.key]

    def _relay(self, remote: Any, outcome: Future[list[Any]]) -> None:
        if not self._waiting.pop(outcome, None):
            return
        try:
            outcome.set_result(remote.result())
        except distributed.KilledWorker:
            outcome.set_exception(
                WorkerLostError("The decoder crashed or hung on it: the file is probably damaged.")
            )
        except BaseException as error:  # cancellation too, or the caller would wait for ever
            outcome.set_exception(
                ScansiftError(f"The Dask cluster at {self._address} failed: {error!r}")
            )


class _Opaque:
    """Keeps Dask from searching a value for futures and nested tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _unwrap(wrapped: _Opaque) -> Any:
    return wrapped.value


def _run_wrapped(task: Task, batch: _Opaque) -> list[Any]:
    return run_batch(task, batch.value)
