"""Whole-head tissue maps, with the smooth fields that anatomy is varied by."""

import hashlib
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Self

import nibabel
import numpy as np
import torch
from torch import Tensor

from scansift.errors import ScansiftError
from scansift.train.simulate.tissues import BRAIN, T

_MAPS = "*.nii*"
NOISE_SIDE = 128  # A power of two.
NOISE_SIGMAS_MM = (1.0, 3.0, 3.0, 8.0)


class Proximity(IntEnum):
    """The channels after the tissue: how much of a voxel's surroundings is that, in 0..255."""

    HEAD = 1
    CAVITY = 2
    BRAIN = 3
    WHITE = 4
    VENTRICLE = 5
    BONE = 6
    SINUS = 7


@dataclass(frozen=True)
class TissueMaps:
    """All maps in one flat array, so that a batch is cut from many heads at once.

    Attributes:
        voxels: Shape (all voxels, 8): the tissue, then the `Proximity` channels.
        starts, shapes, centres: Each head's first voxel, its shape, and its brain's centre.
        noise: Shape (NOISE_SIDE ** 3, 4): tiling random fields of unit variance, fine to coarse.
    """

    voxels: Tensor
    starts: Tensor
    shapes: Tensor
    centres: Tensor
    noise: Tensor

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> Self:
        """Read the folder's 1 mm RAS maps, whose values are `Tissue`s."""
        maps = [_read(path).to(device) for path in sorted(folder.glob(_MAPS))]
        if not maps:
            raise ScansiftError(f"{folder} holds no tissue maps (.nii or .nii.gz).")
        sizes = torch.tensor([0] + [each.numel() for each in maps[:-1]])
        return cls(
            voxels=torch.cat([_with_fields(each) for each in maps]),
            starts=sizes.cumsum(0).to(device),
            shapes=torch.tensor([each.shape for each in maps], device=device),
            centres=torch.stack([(each == T.CORTEX).nonzero().float().mean(0) for each in maps]),
            noise=_noise().to(device),
        )

    def sample(self, heads: Tensor, points: list[Tensor]) -> Tensor:
        """Read the nearest voxels, given R, A and S in mm from each brain's centre."""
        index = torch.zeros((), dtype=torch.int32, device=heads.device)
        for axis, along in enumerate(points):
            length = self.shapes[heads, axis].int()
            voxel = (along + self.centres[heads, axis]).int().clamp(min=0).minimum(length - 1)
            index = index * length + voxel
        return _rows(self.voxels, index + self.starts[heads])

    def texture(self, points: list[Tensor]) -> tuple[Tensor, ...]:
        """Read the four noise fields."""
        right, front, top = (along.floor().int() & (NOISE_SIDE - 1) for along in points)
        return _rows(self.noise, (right * NOISE_SIDE + front) * NOISE_SIDE + top).float().unbind()


def maps_digest(folder: Path) -> str:
    """Hash a folder's tissue maps, without the work of loading them."""
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(folder.glob(_MAPS))))).hexdigest()


def _rows(table: Tensor, index: Tensor) -> Tensor:
    """Fetch rows of eight bytes, each in one read, and put their columns first."""
    packed = table.view(torch.int64)[:, 0].index_select(0, index.flatten())
    return packed[:, None].view(table.dtype).T.contiguous().view(-1, *index.shape)


def _read(path: Path) -> Tensor:
    tissue = np.asarray(nibabel.Nifti1Image.from_filename(path).dataobj)
    if tissue.ndim != 3 or tissue.max() > T.MARROW or not (tissue == T.CORTEX).any():
        raise ScansiftError(f"{path} is no tissue map: it needs 3 axes and values of 0 to 18.")
    return torch.from_numpy(np.pad(np.ascontiguousarray(tissue, np.uint8), 1))


def _smooth(mask: Tensor, sigma_mm: float) -> Tensor:
    values = mask.float()
    for length in mask.shape:
        line = torch.arange(length, device=mask.device)
        kernel = torch.exp(-((line[:, None] - line) ** 2) / (2 * sigma_mm**2))
        kernel = kernel * (kernel > 1e-6) / (sigma_mm * (2 * torch.pi) ** 0.5)
        values = torch.tensordot(values, kernel, dims=([0], [0]))
    return values


def _with_fields(tissue: Tensor) -> Tensor:
    def near(kinds: list[T], sigma_mm: float) -> Tensor:
        return _smooth(torch.isin(tissue, torch.tensor(kinds).to(tissue)), sigma_mm)

    sinus = ((tissue == T.AIR) & (_smooth(tissue > 0, 10) > 0.6)) | (tissue == T.MUCOSA)
    fields = {
        Proximity.HEAD: _smooth(tissue > 0, 6),
        Proximity.CAVITY: near([*BRAIN, T.VENTRICLE, T.CSF, T.PLEXUS], 2.5),
        Proximity.BRAIN: near(BRAIN, 1.3),
        Proximity.WHITE: near([T.WHITE, T.LESION], 1.5),
        Proximity.VENTRICLE: near([T.VENTRICLE], 3),
        Proximity.BONE: near([T.BONE, T.MARROW], 1.8),
        Proximity.SINUS: 3 * _smooth(sinus, 10),
    }
    levels = [(255 * fields[each]).clamp(0, 255).to(torch.uint8) for each in Proximity]
    return torch.stack([tissue, *levels], dim=-1).view(-1, 8)


def _noise() -> Tensor:
    white = torch.randn(4, *[NOISE_SIDE] * 3, generator=torch.Generator().manual_seed(0))
    line = torch.fft.fftfreq(NOISE_SIDE) ** 2
    squared = line[:, None, None] + line[:, None] + line
    sigmas = torch.tensor(NOISE_SIGMAS_MM).view(4, 1, 1, 1)
    gain = torch.exp(-2 * (torch.pi * sigmas) ** 2 * squared)
    spectrum = torch.fft.fftn(white, dim=(1, 2, 3)) * gain
    fields: Tensor = torch.fft.ifftn(spectrum, dim=(1, 2, 3)).real.flatten(1)
    return (fields / fields.std(dim=1, keepdim=True)).T.half().contiguous()
