"""Take images from other libraries, none of which is imported here."""

import sys
from typing import Any

import numpy as np

from scansift.errors import ScanError
from scansift.io.arrays import Stored, array_volume, colour_volume
from scansift.io.formats.pictures import slices_volume
from scansift.io.geometry import LPS_TO_RAS
from scansift.records import Floats, Volume

# A library that made an image has been imported already.
_NIBABEL = ("nibabel.filebasedimages", "FileBasedImage")
_SIMPLEITK = ("SimpleITK", "Image")
_TORCHIO = ("torchio", "Image")
_MONAI = ("monai.data", "MetaTensor")
_TORCH = ("torch", "Tensor")
_NUMPY = ("numpy", "ndarray")


def is_image(thing: object) -> bool:
    """Tell an image in memory from a path, a list or anything else."""
    return any(_is(thing, kind) for kind in (_NIBABEL, _SIMPLEITK, _TORCHIO, _TORCH, _NUMPY))


def from_memory(image: Any) -> Volume:
    """Open an image in memory. A bare array is (slices, rows, columns), and has no geometry."""
    if _is(image, _NIBABEL):
        from scansift.io.formats.via_nibabel import from_nibabel

        return from_nibabel(image)
    if _is(image, _SIMPLEITK):
        return _from_simpleitk(image)
    if _is(image, _TORCHIO):
        return _from_channels(_array(image.data), np.asarray(image.affine))
    if _is(image, _MONAI):
        return _from_monai(image)
    if is_image(image):
        return slices_volume(_array(image))
    raise ScanError(f"A {type(image).__name__} is not an image of voxels.")


def _is(thing: object, kind: tuple[str, str]) -> bool:
    return isinstance(thing, getattr(sys.modules.get(kind[0]), kind[1], ()))


def _array(data: Any) -> Stored:
    if not _is(data, _TORCH):
        return np.asarray(data)
    tensor = data.detach().cpu()
    half = tensor.is_floating_point() and tensor.element_size() < 4  # NumPy has no bfloat16.
    return np.asarray((tensor.float() if half else tensor).numpy())


def _from_channels(data: Stored, affine: Floats | None) -> Volume:
    """Wrap an array of (channel, column, row, slice)."""
    return array_volume(lambda volume: data[volume], (*data.shape[1:], len(data)), affine)


def _from_simpleitk(image: Any) -> Volume:
    rank, channels = image.GetDimension(), image.GetNumberOfComponentsPerPixel()
    # A view would not keep its image alive.
    data = sys.modules[_SIMPLEITK[0]].GetArrayFromImage(image)
    voxels = data.reshape(-1, *(*image.GetSize(), 1)[2::-1], channels).T
    affine, used = np.diag([0.0, 0.0, 0.0, 1.0]), min(rank, 3)
    axes = np.reshape(image.GetDirection(), (rank, rank)) * image.GetSpacing()
    affine[:used, :used], affine[:used, 3] = axes[:used, :used], image.GetOrigin()[:used]
    if channels in (3, 4) and data.dtype == np.uint8:
        return colour_volume(np.moveaxis(voxels[..., 0], 0, -1), LPS_TO_RAS @ affine)
    series = np.moveaxis(voxels, -1, 0).reshape(-1, *voxels.shape[1:4])
    return _from_channels(series, LPS_TO_RAS @ affine)


def _from_monai(image: Any) -> Volume:
    """MONAI loads channels last, and its transforms put them first."""
    data, affine = _array(image.as_tensor()), _array(image.affine)
    if image.is_batch or affine.ndim != 2 or not 2 <= data.ndim <= 4:
        raise ScanError("This is a batch. Give a list of its images, as `decollate_batch` makes.")
    loaded = tuple(map(int, image.meta.get("spatial_shape", ())))
    rank = len(loaded) if len(loaded) == 2 else min(data.ndim, len(affine) - 1)
    if data.ndim == rank:
        data = data[None]
    elif data.shape[:rank] == loaded != data.shape[1:] and not image.applied_operations:
        data = np.moveaxis(data, -1, 0)
    placed, used = np.diag([0.0, 0.0, 0.0, 1.0]), min(len(affine) - 1, 3)
    placed[:used, :used], placed[:used, 3] = affine[:used, :used], affine[:used, -1]
    if image.meta.get("space") == "LPS":
        placed = LPS_TO_RAS @ placed
    # A tensor that was given no affine has the identity.
    unplaced = not loaded and np.array_equal(affine, np.eye(len(affine)))
    return _from_channels(data if rank == 3 else data[..., None], None if unplaced else placed)
