"""Write what screening measured and concluded into a scan's row."""

from dataclasses import fields, replace
from typing import Any

from scansift.findings import Code, Finding
from scansift.records import Result
from scansift.screening.assessment import Assessment
from scansift.screening.check import Family
from scansift.screening.checks import HEADS
from scansift.screening.groups import FEWEST_SCANS
from scansift.screening.measurement import Place
from scansift.screening.pictures import Shot
from scansift.screening.qc_scan import QcScan
from scansift.screening.result import Fault, ScreenResult

TOO_FEW = (
    "Not judged: such a scan needs others of its class and protocol, and there are too few. It "
    f"takes {FEWEST_SCANS}, or references given with --reference."
)
NOT_SCREENED = "Not judged: masks, maps and pictures need references, given with --reference."
NOT_PLACED = (
    "The template of a head does not fit it, so coverage, voids and signal loss were not checked."
)

_SEEN_EDGE_ON = (Fault.BLANK_SLICES, Fault.DIMMED_SLICE, Fault.SHIFT)


def unjudged(row: Result, scan: QcScan | None = None) -> ScreenResult:
    """Return the row with no verdict, and with a scan's quality numbers."""
    values = {each.name: getattr(row, each.name) for each in fields(Result)}
    if scan is None or scan.family is Family.COMPUTED:
        return ScreenResult(**values)
    numbers: dict[str, Any] = {n: float(f"{x:.4g}") for n, x in scan.features.numbers.items()}
    if scan.family not in HEADS:  # The template can be made to fit a knee, too.
        numbers.pop("coverage", None)
    return ScreenResult(**values, **numbers)


def screened(row: Result) -> ScreenResult:
    """Give the fields of screening to a row that lacks them, as a file that is no scan does."""
    return row if isinstance(row, ScreenResult) else unjudged(row)


def judged(row: Result, scan: QcScan, assessment: Assessment) -> ScreenResult:
    """Return the row with the fields of screening filled from an assessment."""
    group, (plane, place, _) = assessment.group, shot_of(row, scan, assessment)
    return replace(
        unjudged(row, scan),
        score=assessment.score,
        threshold=assessment.threshold,
        flagged=assessment.flagged,
        fault=assessment.fault if assessment.flagged else None,
        worst_slice=place.slice + 1,
        worst_plane=plane,
        worst_volume=None if place.volume is None else place.volume + 1,
        kind=group.name if group else None,
        reference=group is not None and scan.id in group.references.positions,
    )


def shot_of(row: Result, scan: QcScan, assessment: Assessment) -> Shot:
    """Return the view that shows a scan's likeliest fault."""
    place = assessment.place or Place(scan.features.middle, is_sampled=True)
    plane = row.plane if place.volume is None else row.stored_plane
    edge_on = assessment.fault in _SEEN_EDGE_ON and place.box is None
    return Shot(scan.features.plane if place.is_sampled else plane, place, edge_on)


def finding(scan: QcScan, assessment: Assessment) -> Finding | None:
    """Return what is to be said of a scan that was judged."""
    if assessment.flagged:
        return Finding(Code.FLAGGED, explain(assessment))
    is_unplaced = scan.family in HEADS and not scan.features.is_placed
    return Finding(Code.SCREENING_NOTE, NOT_PLACED) if is_unplaced else None


def explain(assessment: Assessment) -> str:
    """Say in a sentence what is wrong with a flagged scan."""
    return f"{assessment.fault.capitalize()}: {assessment.sign}."
