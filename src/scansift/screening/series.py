"""Find faults in one volume or slice of a 4D series, by comparing it with the others.

Volumes may differ by design, as b-values and ASL's calibration image do. So each is compared with
those that are most like it, and must differ from them by more than the series' volumes usually do.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from scansift.prep.orient import View
from scansift.records import Floats
from scansift.screening.measurement import Defect
from scansift.screening.result import Fault

COARSE_PX = 16
# The volumes most like one are sought this far before and after it.
REACH, NEIGHBOURS = 24, 3
# A change is a fault when it is this many times the series' usual one, and above its own limit.
OUTLIER_FACTOR = 4
BLANK_SHARE = 0.2
# The limits on a change of brightness, of grain and of shape: in a volume, and in one slice.
VOLUME_GAIN, VOLUME_GRAIN, VOLUME_RESIDUAL = np.log(1.15), np.log(1.2), 0.15
SLICE_GAIN, SLICE_GRAIN, SLICE_RESIDUAL = np.log(1.25), np.log(1.3), 0.25
SHIFT_MM, SHIFT_VOXELS = 2.0, 0.7
# A volume that is this much brighter or darker may have another b-value or echo time.
OTHER_WEIGHTING = np.log(1.25)
# The signal takes a few volumes to reach its steady state.
NON_STEADY_VOLUMES = 3
FULL_SLICE = 0.3
TINY = 1e-6


@dataclass(frozen=True)
class SeriesSummary:
    """A few numbers for each volume, so that a long series is read once, in little memory.

    Attributes:
        coarse: Block means, shaped (volumes, slices, blocks).
        grain: The mean step between neighbouring pixels, shaped (volumes, slices).
        centres_mm: Of the anatomy, shaped (volumes, 3).
        slice_centres_mm: The same within each slice, shaped (volumes, slices, 2).
    """

    coarse: Floats
    grain: Floats
    centres_mm: Floats
    slice_centres_mm: Floats

    @classmethod
    def of(cls, view: View) -> Self:
        """Summarise every volume, scaled so that the series' typical contrast is 1."""
        every = range(view.shape[0])
        summaries = (
            _summarise(view.read(every, number), view.spacing_mm)
            for number in range(view.volume.volumes)
        )
        coarse, grain, *centres = map(np.array, zip(*summaries, strict=True))
        contrasts = coarse.std(axis=(1, 2), dtype=float)
        unit = np.median(contrasts[contrasts > 0]) if contrasts.any() else 1
        return cls((coarse / unit).astype(np.float32), grain / unit, *centres)

    @cached_property
    def lengths(self) -> Floats:
        """The length of each coarse volume as a vector."""
        lengths: Floats = np.sqrt(np.square(self.coarse).sum(axis=(1, 2), dtype=float))
        return lengths


@dataclass(frozen=True)
class Changes:
    """How each volume differs from those that are most like it.

    Attributes:
        nearest: The most similar volume: (volumes,).
        angle: How far its contrast is from any other's, whatever their brightness: (volumes,).
        gain: The log factor by which the volume is brighter: (volumes,).
        full: Which slices hold a fair part of the anatomy. From here on: (volumes, slices).
        slice_gain: The log factor by which each slice is brighter still.
        residual: What the gain leaves unexplained in each slice, as a share of its contrast.
        grain: The log factor by which each slice is grainier, gain aside.
        slice_shift_mm: How far each slice's anatomy lies from theirs.
    """

    nearest: NDArray[np.intp]
    angle: Floats
    gain: Floats
    full: NDArray[np.bool_]
    slice_gain: Floats
    residual: Floats
    grain: Floats
    slice_shift_mm: Floats

    @classmethod
    def of(cls, summary: SeriesSummary) -> Self:
        """Compare every volume with those that are most like it."""
        compared = (_compare_volume(summary, number) for number in range(len(summary.coarse)))
        return cls(*map(np.array, zip(*compared, strict=True)))


