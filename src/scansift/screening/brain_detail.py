"""The detail within the template's brain, and the patterns of it that many heads share."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from scansift.records import Floats
from scansift.screening import template
from scansift.screening.grids import Grid, smoothed

COMMON = Path(__file__).parents[1] / "weights" / "common_detail.npz"
DETAIL_MM, CONTRAST_MM = 6, 12
SPACING_MM = np.full(3, template.VOXEL_MM, np.float32)


@cache
def smooth_brain() -> Floats:
    """Return the share of brain around each of the template's voxels."""
    return smoothed(template.share_of(*template.BRAIN), (1, 1, 1))


@cache
def region() -> tuple[NDArray[np.bool_], Floats]:
    """Return the brain's voxels: as a symmetric mask in a box around them, and as positions."""
    mask = smooth_brain() > 0.45
    box = tuple(slice(each.min() - 1, each.max() + 2) for each in np.nonzero(mask))
    return mask[box], template.tissues().positions_mm(mask)


def as_volume(values: Floats | NDArray[np.bool_]) -> Floats:
    """Put a value for each voxel of the region into the box around it."""
    volume = np.zeros(region()[0].shape, np.float32)
    volume[region()[0]] = values
    return volume


@cache
def common_detail() -> Floats:
    """Return the patterns that many heads share, in any contrast, shaped (voxels, patterns)."""
    with np.load(COMMON) as stored:
        return np.asarray(stored["patterns"].T, np.float32)


def detail_of(grid: Grid, weights: Floats) -> Floats:
    """Take the shading from the voxels whose weight is 1, and even out their contrast."""
    detail = grid.values - _local_mean(grid, weights, DETAIL_MM)
    return evened(Grid(detail, grid.spacing_mm), weights)


def evened(detail: Grid, weights: Floats) -> Floats:
    """Give every part a deviation of about 1, so that no edge or lesion outweighs the rest."""
    squares = Grid(detail.values**2, detail.spacing_mm)
    floor = 0.1 * np.average(squares.values, weights=weights) + 1e-9
    deviation = np.sqrt(_local_mean(squares, weights, CONTRAST_MM) + floor)
    return np.asarray(detail.values * weights / deviation, np.float32)


def _local_mean(grid: Grid, weights: Floats, width_mm: float) -> Floats:
    sigmas = tuple((width_mm / grid.spacing_mm).tolist())
    return smoothed(grid.values * weights, sigmas) / (smoothed(weights, sigmas) + 1e-4)
