"""Write an assessment into a scan's row, and put its fault into words."""

from dataclasses import fields, replace

from scansift.records import UNKNOWN, Result
from scansift.screening.assessment import Assessment
from scansift.screening.features import Pictures
from scansift.screening.groups import FEWEST_SCANS
from scansift.screening.qc_scan import QcScan
from scansift.screening.result import Fault, ScreenResult

TOO_FEW = (
    f"Not judged: too few scans of its class and protocol. It takes {FEWEST_SCANS}, "
    "or references given with --reference."
)
_DESCRIPTIONS = {
    Fault.NO_ANATOMY: "it shows only noise or nothing",
    Fault.WRONG_PLANE: "its pixels fit the references better when cut another way",
    Fault.BLANK_SLICES: "part of the volume is empty",
    Fault.OUT_OF_VIEW: "the anatomy is off centre or cut off",
    Fault.UPSIDE_DOWN: "it fits the references better when turned over",
    Fault.NOISE: "it is grainier than the references",
    Fault.GHOSTING_OR_BLUR: "its edges are repeated or soft, as when the person moves",
    Fault.ANOTHER_CONTRAST: "its tissues are not as bright or dark as the references'",
    Fault.UNLIKE: "no single cause stands out, so look for motion or another artefact",
}
_MOST_NAMED = 5


def unjudged(row: Result) -> ScreenResult:
    """Return the row with every field of screening empty."""
    return ScreenResult(**{each.name: getattr(row, each.name) for each in fields(Result)})


def screened(row: Result) -> ScreenResult:
    """Give the fields of screening to a row that lacks them, as a file that is no scan does."""
    return row if isinstance(row, ScreenResult) else unjudged(row)


def judged(row: Result, scan: QcScan, assessment: Assessment, pictures: Pictures) -> ScreenResult:
    """Return the row with the fields of screening filled from an assessment."""
    features, defect, group = scan.features, assessment.defect, assessment.group
    worst = features.indices[assessment.worst]
    if assessment.fault is Fault.BLANK_SLICES and features.blank is not None:
        worst = features.blank
    result = replace(
        unjudged(row),
        score=assessment.score,
        threshold=assessment.threshold,
        flagged=assessment.flagged,
        fault=assessment.fault if assessment.flagged else None,
        worst_slice=worst + 1,
        worst_plane=features.plane,
        kind=group.name if group else None,
        reference=group is not None and scan.id in group.references.positions,
        picture=pictures.slices.get(worst),
    )
    if defect is None or defect.volume is None:
        return result
    return replace(
        result,
        worst_slice=(defect.slice or 0) + 1,
        worst_plane=row.stored_plane,
        worst_volume=defect.volume + 1,
        picture=pictures.in_series,
    )


def explain(scan: QcScan, assessment: Assessment) -> str:
    """Say in a sentence what is wrong with a flagged scan."""
    fault, group, plane = assessment.fault, assessment.group, scan.features.plane
    if assessment.defect:
        return f"{fault.capitalize()}: {assessment.defect.sign}.{_other_volumes(scan)}"
    assert group is not None
    sign = _DESCRIPTIONS[fault]
    if fault is Fault.WRONG_PLANE and plane and group.planes[0] not in (plane, None):
        sign = f"it is {plane} and the references are {group.planes[0]}"
    elif fault is Fault.ANOTHER_CONTRAST and scan.label not in (*group.labels, UNKNOWN):
        sign = f"it looks like {scan.label}, and the references do not"
    return f"{fault.capitalize()}: {sign}."


def _other_volumes(scan: QcScan) -> str:
    """Name a series' faulty volumes, but for the first, which is described."""
    numbers = sorted(d.volume + 1 for d in scan.defects[1:] if d.volume is not None)
    if not numbers:
        return ""
    more = f" and {len(numbers) - _MOST_NAMED} more" if len(numbers) > _MOST_NAMED else ""
    return f" Also faulty: volume {', '.join(map(str, numbers[:_MOST_NAMED]))}{more}."
