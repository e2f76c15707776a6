"""Screening's own network. It never changes, since profiles and the motion gauge depend on it."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from scansift.judge.encoder import Encoder
from scansift.prep.prepare import CONTEXT, NO_CHANGE, prepare
from scansift.recipe import Slicing
from scansift.records import Floats, Volume

SHIPPED = Path(__file__).parents[1] / "weights" / "screening.onnx"
SLICING = Slicing(
    size_px=128,
    count=7,
    plane="sharpest",
    spread=0.19,
    series=True,
    context=True,
    training_count=11,
    training_planes="one",
)


@dataclass(frozen=True)
class QcEncoder:
    """A network that gives its stages' maps, and the slices that it was trained to embed."""

    network: Encoder
    slicing: Slicing

    @staticmethod
    @cache
    def shipped() -> "QcEncoder":
        """Load the one that comes with scansift."""
        return QcEncoder(Encoder(SHIPPED.read_bytes()), SLICING)

    @cached_property
    def digest(self) -> str:
        """The hash by which profiles name it."""
        return self.network.digest(self.slicing)

    def contrast(self, volume: Volume) -> Floats:
        """Return a scan's mean embedding, which ignores site and scanner."""
        prepared = prepare(volume, self.slicing)
        mean: Floats = self.network.embed(prepared.images, prepared.context).mean(axis=0)
        return mean

    def stages(self, images: Floats) -> list[Floats]:
        """Return each stage's maps (n, channels, h, w) for pictures (n, rows, columns) in 0..1."""
        pixels = np.full((len(images), 2, *images.shape[1:]), NO_CHANGE, np.uint8)
        pixels[:, 0] = images.clip(0, 1) * 255 + 0.5
        return self.network.run(self.network.stage_names, pixels, np.zeros(len(CONTEXT)))
