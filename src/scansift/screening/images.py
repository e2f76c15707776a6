"""Read a volume once, into the few forms that screening measures."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from scansift.prep.intensity import Window, coarsen
from scansift.prep.orient import SLAB_RATIO, THICK_RATIO, View, sharpest_plane, slice_plane
from scansift.records import PLANES, Floats, Plane, Volume
from scansift.screening.grids import Grid, resized
from scansift.screening.slice_statistics import SliceStatistics

OVERVIEW_PX = 64
# Finer pixels are mostly interpolated, so they are averaged to about this size.
PIXEL_MM, FEWEST_PX, SMALLEST_PX = 0.95, 128, 16
ASSUMED_VIEW_MM = 240
FINE_VOXEL_MM = 1.6
PIXELS_PER_READ = 2**18
# The ends of the anatomy differ most between good scans, so no slice is taken from them.
MARGIN = 0.15
ANATOMY = 0.3
"""The brightness above which a voxel is no air."""


@dataclass(frozen=True)
class QcImages:
    """A scan's first volume, with air at 0 and the typical tissue at 1.

    Attributes:
        view: The slices as the scanner took them.
        plane: Theirs.
        overview: Every one of them, shrunk: (slices, rows, columns).
        statistics: What was taken from every one of them at full size.
        black, level: Air, and the typical tissue's height above it, in the scan's units.
        units: How the values were read.
    """

    view: View
    plane: Plane | None
    overview: Floats
    statistics: SliceStatistics
    black: float
    level: float
    units: "Units"

    @classmethod
    def of(cls, volume: Volume) -> Self:
        """Read every slice, never holding more than a few at full size."""
        plane = slice_plane(volume)
        view = sized_view(volume, plane)
        total, rows, columns = view.shape
        units = Units.of(view.read(sorted({total // 4, total // 2, 3 * total // 4})))
        at_once = max(1, PIXELS_PER_READ // (rows * columns))
        shrunk, statistics = [], []
        for start in range(0, total, at_once):
            stored = view.read(range(start, min(start + at_once, total)))
            # Products of flipped arrays are slow.
            slices = np.ascontiguousarray(averaged(units.windowed(stored), view))
            shrunk.append(resized(slices, *np.minimum(slices.shape[1:], OVERVIEW_PX)))
            statistics.append(SliceStatistics.of(stored, slices))
        overview = np.concatenate(shrunk)
        black, level = _levels(overview)
        joined = SliceStatistics.joined(statistics)
        return cls(view, plane, (overview - black) / level, joined, black, level, units)

    @cached_property
    def anatomy(self) -> NDArray[np.bool_]:
        """Which voxels of the overview are no air."""
        return self.overview > ANATOMY

    @cached_property
    def spacing_mm(self) -> Floats:
        """The sides of the overview's voxels."""
        spacing: Floats = np.multiply(self.view.shape, self.view.spacing_mm) / self.overview.shape
        return spacing

    @cached_property
    def grid(self) -> Grid:
        """The overview with its axes running right, forward and up."""
        order = np.argsort(view_axes(self.plane))
        upright = self.overview[:, ::-1, ::-1].transpose(order)
        return Grid(np.ascontiguousarray(upright), self.spacing_mm[order])

    @cached_property
    def filled(self) -> slice:
        """The slices that remain when those of one value, which are padding, leave the ends."""
        varied = np.flatnonzero(np.ptp(self.overview, axis=(1, 2)) > 1e-4)
        return slice(int(varied[0]), int(varied[-1]) + 1) if varied.size else slice(0, 1)

    def samples(self, count: int) -> "Samples":
        """Read a few slices in the sharpest plane, with the same amount of anatomy between each."""
        plane = sample_plane(self.view.volume)
        view, axis = sized_view(self.view.volume, plane), view_axes(plane)[0]
        areas = np.moveaxis(self.grid.values > ANATOMY, axis, 0).mean(axis=(1, 2)) + 1e-6
        if plane == "axial":
            # Stacks run on into the neck by any amount, so look no deeper than the anatomy is wide.
            width_mm = np.sqrt(areas.max() * np.prod(self.grid.extent_mm[:2]))
            top = np.flatnonzero(areas >= 0.1 * areas.max())[-1]
            areas[: max(top - round(width_mm / self.grid.spacing_mm[2]), 0)] = 0
        shares = np.linspace(MARGIN, 1 - MARGIN, count) if count > 1 else np.array([0.5])
        places = (np.searchsorted(areas.cumsum(), shares * areas.sum()) + 0.5) / len(areas)
        indices = sorted({int(place * view.shape[0]) for place in places})
        slices = averaged(self.units.windowed(view.read(indices)), view)
        pixel_mm = np.multiply(view.shape, view.spacing_mm)[1:] / slices.shape[1:]
        scaled = np.ascontiguousarray((slices - self.black) / self.level)
        if min(scaled.shape[1:]) < SMALLEST_PX:
            scaled = resized(scaled, *np.maximum(scaled.shape[1:], SMALLEST_PX))
        return Samples(plane, tuple(indices), scaled, pixel_mm)


