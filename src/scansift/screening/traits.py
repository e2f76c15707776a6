"""All that screening keeps of a scan. It is computed on a worker, and cached."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scansift.judge.model import Model
from scansift.judge.pixels import embed
from scansift.prep.prepare import jpeg
from scansift.records import Embedding, Floats, Plane, Volume
from scansift.screening.glance import Glance, resized
from scansift.screening.measures import MEASURES, blank_slice
from scansift.screening.recipe import ScreenRecipe

Identity = tuple[Plane | None, bytes, bytes]

SLICES = 5
GRID = 3
SKETCH_PX = 10
LEVELS = 15
TREMOR_PX = 3
PICTURE_PX = 224


@dataclass(frozen=True)
class Traits:
    """The numbers by which scans are compared.

    Attributes:
        measures: One for each of `MEASURES`.
        texture: Every stage's channels, averaged over each slice: (slices, channels).
        tremor: How the middle slice's texture would change if the person had moved.
        layout: The middle stage, averaged over the slices: (channels, GRID, GRID).
        sketch: The anatomy as a tiny cube, of zero mean and unit length.
        contrast: The recognition network's embedding, which ignores site and scanner.
        levels: Quantiles of the anatomy's brightness.
    """

    plane: Plane | None
    measures: Floats
    texture: Floats
    tremor: Floats
    layout: Floats
    sketch: Floats
    contrast: Floats
    levels: Floats

    @cached_property
    def identity(self) -> Identity:
        """Is equal for copies of one scan."""
        return self.plane, self.measures.tobytes(), self.sketch.tobytes()


@dataclass(frozen=True)
class Seen:
    """A scan's traits, and what its row shows.

    Attributes:
        indices: The slice behind each row of `traits.texture`.
        blank: A blank slice beside full ones, if there is one.
        pictures: Those slices as JPEG files, by their index, if they were asked for.
    """

    embedding: Embedding
    traits: Traits
    indices: tuple[int, ...]
    blank: int | None
    pictures: dict[int, bytes]


def look(volume: Volume, model: Model, recipe: ScreenRecipe, *, pictures: bool = False) -> Seen:
    """Read and describe a scan."""
    embedding = embed(volume, model, thumbnails=pictures)
    glance = Glance.of(volume, recipe.slices or SLICES, recipe.size_px)
    stages = model.encoder.stages(glance.framed)
    texture, middle = _texture(stages), len(glance.framed) // 2
    shaken = _texture(model.encoder.stages(_shaken(glance.framed[middle], glance.zoom)))
    inside = glance.overview[glance.anatomy > 0]
    traits = Traits(
        plane=glance.plane,
        measures=np.array([measure.of(glance) for measure in MEASURES], np.float32),
        texture=texture,
        tremor=shaken.mean(axis=0) - texture[middle],
        layout=resized(stages[len(stages) // 2].mean(axis=0), GRID, GRID),
        sketch=_sketch(glance),
        contrast=embedding.vectors.mean(axis=0),
        levels=np.quantile(inside if inside.size else [0], np.linspace(0.05, 0.95, LEVELS)),
    )
    blank = blank_slice(glance)
    shown = dict(zip(glance.indices, glance.slices, strict=True))
    if blank is not None:
        shown[blank] = glance.overview[blank]
    jpegs = {index: _picture(pixels, glance.aspect) for index, pixels in shown.items() if pictures}
    return Seen(embedding, traits, glance.indices, blank, jpegs)


def _texture(stages: list[Floats]) -> Floats:
    return np.hstack([maps.mean(axis=(2, 3)) for maps in stages])


def _shaken(square: Floats, zoom: float) -> Floats:
    """Imitate motion along rows, and along columns, by shifting runs of k-space's outer lines."""
    cycles = np.fft.fftfreq(len(square)) * max(zoom, 1)  # Per pixel, or per voxel if coarser.
    moved = (np.abs(cycles) > 0.05) & (np.sin(200 * (cycles + 0.6) ** 2) > 0)
    phases = np.exp(-2j * np.pi * cycles * TREMOR_PX * moved)
    across, down = (np.abs(np.fft.ifft(np.fft.fft(each) * phases)) for each in (square, square.T))
    return np.stack([across, down.T])


def _picture(pixels: Floats, aspect: float) -> bytes:
    """Show the whole field of view, since a crop would hide anatomy that is off its centre."""
    sides = (max(round(PICTURE_PX * min(share, 1)), 1) for share in (1 / aspect, aspect))
    return jpeg((resized(pixels[None], *sides)[0].clip(0, 1) * 255).astype(np.uint8))


def _sketch(glance: Glance) -> Floats:
    box = []
    for axis in range(3):
        areas = np.moveaxis(glance.anatomy, axis, 0).sum(axis=(1, 2))
        filled = np.flatnonzero(areas >= 0.1 * areas.max())
        box.append(slice(filled[0], filled[-1] + 1))
    slices = resized(glance.overview[tuple(box)], SKETCH_PX, SKETCH_PX)
    cube = resized(slices.swapaxes(0, 1), SKETCH_PX, SKETCH_PX).swapaxes(0, 1)
    cube -= cube.mean()
    cube /= np.linalg.norm(cube) + 1e-6
    return cube
