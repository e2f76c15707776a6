"""Find which values are background, black and white, whatever units a scan is in."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from scansift.records import Floats

CT_WINDOW_HU = (-100.0, 200.0)
# A value is foreground when it lies this share of the window away from the background.
FOREGROUND = 0.12
BLACK_QUANTILE, WHITE_QUANTILE = 0.01, 0.995
NEARLY_WHITE = 0.95
_COARSE_PX = 48


def coarse_step(slices: Floats) -> int:
    """Return the stride that leaves enough pixels for statistics, and no more."""
    return max(1, min(slices.shape[1:]) // _COARSE_PX)


def coarsen(slices: Floats) -> Floats:
    """Return a small copy of slices (n, rows, columns)."""
    step = coarse_step(slices)
    return np.ascontiguousarray(slices[:, step // 2 :: step, step // 2 :: step])


@dataclass(frozen=True)
class Window:
    """The values that are shown as black and white, and the one that surrounds the anatomy."""

    black: float
    white: float
    background: float
    hounsfield: bool = False

    @classmethod
    def of(cls, coarse: Floats) -> Self:
        """Fit a window to slices (n, rows, columns). Outside CT, their units do not matter."""
        values = np.sort(coarse, axis=None)
        if _is_hounsfield(values):
            return cls(*CT_WINDOW_HU, background=CT_WINDOW_HU[0], hounsfield=True)
        border = np.sort(
            np.hstack([coarse[:, 0], coarse[:, -1], coarse[..., 0], coarse[..., -1]]), None
        )
        black = _quantile(values, BLACK_QUANTILE)
        # A tight field of view has anatomy on most of its border, so take less than the median.
        background = max(black, _quantile(border, 0.3))
        floor = background + FOREGROUND * (_quantile(values, WHITE_QUANTILE) - background)
        foreground = values[min(int(values.searchsorted(floor, "right")), values.size - 1) :]
        white = _quantile(foreground, WHITE_QUANTILE)
        return cls(black, white if white > black else black + max(1, abs(black)), background)

    def legible(self, coarse: Floats) -> Self:
        """Return a window for people to look at. This one leaves a CT's localizer all white."""
        anatomy = np.sort(coarse[self.foreground(coarse)])
        if not anatomy.size or self.scale(anatomy[[len(anatomy) // 2]])[0] < NEARLY_WHITE:
            return self
        black, white = _quantile(anatomy, BLACK_QUANTILE), _quantile(anatomy, WHITE_QUANTILE)
        return replace(self, black=black, white=white) if white > black else self

    def scale(self, values: Floats) -> Floats:
        """Map black to 0 and white to 1, without clipping."""
        return (values - self.black) / (self.white - self.black)

    def foreground(self, values: Floats) -> NDArray[np.bool_]:
        """Mark the values that are anatomy rather than background."""
        return values > self.background + FOREGROUND * (self.white - self.background)


def _quantile(ascending: Floats, share: float) -> float:
    return float(ascending[int(share * (ascending.size - 1))])


def _is_hounsfield(ascending: Floats) -> bool:
    """Look for CT's two peaks, air and soft tissue, with a valley between them."""
    bands = ascending.searchsorted([-1100, -900, -700, -500, -100, 150])
    air, _, valley, _, tissue = np.diff(bands) / ascending.size
    return bool(min(air, tissue) > max(0.02, 2 * valley))
