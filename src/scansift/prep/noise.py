"""Noisy copies of volumes, for measuring how well labels hold."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scansift.recipe import Noise
from scansift.records import Floats, Volume

GAUSSIAN_SIGMA = 0.05  # Of the range, from the lowest voxel to the highest.
# Of the voxels. Salt and pepper are the highest and lowest value; impulses are any between.
STRUCK = 0.02


def with_noise(volume: Volume, kind: Noise) -> Volume:
    """Corrupt every voxel that is read. The same read always gets the same noise."""
    whole = volume.read(2, range(volume.shape[2]), 0)
    low, high = float(whole.min()), float(whole.max())

    def read(axis: int, indices: Sequence[int], which: int) -> Floats:
        slices = volume.read(axis, indices, which)
        random = np.random.default_rng([axis, which, *indices, *volume.shape])
        if kind == "gaussian":
            noise = random.standard_normal(slices.shape, np.float32)
            return slices + noise * np.float32(GAUSSIAN_SIGMA * (high - low))
        lots = random.random(slices.shape) / STRUCK
        heights = lots if kind == "impulses" else lots.round()
        return np.where(lots < 1, low + heights * (high - low), slices).astype(np.float32)

    return replace(volume, read=read)
