"""Read MetaImage, as ITK writes it: a `.mha`, or a `.mhd` and its data file."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from scansift.errors import ScanError
from scansift.io.arrays import array_volume, colour_volume, split_shape
from scansift.io.compression import GZIP, ZLIB, is_gzip
from scansift.io.formats.blocks import Block, own_data_file
from scansift.io.geometry import LPS_TO_RAS, UNORIENTED, in_millimetres
from scansift.io.remarks import Remarks, doubt
from scansift.records import Floats, Volume

_DTYPES = {
    "CHAR": "i1", "UCHAR": "u1", "SHORT": "i2", "USHORT": "u2", "INT": "i4", "UINT": "u4",
    "LONG": "i4", "ULONG": "u4", "LONG_LONG": "i8", "ULONG_LONG": "u8", "FLOAT": "f4",
    "DOUBLE": "f8",
}  # fmt: skip
_SYNONYMS = {
    "Position": "Offset",
    "Origin": "Offset",
    "Rotation": "TransformMatrix",
    "Orientation": "TransformMatrix",
    "ElementByteOrderMSB": "BinaryDataByteOrderMSB",
}
_TWO_ORIENTATIONS = doubt(
    "The header's matrix is the default, but its AnatomicalOrientation is not RAI.", assumed=True
)
_LAST_FIELD = "ElementDataFile"
_HEADER_LINES, _LINE_BYTES = 1000, 2**16

Header = dict[str, str]


def open_metaimage(files: Sequence[str]) -> Volume:
    """Open a `.mha`, or a `.mhd` and its data file, compressed or not."""
    path = Path(files[0])
    with path.open("rb") as file:
        header, start = _read_header(file), file.tell()
    if header[_LAST_FIELD].upper() != "LOCAL":
        path, start = own_data_file(files, header[_LAST_FIELD]), 0
    code = _DTYPES.get(header.get("ElementType", "").removeprefix("MET_").removesuffix("_ARRAY"))
    if code is None or not _is_true(header, "BinaryData", "True"):
        raise ScanError("Its voxels are text, or of a type that is not supported.")
    dtype = np.dtype(code).newbyteorder(">" if _is_true(header, "BinaryDataByteOrderMSB") else "<")
    sizes = [int(size) for size in header["DimSize"].split()]
    channels = int(header.get("ElementNumberOfChannels", 1))
    shape, times = split_shape(sizes)
    if channels != 1 and times > 1:
        raise ScanError("It holds a series of images of several channels each.")
    stored = (*shape, times, channels)
    size, volumes = math.prod(shape) * dtype.itemsize, split_shape(stored)[1]
    skip, packing = int(header.get("HeaderSize", 0)), None
    if _is_true(header, "CompressedData"):
        with path.open("rb") as file:
            file.seek(start := start + max(skip, 0))
            skip, packing = 0, GZIP if is_gzip(file.peek()) else ZLIB
    elif skip < 0:  # The voxels end the file.
        skip = max(path.stat().st_size - start - size * volumes, 0)
    run = size if channels == 1 else dtype.itemsize
    block = Block(path, size, volumes, run, start, packing, skip).open()

    def voxels(volume: int) -> np.ndarray:
        return block.load(volume).view(dtype).reshape(shape, order="F")

    affine, remarks = _affine(header, len(sizes))
    remarks += block.remarks
    if channels in (3, 4) and code == "u1":
        return colour_volume(np.stack([voxels(each) for each in range(3)], -1), affine, remarks)
    return array_volume(voxels, stored, affine, remarks=remarks, checksums=block.checksums)


def _read_header(file: BinaryIO) -> Header:
    header = {}
    for _ in range(_HEADER_LINES):
        name, _, value = file.readline(_LINE_BYTES).decode(errors="surrogateescape").partition("=")
        header[_SYNONYMS.get(name.strip(), name.strip())] = value.strip()
        if _LAST_FIELD in header and "DimSize" in header:
            return header
    raise ScanError("The file is cut short, or does not begin with a MetaImage header.")


def _is_true(header: Header, name: str, default: str = "False") -> bool:
    return header.get(name, default)[:1] in ("T", "t", "1")


def _affine(header: Header, rank: int) -> tuple[Floats, Remarks]:
    """Each row of the matrix is one axis, in LPS."""

    def numbers(name: str, default: Floats) -> Floats:
        return np.array(header[name].split(), float) if name in header else default

    axes = numbers("TransformMatrix", np.eye(rank)).reshape(rank, rank)
    spacing = numbers("ElementSpacing", numbers("ElementSize", np.zeros(rank)))
    affine, used = np.diag([0.0, 0.0, 0.0, 1.0]), min(rank, 3)
    affine[:used, :used] = (axes.T * spacing)[:used, :used]
    affine[:used, 3] = numbers("Offset", np.zeros(rank))[:used]
    affine, remarks = in_millimetres(affine, [header.get("DistanceUnits", "").strip("?")] * 3)
    # Writers fill in both fields, RAI with the identity, whether or not they know them.
    letters = header.get("AnatomicalOrientation", "")[:3]
    if "TransformMatrix" not in header:
        remarks += UNORIENTED
    elif np.array_equal(axes, np.eye(rank)) and re.fullmatch("(?!RAI)[RLAPIS]{3}", letters):
        remarks += _TWO_ORIENTATIONS
    return LPS_TO_RAS @ affine, remarks
