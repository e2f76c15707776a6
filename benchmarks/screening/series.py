"""Faults put into one volume of real 4D series."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from benchmarks.screening.faults import rician


def _bright(voxels):
    return np.percentile(voxels, 99)


def blank(voxels, rng):
    """Zeros, or receiver noise alone."""
    return rician(np.zeros_like(voxels), rng.choice([0, 0.02]) * _bright(voxels), rng)


def brighter(voxels, rng):
    """1.3 to 3 times the signal."""
    return voxels * rng.uniform(1.3, 3)


def striped(voxels, rng):
    """One bad sample of k-space: a wave of 15 to 50% of the 99th percentile."""
    cycles = rng.uniform(0.05, 0.45, 2) * rng.choice([-1, 1], 2)
    wave = np.exp(2j * np.pi * np.tensordot(cycles, np.indices(voxels.shape[1:]), 1))
    return np.abs(voxels + rng.uniform(0.15, 0.5) * _bright(voxels) * wave)


def shifted(voxels, rng):
    """2 to 5 voxels along the rows or columns."""
    return np.roll(voxels, rng.integers(2, 6) * rng.choice([-1, 1]), rng.integers(1, 3))


def darker(voxels, rng):
    """30 to 60% of the signal, as when the head moves during diffusion weighting."""
    return voxels * rng.uniform(0.3, 0.6)


def noisy(voxels, rng):
    """Rician noise of 10 to 20% of the 99th percentile."""
    return rician(voxels, rng.uniform(0.1, 0.2) * _bright(voxels), rng)


def turned(voxels, rng):
    """A turn of 8 to 15 degrees."""
    angle = rng.uniform(8, 15) * rng.choice([-1, 1])
    return ndimage.rotate(voxels, angle, (1, 2), reshape=False, order=1)


NAMED = (blank, brighter, striped, shifted)
RELATIVES = (darker, noisy, turned)


def spoiled(volume, fault, number, index, seed):
    """Return a series with a fault in that volume, or only in its slice `index`."""
    slices = volume.read(2, range(volume.shape[2]), number).copy()
    part = slice(None) if index is None else slice(index, index + 1)
    slices[part] = fault(slices, np.random.default_rng(seed))[part]
    voxels = np.moveaxis(slices, 0, 2)

    def read(axis, indices, which):
        if which != number:
            return volume.read(axis, indices, which)
        return np.moveaxis(voxels, axis, 0)[list(indices)]

    return replace(volume, read=read)