@dataclass(frozen=True)
class Samples:
    """A few whole slices with pixels of about a millimetre, on the scale of `QcImages`."""

    plane: Plane | None
    indices: tuple[int, ...]
    slices: Floats
    pixel_mm: Floats


@dataclass(frozen=True)
class Units:
    """What must be done to a scan's values so that air is dark and soft tissue shows.

    Attributes:
        mask_value: Fills all around the anatomy, and is not the darkest value.
        is_signed: Whether many values lie just below the corners', as they do in a phase image.
    """

    window: Window
    mask_value: float | None
    is_signed: bool

    @classmethod
    def of(cls, slices: Floats) -> Self:
        """Judge by a few slices."""
        coarse = coarsen(slices)
        window, corners = Window.of(coarse), coarse[:, [0, 0, -1, -1], [0, -1, 0, -1]]
        is_masked = np.ptp(corners) == 0 and window.scale(corners).max() > ANATOMY / 2
        offsets = window.scale(coarse) - np.median(window.scale(corners))
        is_signed = np.sum(abs(offsets + 0.15) < 0.1) > 0.1 * np.sum(abs(offsets) > 0.05)
        return cls(window, float(corners.max()) if is_masked else None, bool(is_signed))

    def windowed(self, slices: Floats) -> Floats:
        """Apply them."""
        if self.window.hounsfield:
            return slices.clip(self.window.black, self.window.white)
        if self.mask_value is not None:
            return np.where(slices == self.mask_value, np.float32(self.window.black), slices)
        return slices


def view_axes(plane: Plane | None) -> tuple[int, ...]:
    """Return the axes of a `Grid` along which a view's slices, rows and columns run."""
    normal = PLANES.index(plane or "axial")
    return (normal, *(axis for axis in (2, 1, 0) if axis != normal))


def sized_view(volume: Volume, plane: Plane | None) -> View:
    """View a plane. A scan with no geometry is taken to be as wide as a head's."""
    view = View.of(volume, plane)
    if volume.affine is not None:
        return view
    return replace(view, spacing_mm=(1, *[ASSUMED_VIEW_MM / max(view.shape[1:])] * 2))


def sample_plane(volume: Volume) -> Plane | None:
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


def averaged(slices: Floats, view: View) -> Floats:
    """Average blocks of pixels that are much finer than a millimetre."""
    for axis in (1, 2):
        side = view.shape[axis]
        step = min(round(PIXEL_MM / view.spacing_mm[axis]), side // FEWEST_PX)
        if step > 1:
            lines = np.moveaxis(slices, axis, 0)[: side - side % step]
            total = sum((lines[start::step] for start in range(1, step)), lines[::step])
            slices = np.moveaxis(total / step, 0, axis)
    return slices


def _levels(overview: Floats) -> tuple[float, float]:
    """Return the value of air, and the median tissue's height above it."""
    values = np.sort(overview[:, ::2, ::2], axis=None)
    black, white = values[int(0.02 * len(values))], values[int(0.995 * len(values))]
    tissue = values[values.searchsorted(black + 0.12 * (white - black), "right") :]
    level = (tissue[len(tissue) // 2] if len(tissue) else overview.max()) - black
    # Shrinking a constant volume leaves rounding errors, which are no tissue.
    return float(black), float(max(level, 1e-4 * np.abs(overview).max())) or 1.0