def series_defects(view: View) -> list[Defect]:
    """Return the worst fault of each faulty volume, the most obvious first."""
    if view.volume.volumes < 2 or min(view.shape[1:]) < 2:
        return []
    summary = SeriesSummary.of(view)
    blank, repeats = _blank_volumes(summary)
    found: list[Iterable[Defect]] = [blank]
    if repeats:
        changes, pixel_mm = Changes.of(summary), max(view.spacing_mm[1:])
        found += [
            _blank_slices(summary),
            _shifts(summary, changes, pixel_mm),
            _dimmed_slices(summary),
            _slice_spikes(changes, pixel_mm),
            _volume_spikes(changes),
        ]
    worst: dict[int, Defect] = {}
    for defects in found:
        for each in sorted(defects, key=lambda defect: -defect.severity):
            whole = replace(each, slice=view.shape[0] // 2, box=(0, 0, 1, 1))
            worst.setdefault(each.volume, whole if each.slice is None else each)
    return list(worst.values())


def _summarise(slices: Floats, spacing_mm: tuple[float, ...]) -> tuple[Floats, ...]:
    """Return one volume's part of each field of `SeriesSummary`."""
    coarse = slices
    for axis in (1, 2):
        side = slices.shape[axis]
        edges = np.linspace(0, side, min(side, COARSE_PX) + 1).astype(int)
        coarse = np.add.reduceat(coarse, edges[:-1], axis) / np.expand_dims(
            np.diff(edges).astype(np.float32), (0, 3 - axis)
        )
    grain = sum(np.abs(np.diff(slices, axis=axis)).mean(axis=(1, 2)) for axis in (1, 2))
    # A soft mask, so that the centre follows the head's outline and not its contrast.
    dark, bright = np.quantile(coarse, (0.05, 0.95))
    mask = ((slices - dark) * (4 / (bright - dark + TINY)) - 0.5).clip(0, 1)
    rows, columns = mask.sum(axis=2) + TINY, mask.sum(axis=1) + TINY
    areas = rows.sum(axis=1)
    within = np.stack([each @ np.arange(each.shape[1]) / areas for each in (rows, columns)], 1)
    centre = areas @ np.column_stack([np.arange(len(areas)), within]) / areas.sum()
    return (
        coarse.reshape(len(slices), -1),
        np.asarray(grain),
        centre * spacing_mm,
        within * spacing_mm[1:],
    )


def _most_similar(summary: SeriesSummary, number: int) -> tuple[NDArray[np.intp], float]:
    """Return the volumes most like one, the nearest first, and its least angle to any other."""
    start = max(number - REACH, 0)
    nearby = slice(start, number + REACH + 1)
    products = np.tensordot(summary.coarse[nearby], summary.coarse[number], 2).astype(float)
    lengths, own_length = summary.lengths[nearby], summary.lengths[number]
    distances = np.sqrt(np.maximum(lengths**2 + own_length**2 - 2 * products, 0))
    angles = np.sqrt(np.maximum(2 - 2 * products / (lengths * own_length + TINY), 0))
    distances[number - start] = angles[number - start] = np.inf
    count = NEIGHBOURS if len(summary.coarse) > NEIGHBOURS else 1
    nearest = np.argsort(distances, kind="stable")[:count]
    # Two volumes with b=0 have only each other.
    similar = start + nearest[distances[nearest] <= 2 * distances[nearest[0]]]
    # Unlike the median of three, the mean of two would show a fault of either.
    return similar if len(similar) == NEIGHBOURS else similar[:1], angles.min()


def _compare_volume(summary: SeriesSummary, number: int) -> tuple[Any, ...]:
    """Return one volume's part of each field of `Changes`."""
    similar, angle = _most_similar(summary, number)
    own, template = summary.coarse[number], np.median(summary.coarse[similar], axis=0)
    own, template = (each - each.mean(axis=1, keepdims=True) for each in (own, template))
    expected = template.std(axis=1) + TINY
    least_full = FULL_SLICE * expected.max()
    full = expected > least_full
    gains = own.std(axis=1) / expected + TINY
    gain = np.median(gains[full])
    residual = (own / gain - template).std(axis=1) / np.maximum(expected, least_full)
    usual = np.median(summary.grain[similar], axis=0)
    faint = 0.2 * usual.max() + TINY
    grain = np.log((summary.grain[number] / gain + faint) / (usual + faint))
    centres = summary.slice_centres_mm
    shifts_mm = np.linalg.norm(centres[number] - np.median(centres[similar], axis=0), axis=1)
    return similar[0], angle, np.log(gain), full, np.log(gains / gain), residual, grain, shifts_mm


def _blank_volumes(summary: SeriesSummary) -> tuple[list[Defect], bool]:
    """Find volumes that lack the anatomy, and say whether the others repeat one at all.

    A series of residuals or components repeats nothing, so only its constant volumes are faults.
    """
    shapes = summary.coarse.reshape(len(summary.coarse), -1)
    shapes = shapes - shapes.mean(axis=1, keepdims=True)
    contrasts = shapes.std(axis=1)
    typical = np.minimum(contrasts, 1 / (contrasts + TINY)) @ shapes
    likeness = shapes @ typical / (contrasts * typical.std() * len(typical) + TINY)
    repeats = bool(np.median(likeness) > 0.7)
    blank = (contrasts < 0.02) | (repeats & (likeness < 0.2) & (contrasts < 1))
    return [
        Defect(Fault.BLANK_VOLUME, 3, f"volume {number + 1} is empty", None, number)
        for number in np.flatnonzero(blank).tolist()
    ], repeats


def _blank_slices(summary: SeriesSummary) -> Iterator[Defect]:
    """Find empty slices against the whole series, since two volumes that lack one are alike."""
    contrasts = summary.coarse.std(axis=2)
    shares = contrasts / (np.quantile(contrasts, 0.75, axis=1, keepdims=True) + TINY)
    usual = np.quantile(shares, 0.75, axis=0)
    emptiness = BLANK_SHARE * usual / np.maximum(shares, 0.1 * usual + TINY)
    # Little anatomy may fade from a slice by itself, but not to nothing.
    emptiness *= usual > np.where(shares < 0.001, 0.05, FULL_SLICE)
    for number, index, severity in _worst_slices(emptiness):
        sign = f"slice {index + 1} of volume {number + 1} is empty"
        yield Defect(Fault.BLANK_SLICES, severity, sign, index, number)


def _dimmed_slices(summary: SeriesSummary) -> Iterator[Defect]:
    """Find slices that are darker than both neighbours, where the series' usual ones are not."""
    if summary.coarse.shape[1] < 3:
        return
    levels = summary.coarse.mean(axis=2) - summary.coarse.min(axis=(1, 2))[:, None]
    logs = np.log(levels + 0.05 * levels.max(axis=1, keepdims=True) + TINY)
    steps = np.diff(logs - np.median(logs, axis=0))
    usual = np.median(levels, axis=0)
    dips = np.pad(np.minimum(-steps[:, :-1], steps[:, 1:]), ((0, 0), (1, 1)))
    for number, index, severity in _worst_slices(
        dips * (usual > FULL_SLICE * usual.max()) / SLICE_GAIN
    ):
        sign = f"slice {index + 1} of volume {number + 1} is darker than its neighbours"
        yield Defect(Fault.DIMMED_SLICE, severity, sign, index, number)


def _shifts(summary: SeriesSummary, changes: Changes, pixel_mm: float) -> Iterator[Defect]:
    """Find jumps from one volume to the next of the same brightness. Slow drift is no fault."""
    levels = np.log(summary.coarse.std(axis=(1, 2)) + TINY)
    pairs = []
    for number, level in enumerate(levels):
        start = max(number - REACH, 0)
        alike = np.flatnonzero(np.abs(levels[start:number] - level) < OTHER_WEIGHTING)
        pairs += [(start + before, number) for before in alike[-1:].tolist()]
    if not pairs:
        return
    centres = summary.centres_mm
    jumps = np.array([np.linalg.norm(centres[after] - centres[before]) for before, after in pairs])
    usual = np.quantile(jumps, 0.3) if len(jumps) > 3 else 0
    limit = max(SHIFT_MM, SHIFT_VOXELS * pixel_mm, OUTLIER_FACTOR * usual)
    from_median = np.linalg.norm(centres - np.median(centres, axis=0), axis=1)
    for (before, after), jump in zip(pairs, jumps, strict=True):
        number = before if from_median[before] > from_median[after] + TINY else after
        # Stripes in the air move the centre too, but a shift adds no grain.
        grain = changes.grain[number, changes.full[number]]
        if jump > limit and np.median(grain) < VOLUME_GRAIN and grain.max() < 2 * SLICE_GRAIN:
            sign = f"volume {number + 1} has shifted by about {jump:.0f} mm"
            yield Defect(Fault.SHIFT, float(jump / limit), sign, None, number)


def _slice_spikes(changes: Changes, pixel_mm: float) -> Iterator[Defect]:
    """Find slices that change more than the rest of their volume, and more than they usually do."""
    slices = changes.residual.shape[1]
    if slices < 3:
        return
    alike = np.abs(changes.gain[:, None]) < OTHER_WEIGHTING
    # The end slices slide in and out of view as the head nods.
    weight = alike * np.pad(np.ones(slices - 2), 1, constant_values=0.5)
    grain = changes.grain - np.median(changes.grain, axis=1, keepdims=True)
    # The worse the closest volumes fit, the less a difference from them tells.
    trust = 1 / (1 + np.median(changes.residual, axis=1, keepdims=True))
    grains = _severities(np.abs(grain) * np.maximum(alike, changes.full / 2) * trust, SLICE_GRAIN)
    grains *= grain > 0
    gains = _severities(np.abs(changes.slice_gain) * changes.full * weight * trust, SLICE_GAIN)
    limit_mm = max(SHIFT_MM, 1.2 * pixel_mm)
    shifts = _severities(changes.slice_shift_mm * changes.full * weight, limit_mm)
    residuals = _severities(changes.residual * weight, SLICE_RESIDUAL)
    shifts = np.minimum(shifts, 3 * residuals)
    severities = np.maximum.reduce([grains, gains, shifts, residuals])
    for number, index, severity in _worst_slices(severities):
        where = f"slice {index + 1} of volume {number + 1}"
        if max(grains[number, index], gains[number, index]) < 1 < shifts[number, index]:
            yield Defect(Fault.SHIFT, severity, f"{where} has shifted", index, number)
        else:
            sign = f"{where} has stripes or a jump in brightness"
            yield Defect(Fault.SPIKE, severity, sign, index, number)


def _volume_spikes(changes: Changes) -> Iterator[Defect]:
    """Find volumes that are brighter, darker, grainier or otherwise unlike their closest."""
    if len(changes.gain) < 3:
        return

    def excess(values: Floats, limit: float) -> Floats:
        usual = np.maximum(np.median(np.abs(values)), np.abs(values[changes.nearest]))
        excesses: Floats = values / np.maximum(limit, OUTLIER_FACTOR * usual)
        return excesses

    pairs = zip(changes.residual, changes.full, strict=True)
    residual = np.array([np.median(each[full]) for each, full in pairs])
    gain, grain = changes.gain, np.median(changes.grain, axis=1)
    gains, grains = np.abs(excess(gain, VOLUME_GAIN)), excess(grain, VOLUME_GRAIN)
    severities = np.maximum.reduce([gains, grains, excess(residual, VOLUME_RESIDUAL)])

    other_contrast = changes.angle > max(0.03, 1.5 * float(np.median(changes.angle)))
    non_steady = np.logical_and.accumulate(gain > 0) & (np.arange(len(gain)) < NON_STEADY_VOLUMES)
    as_smooth = np.minimum(grain, grain + gain) < VOLUME_GRAIN
    by_design = other_contrast & as_smooth & (non_steady | (np.abs(gain) > OTHER_WEIGHTING))
    for number in np.flatnonzero((severities > 1) & ~by_design).tolist():
        if grains[number] > 1:
            fault, how = Fault.SPIKE, "has stripes or noise that the others lack"
        elif gains[number] > 1:
            fault, how = Fault.SPIKE, f"is {np.exp(gain[number]):.1f} times as bright as the others"
        else:
            fault, how = Fault.SHIFT, "has shifted or turned"
        yield Defect(fault, float(severities[number]), f"volume {number + 1} {how}", None, number)


def _severities(values: Floats, limit: float) -> Floats:
    """Divide values (volumes, slices) by a limit that rises where such values are usual."""
    usual = np.median(values, axis=1, keepdims=True)
    if len(values) > NEIGHBOURS:
        usual = np.maximum(usual, np.median(values, axis=0))
    excess: Floats = values / np.maximum(limit, OUTLIER_FACTOR * usual)
    return excess


def _worst_slices(severities: Floats) -> Iterator[tuple[int, int, float]]:
    """Yield the volume, the worst slice and its severity, wherever that is above 1."""
    for number in np.flatnonzero(severities.max(axis=1) > 1).tolist():
        index = int(severities[number].argmax())
        yield number, index, float(severities[number, index])
