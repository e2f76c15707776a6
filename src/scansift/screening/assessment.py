"""Score scans, alone or against their references, and name each one's fault and its place."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from scansift.records import Floats
from scansift.screening.check import Check, Family
from scansift.screening.checks import CHECKS, HEADS
from scansift.screening.comparisons import shortfalls
from scansift.screening.groups import ReferenceGroup, group_by
from scansift.screening.measurement import Measurement, Place
from scansift.screening.protocol import named_plane
from scansift.screening.qc_scan import STRUCTURAL, QcScan, QcScans
from scansift.screening.references import References, scores_alone, threshold
from scansift.screening.result import Fault

SCANS_AT_ONCE = 256
# A fault that scores this many times the threshold may have changed the scan's label.
GROSS = 3
MARK = 0.15
_MOST_NAMED = 5


@dataclass(frozen=True)
class Assessment:
    """The outcome of screening one scan.

    Attributes:
        fault: The likeliest fault, should it be flagged.
        sign: What shows it, in words that follow the fault's name.
        place: Where it is. None if it affects the whole scan.
        group: None if it was judged alone, against the norms.
    """

    score: float
    threshold: float
    fault: Fault
    sign: str
    place: Place | None = None
    group: ReferenceGroup | None = None

    @property
    def flagged(self) -> bool:
        """Whether the scan is more suspect than good ones are."""
        return self.score > self.threshold


Assessments = list[Assessment | None]
"""None is for a scan that cannot be judged."""


def assess(scans: QcScans, groups: Sequence[ReferenceGroup], rate: float) -> Assessments:
    """Assess scans that are all meant to be like some group, at a rate of false alarms."""
    return _assess(scans, lambda s: own_group(s, groups) or _nearest_group(s, groups), rate)


def assess_archive(scans: QcScans, groups: Sequence[ReferenceGroup], rate: float) -> Assessments:
    """Assess each scan against its own class only, since an archive may hold any class."""
    return _assess(scans, lambda s: own_group(s, groups) or _group_in_other_plane(s, groups), rate)


def own_group(scan: QcScan, groups: Sequence[ReferenceGroup]) -> ReferenceGroup | None:
    """Return the group of a scan's class and plane. A found one must have its protocol too."""
    alike = [g for g in groups if g.is_class_of(scan) and scan.features.plane in g.planes]
    alike.sort(key=lambda group: group.labels[0] != scan.label)
    by_preference = (
        *(g for g in groups if scan.id in g.references.positions),
        *(g for g in alike if g.is_given),
        *(g for g in alike if not g.protocol or g.protocol.matches(scan.protocol)),
    )
    return next(iter(by_preference), None)


def _nearest_group(scan: QcScan, groups: Sequence[ReferenceGroup]) -> ReferenceGroup | None:
    """Return the most similar group, unless the scan is named for another plane than it has."""

    def likeness(group: ReferenceGroup) -> tuple[bool, bool, bool]:
        planes, family = group.planes, group.references.family
        return group.is_class_of(scan), family is scan.family, scan.features.plane in planes

    group = max(groups, key=likeness, default=None)
    if group and scan.features.plane not in group.planes and _is_named_for_its_plane(scan):
        return None
    return group


def _group_in_other_plane(scan: QcScan, groups: Sequence[ReferenceGroup]) -> ReferenceGroup | None:
    """Return the group that a scan in another plane was evidently meant to be in."""
    meant = (
        group
        for group in groups
        if group.is_class_of(scan)
        and scan.features.plane not in group.planes
        and (named_plane(scan.name) == group.planes[0] or group.is_given)
    )
    return None if _is_named_for_its_plane(scan) else next(meant, None)


def _is_named_for_its_plane(scan: QcScan) -> bool:
    return scan.features.plane is not None and named_plane(scan.name) == scan.features.plane


def _assess(
    scans: QcScans, group_of: Callable[[QcScan], ReferenceGroup | None], rate: float
) -> Assessments:
    found: dict[QcScan, Assessment | None] = {}
    for basis, members in group_by(lambda scan: group_of(scan) or scan.family, scans).items():
        for start in range(0, len(members), SCANS_AT_ONCE):
            some = members[start : start + SCANS_AT_ONCE]
            each = (
                _alone(some, basis, rate) if isinstance(basis, Family) else _compared(some, basis)
            )
            found |= zip(some, each, strict=True)
    return [found[scan] for scan in scans]


