"""Measure the faults of single slices and of stored values, in any body part."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from scansift.records import Floats
from scansift.screening.grids import smoothed
from scansift.screening.images import QcImages
from scansift.screening.measurement import Measurement, Place
from scansift.screening.placement import SLAB_MM

TINY = 1e-6
# A slice is empty if it has less than this share of its neighbour's contrast.
EMPTY = 0.15
# Slices with little anatomy change quickly by nature. They count from the first of these shares
# of the fullest, and in full from the second.
FULL = (0.25, 0.6)
FAINT_WAVE = 0.004
SMOOTHING_PX = 1.5
LINE_WIDTH = 0.03


def _largest(values: Floats) -> Measurement:
    """Return the largest of one value for each slice."""
    return Measurement(float(values.max()), Place(int(values.argmax())))


def fullness(images: QcImages, axis: int = 0) -> Floats:
    """Return how much anatomy each section holds, as a share of the most that any does."""
    areas = np.moveaxis(images.anatomy, axis, 0).sum(axis=(1, 2))
    shares: Floats = areas / max(areas.max(), 1)
    return shares


def _emptiness(images: QcImages, axis: int, areas: Floats) -> tuple[Floats, np.ndarray]:
    """Return how full a neighbour each empty section has, and whether full ones enclose it."""
    reach = 2 if axis else 1  # Shrinking has blurred the rows and columns.
    contrasts = np.moveaxis(images.overview, axis, 0).std(axis=(1, 2))
    contrast, area = (
        sliding_window_view(np.pad(each, reach), 2 * reach + 1).max(axis=1)
        for each in (contrasts, areas)
    )
    emptiness = (2 - 2 * contrasts / (EMPTY * contrast + TINY)).clip(0, 1)
    before, after = (np.maximum.accumulate(contrasts[::step])[::step] for step in (1, -1))
    beside = np.minimum(before, after)
    return emptiness * area, (EMPTY * beside > contrasts) & (beside > 0.25 * contrasts.max())


def empty_slice(images: QcImages) -> Measurement:
    """Measure how much anatomy borders on an empty slice that lies between others."""
    return _largest(np.sqrt(np.prod(_emptiness(images, 0, fullness(images)), axis=0)))


def empty_end(images: QcImages, areas: Floats) -> Measurement:
    """Measure how much anatomy borders on empty slices at an end, as where a copy broke off.

    Resampling leaves such slices beside a slab too.
    """
    bordering, is_enclosed = _emptiness(images, 0, areas)
    bordering *= ~is_enclosed & (len(bordering[images.filled]) * images.spacing_mm[0] > SLAB_MM)
    return _largest(bordering)


def empty_band(images: QcImages) -> Measurement:
    """Measure how much anatomy borders on empty rows or columns that lie between others."""
    found = []
    for axis in (1, 2):
        values = np.prod(_emptiness(images, axis, fullness(images, axis)), axis=0)
        place = Place(int(fullness(images).argmax()), _line(axis, values.argmax() / len(values)))
        found.append(Measurement(float(values.max()), place))
    return max(found, key=lambda each: each.value)


def _line(axis: int, share: float) -> tuple[float, float, float, float]:
    """Return the box around a row (axis 1) or a column (axis 2)."""
    low, high = float(share - LINE_WIDTH), float(share + LINE_WIDTH)
    return (0, low, 1, high) if axis == 1 else (low, 0, high, 1)


def stripes(images: QcImages) -> Measurement:
    """Measure the log ratio of a slice's strongest wave to the waves that are most like it."""
    strongest, similar = images.statistics.waves.T / images.level
    return _largest(np.log(strongest / (similar + FAINT_WAVE) + 1))


def zipper(images: QcImages) -> Measurement:
    """Measure how far a row or a column stands out, as a share of the tissue's level."""
    lines = images.statistics.lines
    index, axis = np.unravel_index(lines[..., 0].argmax(), lines.shape[:2])
    excess, share = lines[index, axis]
    return Measurement(float(excess) / images.level, Place(int(index), _line(int(axis) + 1, share)))


