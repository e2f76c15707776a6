"""The few numbers that are taken from each slice at full size, in the scan's own units."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Self

import numpy as np

from scansift.records import Floats

SPECTRUM_PX, LOWEST_CYCLES = 128, 4
# A line must stand out from those this far to each side of it: by its brightness in all of its
# parts, or by its grain in all but one.
LINE_PARTS, LINE_REACH_PX = 8, 5
AIR, ROW_STEP = 0.15, 4
_RING = np.array([(a, b) for a in (-3, 0, 3) for b in (-3, 0, 3) if a or b]).T


@dataclass(frozen=True)
class SliceStatistics:
    """Each array has a row for each slice.

    Attributes:
        waves: The amplitude of the strongest wave, and that of the waves most like it.
        lines: How far a row stands out from its neighbours and where, and the same for a column.
        grain: The mean step between neighbouring pixels.
        extremes: The least and the greatest value, and the share of pixels with the latter.
        leaps: The share of the steps between neighbouring pixels that cross most of that range.
    """

    waves: Floats
    lines: Floats
    grain: Floats
    extremes: Floats
    leaps: Floats

    @classmethod
    def of(cls, stored: Floats, slices: Floats) -> Self:
        """Measure some slices: as they are stored, and with pixels of about a millimetre."""
        rows, row_grain = _strongest_line(slices.swapaxes(1, 2))
        columns, column_grain = _strongest_line(slices)
        # Whole lines that lie together in memory.
        lines = stored if stored.strides[1] > stored.strides[2] else stored.swapaxes(1, 2)
        some = np.ascontiguousarray(lines[:, ::ROW_STEP])
        least, greatest = some.min(axis=(1, 2)), some.max(axis=(1, 2))
        saturated = np.array(
            [np.count_nonzero(a == b) / a.size for a, b in zip(some, greatest, strict=True)]
        )
        is_leap = np.abs(np.diff(some)) > 0.75 * (greatest - least)[:, None, None]
        # A line may leap where it enters and leaves a bright object with a sharp edge.
        leaps = np.maximum(is_leap.sum(axis=2) - 2, 0).mean(axis=1) / some.shape[2]
        return cls(
            waves=_strongest_wave(slices),
            lines=np.stack([rows, columns], axis=1),
            grain=(row_grain + column_grain) / 2,
            extremes=np.stack([least, greatest, saturated], axis=1),
            leaps=leaps,
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Join the statistics of runs of slices."""
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))


def _strongest_wave(slices: Floats) -> Floats:
    """A spike in k-space lays one wave over the whole slice, so the middle is enough to see it."""
    rows, columns = np.minimum(slices.shape[1:], SPECTRUM_PX).tolist()
    top, left = (slices.shape[1] - rows) // 2, (slices.shape[2] - columns) // 2
    middle = slices[:, top : top + rows, left : left + columns]
    taper, whitening = _spectrum_weights(rows, columns)
    spectra = np.abs(np.fft.rfft2((middle - middle.mean(axis=(1, 2), keepdims=True)) * taper))
    flat = (spectra * whitening).reshape(len(slices), -1)
    down, across = np.unravel_index(flat.argmax(axis=1), whitening.shape)
    each, down, across = np.arange(len(slices))[:, None], down[:, None], across[:, None]
    # A real image's spectrum is symmetric, so its left half is found in the right.
    ring_across = (across + _RING[1] + columns // 2) % columns - columns // 2
    ring = spectra[
        each, (down + _RING[0]) * np.where(ring_across < 0, -1, 1) % rows, abs(ring_across)
    ]
    return np.stack([spectra[each, down, across][:, 0], np.sort(ring)[:, -3]], axis=1)


@lru_cache(maxsize=16)
def _spectrum_weights(rows: int, columns: int) -> tuple[Floats, Floats]:
    """Return a taper that makes the spectrum one of amplitudes, and weights that flatten it."""
    taper = np.outer(np.hanning(rows + 2)[1:-1], np.hanning(columns + 2)[1:-1])
    cycles = np.hypot(np.fft.fftfreq(rows, 1 / rows)[:, None], np.arange(columns // 2 + 1))
    whitening = np.minimum(cycles, 30) * (cycles >= LOWEST_CYCLES)
    return (2 * taper / taper.sum()).astype(np.float32), whitening.astype(np.float32)


def _strongest_line(slices: Floats) -> tuple[Floats, Floats]:
    """Find the column that is brighter or grainier than those on both sides.

    Returns:
        Its excess and its place from 0 to 1, shaped (slices, 2); and the slices' grain.
    """
    count, rows, columns = slices.shape
    reach = LINE_REACH_PX
    if rows <= LINE_PARTS or columns <= 2 * reach:
        return np.zeros((count, 2), np.float32), np.zeros(count, np.float32)
    grain = _part_means(rows - 1) @ np.abs(slices[:, 1:] - slices[:, :-1])
    parts = np.stack([_part_means(rows) @ slices, grain])
    beside = np.maximum(parts[..., : -2 * reach], parts[..., 2 * reach :])
    brighter, grainier = parts[..., reach:-reach] - beside
    # A bright line that stays within the body may be a muscle or a vessel.
    levels = beside[0] - parts[0].min(axis=(1, 2), keepdims=True)
    crosses_air = levels.min(axis=1) <= AIR * levels.max(axis=(1, 2))[:, None]
    least, second = grainier[:, :2].min(axis=1), grainier[:, :2].max(axis=1)
    for part in grainier.swapaxes(0, 1)[2:]:  # Far quicker than sorting.
        least, second = np.minimum(least, part), np.minimum(second, np.maximum(least, part))
    lasting = np.maximum(brighter.min(axis=1) * crosses_air, second)
    places = (lasting.argmax(axis=1) + reach + 0.5) / columns
    return np.stack([lasting.max(axis=1), places], axis=1), grain.mean(axis=(1, 2))


@lru_cache(maxsize=16)
def _part_means(rows: int) -> Floats:
    belongs = np.arange(rows) * LINE_PARTS // rows == np.arange(LINE_PARTS)[:, None]
    return np.asarray(belongs / belongs.sum(axis=1, keepdims=True), np.float32)
