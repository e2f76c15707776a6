"""The networks as torch modules, for training and export."""

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scansift.prep.prepare import CONTEXT
from scansift.recipe import Architecture
from scansift.train.batch import TISSUE_TARGETS


class Network(nn.Module):
    """An ImageNet ResNet, cut short and pooled to an embedding, with two heads for training."""

    def __init__(self, settings: Architecture, classes: int, *, pretrained: bool) -> None:
        super().__init__()
        resnet = timm.create_model(settings.backbone, pretrained=pretrained, in_chans=1)
        parts = dict(resnet.named_children())
        self.local_contrast = settings.local_contrast
        strengths = [0.7, 0.25, 0.35] if self.local_contrast else [1, 0.25]
        self.stem = nn.Sequential(_widened(parts["conv1"], strengths), parts["bn1"], nn.ReLU())
        self.pool = parts["maxpool"]
        self.stages = nn.ModuleList(parts[f"layer{n + 1}"] for n in range(settings.stages))
        self.max_pooling = settings.max_pooling
        convolutions = [each for each in self.stages.modules() if isinstance(each, nn.Conv2d)]
        channels = convolutions[-1].out_channels
        features = channels * (1 + self.max_pooling)
        self.embedding = nn.Linear(features + len(CONTEXT), settings.dimensions)
        self.classifier = nn.Linear(settings.dimensions, classes)
        self.tissues = nn.Linear(settings.dimensions, TISSUE_TARGETS)
        if settings.from_shipped:
            _without_batch_norm(self)

    def forward(self, images: Tensor, context: Tensor) -> tuple[Tensor, ...]:
        """Map images (n, 2, h, w) and context (n, 3) to the embedding, then each stage's maps."""
        if self.local_contrast:
            images = torch.cat([images, local_contrast(images)], dim=1)
        maps = [self.pool(self.stem(images))]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        pooled = [maps[-1].mean(dim=(2, 3))]
        if self.max_pooling:
            pooled.append(maps[-1].amax(dim=(2, 3)))
        # Context is scaled up to learn as fast as the hundreds of features beside it.
        return self.embedding(torch.cat([*pooled, 4 * context], dim=1)), *maps[1:]


class PooledStages(nn.Module):
    """An ImageNet network that gives the mean of each channel after its first stage."""

    def __init__(self, backbone: str) -> None:
        super().__init__()
        self.stages = timm.create_model(backbone, pretrained=True, in_chans=1, features_only=True)

    def forward(self, images: Tensor) -> Tensor:
        """Map grey images (n, 1, h, w) to (n, features)."""
        means = [F.adaptive_avg_pool2d(maps, 1) for maps in self.stages(images)[1:]]
        return torch.cat([each.flatten(1) for each in means], dim=1)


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
