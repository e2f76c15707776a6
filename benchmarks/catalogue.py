"""Memory while results folders of several sizes are written, and the cost of adding a delivery.

    python -m benchmarks.catalogue [--scans 300 3000 10000 100000] [--work DIR]

The scans are single slices, made up and all different, four to a person. The delivery is added to
the last of the folders. A folder given with --work keeps them, and a later run scans none afresh.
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


def main(sizes, work):
    rows = []
    for scans in sizes:
        archive, results = work / f"archive{scans}", work / f"results{scans}"
        if not results.exists():
            write_scans(archive, 0, scans, (24, 24, 1))
            rows.append((f"{scans:,} scans into new results", scan(archive, results)))
    rows.append(("The last again, unchanged", scan(archive, results)))

    def deliver(out=None):
        week = len(list(work.glob("week*")))
        with tempfile.TemporaryDirectory() as fresh:
            write_scans(work / f"week{week}", scans + week * DELIVERY, DELIVERY, (192, 224, 40))
            return scan(work / f"week{week}", out or fresh)

    alone = median_cost(RUNS, deliver)
    added = median_cost(RUNS, lambda: deliver(results))
    rows += [(f"{DELIVERY} larger scans, alone", alone), (f"As many, added to {scans:,}", added)]
    cells = [
        (name, f"{it.wall_s:.1f}", f"{it.cpu_s:.1f}", round(it.parent_mb)) for name, it in rows
    ]
    print(table(["`scan -o`", "Seconds", "CPU seconds", "Peak MB of the command"], cells))
    size_mb = (results / "catalogue.sqlite").stat().st_size / 1e6
    print(f"Adding takes {added.wall_s / alone.wall_s:.2f} times as long as scanning alone.")
    print(f"The catalogue has {size_mb:,.0f} MB.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, nargs="+", default=[300, 3000, 10_000, 100_000])
    parser.add_argument("--work", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(options.scans, options.work or Path(scratch))
