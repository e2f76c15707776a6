"""Make a `Volume` of stored voxels, converting only the slices that are asked for."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

from scansift.errors import ScanError
from scansift.io.geometry import NO_GEOMETRY, absurd_size_remarks, repair_affine
from scansift.io.limits import check_shape
from scansift.io.remarks import NOTHING, Remarks, doubt, note
from scansift.records import Floats, Volume

Stored = NDArray[Any]

COLOUR = "This is a colour image, which was read as its brightness."

_LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)
_SUBSAMPLE = (slice(None, None, 4),) * 2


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
    remarks: Remarks = NOTHING,
    checksums: Mapping[int, bytes] | None = None,
) -> Volume:
    """Make a `Volume` from a function that loads whole volumes.

    Args:
        load: Gives one volume in its stored type, indexed by (column, row, slice).
        shape: The stored shape, of any rank. Axes after the third count as volumes.
        affine: To RAS millimetres, as the header has it.
        checksums: Of those volumes that would be slow to load again.
    """
    spatial, volumes = split_shape(shape)
    load = lru_cache(maxsize=1)(load)

    def read(axis: int, indices: Sequence[int], volume: int) -> Floats:
        stored = np.moveaxis(load(volume).reshape(spatial), axis, 0)[list(indices)]
        return rescaled(stored, slope, intercept)

    def stored() -> Iterator[bytes]:
        yield f"{dtype.str} {slope:g} {intercept:g}".encode()
        for volume in range(volumes):
            yield (checksums or {}).get(volume) or checksum(load(volume))

    affine, repairs = (
        (None, NO_GEOMETRY) if affine is None else repair_affine(affine, flat=spatial[2] == 1)
    )
    repairs += NOTHING if affine is None else absurd_size_remarks(affine)
    first = load(0).reshape(spatial)
    dtype = first.dtype
    colour = bool(dtype.names) and is_colourful(_channels(first[_SUBSAMPLE]))
    remarks += repairs + (note(COLOUR) if colour else _voxel_remarks(first))
    if math.prod(shape[4:]) > 1 and shape[3] == 1:
        remarks += doubt(f"Each voxel holds {volumes} components, as in a vector or tensor field.")
    return Volume(
        spatial,
        affine,
        read,
        volumes,
        doubts=remarks.doubts,
        notes=remarks.notes,
        assumed=remarks.assumed,
        colour=colour,
        stored=stored,
    )


def _voxel_remarks(voxels: Stored) -> Remarks:
    if voxels.dtype.kind == "c":
        return note("The voxels are complex numbers, of which the magnitude was read.")
    if voxels.dtype.kind == "f" and not np.isfinite([voxels.min(), voxels.max()]).all():
        return note("Some voxels are NaN or infinite, and were read as zero.")
    return NOTHING


def checksum(voxels: Stored) -> bytes:
    """Hash one volume, columns first. A scan's `id` rests on this never changing."""
    return xxh3_128_digest(voxels.ravel("F").view(np.uint8).data)


def colour_volume(rgb: Stored, affine: Floats | None, remarks: Remarks = NOTHING) -> Volume:
    """Make a `Volume` from an array of (column, row, slice, colour)."""
    channels = np.ascontiguousarray(rgb[..., :3]).view([(name, rgb.dtype) for name in "RGB"])
    return array_volume(lambda _: channels[..., 0], rgb.shape[:3], affine, remarks=remarks)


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
    """Turn a last axis of red, green and blue into one grey value."""
    return rgb[..., :3] @ _LUMA


def is_colourful(rgb: Stored) -> bool:
    """Tell real colour from grey that was saved as RGB, with JPEG's tints or a small caption."""
    return bool(np.mean(np.ptp(rgb[..., :3], axis=-1) > 0.1 * rgb.max()) > 0.02)


def _channels(stored: Stored) -> Stored:
    return np.stack([stored[name] for name in stored.dtype.names or ()], axis=-1)
