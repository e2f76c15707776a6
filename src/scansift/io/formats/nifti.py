"""Read NIfTI and Analyze, plain or gzipped."""

import math
from pathlib import Path

from scansift.io.arrays import array_volume, split_shape
from scansift.io.compression import GZIP, Inflated, is_gzip, packing_of
from scansift.io.formats.blocks import Block
from scansift.io.formats.nifti_header import HEADER_BYTES, parse_header
from scansift.records import Volume


def open_nifti(location: str, voxels: str | None = None) -> Volume:
    """Open a `.nii`, or a `.hdr` and the `.img` of its voxels, whichever way they are packed."""
    path = Path(location)
    with path.open("rb") as file:
        packing = GZIP if is_gzip(file.peek()) else None
        head = (Inflated(file, GZIP) if packing else file).read(HEADER_BYTES)
    header = parse_header(head, paired=voxels is not None)
    spatial, volumes = split_shape(header.shape)
    size = math.prod(spatial) * header.dtype.itemsize
    if voxels is not None:
        packing = packing_of(path := Path(voxels), header.offset + size * volumes)
    block = Block(path, size, volumes, size, packing=packing, skip=header.offset).open()
    return array_volume(
        lambda volume: block.load(volume).view(header.dtype).reshape(spatial, order="F"),
        header.shape,
        header.affine,
        slope=header.slope,
        intercept=header.intercept,
        remarks=header.remarks + block.remarks,
        checksums=block.checksums,
    )