def clipping(images: QcImages) -> Measurement:
    """Measure the share of the anatomy that has the scan's greatest value."""
    _, greatest, saturated = images.statistics.extremes.T
    return _share_of_anatomy(saturated * (greatest == greatest.max()), images)


def overflow(images: QcImages) -> Measurement:
    """Measure the share of the anatomy where neighbouring pixels span the scan's whole range."""
    least, greatest, _ = images.statistics.extremes.T
    spans_all = greatest - least > 0.9 * (greatest.max() - least.min())
    leaps = images.statistics.leaps * spans_all * (not images.units.is_signed)
    return _share_of_anatomy(leaps, images)


def _share_of_anatomy(shares: Floats, images: QcImages) -> Measurement:
    return _largest(shares)._replace(value=float(shares.mean() / (images.anatomy.mean() + 0.01)))


OF_ANY_STACK = (empty_slice, empty_band, stripes, zipper, clipping, overflow)


@dataclass(frozen=True)
class Steps:
    """How each slice differs from the next. Anatomy changes smoothly, and faults do not.

    Attributes:
        weights: 1 where both slices hold much anatomy, and less where they do not.
        brain_weights: The same for the brain. The face and the neck change quickly by nature.
        gains: The log factor by which the next is brighter.
        shifts_mm: How far it has moved, times the share of the difference that this explains.
        detours: How much more the two differ than either does from the slice beyond the other.
        grains: The log factor by which it is grainier.
        changes: How much the two differ, brightness aside, as a share of the fullest slice.
    """

    weights: Floats
    brain_weights: Floats
    gains: Floats
    shifts_mm: Floats
    detours: Floats
    grains: Floats
    changes: Floats

    @classmethod
    def of(cls, images: QcImages, areas: Floats, brain_areas: Floats) -> Self:
        """Compare four or more slices, given how much anatomy and how much brain each holds."""
        slices = images.overview.clip(0, 2)
        levels = np.square(slices).sum(axis=(1, 2)) / (slices.sum(axis=(1, 2)) + TINY)
        shapes = slices / np.maximum(levels, 0.4)[:, None, None]
        both = np.array([areas, brain_areas])
        weights = np.interp(np.minimum(both[:, 1:], both[:, :-1]), FULL, (0, 1))
        # Padding does not count, and the outermost slices may be only partly excited.
        steps, filled = np.arange(len(slices) - 1), images.filled
        weights *= np.minimum(steps + 1 - filled.start, filled.stop - 1 - steps).clip(0, 2) / 2
        soft = smoothed(np.minimum(shapes, 1), (0, SMOOTHING_PX, SMOOTHING_PX))
        gains = _gains(slices[:, ::2, ::2], shapes[:, ::2, ::2] > 0.4)
        grains = np.diff(np.log(images.statistics.grain / images.level + 0.005)) - gains
        # The slices on the two sides of the midline are more like each other than like it.
        detours = _detours(soft) * (0.25 if images.plane == "sagittal" else 1)
        flat = shapes.reshape(len(shapes), -1)
        lengths = np.linalg.norm(flat, axis=1) + TINY
        changes = np.linalg.norm(np.diff(flat, axis=0), axis=1) / lengths.max()
        shifts_mm = _shifts(soft) * images.spacing_mm[1:]
        return cls(weights.max(axis=0), weights[1], gains, shifts_mm, detours, grains, changes)

    def dimming(self) -> Measurement:
        """Measure the largest sudden change of brightness, as a log factor."""
        jumps = _sudden(self.gains) * self.brain_weights
        step = int(np.abs(jumps).argmax())
        lasting = Measurement(float(abs(jumps[step])), Place(step + int(jumps[step] < 0)))
        # Anatomy seldom changes one way and straight back, so that counts double.
        single = _largest(2 * self._there_and_back(self.gains))
        return max(lasting, single, key=lambda each: each.value)

    def shift(self) -> Measurement:
        """Measure the largest sudden shift, in mm."""
        return _largest_step(np.linalg.norm(_sudden(self.shifts_mm), axis=1) * self.weights)

    def detour(self) -> Measurement:
        """Measure how badly the worst slice fits between its neighbours."""
        return _largest_step(self.detours * self.weights)

    def discontinuity(self) -> Measurement:
        """Measure the largest sudden change, as at the ends of a run of slices that is amiss."""
        return _largest_step(_sudden(self.changes) * self.brain_weights)

    def grain(self) -> Measurement:
        """Measure how much grainier or smoother than both its neighbours a slice is."""
        return _largest(self._there_and_back(self.grains))

    def _there_and_back(self, steps: Floats) -> Floats:
        """Return how far each slice lies beyond both its neighbours."""
        into, out_of = (steps * self.weights)[:-1], -(steps * self.weights)[1:]
        return np.pad(np.minimum(abs(into), abs(out_of)) * (into * out_of > 0), 1)


