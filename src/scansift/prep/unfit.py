"""Recognise masks, blanks and tiny images by their values, with no network."""

from typing import NamedTuple

import numpy as np

from scansift.prep.intensity import coarsen
from scansift.records import Floats

FEW_VALUES = 12
# With up to this many values, an image is a label map if most of it lies in flat regions.
MOST_LABELS, FLAT_SHARE = 100, 0.6
MIN_SIDE_PX = 16


class Unfit(NamedTuple):
    """Why an image can be no scan of a brain."""

    reason: str
    is_mask: bool = False


def why_unfit(slices: Floats) -> Unfit | None:
    """Say why slices (n, rows, columns) can be no scan of a brain, if that is so."""
    rows, columns = slices.shape[1:]
    if min(rows, columns) < MIN_SIDE_PX:
        return Unfit(f"Only {columns} by {rows} pixels: too small to show a brain.")
    if np.unique(coarsen(slices)).size > MOST_LABELS:
        return None
    distinct = np.unique(slices).size
    if distinct == 1:
        return Unfit("The sampled slices hold a single value: a blank image.")
    if distinct <= FEW_VALUES or (distinct <= MOST_LABELS and _looks_like_labels(slices)):
        what = "mask" if distinct == 2 else "label map"
        return Unfit(f"Only {distinct} distinct values: a {what}.", is_mask=True)
    return None


def _looks_like_labels(slices: Floats) -> bool:
    """Tell whether all values are whole, and most in the foreground equal a diagonal neighbour."""
    inner = slices[:, 1:, 1:]
    flat = (inner == slices[:, :-1, :-1])[inner > slices.min()]
    return bool(flat.sum() > FLAT_SHARE * flat.size and (slices == slices.round()).all())
