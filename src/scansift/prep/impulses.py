"""Remove impulse noise of any height, which would pass for vessels and set the white level."""

import numpy as np
from numpy.typing import NDArray

from scansift.records import Floats

# A pixel is an impulse if it differs from the median around it by this many times what its
# neighbours do, and by this share of the range. An edge or a vessel has neighbours that follow it.
OUTLIER_FACTOR, MIN_HEIGHT = 5, 0.03
# Anatomy alone gives fewer isolated spikes than this share of the pixels.
MIN_SPIKE_SHARE = 0.002
SPIKE_HEIGHT = 0.15
PROBED_PIXELS = 6000


def without_impulses(slices: Floats) -> Floats:
    """Give each impulse in slices (n, rows, columns) the median around it, if there are many."""
    if min(slices.shape[1:]) < 3:
        return slices
    probe = _neighbourhoods(slices, max(1, int((slices.size / PROBED_PIXELS) ** 0.5)))
    span = float(np.ptp(probe[0]))
    if _spikes(probe, span).mean() < MIN_SPIKE_SHARE:
        return slices
    return np.stack([_filtered(one, span) for one in slices])


def _neighbourhoods(slices: Floats, step: int) -> Floats:
    """Return inner pixels, then their eight neighbours, along a new first axis."""
    rows, columns = slices.shape[-2:]
    return np.stack(
        [
            slices[..., down : rows - 2 + down : step, right : columns - 2 + right : step]
            for down in (1, 0, 2)
            for right in (1, 0, 2)
        ]
    )


def _spikes(around: Floats, span: float) -> NDArray[np.bool_]:
    """Find the pixels that lie beyond all of their neighbours, by more than those differ."""
    low, high = around[1:].min(axis=0), around[1:].max(axis=0)
    beyond = np.maximum(around[0] - high, low - around[0])
    spikes: NDArray[np.bool_] = beyond > np.maximum(SPIKE_HEIGHT * span, 0.7 * (high - low))
    return spikes


def _filtered(pixels: Floats, span: float) -> Floats:
    ranked = np.sort(np.moveaxis(_neighbourhoods(np.pad(pixels, 1, "reflect"), 1), 0, -1))
    median, spread = ranked[..., 4], (ranked[..., 6] - ranked[..., 2]) / 4
    is_impulse = np.abs(pixels - median) > np.maximum(OUTLIER_FACTOR * spread, MIN_HEIGHT * span)
    return np.where(is_impulse, median, pixels)
