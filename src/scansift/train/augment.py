"""Augment prepared slices, real or simulated, in ways that leave their class alone."""

import io
import random
from dataclasses import replace
from functools import cache

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from scansift.prep.prepare import CONTEXT
from scansift.recipe import Training
from scansift.train.batch import Batch
from scansift.train.rng import BatchRng, apply_to, blur, quantiles, resample

_COARSENESS, _SERIES, _HOUNSFIELD = map(CONTEXT.index, ("coarseness", "series", "hounsfield"))
_CAPTIONS = ("MedPix", "120 mm", "Contrast", "W 1486 : L 812", "AX 5.0 thk", "Source: 10-15", "R")
_font = cache(ImageFont.load_default)


def augment(batch: Batch, settings: Training, has_agent: Tensor | float = 0) -> Batch:
    """Apply the recipe's augmentation and noise. A crop may hide agent, so such slices get few."""
    draw = BatchRng(len(batch.images), batch.images.shape[-1], batch.images.device)
    batch = _reframe(batch, draw, 0.06 - 0.045 * has_agent) if settings.augment == "all" else batch
    images = batch.images
    # The paper flips both ways alike. A scan is seldom upside down, and a small network has better
    # things to learn.
    for axis, probability in ((-1, 0.5), (-2, 0.5 if settings.augment == "flips" else 0.06)):
        images = torch.where(draw.bernoulli(probability), images.flip(axis), images)
    if settings.augment == "all":
        varied = _vary_intensity(apply_to(draw.bernoulli(0.75), _warp, images), draw)
        batch = _drop_context(replace(batch, images=varied), draw)
        images = batch.images
    is_noisy = draw.bernoulli(settings.noise_share)
    choice = draw.uniform(0, len(settings.noise)).floor()
    in_series = batch.context[:, _SERIES].view(-1, 1, 1, 1)
    for index, kind in enumerate(settings.noise):
        corrupt = {"gaussian": _gaussian, "salt-pepper": _salt_pepper, "impulses": _impulses}[kind]
        is_hit = is_noisy & (choice == index)
        # The paper's recipes draw noise for every slice, so that their seeded runs repeat.
        noisy = apply_to(is_hit | (settings.augment == "flips"), corrupt, images, in_series)
        images = torch.where(is_hit, noisy, images)
    return replace(batch, images=images)


def _reframe(batch: Batch, draw: BatchRng, crop_share: Tensor | float) -> Batch:
    """Crop a few slices tightly, and show some as a viewer's saved picture would."""
    is_cropped, is_picture = draw.uniform() < crop_share, draw.bernoulli(0.16)
    images = apply_to(is_picture, _as_picture, apply_to(is_cropped, _crop, batch.images))
    context = batch.context.clone()
    context[:, _HOUNSFIELD] *= ~(is_cropped | is_picture).flatten()
    coarse = (draw.uniform(-0.3, 0.4) * is_cropped).flatten()
    context[:, _COARSENESS] = context[:, _COARSENESS].maximum(coarse)
    return replace(batch, images=images, context=context)


def _crop(images: Tensor, draw: BatchRng) -> Tensor:
    """Keep a box near the middle. With no air around it, `prep` pads it with grey."""
    zoom, (down, across) = draw.uniform(0.32, 0.75), draw.coordinates()
    images = resample(images, down * zoom + draw.normal(0.1), across * zoom + draw.normal(0.06))
    black, padding, white = quantiles(images, 0.01, 0.3, 0.995)
    margin = torch.where(draw.bernoulli(0.5), down, across).abs() > draw.uniform(0.6, 1)
    margin = margin | (down.abs().maximum(across.abs()) > draw.uniform(0.88, 1))
    grey = (torch.where(margin, padding, images[:, :1]) - black) / (white - black).clamp(min=0.2)
    return torch.cat([grey.clamp(0, 1), images[:, 1:] * ~margin], dim=1)


def _as_picture(images: Tensor, draw: BatchRng) -> Tensor:
    """Apply a viewer's zoom and window, then its captions and JPEG compression."""
    zoom = 1 + draw.uniform() ** 3 * 0.5
    down, across = (line * zoom for line in draw.coordinates())
    images = resample(images, down, across) * (down.abs().maximum(across.abs()) < 1)
    gain = draw.uniform(0.6, 1.5).minimum(0.85 / quantiles(images, 0.75)[0])  # Only peaks clip.
    lift = draw.uniform(-0.1, 0.25) * draw.bernoulli(0.6)
    grey = (images[:, :1] * gain * (1 - lift) + lift).clamp(0, 1)
    rng = random.Random(int(torch.randint(1 << 31, ())))
    saved = np.stack([_captioned(each, rng) for each in (255 * grey[:, 0]).byte().cpu().numpy()])
    return torch.cat([torch.from_numpy(saved)[:, None].to(images) / 255, images[:, 1:]], dim=1)


