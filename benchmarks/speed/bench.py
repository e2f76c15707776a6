"""What every benchmark needs: inputs, the programs, and a table to report in."""

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.speed.inputs import Inputs
from benchmarks.speed.measure import measure, median

BIN = Path(sys.executable).parent


@dataclass(frozen=True)
class Bench:
    """A working folder, how many runs a comparison gets, and any other version's source."""

    work: Path
    inputs: Inputs
    runs: int
    earlier: Path | None

    @property
    def as_earlier(self):
        """The environment in which our command and our package are the other version's."""
        return {"PYTHONPATH": str(self.earlier)}

    def fresh(self, name):
        """Return an empty scratch folder."""
        folder = self.work / "scratch" / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        return folder

    def time(self, *command, keep_cache=False, env=None, **options):
        """Time a command in an empty working folder. Our cache starts empty unless it is kept."""
        cache = self.work / "scratch" / "cache" if keep_cache else self.fresh("cache")
        ours = {"SCANSIFT_CACHE_DIR": str(cache), "SCANSIFT_PSEUDONYM_KEY": "benchmark"}
        return measure(*command, env=ours | (env or {}), cwd=self.fresh("cwd"), **options)

    def in_turn(self, *programs):
        """Return each one's median cost. They take turns, so that all meet the same load."""
        rounds = [[run() for run in programs] for _ in range(self.runs)]
        return list(map(median, zip(*rounds, strict=True)))

    def scansift(self, *arguments, **options):
        """Time our command line."""
        return self.time(BIN / "scansift", *arguments, **options)

    def python(self, statement, **options):
        """Time a script that calls our Python API."""
        return self.time(sys.executable, "-c", f"import scansift\n{statement}", **options)


def warmed(folder):
    """Read a folder once, so that no program pays for the disk that the next is spared."""
    for file in filter(Path.is_file, folder.rglob("*")):
        file.read_bytes()
    return folder


def count(folder):
    """Count the files under a folder."""
    return sum(map(Path.is_file, folder.rglob("*")))


def heading(title, *columns):
    """Start a Markdown table."""
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    """Add a row as soon as it is known."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def seconds(cost):
    """Give wall and CPU time."""
    return f"{cost.wall_s:.2f} / {cost.cpu_s:.2f}"


def ratios(baseline, ours):
    """Say how many times more wall and CPU time the baseline takes."""
    return f"{baseline.wall_s / ours.wall_s:.2f}x / {baseline.cpu_s / ours.cpu_s:.2f}x"


def memory(cost):
    """Give the peaks of the parent and of the largest worker."""
    return f"{cost.parent_mb:.0f} / {cost.worker_mb:.0f}"
