"""Prepare a scan's slices for training. Workers run this, so it needs no torch."""

from dataclasses import dataclass

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from scansift.prep.orient import View
from scansift.prep.prepare import blank_embedding, prepare
from scansift.recipe import Slicing
from scansift.records import PLANES, Embedding, Floats, Plane, Volume

# A plane is worth reformatting into only if the stack gives it this many rows.
MIN_ROWS = 24


@dataclass(frozen=True)
class Sample:
    """One scan's prepared slices.

    Attributes:
        training, training_context: Shaped (slices, 2, size, size) and (slices, 3).
        in_use, context: What the model will see of this scan, as in `Prepared`.
        blank: Its embedding, but for what the network adds.
    """

    training: NDArray[np.uint8]
    training_context: Floats
    in_use: NDArray[np.uint8]
    context: Floats
    blank: Embedding


def sample(volume: Volume, settings: Slicing) -> Sample:
    """Prepare a scan for training, and as it would be in use."""
    planes: list[Plane | None] = []
    if settings.training_planes == "all" and volume.affine is not None:
        planes = [each for each in PLANES if min(View.of(volume, each).shape[1:]) >= MIN_ROWS]
    many = structs.replace(settings, count=settings.training_count)
    views = [prepare(volume, many, plane) for plane in planes or [None]]
    in_use = prepare(volume, settings)
    return Sample(
        training=np.concatenate([view.images for view in views]),
        training_context=np.array([view.context for view in views for _ in view.images]),
        in_use=in_use.images,
        context=in_use.context,
        blank=blank_embedding(volume, in_use),
    )
