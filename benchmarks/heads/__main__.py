"""Measure `same_head`, `face` and `stripped`: `python -m benchmarks.heads ../shared`."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel

from benchmarks.heads import faces, links, scale
from benchmarks.screening.cohorts import read_rows
from benchmarks.screening.faults import Voxels
from scansift.io import image_volume

PARTS = ("copies", "visits", "faces", "scale")


def volumes(shared):
    """Return the row and the first volume of each scan that has several slices, by its name."""
    scans = {}
    for folder in ("corpus", "fresh"):
        for row in read_rows(shared / folder):
            image = nibabel.as_closest_canonical(nibabel.load(row["path"]))
            if min(image.shape[:3]) > 1:
                values = image_volume(image).read(0, range(image.shape[0]), 0)
                scan = Voxels(values, tuple(map(float, image.header.get_zooms()[:3])))
                scans[f"{folder}/{row['path'].name.partition('.')[0]}"] = row, scan
    return scans


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder that holds corpus/ and fresh/")
    parser.add_argument("--only", action="append", choices=("real", *PARTS))
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    scans, parts, seed = volumes(options.shared), options.only or PARTS, options.seed
    with TemporaryDirectory() as folder:
        work, results = Path(folder), Path(folder, "results")
        if {"real", "copies", "scale"}.intersection(parts):
            print(*links.real_tables(scans, results), sep="\n", flush=True)
        if "copies" in parts:
            print(links.copies_table(scans, results, work, seed), flush=True)
        if "visits" in parts:
            print(links.visits_table(scans, work, seed), flush=True)
        if "faces" in parts:
            print(faces.face_table(scans, seed), flush=True)
        if "scale" in parts:
            print(scale.scale_table(results, work, seed))


if __name__ == "__main__":
    main()
