"""A summary of a scan's voxels: enough to know it again, and to check a conversion of it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.typing import NDArray

from scansift.errors import ScanError
from scansift.prep.digest import voxel_digest
from scansift.prep.orient import acquired_plane, voxel_mm
from scansift.records import Floats, Plane, Volume

NO_GEOMETRY = "It has no voxel size or orientation, which NIfTI needs."

_GRID = 12
_SAME_PLACE_VOXELS = 0.25
_SAME_VALUES = 0.9999  # A correlation, since Philips data have two valid scalings.


@dataclass(frozen=True, slots=True)
class Voxels:
    """Made on a worker, where a decoder that crashes costs only one scan.

    Attributes:
        samples: Values of the first volume at `_sample_points(shape)`.
    """

    digest: str
    shape: tuple[int, int, int]
    volumes: int
    voxel_mm: tuple[float, float, float]
    plane: Plane
    affine: np.ndarray
    samples: np.ndarray


def summarise(volume: Volume) -> Voxels:
    """Read every voxel once."""
    size_mm, plane = voxel_mm(volume), acquired_plane(volume)
    if volume.affine is None or size_mm is None or plane is None:
        raise ScanError(NO_GEOMETRY)
    columns, rows, slices = _sample_points(volume.shape)
    chosen, positions = np.unique(slices, return_inverse=True)
    samples = volume.read(2, chosen.tolist(), 0)[positions, columns, rows]
    digest = voxel_digest(volume)
    return Voxels(digest, volume.shape, volume.volumes, size_mm, plane, volume.affine, samples)


def holds(file: Path, voxels: Voxels) -> bool:
    """Tell whether a NIfTI file has these values at the same places, in any order of axes."""
    image: Any = nibabel.load(file)
    shape = (*image.shape, 1, 1)[:4]
    if sorted(shape[:3]) != sorted(voxels.shape):
        return False
    transform = np.linalg.solve(image.affine, voxels.affine)
    places = transform[:3, :3] @ _sample_points(voxels.shape) + transform[:3, 3:]
    nearest = places.round().astype(int)
    inside = (nearest >= 0).all() and (shape[:3] > nearest.T).all()
    if not inside or np.abs(places - nearest).max() > _SAME_PLACE_VOXELS:
        return False
    # dcm2niix may order diffusion volumes otherwise, so any of them may be our first.
    series = image.dataobj.reshape(shape)
    found = (series[..., number][tuple(nearest)] for number in range(shape[3]))
    return any(_agree(values, voxels.samples) for values in found)


def _agree(theirs: Floats, ours: Floats) -> bool:
    if np.ptp(theirs) == 0 or np.ptp(ours) == 0:
        return np.array_equal(theirs, ours)
    return bool(np.corrcoef(theirs, ours)[0, 1] > _SAME_VALUES)


def _sample_points(shape: tuple[int, int, int]) -> NDArray[np.int_]:
    """Return a grid on the first, middle and last slices, shaped (3, points)."""
    across = [np.linspace(0.15 * size, 0.8 * size, _GRID) for size in shape[:2]]
    grid = np.meshgrid(*across, np.linspace(0, shape[2] - 1, 3))
    return np.reshape(grid, (3, -1)).astype(int)
