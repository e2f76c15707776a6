"""Read single-file NIfTI: mapped if it is plain, inflated once and in place if it is gzipped."""

import math
import weakref
from collections.abc import Callable
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from scansift.errors import ScanError
from scansift.io.arrays import Stored, array_volume, split_shape
from scansift.io.compression import check_claim, drain, is_gzip, open_gzip
from scansift.io.faults import CUT_SHORT
from scansift.io.formats.nifti_header import HEADER_BYTES, parse_header
from scansift.records import Volume

KEPT_BYTES = 2**28


def open_nifti(location: str) -> Volume:
    """Open a `.nii` or `.nii.gz`, whichever its content is."""
    path = Path(location)
    with path.open("rb") as file:
        head = file.read(HEADER_BYTES)
    if gzipped := is_gzip(head):
        with open_gzip(path) as stream:
            head = stream.read(HEADER_BYTES)
    header = parse_header(head)
    spatial, volumes = split_shape(header.shape)
    size = math.prod(spatial) * header.dtype.itemsize
    load = (_inflated if gzipped else _mapped)(path, header.offset, size, volumes)
    return array_volume(
        lambda volume: load(volume).view(header.dtype).reshape(spatial, order="F"),
        header.shape,
        header.affine,
        slope=header.slope,
        intercept=header.intercept,
        doubts=header.doubts,
        notes=header.notes,
    )


def _mapped(path: Path, offset: int, size: int, volumes: int) -> Callable[[int], Stored]:
    """Map one volume at a time, so that those already read leave memory."""
    if offset + volumes * size > path.stat().st_size:
        raise ScanError(CUT_SHORT)
    return lambda volume: np.memmap(path, np.uint8, "r", offset + volume * size, size)


def _inflated(path: Path, offset: int, size: int, volumes: int) -> Callable[[int], Stored]:
    """Check the whole stream, keeping its first volumes. Later ones are inflated again on call."""
    check_claim(offset + volumes * size, path.stat().st_size)
    count = min(volumes, max(1, KEPT_BYTES // size))
    with open_gzip(path) as stream:
        kept = _take(stream, offset, count * size).reshape(count, size)
        drain(stream, (volumes - count) * size)
    if count == volumes:
        return kept.__getitem__
    again = open_gzip(path)  # It stays open, so that volumes read in order cost one pass in all.

    def load(volume: int) -> Stored:
        return kept[volume] if volume < count else _take(again, offset + volume * size, size)

    weakref.finalize(load, again.close)
    return load


def _take(stream: BufferedIOBase, start: int, size: int) -> Stored:
    stream.seek(start)
    # `read` inflates straight into its result, whereas a gzip file's `readinto` makes a copy.
    if len(data := stream.read(size)) < size:
        raise ScanError(CUT_SHORT)
    return np.frombuffer(data, np.uint8)