def _largest_step(steps: Floats) -> Measurement:
    """Of the two slices at the largest step, blame the one whose other step is larger."""
    step, padded = int(steps.argmax()), np.pad(steps, 1)
    return Measurement(float(steps[step]), Place(step + int(padded[step + 2] > padded[step])))


def _sudden(steps: Floats) -> Floats:
    """Take from each step the median of the two before and the two after it."""
    padded = np.pad(steps, [(2, 2)] + [(0, 0)] * (steps.ndim - 1), mode="reflect")
    around = np.sort(sliding_window_view(padded, 5, axis=0)[..., [0, 1, 3, 4]])
    sudden: Floats = steps - around[..., 1:3].mean(axis=-1)
    return sudden


def _gains(slices: Floats, anatomy: np.ndarray) -> Floats:
    """Return the median log ratio of each slice to the one before, where both have anatomy."""
    common = (anatomy[1:] & anatomy[:-1]).reshape(len(slices) - 1, -1)
    ratios = np.diff(np.log(slices + 0.01), axis=0).reshape(common.shape)
    ascending = np.sort(np.where(common, ratios, np.inf))
    medians = ascending[np.arange(len(common)), common.sum(axis=1) // 2]
    return np.where(np.isfinite(medians), medians, 0)


def _shifts(slices: Floats) -> Floats:
    """Fit a shift in pixels between each slice and the next, by Lucas and Kanade's method."""
    sums = slices[1:] + slices[:-1]
    slopes = np.stack(
        [sums[:, 2:, 1:-1] - sums[:, :-2, 1:-1], sums[:, 1:-1, 2:] - sums[:, 1:-1, :-2]], 1
    )
    slopes = slopes.reshape(len(sums), 2, -1) / 4
    changes = np.diff(slices[:, 1:-1, 1:-1], axis=0).reshape(len(sums), -1, 1)
    products = slopes @ changes
    shifts = np.linalg.solve(slopes @ slopes.mT + 0.01 * np.eye(2), products)
    explained = (shifts * products).sum(axis=1) / (np.square(changes).sum(axis=1) + TINY)
    weighted: Floats = shifts[..., 0] * explained
    return weighted


def _detours(slices: Floats) -> Floats:
    flat = slices.reshape(len(slices), -1)
    next_one, next_but_one = (np.linalg.norm(flat[lag:] - flat[:-lag], axis=1) for lag in (1, 2))
    beyond = sliding_window_view(np.pad(next_but_one, 1, mode="edge"), 2).min(axis=1)
    detours: Floats = (next_one - beyond) / (
        beyond + 0.1 * np.linalg.norm(flat, axis=1).max() + TINY
    )
    return np.maximum(detours, 0)
