"""Arrange a stack's frames into slices and volumes, and say what is amiss."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from scansift.io.dicom.index import SAME_PLANE
from scansift.io.dicom.layout import Frame, Layout, Tiles
from scansift.io.geometry import LPS_TO_RAS, NO_GEOMETRY, NO_VOXEL_SIZE, repair_affine
from scansift.io.remarks import NOTHING, Remarks, doubt, note
from scansift.records import Floats

SAME_SIDE = math.cos(math.radians(45))
ROUNDING_MM = 0.11  # Some headers give positions to a tenth.

_SAME_POSITION_MM = 0.02
_STEP_JITTER = 0.1  # PET steps vary by 2%.
_DRIFT_STEPS = 0.4
_SIDEWAYS_MM = 5
_MOST_ROTATION = 0.2  # In cosines: more than motion correction turns a volume by.
_ANGLED = doubt(
    "Its slices differ in angle or pixel size, so no one grid holds them all.", assumed=True
)
_ROTATING = note("Its pictures are views from several sides, which form no volume.", assumed=True)
_PARTLY_PLACED = doubt("Only some of its images give their position and orientation.", assumed=True)
_UNDIRECTED = doubt(
    "This mosaic has lost the header that says which way its slices run, so it may be mirrored. "
    "Ask for a copy that keeps Siemens' private tags.",
    assumed=True,
)


class Slice(NamedTuple):
    """A frame of one of the scan's layouts, or a tile of that frame."""

    layout: int
    frame: Frame
    tile: int | None = None


@dataclass(frozen=True, slots=True)
class Stack:
    """Frames arranged in space and time.

    Attributes:
        volumes: `volumes[v][k]` is slice k of volume v. Slices ascend along the normal.
    """

    volumes: list[list[Slice]]
    affine: Floats | None
    remarks: Remarks


def arrange(layouts: Sequence[Layout], tiles: Tiles | None) -> Stack:
    """Sort frames along the slice normal. Frames that repeat a position are further volumes."""
    frames = [Slice(at, frame) for at, each in enumerate(layouts) for frame in each.frames]
    frames.sort(key=lambda each: (each.frame.moment, each.frame.number))
    first = layouts[frames[0].layout]
    volumes = [frames]
    if tiles:
        volumes = [[each._replace(tile=tile) for tile in range(tiles.slices)] for each in frames]
    placed = {each.frame.position is not None for each in frames}
    if False in placed or any(each.orientation is None for each in layouts):
        return Stack(volumes, None, _PARTLY_PLACED if len(placed) > 1 else NO_GEOMETRY)
    sizes = 3 if tiles else 2  # Only tiles go by the stated distance between slices.
    planes = np.array([(*(each.orientation or ()), *each.spacing_mm[:sizes]) for each in layouts])
    spread = np.ptp(planes, axis=0)
    if tiles:
        turned = spread[:6].max() > _MOST_ROTATION or spread[6:].max() > SAME_PLANE
        return _tiled(volumes, first, tiles, _ANGLED if turned else NOTHING)
    if spread.max() < 2 * SAME_PLANE:
        return _flat(frames, first, _positions(frames, layouts))
    return _angled(frames, first, planes[[each.layout for each in frames]])


def _flat(frames: list[Slice], first: Layout, positions: Floats) -> Stack:
    normal = _axes(first)[2]
    levels = _levels(positions @ normal)
    corners = positions[[level[0] for level in levels]]
    affine, repairs = _affine(first, corners)
    volumes = _volumes([[frames[index] for index in level] for level in levels])
    dropped = len(frames) - len(volumes) * len(levels)
    faults = _incomplete(dropped, len(frames)) + _uneven(np.diff(corners @ normal))
    return Stack(volumes, affine, faults + _sideways_shift(positions, levels, affine) + repairs)


def _angled(frames: list[Slice], first: Layout, planes: Floats) -> Stack:
    """Stack tilted slices by their centres, in the first one's grid, which will do to name them."""
    axes = _axes(first)
    if np.abs(np.cross(planes[:, :3], planes[:, 3:6]) @ axes[2]).min() < SAME_SIDE:
        return Stack([frames], None, _ROTATING)
    half = np.array([first.storage.columns, first.storage.rows]) / 2
    to_centres = np.einsum("fa,fax->fx", half * planes[:, 6:], planes[:, :6].reshape(-1, 2, 3))
    corners = np.array([each.frame.position for each in frames]) + to_centres - to_centres[0]
    rising = np.argsort(corners @ axes[2], kind="stable")
    affine = _affine(first, corners[rising])[0]
    return Stack([[frames[index] for index in rising]], affine, _ANGLED)


def _levels(heights: Floats) -> list[list[int]]:
    """Gather the indices of equal heights, from the lowest height up."""
    rising = np.argsort(heights, kind="stable")
    starts = [0, *np.flatnonzero(np.diff(heights[rising]) > _SAME_POSITION_MM) + 1, len(rising)]
    order = rising.tolist()
    return [sorted(order[start:end]) for start, end in pairwise(starts)]


def _axes(layout: Layout) -> Floats:
    """Return the directions of rising columns, rows and slices, one to a row."""
    across, down = np.reshape(layout.orientation or (), (2, 3))
    axes = np.array([across, down, np.cross(across, down)])
    unit: Floats = axes / np.linalg.norm(axes, axis=1, keepdims=True)
    return unit


