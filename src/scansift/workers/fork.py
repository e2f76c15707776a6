"""Workers that begin as copies of this process, and so need not import anything again.

That is a third of a short command's time. A copy would also inherit the warning filters and log
handlers of a program that merely calls us, so only our own program asks for this.
"""

import gc
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO, Self

_preferred = False


def prefer_forking() -> None:
    """Have local workers forked. Call it before importing NumPy, whose BLAS starts threads."""
    global _preferred
    _preferred = True
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def may_fork() -> bool:
    """Tell whether forking is wanted and safe: on Linux, with no other thread to hold a lock."""
    with suppress(OSError):
        return _preferred and sys.platform == "linux" and _proc_entries("task") == [os.getpid()]
    return False


class Fork:
    """A forked worker, with as much of `subprocess.Popen` as the pool uses."""

    def __init__(self, env: dict[str, str]) -> None:
        from scansift.workers import child

        parent, requests, replies = os.getpid(), os.pipe(), os.pipe()
        try:
            self._pid = os.fork()
            if not self._pid:
                _detach_from_parent(stdin=requests[0], stdout=replies[1])
                os.environ.update(env)
                child.main(parent)
        finally:
            if os.getpid() != parent:  # The copy must never return into the parent's work.
                os._exit(1)
        os.close(requests[0])
        os.close(replies[1])
        self.stdin: IO[bytes] = os.fdopen(requests[1], "wb")
        self.stdout: IO[bytes] = os.fdopen(replies[0], "rb")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.stdout.close()
            self.stdin.close()
        finally:
            os.waitpid(self._pid, 0)

    def kill(self) -> None:
        """Kill the worker. Its id stays ours until the `with` block has waited for it."""
        with suppress(ProcessLookupError):
            os.kill(self._pid, signal.SIGKILL)


def _detach_from_parent(stdin: int, stdout: int) -> None:
    """Leave the parent's objects, signal handlers, files, locks and sockets to the parent."""
    gc.freeze()
    for stop in (signal.SIGTERM, signal.SIGHUP):
        if callable(signal.getsignal(stop)):
            signal.signal(stop, signal.SIG_DFL)
    os.dup2(stdin, 0)
    os.dup2(stdout, 1)
    devnull = os.open(os.devnull, os.O_RDWR)
    # Not closed: an object that still holds the number would write to whatever is opened next.
    for descriptor in {2, *_proc_entries("fd")} - {0, 1, devnull}:
        os.dup2(devnull, descriptor, inheritable=descriptor == 2)


def _proc_entries(kind: str) -> list[int]:
    return [int(each.name) for each in Path("/proc/self", kind).iterdir()]
