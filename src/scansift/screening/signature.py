"""A head's signature: the detail of its brain that sets it apart from other people's.

A signature can identify a person. Only a results folder and the cache keep one.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from scansift.records import Floats
from scansift.screening import template
from scansift.screening.brain_detail import (
    SPACING_MM,
    as_volume,
    common_detail,
    detail_of,
    evened,
    region,
)
from scansift.screening.grids import Grid, resized_volume, smoothed
from scansift.screening.head import Head

SAMPLED_MM, FEWEST_VOXELS = 3.2, 1500
# The common detail explains at least this share of a brain's if it has been placed well.
ALIGNED = 0.15
# Values are stored in four bits, in steps of a third of their deviation. 0 is out of view.
STEP, MIDDLE = 1 / 3, 8


@dataclass(frozen=True)
class Signature:
    """A brain in the template's frame, with its shading and all that is common taken away.

    Attributes:
        detail: For each voxel of `region`. Its deviation is about 1 everywhere.
        seen: Which of those voxels are in view.
        is_aligned: Whether the brain surely lies where the template's does.
    """

    detail: Floats
    seen: NDArray[np.bool_]
    is_aligned: bool = False

    @classmethod
    def of(cls, head: Head) -> Self | None:
        """Take it of a head that is `fitted_to_brain`. Return None if too little is in view."""
        if (whole := cls.with_common_detail(head)) is None:
            return None
        common = common_detail() * whole.seen[:, None]
        own = whole.detail - common @ np.linalg.lstsq(common.T @ common, common.T @ whole.detail)[0]
        is_aligned = bool(own @ own < (1 - ALIGNED) * (whole.detail @ whole.detail))
        detail = evened(Grid(as_volume(own), SPACING_MM), as_volume(whole.seen))
        return cls(detail[region()[0]], whole.seen, is_aligned)

    @classmethod
    def with_common_detail(cls, head: Head) -> Self | None:
        """Do as `of` does, but leave in what many heads share."""
        grid, (mask, positions_mm) = head.images.grid, region()
        if np.linalg.det(head.placement.transform[:, :3]) < 0:  # The template has no handedness.
            positions_mm = positions_mm.copy()
            positions_mm[0] = 2 * template.CENTRE_MM[0] - positions_mm[0]
        positions_mm = head.placement.in_scan(positions_mm)
        if (seen := grid.holds(positions_mm)).sum() < FEWEST_VOXELS:
            return None
        values = Grid(as_volume(grid.coarsened(SAMPLED_MM).at(positions_mm)), SPACING_MM)
        return cls(detail_of(values, as_volume(seen))[mask], seen)

    def packed(self) -> bytes:
        """Spell it in one byte for `is_aligned`, and four bits for each voxel."""
        levels = (np.round(self.detail / STEP).clip(1 - MIDDLE, MIDDLE - 1) + MIDDLE) * self.seen
        high, low = np.split(levels.astype(np.uint8), 2)
        return bytes([self.is_aligned]) + bytes((high << 4 | low).tobytes())

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        """Undo `packed`."""
        pairs = np.frombuffer(packed, np.uint8, offset=1)
        levels = np.concatenate([pairs >> 4, pairs & 15]).astype(np.float32)
        return cls((levels - MIDDLE) * STEP * (levels > 0), levels > 0, bool(packed[0]))

    def mirrored(self) -> Self:
        """Exchange left and right."""
        return replace(self, detail=self.detail[_mirror_order()], seen=self.seen[_mirror_order()])

    @cached_property
    def grids(self) -> tuple[Grid, Grid]:
        """The detail in the box around the region: smoothed, and as it is."""
        fine = as_volume(self.detail)
        coarse = np.ascontiguousarray(smoothed(fine, (1, 1, 1)))
        return Grid(coarse, SPACING_MM), Grid(fine, SPACING_MM)

    @cached_property
    def descriptor(self) -> Floats:
        """A shrunken copy for a quick search: its symmetric part and the rest, shaped (2, n).

        Together they have length 1.
        """
        shape, kept = _shrunk_region()
        shrunk = resized_volume(as_volume(self.detail), shape)
        left, right = (each[: len(kept)][kept] for each in (shrunk, shrunk[::-1]))
        parts = np.stack([left + right, left - right])
        return np.asarray(parts / (np.linalg.norm(parts) + 1e-9), np.float32)


@cache
def _mirror_order() -> NDArray[np.intp]:
    mask = region()[0]
    return as_volume(np.arange(mask.sum(), dtype=np.float32))[::-1][mask].astype(np.intp)


@cache
def _shrunk_region() -> tuple[tuple[int, ...], NDArray[np.bool_]]:
    """Return the box's shape in voxels of twice the size, and the region in its left half."""
    mask = region()[0]
    shape = tuple(2 * round(side / 4) for side in mask.shape)
    return shape, resized_volume(mask.astype(np.float32), shape)[: shape[0] // 2] > 0.5
