"""Place a head in the template's frame, in any contrast, whole or stripped."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations, product

import numpy as np

from scansift.records import Floats
from scansift.screening import template
from scansift.screening.fitting import Points, fit_transforms
from scansift.screening.grids import Grid
from scansift.screening.images import ANATOMY

COARSE_MM, STEPS = 8, 4
MARGIN_MM = 12
# Only this much of the top of a taller scan is looked at.
TALLEST_MM = 260
# The brain's centre is first sought at these depths below the top of the anatomy.
DEPTHS_MM = (55, 80, 25)
SLAB_MM, SLAB_DEPTHS_MM = 50, (80, 55, 25, 0, -25)
CROWN_MM = 90
CUT_AREA = 0.45
HEAD_MM = np.array([145, 180, 150])
ODD_SIZE = 1.4
FEWEST_SLICES, FEWEST_OF_WHOLE = 4, 12
CLOSE_FIT, FAIR_FIT, POOR_FIT = 0.13, 0.25, 0.5
CLEARLY_BETTER = 0.75

TURNS = np.array(
    [
        np.eye(3)[[*order]] * np.array([1, forward, up])[:, None]
        for order in permutations(range(3))
        for up, forward in product((1, -1), repeat=2)
    ]
)
"""Every way that the axes can lie, upright first. Left and right count as one, by symmetry."""


@dataclass(frozen=True)
class Placement:
    """Where a scan lies in the template.

    Attributes:
        transform: Maps positions in the scan's `Grid` to the template's, shaped (3, 4).
        weights: The brightness of air, and how far above it each of `template.TISSUES` is.
        misfit: The share of the scan's variance that the template leaves unexplained.
        is_slab: Whether too little of the head is in view to tell which way up it is.
    """

    transform: Floats
    weights: Floats
    misfit: float
    is_slab: bool = False

    @cached_property
    def inverse(self) -> Floats:
        """Maps the template's positions to the scan's."""
        back = np.linalg.inv(self.transform[:, :3])
        return np.column_stack([back, -back @ self.transform[:, 3]]).astype(np.float32)

    def in_template(self, positions_mm: Floats) -> Floats:
        """Map positions (3, n) in the scan's `Grid` to those in the template."""
        return np.asarray(self.transform[:, :3] @ positions_mm + self.transform[:, 3:], np.float32)

    def in_scan(self, positions_mm: Floats) -> Floats:
        """Map them back."""
        mapped: Floats = self.inverse[:, :3] @ positions_mm + self.inverse[:, 3:]
        return mapped

    @property
    def turn(self) -> int:
        """The index in `TURNS` of the way that the head lies."""
        matrix = self.transform[:, :3]
        agreement = (TURNS * matrix).sum(axis=2)
        return int((np.abs(agreement[:, 0]) + agreement[:, 1:].sum(axis=1)).argmax())

    @property
    def sizes(self) -> Floats:
        """The head's width, length and height, as multiples of the template's."""
        sizes: Floats = np.linalg.norm(self.inverse[:, :3], axis=0)
        return sizes

    def size_in_words(self) -> str:
        """Give the brain's width, length and height."""
        return " by ".join(f"{side / 10:.0f}" for side in self.sizes * template.BRAIN_MM) + " cm"


def _fit(points: Points, transforms: Floats, tissues: Grid) -> list[Placement]:
    """Improve some transforms, and return the best first."""
    found = (Placement(*each) for each in fit_transforms(points, transforms, tissues, STEPS))
    return sorted(found, key=lambda each: each.misfit)


def _start(anatomy_mm: Floats, turn: Floats, depth_mm: float) -> Floats:
    """Put the brain's centre under the middle of the top of the head."""
    turned = turn @ anatomy_mm
    top = np.quantile(turned[2], 0.998)
    centre = turned[:, turned[2] > top - CROWN_MM].mean(axis=1)
    centre[2] = top - depth_mm
    return np.column_stack([turn, template.CENTRE_MM - centre])


