"""Judging scans, alone and against their groups: how suspect each is, why, and in which slice."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from scansift.classes import CORE
from scansift.records import UNKNOWN, Floats
from scansift.screening.checks import CHECKS, Check, novelty
from scansift.screening.defect import Defect
from scansift.screening.groups import Group, nearest_class
from scansift.screening.protocol import named_plane
from scansift.screening.qc_scan import QcScan, QcScans
from scansift.screening.references import TAILS
from scansift.screening.result import Fault

LONE_THRESHOLD = 3.5
"""Puts the score of a scan that has no references on about the scale of the others'."""

SCANS_AT_ONCE = 256
_CONTRASTS = np.array([check.fault is Fault.ANOTHER_CONTRAST for check in CHECKS])


@dataclass(frozen=True)
class Assessment:
    """What was found of one scan.

    Attributes:
        fault: The likeliest fault, should it be flagged.
        defect: The fault in more detail, if it takes no references to see.
        worst: Which row of its texture is least like the references'.
        nearest: The most similar reference, other than itself.
    """

    score: float
    threshold: float
    fault: Fault
    worst: int
    defect: Defect | None = None
    group: Group | None = None
    nearest: QcScan | None = None

    @property
    def flagged(self) -> bool:
        """Whether the scan is more suspect than good ones are."""
        return self.score > self.threshold


def assess(scans: QcScans, groups: Sequence[Group]) -> list[Assessment | None]:
    """Judge scans that are meant to be like some group, so that being otherwise is a fault.

    None marks a scan that cannot be judged.
    """
    return _judged(scans, lambda scan: own_group(scan, groups) or _meant_for(scan, groups))


def assess_archive(scans: QcScans, groups: Sequence[Group]) -> list[Assessment | None]:
    """Judge each scan against its like only. Nothing is wrong with a lone CT in an archive."""
    findings = _judged(scans, lambda scan: own_group(scan, groups) or _misplaced(scan, groups))
    pairs = zip(scans, findings, strict=True)
    return [None if _is_only_another_class(each, finding) else finding for each, finding in pairs]


def _is_only_another_class(scan: QcScan, finding: Assessment | None) -> bool:
    """A scan whose class was in doubt may turn out to be what its label says."""
    if finding is None or finding.group is None or finding.group.is_given:
        return False
    other = scan.label not in (*finding.group.labels, UNKNOWN)
    return other and finding.flagged and finding.fault is Fault.ANOTHER_CONTRAST


def own_group(scan: QcScan, groups: Sequence[Group]) -> Group | None:
    """Given references speak for their class, and found ones for their class and protocol."""
    alike = [g for g in groups if g.is_class_of(scan) and scan.features.plane in g.planes]
    tiers = (
        [g for g in groups if scan.id in g.references.positions],
        [g for g in alike if g.is_given and (scan.sure or _shares_protocol(scan, g))],
        [g for g in alike if g.protocol and g.protocol.matches(scan.protocol)],
        [g for g in alike if not g.protocol and (scan.label == g.labels[0] or scan.label in CORE)],
    )
    return nearest_class(scan, next(filter(None, tiers), []))


def _meant_for(scan: QcScan, groups: Sequence[Group]) -> Group | None:
    """A series that is named for its plane was not meant to be like references in another."""
    group = nearest_class(scan, list(groups))
    plane = scan.features.plane
    return None if group and plane not in group.planes and _is_named(scan) else group


def _misplaced(scan: QcScan, groups: Sequence[Group]) -> Group | None:
    """Return the group that a scan in another plane was evidently meant to be in."""
    wanted = named_plane(scan.name)
    if _is_named(scan):
        return None
    meant = [
        group
        for group in groups
        if group.is_class_of(scan)
        and scan.label in (*group.labels, *CORE)
        and scan.features.plane not in group.planes
        and (wanted == group.planes[0] or group.is_given)
    ]
    return nearest_class(scan, meant)


