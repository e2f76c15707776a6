"""Faults of one volume that are plain without any other scan."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from scansift.classes import CLASSES
from scansift.records import UNKNOWN, Floats
from scansift.screening import measures as at
from scansift.screening.defect import Defect, Scope
from scansift.screening.excerpt import Excerpt
from scansift.screening.result import Fault

# Each limit is on the scale of its measure, beyond all but the oddest good scans.
SHAPELESS = 2.0
SLICE_GAP, BAND_GAP, CLIFF = 0.4, 0.75, 0.7
GROSS_NOISE, GROSS_GHOSTING, GROSS_MOTION = -3.2, -2.6, -1.0
GLARING = 0.4
# How much of its widest section a head may have at its end: by area, and in one slice by length.
CUT_AREA, CUT_LENGTH = 0.72, 0.82
CLOSED = 0.6
HEAD_MM = (100, 235)
SLAB_MM = 50
FEWEST_LINES = 64
# A head that ends at its widest is cut off below if it is less tall than this share of its length.
LEAST_HEIGHT = 0.38

STRUCTURAL = ("T1w", "T1w-post", "T2w", "FLAIR", "PD")
"""The classes that are meant to show the whole brain, sharply."""

BODY = "non-head"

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
    def of(cls, excerpt: Excerpt, axis: int) -> Self:
        """Measure it where the anatomy ends, since zeros may fill the field of view beyond."""
        shares = at.areas(excerpt, axis)
        shares /= shares.max()
        filled = np.flatnonzero(shares >= 0.1)
        inside = shares[filled[0] : filled[-1] + 1]
        edge = 2 if axis else 1  # Shrinking has blurred the rows and columns.
        ends = float(inside[:edge].max()), float(inside[-edge:].max())
        return cls(excerpt.extent_mm[axis] * len(inside) / len(shares), ends)


def lone_defects(excerpt: Excerpt, measures: Floats, motion: float | None) -> list[Defect]:
    """Return what would be wrong with a scan, the plainest first. See also `applies`."""
    if measures[at.SHAPELESSNESS] > SHAPELESS:
        severity = float(np.exp(measures[at.SHAPELESSNESS] - SHAPELESS)) + 2
        scope: Scope = "anatomy" if np.ptp(excerpt.overview) else "any"
        return [Defect(Fault.NO_ANATOMY, severity, "it shows only noise or nothing", scope=scope)]
    defects = list(_blanks(excerpt, measures))
    spans = [Span.of(excerpt, axis) for axis in range(3)]
    if excerpt.plane is None or any(map(_could_span_a_head, spans[1:])):
        of_heads = [*_cuts(excerpt, spans), *_artefacts(excerpt, measures, motion)]
        # A spine or a limb runs on beyond the top, so then only the class can tell that it is none.
        if excerpt.plane in ("sagittal", "coronal") and spans[1].ends[0] > CLOSED:
            of_heads = [replace(each, scope="surely structural") for each in of_heads]
        defects += of_heads
    return defects


def applies(defect: Defect, label: str, sure: bool) -> bool:
    """Whether it is a fault in a scan of that class. A bad scan's class is often in doubt."""
    known = CLASSES.get(label, CLASSES[UNKNOWN])
    match defect.scope:
        case "any":
            return True
        case "steady series":  # A tracer washes in and out, and a film moves.
            return bool({"MR", "CT"} & set(known.modalities)) or known.label == UNKNOWN
        case "anatomy":
            return not sure or known.core or label == BODY or label not in CLASSES
        case "head":
            return known.core or (not sure and label != BODY)
        case "structural":
            return label in STRUCTURAL or (not sure and label != BODY)
        case "surely structural":
            return label in STRUCTURAL


def _could_span_a_head(span: Span) -> bool:
    return HEAD_MM[0] <= span.length_mm <= HEAD_MM[1] and min(span.ends) < CLOSED


def _blanks(excerpt: Excerpt, measures: Floats) -> Iterator[Defect]:
    blank = at.blank_slice(excerpt)
    ends_early = measures[at.CLIFF] / CLIFF * (excerpt.extent_mm[0] > SLAB_MM)
    severity = float(max(measures[at.SLICE_GAP] / SLICE_GAP, ends_early))
    if blank is not None and severity > 1:
        yield Defect(
            Fault.BLANK_SLICES, severity, f"slice {blank + 1} is empty", blank, None, "anatomy"
        )
    elif (severity := float(measures[[at.ROW_GAP, at.COLUMN_GAP]].max() / BAND_GAP)) > 1:
        yield Defect(
            Fault.BLANK_SLICES, severity, "a band across the slices is empty", scope="head"
        )


def _cuts(excerpt: Excerpt, spans: list[Span]) -> Iterator[Defect]:
    """A head rounds off on every side but the neck's. A slab, by design, is open on both."""
    if excerpt.plane is None:
        return
    longest_mm = max(each.length_mm for each in spans)
    is_rounded = any(max(each.ends) < CLOSED for each in spans[1:])
    for axis, (span, sides) in enumerate(zip(spans, _SIDES[excerpt.plane], strict=True)):
        limit = CUT_AREA if spans[0].length_mm > SLAB_MM else CUT_LENGTH
        for side, end, opposite in zip(sides, span.ends, span.ends[::-1], strict=True):
            if side == "top":
                cut = span.length_mm > SLAB_MM and is_rounded
            elif side == "bottom":
                cut = opposite < CLOSED and span.length_mm < LEAST_HEIGHT * longest_mm
            else:
                cut = opposite < CLOSED
            if cut and end > limit and span.length_mm > SLAB_MM / 2:
                sign = f"the brain is cut off at the {side}"
                scope: Scope = "head" if axis and side not in ("top", "bottom") else "structural"
                yield Defect(Fault.OUT_OF_VIEW, end / limit, sign, scope=scope)


def _artefacts(excerpt: Excerpt, measures: Floats, motion: float | None) -> Iterator[Defect]:
    lines = min(excerpt.slices.shape[1:])
    if lines < FEWEST_LINES:
        return
    # With few lines, anatomy itself makes echoes.
    echo = measures[at.GHOSTING] - GROSS_GHOSTING - max(np.log(2 * FEWEST_LINES / lines), 0)
    moved = -np.inf if motion is None else (motion - GROSS_MOTION) / 2
    for fault, log_severity, sign in (
        (Fault.NOISE, measures[at.AIR_NOISE] - GROSS_NOISE, "it is very grainy"),
        (Fault.GHOSTING_OR_BLUR, moved, "it has the ripples and blur of gross motion"),
        (Fault.GHOSTING_OR_BLUR, echo, "the head has ghosts"),
    ):
        if log_severity > 0:
            yield Defect(fault, 1 + float(log_severity), sign, scope="structural")
    # Ghosts this strong may give the scan another class, and no class has them by nature.
    if echo > GLARING:
        yield Defect(Fault.GHOSTING_OR_BLUR, 1 + float(echo), "the head has ghosts", scope="head")
