"""The few NIfTI-1 and NIfTI-2 header fields that reading needs.

nibabel would serve, but importing it takes longer than reading and naming a scan.
"""

import math
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

from scansift.errors import ScanError
from scansift.io.faults import CUT_SHORT
from scansift.io.geometry import (
    UNORIENTED,
    absurd_size_remarks,
    directions,
    format_size,
    repair_affine,
)
from scansift.io.remarks import NOTHING, Remarks, doubt, note
from scansift.records import Floats

HEADER_BYTES = 540

# Each field's offset and struct format, by the header size that opens the file.
_FIELDS = {
    348: {
        "dim": (40, "8h"),
        "datatype": (70, "h"),
        "pixdim": (76, "8f"),
        "offset": (108, "f"),
        "scale": (112, "2f"),
        "units": (123, "B"),
        "codes": (252, "2h"),
        "qform": (256, "6f"),
        "sform": (280, "12f"),
    },
    540: {
        "datatype": (12, "h"),
        "dim": (16, "8q"),
        "pixdim": (104, "8d"),
        "offset": (168, "q"),
        "scale": (176, "2d"),
        "codes": (344, "2i"),
        "qform": (352, "6d"),
        "sform": (400, "12d"),
        "units": (500, "i"),
    },
}
_DTYPES = {
    2: "u1", 4: "i2", 8: "i4", 16: "f4", 32: "c8", 64: "f8", 128: "u1,u1,u1", 256: "i1",
    512: "u2", 768: "u4", 1024: "i8", 1280: "u8", 1792: "c16", 2304: "u1,u1,u1,u1",
}  # fmt: skip
_CIFTI_INTENTS = range(3000, 3100)
_UNITS = {1: ("metres", 1000.0), 3: ("microns", 0.001)}
_SAME_DIRECTION = math.cos(math.radians(1))
_SAME_AXIS = math.cos(math.radians(45))
_LONGEST_QUATERNION = 1.001
_SAME_SIZE = 1.02
_REGISTERED_SIZE = 1.5  # A registration scales the sform by less.

Fields = dict[str, tuple[Any, ...]]


@dataclass(frozen=True, slots=True)
class Header:
    """Where the voxels lie in the file and in the world."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    offset: int
    slope: float
    intercept: float
    affine: Floats
    remarks: Remarks


def has_magic(head: bytes) -> bool:
    """Tell a single-file NIfTI image by its first bytes."""
    return head[344:348] == b"n+1\0" or head[4:8] == b"n+2\0"


def is_cifti(head: bytes) -> bool:
    """Tell surface data, which borrows NIfTI-2's header, by its intent code."""
    return head[4:8] == b"n+2\0" and int.from_bytes(head[504:508], "little") in _CIFTI_INTENTS


def parse_header(head: bytes, *, paired: bool = False) -> Header:
    """Read a header of either version and byte order. A `paired` one is a file of its own."""
    order, size, fields = _unpack(head)
    if paired and size == 348 and head[344:347] not in (b"ni1", b"n+1"):
        fields |= {"codes": (0, 0), "units": (0,)}  # Analyze keeps other things there.
    rank, *sizes = fields["dim"]
    (code,), (offset,), (slope, intercept) = fields["datatype"], fields["offset"], fields["scale"]
    if not 1 <= rank <= 7 or not math.isfinite(offset):
        raise ScanError("The NIfTI header is damaged: its dimensions make no sense.")
    if code not in _DTYPES:
        raise ScanError(f"The NIfTI header gives a voxel type that is not supported (code {code}).")
    if slope == 0 or not math.isfinite(slope):
        slope, intercept = 1.0, 0.0
    affine, remarks = _choose_affine(fields, flat=rank < 3 or sizes[2] == 1)
    affine, unit_remarks = _in_millimetres(affine, fields["units"][0] & 7)
    return Header(
        shape=tuple(sizes[:rank]),
        dtype=np.dtype(_DTYPES[code]).newbyteorder("<" if order == "<" else ">"),
        offset=max(int(offset), 0 if paired else size + 4),
        slope=slope,
        intercept=intercept if math.isfinite(intercept) else 0.0,
        affine=affine,
        remarks=remarks + unit_remarks,
    )


