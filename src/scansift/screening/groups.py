"""Sort scans into groups of one class and protocol, each with references of its own."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

from scansift.records import Plane
from scansift.screening.check import Family
from scansift.screening.protocol import ScanProtocol, canonical_protocols
from scansift.screening.qc_scan import QcScan, QcScans, distinct
from scansift.screening.references import FEWEST_REFERENCES, References
from scansift.screening.selection import select_references

Key = TypeVar("Key", bound=Hashable)

FEWEST_SCANS = 8
GIVEN = "given"


@dataclass(frozen=True, eq=False)
class ReferenceGroup:
    """The references for one class of scan, and perhaps for one protocol.

    Attributes:
        labels: The classes of its references, the commonest first.
        protocol: The one that it was found for. None if it was given, or mixes protocols.
    """

    name: str
    labels: tuple[str, ...]
    references: References
    protocol: ScanProtocol | None = None

    @property
    def is_given(self) -> bool:
        """Whether a user chose its references."""
        return self.name.startswith(GIVEN)

    @cached_property
    def planes(self) -> tuple[Plane | None, ...]:
        """The planes of its references, the commonest first."""
        return commonest([each.features.plane for each in self.references.scans])

    def is_class_of(self, scan: QcScan) -> bool:
        """Tell whether a scan is of its class, or may be so."""
        return any(map(scan.may_be, self.labels))


@dataclass
class Grouping:
    """Groups of references, and why each candidate was set aside, by its id."""

    groups: list[ReferenceGroup] = field(default_factory=list)
    set_aside: dict[str, str] = field(default_factory=dict)

    def add(self, name: str, candidates: References, protocol: ScanProtocol | None = None) -> None:
        """Make a group, if enough of the candidates can be references."""
        references, set_aside = select_references(candidates, given=name.startswith(GIVEN))
        self.set_aside |= set_aside
        if references:
            taken = sum(each.name.partition(" #")[0] == name for each in self.groups)
            name = f"{name} #{taken + 1}" if taken else name
            labels = commonest([each.label for each in references.scans])
            self.groups.append(ReferenceGroup(name, labels, references, protocol))


def given_groups(references: QcScans, false_alarm_rate: float, others: QcScans = ()) -> Grouping:
    """Group the scans that a user calls good: as one, unless there are enough of several classes.

    Args:
        others: Of these, the scans that are marked good join the references of their class.
    """
    references, grouping = distinct(references), Grouping()
    trusted = group_by(lambda each: each.label, [each for each in references if each.trusted])
    classes = [label for label, members in trusted.items() if len(members) >= FEWEST_REFERENCES]
    named = {f"{GIVEN} {label}": trusted[label] for label in classes}
    if len(named) < 2:
        named = {
            GIVEN: [s for s in references if not (s.trusted and classes) or s.label in classes]
        }
    for each in set(references).difference(*named.values()):
        how = "and too few of the others are" if each.trusted else "but that is in doubt"
        grouping.set_aside[each.id] = f"it looks like {each.label}, {how}"
    for name, members in named.items():
        if members:
            grouping.add(name, _candidates(_apply_marks(members, others), false_alarm_rate))
    return grouping


def saved_groups(groups: Iterable[ReferenceGroup], others: QcScans) -> Grouping:
    """Take a profile's groups, and choose their references again only if marks change them."""
    grouping = Grouping()
    for group in groups:
        alike = [s for s in others if not group.protocol or group.protocol.matches(s.protocol)]
        members = _apply_marks(group.references.scans, alike)
        if any(each.good is not None for each in members):
            grouping.add(group.name, replace(group.references, scans=members), group.protocol)
        else:
            grouping.groups.append(group)
    return grouping


def _apply_marks(members: QcScans, others: QcScans) -> list[QcScan]:
    """Give references their marks, and add the scans of their class and plane marked good."""
    marked = {each.id: each for each in others if each.good is not None}
    label, planes = commonest([s.label for s in members])[0], {s.features.plane for s in members}
    joining = (
        s for s in marked.values() if s.good and s.label == label and s.features.plane in planes
    )
    return distinct([*(marked.get(each.id, each) for each in members), *joining])


def find_groups(scans: QcScans, false_alarm_rate: float) -> Grouping:
    """Group the scans whose labels are trusted by class and protocol.

    Head scans of rarer protocols are left to the norms, which come from many sites too.
    """
    usable = [s for s in distinct(scans) if s.trusted and s.family is not Family.COMPUTED]
    canonical, grouping = canonical_protocols(each.protocol for each in usable), Grouping()
    for (label, protocol), members in group_by(
        lambda s: (s.label, canonical[s.protocol]), usable
    ).items():
        if len(members) >= FEWEST_SCANS or sum(bool(s.good) for s in members) >= FEWEST_REFERENCES:
            name = f"{label} {protocol.plane or ''}".strip()
            grouping.add(name, _candidates(members, false_alarm_rate), protocol)
    return grouping


def _candidates(scans: QcScans, false_alarm_rate: float) -> References:
    return References(scans, commonest([each.family for each in scans])[0], false_alarm_rate)


def group_by(key: Callable[[QcScan], Key], scans: QcScans) -> dict[Key, list[QcScan]]:
    """Sort scans into lists by a key, the longest list first."""
    lists = defaultdict(list)
    for each in scans:
        lists[key(each)].append(each)
    return dict(sorted(lists.items(), key=lambda item: -len(item[1])))


def commonest(values: list[Key]) -> tuple[Key, ...]:
    """Return the distinct values, the commonest first."""
    return tuple(value for value, _ in Counter(values).most_common())
