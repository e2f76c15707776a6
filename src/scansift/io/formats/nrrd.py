"""Read NRRD. pynrrd parses the header only, as it would hold the voxels several times over."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from scansift.errors import ScanError
from scansift.io.arrays import Stored, array_volume, colour_volume, split_shape
from scansift.io.compression import BZIP2, GZIP
from scansift.io.faults import CUT_SHORT
from scansift.io.formats.blocks import Block, Volumes, own_data_file
from scansift.io.geometry import LPS_TO_RAS, UNORIENTED, in_millimetres
from scansift.io.remarks import Remarks
from scansift.records import Floats, Volume

_LAS_TO_RAS = np.diag([-1.0, 1.0, 1.0, 1.0])
_SPACES = {
    "right-anterior-superior": np.eye(4),
    "ras": np.eye(4),
    "left-anterior-superior": _LAS_TO_RAS,
    "las": _LAS_TO_RAS,
    "left-posterior-superior": LPS_TO_RAS,
    "lps": LPS_TO_RAS,
}
_PACKINGS = {"raw": None, "gz": GZIP, "gzip": GZIP, "bz2": BZIP2, "bzip2": BZIP2}
_TEXT = ("txt", "text", "ascii")

Header = dict[str, Any]


def open_nrrd(files: Sequence[str]) -> Volume:
    """Open a `.nrrd`, or a `.nhdr` and its data file."""
    with Path(files[0]).open("rb") as file:
        header = nrrd.read_header(map(os.fsdecode, file))  # It would drop all but ASCII.
        start = file.tell()
    header |= {name.replace(" ", ""): value for name, value in header.items()}  # Both are valid.
    path = Path(files[0])
    if "datafile" in header:
        path, start = own_data_file(files, header["datafile"]), 0
    sizes = [int(size) for size in header["sizes"]]
    spatial = _spatial_axes(header)
    others = [axis for axis, size in enumerate(sizes) if axis not in spatial and size != 1]
    if others and others[-1] - others[0] >= len(others):
        raise ScanError("Its axes of volumes lie on both sides of an axis of space.")
    padded = [*(sizes[axis] for axis in spatial), 1, 1][:3]
    shape, volumes = split_shape([*padded, *(sizes[axis] for axis in others)])
    dtype: np.dtype[Any] = np.dtype(nrrd.reader._determine_datatype(header))
    run = math.prod(sizes[: others[0]] if others else sizes) * dtype.itemsize
    block = Block(path, math.prod(shape) * dtype.itemsize, volumes, run, start)
    load, checksums, surplus = _open_block(header, block, dtype)

    def voxels(volume: int) -> Stored:
        return load(volume).view(dtype).reshape(shape, order="F")

    affine, remarks = _affine(header, spatial)
    remarks += surplus
    if 3 <= volumes <= 4 and any("color" in kind for kind in header.get("kinds", ())):
        return colour_volume(np.stack([voxels(each) for each in range(3)], -1), affine, remarks)
    return array_volume(voxels, (*shape, volumes), affine, remarks=remarks, checksums=checksums)


def _open_block(header: Header, block: Block, dtype: np.dtype[Any]) -> Volumes:
    encoding, skip = header["encoding"].lower(), header.get("byteskip", 0)
    total = block.size * block.volumes
    with block.path.open("rb") as file:
        file.seek(block.start)
        for _ in zip(range(header.get("lineskip", 0)), file, strict=False):
            pass
        start = file.tell()
        if encoding in _TEXT:
            values = np.fromfile(file, dtype, sep=" ")
            if values.nbytes < total:
                raise ScanError(CUT_SHORT)
            return block.within(values.view(np.uint8)[:total])
    if encoding not in _PACKINGS or (skip < 0 and _PACKINGS[encoding]):
        raise ScanError(f"Its encoding is not supported ({encoding[:16]}, byte skip {skip}).")
    if skip < 0:  # The voxels end the file.
        skip = max(block.path.stat().st_size - start - total, 0)
    return replace(block, start=start, packing=_PACKINGS[encoding], skip=skip).open()


def _spatial_axes(header: Header) -> list[int]:
    kinds = header.get("kinds", ["domain"] * len(header["sizes"]))
    axes = [axis for axis, kind in enumerate(kinds) if kind.lower() in ("domain", "space")]
    if "space directions" not in header:
        return axes[:3]
    steps = header["space directions"]
    placed = [at for at, each in enumerate(steps) if each is not None and np.isfinite(each).all()]
    # In a space with time, the axis of time has a direction too. One of all zeros lacks its size.
    sized = [axis for axis in placed if np.any(steps[axis][:3])]
    unsized = [axis for axis in placed if axis in axes and not np.any(steps[axis])]
    return sorted([*sized, *unsized][:3])


def _affine(header: Header, spatial: list[int]) -> tuple[Floats, Remarks]:
    affine = np.diag([0.0, 0.0, 0.0, 1.0])
    for column, axis in enumerate(spatial):
        if "space directions" in header:
            step = header["space directions"][axis][:3]
            affine[: len(step), column] = step
        elif "spacings" in header:
            affine[column, column] = header["spacings"][axis]
    origin = header.get("space origin", ())[:3]
    affine[: len(origin), 3] = origin
    own_units = [header["units"][axis] for axis in spatial] if "units" in header else []
    affine, remarks = in_millimetres(affine, header.get("space units", own_units))
    space = header.get("space", "").lower().removesuffix("-time")
    space = space.removesuffix("t") if len(space) == len("rast") else space
    if space not in _SPACES or "space directions" not in header:
        remarks += UNORIENTED
    return _SPACES.get(space, LPS_TO_RAS) @ affine, remarks
