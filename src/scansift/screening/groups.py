"""Sort scans into groups of one class and protocol, each with references of its own."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import numpy as np

from scansift.classes import CLASSES, CORE
from scansift.records import UNKNOWN, Floats, Plane
from scansift.screening.protocol import ScanProtocol, canonical_protocols
from scansift.screening.qc_scan import QcScan, QcScans, distinct
from scansift.screening.references import FEWEST_REFERENCES, References
from scansift.screening.selection import select_references

Key = TypeVar("Key", bound=Hashable)

FEWEST_SCANS = 8
GIVEN = "given"
# Noise or ghosts may change a scan's label, but leave its embedding within this cosine.
SAME_CONTRAST = 0.78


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
        return _commonest([each.features.plane for each in self.references.scans])

    @cached_property
    def embedding(self) -> Floats:
        """The mean embedding of its references, at unit length."""
        return _mean_embedding(self.references.scans)

    def is_class_of(self, scan: QcScan) -> bool:
        """Tell whether a scan is of its class, or may be so although a fault changed its label."""
        return _may_be_of_class(scan, self.labels[0], self.embedding)


@dataclass
class Grouping:
    """Groups of references, and why each candidate was set aside, by its id."""

    groups: list[ReferenceGroup] = field(default_factory=list)
    set_aside: dict[str, str] = field(default_factory=dict)

    def add(
        self, name: str, candidates: QcScans, rate: float, protocol: ScanProtocol | None = None
    ) -> None:
        """Make a group, if enough of the candidates can be references."""
        references, set_aside = select_references(candidates, rate, trusted=protocol is None)
        self.set_aside |= set_aside
        if references:
            taken = sum(each.name.partition(" #")[0] == name for each in self.groups)
            name = f"{name} #{taken + 1}" if taken else name
            labels = _commonest([each.label for each in references.scans])
            self.groups.append(ReferenceGroup(name, labels, references, protocol))


def given_groups(references: QcScans, false_alarm_rate: float, others: QcScans = ()) -> Grouping:
    """Group the scans that a user calls good: as one, unless there are enough of several classes.

    Args:
        others: Of these, the scans that are marked good join the references of their class.
    """
    references, grouping = distinct(references), Grouping()
    classes = _split_by_class(references, FEWEST_REFERENCES)[0]
    named = {f"{GIVEN} {label}": members for label, members in classes.items()}
    for name, members in (named if len(named) > 1 else {GIVEN: references}).items():
        grouping.add(name, _apply_marks(members, others), false_alarm_rate)
    return grouping


def saved_groups(groups: Iterable[ReferenceGroup], others: QcScans) -> Grouping:
    """Take a profile's groups, and choose their references again only if marks change them."""
    grouping = Grouping()
    for group in groups:
        references = group.references
        alike = [s for s in others if not group.protocol or group.protocol.matches(s.protocol)]
        members = _apply_marks(references.scans, alike)
        if any(each.good is not None for each in members):
            grouping.add(group.name, members, references.false_alarm_rate, group.protocol)
        else:
            grouping.groups.append(group)
    return grouping


def _apply_marks(members: QcScans, others: QcScans) -> list[QcScan]:
    """Give references their marks, and add the scans of their class and plane marked good."""
    if not members:
        return []
    marked = {each.id: each for each in others if each.good is not None}
    label, embedding = _commonest([each.label for each in members])[0], _mean_embedding(members)
    planes = {each.features.plane for each in members}
    joining = (
        each
        for each in marked.values()
        if each.good and each.features.plane in planes and _may_be_of_class(each, label, embedding)
    )
    return distinct([*(marked.get(each.id, each) for each in members), *joining])


