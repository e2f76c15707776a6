"""Measure a head that has been placed: how much of the brain is in view, and where it is dark."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from scansift.records import Floats
from scansift.screening import template
from scansift.screening.grids import Grid, smoothed
from scansift.screening.images import QcImages, view_axes
from scansift.screening.measurement import Measurement, Place
from scansift.screening.placement import COARSE_MM, POOR_FIT, Placement
from scansift.screening.shading import nonuniformity

SIDES = (("left", "right"), ("back", "front"), ("bottom", "top"))
LEAST_COVERAGE = 0.03
NO_SIGNAL = 0.15
# The widths of the neighbourhoods in which a void and a loss of signal are sought, and marked.
VOID_MM, LOSS_MM, MARK_MM = 8, 12, 35
STRAY_PX = 6
TINY = 1e-6
_LAYERS = (template.BRAIN, ("scalp",))


@cache
def _brain() -> tuple[NDArray[np.bool_], Floats, Floats]:
    """Return the template's brain as a mask cropped to it, and its voxels' places and tissues."""
    mask = template.share_of(*template.BRAIN) > 0.5
    box = tuple(slice(each.min(), each.max() + 1) for each in np.nonzero(mask))
    return mask[box], template.tissues().positions_mm(mask), template.tissues().values[mask]


@cache
def _far_air() -> Grid:
    """Mark what is well clear of any head, and above the jaw."""
    tissues = template.tissues(COARSE_MM)
    is_far = smoothed(template.share_of(*template.TISSUES, voxel_mm=COARSE_MM), (1, 1, 1)) < 0.003
    is_far[..., : int(template.CENTRE_MM[2] - 40) // COARSE_MM] = False
    return Grid(is_far.astype(np.float32), tissues.spacing_mm)


@dataclass(frozen=True)
class Head:
    """A scan seen at the voxels of the template's brain."""

    images: QcImages
    placement: Placement

    @classmethod
    def of(cls, images: QcImages, placement: Placement | None) -> "Head | None":
        """Return None if the placement is poor, or leaves next to none of the brain in view."""
        head = cls(images, placement) if placement and placement.misfit < POOR_FIT else None
        return head if head and head.coverage() > LEAST_COVERAGE else None

    @cached_property
    def positions_mm(self) -> Floats:
        """Where those voxels lie in the scan's grid, shaped (3, voxels)."""
        return self.placement.in_scan(_brain()[1])

    @cached_property
    def in_view(self) -> NDArray[np.bool_]:
        """Whether each is within the field of view."""
        return self.images.grid.holds(self.positions_mm)

    @cached_property
    def values(self) -> Floats:
        """The scan's brightness at each."""
        return self.images.grid.at(self.positions_mm)

    def coverage(self) -> float:
        """Return the share of the brain that is in view."""
        return float(self.in_view.mean())

    def brain_areas(self) -> Floats:
        """Return how much of the brain each slice holds, as a share of the most that any does."""
        axis, count = view_axes(self.images.plane)[0], len(self.images.overview)
        centres_mm = (np.arange(count) + 0.5) * self.images.spacing_mm[0]
        gaps_mm = np.abs(centres_mm[:, None] - self.positions_mm[axis, ::7])
        areas: Floats = np.maximum(1 - gaps_mm / COARSE_MM, 0).sum(axis=1)
        return areas / max(float(areas.max()), TINY)

    def stray_signal(self) -> Measurement:
        """Measure the brightest patch of the air around the brain, over the rest of its slice's."""
        overview, grid = self.images.overview, self.images.grid.coarsened(COARSE_MM)
        places = self.placement.in_template(grid.positions_mm(np.ones(grid.shape, bool)))
        is_air = _far_air().at(places).reshape(grid.shape)
        air = Grid(is_air, grid.spacing_mm).resized(self.images.grid.shape).values > 0.9
        air = air.transpose(view_axes(self.images.plane))[:, ::-1, ::-1]
        ascending = np.sort(np.where(air, overview, np.inf).reshape(len(air), -1))
        counts, each = air.sum(axis=(1, 2)), np.arange(len(air))
        bright, usual = (
            ascending[each, np.maximum(at, 0)] for at in (counts - STRAY_PX, counts // 2)
        )
        excess = np.subtract(bright, usual, out=np.zeros(len(air)), where=counts > 2 * STRAY_PX)
        excess *= self.brain_areas() > 0.3
        return Measurement(float(excess.max()), Place(int(excess.argmax())))

    def cut_off(self) -> Measurement:
        """Measure the share of the brain that is lost on one side. A slab loses it on two."""
        lost = self.images.grid.beyond(self.positions_mm).mean(axis=2)
        one_sided = lost - 4 * lost[:, ::-1]
        # Stacks often end a little short, but nobody plans to cut the brain within a slice.
        one_sided[[*view_axes(self.images.plane)[1:]]] *= 2
        axis, side = np.unravel_index(one_sided.argmax(), lost.shape)
        return Measurement(max(float(one_sided[axis, side]), 0), detail=SIDES[axis][side])

    def void(self) -> Measurement:
        """Measure the share of the darkest neighbourhood that has no signal. Fluid has some."""
        level = np.median(self.values[self.in_view])
        darkness = (1 - self.values / (NO_SIGNAL * level + TINY)).clip(0, 1)
        mask = _brain()[0]
        maps = np.zeros((*mask.shape, 2), np.float32)
        maps[mask] = np.stack([darkness * self.in_view, self.in_view], axis=1)
        dark, seen = smoothed(maps, (VOID_MM / template.VOXEL_MM,) * 3)[mask].T
        shares = dark / np.maximum(seen, 0.7 * seen.max())
        return Measurement(float(shares.max()), self._place(self.positions_mm[:, shares.argmax()]))

    def signal_loss(self, axis: int) -> Measurement:
        """Measure the log factor by which a region is darker than its mirror image along an axis.

        A coil dims the brain and the scalp alike, and disease spares the scalp. The region must be
        darker than most of the brain too, or a bright tumour would make the other side a fault.
        """
        inside, positions_mm, levels = self._layers
        size = levels.shape[axis]
        mirrored = (round(2 * template.CENTRE_MM[axis] / COARSE_MM) - 1 - np.arange(size)) % size
        own, opposite = levels[inside], levels.take(mirrored, axis)[inside]
        known = own[~np.isnan(own[:, 0]), 0]
        below_most = 2 * (np.median(known) - own[:, 0]) if known.size else 0
        losses = np.nan_to_num(np.minimum((opposite - own).min(axis=1), below_most))
        return Measurement(float(losses.max()), self._place(positions_mm[:, losses.argmax()]))

    @cached_property
    def _layers(self) -> tuple[NDArray[np.bool_], Floats, Floats]:
        """A coarse mask of the head, its voxels' positions, and each layer's log level nearby."""
        tissues, grid = template.tissues(COARSE_MM), self.images.grid
        shares = np.stack([template.share_of(*each, voxel_mm=COARSE_MM) for each in _LAYERS], -1)
        inside = shares.max(axis=-1) > 0.3
        positions_mm = self.placement.in_scan(tissues.positions_mm(inside))
        weights = shares[inside] * grid.holds(positions_mm)[:, None]
        values = grid.coarsened(COARSE_MM).at(positions_mm).clip(0, 2)
        maps = np.zeros((*tissues.shape, 2 * len(_LAYERS)), np.float32)
        maps[inside] = np.hstack([weights * values[:, None], weights])
        sums, totals = np.split(smoothed(maps, (LOSS_MM / COARSE_MM,) * 3), 2, axis=-1)
        levels = np.log(sums / (totals + TINY) + 0.03)
        return inside, positions_mm, np.where(totals > 0.05, levels, np.nan)

    def nonuniformity(self) -> float:
        """Measure the shading of the brain, with the tissues' own contrast taken out."""
        seen, weights = self.in_view, self.placement.weights
        brightness = (weights[0] + _brain()[2][seen] @ weights[1:]).clip(0.05, 1.7)
        return nonuniformity(self.positions_mm[:, seen], self.values[seen] * (2 / brightness - 1))

    def _place(self, position_mm: Floats) -> Place:
        extent_mm, axes = self.images.grid.extent_mm, [*view_axes(self.images.plane)]
        through, up, across = (position_mm / extent_mm)[axes].clip(0, 0.999).tolist()
        _, high, wide = (MARK_MM / extent_mm)[axes].tolist()
        box = (1 - across - wide, 1 - up - high, 1 - across + wide, 1 - up + high)
        return Place(int(through * len(self.images.overview)), box)
