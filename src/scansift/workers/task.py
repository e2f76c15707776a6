"""What a worker is asked to do, and how it does it without letting one file stop the run."""

import faulthandler
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

from scansift.errors import ScanError, ScansiftError

DEFAULT_TIME_LIMIT_S = 300


@dataclass(frozen=True, slots=True)
class Task:
    """A function to call on each of many files or scans.

    Attributes:
        key: Names everything that an answer depends on, besides the file or scan. A worker is
            sent the function once per key, so the function may carry a model.
        time_limit_s: How long one batch may take before its worker is taken to hang.
    """

    key: str
    function: Callable[[Any], Any]
    time_limit_s: float


class WorkerLostError(ScanError):
    """A worker crashed or hung on a batch."""


class Pool(Protocol):
    """A pool of workers, to which any thread may submit batches."""

    @property
    def size(self) -> int:
        """How many batches run at once."""

    def submit(self, task: Task, batch: Sequence[Any]) -> Future[list[Any]]:
        """Start `run_batch` on a worker. The future may raise `WorkerLostError`."""

    def close(self) -> None:
        """Drop all work at once."""


def time_limit_s() -> float:
    """Return how long a worker may spend on one scan."""
    return seconds_setting("SCANSIFT_TIME_LIMIT_S", DEFAULT_TIME_LIMIT_S)


def seconds_setting(variable: str, default: float) -> float:
    """Read a duration from the environment."""
    setting = os.environ.get(variable) or default
    with suppress(ValueError):
        if 0 < float(setting) < 1e9:
            return float(setting)
    raise ScansiftError(f"{variable} must be a number of seconds, not {setting!r}.")


def run_batch(task: Task, batch: Sequence[Any]) -> list[Any]:
    """Return the task's answer, or a `ScanError`, for each item. Exit the process if it hangs."""
    # This watchdog is a C thread, so it fires even if a decoder never releases the GIL.
    with open(os.devnull, "wb") as devnull:  # noqa: PTH123
        faulthandler.dump_traceback_later(task.time_limit_s, exit=True, file=devnull)
        try:
            return [_attempt(task, item) for item in batch]
        finally:
            faulthandler.cancel_dump_traceback_later()


def _attempt(task: Task, item: Any) -> Any:
    try:
        return task.function(item)
    except ScansiftError:
        raise
    except ScanError as error:
        return ScanError(str(error))  # without the traceback, whose frames hold the pixels
    except Exception as error:
        return ScanError(f"Reading it failed ({type(error).__name__}: {error}).")
