"""The Siamese network of Belton, Lawlor and Curran 2021. It needs the `train` extra."""

import warnings
from collections.abc import Sequence

import numpy as np
import timm
import torch
import torchvision
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from scansift.errors import ScansiftError
from scansift.papers.detector import Detector, Slices

STAND_IN = "resnet18.a1_in1k"
"""Takes AlexNet's place where its weights cannot be downloaded."""

SLICES_AT_ONCE = 16


class SiameseBranch(nn.Module):
    """Maps a scan to one vector. Both halves of the Siamese pair are this one network."""

    def __init__(self, backbone: nn.Module, mean: float, deviation: float) -> None:
        super().__init__()
        self.backbone, self.mean, self.deviation = backbone, mean, deviation

    def forward(self, scan: Slices) -> Tensor:
        """Pool each slice's maps by their mean, and the slices by their maximum."""
        grey = (torch.tensor(scan, dtype=torch.float32) - self.mean) / self.deviation
        *earlier, last = torch.split(grey, SLICES_AT_ONCE)
        # The maps of every slice of a 3D scan would not fit in memory, so they are made again.
        pooled = [checkpoint(self._pooled, each, use_reentrant=False) for each in earlier]
        return torch.cat([*pooled, self._pooled(last)]).amax(dim=0).sigmoid()

    def _pooled(self, grey: Tensor) -> Tensor:
        maps: Tensor = self.backbone(grey[:, None].expand(-1, 3, -1, -1))
        return maps.mean(dim=(2, 3))


def contrastive_loss(first: Tensor, second: Tensor) -> Tensor:
    """Return half the squared distance. References are always alike, so no margin acts."""
    return (first - second).square().sum() / 2


def fit_siamese(
    references: Sequence[Slices],
    *,
    backbone: str,
    pretrained: bool,
    epochs: int,
    learning_rate: float,
    weight_decay: float,
    seed: int,
) -> Detector:
    """Train on pairs of references. In each epoch every reference meets one random other.

    A scan's score is its mean Euclidean distance to the references. The threshold is the largest
    distance between two of them.
    """
    torch.manual_seed(seed)
    pixels = np.concatenate(references)
    branch = SiameseBranch(
        _network(backbone, pretrained), float(pixels.mean()), max(float(pixels.std()), 1)
    )
    # AlexNet has no batch norm. Another backbone's stays frozen, as a batch is a single scan.
    branch.eval()
    rng, count = np.random.default_rng(seed), len(references)
    optimizer = torch.optim.Adam(
        branch.parameters(), learning_rate, weight_decay=weight_decay, fused=True
    )
    for _ in range(epochs):
        for index in rng.permutation(count):
            other = (index + rng.integers(1, count)) % count
            optimizer.zero_grad()
            loss = contrastive_loss(branch(references[index]), branch(references[other]))
            torch.autograd.backward(loss)
            optimizer.step()
    branch.requires_grad_(False)
    vectors = torch.stack([branch(each) for each in references])
    return Detector(
        score=lambda scan: float((vectors - branch(scan)).norm(dim=1).mean()),
        threshold=float(torch.pdist(vectors).max()),
    )


def _network(name: str, pretrained: bool) -> nn.Module:
    """Return a network's convolutional part. Its weights are downloaded on first use."""
    network: nn.Module
    try:
        if name == "alexnet":
            weights = "IMAGENET1K_V1" if pretrained else None
            network = torchvision.models.alexnet(weights=weights).features
        else:
            network = timm.create_model(name, pretrained, num_classes=0, global_pool="")
    except (OSError, RuntimeError) as error:
        if name != "alexnet":
            raise ScansiftError(
                f"Cannot load the ImageNet network {name}: {error}. This recipe downloads "
                "its weights once; the default recipe needs no download."
            ) from error
        warnings.warn(f"AlexNet's weights cannot be had, so {STAND_IN} is used.", stacklevel=2)
        return _network(STAND_IN, pretrained)
    return network