def find_groups(scans: QcScans, false_alarm_rate: float) -> Grouping:
    """Group by protocol and class. Head scans of rarer protocols are pooled by class and plane."""
    scans, grouping, rare = distinct(scans), Grouping(), []
    canonical = canonical_protocols(each.protocol for each in scans)
    for protocol, alike in group_by(lambda each: canonical[each.protocol], scans).items():
        classes, left_over = _split_by_class(alike, FEWEST_SCANS)
        rare += left_over
        for label, members in classes.items():
            grouping.add(_name(label, protocol.plane), members, false_alarm_rate, protocol)
    for plane, alike in group_by(lambda each: each.features.plane, distinct(rare)).items():
        for label, members in _split_by_class(alike, FEWEST_SCANS)[0].items():
            if label in CORE and _are_confident(members):
                grouping.add(f"{_name(label, plane)}, mixed", members, false_alarm_rate)
    return grouping


def nearest_group(scan: QcScan, groups: Sequence[ReferenceGroup]) -> ReferenceGroup | None:
    """Return the group that has the scan's label, or else the most similar contrast."""

    def likeness(group: ReferenceGroup) -> tuple[bool, bool, float]:
        same = scan.confident and group.labels[0] == scan.label
        return same, scan.features.plane in group.planes, float(group.embedding @ scan.embedding)

    return max(groups, key=likeness, default=None)


def _split_by_class(scans: QcScans, fewest: int) -> tuple[dict[str, list[QcScan]], list[QcScan]]:
    """Split scans by class. Return the classes that have enough of them, and the other scans.

    Spoiled scans may all be given one wrong label. They must not become their own references,
    so a label counts only if its scans' contrast is like no other's.
    """
    by_label = sorted(group_by(lambda each: each.label, scans).items(), key=_class_rank)
    embeddings: dict[str, Floats] = {}
    for label, members in by_label:
        embedding = _mean_embedding(members)
        apart = all(embedding @ other < SAME_CONTRAST for other in embeddings.values())
        is_own_class = (apart and _are_confident(members)) or _is_other_modality(label, embeddings)
        if is_own_class or not embeddings:
            embeddings[label] = embedding

    classes: dict[str, list[QcScan]] = {label: [] for label in embeddings}
    left_over: list[QcScan] = []
    for each in scans:
        choices = [
            (label == each.label, float(embedding @ each.embedding), label)
            for label, embedding in embeddings.items()
            if _may_be_of_class(each, label, embedding)
        ]
        (classes[max(choices)[2]] if choices else left_over).append(each)
    for label, members in list(classes.items()):
        if len(members) < fewest and sum(bool(m.good) for m in members) < FEWEST_REFERENCES:
            left_over += classes.pop(label)
    return classes, left_over


def _may_be_of_class(scan: QcScan, label: str, embedding: Floats) -> bool:
    """Tell whether a scan may be of the class that has this label and mean embedding."""
    if scan.label == label:
        return True
    near = float(embedding @ scan.embedding) > SAME_CONTRAST
    return (near or not scan.confident) and not _is_other_modality(scan.label, [label])


def _is_other_modality(label: str, others: Iterable[str]) -> bool:
    """Tell whether a label shares no modality with any of the others."""
    own, *rest = (set(CLASSES.get(each, CLASSES[UNKNOWN]).modalities) for each in (label, *others))
    return bool(own) and all(each and not each & own for each in rest)


def _class_rank(labelled: tuple[str, list[QcScan]]) -> tuple[int, int, str]:
    label, members = labelled
    return -sum(each.confident for each in members), -len(members), label


def _are_confident(scans: QcScans) -> bool:
    return sum(each.confident for each in scans) >= len(scans) / 3


def _mean_embedding(scans: QcScans) -> Floats:
    total: Floats = np.sum([each.embedding for each in scans], axis=0)
    return total / float(np.linalg.norm(total) + 1e-9)


def _name(label: str, plane: Plane | None) -> str:
    return f"{label} {plane or ''}".strip()


def group_by(key: Callable[[QcScan], Key], scans: QcScans) -> dict[Key, list[QcScan]]:
    """Sort scans into lists by a key, the longest list first."""
    lists = defaultdict(list)
    for each in scans:
        lists[key(each)].append(each)
    return dict(sorted(lists.items(), key=lambda item: -len(item[1])))


def _commonest(values: list[Key]) -> tuple[Key, ...]:
    return tuple(value for value, _ in Counter(values).most_common())
