"""The input and output of the anomaly detectors of Belton, Lawlor and Curran 2021."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Slices = NDArray[np.uint8]
"""One scan, shaped (slices, size, size)."""


@dataclass(frozen=True)
class Detector:
    """A method that has been fitted to references. It flags a score above the threshold."""

    score: Callable[[Slices], float]
    threshold: float
