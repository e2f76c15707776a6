"""Sorting scans into groups of one class and protocol, each with references of its own."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import numpy as np

from scansift.classes import CLASSES, CORE
from scansift.records import UNKNOWN, Floats, Plane
from scansift.screening.protocol import ScanProtocol, standards
from scansift.screening.qc_scan import QcScan, QcScans, distinct
from scansift.screening.references import FEWEST_REFERENCES, References
from scansift.screening.selection import select

Key = TypeVar("Key", bound=Hashable)

FEWEST_SCANS = 8
GIVEN = "given"
# Noise or ghosts may change a scan's label, but leave its embedding within this cosine.
SAME_CONTRAST = 0.78


@dataclass(frozen=True, eq=False)
class Group:
    """References, and the scans that they speak for.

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
        return _commonest([each.features.plane for each in self.references.peers])

    @cached_property
    def direction(self) -> Floats:
        """Their mean contrast."""
        return _direction(self.references.peers)

    def is_class_of(self, scan: QcScan) -> bool:
        """Whether a scan is of its class, or may be so behind a fault."""
        return _may_be(scan, self.labels[0], self.direction)


@dataclass
class Grouping:
    """Groups, and why each scan that might have been a reference is none, by its id."""

    groups: list[Group] = field(default_factory=list)
    set_aside: dict[str, str] = field(default_factory=dict)

    def add(
        self, name: str, candidates: QcScans, rate: float, protocol: ScanProtocol | None = None
    ) -> None:
        """Make a group, if enough of the candidates can be references."""
        selection = select(candidates, rate, vouched_for=protocol is None)
        self.set_aside |= selection.set_aside
        if selection.references:
            taken = sum(each.name.partition(" #")[0] == name for each in self.groups)
            name = f"{name} #{taken + 1}" if taken else name
            labels = _commonest([each.label for each in selection.references.peers])
            self.groups.append(Group(name, labels, selection.references, protocol))


def given_groups(references: QcScans, false_alarm_rate: float, others: QcScans = ()) -> Grouping:
    """Group the scans that a user calls good: as one, unless there are enough of several classes.

    Args:
        others: Of these, the scans that are marked good join the references of their class.
    """
    references, grouping = distinct(references), Grouping()
    classes = _classes(references, FEWEST_REFERENCES)[0]
    named = {f"{GIVEN} {label}": members for label, members in classes.items()}
    for name, members in (named if len(named) > 1 else {GIVEN: references}).items():
        grouping.add(name, _with_marks(members, others), false_alarm_rate)
    return grouping


def saved_groups(groups: Iterable[Group], others: QcScans) -> Grouping:
    """Take a profile's groups, and choose their references again only if marks change them."""
    grouping = Grouping()
    for group in groups:
        references = group.references
        alike = [p for p in others if not group.protocol or group.protocol.matches(p.protocol)]
        members = _with_marks(references.peers, alike)
        if any(each.good is not None for each in members):
            grouping.add(group.name, members, references.false_alarm_rate, group.protocol)
        else:
            grouping.groups.append(group)
    return grouping


def _with_marks(members: QcScans, others: QcScans) -> list[QcScan]:
    """Give references their marks, and add the scans of their class and plane marked good."""
    if not members:
        return []
    marked = {each.id: each for each in others if each.good is not None}
    label, direction = _commonest([each.label for each in members])[0], _direction(members)
    planes = {each.features.plane for each in members}
    joining = (
        each
        for each in marked.values()
        if each.good and each.features.plane in planes and _may_be(each, label, direction)
    )
    return distinct([*(marked.get(each.id, each) for each in members), *joining])


def find_groups(scans: QcScans, false_alarm_rate: float) -> Grouping:
    """Group by protocol and class. Head scans of rarer protocols are pooled by class and plane."""
    scans, grouping, rare = distinct(scans), Grouping(), []
    standard = standards(each.protocol for each in scans)
    for protocol, alike in _by(lambda each: standard[each.protocol], scans).items():
        classes, strays = _classes(alike, FEWEST_SCANS)
        rare += strays
        for label, members in classes.items():
            grouping.add(_name(label, protocol.plane), members, false_alarm_rate, protocol)
    for plane, alike in _by(lambda each: each.features.plane, distinct(rare)).items():
        for label, members in _classes(alike, FEWEST_SCANS)[0].items():
            if label in CORE and _is_sure(members):
                grouping.add(f"{_name(label, plane)}, mixed", members, false_alarm_rate)
    return grouping


def nearest_class(scan: QcScan, groups: list[Group]) -> Group | None:
    """Return the group that has the scan's label, or else the most similar contrast."""

    def likeness(group: Group) -> tuple[bool, bool, float]:
        same = scan.sure and group.labels[0] == scan.label
        return same, scan.features.plane in group.planes, float(group.direction @ scan.direction)

    return max(groups, key=likeness, default=None)


def _classes(scans: QcScans, fewest: int) -> tuple[dict[str, list[QcScan]], list[QcScan]]:
    """Split scans by class. Return the classes that have enough of them, and the other scans.

    Spoiled scans may all be given one wrong label. They must not become a class that vouches
    for itself, so a label counts only if its scans' contrast is like no other's.
    """
    by_label = sorted(_by(lambda each: each.label, scans).items(), key=_standing)
    directions: dict[str, Floats] = {}
    for label, members in by_label:
        direction = _direction(members)
        apart = all(direction @ other < SAME_CONTRAST for other in directions.values())
        if not directions or (apart and _is_sure(members)) or _differs(label, directions):
            directions[label] = direction

    classes: dict[str, list[QcScan]] = {label: [] for label in directions}
    strays: list[QcScan] = []
    for each in scans:
        homes = [
            (label == each.label, float(direction @ each.direction), label)
            for label, direction in directions.items()
            if _may_be(each, label, direction)
        ]
        (classes[max(homes)[2]] if homes else strays).append(each)
    for label, members in list(classes.items()):
        if len(members) < fewest and sum(bool(m.good) for m in members) < FEWEST_REFERENCES:
            strays += classes.pop(label)
    return classes, strays


def _may_be(scan: QcScan, label: str, direction: Floats) -> bool:
    if scan.label == label:
        return True
    near = float(direction @ scan.direction) > SAME_CONTRAST
    return (near or not scan.sure) and not _differs(scan.label, [label])


def _differs(label: str, others: Iterable[str]) -> bool:
    """Whether a label comes of another kind of machine than all the others do."""
    own, *rest = (set(CLASSES.get(each, CLASSES[UNKNOWN]).modalities) for each in (label, *others))
    return bool(own) and all(each and not each & own for each in rest)


def _standing(labelled: tuple[str, list[QcScan]]) -> tuple[int, int, str]:
    label, members = labelled
    return -sum(each.sure for each in members), -len(members), label


def _is_sure(scans: QcScans) -> bool:
    return sum(each.sure for each in scans) >= len(scans) / 3


def _direction(scans: QcScans) -> Floats:
    total: Floats = np.sum([each.direction for each in scans], axis=0)
    return total / float(np.linalg.norm(total) + 1e-9)


def _name(label: str, plane: Plane | None) -> str:
    return f"{label} {plane or ''}".strip()


def _by(key: Callable[[QcScan], Key], scans: QcScans) -> dict[Key, list[QcScan]]:
    """Sort scans into lists, the longest first."""
    lists = defaultdict(list)
    for each in scans:
        lists[key(each)].append(each)
    return dict(sorted(lists.items(), key=lambda item: -len(item[1])))


def _commonest(values: list[Key]) -> tuple[Key, ...]:
    return tuple(value for value, _ in Counter(values).most_common())
