"""Make a `Volume` of stored voxels, converting only the slices that are asked for."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scansift.errors import ScanError
from scansift.io.geometry import mend
from scansift.io.limits import check_shape
from scansift.records import Floats, Volume

Stored = NDArray[Any]

COLOUR = "This is a colour image, which was read as its brightness."
NO_GEOMETRY = "The file gives no position or orientation."

_LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)
_GLANCE = (slice(None, None, 4),) * 3


def split_shape(shape: Sequence[int]) -> tuple[tuple[int, int, int], int]:
    """Return three spatial sizes and the number of volumes, once they pass the limits."""
    columns, rows, slices, *rest = (*map(int, shape), 1, 1, 1)
    check_shape((columns, rows, slices), math.prod(max(size, 0) for size in rest))
    if sorted((columns, rows, slices))[1] == 1:
        raise ScanError("The file holds a list of values, not an image.")
    return (columns, rows, slices), math.prod(rest)


def array_volume(
    load: Callable[[int], Stored],
    shape: Sequence[int],
    affine: Floats | None,
    *,
    slope: float = 1.0,
    intercept: float = 0.0,
    doubts: tuple[str, ...] = (),
    notes: tuple[str, ...] = (),
) -> Volume:
    """Wrap a reader of whole volumes.

    Args:
        load: Gives one volume in its stored type, indexed by (column, row, slice).
        shape: The stored shape, of any rank. Axes after the third count as volumes.
        affine: To RAS millimetres, as the header has it.
    """
    spatial, volumes = split_shape(shape)
    load = lru_cache(maxsize=1)(load)

    def read(axis: int, indices: Sequence[int], volume: int) -> Floats:
        stored = np.moveaxis(load(volume).reshape(spatial), axis, 0)[list(indices)]
        return rescaled(stored, slope, intercept)

    if affine is None:
        notes += (NO_GEOMETRY,)
    else:
        affine, repairs = mend(affine)
        notes += repairs
    if math.prod(shape[4:]) > 1 and shape[3] == 1:
        doubts += (f"Each voxel holds {volumes} components, as in a vector or tensor field.",)
    first = load(0).reshape(spatial)
    if colour := bool(first.dtype.names) and is_colourful(_channels(first[_GLANCE])):
        doubts += (COLOUR,)
    elif first.dtype.kind == "c":
        notes += ("The voxels are complex numbers, of which the magnitude was read.",)
    elif first.dtype.kind == "f" and not np.isfinite([first.min(), first.max()]).all():
        notes += ("Some voxels are NaN or infinite, and were read as zero.",)
    return Volume(spatial, affine, read, volumes, doubts, tuple(dict.fromkeys(notes)), colour)


def colour_volume(rgb: Stored, affine: Floats | None) -> Volume:
    """Wrap an array of (column, row, slice, colour)."""
    grey = brightness(rgb)
    volume = array_volume(lambda _: grey, grey.shape, affine)
    return replace(volume, doubts=(COLOUR,), colour=True) if is_colourful(rgb) else volume


def rescaled(
    stored: Stored, slope: float | Floats = 1.0, intercept: float | Floats = 0.0
) -> Floats:
    """Convert stored values to finite float32 in real units."""
    if stored.dtype.names:
        stored = brightness(_channels(stored))
    elif stored.dtype.kind == "c":
        stored = np.abs(stored)
    with np.errstate(all="ignore"):
        values = np.array(stored, dtype=np.float32)
        if np.any(slope != 1) or np.any(intercept != 0):
            values *= slope
            values += intercept
        if not np.isfinite(values.sum()):
            np.nan_to_num(values, copy=False, posinf=0, neginf=0)
    return values


def brightness(rgb: Stored) -> Stored:
    """Collapse a last axis of red, green and blue."""
    return rgb[..., :3] @ _LUMA


def is_colourful(rgb: Stored) -> bool:
    """Tell real colour from grey that was saved as RGB, with JPEG's tints or a small caption."""
    return bool(np.mean(np.ptp(rgb[..., :3], axis=-1) > 0.1 * rgb.max()) > 0.02)


def _channels(stored: Stored) -> Stored:
    return np.stack([stored[name] for name in stored.dtype.names or ()], axis=-1)
