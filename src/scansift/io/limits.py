"""What the readers refuse, set well above real use."""

import math
from collections.abc import Sequence

from scansift.errors import ScanError

GIB = 2**30

VOLUME_VOXELS = 2**29
SLICE_PIXELS = 2**26
VOLUMES = 100_000
UNPACKED_BYTES = 64 * GIB
UNPACKED_DICOM_BYTES = GIB // 2
SIDECAR_BYTES = 2**22
SEQUENCE_DEPTH = 32
DICOM_VALUE_BYTES = 2**16
STACKS_IN_FILE = 1_000
EXTENT_MM = 1e6

ARCHIVE_DEPTH = 3
ARCHIVE_MEMBERS = 1_000_000
UNPACKED_RATIO = 100
UNPACKED_FLOOR_BYTES = GIB


def check_shape(shape: Sequence[int], volumes: int = 1) -> None:
    """Refuse an image's size before anything is allocated for it."""
    if min(*shape, volumes) < 1:
        size = " x ".join(map(str, shape))
        raise ScanError(f"The header gives an empty image: {volumes} volumes of {size} voxels.")
    if math.prod(shape) > VOLUME_VOXELS or math.prod(sorted(shape)[-2:]) > SLICE_PIXELS:
        size = " x ".join(map(str, shape))
        raise ScanError(
            f"The header claims {size} voxels, past the limit of {VOLUME_VOXELS:,} in a volume "
            f"and {SLICE_PIXELS:,} in a slice."
        )
    if volumes > VOLUMES:
        raise ScanError(f"The header claims {volumes:,} volumes, past the limit of {VOLUMES:,}.")


def check_unpacked(size: int, *, dicom: bool = False) -> None:
    """Refuse a file that unpacks to this many bytes, if that is past the limit for its kind."""
    if dicom and size > UNPACKED_DICOM_BYTES:
        raise ScanError(
            f"It unpacks past the limit of {UNPACKED_DICOM_BYTES >> 20} MiB for a DICOM file. "
            "If it is sound, unpack it yourself."
        )
    if size > UNPACKED_BYTES:
        raise ScanError(f"It unpacks past the limit of {UNPACKED_BYTES // GIB} GiB.")