def _captioned(levels: np.ndarray, rng: random.Random) -> np.ndarray:
    side = round(len(levels) * rng.uniform(1.2, 2))
    picture = Image.fromarray(levels).resize((side, side), Image.Resampling.BICUBIC)
    pen, file = ImageDraw.Draw(picture), io.BytesIO()
    for _ in range(rng.randrange(5)):
        font = _font(round(side * (0.035 + 0.07 * rng.random() ** 3)))
        corner = side * rng.uniform(0, 0.8), side * (rng.uniform(0, 0.08) + rng.choice((0, 0.89)))
        pen.text(corner, rng.choice(_CAPTIONS), rng.randint(110, 255), font)
    if rng.random() < 0.15:  # An arrow.
        x, y, dx, dy = (side * rng.gauss(mean, 0.1) for mean in (0.5, 0.5, 0, 0))
        pen.line((x, y, x + dx, y + dy), 255, 2)
        pen.regular_polygon((x, y, side / 40), 3, rng.uniform(0, 120), 255)
    picture.save(file, "JPEG", quality=rng.randint(35, 90))
    return np.asarray(Image.open(file).resize(levels.shape, Image.Resampling.BILINEAR))


def _warp(images: Tensor, draw: BatchRng) -> Tensor:
    """Rotate, zoom, stretch, shift and bend. A quarter turn stands for a wrong header."""
    down, across = draw.coordinates()
    angle = draw.normal(0.12) + draw.bernoulli(0.06) * draw.sign() * torch.pi / 2
    zoom, stretch = draw.uniform(0.85, 1.12), draw.normal(0.05).exp()
    bend = draw.field(5, channels=2) * draw.uniform(0, 0.02)
    rows = (down * angle.cos() + across * angle.sin()) * zoom * stretch + draw.normal(0.04)
    columns = (across * angle.cos() - down * angle.sin()) * zoom / stretch + draw.normal(0.04)
    return resample(images, rows + bend[:, :1], columns + bend[:, 1:], "bicubic").clamp(-1, 1)


def _vary_intensity(images: Tensor, draw: BatchRng) -> Tensor:
    """Vary shading, sharpness, gain and gamma."""
    grey = images[:, :1] * (draw.field(3) * draw.uniform(0, 0.1) + draw.normal(0.1)).exp()
    grey = apply_to(draw.bernoulli(0.4), _filter, grey)
    grey = grey.clamp(0, 1) ** draw.normal(0.12).exp()
    return torch.cat([grey, images[:, 1:]], dim=1)


def _filter(grey: Tensor, draw: BatchRng) -> Tensor:
    """Sharpen or soften, or smear downwards as in a slice cut across a thick stack."""
    sigma, is_thick = draw.uniform(0.5, 1.1), draw.bernoulli(0.1)
    soft = blur(grey, sigma + is_thick * draw.uniform(0.3, 1.5), sigma * ~is_thick)
    return torch.lerp(grey, soft, torch.where(is_thick, 1, draw.uniform(-1.1, 0.9)))


def _drop_context(batch: Batch, draw: BatchRng) -> Batch:
    """Now and then, make a slice pass for a lone volume, or for one resampled to fine pixels."""
    images, context = batch.images.clone(), batch.context.clone()
    in_series = draw.bernoulli(0.92)
    images[:, 1:] *= in_series
    context[:, _SERIES] *= in_series.flatten()
    context[:, _COARSENESS] *= draw.bernoulli(0.85).flatten()
    return replace(batch, images=images, context=context)


def _gaussian(images: Tensor, in_series: Tensor, draw: BatchRng) -> Tensor:
    """Add noise, and widen the window as `prep` does when it meets noise."""
    grey, change = images.chunk(2, dim=1)
    sigma, grain = draw.uniform(0.01, 0.13), draw.uniform(0.2, 0.9)
    noise = blur(torch.randn_like(images), grain, grain)
    noise = sigma * noise / noise.std(dim=(2, 3), keepdim=True)
    lift = draw.bernoulli(0.6) * sigma * draw.uniform(2, 4.5)
    noisy = ((grey + noise[:, :1] + lift) / (1 + 1.3 * lift)).clamp(0, 1)
    relative = change * change.abs() + 1.4 * noise[:, 1:] / (2 * noisy + 0.1)
    change = (relative.sign() * relative.abs().sqrt()).clamp(-1, 1) * in_series
    return torch.cat([noisy, change], dim=1)


def _salt_pepper(images: Tensor, _: Tensor, draw: BatchRng) -> Tensor:
    """Turn some pixels black and as many white."""
    grey, change = images.chunk(2, dim=1)
    draws, share = torch.rand_like(grey), draw.uniform(0, 0.015)
    grey = grey.masked_fill(draws < share, 0).masked_fill(draws > 1 - share, 1)
    return torch.cat([grey, change], dim=1)


def _impulses(images: Tensor, _: Tensor, draw: BatchRng) -> Tensor:
    """Give some pixels a random height, as the few that `prep` does not mend have."""
    grey, change = images.chunk(2, dim=1)
    is_hit = torch.rand_like(grey) < draw.uniform(0, 0.01)
    return torch.cat([grey + is_hit * (torch.rand_like(grey) - grey) * draw.uniform(), change], 1)
