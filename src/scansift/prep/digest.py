"""Identify a scan by a hash of its voxels."""

import hashlib

import numpy as np
import xxhash

from scansift.prep.orient import View
from scansift.records import Volume

SLICES_AT_ONCE = 16


def scan_id(volume: Volume) -> str:
    """Hash every voxel as it is stored, and which way up they lie. Nothing is decoded."""
    view = View.of(volume, "axial")
    digest = xxhash.xxh3_128(repr((view.axes, view.reverse, volume.shape)).encode())
    for part in volume.stored() if volume.stored else [voxel_digest(volume).encode()]:
        digest.update(part)
    return digest.hexdigest()


def voxel_digest(volume: Volume) -> str:
    """Hash every voxel in real units, whatever their type, packing or order of axes."""
    view = View.of(volume, "axial")
    digest = hashlib.sha256(repr((view.shape, volume.volumes)).encode())
    slices = range(view.shape[0])
    for number in range(volume.volumes):
        for start in slices[::SLICES_AT_ONCE]:
            values = view.read(slices[start : start + SLICES_AT_ONCE], number)
            digest.update(np.add(values, 0, order="C").data)  # Adding zero turns -0.0 into 0.0.
    return digest.hexdigest()
