"""Measure the readers alone by CPU time, and a worker's memory on 2 GB series. Linux only.

    python -m benchmarks.reading DICOM_FOLDER NIFTI_FILE [--memory]

Give real scans: made-up headers are short, and made-up voxels inflate faster than real ones.
`--memory` writes 6 GB into the temporary folder, and removes them.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import nibabel
import numpy as np
import pydicom
from isal import igzip

from benchmarks.speed.heads import head
from benchmarks.speed.measure import measure
from scansift import io
from scansift.io.find.records import DicomImage
from tests.builders import AXIAL, write_enhanced_dicom

LONG_SERIES = (128, 128, 64, 1000)


def cpu_ms(work, runs=9):
    times = []
    for _ in range(runs):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return 1000 * np.median(times)


def time_nifti(path):
    def read():
        volume = io.open_volume(scan)
        return volume.read(2, range(0, volume.shape[2], 9), 0), list(volume.stored())

    with io.find_scans([path]) as found:
        (scan,) = found.scans
        ours = cpu_ms(read)
    theirs = cpu_ms(lambda: np.asanyarray(nibabel.load(path).dataobj))
    print(f"Read and checksum a NIfTI file: {ours:.1f} ms; nibabel's read: {theirs:.1f} ms")


def time_headers(folder, scratch):
    def read_with_pydicom():
        return [pydicom.dcmread(it.location, stop_before_pixels=True, force=True) for it in files]

    files = [
        file for file in io.walk([folder], scratch) if isinstance(io.identify(file), DicomImage)
    ]
    ours = cpu_ms(lambda: io.group((file, io.identify(file)) for file in files)) / len(files)
    theirs = cpu_ms(read_with_pydicom) / len(files)
    print(f"Index one of {len(files)} DICOM files: {ours:.2f} ms; dcmread: {theirs:.2f} ms")


def watch_memory(folder):
    volume = np.asfortranarray(head("BOLD", LONG_SERIES[:3], seed=0), np.int16)
    series = np.broadcast_to(volume.T, LONG_SERIES[::-1]).T
    with igzip.open(folder / "long.nii.gz", "wb", compresslevel=1) as file:
        nibabel.Nifti1Image(series, AXIAL).to_stream(file)
    nibabel.Nifti1Image(series, AXIAL).to_filename(folder / "long.nii")
    write_enhanced_dicom(folder / "long.dcm", series)
    for path in sorted(folder.glob("long.*")):
        cost = measure(sys.executable, "-m", "scansift", "scan", path, "--json", "--no-cache")
        print(f"Scan {path.name}: largest process {max(cost.parent_mb, cost.worker_mb):.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dicom", type=Path)
    parser.add_argument("nifti", type=Path)
    parser.add_argument("--memory", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        time_nifti(options.nifti)
        time_headers(options.dicom, Path(scratch))
        if options.memory:
            watch_memory(Path(scratch))


if __name__ == "__main__":
    main()
