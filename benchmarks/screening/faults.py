"""Faults to put into good scans. Each takes an RAS scan and draws its own strength."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from scansift.prep.orient import sharpest_plane
from scansift.records import PLANES, Volume


@dataclass(frozen=True)
class Voxels:
    """Voxels in RAS order, and their size."""

    values: np.ndarray
    spacing_mm: tuple[float, ...]

    @property
    def volume(self):
        def read(axis, indices, _volume):
            return np.moveaxis(self.values, axis, 0)[list(indices)]

        return Volume(self.values.shape, np.diag([*self.spacing_mm, 1]), read)

    @property
    def axis(self):
        """The axis that the slices are stacked along."""
        return PLANES.index(sharpest_plane(self.volume))

    @property
    def in_plane(self):
        """The axes that run across and up a slice."""
        return [axis for axis in range(3) if axis != self.axis]

    @property
    def bright(self):
        return np.percentile(self.values, 99)

    def holding(self, voxels):
        return replace(self, values=voxels.astype(np.float32))


def resized(voxels, shape):
    return ndimage.zoom(voxels, np.divide(shape, voxels.shape), order=1)


def wrong_plane(scan, rng):
    """Slices of another plane: half the time the header says so, half the time it does not."""
    other = int(rng.choice(scan.in_plane))
    shape = scan.values.shape
    if rng.random() < 0.5 or max(scan.spacing_mm) < 1.5 * min(scan.spacing_mm):
        return scan.holding(resized(scan.values.swapaxes(scan.axis, other), shape))
    spacing = list(scan.spacing_mm)
    spacing[scan.axis], spacing[other] = spacing[other], spacing[scan.axis]
    new_shape = np.round(np.multiply(shape, scan.spacing_mm) / spacing)
    return Voxels(resized(scan.values, new_shape), tuple(spacing))


def rician(voxels, sigma, rng):
    real, imaginary = sigma * rng.standard_normal((2, *voxels.shape), np.float32)
    return np.hypot(voxels + real, imaginary)


def no_anatomy(scan, rng):
    """Receiver noise alone, white or smoothed."""
    noise = rician(np.zeros_like(scan.values), 0.1 * scan.bright, rng)
    return scan.holding(ndimage.gaussian_filter(noise, rng.choice([0, 1]), axes=scan.in_plane))


def out_of_view(scan, rng):
    """The anatomy moved by 35 to 50% of the field of view."""
    axis = rng.choice(scan.in_plane)
    shift = np.zeros(3)
    shift[axis] = rng.choice([-1, 1]) * rng.uniform(0.35, 0.5) * scan.values.shape[axis]
    return scan.holding(ndimage.shift(scan.values, shift.round(), order=0))


def with_lines_scaled(scan, axis, gains):
    k_space = np.fft.fft(scan.values, axis=axis)
    gains = np.expand_dims(gains, [other for other in range(3) if other != axis])
    return scan.holding(np.abs(np.fft.ifft(k_space * gains, axis=axis)))


def ghosting(scan, rng):
    """Every second to sixth line of k-space weakened by 30 to 60%, but for the centre."""
    axis = rng.choice(scan.in_plane)
    gains = np.ones(scan.values.shape[axis], np.float32)
    lines = np.fft.fftfreq(len(gains), 1 / len(gains)).round()
    gains[(lines % rng.integers(2, 7) == 0) & (lines != 0)] = rng.uniform(0.4, 0.7)
    return with_lines_scaled(scan, axis, gains)


def motion(scan, rng):
    """A third of the outer lines of k-space taken with the body up to 4 mm away."""
    axis = rng.choice(scan.in_plane)
    cycles_per_mm = np.fft.fftfreq(scan.values.shape[axis], scan.spacing_mm[axis])
    moved = (rng.random(len(cycles_per_mm)) < 1 / 3) & (np.abs(cycles_per_mm) > 0.02)
    shifts_mm = moved * rng.uniform(-4, 4, len(moved))
    return with_lines_scaled(scan, axis, np.exp(-2j * np.pi * cycles_per_mm * shifts_mm))


def blur(scan, rng):
    """A Gaussian of 1 to 2 pixels."""
    sigma = rng.uniform(1, 2)
    return scan.holding(ndimage.gaussian_filter(scan.values, sigma, axes=scan.in_plane))


def noise(scan, rng):
    """Rician noise of 5 to 10% of the 99th percentile."""
    return scan.holding(rician(scan.values, rng.uniform(0.05, 0.1) * scan.bright, rng))


def upside_down(scan, rng):
    """Each slice turned over, or head and feet exchanged. The header stays."""
    axis = 2 if scan.values.shape[2] > 1 and rng.random() < 0.5 else scan.in_plane[1]
    return scan.holding(np.flip(scan.values, axis))


def blank_slab(scan, rng):
    """5 to 20% of the slices zeroed, somewhere in the middle three fifths of the stack."""
    count = scan.values.shape[scan.axis]
    width = max(1, round(rng.uniform(0.05, 0.2) * count))
    start = round(rng.uniform(0.2 * count, 0.8 * count - width))
    voxels = scan.values.copy()
    np.moveaxis(voxels, scan.axis, 0)[start : start + width] = 0
    return scan.holding(voxels)


def another_contrast(scan, rng):
    """Dark and bright tissue exchanged, with the air left dark."""
    level = np.clip(scan.values / scan.bright, 0, 1)
    air = rng.uniform(0.1, 0.2)
    return scan.holding(scan.bright * np.interp(level, [0, air, 2 * air, 1], [0, air, 1, 0.3]))


GROSS = (wrong_plane, no_anatomy, out_of_view)
MILD = (ghosting, noise, upside_down, blank_slab, another_contrast)
FURTHER = (blur, motion)
