"""A batch of slices, real or simulated."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import torch
from torch import Tensor

from scansift.judge.encoder import centre

TISSUE_TARGETS = 18
NO_CLASS = -1


@dataclass(frozen=True)
class Batch:
    """Slices on one device.

    Attributes:
        images: Shape (n, 2, size, size): brightness in 0..1, and the series' change in -1..1.
        context: Shape (n, 3), as `prep.prepare.CONTEXT` names it.
        targets: Each slice's class, as an index, or NO_CLASS if only the tissue loss uses it.
        tissues: Shape (n, TISSUE_TARGETS): how tissues look, or NaN where that is not known.
    """

    images: Tensor
    context: Tensor
    targets: Tensor
    tissues: Tensor

    @classmethod
    def of_prepared(cls, images: Tensor, context: Tensor, targets: Tensor) -> Self:
        """Make a batch of 8-bit slices as `prep` gives them."""
        scaled = torch.stack([images[:, 0] / 255, (images[:, 1] - 128.0) / 127], dim=1)
        unknown = torch.full((len(images), TISSUE_TARGETS), torch.nan, device=images.device)
        return cls(scaled, context, targets, unknown)

    def prepared(self) -> Tensor:
        """Return the images in 8 bits, as `prep` makes them."""
        grey, change = self.images.unbind(dim=1)
        levels = torch.stack([grey * 255, 128 + 127 * change], dim=1)
        return levels.round().clamp(0, 255).to(torch.uint8)

    def network_input(self) -> Tensor:
        """Return the images as the encoder will be given them in use."""
        centred: Tensor = centre(self.prepared().float())
        return centred

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        """Concatenate several batches."""
        return cls(*(torch.cat([getattr(b, each.name) for b in batches]) for each in fields(cls)))

    def __getitem__(self, chosen: Tensor) -> Self:
        return type(self)(*(getattr(self, each.name)[chosen] for each in fields(self)))
