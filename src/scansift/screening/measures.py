"""Physical measurements of one scan. Each rises with one fault, and little else moves it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from scansift.records import Floats
from scansift.screening.excerpt import Excerpt, resized
from scansift.screening.result import Fault

NOISE_BLOCK_PX = 8
# Less grain or echo than this cannot be seen. Added before the logarithm, it makes a masked
# background and a quiet one alike.
FAINT_GRAIN, FAINT_ECHO = 0.007, 0.01
TISSUE = 0.2
BLANK = 0.25
TINY = 1e-6


@dataclass(frozen=True)
class Measure:
    """One measurement.

    Attributes:
        least_spread: Good scans are taken to vary this much, however alike the references are.
    """

    fault: Fault
    least_spread: float
    of: Callable[[Excerpt], float]


def shapelessness(excerpt: Excerpt) -> float:
    """The log ratio of all variation in the slices to its coarse part, which is the anatomy."""
    slices = excerpt.slices.clip(0, 1)
    coarse = resized(slices, 6, 6)
    return float(np.log((_deviation(slices) + 0.01) / (_deviation(coarse) + 0.001)))


def gap(excerpt: Excerpt, axis: int) -> float:
    """How nearly the emptiest slice between two fuller ones is blank, from 0 to 1."""
    return float(_gaps(_content(excerpt, axis)).max())


def cliff(excerpt: Excerpt) -> float:
    """How full a slice is that lies next to a blank one, as where a volume's end was lost.

    Rows and columns are not checked so, since good scans are often padded with zeros.
    """
    return float(_cliffs(excerpt).max())


def blank_slice(excerpt: Excerpt) -> int | None:
    """Return the slice that `gap` or `cliff` finds, if either finds one."""
    blankness = np.maximum(_gaps(_content(excerpt, 0)), _cliffs(excerpt))
    return int(blankness.argmax()) if blankness.max() > BLANK else None


def shift(excerpt: Excerpt, axis: int, side: int) -> float:
    """How far to one side the anatomy's centre lies, as a share of the field of view."""
    sections = areas(excerpt, axis)
    positions = (np.arange(len(sections)) + 0.5) / len(sections) - 0.5
    return side * float(positions @ sections / sections.sum())


def cut(excerpt: Excerpt, axis: int, side: int) -> float:
    """How much of the anatomy's widest section one face of the field of view cuts through."""
    sections = areas(excerpt, axis)
    return float(sections[0 if side < 0 else -1] / sections.max())


def noise(excerpt: Excerpt, above: float) -> float:
    """The log grain of the smoother blocks, by Immerkær's filter, which ignores straight edges.

    Args:
        above: Only blocks brighter than this count, if there are any.
    """
    slices = excerpt.common
    grain = np.abs(np.diff(np.diff(slices, 2, axis=1), 2, axis=2)) / 6
    rows, columns = (side // NOISE_BLOCK_PX for side in slices.shape[1:])
    blocks, bright = resized(grain, rows, columns), resized(slices, rows, columns) > above
    return float(np.log(np.quantile(blocks[bright] if bright.any() else blocks, 0.3) + FAINT_GRAIN))


def ghosting(excerpt: Excerpt) -> float:
    """The log strength of the strongest echo along rows or columns.

    A shifted copy of the image ripples its log spectrum, so it is a peak of the cepstrum.
    """
    slices = excerpt.slices - excerpt.slices.mean(axis=(1, 2), keepdims=True)
    spectrum = np.fft.fft2(slices)
    power = spectrum.real**2 + spectrum.imag**2
    log_power = np.log(power + TINY * (power.mean() + TINY))
    peaks = []
    for lines in (log_power.mean(axis=(0, 2)), log_power.mean(axis=(0, 1))):
        ripple = lines - np.convolve(np.pad(lines, 4, mode="wrap"), np.ones(9) / 9, "valid")
        ripple[[-1, 0, 1]] = 0  # The centre of k-space is a peak in every scan.
        peaks.append(np.abs(np.fft.rfft(ripple))[len(ripple) // 12 :].max() / len(ripple))
    return float(np.log(max(peaks) + FAINT_ECHO))


def blur(excerpt: Excerpt) -> float:
    """The log ratio of slopes over four pixels to slopes over one, in the softer direction."""
    slices = excerpt.common
    ratios = (
        (np.square(rows[:, 4:] - rows[:, :-4]).mean() + TINY)
        / (np.square(np.diff(rows, axis=1)).mean() + TINY)
        for rows in (slices, slices.swapaxes(1, 2))
    )
    ratio = min(max(ratios), 15.9)
    return float(np.log(ratio / (16 - ratio)))


def _deviation(slices: Floats) -> float:
    return float(slices.std(axis=(1, 2)).mean())


def _content(excerpt: Excerpt, axis: int) -> Floats:
    """Each slice's contrast, as a share of the fullest one's."""
    content = excerpt.contrasts[axis]
    return content / (float(content.max()) + TINY)


def _gaps(content: Floats) -> Floats:
    beside = np.minimum(np.maximum.accumulate(content), np.maximum.accumulate(content[::-1])[::-1])
    shortfall: Floats = (beside - content) / (beside + 0.1)
    return shortfall**2


def _cliffs(excerpt: Excerpt) -> Floats:
    content, sections = _content(excerpt, 0), areas(excerpt, 0)
    padded = np.pad(np.minimum(content, sections / sections.max()), 1)
    return np.where(content < 0.001, np.maximum(padded[:-2], padded[2:]) ** 2, 0)


def areas(excerpt: Excerpt, axis: int) -> Floats:
    """The area of the anatomy in each section across an axis."""
    return excerpt.areas[axis] + TINY


_FACES = [(axis, side) for axis in range(3) for side in (-1, 1)]

MEASURES = (
    Measure(Fault.NO_ANATOMY, 0.2, shapelessness),
    Measure(Fault.BLANK_SLICES, 0.05, partial(gap, axis=0)),
    *(Measure(Fault.BLANK_SLICES, 0.13, partial(gap, axis=axis)) for axis in (1, 2)),
    Measure(Fault.BLANK_SLICES, 0.24, cliff),
    *(Measure(Fault.OUT_OF_VIEW, 0.035, partial(shift, axis=a, side=s)) for a, s in _FACES),
    *(Measure(Fault.OUT_OF_VIEW, 0.2, partial(cut, axis=a, side=s)) for a, s in _FACES),
    *(Measure(Fault.NOISE, 0.1, partial(noise, above=level)) for level in (-np.inf, TISSUE)),
    Measure(Fault.GHOSTING_OR_BLUR, 0.11, ghosting),
    Measure(Fault.GHOSTING_OR_BLUR, 0.18, blur),
)

# Where some of them are.
SHAPELESSNESS, SLICE_GAP, ROW_GAP, COLUMN_GAP, CLIFF = range(5)
AIR_NOISE, TISSUE_NOISE, GHOSTING, BLUR = range(len(MEASURES) - 4, len(MEASURES))
