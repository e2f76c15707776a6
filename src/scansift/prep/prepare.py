"""Turn a volume into an encoder's input, in the same way in training and in use."""

import hashlib
import io
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from scansift.prep.impulses import without_impulses
from scansift.prep.intensity import Window, coarsen
from scansift.prep.orient import View, acquired_plane, sharpest_plane, slice_plane, voxel_mm
from scansift.prep.series import change, comparison_volume, has_bolus
from scansift.prep.slices import CropBox, choose_slices, has_anatomy
from scansift.prep.unfit import Unfit, why_unfit
from scansift.recipe import Slicing
from scansift.records import Embedding, Floats, Plane, Volume

NO_CHANGE = 128
CONTEXT = ("coarseness", "series", "hounsfield")
# Finer pixels all count as this, since training scans are often shrunk and users' are not.
FINE_PIXEL_MM = 1.6
THUMBNAILS, THUMBNAIL_PX = 6, 176


@dataclass(frozen=True)
class Prepared:
    """A scan's chosen slices.

    Attributes:
        images: Shape (slices, 2, size, size): the first volume, and its change in another.
        context: One value for each name in `CONTEXT`.
        voxels: The slices as they were read, upright.
        unfit: Why the image can be no scan of a brain, if its values show that.
    """

    images: NDArray[np.uint8]
    context: Floats
    voxels: Floats
    unfit: Unfit | None
    window: Window
    box: CropBox

    def thumbnails(self) -> tuple[bytes, ...]:
        """Return a few of the slices as JPEG files."""
        chosen = np.linspace(0, len(self.voxels) - 1, min(THUMBNAILS, len(self.voxels))).round()
        squares = self.box.resample(
            self.voxels[chosen.astype(int)], THUMBNAIL_PX, self.window.background
        )
        return tuple(map(jpeg, _levels(self.window.legible(coarsen(self.voxels)).scale(squares))))


def _levels(scaled: Floats) -> NDArray[np.uint8]:
    return np.asarray(scaled.clip(0, 1) * 255 + 0.5, np.uint8)


def jpeg(pixels: NDArray[np.uint8]) -> bytes:
    """Encode one grey picture as a JPEG file."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=75, optimize=True)
    return file.getvalue()


def coarseness(pixel_mm: Any) -> Any:
    """Map a pixel size, or a tensor of them, from fine (0) towards coarse (1)."""
    share = 1 - FINE_PIXEL_MM / pixel_mm
    return (share + abs(share)) / 2


def prepare(volume: Volume, settings: Slicing, plane: Plane | None = None) -> Prepared:
    """Choose, orient, crop and normalise slices, in the recipe's plane unless one is given."""
    plane = plane or (acquired_plane if settings.plane == "acquired" else sharpest_plane)(volume)
    view = View.of(volume, plane)
    indices = choose_slices(view, settings.count, settings.spread, axial=plane == "axial")
    voxels = np.ascontiguousarray(view.read(indices))
    slices = without_impulses(voxels)
    coarse = coarsen(slices)
    window = Window.of(coarse)
    kept = has_anatomy(coarse, window)
    box = CropBox.around(slices, window, view.spacing_mm[1:])

    def cropped(pixels: Floats) -> Floats:
        return window.scale(box.resample(pixels[kept], settings.size_px, window.background))

    first = cropped(slices)
    images = np.full((len(first), 2, *first.shape[1:]), NO_CHANGE, np.uint8)
    images[:, 0] = _levels(first)
    is_series = settings.series and volume.volumes > 1
    if is_series:
        middle = int(np.median(np.array(indices)[kept]))
        later = cropped(without_impulses(view.read(indices, comparison_volume(view, middle))))
        images[:, 1] = NO_CHANGE + 0.5 + 127 * change(first, later)
    context = [coarseness(min(view.spacing_mm[1:])), is_series, window.hounsfield]
    return Prepared(
        images=images,
        context=np.array(context, np.float32) * settings.context,
        voxels=voxels,
        unfit=why_unfit(voxels),
        window=window,
        box=box,
    )


def from_thumbnails(earlier: Embedding, settings: Slicing) -> tuple[NDArray[np.uint8], Floats]:
    """Return images and context like those of `prepare`, for a scan that only has its thumbnails.

    They show no later volume and no units, so a series passes for its first volume.
    """
    size = settings.size_px, settings.size_px
    grey = np.array([Image.open(io.BytesIO(each)).resize(size) for each in earlier.thumbnails])
    context = [coarseness(min(earlier.voxel_mm or (1,))), 0, 0]
    images = np.stack([grey, np.full_like(grey, NO_CHANGE)], axis=1)
    return images, np.array(context, np.float32) * settings.context


def blank_embedding(volume: Volume, prepared: Prepared) -> Embedding:
    """Return all of a scan's embedding that needs no network."""
    spacing = voxel_mm(volume)
    affine = None if volume.affine is None else tuple(volume.affine[:3].round(4).ravel().tolist())
    return Embedding(
        vectors=np.empty((0, 0), np.float32),
        shape=volume.shape,
        voxel_mm=spacing and (round(spacing[0], 4), round(spacing[1], 4), round(spacing[2], 4)),
        plane=acquired_plane(volume),
        slice_plane=slice_plane(volume),
        affine=affine,
        assumed=volume.assumed,
        volumes=volume.volumes,
        fingerprint=hashlib.sha256(prepared.voxels.data).hexdigest()[:32],
        unfit=prepared.unfit.reason if prepared.unfit else None,
        is_mask=bool(prepared.unfit and prepared.unfit.is_mask),
        colour=volume.colour,
        is_excerpt=volume.is_excerpt,
        doubts=volume.doubts,
        notes=volume.notes,
        bolus=has_bolus(View.of(volume, acquired_plane(volume))),
    )
