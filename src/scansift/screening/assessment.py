"""Score scans, alone and against their references, and name each one's fault and worst slice."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from scansift.classes import CORE
from scansift.records import UNKNOWN, Floats
from scansift.screening.checks import CHECKS, checks_for, log_mahalanobis
from scansift.screening.defect import Defect
from scansift.screening.groups import ReferenceGroup, group_by, nearest_group
from scansift.screening.protocol import named_plane
from scansift.screening.qc_scan import QcScan, QcScans
from scansift.screening.references import TAILS
from scansift.screening.result import Fault

REFERENCE_FREE_THRESHOLD = 3.5
"""Puts the score of a scan that has no references on about the scale of the others'."""

SCANS_AT_ONCE = 256
_CONTRAST_CHECKS = checks_for(Fault.ANOTHER_CONTRAST)
# A gross fault fails the finer checks too, so the failed check of the highest precedence names it.
# Any other check has 2 if it is specific, and else 1.
_PRECEDENCE = {
    Fault.NO_ANATOMY: 4,
    Fault.BLANK_SLICES: 4,
    Fault.WRONG_PLANE: 3,
    Fault.UPSIDE_DOWN: 3,
    Fault.UNLIKE: 0,
}


@dataclass(frozen=True)
class Assessment:
    """The outcome of screening one scan.

    Attributes:
        fault: The likeliest fault, should it be flagged.
        worst: Which row of its texture is least like the references'.
        defect: The fault in more detail, if it takes no references to see.
        nearest: The most similar reference, other than itself.
    """

    score: float
    threshold: float
    fault: Fault
    worst: int
    defect: Defect | None = None
    group: ReferenceGroup | None = None
    nearest: QcScan | None = None

    @property
    def flagged(self) -> bool:
        """Whether the scan is more suspect than good ones are."""
        return self.score > self.threshold


def assess(scans: QcScans, groups: Sequence[ReferenceGroup]) -> list[Assessment | None]:
    """Assess scans that are all meant to be like some group. None is for one that cannot be."""
    return _assess(scans, lambda scan: own_group(scan, groups) or _fallback_group(scan, groups))


def assess_archive(scans: QcScans, groups: Sequence[ReferenceGroup]) -> list[Assessment | None]:
    """Assess each scan against its own class only, since an archive may hold any class."""
    assessments = _assess(scans, lambda s: own_group(s, groups) or _group_in_other_plane(s, groups))
    pairs = zip(scans, assessments, strict=True)
    return [None if _is_only_another_class(scan, each) else each for scan, each in pairs]


def own_group(scan: QcScan, groups: Sequence[ReferenceGroup]) -> ReferenceGroup | None:
    """Return the group of a scan's class and plane. A found one must have its protocol too."""
    alike = [g for g in groups if g.is_class_of(scan) and scan.features.plane in g.planes]
    by_preference = (
        [g for g in groups if scan.id in g.references.positions],
        [g for g in alike if g.is_given and (scan.confident or _shares_protocol(scan, g))],
        [g for g in alike if g.protocol and g.protocol.matches(scan.protocol)],
        [g for g in alike if not g.protocol and (scan.label == g.labels[0] or scan.label in CORE)],
    )
    return nearest_group(scan, next(filter(None, by_preference), []))


def _shares_protocol(scan: QcScan, group: ReferenceGroup) -> bool:
    return any(each.protocol.matches(scan.protocol) for each in group.references.scans)


def _fallback_group(scan: QcScan, groups: Sequence[ReferenceGroup]) -> ReferenceGroup | None:
    """Return the nearest group, unless the scan's name says that it is meant for another plane."""
    group = nearest_group(scan, groups)
    if group and scan.features.plane not in group.planes and _is_named_for_its_plane(scan):
        return None
    return group


def _group_in_other_plane(scan: QcScan, groups: Sequence[ReferenceGroup]) -> ReferenceGroup | None:
    """Return the group that a scan in another plane was evidently meant to be in."""
    if _is_named_for_its_plane(scan):
        return None
    meant = [
        group
        for group in groups
        if group.is_class_of(scan)
        and scan.label in (*group.labels, *CORE)
        and scan.features.plane not in group.planes
        and (named_plane(scan.name) == group.planes[0] or group.is_given)
    ]
    return nearest_group(scan, meant)


