"""Memory while a large results folder is written, and the cost of adding a delivery to it.

    python -m benchmarks.catalogue [--scans 100000] [--read N] [--work DIR]

The scans are single slices, made up and all different, four to a person. To save time, --read scans
only so many, and fills the results with copies of their rows under new ids. A folder given with
--work keeps the results, and a later run then only times the delivery again.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.markdown import table
from benchmarks.speed.measure import measure, median_cost
from scansift.outputs.table import write_tables
from scansift.results_folder import open_results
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


def fill(results, scans):
    """Repeat the stored rows, as other people's scans, until there are so many."""
    with open_results(results) as catalogue:
        rows = list(catalogue.rows(scans=True, pictures=True))

        def copy(number):
            row, name = rows[number % len(rows)], f"{number:032x}"
            embedding = replace(row.embedding, fingerprint=name)
            place = {"path": name, "origin": f"/elsewhere/{name}", "subject": str(number // 4)}
            return replace(row, id=name, embedding=embedding, assignment=None, **place)

        catalogue.add(map(copy, range(len(rows), scans)))
        write_tables(catalogue)


def main(scans, read, work):
    rows = []
    if not (work / "results").exists():
        write_scans(work / "archive", 0, read, (24, 24, 1))
        rows.append((f"{read:,} scans into new results", scan(work / "archive", work / "results")))
        rows.append(("The same again, unchanged", scan(work / "archive", work / "results")))
        if read < scans:
            fill(work / "results", scans)

    def deliver(out=None):
        week = len(list(work.glob("week*")))
        with tempfile.TemporaryDirectory() as fresh:
            write_scans(work / f"week{week}", scans + week * DELIVERY, DELIVERY, (192, 224, 40))
            return scan(work / f"week{week}", out or fresh)

    alone = median_cost(RUNS, deliver)
    added = median_cost(RUNS, lambda: deliver(work / "results"))
    rows += [(f"{DELIVERY} larger scans, alone", alone), (f"As many, added to {scans:,}", added)]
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
    parser.add_argument("--read", type=int)
    parser.add_argument("--work", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(options.scans, options.read or options.scans, options.work or Path(scratch))
