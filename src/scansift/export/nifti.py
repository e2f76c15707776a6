"""Write NIfTI under a fresh header, so that no free text or extension is carried along."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal import igzip

from scansift.io.compression import is_gzip, open_gzip
from scansift.io.formats.nifti_header import HEADER_BYTES, Header, parse_header
from scansift.io.geometry import NO_ORIENTATION
from scansift.records import Floats, Volume

_SECONDS = {8: 1.0, 16: 1e-3}  # by the time bits of xyzt_units
_LONGEST_STEP_S = 30  # Beyond it, milliseconds were written as seconds.
_CHUNK_BYTES = 2**20


def write_volume(volume: Volume, target: Path) -> None:
    """Write what our own reader sees, in real units, one volume in memory at a time."""
    assert volume.affine is not None
    header = _header((*volume.shape, volume.volumes), np.dtype(np.float32), volume.affine)
    header.set_xyzt_units("mm")
    if NO_ORIENTATION in volume.notes:
        header["qform_code"] = header["sform_code"] = 0
    with target.open("wb") as sink:
        header.write_to(sink)
        for number in range(volume.volumes):
            voxels = volume.read(2, range(volume.shape[2]), number)
            sink.write(voxels.transpose(0, 2, 1).astype(np.float32).tobytes())


def repack(source: Path, target: Path, shape: tuple[int, ...], step_s: float | None) -> None:
    """Compress a NIfTI's voxels, bit for bit, under a new shape and time step."""
    old, stored = _old_header(source), read_header(source)
    with _opened(source) as stream, target.open("wb") as file:
        header = _header(shape, stored.dtype, stored.affine)
        header.set_slope_inter(stored.slope, stored.intercept)
        header["dim_info"] = old["dim_info"]
        header["qform_code"] = header["sform_code"] = max(old["sform_code"], 0) or old["qform_code"]
        header["pixdim"][4] = step_s or time_step_s(source) or 0
        header.set_xyzt_units("mm", "sec")
        stream.seek(stored.offset)
        # No name or time goes into the gzip header either.
        sink: BufferedIOBase = igzip.IGzipFile("", "wb", fileobj=file, mtime=0)  # type: ignore[no-untyped-call]
        with sink:
            header.write_to(sink)
            size = math.prod(shape) * stored.dtype.itemsize
            for start in range(0, size, _CHUNK_BYTES):
                sink.write(stream.read(min(_CHUNK_BYTES, size - start)))


def read_header(source: Path) -> Header:
    """Return the shape, type and geometry as our reader takes them."""
    with _opened(source) as stream:
        return parse_header(stream.read(HEADER_BYTES))


def time_step_s(source: Path) -> float | None:
    """Return the time between volumes, if the header states a credible one and its unit."""
    header = _old_header(source)
    step = float(header["pixdim"][4]) * _SECONDS.get(int(header["xyzt_units"]) & 0x38, 0)
    return round(step, 6) if 0 < step < _LONGEST_STEP_S else None


def _header(shape: tuple[int, ...], dtype: np.dtype[Any], affine: Floats) -> Any:
    order = ">" if dtype.byteorder == ">" else "<"
    header: Any = nibabel.Nifti1Header(endianness=order)  # type: ignore[no-untyped-call]
    header.set_data_dtype(dtype)
    header.set_data_shape(shape)
    header.set_qform(affine, "scanner")
    header.set_sform(affine, "scanner")
    return header


def _old_header(source: Path) -> Any:
    with _opened(source) as stream:
        head = stream.read(HEADER_BYTES)
    kind: Any = nibabel.Nifti2Header if head[4:7] == b"n+2" else nibabel.Nifti1Header
    return kind(head[: kind.sizeof_hdr], check=False)


@contextmanager
def _opened(source: Path) -> Iterator[BufferedIOBase]:
    with source.open("rb") as file:
        yield open_gzip(file) if is_gzip(file.peek()) else file
