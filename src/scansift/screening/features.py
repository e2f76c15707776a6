"""Compute, on a worker, all that screening keeps of a scan's pixels."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from scansift.prep.orient import View, acquired_plane
from scansift.records import Floats, Plane, Volume
from scansift.screening import quality, slice_faults
from scansift.screening.grids import resized_volume
from scansift.screening.head import Head
from scansift.screening.images import ANATOMY, QcImages, Samples, view_axes
from scansift.screening.measurement import Defect, Measurement
from scansift.screening.placement import FAIR_FIT, FEWEST_SLICES, TURNS, Placement, place
from scansift.screening.series import series_defects
from scansift.screening.shading import nonuniformity

VERSION = 3
"""Raise this when any feature changes, so that results folders compute them again."""

SLICES = 5
MAP_SHAPE, SKETCH_SHAPE = (6, 16, 16), (10, 10, 10)
QUANTILES = np.linspace(0.05, 0.95, 15)
# With fewer lines than these, anatomy itself looks like ghosts, or like the ripples of motion.
FULL_LINES, MOTION_LINES = 128, 80
# A newborn's head is two thirds as long as an adult's.
SMALLEST_HEAD = 0.65


@dataclass(frozen=True)
class QcFeatures:
    """The numbers by which a scan is judged. Profiles keep `measures` and `vectors`.

    Attributes:
        plane: The sharpest, in which scans are compared.
        measures: By the names of `checks.CHECKS`. Those that cannot be taken are left out.
        vectors: `map` is the field of view in a few voxels, and `quantiles` the anatomy's values.
        numbers: The row's quality numbers, by the names of their fields.
        slices, middle: How many there are in `plane`, and which shows a fault of the whole scan.
        defects: Those of single volumes, if it is a series.
    """

    plane: Plane | None
    measures: dict[str, Measurement]
    vectors: dict[str, Floats]
    numbers: dict[str, float] = field(default_factory=dict)
    slices: int = 1
    middle: int = 0
    defects: tuple[Defect, ...] = ()

    @property
    def is_placed(self) -> bool:
        """Whether the template fits it."""
        return "void" in self.measures


class PlacedScan(NamedTuple):
    """A scan as it was read, the template's best fit to it, and its head if it shows one."""

    images: QcImages
    placement: Placement | None
    head: Head | None

    @classmethod
    def of(cls, volume: Volume) -> Self:
        """Read and place a scan."""
        images = QcImages.of(volume)
        placement = place(images.grid) if volume.affine is not None else None
        return cls(images, placement, Head.of(images, placement))


