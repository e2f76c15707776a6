"""The network as a torch module, for training and export."""

from typing import NamedTuple

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scansift.prep.prepare import CONTEXT
from scansift.recipe import Architecture
from scansift.train.batch import TISSUE_TARGETS

DROPOUT = 0.1
SPREAD_FLOOR = 0.1  # Of the median, for features that hardly vary.


class Outputs(NamedTuple):
    """Each slice's embedding, the features that it is classified by, and each class's logit."""

    embedding: Tensor
    features: Tensor
    scores: Tensor


class Network(nn.Module):
    """A ResNet, cut short and pooled to an embedding, and a linear classifier.

    Args:
        wide: Whether the classifier sees every stage's pooled channels beside the embedding.
        from_imagenet: Whether to download ImageNet's weights.
    """

    centre: Tensor
    spread: Tensor

    def __init__(
        self, settings: Architecture, classes: int, *, wide: bool, from_imagenet: bool = False
    ) -> None:
        super().__init__()
        resnet = timm.create_model(settings.backbone, pretrained=from_imagenet, in_chans=1)
        parts = dict(resnet.named_children())
        self.settings, self.wide = settings, wide
        strengths = [0.7, 0.25, 0.35] if settings.local_contrast else [1, 0.25]
        self.stem = nn.Sequential(_widened(parts["conv1"], strengths), parts["bn1"], parts["act1"])
        self.pool = parts["maxpool"]
        self.stages = nn.ModuleList(parts[f"layer{n + 1}"] for n in range(settings.stages))
        pooled = [_channels(stage) * (1 + settings.max_pooling) for stage in self.stages]
        self.embedding = nn.Linear(pooled[-1] + len(CONTEXT), settings.dimensions)
        width = settings.dimensions + wide * (len(CONTEXT) + sum(pooled))
        self.classifier = nn.Linear(width, classes)
        self.tissues = nn.Linear(settings.dimensions, TISSUE_TARGETS)
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))
        if wide:  # Random layers would at first pull a pretrained network anywhere.
            nn.init.zeros_(self.classifier.weight)
            nn.init.zeros_(self.tissues.weight)
        if settings.pretrained and settings.weights != "imagenet":
            _without_batch_norm(self)
        if settings.pretrained and settings.frozen_stages:
            for part in (self.stem, self.stages[: settings.frozen_stages]):
                part.requires_grad_(False)

    def forward(self, images: Tensor, context: Tensor) -> Outputs:
        """Classify images (n, 2, h, w) with their context (n, 3)."""
        if self.settings.local_contrast:
            images = torch.cat([images, local_contrast(images)], dim=1)
        maps, pooled = self.pool(self.stem(images)), []
        for stage in self.stages:
            maps = stage(maps)
            peaks = [maps.amax(dim=(2, 3))] if self.settings.max_pooling else []
            pooled.append(torch.cat([maps.mean(dim=(2, 3)), *peaks], dim=1))
        # Context is scaled up to learn as fast as the hundreds of features beside it.
        features = embedding = self.embedding(torch.cat([pooled[-1], 4 * context], dim=1))
        if self.wide:  # Channels have long tails, which the root draws in.
            features = torch.cat([embedding, context, (torch.cat(pooled, 1) + 0.01).sqrt()], dim=1)
        standard = (features - self.centre) / self.spread
        scores = self.classifier(F.dropout(standard, DROPOUT * self.wide, self.training))
        return Outputs(embedding, features, scores)

    @torch.no_grad()
    def standardise(self, features: Tensor | None) -> None:
        """Give the classifier standardised features, which it learns from faster, or raw ones.

        Its scores stay the same.

        Args:
            features: Typical ones (n, features), or None for raw features.
        """
        centre, spread = torch.zeros_like(self.centre), torch.ones_like(self.spread)
        if features is not None:
            centre, spread = features.mean(dim=0), features.std(dim=0)
            spread += SPREAD_FLOOR * spread.median() + 1e-6
        raw = self.classifier.weight.div_(self.spread)
        self.classifier.bias.add_(raw @ (centre - self.centre))
        raw.mul_(spread)
        self.centre, self.spread = centre, spread


def local_contrast(images: Tensor) -> Tensor:
    """Compare each pixel with the brightness around it, which brings out grey against white matter.

    Under a bright scalp the whole brain may span a tenth of the window.
    """
    grey = images[:, :1] / 4 + 0.5
    # Each pixel counts by its brightness, lest air and bone darken the surroundings.
    weight = grey.clamp(0, 0.25)
    sums = F.avg_pool2d(torch.cat([weight * grey, weight], dim=1), 4)
    sums = F.avg_pool2d(sums, 5, stride=1, padding=2)
    around = F.interpolate(sums[:, :1] / (sums[:, 1:] + 1e-3), grey.shape[2:], mode="bilinear")
    return 2 * torch.tanh(4 * (grey - around) / (around + 0.05))


def _channels(stage: nn.Module) -> int:
    return [each for each in stage.modules() if isinstance(each, nn.Conv2d)][-1].out_channels


def _without_batch_norm(module: nn.Module) -> None:
    """Replace batch normalisation by biases, as an exported network has it folded in."""
    for name, child in module.named_children():
        if isinstance(child, nn.BatchNorm2d):
            setattr(module, name, nn.Identity())
        elif isinstance(child, nn.Conv2d):
            child.bias = nn.Parameter(torch.zeros(child.out_channels))
        _without_batch_norm(child)


def _widened(grey: nn.Module, strengths: list[float]) -> nn.Conv2d:
    """Give a one-channel convolution more inputs, each starting as a copy of its filters."""
    assert isinstance(grey, nn.Conv2d)
    grey.weight = nn.Parameter(torch.cat([grey.weight * each for each in strengths], 1).detach())
    grey.in_channels = len(strengths)
    return grey
