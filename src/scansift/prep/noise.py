"""Make noisy copies of volumes, to measure how robust labels are."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scansift.recipe import Noise
from scansift.records import Floats, Volume

GAUSSIAN_SIGMA = 0.05  # Of the range, from the lowest voxel to the highest.
# Of the voxels. Salt and pepper are the highest and lowest value; impulses are any between.
IMPULSE_SHARE = 0.02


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
        draws = random.random(slices.shape) / IMPULSE_SHARE
        heights = draws if kind == "impulses" else draws.round()
        return np.where(draws < 1, low + heights * (high - low), slices).astype(np.float32)

    return replace(volume, read=read)
