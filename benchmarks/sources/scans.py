"""Make a listed scan from its original.

A list gives each scan's grid, and a sketch of it: the mean brightness of at most 64 blocks. The
sketch picks the series from a folder, turns a bare picture the right way up, and refuses a result
that is not the scan that was labelled.
"""

import json
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import permutations, product
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel import orientations
from scipy import ndimage

from benchmarks.sources import originals
from benchmarks.sources.git import NotRebuiltError
from benchmarks.sources.originals import Original
from scansift.records import Floats

LIKENESS = 0.85
"""The least correlation between a result's sketch and the listed one."""

_TOP_PERCENTILE = 99.9  # Eight bits are not spent on a few bright voxels.


@dataclass(frozen=True)
class Grid:
    """A listed scan's voxels: their number, size and direction along each stored axis."""

    shape: tuple[int, ...]
    voxel_mm: tuple[float, ...]
    axes: str
    volumes: int

    @classmethod
    def of(cls, row: Mapping[str, str]) -> "Grid":
        shape = [*map(int, row["shape"].split()), 1]
        voxel_mm = tuple(map(float, row["voxel_mm"].split()))
        return cls(tuple(shape[:3]), voxel_mm, row["axes"], shape[3])

    @property
    def slice_axis(self) -> int:
        return self.shape.index(1) if 1 in self.shape else 2 - int(np.argmax(self.voxel_mm[::-1]))

    @property
    def affine(self) -> Floats:
        towards, signs = orientations.axcodes2ornt(self.axes).astype(int).T
        affine = np.eye(4)
        affine[:3, :3] = 0
        affine[towards, range(3)] = signs * self.voxel_mm
        affine[:3, 3] = -affine[:3, :3] @ (np.array(self.shape) - 1) / 2
        return affine


def sketch(voxels: Floats) -> str:
    """Write the mean of each block of a volume as one hexadecimal digit."""
    means = np.minimum(voxels, np.percentile(voxels, _TOP_PERCENTILE) or voxels.max()).astype(float)
    blocks = 8 if 1 in voxels.shape else 4
    for axis, length in enumerate(voxels.shape):
        parts = np.array_split(means, min(blocks, length), axis)
        means = np.stack([part.mean(axis) for part in parts], axis)
    levels = np.interp(means.ravel(), (means.min(), means.max()), (0, 15))
    return "".join(f"{round(level):x}" for level in levels)


def likeness(one: str, other: str) -> float:
    """Correlate two sketches of one grid."""
    levels = [[int(digit, 16) for digit in each] for each in (one, other)]
    return float(np.corrcoef(levels)[0, 1]) if np.ptp(levels, axis=1).all() else 0


def rebuild(row: Mapping[str, str], repository: Path, file: Path) -> None:
    """Write one listed scan, with a sidecar if its list asks for one.

    Raises:
        NotRebuiltError: Nothing at its path gives a scan like the listed one.
    """
    if not row["type"]:
        shutil.copyfile(repository / row["source_path"], file)
        return
    grid = Grid.of(row)
    is_mask = "mask" in row.get("label", "") + row["what"]
    found = originals.read(repository, row["source_path"], grid.volumes, row["as"] == "scan")
    attempts = (
        (likeness(sketch(voxels[..., 0]), row["sketch"]), voxels, original.header)
        for original in found
        if original.voxels.shape[3] == grid.volumes
        for voxels in _on_grid(original, grid, is_mask)
    )
    best, voxels, header = max(attempts, key=lambda each: each[0], default=(0, np.empty(0), {}))
    if best < LIKENESS:
        raise NotRebuiltError(f"Nothing there is like the listed scan (at best {best:.2f}).")
    if row["sidecar"]:
        file.with_name(file.name.replace(".nii.gz", ".json")).write_text(json.dumps(header))
    _save(voxels if grid.volumes > 1 else voxels[..., 0], grid, np.dtype(row["type"]), file)


def _on_grid(original: Original, grid: Grid, is_mask: bool) -> Iterator[Floats]:
    """Give the original on the listed grid, in every way that it might lie."""
    if original.affine is not None:
        lies = orientations.io_orientation(original.affine)
        turn = orientations.ornt_transform(lies, orientations.axcodes2ornt(grid.axes))
        own_mm = nib.affines.voxel_sizes(original.affine)[np.argsort(turn[:, 0])]
        turned = orientations.apply_orientation(original.voxels, turn)
        yield _resampled(turned, np.divide(grid.voxel_mm, own_mm), grid, is_mask)
        return
    is_cube = len(set(original.voxels.shape[:3])) == 1
    for order in permutations(range(3)):
        if order[grid.slice_axis] == 2 or is_cube:
            turned = original.voxels.transpose(*order, 3)
            steps = np.divide(turned.shape[:3], grid.shape)
            if original.slice_mm:
                steps[grid.slice_axis] = grid.voxel_mm[grid.slice_axis] / original.slice_mm
            voxels = _resampled(turned, steps, grid, is_mask)
            for signs in product((1, -1), repeat=3):
                yield voxels[tuple(slice(None, None, sign) for sign in signs)]


def _resampled(voxels: Floats, steps: Floats, grid: Grid, is_mask: bool) -> Floats:
    """Average pixels about the centre, but pick slices, so that they stay as thin as they were."""
    for axis, (step, count) in enumerate(zip(steps, grid.shape, strict=True)):
        last = voxels.shape[axis] - 1
        places = (last / 2 + (np.arange(count) - (count - 1) / 2) * step).clip(0, last)
        if is_mask or axis == grid.slice_axis:
            voxels = voxels.take((places + 0.25).astype(int), axis)
            continue
        if step > 1.01:
            voxels = ndimage.gaussian_filter1d(voxels, (step - 1) / 2, axis)
        below = places.astype(int)
        shares = np.expand_dims(places - below, [each for each in range(4) if each != axis])
        above = voxels.take(np.minimum(below + 1, last), axis)
        voxels = (voxels.take(below, axis) * (1 - shares) + above * shares).astype(np.float32)
    return voxels


def _save(voxels: Floats, grid: Grid, kind: np.dtype, file: Path) -> None:
    limits = np.iinfo(kind)
    spread = float(np.ptp(voxels))
    if limits.min <= voxels.min() and voxels.max() <= limits.max and spread > 100:
        voxels = voxels.round().astype(kind)  # Hounsfield units stay as they are
    elif kind == np.uint8:
        voxels = np.minimum(voxels, np.percentile(voxels, _TOP_PERCENTILE) or voxels.max())
    nib.save(nib.Nifti1Image(voxels, grid.affine, dtype=kind), file)
