"""Read upright slices of any plane, however the volume is stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Self

import numpy as np

from scansift.records import PLANES, Floats, Plane, Volume

# A volume is a slab, best seen face on, when it is this much thinner than it is wide.
SLAB_RATIO = 0.35
# Slices count as thick when their step exceeds both other voxel sides by this much.
THICK_RATIO = 1.42
# A taller volume holds more than a head, and only axial slices can leave the rest out.
TALL_MM = 300


def voxel_mm(volume: Volume) -> tuple[float, float, float] | None:
    """Return the spacing of columns, rows and slices, the last along the slices' normal."""
    if volume.affine is None:
        return None
    column, row, step = volume.affine[:3, :3].T
    normal = np.cross(column, row)
    across = abs(step @ normal) / np.linalg.norm(normal)
    return float(np.linalg.norm(column)), float(np.linalg.norm(row)), float(across)


def acquired_plane(volume: Volume) -> Plane | None:
    """Return the plane of the stored slices."""
    return None if volume.affine is None else PLANES[_stored_axes(volume.affine).index(2)]


def slice_plane(volume: Volume) -> Plane | None:
    """Return the plane in which the scanner took its slices, though the axes were reordered since.

    That is the plane of thick slices, else the face of a slab, else that of the stored slices.
    """
    if volume.affine is None:
        return None
    spacing, extent = _sides_mm(volume.affine, volume.shape)
    thick = _thick_plane(spacing) if min(volume.shape) > 1 else None
    return thick or _slab_plane(extent) or acquired_plane(volume)


def sharpest_plane(volume: Volume) -> Plane | None:
    """Return the plane that shows the most, which no reordering of the axes changes.

    That is the face of a slab, else the plane of thick slices, else the axial one.
    """
    if volume.affine is None:
        return None
    spacing, extent = _sides_mm(volume.affine, volume.shape)
    thick = _thick_plane(spacing) if extent[2] < TALL_MM else None
    return _slab_plane(extent) or thick or "axial"


def _sides_mm(affine: Floats, shape: Sequence[int]) -> tuple[Floats, Floats]:
    """Return the sides of a voxel and of the volume, along R, A and S."""
    axes = list(_stored_axes(affine))
    spacing = np.linalg.norm(affine[:3, axes], axis=0).round(3)
    return spacing, spacing * (np.array(shape)[axes] - 1)


def _slab_plane(extent: Floats) -> Plane | None:
    return PLANES[int(extent.argmin())] if extent.min() < SLAB_RATIO * np.median(extent) else None


def _thick_plane(spacing: Floats) -> Plane | None:
    is_thick = spacing.max() > THICK_RATIO * np.median(spacing)
    return PLANES[int(spacing.argmax())] if is_thick else None


def _stored_axes(affine: Floats) -> tuple[int, ...]:
    """Return the stored axis that lies closest to each of R, A and S."""
    cosines = np.abs(affine[:3, :3]) / np.linalg.norm(affine[:3, :3], axis=0)
    return max(permutations(range(3)), key=lambda axes: cosines[range(3), axes].sum())


@dataclass(frozen=True)
class View:
    """A volume as a radiologist pages through it.

    Slices ascend to the right, front or top. Each has the top or front of the head at its top,
    and the patient's right or front at its left.

    Attributes:
        axes: The stored axes of slices, rows and columns.
        reverse: Whether each of them is stored the other way round.
        spacing_mm: Of slices, rows and columns; ones where there is no geometry.
    """

    volume: Volume
    axes: tuple[int, ...]
    reverse: tuple[bool, ...]
    spacing_mm: tuple[float, ...]

    @classmethod
    def of(cls, volume: Volume, plane: Plane | None) -> Self:
        """View `plane`, or the stored slices as they are where there is no plane to know."""
        if volume.affine is None or plane is None:
            return cls(volume, (2, 1, 0), (False, False, False), (1.0, 1.0, 1.0))
        normal = PLANES.index(plane)
        world = [normal, *(axis for axis in (2, 1, 0) if axis != normal)]
        stored = _stored_axes(volume.affine)
        axes = [stored[axis] for axis in world]
        ascends = volume.affine[world, axes] > 0
        spacing = np.linalg.norm(volume.affine[:3, axes], axis=0).round(4)
        reverse = (not ascends[0], bool(ascends[1]), bool(ascends[2]))
        return cls(volume, tuple(axes), reverse, tuple(spacing.tolist()))

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of slices, rows and columns."""
        return tuple(self.volume.shape[axis] for axis in self.axes)

    def read(self, indices: Sequence[int], volume: int = 0) -> Floats:
        """Return those slices, shaped (len(indices), rows, columns)."""
        stored = [self.shape[0] - 1 - i if self.reverse[0] else i for i in indices]
        slices = self.volume.read(self.axes[0], stored, volume)
        if self.axes[1] > self.axes[2]:
            slices = slices.transpose(0, 2, 1)
        return slices[:, :: -1 if self.reverse[1] else 1, :: -1 if self.reverse[2] else 1]
