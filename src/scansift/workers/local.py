"""Worker processes on this machine.

They are plain subprocesses. Unlike those of an executor they never import the caller's `__main__`,
die without harming each other, and need no named semaphores, whose clean-up races with our exit.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from queue import LifoQueue
from typing import Any

from scansift.errors import ScansiftError
from scansift.workers.cores import usable_cores
from scansift.workers.fork import Fork, may_fork
from scansift.workers.task import Task, WorkerLostError

# -P: nothing is imported from the working folder, which may be one that a site sent.
COMMAND = (sys.executable, "-P", "-m", "scansift.workers.child")
# The workers already fill the cores.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# Forks must all be made before the first thread, and so before it is known how many are needed.
MAX_FORKS = 8
_PIPE_ENDED = (EOFError, OSError, pickle.UnpicklingError)

_Process = Fork | subprocess.Popen[bytes]


class LocalPool:
    """A pool of one process per job, each forked at once or started when first needed."""

    def __init__(self, jobs: int | None) -> None:
        self.size = jobs or usable_cores()
        forks = MAX_FORKS if may_fork() else 0
        self._workers = [
            _Worker(Fork(ONE_THREAD) if number < forks else None) for number in range(self.size)
        ]
        self._idle: LifoQueue[_Worker] = LifoQueue()  # last in, first out: warm ones before cold
        for worker in reversed(self._workers):
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(self.size)

    def submit(self, task: Task, batch: Sequence[Any]) -> Future[list[Any]]:
        """Queue a batch for the next idle worker."""
        return self._threads.submit(self._run, task, batch)

    def close(self) -> None:
        """Kill the workers, busy or not. They only read, so nothing is left half done."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.kill()
        self._threads.shutdown()
        for worker in self._workers:
            worker.reap()

    def _run(self, task: Task, batch: Sequence[Any]) -> list[Any]:
        worker = self._idle.get()
        try:
            return worker.run(task, batch)
        finally:
            self._idle.put(worker)


class _Worker:
    """A process that is replaced when it dies. One thread uses it at a time; any may kill it."""

    def __init__(self, process: _Process | None) -> None:
        self._process = process
        self._killed = False
        self._lock = threading.Lock()

    def run(self, task: Task, batch: Sequence[Any]) -> list[Any]:
        """Run a batch, and once more if the process dies of it within the time limit."""
        for _ in range(2):  # a first death may be no fault of the batch's
            process = self._process or self._start()
            started = time.monotonic()
            try:
                answers: list[Any] | None = _request(process, task.key, batch)
                return _request(process, task, batch) if answers is None else answers
            except _PIPE_ENDED:
                self.reap()
            if time.monotonic() - started >= task.time_limit_s:
                raise WorkerLostError(
                    f"Reading it was given up after {task.time_limit_s:g} s: the file is probably "
                    "damaged. If the storage is slow, raise SCANSIFT_TIME_LIMIT_S."
                )
        raise WorkerLostError("The decoder crashed on it twice: the file is probably damaged.")

    def kill(self) -> None:
        """Kill the process, and let no other start."""
        with self._lock:
            self._killed = True
            if self._process:
                self._process.kill()

    def reap(self) -> None:
        """Kill the process, close its pipes and wait for it."""
        with self._lock:
            process, self._process = self._process, None
        if process:
            with suppress(OSError), process:  # Closing flushes a request that nobody will read.
                process.kill()

    def _start(self) -> subprocess.Popen[bytes]:
        search_path = os.pathsep.join(map(str, sys.path))
        with self._lock:
            if self._killed:
                raise CancelledError
            process = self._process = subprocess.Popen(
                [*COMMAND, str(os.getpid())],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # Decoders' warnings may quote patient fields.
                env=os.environ | ONE_THREAD | {"PYTHONPATH": search_path},
            )
        try:
            _request(process, "", [])  # So that a broken install is not blamed on a file.
        except _PIPE_ENDED as error:
            self.reap()
            raise ScansiftError("A worker cannot start. Install scansift again.") from error
        return process


def _request(process: _Process, task: Task | str, batch: Sequence[Any]) -> Any:
    assert process.stdin
    assert process.stdout
    # Pickled twice, so that a request which cannot be loaded is still read to its end.
    pickle.dump(pickle.dumps((task, batch)), process.stdin)
    process.stdin.flush()
    reply = pickle.load(process.stdout)
    if isinstance(reply, ScansiftError):
        raise reply
    return reply
