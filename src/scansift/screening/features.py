"""Compute, on a worker, all that screening keeps of a scan's pixels."""

from dataclasses import dataclass, field

import numpy as np

from scansift.prep.orient import View, acquired_plane
from scansift.prep.prepare import jpeg
from scansift.records import Floats, Plane, Volume
from scansift.screening.defect import Defect
from scansift.screening.encoder import QcEncoder
from scansift.screening.images import QcImages, resized
from scansift.screening.measures import MEASURES, blank_slice
from scansift.screening.motion import motion_log_odds
from scansift.screening.recipe import ScreenRecipe
from scansift.screening.reference_free import volume_defects
from scansift.screening.series import series_defects

VERSION = 1
"""Raise this when any feature or defect changes, so that results folders compute them again."""

SLICES = 5
GRID = 3
SKETCH_PX = 10
LEVELS = 15
MOTION_PX = 3
PICTURE_PX = 224
_MEASURE_INDEX = {name: index for index, name in enumerate(MEASURES)}


@dataclass(frozen=True)
class Pictures:
    """The pictures that may be shown of a flagged scan, as JPEG files.

    Attributes:
        slices: Of the first volume, by their index.
        in_series: Of the most obvious defect that lies in one volume of a series.
    """

    slices: dict[int, bytes] = field(default_factory=dict)
    in_series: bytes | None = None


@dataclass(frozen=True)
class QcFeatures:
    """The numbers by which scans are compared.

    A profile keeps the arrays, so what they mean cannot change without a migration.

    Attributes:
        measures: One for each of `MEASURES`.
        texture: Every stage's channels, averaged over each slice: (slices, channels).
        motion_direction: How the middle slice's texture would change if the person had moved.
        layout: The middle stage, averaged over the slices: (channels, GRID, GRID).
        sketch: The anatomy as a tiny cube, of zero mean and unit length.
        contrast: The encoder's embedding, which ignores site and scanner.
        levels: Quantiles of the anatomy's brightness.
        motion: The log odds that it moved, if the encoder has a gauge for that.
        indices: The slice behind each row of `texture`.
        blank: A blank slice beside full ones, if there is one.
        defects: Its reference-free faults, whether or not they apply to its class.
    """

    plane: Plane | None
    measures: Floats
    texture: Floats
    motion_direction: Floats
    layout: Floats
    sketch: Floats
    contrast: Floats
    levels: Floats
    motion: float | None = None
    indices: tuple[int, ...] = ()
    blank: int | None = None
    defects: tuple[Defect, ...] = ()
    pictures: Pictures = field(default_factory=Pictures)

    def measure(self, name: str) -> np.float32:
        """Return the value of one of `MEASURES`."""
        value: np.float32 = self.measures[_MEASURE_INDEX[name]]
        return value


def compute_features(
    volume: Volume, encoder: QcEncoder, recipe: ScreenRecipe, *, pictures: bool = False
) -> QcFeatures:
    """Compute a scan's features from its first volume, and look for defects in all volumes."""
    images = QcImages.of(volume, recipe.slices or SLICES, recipe.size_px)
    stages = encoder.stages(images.cropped)
    texture, middle = texture_of(stages), len(images.cropped) // 2
    moved = texture_of(encoder.stages(_with_motion(images.cropped[middle], images.zoom)))
    inside = np.sort(images.overview[images.anatomy > 0])  # Quantiles are far quicker so.
    measures = {name: np.float32(each.compute(images)) for name, each in MEASURES.items()}
    motion = motion_log_odds(texture, encoder.digest, recipe.size_px)
    blank = blank_slice(images)
    series = View.of(volume, acquired_plane(volume))
    in_series = series_defects(series)
    return QcFeatures(
        plane=images.plane,
        measures=np.array(list(measures.values())),
        texture=texture,
        motion_direction=moved.mean(axis=0) - texture[middle],
        layout=resized(stages[len(stages) // 2].mean(axis=0), GRID, GRID),
        sketch=_sketch(images),
        contrast=encoder.contrast(volume),
        levels=np.quantile(inside if inside.size else [0], np.linspace(0.05, 0.95, LEVELS)),
        motion=motion,
        indices=images.indices,
        blank=blank,
        defects=(*in_series, *volume_defects(images, measures, motion)),
        pictures=_pictures(images, blank, series, in_series) if pictures else Pictures(),
    )


def texture_of(stages: list[Floats]) -> Floats:
    """Average each channel of the encoder's maps over each slice."""
    return np.hstack([maps.mean(axis=(2, 3)) for maps in stages])


def _with_motion(square: Floats, zoom: float) -> Floats:
    """Imitate motion along rows, and along columns, by shifting runs of k-space's outer lines."""
    cycles = np.fft.fftfreq(len(square)) * max(zoom, 1)  # Per pixel, or per voxel if coarser.
    moved = (np.abs(cycles) > 0.05) & (np.sin(200 * (cycles + 0.6) ** 2) > 0)
    phases = np.exp(-2j * np.pi * cycles * MOTION_PX * moved)
    across, down = (np.abs(np.fft.ifft(np.fft.fft(each) * phases)) for each in (square, square.T))
    return np.stack([across, down.T])


def _sketch(images: QcImages) -> Floats:
    """Shrink the anatomy's bounding box to a tiny cube of zero mean and unit length."""
    box = []
    for areas in images.areas:
        filled = np.flatnonzero(areas >= 0.1 * areas.max())
        box.append(slice(filled[0], filled[-1] + 1))
    slices = resized(images.overview[tuple(box)].copy(), SKETCH_PX, SKETCH_PX)
    cube = resized(slices.swapaxes(0, 1), SKETCH_PX, SKETCH_PX).swapaxes(0, 1)
    cube -= cube.mean()
    cube /= np.linalg.norm(cube) + 1e-6
    return cube


def _pictures(images: QcImages, blank: int | None, series: View, faults: list[Defect]) -> Pictures:
    shown = dict(zip(images.indices, images.slices, strict=True))
    if blank is not None:
        shown[blank] = images.overview[blank]
    jpegs = {index: _picture(pixels, *images.extent_mm[1:]) for index, pixels in shown.items()}
    return Pictures(jpegs, _series_picture(series, faults[0]) if faults else None)


def _series_picture(view: View, defect: Defect) -> bytes:
    """Window the faulty slice together with another volume's, so that a dark one looks dark."""
    index, number = [defect.slice or 0], defect.volume or 0
    faulty, other = (view.read(index, each)[0] for each in (number, 0 if number else 1))
    black, white = min(faulty.min(), other.min()), np.quantile([faulty, other], 0.995)
    extent_mm = np.multiply(view.shape, view.spacing_mm)
    return _picture((faulty - black) / (white - black + 1e-6), *extent_mm[1:])


def _picture(pixels: Floats, height_mm: float, width_mm: float) -> bytes:
    """Show the whole field of view, since a crop would hide anatomy that is off its centre."""
    per_mm = PICTURE_PX / max(height_mm, width_mm)
    sides = (max(round(side * per_mm), 1) for side in (height_mm, width_mm))
    return jpeg((resized(pixels[None], *sides)[0].clip(0, 1) * 255).astype(np.uint8))
