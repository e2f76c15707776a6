"""Place a head again by its brain alone, so that stripping, cropping or tilting changes little."""

from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np

from scansift.records import Floats
from scansift.screening import template
from scansift.screening.brain_detail import (
    as_volume,
    common_detail,
    detail_of,
    region,
    smooth_brain,
)
from scansift.screening.fitting import Points, evenly, fit_transforms
from scansift.screening.grids import Grid, smoothed
from scansift.screening.head import Head
from scansift.screening.placement import Placement

# The skull is nearly round from the side, so the whole head's fit errs most in these ways.
PITCH_DEGREES, FORWARD_MM, UP_MM = range(-36, 37, 9), (-8, 0, 8), (-8, 0, 8, 16, 24)
SEARCH_POINTS, FIT_POINTS, ROUNDS, STEPS = 1500, 2000, 3, 3
BRIGHTEST = 1.6


def fitted_to_brain(head: Head) -> Head:
    """Return the head with its placement improved. A slab shows too little for that."""
    if head.placement.is_slab:
        return head
    grid = head.images.grid
    fine = grid.coarsened(template.VOXEL_MM)
    placement = _best_pose(fine, head.placement)
    for _ in range(ROUNDS):
        positions_mm = placement.in_scan(_fit_points())
        positions_mm = positions_mm[:, grid.holds(positions_mm)]
        if positions_mm.shape[1] < FIT_POINTS / 20:
            return head
        points = Points.at(positions_mm, fine.at(positions_mm))
        [fitted] = fit_transforms(points, placement.transform[None], template.tissues(), STEPS)
        placement = replace(placement, transform=fitted[0])
    return Head(head.images, placement)


def _best_pose(fine: Grid, placement: Placement) -> Placement:
    """Choose the nearby pose in which the common detail explains most of the scan's."""
    clipped = Grid(np.minimum(fine.values, BRIGHTEST), fine.spacing_mm)
    sigmas = tuple((template.VOXEL_MM / fine.spacing_mm).tolist())
    detail = np.pad(smoothed(detail_of(clipped, np.ones_like(fine.values)), sigmas), 1)
    positions_mm, patterns = _search_points()
    inverses = placement.inverse @ _poses()
    to_voxels = inverses / fine.spacing_mm.astype(np.float32)[:, None]
    voxels = (to_voxels[..., :3] @ positions_mm + to_voxels[..., 3:] + 1).astype(np.intp)
    values = detail.take(np.ravel_multi_index(tuple(voxels.swapaxes(0, 1)), detail.shape, "clip"))
    explained = ((values @ patterns) ** 2).sum(axis=1) / ((values**2).sum(axis=1) + 1e-9)
    best = np.vstack([inverses[explained.argmax()], [0, 0, 0, 1]])
    return replace(placement, transform=np.linalg.inv(best)[:3].astype(np.float32))


@cache
def _poses() -> Floats:
    """Return transforms of the template's frame, shaped (poses, 4, 4)."""
    poses = []
    for pitch, forward, up in product(np.radians(PITCH_DEGREES), FORWARD_MM, UP_MM):
        pose = np.eye(4, dtype=np.float32)
        pose[1:3, 1:3] = [[np.cos(pitch), -np.sin(pitch)], [np.sin(pitch), np.cos(pitch)]]
        pose[:3, 3] = template.CENTRE_MM - pose[:3, :3] @ template.CENTRE_MM + (0, forward, up)
        poses.append(pose)
    return np.array(poses)


@cache
def _search_points() -> tuple[Floats, Floats]:
    """Return places in the brain, and the smoothed common detail there, made orthonormal."""
    mask, positions_mm = region()
    chosen = evenly(positions_mm.shape[1], SEARCH_POINTS)
    patterns = [smoothed(as_volume(each), (1, 1, 1))[mask][chosen] for each in common_detail().T]
    return positions_mm[:, chosen], np.linalg.qr(np.transpose(patterns)).Q


@cache
def _fit_points() -> Floats:
    positions_mm = template.tissues().positions_mm(smooth_brain() > 0.35)
    return positions_mm[:, evenly(positions_mm.shape[1], FIT_POINTS)]
