"""Draw the slice that shows a fault, and mark the fault in it."""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from scansift.prep.intensity import Window, coarsen
from scansift.prep.prepare import jpeg
from scansift.records import Floats, Plane, Volume
from scansift.screening.grids import resized
from scansift.screening.images import sized_view
from scansift.screening.measurement import Box, Place

MARK_COLOUR, MARK_PX = (255, 160, 0), 2
SLICES_AT_ONCE = 16


class Shot(NamedTuple):
    """What a picture shows.

    Attributes:
        plane: The one in which the place's slice is counted.
        edge_on: Whether to cut across the slices, so that the slice shows beside its neighbours.
    """

    plane: Plane | None
    place: Place
    edge_on: bool = False


def draw(volume: Volume, shot: Shot, size_px: int) -> bytes:
    """Return a JPEG of the whole field of view, since a crop would hide what is off its centre."""
    view, (index, box, number, _) = sized_view(volume, shot.plane), shot.place
    total, _, columns = view.shape
    depth_mm, height_mm, width_mm = np.multiply(view.shape, view.spacing_mm)
    # By other slices too, so that a dark one looks dark.
    window = Window.of(coarsen(view.read(sorted({index, total // 3, total // 2, 2 * total // 3}))))
    if number is not None and not window.hounsfield:
        window = Window.of(coarsen(view.read(sorted({index, total // 2}), number)))
    if not shot.edge_on or total < 3:
        pixels = view.read([index], number or 0)[0]
        return _marked(window.scale(pixels), height_mm, width_mm, box, size_px)
    batches = (range(total)[n : n + SLICES_AT_ONCE] for n in range(0, total, SLICES_AT_ONCE))
    lines = np.vstack([view.read(each, number or 0)[:, :, columns * 2 // 5] for each in batches])
    low, high = 1 - (index + 1.5) / total, 1 - (index - 0.5) / total
    if shot.plane in ("axial", None):
        return _marked(window.scale(lines[::-1]), depth_mm, height_mm, (0, low, 1, high), size_px)
    return _marked(window.scale(lines[::-1].T), height_mm, depth_mm, (low, 0, high, 1), size_px)


def _marked(
    pixels: Floats, height_mm: float, width_mm: float, box: Box | None, size_px: int
) -> bytes:
    per_mm = size_px / max(height_mm, width_mm)
    rows, columns = (max(round(side * per_mm), 1) for side in (height_mm, width_mm))
    grey = (resized(pixels[None].clip(0, 1), rows, columns)[0] * 255).astype(np.uint8)
    if box is None:
        return jpeg(grey)
    picture = Image.fromarray(grey).convert("RGB")
    corners = np.clip(box, 0, 1) * ([columns - 1, rows - 1] * 2)
    ImageDraw.Draw(picture).rectangle(corners.tolist(), outline=MARK_COLOUR, width=MARK_PX)
    return jpeg(np.asarray(picture))
