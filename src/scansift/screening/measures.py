"""Physical measures of one volume. Each rises with one fault, and little else moves it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from scansift.records import Floats
from scansift.screening.images import QcImages, resized
from scansift.screening.result import Fault

NOISE_BLOCK_PX = 8
# Less noise or ghosting than this cannot be seen. Added before the logarithm, it makes a masked
# background and a quiet one alike.
FAINT_NOISE, FAINT_GHOST = 0.007, 0.01
TISSUE = 0.2
BLANK = 0.25
TINY = 1e-6

FACES = {
    f"{end}_{lines}": (axis, side)
    for axis, lines in enumerate(("slice", "row", "column"))
    for end, side in (("first", -1), ("last", 1))
}
"""The axis and the side of each face of the field of view."""


class Measure(NamedTuple):
    """The fault that a measure rises with, and how to compute it. See `limits` for its limits."""

    fault: Fault
    compute: Callable[[QcImages], float]


def lack_of_structure(images: QcImages) -> float:
    """Return the log ratio of all variation in the slices to its coarse part, the anatomy."""
    slices = images.slices.clip(0, 1)
    whole, coarse = (float(x.std(axis=(1, 2)).mean()) for x in (slices, resized(slices, 6, 6)))
    return float(np.log((whole + 0.01) / (coarse + 0.001)))


def gap(images: QcImages, axis: int) -> float:
    """Return how nearly the emptiest slice between two fuller ones is blank, from 0 to 1."""
    return float(_gaps(images, axis).max())


def truncation(images: QcImages) -> float:
    """Return how full a slice is that lies next to a blank one, as where a volume's end was lost.

    Rows and columns are not checked so, since good scans are often padded with zeros.
    """
    return float(_truncations(images).max())


def blank_slice(images: QcImages) -> int | None:
    """Return the slice that `gap` or `truncation` finds, if either finds one."""
    blankness = np.maximum(_gaps(images, 0), _truncations(images))
    return int(blankness.argmax()) if blankness.max() > BLANK else None


def off_centre(images: QcImages, axis: int, side: int) -> float:
    """Return how far to one side the anatomy's centre lies, as a share of the field of view."""
    sections = section_areas(images, axis)
    positions = (np.arange(len(sections)) + 0.5) / len(sections) - 0.5
    return side * float(positions @ sections / sections.sum())


def cut_off(images: QcImages, axis: int, side: int) -> float:
    """Return the anatomy's area at one face of the field of view, as a share of its widest."""
    sections = section_areas(images, axis)
    return float(sections[0 if side < 0 else -1] / sections.max())


def noise(images: QcImages, above: float) -> float:
    """Return the log noise of the smoother blocks, by Immerkær's filter, which ignores edges.

    Args:
        above: Only blocks brighter than this count, if there are any.
    """
    slices = images.common
    residual = np.abs(np.diff(np.diff(slices, 2, axis=1), 2, axis=2)) / 6
    rows, columns = (side // NOISE_BLOCK_PX for side in slices.shape[1:])
    blocks, bright = resized(residual, rows, columns), resized(slices, rows, columns) > above
    return float(np.log(np.quantile(blocks[bright] if bright.any() else blocks, 0.3) + FAINT_NOISE))


def ghosting(images: QcImages) -> float:
    """Return the log strength of the strongest ghost along rows or columns.

    A shifted copy of the image ripples its log spectrum, so it is a peak of the cepstrum.
    """
    slices = images.slices - images.slices.mean(axis=(1, 2), keepdims=True)
    spectrum = np.fft.fft2(slices)
    power = spectrum.real**2 + spectrum.imag**2
    log_power = np.log(power + TINY * (power.mean() + TINY))
    peaks = []
    for lines in (log_power.mean(axis=(0, 2)), log_power.mean(axis=(0, 1))):
        ripple = lines - np.convolve(np.pad(lines, 4, mode="wrap"), np.ones(9) / 9, "valid")
        ripple[[-1, 0, 1]] = 0  # The centre of k-space is a peak in every scan.
        peaks.append(np.abs(np.fft.rfft(ripple))[len(ripple) // 12 :].max() / len(ripple))
    return float(np.log(max(peaks) + FAINT_GHOST))


def blur(images: QcImages) -> float:
    """Return the log ratio of slopes over four pixels to slopes over one, on the softer axis."""
    slices = images.common
    ratios = (
        (np.square(rows[:, 4:] - rows[:, :-4]).mean() + TINY)
        / (np.square(np.diff(rows, axis=1)).mean() + TINY)
        for rows in (slices, slices.swapaxes(1, 2))
    )
    ratio = min(max(ratios), 15.9)
    return float(np.log(ratio / (16 - ratio)))


def _content(images: QcImages, axis: int) -> Floats:
    """Return each section's contrast, as a share of the fullest one's."""
    content = images.contrasts[axis]
    return content / (float(content.max()) + TINY)


def _gaps(images: QcImages, axis: int) -> Floats:
    content = _content(images, axis)
    beside = np.minimum(np.maximum.accumulate(content), np.maximum.accumulate(content[::-1])[::-1])
    shortfall: Floats = (beside - content) / (beside + 0.1)
    return shortfall**2


def _truncations(images: QcImages) -> Floats:
    content, sections = _content(images, 0), section_areas(images, 0)
    padded = np.pad(np.minimum(content, sections / sections.max()), 1)
    return np.where(content < 0.001, np.maximum(padded[:-2], padded[2:]) ** 2, 0)


def section_areas(images: QcImages, axis: int) -> Floats:
    """Return the area of the anatomy in each section across an axis, never quite zero."""
    return images.areas[axis] + TINY


MEASURES = {
    "lack_of_structure": Measure(Fault.NO_ANATOMY, lack_of_structure),
    "slice_gap": Measure(Fault.BLANK_SLICES, partial(gap, axis=0)),
    "row_gap": Measure(Fault.BLANK_SLICES, partial(gap, axis=1)),
    "column_gap": Measure(Fault.BLANK_SLICES, partial(gap, axis=2)),
    "truncation": Measure(Fault.BLANK_SLICES, truncation),
    **{
        f"{name}_{face}": Measure(Fault.OUT_OF_VIEW, partial(function, axis=axis, side=side))
        for name, function in (("off_centre", off_centre), ("cut_off", cut_off))
        for face, (axis, side) in FACES.items()
    },
    "air_noise": Measure(Fault.NOISE, partial(noise, above=-np.inf)),
    "tissue_noise": Measure(Fault.NOISE, partial(noise, above=TISSUE)),
    "ghosting": Measure(Fault.GHOSTING_OR_BLUR, ghosting),
    "blur": Measure(Fault.GHOSTING_OR_BLUR, blur),
}
"""Profiles and results folders store the values in this order, so it cannot change."""