def place(grid: Grid) -> Placement | None:
    """Fit the template to a scan. Return None if it has too few slices, or no anatomy.

    Other turns, and other voxel sizes than the header's, are tried only where the fit is poor.
    """
    anatomy = _Anatomy.of(grid)
    if anatomy is None:
        return None
    is_slab = np.ptp(anatomy.box_mm, axis=0).min() <= SLAB_MM
    if is_slab:
        best = replace(anatomy.fit(SLAB_DEPTHS_MM), is_slab=True)
    elif (best := anatomy.fit(DEPTHS_MM, TURNS[1:4])).misfit > CLOSE_FIT:
        best = _better(best, anatomy.fit((), TURNS[4:]))
    stretch = HEAD_MM / np.diff(anatomy.box_mm, axis=0)[0]
    is_odd = np.abs(np.log(stretch)).max() > np.log(ODD_SIZE)
    could_be_whole = (np.ptp(anatomy.box_mm, axis=0) / grid.spacing_mm).min() >= FEWEST_OF_WHOLE
    if is_odd and could_be_whole and (is_slab or best.misfit > CLOSE_FIT):
        stretched = _Anatomy.of(Grid(grid.values, grid.spacing_mm * stretch))
        if stretched and (found := stretched.fit(DEPTHS_MM[:2])).misfit < FAIR_FIT:
            best = _better(best, replace(found, transform=found.transform * [*stretch, 1]))
    return best


def _better(likely: Placement, unlikely: Placement) -> Placement:
    """Choose a turn or a size that the header denies only if it fits clearly better."""
    return unlikely if unlikely.misfit < CLEARLY_BETTER * likely.misfit else likely


@dataclass(frozen=True)
class _Anatomy:
    """A scan at two resolutions, and where its anatomy is."""

    coarse: Grid
    fine: Grid
    positions_mm: Floats
    box_mm: Floats
    sampled_mm: Floats

    @classmethod
    def of(cls, grid: Grid) -> "_Anatomy | None":
        coarse = grid.coarsened(COARSE_MM)
        positions = coarse.positions_mm(coarse.values > ANATOMY)
        if min(grid.shape) < FEWEST_SLICES or not positions.size:
            return None
        positions = positions[:, positions[2] > positions[2].max() - TALLEST_MM]
        ends = np.sort(positions)[:, [positions.shape[1] // 500, -1 - positions.shape[1] // 500]]
        box = ends.T + np.outer([-0.5, 0.5], coarse.spacing_mm)
        sampled = box + np.array([[-MARGIN_MM], [MARGIN_MM]])
        # Zeros around a stripped brain are its air, but those beside a cut head are no evidence.
        for axis, ends in enumerate(grid.unpadded_mm.T):
            areas = (np.moveaxis(grid.values, axis, 0) > ANATOMY).sum(axis=(1, 2))
            areas = areas[slice(*np.round(ends / grid.spacing_mm[axis]).astype(int))]
            is_cut = np.array([areas[:2].max(), areas[-2:].max()]) > CUT_AREA * areas.max()
            sampled[is_cut, axis] = ends[is_cut]
        return cls(coarse, grid.coarsened(template.VOXEL_MM), positions, box, sampled)

    def fit(self, depths_mm: Sequence[float], turns: Sequence[Floats] | Floats = ()) -> Placement:
        """Start upright from each depth and in each turn, and refine the best."""
        starts = [_start(self.positions_mm, TURNS[0], depth) for depth in depths_mm]
        starts += [_start(self.positions_mm, turn, float(np.mean(DEPTHS_MM[:2]))) for turn in turns]
        box, coarse = self.sampled_mm, template.tissues(COARSE_MM)
        found = _fit(Points.of(self.coarse, box, 600), np.array(starts), coarse)
        upright = next((each for each in found if not each.turn), found[0])
        rivals = [upright] if upright is found[0] else [upright, found[0]]
        transforms = np.array([each.transform for each in rivals])
        found = _fit(Points.of(self.fine, box, 2500), transforms, template.tissues())
        return _better(min(found, key=lambda each: bool(each.turn)), found[0])
