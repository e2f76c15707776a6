"""Random numbers and fields, one per slice of a batch, and the filters that use them."""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor


class BatchRng:
    """Draws from torch's generator, shaped (n, 1, 1, 1) to act on images (n, channels, h, w)."""

    def __init__(self, count: int, size_px: int, device: torch.device) -> None:
        self.count, self.size_px, self.device = count, size_px, device

    def uniform(self, low: float = 0, high: float = 1) -> Tensor:
        """Draw evenly between two values."""
        return torch.empty(self.count, 1, 1, 1, device=self.device).uniform_(low, high)

    def normal(self, sigma: float = 1) -> Tensor:
        """Draw from a normal distribution with a mean of zero."""
        return torch.empty(self.count, 1, 1, 1, device=self.device).normal_(0, sigma)

    def bernoulli(self, probability: float) -> Tensor:
        """Draw True with that probability."""
        return self.uniform() < probability

    def sign(self) -> Tensor:
        """Draw -1 or 1."""
        return self.bernoulli(0.5) * 2.0 - 1

    def choice(self, values: Sequence[int]) -> Tensor:
        """Draw one of some small whole numbers."""
        table = torch.tensor(values, dtype=torch.uint8, device=self.device)
        return table[self.uniform(0, len(values) - 1e-3).long()]

    def field(self, cells: int, channels: int = 1) -> Tensor:
        """Draw smooth images of about unit variance, with `cells` features along a side."""
        coarse = torch.randn(self.count, channels, cells, cells, device=self.device)
        # As two small products, which is many times faster than bicubic resizing on a GPU.
        centres = torch.linspace(0, cells - 1, self.size_px, device=self.device)[:, None]
        basis = torch.exp(-((centres - torch.arange(cells, device=self.device)) ** 2))
        basis = F.normalize(basis, dim=1)
        return basis @ coarse @ basis.T

    def coordinates(self) -> tuple[Tensor, Tensor]:
        """Return pixel centres in -1..1, down and across, shaped to broadcast."""
        line = (torch.arange(self.size_px, device=self.device) + 0.5) * 2 / self.size_px - 1
        return line.view(1, 1, -1, 1), line.view(1, 1, 1, -1)


def apply_to(chosen: Tensor, effect: Callable[..., Tensor], *tensors: Tensor) -> Tensor:
    """Return the first tensor, with `effect(*tensors, draw)` computed for the chosen rows alone."""
    images, rows = tensors[0], chosen.flatten().nonzero().flatten()
    if not len(rows):
        return images
    draw = BatchRng(len(rows), images.shape[-1], images.device)
    return images.index_copy(0, rows, effect(*(each[rows] for each in tensors), draw))


def blur(images: Tensor, down_px: Tensor, across_px: Tensor) -> Tensor:
    """Smooth each image with its own Gaussian sigmas."""
    line = torch.arange(images.shape[-1], device=images.device)
    gaps = (line[:, None] - line) ** 2

    def kernel(sigma: Tensor) -> Tensor:
        # The clamp keeps out subnormal numbers, which are very slow on a CPU.
        return torch.softmax((-gaps / (2 * sigma**2 + 1e-6)).clamp(min=-30), dim=-1)

    down = kernel(down_px)
    return down @ images @ (down if across_px is down_px else kernel(across_px)).mT


def resample(images: Tensor, down: Tensor, across: Tensor, mode: str = "bilinear") -> Tensor:
    """Read images at coordinates in -1..1, repeating their edges beyond that."""
    shape = images[:, :1].shape
    grid = torch.stack([across.expand(shape), down.expand(shape)], dim=-1)[:, 0]
    return F.grid_sample(images, grid, mode, padding_mode="border", align_corners=False)


def quantiles(images: Tensor, *shares: float) -> list[Tensor]:
    """Estimate quantiles of each image's first channel."""
    values = images[:, 0, ::3, ::3].flatten(1).sort().values
    return [values[:, int(share * values.shape[1])].view(-1, 1, 1, 1) for share in shares]
