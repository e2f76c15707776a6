"""Fit a head to slices' features."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from scansift.judge.bank import centre_and_spread
from scansift.judge.head import Head, linear, prior_scores
from scansift.recipe import ClassifierSettings
from scansift.records import Floats

FITS, BATCH = 3, 128
RATE, WEIGHT_DECAY = 3e-3, 0.5
FEATURE_DROPOUT, UNIT_DROPOUT, SMOOTHING = 0.1, 0.2, 0.005
# ImageNet's features tell sites apart as readily as contrasts, so they count for less.
IMAGENET_WEIGHT = 0.6
PCA_SLICES = 12000


@dataclass(frozen=True)
class ProjectedSlices:
    """Slices as a head takes them, each with its target and its probability of being drawn."""

    vectors: Floats
    points: Floats
    targets: NDArray[np.int64]
    weights: Floats


def principal_axes(features: Floats, own: int, components: int) -> Floats:
    """Return the layer that projects features (n, features), half from each network.

    Args:
        own: How many of the features are the encoder's. They come first.
    """
    sample = features[:PCA_SLICES].astype(np.float32)
    centre, spread = centre_and_spread(sample)
    blocks = [(slice(0, own), 1.0), (slice(own, None), IMAGENET_WEIGHT)]
    blocks = blocks[: 1 + (own < sample.shape[1])]
    columns = []
    for block, weight in blocks:
        standard = ((sample - centre) / spread)[:, block]
        variances, axes = np.linalg.eigh(standard.T @ standard / len(standard))
        kept = min(components // len(blocks), len(variances), len(standard) - 1)
        # Half-way to whitening: small components matter too, but the smallest are noise.
        scaled = axes[:, -kept:] / (variances[-kept:].clip(0) + 1e-3) ** 0.25
        columns.append(np.zeros((len(centre), kept), np.float32))
        columns[-1][block] = weight * scaled / spread[block, None]
    weights = np.hstack(columns)
    weights = in_16_bits(weights / ((sample - centre) @ weights).std())
    return in_16_bits(np.vstack([weights, -centre @ weights]))


def fit_head(
    labels: list[str],
    projection: Floats,
    prior: Floats,
    slices: ProjectedSlices,
    settings: ClassifierSettings,
    seed: int,
) -> Head:
    """Learn what to add to the prior's scores, as the mean of several fits, which is steadier."""
    torch.manual_seed(seed)
    priors = torch.from_numpy(prior_scores(prior, slices.vectors))
    hidden, output = zip(*(_fit_layers(priors, slices, settings) for _ in range(FITS)), strict=True)
    weights = np.vstack([each[:-1] for each in output])
    bias = np.sum([each[-1] for each in output], axis=0)
    mean = in_16_bits(np.vstack([weights, bias]) / FITS)
    return Head(np.array(labels), projection, prior, np.hstack(hidden), mean)


def _fit_layers(
    priors: Tensor, slices: ProjectedSlices, settings: ClassifierSettings
) -> tuple[Floats, Floats]:
    points, targets = torch.from_numpy(slices.points), torch.from_numpy(slices.targets)
    hidden = nn.Linear(points.shape[1], settings.units)
    output = nn.Linear(settings.units, priors.shape[1])
    layers = nn.Sequential(
        nn.Dropout(FEATURE_DROPOUT), hidden, nn.ReLU(), nn.Dropout(UNIT_DROPOUT), output
    )
    optimizer = torch.optim.AdamW(layers.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, RATE, settings.steps, pct_start=0.1)
    drawn = torch.multinomial(torch.from_numpy(slices.weights), settings.steps * BATCH, True)
    for chosen in drawn.view(settings.steps, BATCH):
        optimizer.zero_grad()
        logits = priors[chosen] + layers(points[chosen])
        torch.autograd.backward(F.cross_entropy(logits, targets[chosen], label_smoothing=SMOOTHING))
        optimizer.step()
        schedule.step()
    return as_layer(hidden), as_layer(output)


def as_layer(linear: nn.Linear) -> Floats:
    """Return a torch layer as `linear` applies it."""
    return in_16_bits(torch.vstack([linear.weight.T, linear.bias]).detach().cpu().numpy())


def in_16_bits(values: Floats) -> Floats:
    """Round as the model's file will, so that what is measured is what is shipped."""
    return values.astype(np.float16).astype(np.float32)


def project(projection: Floats, features: Floats) -> Floats:
    """Project features that are stored in 16 bits, a few thousand at a time."""
    parts = np.array_split(features, len(features) // 4096 + 1)
    return np.vstack([linear(projection, part.astype(np.float32)) for part in parts])
