"""Memory while a large results folder is written, and the cost of adding a delivery to it.

    python -m benchmarks.catalogue [--scans 100000] [--work DIR]

The scans are small, made up and all different, four to a person. A folder given as --work keeps
them and their results, and a later run then only times the delivery again.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.markdown import table
from benchmarks.speed.measure import measure, median_cost
from tests.builders import phantom, write_nifti

NAMES = ("t1", "t2", "flair", "pd")
DELIVERY = 48
RUNS = 3


def write_scans(folder, first, count, shape):
    """Write scans that differ in every slice, by changing one corner column of one file."""
    voxels = phantom(shape)
    template = write_nifti(folder / "template.nii", voxels)
    header = template.read_bytes()[: -voxels.nbytes]
    template.unlink()
    for number in range(first, first + count):
        voxels[:2, 0] = np.array(divmod(number, 500))[:, None]
        person, kind = divmod(number, len(NAMES))
        file = folder / f"P{person:06}" / f"{NAMES[kind]}.nii"
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(header + voxels.tobytes("F"))


def scan(path, out):
    return measure(sys.executable, "-m", "scansift", "scan", path, "-o", out, "--no-cache")


def main(scans, work):
    rows = []
    if not (work / "results").exists():
        write_scans(work / "archive", 0, scans, (24, 24, 8))
        rows.append((f"{scans:,} scans into new results", scan(work / "archive", work / "results")))
        rows.append(("The same again, unchanged", scan(work / "archive", work / "results")))

    def deliver(out=None):
        week = len(list(work.glob("week*")))
        with tempfile.TemporaryDirectory() as fresh:
            write_scans(work / f"week{week}", scans + week * DELIVERY, DELIVERY, (192, 224, 40))
            return scan(work / f"week{week}", out or fresh)

    alone = median_cost(RUNS, deliver)
    added = median_cost(RUNS, lambda: deliver(work / "results"))
    rows += [(f"{DELIVERY} larger scans, alone", alone), ("As many, added to the results", added)]
    cells = [
        (name, f"{it.wall_s:.1f}", f"{it.cpu_s:.1f}", round(it.parent_mb)) for name, it in rows
    ]
    print(table(["`scan -o`", "Seconds", "CPU seconds", "Peak MB of the command"], cells))
    size_mb = (work / "results" / "catalogue.sqlite").stat().st_size / 1e6
    print(f"Adding takes {added.wall_s / alone.wall_s:.2f} times as long as scanning alone.")
    print(f"The catalogue has {size_mb:,.0f} MB.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, default=100_000)
    parser.add_argument("--work", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(options.scans, options.work or Path(scratch))
