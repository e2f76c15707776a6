"""Time a command, and watch its memory."""

import os
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Cost:
    """What a command took. CPU time counts its workers; memory is the kernel's high-water mark."""

    wall_s: float
    cpu_s: float
    parent_mb: float
    worker_mb: float
    output: str


def measure(*command, env=None, cwd=None, cores=None, may_fail=False):
    """Run a command, on the first `cores` cores if that is given, and insist that it succeeds.

    Args:
        may_fail: Allow exit code 1, by which scansift reports a bad file or a gap.
    """
    if cores:
        allowed = sorted(os.sched_getaffinity(0))[:cores]
        command = ("taskset", "--cpu-list", ",".join(map(str, allowed)), *command)
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=output,
            stderr=errors,
            env=os.environ | (env or {}),
            cwd=cwd,
        )
        peaks = {}
        threading.Thread(target=_watch_memory, args=(process.pid, peaks), daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        said = errors.read()
        if process.returncode not in (0, int(may_fail)) or "Traceback" in said:
            raise SystemExit(f"{command} failed:\n{output.read()[-2000:]}{said[-2000:]}")
        parent_mb = peaks.pop(process.pid, 0)
        worker_mb = max(peaks.values(), default=0)
        return Cost(wall_s, usage.ru_utime + usage.ru_stime, parent_mb, worker_mb, output.read())


def median_cost(runs, run):
    """Call `run` several times, and return the cost whose wall time is in the middle."""
    return median([run() for _ in range(runs)])


def median(costs):
    """Return the cost whose wall time is in the middle."""
    return sorted(costs, key=lambda cost: cost.wall_s)[len(costs) // 2]


def _watch_memory(pid, peaks):
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        while True:
            for process in (parent, *parent.children(recursive=True)):
                with suppress(OSError, IndexError):  # It has just ended.
                    status = Path(f"/proc/{process.pid}/status").read_text()
                    peaks[process.pid] = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
            time.sleep(0.1)
