"""The common frame: how likely each tissue is at each place in an adult's head."""

from functools import cache
from pathlib import Path

import numpy as np

from scansift.records import Floats
from scansift.screening.grids import Grid

SHIPPED = Path(__file__).parents[1] / "weights" / "template.npz"
TISSUES = ("white", "grey", "ventricles", "fluid", "skull", "scalp", "eyes", "face", "neck")
BRAIN = ("white", "grey", "ventricles")
BRAIN_MM = (130, 168, 130)
VOXEL_MM, SHAPE = 4, (48, 62, 58)
CENTRE_MM = np.array([96, 112, 136], np.float32)
"""The brain's centre."""


def tissues(voxel_mm: float = VOXEL_MM) -> Grid:
    """Return the share of each of `TISSUES` in each voxel. The rest is air."""
    return _tissues(voxel_mm)


@cache
def _tissues(voxel_mm: float) -> Grid:
    if voxel_mm == VOXEL_MM:
        with np.load(SHIPPED) as stored:
            return Grid(stored["tissues"] / np.float32(255), np.full(3, float(VOXEL_MM)))
    fine = tissues()
    each = [
        Grid(maps, fine.spacing_mm).coarsened(voxel_mm) for maps in np.moveaxis(fine.values, 3, 0)
    ]
    return Grid(np.stack([grid.values for grid in each], axis=-1), each[0].spacing_mm)


@cache
def share_of(*names: str, voxel_mm: float = VOXEL_MM) -> Floats:
    """Return the share of some tissues in each voxel."""
    shares: Floats = tissues(voxel_mm).values @ np.isin(TISSUES, names).astype(np.float32)
    return shares
