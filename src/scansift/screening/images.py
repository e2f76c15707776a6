"""The images that screening measures: all of a volume coarsely, and a few slices in full."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from scansift.prep.intensity import Window, coarsen
from scansift.prep.orient import SLAB_RATIO, THICK_RATIO, View, sharpest_plane
from scansift.prep.slices import CropBox
from scansift.records import PLANES, Floats, Plane, Volume

OVERVIEW_PX = 64
MIN_PX = 16
# Larger matrices are mostly interpolated, so noise and edges are measured at no more than this.
COMMON_PX = 224
# Values beyond this, such as a hot pixel or metal, would swamp every measurement.
RANGE = (-0.5, 2.0)
SLICES_PER_READ = 16
FINE_VOXEL_MM = 1.6
# The ends of the anatomy differ most between good scans, so no slice is taken from them.
MARGIN = 0.15


@dataclass(frozen=True)
class QcImages:
    """A volume in its sharpest plane, with black at 0 and white at 1.

    Attributes:
        extent_mm: The field of view across slices, rows and columns.
        overview: Every slice, shrunk but not cropped: (slices, rows, columns).
        anatomy: Which voxels of the overview are not background.
        indices: The chosen slices, ascending. A short stack repeats some.
        slices: Those, uncropped and at full size.
        zoom: How many times larger their pixels are in `cropped`.
        cropped: Those again, cropped to the anatomy and square in millimetres.
    """

    plane: Plane | None
    extent_mm: tuple[float, ...]
    overview: Floats
    anatomy: Floats
    indices: tuple[int, ...]
    slices: Floats
    zoom: float
    cropped: Floats

    @classmethod
    def of(cls, volume: Volume, count: int, size_px: int) -> Self:
        """Read the first volume, never holding more than a few full slices."""
        plane = _plane(volume)
        view = View.of(volume, plane)
        overview = _overview(view)
        whole = Window.of(overview)
        anatomy = whole.foreground(overview).astype(np.float32)
        indices = _choose_slices(view, anatomy, count, axial=plane == "axial")
        slices = np.ascontiguousarray(view.read(indices))
        window = Window.of(coarsen(slices))
        box = CropBox.around(slices, window, view.spacing_mm[1:])
        cropped = box.resample(slices, size_px, window.background)
        return cls(
            plane=plane,
            extent_mm=tuple(np.multiply(view.shape, view.spacing_mm).tolist()),
            overview=whole.scale(overview).clip(0, 1),
            anatomy=anatomy,
            indices=indices,
            slices=resized(window.scale(slices).clip(*RANGE), *np.maximum(view.shape[1:], MIN_PX)),
            zoom=size_px / max(box.width, box.height),
            cropped=window.scale(cropped).clip(0, 1),
        )

    @cached_property
    def areas(self) -> list[Floats]:
        """For each axis, how much anatomy each section across it holds."""
        return [np.moveaxis(self.anatomy, axis, 0).sum(axis=(1, 2)) for axis in range(3)]

    @cached_property
    def contrasts(self) -> list[Floats]:
        """For each axis, the standard deviation of each section of the overview."""
        return [np.moveaxis(self.overview, axis, 0).std(axis=(1, 2)) for axis in range(3)]

    @cached_property
    def common(self) -> Floats:
        """The chosen slices at no more than `COMMON_PX`."""
        return resized(self.slices, *(min(side, COMMON_PX) for side in self.slices.shape[1:]))


def resized(slices: Floats, rows: int, columns: int) -> Floats:
    """Resample slices (n, any, any), averaging where they shrink."""
    result: Floats = np.asarray(slices, np.float32)
    if columns != result.shape[2]:
        result = np.ascontiguousarray(result) @ _weights(result.shape[2], columns).T
    return _weights(result.shape[1], rows) @ result if rows != result.shape[1] else result


@lru_cache(maxsize=64)
def _weights(old: int, new: int) -> Floats:
    """Return the triangle filter, shaped (new, old), that Pillow calls bilinear."""
    step = old / new
    distances = np.abs(np.arange(old) + 0.5 - (np.arange(new)[:, None] + 0.5) * step)
    weights = np.maximum(1 - distances / max(step, 1), 0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def _plane(volume: Volume) -> Plane | None:
    """Return the plane of thick slices, however narrow the field of view is.

    Fine 3D scans can be cut any way, so all are seen axially, however they were acquired.
    """
    if volume.affine is None or min(volume.shape) == 1:
        return sharpest_plane(volume)
    axial = View.of(volume, "axial")
    spacing_mm = np.array(axial.spacing_mm[::-1])
    extent_mm = spacing_mm * axial.shape[::-1]
    if spacing_mm.max() <= FINE_VOXEL_MM and extent_mm.min() >= SLAB_RATIO * np.median(extent_mm):
        return "axial"
    if spacing_mm.max() > THICK_RATIO * np.median(spacing_mm):
        return PLANES[int(spacing_mm.argmax())]
    return sharpest_plane(volume)


def _overview(view: View) -> Floats:
    total, rows, columns = view.shape
    size = min(rows, OVERVIEW_PX), min(columns, OVERVIEW_PX)
    batches = np.array_split(np.arange(total), -(-total // SLICES_PER_READ))
    return np.concatenate([resized(view.read(batch.tolist()), *size) for batch in batches])


def _choose_slices(view: View, anatomy: Floats, count: int, *, axial: bool) -> tuple[int, ...]:
    """Choose slices so that the same amount of anatomy lies between each two."""
    areas = anatomy.sum(axis=(1, 2)) + 1e-6
    if axial:
        # Stacks run on into the neck by any amount, so look no deeper than the anatomy is wide.
        pixel_mm2 = np.prod(view.spacing_mm[1:]) * np.prod(view.shape[1:]) / anatomy[0].size
        depth = round(np.sqrt(areas.max() * pixel_mm2) / view.spacing_mm[0])
        top = np.flatnonzero(areas >= 0.1 * areas.max())[-1]
        areas[: max(top - depth, 0)] = 0
    shares = MARGIN + (1 - 2 * MARGIN) * (
        np.linspace(0, 1, count) if count > 1 else np.array([0.5])
    )
    return tuple(np.searchsorted(areas.cumsum(), shares * areas.sum()).tolist())
