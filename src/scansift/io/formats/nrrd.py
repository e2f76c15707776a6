"""Read NRRD through pynrrd."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from scansift.errors import ScanError
from scansift.io.arrays import array_volume, colour_volume, split_shape
from scansift.io.compression import verify
from scansift.io.geometry import LPS_TO_RAS, NO_ORIENTATION
from scansift.io.limits import check_shape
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
_COMPRESSED = ("gz", "gzip", "bz2", "bzip2")

Header = dict[str, Any]


def open_nrrd(files: Sequence[str]) -> Volume:
    """Open a `.nrrd`, or a `.nhdr` and its data file."""
    with Path(files[0]).open("rb") as file:
        header = nrrd.read_header(file)
        start = file.tell() if len(files) == 1 else 0
    detached = header.get("data file", header.get("datafile"))
    if detached and Path(files[0]).parent / detached not in map(Path, files[1:]):
        raise ScanError(
            "The NRRD header's data file must lie beside it, under the same name with .raw or "
            ".raw.gz."
        )
    sizes = [int(size) for size in header["sizes"]]
    spatial = _spatial_axes(header)
    others = [axis for axis in range(len(sizes)) if axis not in spatial]
    shape, _ = split_shape([sizes[axis] for axis in spatial])
    volumes = math.prod(sizes[axis] for axis in others)
    check_shape((*shape[:2], shape[2] * volumes))  # pynrrd reads all volumes at once.
    with Path(files[-1]).open("rb") as file:
        file.seek(start)
        text = header["encoding"].lower() not in ("raw", *_COMPRESSED)
        verify(file, math.prod(sizes) * (1 if text else _item_bytes(header)))
    data = nrrd.read(files[0])[0].transpose(spatial + others).reshape(*shape, volumes)
    affine, notes = _affine(header, spatial)
    if volumes >= 3 and any("color" in kind for kind in header.get("kinds", ())):
        return colour_volume(data, affine)
    return array_volume(lambda volume: data[..., volume], data.shape, affine, notes=notes)


def _item_bytes(header: Header) -> int:
    return int(nrrd.reader._determine_datatype(header).itemsize)


def _spatial_axes(header: Header) -> list[int]:
    if "space directions" in header:
        flags = [
            each is not None and np.isfinite(each).all() for each in header["space directions"]
        ]
    else:
        kinds = header.get("kinds", ["domain"] * len(header["sizes"]))
        flags = [kind in ("domain", "space") for kind in kinds]
    return [axis for axis, flag in enumerate(flags) if flag][:3]


def _affine(header: Header, spatial: list[int]) -> tuple[Floats, tuple[str, ...]]:
    affine = np.diag([0.0, 0.0, 0.0, 1.0])
    for column, axis in enumerate(spatial):
        if "space directions" in header:
            step = header["space directions"][axis][:3]
            affine[: len(step), column] = step
        elif "spacings" in header:
            affine[column, column] = header["spacings"][axis]
    origin = header.get("space origin", ())[:3]
    affine[: len(origin), 3] = origin
    space = header.get("space", "").lower()
    notes = () if space in _SPACES else (NO_ORIENTATION,)
    return _SPACES.get(space, LPS_TO_RAS) @ affine, notes
