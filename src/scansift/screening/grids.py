"""Resample, smooth and interpolate arrays of voxels."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from scansift.records import Floats

_CORNERS = np.array(list(product((0, 1), repeat=3)))


def resized(slices: Floats, rows: int, columns: int) -> Floats:
    """Resample slices (n, any, any), averaging where they shrink."""
    result: Floats = np.asarray(slices, np.float32)
    if columns != result.shape[2]:
        result = np.ascontiguousarray(result) @ _triangle(result.shape[2], columns).T
    return _triangle(result.shape[1], rows) @ result if rows != result.shape[1] else result


def resized_volume(values: Floats, shape: tuple[int, ...]) -> Floats:
    """Resample all three axes, averaging where they shrink."""
    slices = resized(values, *shape[1:])
    return (_triangle(len(values), shape[0]) @ slices.reshape(len(values), -1)).reshape(shape)


@lru_cache(maxsize=128)
def _triangle(old: int, new: int) -> Floats:
    """Return the triangle filter, shaped (new, old), that Pillow calls bilinear."""
    step = old / new
    distances = np.abs(np.arange(old) + 0.5 - (np.arange(new)[:, None] + 0.5) * step)
    weights = np.maximum(1 - distances / max(step, 1), 0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def smoothed(values: Floats, sigmas: tuple[float, ...]) -> Floats:
    """Filter the leading axes with Gaussians, whose widths are in voxels. Outside lies zero."""
    for axis, sigma in enumerate(sigmas):
        if not sigma:
            continue
        moved = np.moveaxis(values, axis, -1)
        rows = moved.reshape(-1, moved.shape[-1]) @ _gaussian(moved.shape[-1], sigma)
        values = np.moveaxis(rows.reshape(moved.shape), -1, axis)
    return values


@lru_cache(maxsize=128)
def _gaussian(size: int, sigma: float) -> Floats:
    distances = np.abs(np.arange(size) - np.arange(size)[:, None]) / sigma
    # Cut off, since products of vanishing weights are slow.
    weights = np.exp(-0.5 * distances**2) * (distances < 4)
    return np.asarray(weights / weights.sum(axis=0).max(), np.float32)


@dataclass(frozen=True)
class Grid:
    """Voxels whose axes run right, forward and up. Positions are in mm from the first voxel.

    Attributes:
        values: Shaped (x, y, z), or (x, y, z, channels).
    """

    values: Floats
    spacing_mm: Floats

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of voxels along the three axes."""
        return self.values.shape[:3]

    @property
    def extent_mm(self) -> Floats:
        """The sides of the field of view."""
        return self.spacing_mm * self.shape

    def coarsened(self, voxel_mm: float) -> "Grid":
        """Average the voxels along the axes where they are finer than this."""
        shape = np.clip(np.round(self.extent_mm / voxel_mm), 1, self.shape).astype(int)
        return self.resized(tuple(shape.tolist()))

    def resized(self, shape: tuple[int, ...]) -> "Grid":
        """Resample the field of view to another number of voxels."""
        return Grid(resized_volume(self.values, shape), self.extent_mm / shape)

    @cached_property
    def unpadded_mm(self) -> Floats:
        """Two corners of the field of view, without the outer sections that have one value."""
        ends = []
        for others in ((1, 2), (0, 2), (0, 1)):
            varied = np.flatnonzero(np.ptp(self.values, axis=others) > 1e-4)
            ends.append((varied[0], varied[-1] + 1) if varied.size else (0, 1))
        corners: Floats = np.transpose(ends) * self.spacing_mm
        return corners

    def beyond(self, positions_mm: Floats) -> NDArray[np.bool_]:
        """Tell whether positions are beyond each face of `unpadded_mm`, shaped (3, 2, n)."""
        low, high = self.unpadded_mm[..., None]
        return np.stack([positions_mm < low, positions_mm > high], axis=1)

    def holds(self, positions_mm: Floats) -> NDArray[np.bool_]:
        """Tell whether each position is within all of those faces."""
        return np.asarray(~self.beyond(positions_mm).any(axis=(0, 1)))

    def positions_mm(self, voxels: NDArray[np.bool_]) -> Floats:
        """Return the centres of some voxels, shaped (3, voxels)."""
        return np.asarray((np.argwhere(voxels) + 0.5) * self.spacing_mm, np.float32).T

    def at(self, points_mm: Floats) -> Floats:
        """Interpolate at points (3, n). Those outside take the nearest face's value."""
        corners, shares = self.around(points_mm)
        return interpolated(corners, shares)

    def around(self, points_mm: Floats) -> tuple[Floats, Floats]:
        """Return the voxels around each point (8, n), and its place among them, 0 to 1 (3, n)."""
        last = np.array(self.shape, np.float32)[:, None] - 1
        places = (points_mm / self.spacing_mm.astype(np.float32)[:, None] - 0.5).clip(0, last)
        first = np.minimum(np.floor(places), np.maximum(last - 1, 0))
        strides = np.array([self.shape[1] * self.shape[2], self.shape[2], 1])
        offsets = _CORNERS @ (strides * (last[:, 0] > 0))
        indices = (strides.astype(np.float32) @ first).astype(np.intp) + offsets[:, None]
        flat = self.values.reshape(-1, *self.values.shape[3:])
        return flat.take(indices, axis=0), places - first


def interpolated(corners: Floats, shares: Floats) -> Floats:
    """Interpolate linearly between the voxels that `Grid.around` gave."""
    for share in shares if corners.ndim == 2 else shares[..., None]:
        low, high = corners[: len(corners) // 2], corners[len(corners) // 2 :]
        corners = low + (high - low) * share
    value: Floats = corners[0]
    return value


def slopes(corners: Floats, shares: Floats) -> Floats:
    """Return the interpolation's slope per voxel along each axis, shaped (3, n)."""
    cube = corners.reshape(2, 2, 2, -1)
    steps = (cube[1] - cube[0], cube[:, 1] - cube[:, 0], cube[:, :, 1] - cube[:, :, 0])
    others = ((1, 2), (0, 2), (0, 1))
    pairs = zip(steps, others, strict=True)
    return np.array([interpolated(step.reshape(4, -1), shares[[*axes]]) for step, axes in pairs])
