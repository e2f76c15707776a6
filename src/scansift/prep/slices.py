"""Choose slices about the centre of the anatomy, and crop them to it."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from scansift.prep.impulses import without_impulses
from scansift.prep.intensity import Window, coarse_step, coarsen
from scansift.prep.orient import View
from scansift.records import Floats

PROBES = 12
# An axial stack may run on into the neck and chest. The brain is in this much of its top.
BRAIN_HEIGHT_MM = 150


def choose_slices(view: View, count: int, spread: float, *, axial: bool) -> list[int]:
    """Return up to `count` ascending slices, dense about the centre of the anatomy.

    They lie at a Gaussian's quantiles (Puch et al., section 2.4), so the draw never varies.
    """
    total = view.shape[0]
    if total <= count:
        return list(range(total))
    first, last = _extent(view)
    if axial:
        first = max(first, last - BRAIN_HEIGHT_MM / view.spacing_mm[0])
    gaussian = NormalDist((first + last) / 2, max(spread * (last - first), 0.3 * count))
    positions = (gaussian.inv_cdf((rank + 0.5) / count) for rank in range(count))
    return sorted({min(max(round(position), 0), total - 1) for position in positions})


def _extent(view: View) -> tuple[float, float]:
    """Return the first and last slice that hold anatomy."""
    total = view.shape[0]
    probes = np.unique(np.linspace(0, total - 1, PROBES).round().astype(int))
    probed = view.read(probes.tolist())
    if probed.min() == probed.max():  # A small lesion's mask may lie between the probes.
        marked = [index for index in range(total) if np.ptp(view.read([index]))] or [0, total - 1]
        return marked[0], marked[-1]
    coarse = coarsen(without_impulses(probed))
    filled = probes[has_anatomy(coarse, Window.of(coarse))]
    slack = total / PROBES / 2
    return max(filled[0] - slack, 0), min(filled[-1] + slack, total - 1)


def has_anatomy(coarse: Floats, window: Window) -> NDArray[np.bool_]:
    """Mark the slices that show a fair part of the anatomy."""
    areas = _eroded(window.foreground(coarse)).sum(axis=(1, 2))
    filled: NDArray[np.bool_] = areas >= 0.2 * areas.max()
    return filled


def _eroded(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Drop specks of noise and thin lines, such as a CT's head rest."""
    eroded = mask.copy()
    eroded[:, 1:] &= mask[:, :-1]
    eroded[:, :, 1:] &= eroded[:, :, :-1].copy()
    return eroded


@dataclass(frozen=True)
class CropBox:
    """A box in pixels that is square in millimetres. It may reach beyond the slice."""

    left: float
    top: float
    width: float
    height: float

    @classmethod
    def around(cls, slices: Floats, window: Window, pixel_mm: tuple[float, ...]) -> Self:
        """Fit a box around the anatomy of all slices (n, rows, columns)."""
        mask, step = _eroded(window.foreground(coarsen(slices))), coarse_step(slices)
        spans = []
        for profile in (mask.sum(axis=(0, 2)), mask.sum(axis=(0, 1))):
            filled = np.flatnonzero(profile >= 0.04 * profile.max())
            spans.append(((filled[0] - 1) * step, (filled[-1] + 1) * step))
        side_mm = 1.04 * max((b - a) * mm for (a, b), mm in zip(spans, pixel_mm, strict=True))
        height, width = (side_mm / mm for mm in pixel_mm)
        return cls((sum(spans[1]) - width) / 2, (sum(spans[0]) - height) / 2, width, height)

    def resample(self, slices: Floats, size_px: int, fill: float) -> Floats:
        """Resample the box to (n, size_px, size_px)."""
        down, top, bottom = _overlap(self.top, self.height, slices.shape[1], size_px)
        across, left, right = _overlap(self.left, self.width, slices.shape[2], size_px)
        size = (across.stop - across.start, down.stop - down.start)
        squares = np.full((len(slices), size_px, size_px), fill, np.float32)
        for square, pixels in zip(squares, slices, strict=True):
            picture = Image.fromarray(np.ascontiguousarray(pixels, np.float32))
            box = (left, top, right, bottom)
            square[down, across] = np.asarray(picture.resize(size, Image.Resampling.BILINEAR, box))
        return squares


def _overlap(start: float, length: float, limit: int, size_px: int) -> tuple[slice, float, float]:
    """Return where one side of a box meets the slice: in the output, and in the slice."""
    low, high = max(start, 0), min(start + length, limit)
    first = min(round((low - start) / length * size_px), size_px - 1)
    return slice(first, max(round((high - start) / length * size_px), first + 1)), low, high
