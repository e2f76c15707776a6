"""Read single-file NIfTI, plain or gzipped."""

import math
from pathlib import Path

from scansift.io.arrays import array_volume, split_shape
from scansift.io.compression import GZIP, Inflated, is_gzip
from scansift.io.formats.blocks import Block
from scansift.io.formats.nifti_header import HEADER_BYTES, parse_header
from scansift.records import Volume


def open_nifti(location: str) -> Volume:
    """Open a `.nii` or `.nii.gz`, whichever its content is."""
    path = Path(location)
    with path.open("rb") as file:
        packing = GZIP if is_gzip(file.peek()) else None
        header = parse_header((Inflated(file, GZIP) if packing else file).read(HEADER_BYTES))
    spatial, volumes = split_shape(header.shape)
    size = math.prod(spatial) * header.dtype.itemsize
    load, checksums = Block(path, size, volumes, size, packing=packing, skip=header.offset).open()
    return array_volume(
        lambda volume: load(volume).view(header.dtype).reshape(spatial, order="F"),
        header.shape,
        header.affine,
        slope=header.slope,
        intercept=header.intercept,
        remarks=header.remarks,
        checksums=checksums,
    )
