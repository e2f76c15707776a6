"""Write NIfTI under a fresh header, so that no free text or extension is carried along."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedIOBase
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from isal import igzip

from scansift.errors import ScanError
from scansift.io.arrays import split_shape
from scansift.io.compression import is_gzip, open_gzip
from scansift.io.faults import CUT_SHORT, reading
from scansift.io.formats.nifti_header import HEADER_BYTES, Header, parse_header
from scansift.records import Floats, Volume

_SECONDS = {8: 1.0, 16: 1e-3, 24: 1e-6}  # by the time bits of xyzt_units
_SHEAR_MM = 0.02
_CHUNK_BYTES = 2**20


def write_volume(volume: Volume, target: Path) -> None:
    """Write what our own reader sees, in real units, one volume in memory at a time."""
    assert volume.affine is not None
    header = _fresh_header(volume.shape, volume.volumes, np.dtype(np.float32), volume.affine)
    with target.open("wb") as sink:
        header.write_to(sink)
        for number in range(volume.volumes):
            voxels = volume.read(2, range(volume.shape[2]), number)
            sink.write(voxels.transpose(0, 2, 1).astype(np.float32).tobytes())


def repack(source: Path, target: Path, step_s: float | None) -> str:
    """Copy a NIfTI's voxels bit for bit, compressed if `target` ends in `.gz`.

    Returns:
        The image's `digest`.
    """
    old, stored = _old_header(source), read_header(source)
    header = _fresh_header(*split_shape(stored.shape), stored.dtype, stored.affine)
    header.set_slope_inter(stored.slope, stored.intercept)
    header["dim_info"] = old["dim_info"]
    header["qform_code"] = header["sform_code"] = max(old["sform_code"], 0) or old["qform_code"]
    if not np.allclose(header.get_qform(), stored.affine, atol=_SHEAR_MM):
        header["qform_code"] = 0  # It cannot state a tilted gantry, and some programs prefer it.
    header["pixdim"][4] = step_s or 0
    hashed = _hash_of(stored)
    with _created(target) as sink:
        header.write_to(sink)
        for chunk in _voxel_bytes(source, stored):
            sink.write(chunk)
            hashed.update(chunk)
    return hashed.hexdigest()


def digest(image: Path) -> str:
    """Hash an image's stored voxels, their scale and their place."""
    stored = read_header(image)
    hashed = _hash_of(stored)
    for chunk in _voxel_bytes(image, stored):
        hashed.update(chunk)
    return hashed.hexdigest()


def read_header(source: Path) -> Header:
    """Return the shape, type and geometry as our reader takes them."""
    with opened(source) as stream:
        return parse_header(stream.read(HEADER_BYTES))


def size(image: Path) -> tuple[int, ...]:
    """Return the lengths of the axes from the shortest, then the volumes. Zeros if unreadable."""
    with suppress(ScanError), reading():
        spatial, volumes = split_shape(read_header(image).shape)
        return *sorted(spatial), volumes
    return 0, 0, 0, 0


def time_step(source: Path) -> tuple[float, float | None]:
    """Return the header's time between volumes, and the seconds in its unit if it names one."""
    header = _old_header(source)
    return float(header["pixdim"][4]), _SECONDS.get(int(header["xyzt_units"]) & 0x38)


def _hash_of(stored: Header) -> xxhash.xxh3_128:
    numbers = np.array([stored.slope, stored.intercept, *stored.affine.flat], np.float32) + 0
    layout = repr((split_shape(stored.shape), stored.dtype.str))
    return xxhash.xxh3_128(layout.encode() + numbers.tobytes())


def _voxel_bytes(source: Path, stored: Header) -> Iterator[bytes]:
    length = math.prod(stored.shape) * stored.dtype.itemsize
    with opened(source) as stream:
        stream.seek(stored.offset)
        for start in range(0, length, _CHUNK_BYTES):
            wanted = min(_CHUNK_BYTES, length - start)
            if len(chunk := stream.read(wanted)) < wanted:
                raise ScanError(CUT_SHORT)
            yield chunk


def _fresh_header(
    shape: tuple[int, int, int], volumes: int, dtype: np.dtype[Any], affine: Floats
) -> Any:
    import nibabel  # slow to import, and only workers write

    order = ">" if dtype.byteorder == ">" else "<"
    header: Any = nibabel.Nifti1Header(endianness=order)  # type: ignore[no-untyped-call]
    # NIfTI's colour types are known to nibabel by the names of their channels.
    colours = np.dtype([(name, "u1") for name in "RGBA"[: dtype.itemsize]])
    header.set_data_dtype(colours if dtype.names else dtype)
    header.set_data_shape((*shape, volumes) if volumes > 1 else shape)
    header.set_qform(affine, "scanner")
    header.set_sform(affine, "scanner")
    header.set_xyzt_units("mm", "sec")
    return header


def _old_header(source: Path) -> Any:
    import nibabel

    with opened(source) as stream:
        head = stream.read(HEADER_BYTES)
    kind: Any = nibabel.Nifti2Header if head[4:7] == b"n+2" else nibabel.Nifti1Header
    return kind(head[: kind.sizeof_hdr], check=False)


@contextmanager
def opened(source: Path) -> Iterator[BufferedIOBase]:
    """Open a file for its content, whether or not it is gzipped."""
    with source.open("rb") as file:
        yield open_gzip(file) if is_gzip(file.peek()) else file


@contextmanager
def _created(target: Path) -> Iterator[BufferedIOBase]:
    with target.open("wb") as file:
        if target.suffix != ".gz":
            yield file
            return
        # No name or time goes into the gzip header either.
        with igzip.IGzipFile("", "wb", fileobj=file, mtime=0) as packed:  # type: ignore[no-untyped-call]
            yield packed
