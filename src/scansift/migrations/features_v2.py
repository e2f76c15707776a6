"""Describe a scan as releases up to 0.2.0 did, so that their profiles can still judge it.

A profile does not hold its references' voxels, so nothing here may change what it computes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from scansift.judge.encoder import Encoder
from scansift.pickling import PickledAsFields
from scansift.prep.intensity import Window, coarsen
from scansift.prep.orient import View
from scansift.prep.prepare import CONTEXT, NO_CHANGE
from scansift.prep.slices import CropBox
from scansift.recipe import Slicing
from scansift.records import Floats, Volume
from scansift.screening.features import SLICES, QcFeatures
from scansift.screening.grids import resized
from scansift.screening.images import sample_plane
from scansift.screening.measurement import Measurement

NETWORK = Path(__file__).parents[1] / "weights" / "screening.onnx"
DIGEST = "78de78472689073efebf2baa0fe684e4"
"""The name of that network in a profile."""

_FACES = [f"{end}_{line}" for line in ("slice", "row", "column") for end in ("first", "last")]
MEASURES = (
    *(f"v2_{name}_{face}" for name in ("off_centre", "cut_off") for face in _FACES),
    *("v2_air_noise", "v2_tissue_noise", "v2_ghosting", "v2_blur"),
)
"""The last of a profile's `measures`, in their order. Today's checks replace the others."""

_TINY = 1e-6


@cache
def shipped_network() -> Encoder:
    """Load the network of those releases."""
    return Encoder(NETWORK.read_bytes())


@dataclass(frozen=True)
class FormerFeatures(PickledAsFields):
    """The settings that a profile's references were described with.

    Attributes:
        network: None for the one that those releases shipped.
    """

    size_px: int
    slices: int | None
    network: Encoder | None = None
    slicing: Slicing | None = None

    @cached_property
    def digest(self) -> str:
        """The hash by which profiles name the network."""
        return self.network.digest(self.slicing) if self.network and self.slicing else DIGEST

    def added(self, features: QcFeatures, volume: Volume) -> QcFeatures:
        """Return today's features of a scan, with the former ones beside them."""
        view = View.of(volume, plane := sample_plane(volume))
        size = np.minimum(view.shape[1:], 64)
        batches = np.array_split(np.arange(view.shape[0]), -(-view.shape[0] // 16))
        overview = np.concatenate([resized(view.read(each.tolist()), *size) for each in batches])
        whole = Window.of(overview)
        anatomy = whole.foreground(overview)
        read = np.ascontiguousarray(view.read(self._indices(view, anatomy, plane == "axial")))
        window = Window.of(coarsen(read))
        slices = resized(window.scale(read).clip(-0.5, 2), *np.maximum(view.shape[1:], 16))
        box = CropBox.around(read, window, view.spacing_mm[1:])
        texture = self._texture(window.scale(box.resample(read, self.size_px, window.background)))
        inside = whole.scale(overview[anatomy]).clip(0, 1)
        levels = np.quantile(inside if inside.size else [0], np.linspace(0.05, 0.95, 15))
        values = map(Measurement, map(float, [*_position(anatomy), *_artefacts(slices)]))
        return replace(
            features,
            measures=features.measures | dict(zip(MEASURES, values, strict=True)),
            vectors=features.vectors | {"texture": texture, "levels": levels},
        )

    def _indices(self, view: View, anatomy: np.ndarray, is_axial: bool) -> list[int]:
        areas, count = anatomy.sum(axis=(1, 2), dtype="f4") + _TINY, self.slices or SLICES
        if is_axial:
            pixel_mm2 = np.prod(view.spacing_mm[1:]) * np.prod(view.shape[1:]) / anatomy[0].size
            depth = round(np.sqrt(areas.max() * pixel_mm2) / view.spacing_mm[0])
            areas[: max(np.flatnonzero(areas >= 0.1 * areas.max())[-1] - depth, 0)] = 0
        shares = 0.15 + 0.7 * (np.linspace(0, 1, count) if count > 1 else np.array([0.5]))
        indices: list[int] = np.searchsorted(areas.cumsum(), shares * areas.sum()).tolist()
        return indices

    def _texture(self, images: Floats) -> Floats:
        """Average each channel of the network's maps over each slice."""
        network = self.network or shipped_network()
        pixels = np.full((len(images), 2, *images.shape[1:]), NO_CHANGE, np.uint8)
        pixels[:, 0] = images.clip(0, 1) * 255 + 0.5
        stages = network.run(network.stage_names, pixels, np.zeros(len(CONTEXT)))
        return np.hstack([maps.mean(axis=(2, 3)) for maps in stages])


def _position(anatomy: np.ndarray) -> Iterator[float]:
    """Yield how far the anatomy lies towards each face, and then how much of it touches each."""
    profiles = [np.moveaxis(anatomy, axis, 0).sum(axis=(1, 2)) + _TINY for axis in range(3)]
    for areas in profiles:
        offset = (np.arange(len(areas)) + 0.5) @ areas / areas.sum() / len(areas) - 0.5
        yield from (-offset, offset)
    for areas in profiles:
        yield from areas[[0, -1]] / areas.max()


def _artefacts(slices: Floats) -> Iterator[float]:
    """Yield the logs of the noise everywhere and in tissue, of the ghosting and of the blur."""
    common = resized(slices, *np.minimum(slices.shape[1:], 224))
    residual = np.abs(np.diff(np.diff(common, 2, axis=1), 2, axis=2)) / 6
    rows, columns = (side // 8 for side in common.shape[1:])
    blocks, is_tissue = resized(residual, rows, columns), resized(common, rows, columns) > 0.2
    for chosen in (blocks, blocks[is_tissue] if is_tissue.any() else blocks):
        yield np.log(np.quantile(chosen, 0.3) + 0.007)

    power = np.abs(np.fft.fft2(slices - slices.mean(axis=(1, 2), keepdims=True))) ** 2
    log_power, peaks = np.log(power + _TINY * (power.mean() + _TINY)), []
    for lines in (log_power.mean(axis=(0, 2)), log_power.mean(axis=(0, 1))):
        ripple = lines - np.convolve(np.pad(lines, 4, mode="wrap"), np.ones(9) / 9, "valid")
        ripple[[-1, 0, 1]] = 0
        peaks.append(np.abs(np.fft.rfft(ripple))[len(ripple) // 12 :].max() / len(ripple))
    yield np.log(max(peaks) + 0.01)

    ratios = []
    for lines in (common, common.swapaxes(1, 2)):
        far, near = (np.square(lines[:, n:] - lines[:, :-n]).mean() + _TINY for n in (4, 1))
        ratios.append(min(far / near, 15.9))
    yield np.log(max(ratios) / (16 - max(ratios)))
