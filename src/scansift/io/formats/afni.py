"""Read AFNI's `.HEAD` and `.BRIK`. nibabel requires attributes that older files do not have."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from scansift.errors import ScanError
from scansift.io import limits
from scansift.io.arrays import Stored, array_volume, rescaled, split_shape
from scansift.io.compression import packing_of
from scansift.io.formats.blocks import Block
from scansift.io.geometry import LPS_TO_RAS, UNORIENTED, repair_affine
from scansift.io.remarks import NOTHING, Remarks, doubt
from scansift.records import Floats, Volume

_DTYPES = {0: "u1", 1: "i2", 2: "i4", 3: "f4", 4: "f8", 5: "c8", 6: "u1,u1,u1"}
_NUMBERS = re.compile(
    r"^type *= *(?:integer|float)-attribute\s+name *= *(\w+)\s+count *= *\d+([-+.\deE\s]*)",
    re.MULTILINE,
)
_BYTE_ORDER = re.compile(r"BYTEORDER_STRING\s+count *= *\d+\s+'([LM])SB_FIRST")
_NO_BYTE_ORDER = doubt("The header gives no byte order, so the voxels may be misread.")
_TWO_GEOMETRIES = doubt(
    "The header's matrix gives another orientation or voxel size than its axes do.", assumed=True
)

Header = dict[str, Floats]


def open_afni(files: Sequence[str]) -> Volume:
    """Open a header and its voxels, plain or compressed."""
    with Path(files[0]).open(encoding="latin-1") as file:
        text = file.read(limits.SIDECAR_BYTES)
    header = {name: np.array(values.split(), float) for name, values in _NUMBERS.findall(text)}
    if not {"DATASET_DIMENSIONS", "DATASET_RANK"} <= header.keys():
        raise ScanError("The file is cut short, or is no AFNI header.")
    shape, volumes = split_shape([*header["DATASET_DIMENSIONS"][:3], header["DATASET_RANK"][1]])
    code, *others = set(header.get("BRICK_TYPES", [1]))
    if others or code not in _DTYPES:
        raise ScanError("Its volumes are of several types, or of one that is not supported.")
    order = _BYTE_ORDER.search(text)
    dtype = np.dtype(_DTYPES[int(code)]).newbyteorder(">" if order and order[1] == "M" else "<")
    path, size = Path(files[1]), math.prod(shape) * dtype.itemsize
    block = Block(path, size, volumes, size, packing=packing_of(path, size * volumes)).open()
    factors = header.get("BRICK_FLOAT_FACS", np.zeros(volumes))

    def voxels(volume: int) -> Stored:
        stored = block.load(volume).view(dtype).reshape(shape, order="F")
        return rescaled(stored, factors[volume] or 1) if factors.any() else stored

    affine, remarks = _affine(header)
    remarks += block.remarks + (NOTHING if order or code in (0, 6) else _NO_BYTE_ORDER)
    return array_volume(voxels, (*shape, volumes), affine, remarks=remarks)


def _affine(header: Header) -> tuple[Floats, Remarks]:
    """The axes give the nearest upright grid, in LPS. A matrix, if there is one, adds the tilt."""
    affine, codes = np.diag([0.0, 0.0, 0.0, 1.0]), header.get("ORIENT_SPECIFIC")
    rows = np.arange(3) if codes is None else codes[:3].astype(int) // 2
    steps = header.get("DELTA", np.zeros(3))[:3]
    affine[rows, np.arange(3)], affine[rows, 3] = steps, header.get("ORIGIN", np.zeros(3))[:3]
    if "IJK_TO_DICOM_REAL" not in header:
        descends = codes is not None and np.isin(codes[:3], (1, 2, 5))
        is_oriented = codes is not None and np.array_equal(steps < 0, descends)
        return LPS_TO_RAS @ affine, NOTHING if is_oriented else UNORIENTED
    upright, lacks = repair_affine(affine)
    affine[:3] = header["IJK_TO_DICOM_REAL"].reshape(3, 4)
    # Programs that resample a file often copy the matrix unchanged.
    same_size = np.allclose(np.linalg.norm(affine[:3, :3], axis=0), abs(steps), rtol=0.02)
    same_way = ((affine * upright)[:3, :3].sum(axis=0) > 0).all()
    agrees = lacks.assumed or codes is None or (same_size and same_way)
    return LPS_TO_RAS @ affine, NOTHING if agrees else _TWO_GEOMETRIES
