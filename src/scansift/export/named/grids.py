"""Tell which of a visit's scans can be stacked without resampling."""

from collections.abc import Sequence

import numpy as np

from scansift.records import Result

TOLERANCE_MM = 0.1


def grid_numbers(rows: Sequence[Result]) -> dict[str | None, int]:
    """Number the grids from 1, and return each scan's by its id. One with no geometry has none."""
    grids: list[Result] = []
    numbers = {}
    for row in (each for each in rows if each.affine):
        shared = next((n for n, each in enumerate(grids, 1) if _share_grid(row, each)), None)
        if shared is None:
            grids.append(row)
        numbers[row.id] = shared or len(grids)
    return numbers


def _share_grid(one: Result, other: Result) -> bool:
    """Tell whether each voxel of one lies where the other's does."""
    gaps = np.abs(np.subtract(one.affine or (), other.affine or ())).reshape(3, 4)
    return one.shape == other.shape and bool((gaps @ [*(one.shape or ()), 1]).max() < TOLERANCE_MM)
