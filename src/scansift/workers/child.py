"""The program of a local worker: requests on standard input, replies on standard output."""

import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from scansift.errors import ScansiftError
from scansift.workers.task import Task, run_batch

MAX_CACHED_TASKS = 8
# Just under the largest block whose size glibc's allocator learns from.
REUSED_BYTES = 31 * 2**20

_cached_tasks: dict[str, Task] = {}


def main(parent: int) -> None:
    """Answer requests until killed, or until the parent is gone."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent gets Ctrl-C too, and ends us.
    requests, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Decoders print, which must not reach the replies.
    threading.Thread(target=_exit_when_orphaned, args=(parent,), daemon=True).start()
    # Once a block is freed, smaller ones are reused, and not paged in afresh for every scan.
    bytes(REUSED_BYTES)
    while True:
        replies.write(_reply(pickle.load(requests)))
        replies.flush()


def _reply(request: bytes) -> bytes:
    try:
        return pickle.dumps(_run(*pickle.loads(request)))
    except ScansiftError as error:
        return pickle.dumps(error)
    except Exception as error:  # `run_batch` has caught all that a file can cause.
        return pickle.dumps(ScansiftError(f"A worker cannot start: {error}"))


def _run(task: Task | str, batch: Sequence[Any]) -> list[Any] | None:
    """Run a task, given whole or by its key. Return None if the key is not known."""
    if isinstance(task, str):
        return run_batch(_cached_tasks[task], batch) if task in _cached_tasks else None
    if len(_cached_tasks) == MAX_CACHED_TASKS:
        del _cached_tasks[next(iter(_cached_tasks))]
    _cached_tasks[task.key] = task
    return run_batch(task, batch)


def _exit_when_orphaned(parent: int) -> None:
    if sys.platform == "win32":  # An orphan keeps its parent's id there.
        import _winapi

        with suppress(OSError):
            handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, parent)
            _winapi.WaitForSingleObject(handle, _winapi.INFINITE)
    else:
        while os.getppid() == parent:
            time.sleep(0.5)
    os._exit(1)


if __name__ == "__main__":
    main(int(sys.argv[1]))
