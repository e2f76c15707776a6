"""Read an original, in whichever form its repository keeps it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from PIL import Image
from scipy.io import loadmat

from benchmarks.sources.git import NotRebuiltError
from scansift.io import find_scans, open_volume
from scansift.records import Floats

_BRACES = re.compile(r"\{(.*)\}")
_OPEN_KBP_SHAPE = (128, 128, 128)


@dataclass(frozen=True)
class Original:
    """One image that may be the listed scan.

    Attributes:
        voxels: Shape (columns, rows, slices, volumes).
        affine: None if nothing says how it lies.
        slice_mm: Where there is no affine, the step between slices if that is known.
    """

    voxels: Floats
    affine: Floats | None = None
    slice_mm: float | None = None
    header: dict[str, Any] = field(default_factory=dict)


def patterns(path: str) -> list[str]:
    """Say which of a repository's files a listed path needs."""
    if path == ".":
        return ["/*"]
    if path.endswith(".bin"):  # its header lies beside it
        return [f"/{Path(path).parent.as_posix()}/"]
    files = [re.sub(r"([\[\]*?])", r"\\\1", each) for each in _expanded(path)]
    return ["/" + re.sub(r"\.(hdr|img)$", ".*", each) for each in files]


def read(repository: Path, path: str, volumes: int, has_geometry: bool) -> Iterator[Original]:
    """Give every image that a listed path holds: each series of a folder, or each colour."""
    files = [repository / each for each in _expanded(path)]
    if missing := [each.name for each in files if not each.exists()]:
        raise NotRebuiltError(f"The commit has no {missing[0]}.")
    first = files[0]
    if first.suffix == ".csv":
        yield _sparse(first)
    elif first.suffix == ".mat":
        yield _matlab(first)
    elif has_geometry:
        yield from _scans(
            next(first.parent.glob("*.mhd")) if first.suffix == ".bin" else first, volumes
        )
    else:
        yield from _stacks(_slices_in(first) if first.is_dir() else files)


def _expanded(path: str) -> list[str]:
    choices = _BRACES.search(path)
    return [_BRACES.sub(each, path) for each in choices[1].split(",")] if choices else [path]


def _scans(path: Path, volumes: int) -> Iterator[Original]:
    with find_scans([path]) as found:
        for scan in found.scans:
            volume = open_volume(scan)
            kept = range(min(volumes, volume.volumes))
            voxels = np.stack([volume.read(2, range(volume.shape[2]), each) for each in kept])
            header = dict(scan.header) if scan.format == "dicom" else {}
            yield Original(voxels.transpose(2, 3, 1, 0), volume.affine, header=header)


def _slices_in(folder: Path) -> list[Path]:
    """List numbered slices in order, without the masks that some folders hold beside them."""
    files = [each for each in folder.iterdir() if each.is_file() and "mask" not in each.stem]
    return sorted(files, key=lambda each: [int(n) for n in re.findall(r"\d+", each.stem)])


def _stacks(files: list[Path]) -> Iterator[Original]:
    stack = np.stack([np.atleast_3d(np.squeeze(_pixels(each))) for each in files], axis=2)
    for colour in range(min(stack.shape[3], 3)):  # some keep a contrast in each colour
        yield Original(stack[..., [colour]].swapaxes(0, 1).astype(np.float32))


def _pixels(file: Path) -> Floats:
    if file.suffix == ".npy":
        return np.load(file)
    if file.suffix == ".dcm":
        return pydicom.dcmread(file).pixel_array
    with Image.open(file) as picture:
        return np.asarray(picture.convert("RGB") if picture.mode == "P" else picture)


def _sparse(file: Path) -> Original:
    """Read OpenKBP's list of voxels that are not zero."""
    places, values = np.loadtxt(file, delimiter=",", skiprows=1, unpack=True)
    voxels = np.zeros((*_OPEN_KBP_SHAPE, 1), np.float32)
    voxels.flat[places.astype(int)] = values
    return Original(voxels)


def _matlab(file: Path) -> Original:
    """Read a file's largest array, which is one slice or a volume of about 1 mm."""
    arrays = (each for each in loadmat(file).values() if isinstance(each, np.ndarray))
    voxels = np.atleast_3d(np.abs(max(arrays, key=np.size))).astype(np.float32)
    return Original(np.moveaxis(voxels, int(np.argmin(voxels.shape)), 2)[..., None], slice_mm=1)
