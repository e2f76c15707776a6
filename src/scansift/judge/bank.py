"""The features of scans that a model was trained on: the negatives for each taught label."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scansift.pickling import PickledAsFields
from scansift.records import Floats

FULL_SIZE = 400  # A bank of fewer scans is trusted less.
MAX_SIZE = 800  # Each adds to the file, and to the time that a taught model takes over a scan.
SHRINKAGE = 0.1  # Draws the covariance towards a sphere, lest directions of little variance rule.
SPREAD_FLOOR = 0.05  # Of the median, for features that hardly vary.


class _Whitening(NamedTuple):
    """A low-rank whitening: the covariance has no more axes than the bank has scans."""

    centre: Floats
    spread: Floats
    axes: Floats
    shortening: Floats


@dataclass(frozen=True)
class FeatureBank(PickledAsFields):
    """The labels and wide features of training scans.

    No feature is dropped: the embedding alone loses the directions in which new kinds differ.

    Attributes:
        points: Shape (scans, features), in 16 bits.
    """

    labels: NDArray[np.str_]
    points: Floats

    @property
    def fullness(self) -> float:
        """Its size as a share of one that is large enough to trust, from 0 to 1."""
        return min(len(self.labels) / FULL_SIZE, 1)

    @cached_property
    def own_directions(self) -> Floats:
        """The `directions` of the bank's own scans."""
        return self.directions(self.points)

    def directions(self, points: Floats) -> Floats:
        """Whiten points (..., features) by the bank's covariance, and scale them to unit length."""
        centre, spread, axes, shortening = self._whitening
        standard = (points.astype(np.float32) - centre) / spread
        whitened = standard - (standard @ axes.T * shortening) @ axes
        directions: Floats = whitened / (np.linalg.norm(whitened, axis=-1, keepdims=True) + 1e-9)
        return directions

    @cached_property
    def _whitening(self) -> _Whitening:
        points = self.points.astype(np.float32)
        centre, spread = points.mean(axis=0), points.std(axis=0)
        spread += SPREAD_FLOOR * np.median(spread) + 1e-6
        standard = (points - centre) / spread
        squares, mixes = np.linalg.eigh((standard @ standard.T).astype(np.float64))
        floor = SHRINKAGE * squares.sum() / points.shape[1] + 1e-6
        kept = squares > 0.01 * floor
        axes = (mixes[:, kept] / np.sqrt(squares[kept])).T.astype(np.float32) @ standard
        shortening = 1 - np.sqrt(floor / (squares[kept] + floor))
        return _Whitening(centre, spread, axes, shortening.astype(np.float32))
