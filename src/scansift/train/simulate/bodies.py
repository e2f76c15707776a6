"""Things that are no head: limbs, trunks and phantoms, made of random shapes."""

from dataclasses import replace

import torch
from torch import Tensor

from scansift.train.rng import BatchRng, apply_to
from scansift.train.simulate.anatomy import Section
from scansift.train.simulate.protocol import Content
from scansift.train.simulate.tissues import T

ORGANS, SHELLS = 9, 4
_LAYERS = (T.CORTEX, T.WHITE, T.CSF, T.FAT, T.MUSCLE, T.MARROW, T.BONE, T.ARTERY)
_FILLINGS = (T.AIR, T.MUSCLE, T.MUSCLE, T.FAT, T.MARROW, T.MUCOSA, T.CSF, T.ARTERY, T.TUMOUR)
_WALLS = (T.BONE, T.FAT, T.FAT, T.MUSCLE, T.MUCOSA)


def with_bodies(section: Section, content: Tensor) -> Section:
    """Put a body or a phantom in the place of each head that the protocol does not want."""
    is_body, is_head = content == Content.BODY, content == Content.HEAD
    return replace(
        section,
        tissue=apply_to(~is_head, _body, section.tissue, is_body),
        cavity=section.cavity.maximum(~is_head),
        sinus=section.sinus * is_head,
        texture=section.texture * (3 * is_body + is_head),
    )


def _body(head: Tensor, is_body: Tensor, draw: BatchRng) -> Tensor:
    down, across = draw.coordinates()
    bend = (draw.field(4, 2) * 0.08 + draw.field(10, 2) * 0.02) * is_body
    # A view of the spine or of an organ is filled by the body, which need not be in its middle.
    zoom = torch.where(is_body & draw.bernoulli(0.4), draw.uniform(0.5, 0.9), 1)
    aside = (1 - zoom) * draw.normal(0.6)
    down, across = down * zoom + bend[:, :1], across * zoom + aside + bend[:, 1:]
    height = torch.where(draw.bernoulli(0.25), draw.uniform(1, 3), draw.uniform(0.55, 1))
    power = torch.where(draw.bernoulli(0.6), 2, draw.uniform(2, 6))
    width = torch.where(is_body, draw.uniform(0.6, 1.3), draw.uniform(0.75, 1))
    reach = ((down / height).abs() ** power + (across / width).abs() ** power) ** (1 / power)
    tissue = torch.where(is_body, T.MUSCLE, draw.choice((T.CORTEX, T.CSF, T.WHITE)))
    streaks = (draw.field(12) + 0.4 * draw.field(36)).abs() < draw.uniform(0, 0.45)
    tissue = torch.where(streaks & is_body, T.FAT, tissue)
    # Fat between muscles, and vessels in organs, are finer than any shape below.
    grain = (draw.field(24) + 0.7 * draw.field(60)).abs() < draw.uniform(-0.1, 0.25)
    crowding = torch.where(is_body, 0.9, draw.bernoulli(0.5) * draw.uniform())
    for _ in range(ORGANS):
        tissue = torch.where(draw.uniform() < crowding, _organ(tissue, down, across, draw), tissue)
    is_layered = ~is_body & draw.bernoulli(0.3)
    for _ in range(SHELLS):
        inside = is_layered & (reach < draw.uniform(0.15, 0.95))
        tissue = torch.where(inside, draw.choice(_LAYERS), tissue)
    tissue = torch.where(grain & is_body & (tissue != T.AIR), draw.choice(_WALLS), tissue)
    rind = torch.where(
        is_body, T.FAT, torch.where(draw.bernoulli(0.45), draw.choice(_LAYERS[3:]), tissue)
    )
    tissue = torch.where(reach > draw.uniform(0.72, 0.98), rind, tissue)
    return tissue.masked_fill(reach > 1, T.AIR).expand_as(head)


def _organ(tissue: Tensor, down: Tensor, across: Tensor, draw: BatchRng) -> Tensor:
    """Add a walled ellipse, which may be long like a bone or repeat like vertebrae."""
    rows = down - draw.normal(0.35)
    pitch = draw.uniform(0.2, 0.45)
    repeated = draw.bernoulli(0.1)
    rows = torch.where(repeated, rows % pitch - pitch / 2, rows)
    radius = torch.where(repeated, pitch * 0.45, draw.uniform(0.05, 0.4))
    length = torch.where(draw.bernoulli(0.15) & ~repeated, 5, draw.uniform(0.6, 1.3))
    reach = torch.hypot(rows / length, across - draw.normal(0.35)) / radius
    tissue = torch.where(reach < 1, draw.choice(_WALLS), tissue)
    return torch.where(reach < draw.uniform(0.75, 1), draw.choice(_FILLINGS), tissue)
