"""Faults of a region, a slice or the stored values, for which the checks were written."""

import numpy as np
from scipy import ndimage

from benchmarks.screening.faults import rician


def _anatomy(scan):
    return scan.values > 0.2 * scan.bright


def _distances_mm(scan, centre):
    axes = np.ogrid[tuple(slice(side) for side in scan.values.shape)]
    steps = zip(axes, centre, scan.spacing_mm, strict=True)
    return np.sqrt(sum(((axis - at) * mm).astype("f4") ** 2 for axis, at, mm in steps))


def inside(scan, rng, spread_mm):
    """Return a voxel near the middle of the anatomy's top 13 cm."""
    voxels = np.argwhere(_anatomy(scan)[::2, ::2]) * (2, 2, 1)
    voxels = voxels[voxels[:, 2] > voxels[:, 2].max() - 130 / scan.spacing_mm[2]]
    near = voxels.mean(axis=0) + rng.uniform(-spread_mm, spread_mm, 3) / scan.spacing_mm
    return near.clip(0, np.array(scan.values.shape) - 1)


def ball(scan, rng, radius_mm, spread_mm=25):
    """Return a soft ball within the anatomy, from 0 to 1."""
    return np.clip((radius_mm - _distances_mm(scan, inside(scan, rng, spread_mm))) / 4 + 0.5, 0, 1)


def _with_slices(scan, change, rng, every_other=False):
    """Change one slice that holds much anatomy, or every other slice."""
    values = scan.values.copy()
    slices = np.moveaxis(values, scan.axis, 0)
    areas = np.moveaxis(_anatomy(scan), scan.axis, 0).sum(axis=(1, 2))
    index = rng.choice(np.flatnonzero(areas > 0.7 * areas.max()))
    chosen = slice(1, None, 2) if every_other else slice(index, index + 1)
    slices[chosen] = change(slices[chosen])
    return scan.holding(values)


def void(scan, rng):
    """No signal in a ball 5 to 7 cm wide."""
    return scan.holding(scan.values * (1 - ball(scan, rng, rng.uniform(25, 35))))


def faded_side(scan, rng):
    """The signal falls to a fifth across the anatomy."""
    axis = rng.choice(scan.in_plane)
    filled = np.flatnonzero(np.moveaxis(_anatomy(scan), axis, 0).mean(axis=(1, 2)) > 0.03)
    gains = np.interp(
        np.arange(scan.values.shape[axis]), filled[[0, -1]], rng.permutation([0.2, 1])
    )
    return scan.holding(np.moveaxis(np.moveaxis(scan.values, axis, -1) * gains, -1, axis))


def wrap_around(scan, rng):
    """A field of view of 70 to 85% of the anatomy's width, with the rest folded into it."""
    axis = rng.choice(scan.in_plane)
    lines = np.moveaxis(scan.values, axis, 0)
    filled = np.flatnonzero(np.moveaxis(_anatomy(scan), axis, 0).mean(axis=(1, 2)) > 0.03)
    width = round(rng.uniform(0.7, 0.85) * np.ptp(filled))
    folded = np.zeros_like(lines[:width])
    np.add.at(folded, (np.arange(len(lines)) - int(filled.mean()) + width // 2) % width, lines)
    return scan.holding(np.moveaxis(folded, 0, axis))


def striped_slice(scan, rng):
    """One bad sample of k-space: a wave of 10 to 30% of the 99th percentile."""

    def change(slices):
        cycles = rng.uniform(0.03, 0.3, 2) * rng.choice([-1, 1], 2)
        wave = np.exp(2j * np.pi * np.tensordot(cycles, np.indices(slices.shape[1:]), 1))
        return np.abs(slices + rng.uniform(0.1, 0.3) * scan.bright * wave)

    return _with_slices(scan, change, rng)


def zipper(scan, rng):
    """A line of noise, 1 to 3 pixels wide and 20 to 40% of the 99th percentile, in every slice."""
    axis = rng.choice(scan.in_plane)
    values = scan.values.copy()
    start = int(rng.uniform(0.2, 0.8) * values.shape[axis])
    lines = np.moveaxis(values, axis, 0)[start : start + rng.integers(1, 4)]
    lines[:] = rician(lines, rng.uniform(0.2, 0.4) * scan.bright, rng)
    return scan.holding(values)


def _shift(scan, rng):
    side = rng.integers(2)
    pixels = rng.choice([-1, 1]) * rng.uniform(6, 10) / scan.spacing_mm[scan.in_plane[side]]
    return lambda slices: ndimage.shift(slices, np.eye(3)[side + 1] * round(pixels), order=0)


def moved_slice(scan, rng):
    """One slice shifted by 6 to 10 mm."""
    return _with_slices(scan, _shift(scan, rng), rng)


def moved_slices(scan, rng):
    """Every other slice shifted by 6 to 10 mm."""
    return _with_slices(scan, _shift(scan, rng), rng, every_other=True)


def dimmed_slice(scan, rng):
    """One slice at 40 to 70% of its signal."""
    return _with_slices(scan, lambda slices: slices * rng.uniform(0.4, 0.7), rng)


def _brightest(scan, rng):
    return np.quantile(scan.values[_anatomy(scan)], rng.uniform(0.6, 0.9))


def clipping(scan, rng):
    """The brightest 10 to 40% of the anatomy all at one value."""
    return scan.holding(np.minimum(scan.values, _brightest(scan, rng)))


def overflow(scan, rng):
    """The brightest 10 to 40% of the anatomy wrapped round, in signed or unsigned integers."""
    limit = _brightest(scan, rng)
    below = rng.choice([0, limit])
    return scan.holding((scan.values + below) % (limit + below) - below)


LOCAL = (
    *(void, faded_side, wrap_around, striped_slice, zipper),
    *(moved_slice, moved_slices, dimmed_slice, clipping, overflow),
)
