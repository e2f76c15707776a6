"""Make a header's affine usable, and say what had to be assumed."""

from collections.abc import Sequence

import numpy as np

from scansift.io.remarks import NOTHING, Remarks, doubt, note
from scansift.records import Floats

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
NO_GEOMETRY = note("The file gives no position or orientation.", assumed=True)
NO_VOXEL_SIZE = doubt("The header lacks a voxel size, which is shown as 1 mm.", assumed=True)
UNORIENTED = note(
    "The header gives no orientation, so the slices were assumed to be axial.", assumed=True
)

_VOXEL_MM = (1e-6, 1e6)
_PLAUSIBLE_MM = (0.005, 50)
_UNIT_MM = {"": 1, "mm": 1, "cm": 10, "m": 1000, "um": 0.001, "μm": 0.001, "nm": 1e-6}
_UNIT_MM |= {"millimeter": 1, "millimetre": 1, "micron": 0.001, "micrometer": 0.001, "meter": 1000}
_FLAT = 1e-3  # The volume that three unit axes span when they lie in one plane, or nearly.


def repair_affine(affine: Floats, *, flat: bool = False) -> tuple[Floats, Remarks]:
    """Return an invertible affine, with remarks on any repair. A `flat` image needs no depth."""
    mended = np.nan_to_num(np.array(affine, dtype=np.float64), posinf=0, neginf=0)
    axes = mended[:3, :3]
    sizes = np.linalg.norm(axes, axis=0)
    known = (sizes > _VOXEL_MM[0]) & (sizes < _VOXEL_MM[1])
    remarks = NOTHING if known[: 3 - flat].all() else _unsized_remarks(sizes)
    sizes[~known] = 1
    if known.sum() == 2:
        lost = int(known.argmin())
        normal = np.cross(axes[:, (lost + 1) % 3], axes[:, (lost + 2) % 3])
        axes[:, lost] = normal / (np.linalg.norm(normal) or 1)
    if known.sum() < 2 or abs(np.linalg.det(axes / sizes)) < _FLAT:
        axes[:] = np.diag(sizes)
        remarks += UNORIENTED
    return mended, remarks


def in_millimetres(affine: Floats, units: Sequence[str]) -> tuple[Floats, Remarks]:
    """Convert an affine whose rows are in these units. Where none is named, it is millimetres."""
    names = [unit.strip().casefold().removesuffix("s") for unit in (*units, "", "", "")[:3]]
    if not set(names) <= _UNIT_MM.keys():
        return affine, doubt("The header gives its voxel size in an unknown unit.", assumed=True)
    return np.diag([*(_UNIT_MM[name] for name in names), 1]) @ affine, NOTHING


def absurd_size_remarks(affine: Floats) -> Remarks:
    """Doubt a voxel size that no scan has, as when metres or microns are stated as millimetres."""
    sizes = np.linalg.norm(affine[:3, :3], axis=0)
    if _PLAUSIBLE_MM[0] <= sizes.min() <= _PLAUSIBLE_MM[1]:
        return NOTHING
    return doubt(f"The header gives voxels of {format_size(sizes)}, which no scan has.")


def _unsized_remarks(sizes: Floats) -> Remarks:
    found = f"The header gives a voxel size of {format_size(sizes)}. Zero is shown as 1 mm."
    return doubt(found, assumed=True)


def format_size(sizes_mm: Floats) -> str:
    """Write a voxel's size as `1 x 1 x 5 mm`."""
    return " x ".join(f"{size:.3g}" for size in sizes_mm) + " mm"


def directions(affine: Floats) -> Floats:
    """Return the three voxel axes as unit columns."""
    unit: Floats = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
    return unit
