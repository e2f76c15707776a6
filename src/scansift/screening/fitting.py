"""Fit the template to a sample of a scan's voxels, from given starts.

The scan is modelled as a weighted sum of the template's tissues under a linear shading. The
weights and the affine transform are fitted in turn, by least squares.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scansift.records import Floats
from scansift.screening import template
from scansift.screening.grids import Grid, interpolated, slopes

# How much a head's size and its proportions are held to the template's, against the residuals.
SIZE_PRIOR, SHAPE_PRIOR = 0.5, 3
SLOPE_PRIOR, LONGEST_STEP = 0.01, 0.2
RIDGE = 1e-4

Fitted = tuple[Floats, Floats, float]
"""A transform, its weights and its misfit, as in a `Placement`."""


@dataclass(frozen=True)
class Points:
    """A sample of a scan's voxels in and around the anatomy."""

    positions_mm: Floats
    values: Floats

    @classmethod
    def of(cls, grid: Grid, box_mm: Floats, count: int) -> "Points":
        low_mm, high_mm = box_mm
        first = np.maximum(low_mm / grid.spacing_mm, 0).astype(int)
        last = np.minimum(np.ceil(high_mm / grid.spacing_mm), grid.shape).astype(int)
        chosen = evenly(int(np.prod(last - first)), count)
        voxels = np.array(np.unravel_index(chosen, last - first)) + first[:, None]
        return cls.at((voxels + 0.5) * grid.spacing_mm[:, None], grid.values[tuple(voxels)])

    @classmethod
    def at(cls, positions_mm: Floats, brightness: Floats) -> "Points":
        """Take the brightness at these positions, which are shaped (3, n)."""
        values = np.maximum(brightness, 0)
        # Fat and fluid would otherwise outweigh the brain.
        return cls(positions_mm.astype("f4"), (2 * values / (1 + values)).astype("f4"))


def evenly(total: int, count: int) -> NDArray[np.intp]:
    """Pick about `count` of some voxels. Steps of the golden ratio spread evenly over any shape."""
    return np.unique((np.arange(min(count, total)) * 0.6180339887 % 1 * total).astype(np.intp))


def fit_transforms(
    points: Points, transforms: Floats, tissues: Grid, steps: int
) -> Iterator[Fitted]:
    """Improve several transforms (n, 3, 4) side by side by Gauss-Newton steps."""
    fit = _Fit(points, tissues, transforms.astype("f4"), np.zeros((len(transforms), 3), "f4"))
    for _ in range(steps):
        fit = fit.improved()
    misfits = fit.residuals.var(axis=1) / (points.values.var() + 1e-9)
    return zip(fit.transforms, fit.weights[..., 0], misfits.tolist(), strict=True)


@dataclass
class _Fit:
    """The tissues' weights that best explain some points under each of several transforms.

    Attributes:
        slopes: Of each transform's shading, per 100 mm.
    """

    points: Points
    tissues: Grid
    transforms: Floats
    slopes: Floats

    def __post_init__(self) -> None:
        count, size = len(self.transforms), len(self.points.values)
        places = self.transforms[..., :3] @ self.points.positions_mm + self.transforms[..., 3:]
        self.offsets = (places - template.CENTRE_MM[:, None]) / 100
        self.shading = (1 + (self.slopes[:, None] @ self.offsets)[:, 0]).clip(0.1)
        self.corners, self.shares = self.tissues.around(places.transpose(1, 0, 2).reshape(3, -1))
        shares = interpolated(self.corners, self.shares).reshape(count, size, -1)
        self.design = design = np.ones((count, size, len(template.TISSUES) + 1), "f4")
        design[..., 1:] = shares * self.shading[..., None]
        gram = design.mT @ design + RIDGE * size * np.eye(design.shape[2], dtype="f4")
        self.weights = np.linalg.solve(gram, design.mT @ self.points.values[:, None])
        self.residuals = self.points.values - (design @ self.weights)[..., 0]

    def improved(self) -> "_Fit":
        """Take one step."""
        jacobian, residuals, count = self._jacobian(), self.residuals, len(self.transforms)
        variance = residuals.var(axis=1, keepdims=True)
        # Large residuals are disease or faults, and count for less.
        trust = 1 / (1 + residuals**2 / (4 * variance + 1e-9))
        weighted = jacobian * trust[:, None] / residuals.shape[1]
        hessian = (weighted @ jacobian.mT).astype(float) + RIDGE * np.eye(jacobian.shape[1])
        descent = (weighted @ residuals[..., None])[..., 0].astype(float)
        matrices = self.transforms[..., :3]
        strains = ((matrices @ matrices.mT - np.eye(3)) / 2).reshape(count, 9)
        hessian[:, :9, :9] += variance[..., None] * _PRIOR
        descent[:, :9] -= variance * strains @ _PRIOR
        hessian[:, 12:15, 12:15] += SLOPE_PRIOR * np.eye(3)
        descent[:, 12:15] -= SLOPE_PRIOR * self.slopes
        change = np.linalg.solve(hessian, descent[..., None])[..., 0].astype("f4")
        change /= np.maximum(np.abs(change[:, :12]).max(axis=1, keepdims=True) / LONGEST_STEP, 1)
        centred = self.transforms - np.pad(template.CENTRE_MM[:, None], ((0, 0), (3, 0)))
        transforms = self.transforms + change[:, :9].reshape(count, 3, 3) @ centred
        transforms[..., 3] += 100 * change[:, 9:12]
        return _Fit(self.points, self.tissues, transforms, self.slopes + change[:, 12:15])

    def _jacobian(self) -> Floats:
        """Differentiate by the matrix (9), the shift (3), the shading (3) and the weights."""
        count, size = self.residuals.shape
        brightness = (self.corners.reshape(8, count, size, -1) @ self.weights[:, 1:]).reshape(8, -1)
        per_mm = slopes(brightness, self.shares) / self.tissues.spacing_mm.astype("f4")[:, None]
        gradients = per_mm.reshape(3, count, size).transpose(1, 0, 2) * 100 * self.shading[:, None]
        unshaded = (self.points.values - self.residuals - self.weights[:, 0]) / self.shading
        by_matrix = (gradients[:, :, None] * self.offsets[:, None]).reshape(count, 9, size)
        return np.hstack([by_matrix, gradients, self.offsets * unshaded[:, None], self.design.mT])


def _prior() -> Floats:
    """Return the quadratic form that weighs a strain, flattened to nine numbers."""
    size = np.outer(np.eye(3), np.eye(3)) / 3
    symmetric = (np.eye(9) + np.eye(9)[np.arange(9).reshape(3, 3).T.ravel()]) / 2
    return SIZE_PRIOR * size + SHAPE_PRIOR * (symmetric - size)


_PRIOR = _prior()
