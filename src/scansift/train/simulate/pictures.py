"""Images that are no slice of anything, drawn from shapes: X-rays, ultrasound, screens."""

import torch
from torch import Tensor

from scansift.train.rng import BatchRng, blur
from scansift.train.simulate.protocol import Content


def with_pictures(images: Tensor, content: Tensor) -> Tensor:
    """Draw a picture in the place of each image (n, 2, size, size) whose subject is one."""
    painters = {
        Content.RADIOGRAPH: _radiograph,
        Content.SONOGRAM: _sonogram,
        Content.PROJECTION: _projection,
        Content.PICTURE: _picture,
    }
    images = images.clone()
    for kind, paint in painters.items():
        if (chosen := content.flatten() == kind).any():
            draw = BatchRng.like(images[chosen])
            grey = _windowed(paint(draw)) * _margins(draw)
            images[chosen] = torch.cat([grey, torch.zeros_like(grey)], dim=1)
    return images


def _radiograph(draw: BatchRng) -> Tensor:
    """Draw shadows that add up: a body, hollow and solid things in it, a long bone and ribs."""
    down, across = draw.coordinates()
    depth = _ball(draw, 0.1, draw.uniform(0.6, 1.3), draw.uniform(0.8, 2))
    lungs = 1 - torch.hypot((across.abs() - 0.38) / 0.3, (down + draw.normal(0.1)) / 0.6) ** 2
    is_chest = draw.bernoulli(0.5)
    depth = depth - is_chest * lungs.clamp(min=0).sqrt() * draw.uniform(0.4, 0.8)
    for _ in range(6):
        solid = _ball(draw, 0.35, draw.uniform(0.05, 0.5), draw.uniform(0.05, 0.9))
        depth = depth + solid * draw.uniform(-0.1, 0.3)
    arcs = ((down - across**2 * draw.normal(0.7)) * draw.uniform(22, 40)).sin().clamp(min=0)
    column = (1 - (across / draw.uniform(0.06, 0.2)) ** 4).clamp(min=0)
    bones = is_chest * arcs * draw.uniform(0.04, 0.15) + column * draw.uniform(0, 0.4)
    texture = draw.field(40) * draw.uniform(0, 0.03) + draw.field(10) * 0.03
    depth = (depth + (bones + texture) * (depth > 0)).clamp(min=0)
    return torch.where(draw.bernoulli(0.1), -depth, depth)


def _sonogram(draw: BatchRng) -> Tensor:
    """Draw speckle in a fan, with layers and a cyst, and often lettering around it."""
    down, across = draw.coordinates()
    apex = 0.9 + draw.uniform(0, 1.2) ** 2
    radius, angle = torch.hypot(down + apex, across), torch.atan2(across, down + apex)
    fan = (angle.abs() < draw.uniform(0.7, 1.3) / (apex + 0.7)) & (radius - apex).abs().lt(0.8)
    layers = (radius * draw.uniform(8, 30) + 1.5 * draw.field(5)).sin() * draw.uniform(0, 0.4)
    echo = (0.5 * draw.field(6) + 0.3 * draw.field(16) + layers).exp()
    echo = echo * (_ball(draw, 0.3, draw.uniform(0.05, 0.4), draw.uniform(0.05, 0.3)) == 0)
    grain = blur(torch.randn_like(echo), draw.uniform(0.3, 0.6), draw.uniform(0.6, 1.8))
    speckled = (echo + 0.05) * (grain * draw.uniform(0.4, 1.3)).exp()
    return (speckled * fan).log1p() + 1.5 * _lettering(draw) * ~fan * draw.bernoulli(0.6)


def _projection(draw: BatchRng) -> Tensor:
    """Draw a tree of bright vessels before the faint outline of a head."""
    down, across = draw.coordinates()
    outline = _ball(draw, 0.04, draw.uniform(0.7, 1), draw.uniform(0.4, 1))
    brightest = outline**0.2 * draw.uniform(0, 0.35) * (1 + 0.1 * draw.field(30))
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
        reach = torch.where(
            draw.bernoulli(0.5), rows.hypot(columns), rows.abs().maximum(columns.abs())
        )
        scene = torch.where(reach < 1.6 / rank**0.6, draw.uniform() + 0.1 * rows, scene)
    scene = scene + draw.field(40) * draw.uniform(0, 0.12) * draw.bernoulli(0.6)
    page = _lettering(draw) * draw.sign() + scene * draw.bernoulli(0.25) * draw.uniform()
    return blur(torch.where(draw.bernoulli(0.55), page, scene), *[draw.uniform(0.2, 0.8)] * 2)


def _lettering(draw: BatchRng) -> Tensor:
    down, _ = draw.coordinates()
    lines = (down * draw.uniform(25, 90)).sin() > draw.uniform(0, 0.5)
    words = draw.field(9) > draw.uniform(-1, 0.8)
    return (lines & words) * (draw.field(draw.size_px) * 2 + 0.5).clamp(0, 1)


def _ball(draw: BatchRng, aside: float, width: Tensor, height: Tensor) -> Tensor:
    """Return the thickness of an ellipsoid that lies about `aside` from the centre."""
    down, across = draw.coordinates()
    rows, columns = (down - draw.normal(aside)) / height, (across - draw.normal(aside)) / width
    return (1 - rows**2 - columns**2).clamp(min=0).sqrt()


def _windowed(grey: Tensor) -> Tensor:
    values = grey[..., ::2, ::2].flatten(1)
    black, white = (values.quantile(share, dim=1).view(-1, 1, 1, 1) for share in (0.01, 0.995))
    return ((grey - black) / (white - black).clamp(min=1e-3)).clamp(0, 1)


def _margins(draw: BatchRng) -> Tensor:
    """Draw the margins with which `prep` pads a picture that is not square."""
    down, across = draw.coordinates()
    return torch.where(draw.bernoulli(0.5), down, across).abs() < draw.uniform(0.7, 1.3)
