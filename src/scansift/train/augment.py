"""Changes to prepared slices that leave their class alone. Real and simulated ones share them."""

from dataclasses import replace

import torch
from torch import Tensor

from scansift.prep.prepare import CONTEXT
from scansift.recipe import Training
from scansift.train.batch import Batch
from scansift.train.draws import Draws, blur, resample

_COARSENESS, _SERIES = CONTEXT.index("coarseness"), CONTEXT.index("series")


def augment(batch: Batch, settings: Training) -> Batch:
    """Apply the recipe's augmentation and noise."""
    draw = Draws.like(batch.images)
    images = batch.images
    # The paper flips both ways alike. A scan is seldom upside down, and a small network has better
    # things to learn.
    for axis, chance in ((-1, 0.5), (-2, 0.5 if settings.augment == "flips" else 0.06)):
        images = torch.where(draw.chance(chance), images.flip(axis), images)
    batch = replace(batch, images=images)
    if settings.augment == "all":
        batch = _forget_context(replace(batch, images=_relight(_move(images, draw), draw)), draw)
    is_noisy, lot = draw.chance(settings.noise_share), draw.uniform(0, len(settings.noise)).floor()
    for index, kind in enumerate(settings.noise):
        corrupt = {"gaussian": _gaussian, "salt-pepper": _salt_pepper, "impulses": _impulses}[kind]
        noisy = corrupt(batch, draw)
        batch = replace(batch, images=torch.where(is_noisy & (lot == index), noisy, batch.images))
    return batch


def _move(images: Tensor, draw: Draws) -> Tensor:
    """Rotate, zoom, stretch, shift and bend. A quarter turn stands for a wrong header."""
    down, across = draw.coordinates()
    angle = draw.normal(0.12) + draw.chance(0.06) * draw.sign() * torch.pi / 2
    zoom, stretch = draw.uniform(0.85, 1.12), draw.normal(0.05).exp()
    bend = draw.field(5, channels=2) * draw.uniform(0, 0.02)
    rows = (down * angle.cos() + across * angle.sin()) * zoom * stretch + draw.normal(0.04)
    columns = (across * angle.cos() - down * angle.sin()) * zoom / stretch + draw.normal(0.04)
    moved = resample(images, rows + bend[:, :1], columns + bend[:, 1:], "bicubic")
    return torch.where(draw.chance(0.8), moved, images)


def _relight(images: Tensor, draw: Draws) -> Tensor:
    """Vary shading, sharpness, gain and gamma."""
    grey = images[:, :1] * (draw.field(3) * draw.uniform(0, 0.1) + draw.normal(0.1)).exp()
    sigma = draw.uniform(0.5, 0.9)
    grey = torch.lerp(grey, blur(grey, sigma, sigma), draw.uniform(-0.8, 1) * draw.chance(0.4))
    grey = grey.clamp(0, 1) ** draw.normal(0.12).exp()
    return torch.cat([grey, images[:, 1:]], dim=1)


def _forget_context(batch: Batch, draw: Draws) -> Batch:
    """Now and then, make a slice pass for a lone volume, or for one resampled to fine pixels."""
    images, context = batch.images.clone(), batch.context.clone()
    in_series = draw.chance(0.92)
    images[:, 1:] *= in_series
    context[:, _SERIES] *= in_series.flatten()
    context[:, _COARSENESS] *= draw.chance(0.85).flatten()
    return replace(batch, images=images, context=context)


def _gaussian(batch: Batch, draw: Draws) -> Tensor:
    """Add noise, and widen the window as `prep` does when it meets noise."""
    grey, change = batch.images.chunk(2, dim=1)
    sigma, grain = draw.uniform(0.01, 0.13), draw.uniform(0.2, 0.9)
    noise = blur(torch.randn_like(batch.images), grain, grain)
    noise = sigma * noise / noise.std(dim=(2, 3), keepdim=True)
    lift = draw.chance(0.6) * sigma * draw.uniform(2, 4.5)
    noisy = ((grey + noise[:, :1] + lift) / (1 + 1.3 * lift)).clamp(0, 1)
    relative = change * change.abs() + 1.4 * noise[:, 1:] / (2 * noisy + 0.1)
    in_series = batch.context[:, _SERIES].view(-1, 1, 1, 1)
    change = (relative.sign() * relative.abs().sqrt()).clamp(-1, 1) * in_series
    return torch.cat([noisy, change], dim=1)


def _salt_pepper(batch: Batch, draw: Draws) -> Tensor:
    """Turn some pixels black and as many white."""
    grey, change = batch.images.chunk(2, dim=1)
    lots, share = torch.rand_like(grey), draw.uniform(0, 0.015)
    return torch.cat(
        [grey.masked_fill(lots < share, 0).masked_fill(lots > 1 - share, 1), change], 1
    )


def _impulses(batch: Batch, draw: Draws) -> Tensor:
    """Give some pixels a random height, as the few that `prep` does not mend have."""
    grey, change = batch.images.chunk(2, dim=1)
    struck = torch.rand_like(grey) < draw.uniform(0, 0.01)
    return torch.cat([grey + struck * (torch.rand_like(grey) - grey) * draw.uniform(), change], 1)
