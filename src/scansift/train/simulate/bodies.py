"""Things that are no head: limbs and phantoms, made of random shapes."""

from dataclasses import replace

import torch
from torch import Tensor

from scansift.train.rng import BatchRng, apply_to
from scansift.train.simulate.anatomy import Section
from scansift.train.simulate.protocol import Content
from scansift.train.simulate.tissues import T

ORGANS = 9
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
    """Draw a rounded box, streaked with fat if it is a body, with walled ellipses inside it."""
    bend = (draw.field(4, 2) * 0.08 + draw.field(10, 2) * 0.02) * is_body
    down, across = map(torch.add, draw.coordinates(), bend.chunk(2, dim=1))
    height = torch.where(draw.bernoulli(0.25), draw.uniform(1, 3), draw.uniform(0.55, 1))
    power = torch.where(draw.bernoulli(0.6), 2, draw.uniform(2, 6))
    width = torch.where(is_body, draw.uniform(0.6, 1.6), draw.uniform(0.75, 1))
    reach = ((down / height).abs() ** power + (across / width).abs() ** power) ** (1 / power)
    tissue = torch.where(is_body, T.MUSCLE, draw.choice((T.CORTEX, T.CSF, T.WHITE)))
    streaks = (draw.field(12) + 0.6 * draw.field(40)).abs() < draw.uniform(0, 0.45)
    tissue = torch.where(streaks & is_body, T.FAT, tissue)
    crowding = torch.where(is_body, 0.9, draw.bernoulli(0.5) * draw.uniform())
    for _ in range(ORGANS):
        rows = (down - draw.normal(0.35)) / draw.normal(0.5).exp()
        organ = torch.hypot(rows, across - draw.normal(0.35)) / draw.uniform(0.05, 0.4)
        filled = draw.choice(_FILLINGS).where(organ < draw.uniform(0.75, 1), draw.choice(_WALLS))
        tissue = torch.where((organ < 1) & (draw.uniform() < crowding), filled, tissue)
    is_rind = (reach > draw.uniform(0.72, 0.98)) & (is_body | draw.bernoulli(0.45))
    tissue = torch.where(is_rind, torch.where(is_body, T.FAT, draw.choice(_WALLS)), tissue)
    return tissue.masked_fill(reach > 1, T.AIR).expand_as(head)
