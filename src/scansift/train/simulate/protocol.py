"""How one simulated scan is acquired."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from scansift.records import Floats


class Content(IntEnum):
    """What a simulated image shows."""

    HEAD = 0
    BODY = 1
    PHANTOM = 2
    # These are drawn whole, not scanned.
    PROJECTION = 3
    PICTURE = 4


@dataclass
class ScanProtocol:
    """The settings of a simulated scan: numbers for one, or tensors (n, 1, 1, 1) for a batch.

    Amplitudes are relative to the brain's signal, which is about 1.
    """

    first: Any  # Each tissue's signal; in a batch, shaped (n, tissues).
    second: Any = None  # The same in another volume of a series.
    series: Any = False
    content: Any = Content.HEAD
    lesion: Any = 0  # The tissue of the disease that such a scan is often taken for.
    axial_share: Any = 0.68
    pixel_mm: Any = 1.0
    thickness_mm: Any = 1.0
    blur_mm: Any = 0.0
    vessels: Any = 1.0  # How wide small vessels seem.
    texture: Any = 0.03
    bias: Any = 0.0
    dropout: Any = 0.0
    distortion_mm: Any = 0.0
    ghost: Any = 0.0
    ringing_motion_mm: Any = 0.0  # Motion within a volume, which rings.
    motion_mm: Any = 0.0  # Between the two volumes.
    first_fibres: Any = 0.0  # How much white matter varies with the direction of its fibres.
    second_fibres: Any = 0.0
    noise: Any = 0.0
    counting_noise: Any = False  # Whether noise grows with the signal.
    signed: Any = False  # Else the magnitude is taken.
    static: Any = 0.0  # Noise where there is no signal, as in a ratio or a phase.
    pattern: Any = 0.0  # A smooth random field, added.
    wrapped: Any = False
    threshold: Any = 0.0  # Fainter values become zero.
    fitted_above: Any = 0.0  # A map is zero where `second`, the scan that it is from, is fainter.
    subtracted: Any = False  # Whether the second volume is taken from the first.
    rainbow: Any = False  # Whether it is the brightness of a colour map.
    stripped: Any = False
    masked: Any = False  # Whether air is set to zero.
    black: Any = 0.0
    white: Any = 0.0  # With black, a fixed window. Zero leaves it to the image's quantiles.
    hounsfield: Any = False


class Rng:
    """Draws the random numbers that protocols are made of."""

    def __init__(self, seed: int) -> None:
        self.generator = np.random.default_rng(seed)

    def __call__(self, low: float, high: float) -> float:
        """Draw evenly between two values."""
        return low + (high - low) * self.generator.random()

    def scale(self, low: float, high: float) -> float:
        """Draw evenly between the logarithms of two values."""
        return float(low * (high / low) ** self.generator.random())

    def bernoulli(self, probability: float) -> bool:
        """Draw True with that probability."""
        return self.generator.random() < probability

    def vary(self, values: Floats, sigma: float | Floats) -> Floats:
        """Multiply each value by its own log-normal factor."""
        return values * np.exp(sigma * self.generator.standard_normal(len(values)))
