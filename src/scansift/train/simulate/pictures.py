"""Images that are no slice of anything, drawn from shapes: projections and screens."""

import torch
from torch import Tensor

from scansift.train.rng import BatchRng, apply_to, blur, quantiles
from scansift.train.simulate.protocol import Content


def with_pictures(images: Tensor, content: Tensor) -> Tensor:
    """Draw a picture in the place of each image (n, 2, size, size) whose subject is one."""
    return apply_to(content >= Content.PROJECTION, _drawn, images, content)


def _drawn(images: Tensor, content: Tensor, draw: BatchRng) -> Tensor:
    grey = torch.where(content == Content.PROJECTION, _projection(draw), _picture(draw))
    black, white = quantiles(grey, 0.01, 0.995)
    grey = ((grey - black) / (white - black).clamp(min=1e-3)).clamp(0, 1)
    # `prep` pads a picture that is not square.
    within = torch.where(draw.bernoulli(0.5), *draw.coordinates()).abs() < draw.uniform(0.7, 1.3)
    return torch.cat([grey * within, torch.zeros_like(images[:, 1:])], dim=1)


def _projection(draw: BatchRng) -> Tensor:
    """Draw a tree of bright vessels before the faint outline of a head."""
    down, across = draw.coordinates()
    reach = torch.hypot(down / draw.uniform(0.4, 1), across / draw.uniform(0.7, 1))
    outline = (1 - reach**2).clamp(min=0)
    brightest = outline**0.1 * draw.uniform(0, 0.35) * (1 + 0.1 * draw.field(30))
    mirrored = draw.bernoulli(0.6)
    for cells, width in ((5, 0.07), (7, 0.06), (10, 0.06), (14, 0.07)):
        field = draw.field(cells)
        field = torch.where(mirrored & (across > 0), field.flip(-1) + 0.2 * draw.field(6), field)
        vessels = (-((field / (width * draw.uniform(0.7, 1.6))) ** 2)).clamp(min=-20).exp()
        fading = (draw.field(6) - (down**2 + across**2) * draw.uniform(0, 3) + 0.7).clamp(0, 1)
        brightest = brightest.maximum(vessels * fading * (outline > 0) * (5 / cells) ** 0.5)
    return brightest


def _picture(draw: BatchRng) -> Tensor:
    """Draw a page of text, or shapes that hide one another, as in a photograph or a chart."""
    down, across = draw.coordinates()
    scene = draw.uniform() + 0.15 * draw.field(3)
    for rank in range(1, 25):
        rows, columns = down - draw.uniform(-1, 1), across - draw.uniform(-1, 1)
        rows, columns = rows / draw.uniform(0.2, 1), columns / draw.uniform(0.2, 1)
        reach = rows.hypot(columns).where(draw.bernoulli(0.5), rows.abs().maximum(columns.abs()))
        scene = torch.where(reach < 1.6 / rank**0.6, draw.uniform() + 0.1 * rows, scene)
    scene = scene + draw.field(40) * draw.uniform(0, 0.12) * draw.bernoulli(0.6)
    lines = (down * draw.uniform(25, 90)).sin() > draw.uniform(0, 0.5)
    words = lines & (draw.field(9) > draw.uniform(-1, 0.8))
    letters = words * (draw.field(draw.size_px) * 2 + 0.5).clamp(0, 1)
    page = letters * draw.sign() + scene * draw.bernoulli(0.25) * draw.uniform()
    table = (down * draw.uniform(5, 40)).sin() > draw.uniform(-0.5, 2)  # as in a dose report
    is_used = (down - draw.normal(0.2)).abs() < draw.uniform(0.1, 1.6)
    page = (page + table * draw.uniform(0, 0.4)) * is_used
    return blur(torch.where(draw.bernoulli(0.55), page, scene), *[draw.uniform(0.2, 0.8)] * 2)
