"""Count how many processes can usefully run at once."""

import math
import os
from contextlib import suppress
from pathlib import Path

# Where versions 2 and 1 of Linux's control groups keep a container's quota and its period.
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))


def usable_cores(control_groups: Path = Path("/sys/fs/cgroup")) -> int:
    """Count the cores that a batch system or a container leaves us."""
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):  # No limit is written as "max", or as -1.
            text = " ".join((control_groups / name).read_text() for name in names)
            quota, period = map(int, text.split())
            if quota > 0:
                return min(cores, math.ceil(quota / period))
    return cores