def compute_features(scan: Volume | PlacedScan, slices: int = SLICES) -> QcFeatures:
    """Measure the first volume in full, and compare the others with each other."""
    images, placement, head = PlacedScan.of(scan) if isinstance(scan, Volume) else scan
    volume, samples = images.view.volume, images.samples(slices)
    measures, numbers = _of_samples(samples)
    measures |= _of_slices(images, head)
    numbers |= _of_whole(images, head)
    if volume.affine is None:
        del numbers["blur_mm"]
    if placement and not placement.is_slab:
        measures |= _of_placement(placement)
    if head:
        measures |= _of_head(head)
    return QcFeatures(
        plane=samples.plane,
        measures=measures,
        vectors=_vectors(images, samples.plane),
        numbers=numbers,
        slices=View.of(volume, samples.plane).shape[0],
        middle=samples.indices[len(samples.indices) // 2],
        defects=tuple(series_defects(View.of(volume, acquired_plane(volume)))),
    )


def _of_samples(samples: Samples) -> tuple[dict[str, Measurement], dict[str, float]]:
    """Return the measures of the whole scan, and the quality numbers that they come from."""
    noise, air_noise, local_noise = quality.noise(samples)
    blur_mm, ghosting = quality.blur_mm(samples, noise), quality.ghosting(samples)
    motion, lines = quality.motion(samples), min(*samples.slices.shape[1:], FULL_LINES)
    values = {
        "no_structure": quality.lack_of_structure(samples),
        "noise": noise,
        "air_noise": air_noise,
        "local_noise": local_noise,
        "blur": blur_mm / float(max(*samples.pixel_mm, 1)),
        "ghosting": ghosting * lines / FULL_LINES,
    }
    if lines >= MOTION_LINES:
        values |= {"motion": motion, "log_motion": float(np.log(motion))}
    measures = {name: Measurement(value) for name, value in values.items()}
    numbers = {"snr": 1 / noise, "blur_mm": blur_mm, "ghosting": ghosting, "motion": motion}
    return measures | {"wrap_around": quality.wrap_around(samples)}, numbers


def _of_whole(images: QcImages, head: Head | None) -> dict[str, float]:
    """Return the quality numbers that are taken over the brain, or else over all the anatomy."""
    if head:
        return {"nonuniformity": head.nonuniformity(), "coverage": head.coverage()}
    grid = images.grid
    if not (tissue := grid.values > ANATOMY).any():
        return {}
    return {"nonuniformity": nonuniformity(grid.positions_mm(tissue), grid.values[tissue])}


def _vectors(images: QcImages, plane: Plane | None) -> dict[str, Floats]:
    slices = images.grid.values.transpose(view_axes(plane))[:, ::-1, ::-1]
    some = slices[:: -(-len(slices) // 16)]
    inside = np.sort(some[some > ANATOMY])  # Quantiles are far quicker so.
    *levels, white = np.quantile(inside if inside.size else [1], [*QUANTILES, 0.995]).clip(max=20)
    box = []
    for others in ((1, 2), (0, 2), (0, 1)):
        areas = (slices > ANATOMY).sum(axis=others)
        filled = np.flatnonzero(areas >= 0.1 * areas.max())
        box.append(slice(filled[0], filled[-1] + 1))
    vectors = {
        "map": resized_volume(slices.clip(0, quality.BRIGHTEST), MAP_SHAPE),
        "sketch": resized_volume(slices[tuple(box)].clip(0, white), SKETCH_SHAPE),
        "quantiles": np.log(levels),
    }
    return {name: each.astype(np.float16) for name, each in vectors.items()}


def _of_slices(images: QcImages, head: Head | None) -> dict[str, Measurement]:
    measures = {each.__name__: each(images) for each in slice_faults.OF_ANY_STACK}
    # A dimmed slice seems to hold less, so its neighbours speak for it.
    areas = sliding_window_view(np.pad(slice_faults.fullness(images), 1), 3).max(axis=1)
    brain_areas = head.brain_areas() if head and not head.placement.is_slab else areas
    measures["empty_end"] = slice_faults.empty_end(images, brain_areas)
    if len(images.overview) >= FEWEST_SLICES and min(images.overview.shape[1:]) > 2:
        steps = slice_faults.Steps.of(images, areas, brain_areas)
        measures |= {
            "dimmed_slice": steps.dimming(),
            "moved_slice": steps.shift(),
            "misplaced_slice": steps.detour(),
            "discontinuity": steps.discontinuity(),
            "grainy_slice": steps.grain(),
        }
    return measures


def _of_placement(placement: Placement) -> dict[str, Measurement]:
    measures = {"misfit": Measurement(placement.misfit)}
    if placement.misfit > FAIR_FIT:
        return measures
    turn, sizes = TURNS[placement.turn], np.log(placement.sizes)
    is_resliced = bool(np.abs(np.diag(turn)).min() == 0)
    way = "upside down" if turn[2, 2] < 0 else "back to front"
    oddness = max(np.ptp(sizes), sizes.mean(), 2 * (np.log(SMALLEST_HEAD) - sizes.mean()) + 0.3)
    return measures | {
        "resliced": Measurement(float(is_resliced)),
        "turned": Measurement(float(placement.turn > 0 and not is_resliced), detail=way),
        "size": Measurement(float(oddness), detail=placement.size_in_words()),
    }


def _of_head(head: Head) -> dict[str, Measurement]:
    measures = {
        "void": head.void(),
        "side_loss": head.signal_loss(axis=0),
        "end_loss": head.signal_loss(axis=1),
        "stray_signal": head.stray_signal(),
        "out_of_view": Measurement(1 - head.coverage()),
    }
    return measures if head.placement.is_slab else measures | {"cut_off": head.cut_off()}