def _is_named_for_its_plane(scan: QcScan) -> bool:
    return scan.features.plane is not None and named_plane(scan.name) == scan.features.plane


def _is_only_another_class(scan: QcScan, assessment: Assessment | None) -> bool:
    """Tell whether a scan is flagged only for having the contrast that its doubtful label says."""
    if assessment is None or assessment.group is None or assessment.group.is_given:
        return False
    other = scan.label not in (*assessment.group.labels, UNKNOWN)
    return other and assessment.flagged and assessment.fault is Fault.ANOTHER_CONTRAST


def _assess(
    scans: QcScans, group_of: Callable[[QcScan], ReferenceGroup | None]
) -> list[Assessment | None]:
    compared: dict[QcScan, Assessment] = {}
    for group, members in group_by(group_of, scans).items():
        if group is not None:
            for start in range(0, len(members), SCANS_AT_ONCE):
                batch = members[start : start + SCANS_AT_ONCE]
                compared |= zip(batch, _compare(batch, group), strict=True)
    return [_with_defect(scan, compared.get(scan)) for scan in scans]


def _with_defect(scan: QcScan, compared: Assessment | None) -> Assessment | None:
    """Flag a scan that has a defect, whatever the comparison with references gave."""
    defect = scan.defect(compared.group.references.by_design if compared and compared.group else ())
    if defect is None:
        return compared
    middle = len(scan.features.texture) // 2
    compared = compared or Assessment(0, REFERENCE_FREE_THRESHOLD, defect.fault, middle)
    score = max(compared.score, defect.severity * compared.threshold)
    # A scan in the wrong plane or upside down looks cut off, and a noisy one looks moved.
    has_cause = compared.flagged and compared.fault not in (Fault.UNLIKE, Fault.ANOTHER_CONTRAST)
    if has_cause and defect.may_be_by_design:
        return replace(compared, score=score)
    return replace(compared, score=score, fault=defect.fault, defect=defect)


def _compare(scans: QcScans, group: ReferenceGroup) -> list[Assessment]:
    references = group.references
    textures, known = (np.array([s.features.texture for s in x]) for x in (scans, references.scans))
    per_slice = [log_mahalanobis(textures[:, row], known[:, row]) for row in range(known.shape[1])]
    z_scores = references.z_scores(scans)
    # Where the label too says that it is another contrast, the long tails are not allowed for.
    other_class = np.array([_has_other_label(s, group) and not group.is_class_of(s) for s in scans])
    z_scores[np.ix_(other_class, _CONTRAST_CHECKS)] *= TAILS[_CONTRAST_CHECKS]
    return [
        Assessment(
            score=float(row.max()),
            threshold=references.threshold,
            fault=_fault(row, scan, group),
            worst=int(worst),
            group=group,
            nearest=_nearest(scan, references.scans),
        )
        for scan, row, worst in zip(scans, z_scores, np.argmax(per_slice, axis=0), strict=True)
    ]


def _has_other_label(scan: QcScan, group: ReferenceGroup) -> bool:
    return scan.confident and scan.label not in group.labels


def _nearest(scan: QcScan, references: QcScans) -> QcScan:
    others = (each for each in references if each.id != scan.id)
    return max(others, key=lambda each: float(np.vdot(each.features.sketch, scan.features.sketch)))


def _fault(z_scores: Floats, scan: QcScan, group: ReferenceGroup) -> Fault:
    """Name the fault of the most informative check that fails."""
    failed = [
        (_PRECEDENCE.get(check.fault, 2 if check.specific else 1), z_score, check.fault)
        for check, z_score in zip(CHECKS.values(), z_scores, strict=True)
        if z_score > group.references.threshold
    ]
    precedence, _, fault = max(failed, default=(0, 0, Fault.UNLIKE))
    other_class = _has_other_label(scan, group) and group.labels[0] != UNKNOWN
    return Fault.ANOTHER_CONTRAST if other_class and precedence <= 1 else fault
