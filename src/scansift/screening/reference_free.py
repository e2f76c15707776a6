"""Find the faults of one volume that show without any reference."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from scansift.screening.defect import Defect, Scope
from scansift.screening.images import QcImages
from scansift.screening.limits import REFERENCE_FREE as LIMITS
from scansift.screening.measures import blank_slice, section_areas
from scansift.screening.result import Fault

Measures = Mapping[str, np.float32]

# The largest section that a head may end with, as a share of its widest: by area, and in a slab
# by length. An end below `ROUNDED` is where the anatomy itself ends.
CUT_AREA, CUT_LENGTH, ROUNDED = 0.72, 0.82, 0.6
HEAD_MM = (100, 235)
SLAB_MM = 50
# A head that ends at its widest is cut off below if it is less tall than this share of its length.
MIN_HEIGHT = 0.38
MIN_LINES = 64
# Ghosting this far above its limit may give the scan another label, and no class has it by nature.
EXTREME_GHOSTING = 0.4

_SIDES = {
    "axial": (("bottom", "top"), ("front", "back"), ("right", "left")),
    "coronal": (("back", "front"), ("top", "bottom"), ("right", "left")),
    "sagittal": (("left", "right"), ("top", "bottom"), ("front", "back")),
}


class Span(NamedTuple):
    """The anatomy along one axis: its length, and each end's section as a share of the widest."""

    length_mm: float
    ends: tuple[float, float]

    @classmethod
    def of(cls, images: QcImages, axis: int) -> Self:
        """Measure the anatomy up to its own ends, since zeros may fill the field of view beyond."""
        shares = section_areas(images, axis)
        shares /= shares.max()
        filled = np.flatnonzero(shares >= 0.1)
        inside = shares[filled[0] : filled[-1] + 1]
        edge = 2 if axis else 1  # Shrinking has blurred the rows and columns.
        ends = float(inside[:edge].max()), float(inside[-edge:].max())
        return cls(images.extent_mm[axis] * len(inside) / len(shares), ends)

    @property
    def could_be_head(self) -> bool:
        """Whether it is as long as a head, and rounds off at one end at least."""
        return HEAD_MM[0] <= self.length_mm <= HEAD_MM[1] and min(self.ends) < ROUNDED


def volume_defects(images: QcImages, measures: Measures, motion: float | None) -> list[Defect]:
    """Return a volume's defects, the most obvious first, whatever its class turns out to be."""
    if (excess := measures["lack_of_structure"] - LIMITS["lack_of_structure"]) > 0:
        severity = float(np.exp(excess)) + 2
        scope: Scope = "anatomy" if np.ptp(images.overview) else "any"
        return [Defect(Fault.NO_ANATOMY, severity, "it shows only noise or nothing", scope=scope)]
    defects = list(_blanks(images, measures))
    spans = [Span.of(images, axis) for axis in range(3)]
    if images.plane is None or any(span.could_be_head for span in spans[1:]):
        of_heads = [*_cuts(images, spans), *_artefacts(images, measures, motion)]
        # A spine or a limb runs on beyond the top, so only the label can tell it from a cut head.
        if images.plane in ("sagittal", "coronal") and spans[1].ends[0] > ROUNDED:
            of_heads = [replace(each, scope="surely structural") for each in of_heads]
        defects += of_heads
    return defects


def _blanks(images: QcImages, measures: Measures) -> Iterator[Defect]:
    """Find an empty slice, or else an empty band across the slices."""

    def worst(*names: str) -> float:
        return max(float(measures[name] / LIMITS[name]) for name in names)

    blank = blank_slice(images)
    is_slab = images.extent_mm[0] <= SLAB_MM
    severity = worst("slice_gap") if is_slab else worst("slice_gap", "truncation")
    if blank is not None and severity > 1:
        sign = f"slice {blank + 1} is empty"
        yield Defect(Fault.BLANK_SLICES, severity, sign, blank, scope="anatomy")
    elif (severity := worst("row_gap", "column_gap")) > 1:
        sign = "a band across the slices is empty"
        yield Defect(Fault.BLANK_SLICES, severity, sign, scope="head")


def _cuts(images: QcImages, spans: list[Span]) -> Iterator[Defect]:
    """Find where a head is cut off. It rounds off on all sides but the neck's, unless in a slab."""
    if images.plane is None:
        return
    longest_mm = max(each.length_mm for each in spans)
    is_rounded = any(max(each.ends) < ROUNDED for each in spans[1:])
    limit = CUT_AREA if spans[0].length_mm > SLAB_MM else CUT_LENGTH
    for axis, (span, sides) in enumerate(zip(spans, _SIDES[images.plane], strict=True)):
        for side, end, opposite in zip(sides, span.ends, span.ends[::-1], strict=True):
            if side == "top":
                cut = span.length_mm > SLAB_MM and is_rounded
            elif side == "bottom":
                cut = opposite < ROUNDED and span.length_mm < MIN_HEIGHT * longest_mm
            else:
                cut = opposite < ROUNDED
            if cut and end > limit and span.length_mm > SLAB_MM / 2:
                sign = f"the brain is cut off at the {side}"
                scope: Scope = "head" if axis and side not in ("top", "bottom") else "structural"
                yield Defect(Fault.OUT_OF_VIEW, end / limit, sign, scope=scope)


def _artefacts(images: QcImages, measures: Measures, motion: float | None) -> Iterator[Defect]:
    """Find gross noise, motion and ghosting."""
    lines = min(images.slices.shape[1:])
    if lines < MIN_LINES:
        return
    # With few lines, anatomy itself looks like ghosts.
    ghosts = measures["ghosting"] - LIMITS["ghosting"] - max(np.log(2 * MIN_LINES / lines), 0)
    moved = -np.inf if motion is None else (motion - LIMITS["motion"]) / 2
    for fault, excess, sign in (
        (Fault.NOISE, measures["air_noise"] - LIMITS["air_noise"], "it is very grainy"),
        (Fault.GHOSTING_OR_BLUR, moved, "it has the ripples and blur of gross motion"),
        (Fault.GHOSTING_OR_BLUR, ghosts, "the head has ghosts"),
    ):
        if excess > 0:
            yield Defect(fault, 1 + float(excess), sign, scope="structural")
    if ghosts > EXTREME_GHOSTING:
        yield Defect(Fault.GHOSTING_OR_BLUR, 1 + float(ghosts), "the head has ghosts", scope="head")
