"""All that screening keeps of a scan's pixels. It is computed on a worker, and stored."""

from dataclasses import dataclass, field

import numpy as np

from scansift.judge.model import Model
from scansift.prep.orient import View, acquired_plane
from scansift.prep.prepare import jpeg
from scansift.records import Embedding, Floats, Plane, Volume
from scansift.screening.defect import Defect
from scansift.screening.excerpt import Excerpt, resized
from scansift.screening.lone import lone_defects
from scansift.screening.measures import MEASURES, blank_slice
from scansift.screening.motion import motion_odds
from scansift.screening.recipe import ScreenRecipe
from scansift.screening.series import series_defects

VERSION = 1
"""Raise this when any trait or defect changes, so that results folders take them again."""

SLICES = 5
GRID = 3
SKETCH_PX = 10
LEVELS = 15
TREMOR_PX = 3
PICTURE_PX = 224


@dataclass(frozen=True)
class Pictures:
    """What may be shown of a bad scan, as JPEG files.

    Attributes:
        slices: Of the first volume, by their index.
        in_series: Of the plainest fault that lies in one volume.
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
        contrast: The recognition network's embedding, which ignores site and scanner.
        levels: Quantiles of the anatomy's brightness.
        motion: The log odds that it moved, if the encoder has a gauge for that.
        indices: The slice behind each row of `texture`.
        blank: A blank slice beside full ones, if there is one.
        defects: What would be wrong with it alone, if it is of a class that they apply to.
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


def examine(
    volume: Volume,
    embedding: Embedding,
    model: Model,
    recipe: ScreenRecipe,
    *,
    pictures: bool = False,
) -> QcFeatures:
    """Read a scan's first volume closely, and the others in outline."""
    excerpt = Excerpt.of(volume, recipe.slices or SLICES, recipe.size_px)
    stages = model.encoder.stages(excerpt.framed)
    texture, middle = texture_of(stages), len(excerpt.framed) // 2
    shaken = texture_of(model.encoder.stages(_shaken(excerpt.framed[middle], excerpt.zoom)))
    inside = np.sort(excerpt.overview[excerpt.anatomy > 0])  # Quantiles are far quicker so.
    measures = np.array([measure.of(excerpt) for measure in MEASURES], np.float32)
    motion = motion_odds(texture, model.encoder_digest, recipe.size_px)
    blank = blank_slice(excerpt)
    series = View.of(volume, acquired_plane(volume))
    in_series = series_defects(series)
    return QcFeatures(
        plane=excerpt.plane,
        measures=measures,
        texture=texture,
        motion_direction=shaken.mean(axis=0) - texture[middle],
        layout=resized(stages[len(stages) // 2].mean(axis=0), GRID, GRID),
        sketch=_sketch(excerpt),
        contrast=embedding.vectors.mean(axis=0),
        levels=np.quantile(inside if inside.size else [0], np.linspace(0.05, 0.95, LEVELS)),
        motion=motion,
        indices=excerpt.indices,
        blank=blank,
        defects=(*in_series, *lone_defects(excerpt, measures, motion)),
        pictures=_pictures(excerpt, blank, series, in_series) if pictures else Pictures(),
    )


def texture_of(stages: list[Floats]) -> Floats:
    """Average each channel of the encoder's maps over each slice."""
    return np.hstack([maps.mean(axis=(2, 3)) for maps in stages])


def _shaken(square: Floats, zoom: float) -> Floats:
    """Imitate motion along rows, and along columns, by shifting runs of k-space's outer lines."""
    cycles = np.fft.fftfreq(len(square)) * max(zoom, 1)  # Per pixel, or per voxel if coarser.
    moved = (np.abs(cycles) > 0.05) & (np.sin(200 * (cycles + 0.6) ** 2) > 0)
    phases = np.exp(-2j * np.pi * cycles * TREMOR_PX * moved)
    across, down = (np.abs(np.fft.ifft(np.fft.fft(each) * phases)) for each in (square, square.T))
    return np.stack([across, down.T])


def _sketch(excerpt: Excerpt) -> Floats:
    box = []
    for areas in excerpt.areas:
        filled = np.flatnonzero(areas >= 0.1 * areas.max())
        box.append(slice(filled[0], filled[-1] + 1))
    slices = resized(excerpt.overview[tuple(box)].copy(), SKETCH_PX, SKETCH_PX)
    cube = resized(slices.swapaxes(0, 1), SKETCH_PX, SKETCH_PX).swapaxes(0, 1)
    cube -= cube.mean()
    cube /= np.linalg.norm(cube) + 1e-6
    return cube


def _pictures(excerpt: Excerpt, blank: int | None, series: View, faults: list[Defect]) -> Pictures:
    shown = dict(zip(excerpt.indices, excerpt.slices, strict=True))
    if blank is not None:
        shown[blank] = excerpt.overview[blank]
    jpegs = {index: _picture(pixels, *excerpt.extent_mm[1:]) for index, pixels in shown.items()}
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