def _is_named(scan: QcScan) -> bool:
    return scan.features.plane is not None and named_plane(scan.name) == scan.features.plane


def _shares_protocol(scan: QcScan, group: Group) -> bool:
    return any(each.protocol.matches(scan.protocol) for each in group.references.peers)


def _judged(scans: QcScans, group_of: Callable[[QcScan], Group | None]) -> list[Assessment | None]:
    members = defaultdict(list)
    for each in scans:
        if group := group_of(each):
            members[group].append(each)
    compared: dict[QcScan, Assessment] = {}
    for group, every in members.items():
        for start in range(0, len(every), SCANS_AT_ONCE):
            some = every[start : start + SCANS_AT_ONCE]
            compared |= zip(some, _compare(some, group), strict=True)
    return [_with_defect(each, compared.get(each)) for each in scans]


def _with_defect(scan: QcScan, finding: Assessment | None) -> Assessment | None:
    """Let a fault that needs no references flag the scan, whatever they say."""
    defect = scan.defect(finding.group.references.by_design if finding and finding.group else ())
    if defect is None:
        return finding
    finding = finding or Assessment(
        0, LONE_THRESHOLD, defect.fault, len(scan.features.texture) // 2
    )
    score = max(finding.score, defect.severity * finding.threshold)
    # A scan in the wrong plane or upside down looks cut off, and a noisy one looks shaken.
    if finding.flagged and defect.may_be_meant and _is_definite(finding.fault):
        return replace(finding, score=score)
    return replace(finding, score=score, fault=defect.fault, defect=defect)


def _is_definite(fault: Fault) -> bool:
    return fault not in (Fault.UNLIKE, Fault.ANOTHER_CONTRAST)


def _compare(scans: QcScans, group: Group) -> list[Assessment]:
    references = group.references
    textures, known = (np.array([p.features.texture for p in s]) for s in (scans, references.peers))
    per_slice = [novelty(textures[:, row], known[:, row]) for row in range(known.shape[1])]
    every = references.excesses(scans)
    # Where the label says so too, another contrast gets no benefit of the doubt.
    strangers = np.array([_is_stranger(each, group) for each in scans])
    every[np.ix_(strangers, _CONTRASTS)] *= TAILS[_CONTRASTS]
    return [
        Assessment(
            score=float(excesses.max()),
            threshold=references.threshold,
            fault=_fault(excesses, scan, group),
            worst=int(worst),
            group=group,
            nearest=_nearest(scan, references.peers),
        )
        for scan, excesses, worst in zip(scans, every, np.argmax(per_slice, axis=0), strict=True)
    ]


def _is_stranger(scan: QcScan, group: Group) -> bool:
    return scan.sure and scan.label not in group.labels and not group.is_class_of(scan)


def _nearest(scan: QcScan, references: QcScans) -> QcScan:
    others = (each for each in references if each.id != scan.id)
    return max(others, key=lambda each: float(np.vdot(each.features.sketch, scan.features.sketch)))


def _fault(excesses: Floats, scan: QcScan, group: Group) -> Fault:
    """Name the fault of the most telling check that fails."""
    failed = [
        (_precedence(check), excess, check.fault)
        for check, excess in zip(CHECKS, excesses, strict=True)
        if excess > group.references.threshold
    ]
    precedence, _, fault = max(failed, default=(0, 0, Fault.UNLIKE))
    other_class = scan.sure and scan.label not in group.labels and group.labels[0] != UNKNOWN
    return Fault.ANOTHER_CONTRAST if other_class and precedence <= 1 else fault


def _precedence(check: Check) -> int:
    """A gross fault fails the finer checks too, so the grosser check names it."""
    if check.fault in (Fault.NO_ANATOMY, Fault.BLANK_SLICES):
        return 4
    if check.fault in (Fault.WRONG_PLANE, Fault.UPSIDE_DOWN):
        return 3
    return 0 if check.fault is Fault.UNLIKE else 1 if check.vague else 2
