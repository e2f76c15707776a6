"""Shorthand for the tests of reading."""

import tracemalloc

import numpy as np

from scansift.errors import ScanError
from scansift.io import find_scans, open_volume
from scansift.prep.digest import voxel_digest
from scansift.records import Scan


def volumes(*paths):
    """Open every scan under the paths, where there must be nothing else with a row."""
    with find_scans(paths) as found:
        assert found.entries == found.scans
        return [open_volume(scan) for scan in found.scans]


def only(path):
    """Open the one scan at a path."""
    (volume,) = volumes(path)
    return volume


def voxels(volume):
    """Read a scan whole, as (column, row, slice) or (column, row, slice, volume)."""
    slices = range(volume.shape[2])
    whole = np.stack([volume.read(2, slices, each) for each in range(volume.volumes)], axis=-1)
    return np.moveaxis(whole[..., 0] if volume.volumes == 1 else whole, 0, 2)


def outcomes(*paths):
    """Map each row's path to `scan` if all its voxels can be read, else to `status: reason`."""
    with find_scans(paths) as found:
        return {entry.path: _outcome(entry) for entry in found.entries}


def outcome(path):
    """Give the outcome of the one row at a path."""
    (said,) = outcomes(path).values()
    return said


def _outcome(entry):
    if not isinstance(entry, Scan):
        return f"{entry.status}: {entry.reason}"
    try:
        voxel_digest(open_volume(entry))
    except ScanError as error:
        return f"error: {error}"
    return "scan"


def with_peak_bytes(work):
    """Return what a function gives, and the most memory that it held."""
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
