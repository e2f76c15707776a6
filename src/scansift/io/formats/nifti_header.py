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
from scansift.io.geometry import NO_ORIENTATION, directions, mend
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
_PLAUSIBLE_VOXEL_MM = (0.005, 50)
_SAME_DIRECTION = math.cos(math.radians(1))
_SAME_AXIS = math.cos(math.radians(45))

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
    doubts: tuple[str, ...]
    notes: tuple[str, ...]


def has_magic(head: bytes) -> bool:
    """Tell a single-file NIfTI image by its first bytes."""
    return head[344:348] == b"n+1\0" or head[4:8] == b"n+2\0"


def is_cifti(head: bytes) -> bool:
    """Tell surface data, which borrows NIfTI-2's header, by its intent code."""
    return head[4:8] == b"n+2\0" and int.from_bytes(head[504:508], "little") in _CIFTI_INTENTS


def parse_header(head: bytes) -> Header:
    """Read a header of either version and byte order."""
    order, size, fields = _unpack(head)
    rank, *sizes = fields["dim"]
    (code,), (offset,), (slope, intercept) = fields["datatype"], fields["offset"], fields["scale"]
    if not 1 <= rank <= 7 or not math.isfinite(offset):
        raise ScanError("The NIfTI header is damaged: its dimensions make no sense.")
    if code not in _DTYPES:
        raise ScanError(f"The NIfTI header gives a voxel type that is not supported (code {code}).")
    if slope == 0 or not math.isfinite(slope):
        slope, intercept = 1.0, 0.0
    affine, doubts, notes = _choose_affine(fields)
    affine, unit_notes = _in_millimetres(affine, fields["units"][0] & 7)
    return Header(
        shape=tuple(sizes[:rank]),
        dtype=np.dtype(_DTYPES[code]).newbyteorder("<" if order == "<" else ">"),
        offset=max(int(offset), size + 4),
        slope=slope,
        intercept=intercept if math.isfinite(intercept) else 0.0,
        affine=affine,
        doubts=doubts,
        notes=notes + unit_notes,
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


def _choose_affine(fields: Fields) -> tuple[Floats, tuple[str, ...], tuple[str, ...]]:
    """Prefer the sform, as nibabel, FSL and SPM do. Returns the affine, doubts and notes."""
    qform_code, sform_code = fields["codes"]
    sform, sform_repairs = mend(np.reshape((*fields["sform"], 0, 0, 0, 1), (4, 4)))
    if qform_code <= 0 < sform_code and NO_ORIENTATION not in sform_repairs:
        return sform, (), sform_repairs
    if qform_code <= 0:
        assumed, repairs = mend(np.diag([*np.abs(fields["pixdim"][1:4]) * (-1, 1, 1), 1]))
        return assumed, (), (NO_ORIENTATION, *repairs)
    qform, qform_repairs = mend(_qform(fields["qform"], fields["pixdim"]))
    if sform_code <= 0 or len(sform_repairs) > len(qform_repairs):
        return qform, (), qform_repairs
    agreement = (directions(sform) * directions(qform)).sum(axis=0)
    if qform_repairs or agreement.min() > _SAME_DIRECTION:
        return sform, (), sform_repairs
    conflict = ("The qform and the sform give different orientations; the sform was used.",)
    # A registration tilts the sform a little. Only a flip or a swap of axes is a fault.
    return (sform, (), conflict) if agreement.min() > _SAME_AXIS else (sform, conflict, ())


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


def _in_millimetres(affine: Floats, code: int) -> tuple[Floats, tuple[str, ...]]:
    if code not in _UNITS:
        return affine, ()
    unit, factor = _UNITS[code]
    finest = factor * np.linalg.norm(affine[:3, :3], axis=0).min()
    if _PLAUSIBLE_VOXEL_MM[0] <= finest <= _PLAUSIBLE_VOXEL_MM[1]:
        return np.diag([factor, factor, factor, 1]) @ affine, ()
    return affine, (f"The header says {unit}, but its voxel sizes only make sense in mm.",)