def _unpack(head: bytes) -> tuple[str, int, Fields]:
    for size, layout in _FIELDS.items():
        for order in "<>":
            if head.startswith(struct.pack(f"{order}i", size)):
                if len(head) < size:
                    raise ScanError(CUT_SHORT)
                fields = {
                    name: struct.unpack_from(order + form, head, at)
                    for name, (at, form) in layout.items()
                }
                return order, size, fields
    raise ScanError("The file is named as NIfTI but does not begin with a NIfTI header.")


def _choose_affine(fields: Fields, *, flat: bool) -> tuple[Floats, Remarks]:
    """Choose between the qform and the sform, preferring the sform as nibabel, FSL and SPM do."""
    qform_code, sform_code = fields["codes"]
    pixdim = np.abs(fields["pixdim"][1:4])
    if sform_code > 0:
        sform, repairs = repair_affine(
            np.reshape((*fields["sform"], 0, 0, 0, 1), (4, 4)), flat=flat
        )
        sform, remarks = (
            (sform, repairs) if repairs.assumed else _check_against_pixdim(sform, pixdim, flat)
        )
        if qform_code <= 0 and not repairs.notes:
            return sform, remarks
    if qform_code <= 0:
        assumed, lacks = repair_affine(np.diag([*pixdim * (-1, 1, 1), 1]), flat=flat)
        return assumed, UNORIENTED + lacks
    qform, lacks = repair_affine(_qform(fields["qform"], fields["pixdim"]), flat=flat)
    if math.hypot(*fields["qform"][:3]) > _LONGEST_QUATERNION:
        lacks += doubt("The qform is no rotation, so the orientation is unknown.", assumed=True)
    if sform_code <= 0 or len(repairs.assumed) > len(lacks.assumed):
        return qform, lacks
    agreement = (directions(sform) * directions(qform)).sum(axis=0)
    if lacks.assumed or agreement.min() > _SAME_DIRECTION:
        return sform, remarks
    conflict = "The qform and the sform give different orientations; the sform was used."
    # A registration tilts the sform a little. Only a flip or a swap of axes is a fault.
    tilted = agreement.min() > _SAME_AXIS
    return sform, remarks + (note(conflict) if tilted else doubt(conflict, assumed=True))


def _check_against_pixdim(sform: Floats, pixdim: Floats, flat: bool) -> tuple[Floats, Remarks]:
    """Compare the sform's voxel size with `pixdim`. One of all ones was never set."""
    sizes = np.linalg.norm(sform[:3, :3], axis=0)
    own, stated = sizes[: 3 - flat], pixdim[: 3 - flat]
    if not (np.isfinite(stated) & (stated > 0)).all():
        return sform, NOTHING
    ratio = max((own / stated).max(), (stated / own).max())
    unset = np.allclose(own, 1)
    if ratio < (_SAME_SIZE if unset else _REGISTERED_SIZE):
        return sform, NOTHING
    found = f"The sform gives voxels of {format_size(own)}, but pixdim gives {format_size(stated)}."
    if unset:
        sform[:3, : len(stated)] *= stated
    return sform, doubt(found, assumed=True)


def _qform(quaternion: tuple[float, ...], pixdim: tuple[float, ...]) -> Floats:
    b, c, d, *origin = quaternion
    a = math.sqrt(max(0.0, 1 - b * b - c * c - d * d))
    rotation = np.array(
        [
            [a * a + b * b - c * c - d * d, 2 * (b * c - a * d), 2 * (b * d + a * c)],
            [2 * (b * c + a * d), a * a + c * c - b * b - d * d, 2 * (c * d - a * b)],
            [2 * (b * d - a * c), 2 * (c * d + a * b), a * a + d * d - b * b - c * c],
        ]
    )
    affine = np.eye(4)
    affine[:3, :3] = rotation * np.abs(pixdim[1:4]) * (1, 1, -1 if pixdim[0] < 0 else 1)
    affine[:3, 3] = origin
    return affine


def _in_millimetres(affine: Floats, code: int) -> tuple[Floats, Remarks]:
    if code not in _UNITS:
        return affine, NOTHING
    unit, factor = _UNITS[code]
    converted = np.diag([factor, factor, factor, 1]) @ affine
    if absurd_size_remarks(converted) == NOTHING:
        return converted, NOTHING
    return affine, note(f"The header says {unit}, but its voxel sizes only make sense in mm.")
