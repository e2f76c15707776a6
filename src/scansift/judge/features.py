"""The wide description of a slice, on which labels are judged and new ones are taught."""

from dataclasses import dataclass

import numpy as np

from scansift.judge.encoder import Encoder, Generalist, Images
from scansift.records import Floats


@dataclass(frozen=True)
class Eyes:
    """The two networks that look at each slice. The papers' recipes have only the first."""

    encoder: Encoder
    generalist: Generalist | None = None

    def describe(self, images: Images, context: Floats) -> tuple[Floats, Floats]:
        """Return the encoder's vectors (n, dims), and the wide features (n, features)."""
        vectors, pooled = self.encoder.describe(images, context)
        general = [self.generalist.describe(images)] if self.generalist else []
        channels = np.hstack([pooled, *general])
        each_context = np.broadcast_to(context, (len(images), context.shape[-1]))
        # Channels have long tails, which the root draws in.
        rooted = np.sign(channels) * np.sqrt(np.abs(channels))
        return vectors, np.hstack([vectors, each_context, rooted], dtype=np.float32)