def _positions(frames: list[Slice], layouts: Sequence[Layout]) -> Floats:
    """Where each file is a volume, undo the drift that motion correction writes into it."""
    positions = np.array([each.frame.position for each in frames], dtype=np.float64)
    count = len(layouts[0].frames)
    if count == 1 or any(len(each.frames) != count for each in layouts):
        return positions
    by_file = np.lexsort(np.transpose([(each.frame.number, each.layout) for each in frames]))
    files = positions[by_file].reshape(len(layouts), count, 3)
    reference = files[frames[0].layout]
    step = np.linalg.norm(reference[1] - reference[0])
    if np.abs((files - reference) @ _axes(layouts[0])[2]).max() < _DRIFT_STEPS * step:
        positions[by_file] = np.tile(reference, (len(layouts), 1))
    return positions


def _volumes(repeats: list[list[Slice]]) -> list[list[Slice]]:
    """Assign each position's frames to volumes, dropping those that would be incomplete."""
    if len(set(map(len, repeats))) > 1:
        # Where headers number the volumes, a gap need not be filled from the next one.
        whole = set.intersection(*({_volume_tag(each) for each in level} for level in repeats))
        if whole:
            repeats = [[each for each in level if _volume_tag(each) in whole] for level in repeats]
    volumes = [list(volume) for volume in zip(*repeats, strict=False)]
    if all(len({each.frame.b_value for each in volume}) == 1 for volume in volumes):
        return volumes
    # Philips may number diffusion images in no order. One volume has one weighting.
    by_weighting = (sorted(level, key=lambda each: each.frame.b_value) for level in repeats)
    return [list(volume) for volume in zip(*by_weighting, strict=False)]


def _volume_tag(where: Slice) -> tuple[float, ...]:
    return *where.frame.moment[:2], where.frame.b_value


def _tiled(volumes: list[list[Slice]], layout: Layout, tiles: Tiles, remarks: Remarks) -> Stack:
    axes = _axes(layout)
    corner = np.array(volumes[0][0].frame.position, dtype=np.float64)
    if tiles.centred:
        margin = (
            np.array([layout.storage.columns, layout.storage.rows]) * (1 - 1 / tiles.across) / 2
        )
        corner += (margin * layout.spacing_mm[:2]) @ axes[:2]
    corners = corner + np.outer(range(tiles.slices), tiles.step)
    sense = 1 if axes[2] @ tiles.step >= 0 else -1
    affine, repairs = _affine(layout, corners[::sense])
    if not tiles.directed:
        remarks += _UNDIRECTED
    if tiles.centred and not layout.spacing_mm[2]:
        remarks += NO_VOXEL_SIZE
    return Stack([volume[::sense] for volume in volumes], affine, remarks + repairs)


def _affine(layout: Layout, corners: Floats) -> tuple[Floats, Remarks]:
    """Build the affine. Its slice axis joins the end positions, which keeps a gantry's tilt."""
    affine = np.eye(4)
    affine[:3, :3] = _axes(layout).T * [size or 1 for size in layout.spacing_mm]
    if len(corners) > 1:
        affine[:3, 2] = (corners[-1] - corners[0]) / (len(corners) - 1)
    affine[:3, 3] = corners[0]
    ras, repairs = repair_affine(LPS_TO_RAS @ affine)
    return ras, repairs if all(layout.spacing_mm[:2]) else repairs + NO_VOXEL_SIZE


def _incomplete(dropped: int, images: int) -> Remarks:
    if not dropped:
        return NOTHING
    return doubt(
        f"A volume is incomplete, with slices missing: {dropped} of {images} images were dropped."
    )


def _uneven(steps: Floats) -> Remarks:
    if len(steps) < 2:
        return NOTHING
    usual = np.sort(steps)[(len(steps) - 1) // 2]
    tolerance = max(_STEP_JITTER * usual, min(ROUNDING_MM, usual / 3))
    if np.abs(steps - usual).max() <= tolerance:
        return NOTHING
    multiples = np.maximum(np.round(steps / usual), 1)
    if np.abs(steps - multiples * usual).max() <= tolerance:
        missing = int(multiples.sum()) - len(steps)
        lack = "A slice is" if missing == 1 else f"{missing} slices are"
        found = f"{lack} missing: a gap of {steps.max():.3g} mm where the step is {usual:.3g} mm."
    else:
        found = (
            f"The slice spacing is uneven, from {steps.min():.3g} to {steps.max():.3g} mm, "
            "so slices may be missing."
        )
    return doubt(found, assumed=True)


def _sideways_shift(positions: Floats, levels: list[list[int]], affine: Floats) -> Remarks:
    """Notice slices that lie to one side of the line from the first to the last."""
    indices = np.concatenate(levels)
    places = np.linalg.solve(
        LPS_TO_RAS @ affine, np.c_[positions[indices], np.ones(len(indices))].T
    )
    sideways_mm = np.abs(places[:2].T * np.linalg.norm(affine[:3, :2], axis=0)).max()
    if sideways_mm <= _SIDEWAYS_MM:
        return NOTHING
    return doubt(
        f"Some slices lie up to {sideways_mm:.3g} mm to one side of the rest.", assumed=True
    )