def _alone(scans: QcScans, family: Family, rate: float) -> Iterator[Assessment | None]:
    """Only a head's norms are enough to pass a scan. Any other can only fail."""
    for scan, scores in zip(scans, scores_alone(scans, family), strict=True):
        found = _with_defects(scan, _worst(scan, scores, CHECKS, threshold(rate), "good scans"))
        yield found if family in HEADS or (found.flagged and family is Family.OTHER) else None


def _compared(scans: QcScans, group: ReferenceGroup) -> Iterator[Assessment]:
    references = group.references
    for scan, scores in zip(scans, references.scores(scans), strict=True):
        found = _worst(scan, scores, references.checks, references.threshold, "the references")
        if found.flagged and found.fault is Fault.SIGNAL_VOID and found.place is None:
            found = replace(found, place=_void_of(scan, references))
        yield replace(_with_defects(scan, _with_protocol(scan, found, group)), group=group)


def _worst(
    scan: QcScan, scores: Floats, checks: Mapping[str, Check], limit: float, good: str
) -> Assessment:
    """Name the fault by the first check that fails, or else by the worst."""
    scores = np.nan_to_num(scores, nan=0)
    name = [*checks][int(np.minimum(scores, limit).argmax())]
    _, place, detail = scan.features.measures.get(name, Measurement(0))
    sign = checks[name].sign.format(slice=place and place.slice + 1, detail=detail, good=good)
    return Assessment(float(scores.max()), limit, checks[name].fault, sign, place)


def _void_of(scan: QcScan, references: References) -> Place:
    """Find where a scan that has no template lacks the references' signal most."""
    lacking = shortfalls(scan.features.vectors["map"][None], references.stacked["map"][0])[0]
    centre = (np.array(np.unravel_index(lacking.argmax(), lacking.shape)) + 0.5) / lacking.shape
    through, down, across = centre.tolist()
    box = (across - MARK, down - MARK, across + MARK, down + MARK)
    return Place(int(through * scan.features.slices), box, is_sampled=True)


def _with_protocol(scan: QcScan, found: Assessment, group: ReferenceGroup) -> Assessment:
    """Flag a scan whose plane or class is plainly not the references'."""
    plane, usual = scan.features.plane, group.planes[0]
    score = max(found.score, 2 * found.threshold)
    if plane and usual and plane not in group.planes:
        sign = f"it is {plane} and the references are {usual}"
        return Assessment(score, found.threshold, Fault.WRONG_PLANE, sign)
    has_cause = found.flagged and found.fault not in (Fault.ANOTHER_CONTRAST, Fault.UNLIKE)
    is_gross = has_cause and found.score > GROSS * found.threshold
    # Doubt between two structural classes is none that it is not a third.
    is_plain = scan.label in STRUCTURAL and scan.features.is_placed
    is_plain &= group.references.family is Family.STRUCTURAL
    # A person may have corrected the scan's label, and not the references'.
    is_alike = not {scan.label, *scan.possible}.isdisjoint(group.labels)
    if (scan.trusted or is_plain) and not is_alike and not is_gross:
        sign = f"it looks like {scan.label}, and the references do not"
        return Assessment(score, found.threshold, Fault.ANOTHER_CONTRAST, sign)
    return found


def _with_defects(scan: QcScan, found: Assessment) -> Assessment:
    """Flag a series that has a faulty volume, unless all of it has no anatomy."""
    if not scan.defects or (found.flagged and found.fault is Fault.NO_ANATOMY):
        return found
    first, *others = scan.defects
    numbers = sorted(each.volume + 1 for each in others)
    more = f" and {len(numbers) - _MOST_NAMED} more" if len(numbers) > _MOST_NAMED else ""
    also = f". Also faulty: volume {', '.join(map(str, numbers[:_MOST_NAMED]))}{more}"
    score, place = (
        first.severity * found.threshold,
        Place(first.slice or 0, first.box, first.volume),
    )
    sign = first.sign + (also if others else "")
    return Assessment(max(score, found.score), found.threshold, first.fault, sign, place)
