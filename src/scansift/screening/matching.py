"""Tell whether two signatures show one head: pick the likely pairs, and register those."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scansift.records import Floats
from scansift.screening.brain_detail import SPACING_MM, as_volume, region
from scansift.screening.fitting import evenly
from scansift.screening.grids import interpolated, slopes
from scansift.screening.signature import Signature

LISTED = 8
"""How many of the likeliest scans are kept for each."""

# The least of `Fit.evidence` for one head. Over whole brains that is a correlation of 0.42.
SAME = 0.45
# A person's brain is far from symmetric. Phantoms and averages of people fit their mirror images.
LEAST_ASYMMETRY = 0.3
# Two scans of one contrast that share this much of the brain, and correlate less, are two heads.
WHOLE, DIFFERENT = 0.6, 0.12
# For the smoothed detail and then the fine: the points, the steps, and how far each step is taken.
SCHEDULE = ((1200, 3, 1.5), (2000, 3, 1.3))
LEVER_MM = 50


class Match(Enum):
    """What two signatures show."""

    SAME = auto()
    MIRRORED = auto()
    DIFFERENT = auto()
    """This holds only if they are of one contrast."""
    UNCLEAR = auto()


class Fit(NamedTuple):
    """How well one signature fits another, once registered.

    Attributes:
        overlap: The share of the brain that both show.
    """

    correlation: float
    overlap: float

    @property
    def evidence(self) -> float:
        """Less of the brain needs a higher correlation, as chance gives it more easily."""
        return float(np.arctanh(min(self.correlation, 0.99)) * np.sqrt(self.overlap))


def likeliest(
    descriptors: Floats,
    numbers: NDArray[np.int64],
    others: Iterable[tuple[NDArray[np.int64], Floats]],
) -> list[list[int]]:
    """For each descriptor, list the most alike of those with lower numbers, the best first.

    Args:
        descriptors: Shaped (scans, 2, n).
        others: Batches of numbers and their descriptors.
    """
    listed: NDArray[np.int64] = np.zeros((len(numbers), 0), np.int64)
    scores: Floats = np.zeros((len(numbers), 0), np.float32)
    for batch, theirs in others:
        # Neither an inverted contrast nor a mirror changes the size of either part's product.
        products = np.abs(descriptors.swapaxes(0, 1) @ theirs.transpose(1, 2, 0)).sum(axis=0)
        scores = np.hstack([scores, products * (batch < numbers[:, None])])
        listed = np.hstack([listed, np.broadcast_to(batch, products.shape)])
        best = np.argpartition(-scores, min(LISTED, scores.shape[1] - 1))[:, :LISTED]
        listed, scores = np.take_along_axis(listed, best, 1), np.take_along_axis(scores, best, 1)
    order = np.argsort(-scores)
    listed, scores = np.take_along_axis(listed, order, 1), np.take_along_axis(scores, order, 1)
    return [each[own > 0].tolist() for each, own in zip(listed, scores, strict=True)]


def match(one: Signature, other: Signature) -> Match:
    """Compare two heads. One's contrast may be the inverse of the other's, as in T1w and T2w."""
    symmetric, asymmetric = (one.descriptor * other.descriptor).sum(axis=1)
    sign, is_mirrored = np.sign(symmetric), symmetric * asymmetric < 0
    likely, unlikely = (other.mirrored(), other) if is_mirrored else (other, other.mirrored())
    fit = register(one, likely, sign)
    if fit.evidence >= SAME:
        if fit.correlation - register(one, unlikely, sign).correlation < LEAST_ASYMMETRY:
            return Match.UNCLEAR
        return Match.MIRRORED if is_mirrored else Match.SAME
    is_different = (
        one.is_aligned and other.is_aligned and fit.overlap >= WHOLE and fit.correlation < DIFFERENT
    )
    return Match.DIFFERENT if is_different else Match.UNCLEAR


def register(one: Signature, other: Signature, sign: float = 1) -> Fit:
    """Find the affine transform between two signatures by Gauss-Newton steps."""
    fixed, moving = sorted((one, other), key=lambda each: each.seen.sum())
    mask, in_view = region()[0], as_volume(moving.seen)
    voxels = np.flatnonzero(as_volume(fixed.seen))
    middle, change = np.divide(mask.shape, 2), np.zeros((3, 4), np.float32)

    def sample(count: int) -> tuple[NDArray[np.intp], Floats, Floats]:
        chosen = voxels[evenly(len(voxels), count)]
        places = np.array(np.unravel_index(chosen, mask.shape), np.float32).T + 0.5
        levers = np.column_stack([(places - middle) * SPACING_MM / LEVER_MM, np.ones(len(chosen))])
        return chosen, (places * SPACING_MM).T, levers.T.astype(np.float32)

    def is_seen(places_mm: Floats) -> Floats:
        nearest = (places_mm / SPACING_MM[:, None]).astype(np.intp)
        return np.asarray(in_view.take(np.ravel_multi_index(tuple(nearest), mask.shape, "clip")))

    for own, theirs, (count, steps, reach) in zip(fixed.grids, moving.grids, SCHEDULE, strict=True):
        chosen, positions_mm, levers = sample(count)
        for _ in range(steps):
            places_mm = positions_mm + change @ levers
            seen, (corners, shares) = is_seen(places_mm), theirs.around(places_mm)
            wanted, found = sign * own.values.take(chosen) * seen, interpolated(corners, shares)
            gradients = slopes(corners, shares) * seen / SPACING_MM[:, None]
            jacobian = (gradients[:, None] * levers).reshape(12, -1)
            gain = np.linalg.norm(found * seen) / (np.linalg.norm(wanted) + 1e-9)
            hessian = jacobian @ jacobian.T
            hessian += (1e-4 * np.trace(hessian) + 1e-6) * np.eye(12)
            step = np.linalg.solve(hessian, jacobian @ (gain * wanted - found))
            change += reach * step.reshape(3, 4)
    chosen, positions_mm, levers = sample(len(voxels) // 3)
    seen = is_seen(places_mm := positions_mm + change @ levers)
    wanted = sign * fixed.grids[1].values.take(chosen) * seen
    found = moving.grids[1].at(places_mm) * seen
    correlation = wanted @ found / (np.linalg.norm(wanted) * np.linalg.norm(found) + 1e-9)
    return Fit(float(correlation), float(seen.mean() * fixed.seen.mean()))
