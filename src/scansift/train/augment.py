"""Augment prepared slices, real or simulated, in ways that leave their class alone."""

from dataclasses import replace

import torch
from torch import Tensor

from scansift.prep.prepare import CONTEXT
from scansift.recipe import Training
from scansift.train.batch import Batch
from scansift.train.rng import BatchRng, blur, resample

_COARSENESS, _SERIES = CONTEXT.index("coarseness"), CONTEXT.index("series")


def augment(batch: Batch, settings: Training) -> Batch:
    """Apply the recipe's augmentation and noise."""
    draw = BatchRng.like(batch.images)
    images = batch.images
    # The paper flips both ways alike. A scan is seldom upside down, and a small network has better
    # things to learn.
    for axis, probability in ((-1, 0.5), (-2, 0.5 if settings.augment == "flips" else 0.06)):
        images = torch.where(draw.bernoulli(probability), images.flip(axis), images)
    batch = replace(batch, images=images)
    if settings.augment == "all":
        varied = _vary_intensity(_warp(images, draw), draw)
        batch = _drop_context(replace(batch, images=varied), draw)
    is_noisy = draw.bernoulli(settings.noise_share)
    choice = draw.uniform(0, len(settings.noise)).floor()
    for index, kind in enumerate(settings.noise):
        corrupt = {"gaussian": _gaussian, "salt-pepper": _salt_pepper, "impulses": _impulses}[kind]
        images = torch.where(is_noisy & (choice == index), corrupt(batch, draw), batch.images)
        batch = replace(batch, images=images)
    return batch


def _warp(images: Tensor, draw: BatchRng) -> Tensor:
    """Rotate, zoom, stretch, shift and bend. A quarter turn stands for a wrong header."""
    down, across = draw.coordinates()
    angle = draw.normal(0.12) + draw.bernoulli(0.06) * draw.sign() * torch.pi / 2
    zoom, stretch = draw.uniform(0.85, 1.12), draw.normal(0.05).exp()
    bend = draw.field(5, channels=2) * draw.uniform(0, 0.02)
    rows = (down * angle.cos() + across * angle.sin()) * zoom * stretch + draw.normal(0.04)
    columns = (across * angle.cos() - down * angle.sin()) * zoom / stretch + draw.normal(0.04)
    moved = resample(images, rows + bend[:, :1], columns + bend[:, 1:], "bicubic")
    return torch.where(draw.bernoulli(0.8), moved, images)


def _vary_intensity(images: Tensor, draw: BatchRng) -> Tensor:
    """Vary shading, sharpness, gain and gamma."""
    grey = images[:, :1] * (draw.field(3) * draw.uniform(0, 0.1) + draw.normal(0.1)).exp()
    sigma = draw.uniform(0.5, 0.9)
    grey = torch.lerp(grey, blur(grey, sigma, sigma), draw.uniform(-0.8, 1) * draw.bernoulli(0.4))
    grey = grey.clamp(0, 1) ** draw.normal(0.12).exp()
    return torch.cat([grey, images[:, 1:]], dim=1)


def _drop_context(batch: Batch, draw: BatchRng) -> Batch:
    """Now and then, make a slice pass for a lone volume, or for one resampled to fine pixels."""
    images, context = batch.images.clone(), batch.context.clone()
    in_series = draw.bernoulli(0.92)
    images[:, 1:] *= in_series
    context[:, _SERIES] *= in_series.flatten()
    context[:, _COARSENESS] *= draw.bernoulli(0.85).flatten()
    return replace(batch, images=images, context=context)


def _gaussian(batch: Batch, draw: BatchRng) -> Tensor:
    """Add noise, and widen the window as `prep` does when it meets noise."""
    grey, change = batch.images.chunk(2, dim=1)
    sigma, grain = draw.uniform(0.01, 0.13), draw.uniform(0.2, 0.9)
    noise = blur(torch.randn_like(batch.images), grain, grain)
    noise = sigma * noise / noise.std(dim=(2, 3), keepdim=True)
    lift = draw.bernoulli(0.6) * sigma * draw.uniform(2, 4.5)
    noisy = ((grey + noise[:, :1] + lift) / (1 + 1.3 * lift)).clamp(0, 1)
    relative = change * change.abs() + 1.4 * noise[:, 1:] / (2 * noisy + 0.1)
    in_series = batch.context[:, _SERIES].view(-1, 1, 1, 1)
    change = (relative.sign() * relative.abs().sqrt()).clamp(-1, 1) * in_series
    return torch.cat([noisy, change], dim=1)


def _salt_pepper(batch: Batch, draw: BatchRng) -> Tensor:
    """Turn some pixels black and as many white."""
    grey, change = batch.images.chunk(2, dim=1)
    draws, share = torch.rand_like(grey), draw.uniform(0, 0.015)
    return torch.cat(
        [grey.masked_fill(draws < share, 0).masked_fill(draws > 1 - share, 1), change], 1
    )


def _impulses(batch: Batch, draw: BatchRng) -> Tensor:
    """Give some pixels a random height, as the few that `prep` does not mend have."""
    grey, change = batch.images.chunk(2, dim=1)
    is_hit = torch.rand_like(grey) < draw.uniform(0, 0.01)
    return torch.cat([grey + is_hit * (torch.rand_like(grey) - grey) * draw.uniform(), change], 1)
