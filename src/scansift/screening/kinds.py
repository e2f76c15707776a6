"""Sorting scans into kinds, each with references of its own."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from scansift.records import UNKNOWN, Plane, Result
from scansift.screening.checks import Scans, spread
from scansift.screening.measures import shows_nothing
from scansift.screening.references import FEWEST_REFERENCES, References
from scansift.screening.traits import Seen, Traits
from scansift.screening.typical import typical, without_outliers

Item = TypeVar("Item")

# Grouping can bear more mistakes than a label that is called `ok` can.
SURE = 0.6
FEWEST_SCANS = 8
FEWEST_OF_SITE = 4
MOST_REFERENCES = 100
MOST_CLUSTERED = 1000
# A group of no known class that is smaller than this share of the largest kind may be nothing
# but that kind's bad scans, so it does not vouch for itself.
LEAST_SHARE = 0.2
# Two scans are linked when no farther apart than this many times either's usual neighbour.
REACH = 1.5


@dataclass(frozen=True)
class Member:
    """A scan with what its pixels say of its class.

    Attributes:
        trusted: Whether the label is sure enough to group by.
        protocol: Its voxel size, roughly, which the scans of one site tend to share.
    """

    traits: Traits
    label: str
    trusted: bool
    protocol: tuple[float, ...] = ()

    @classmethod
    def of(cls, seen: Seen, row: Result) -> Self:
        """Label a scan as its row does."""
        label, confidence = row.label or UNKNOWN, row.confidence or 0
        protocol = tuple(sorted(round(side, 1) for side in seen.embedding.voxel_mm or ()))
        return cls(seen.traits, label, label != UNKNOWN and confidence >= SURE, protocol)


@dataclass(frozen=True)
class Kind:
    """Scans that are screened together.

    Attributes:
        labels: The classes of its references, the commonest first.
    """

    name: str
    labels: tuple[str, ...]
    references: References

    @property
    def plane(self) -> Plane | None:
        """The commonest plane of its references."""
        return Counter(each.plane for each in self.references.traits).most_common(1)[0][0]


def usable(members: Sequence[Member]) -> list[Member]:
    """Keep one of each set of copies, and no scan that is plainly blank."""
    distinct = {each.traits.identity: each for each in members}
    return [each for each in distinct.values() if not shows_nothing(each.traits.measures)]


def given_kind(
    members: Sequence[Member],
    false_alarm_rate: float,
    choose: Callable[[Scans, float], References] = without_outliers,
) -> Kind:
    """Make one kind of usable scans that the user calls good, less those that `choose` drops."""
    scans = [each.traits for each in _at_most(MOST_REFERENCES, members)]
    return _kind("given", choose(scans, false_alarm_rate), members)


def find_kinds(members: Sequence[Member], false_alarm_rate: float) -> list[Kind]:
    """Return the kinds that have enough scans, each with its typical ones as references."""
    members = usable(members)
    groups = _groups(members)
    grouped = {each.traits.identity for group in groups.values() for each in group}
    strays = [m.traits for m in members if not m.trusted and m.traits.identity not in grouped]
    kinds = []
    for name, group in groups.items():
        sample = _at_most(MOST_REFERENCES, group)
        scans = [each.traits for each in sample]
        alike = [each for each in strays if each.plane == scans[0].plane]
        references = typical(scans, _at_most(MOST_REFERENCES - len(scans), alike), false_alarm_rate)
        if overlooked := _other_sites(sample, references):
            references = without_outliers([*references.traits, *overlooked], false_alarm_rate)
        kinds.append(_kind(name, references, members))
    return kinds


def _other_sites(group: Sequence[Member], references: References) -> list[Traits]:
    """Return the scans of each protocol that was mostly passed over.

    Faults strike a few scans of any protocol. If most of one protocol's scans seem odd, though
    they are surely of this class, then that is how their site's scans look.
    """
    by_protocol = defaultdict(list)
    for each in group:
        if each.trusted:
            by_protocol[each.protocol].append(each.traits)
    overlooked = []
    for scans in by_protocol.values():
        left = [each for each in scans if each.identity not in references.positions]
        if len(scans) >= FEWEST_OF_SITE and len(left) > len(scans) / 2:
            overlooked += left
    return overlooked


def _groups(members: Sequence[Member]) -> dict[str, list[Member]]:
    """Group scans by class and plane, or by likeness where the class is in doubt."""
    by_class: dict[tuple[str, Plane | None], list[Member]] = defaultdict(list)
    for each in members:
        by_class[each.label, each.traits.plane].append(each)

    groups: dict[str, list[Member]] = {}
    doubtful: dict[Plane | None, list[Member]] = defaultdict(list)
    for (label, plane), group in by_class.items():
        if len(group) >= FEWEST_SCANS and sum(each.trusted for each in group) >= len(group) / 3:
            groups[f"{label} {plane or ''}".strip()] = group
        else:
            doubtful[plane] += group

    clusters = [(plane, each) for plane, rest in doubtful.items() for each in _clusters(rest)]
    clusters.sort(key=lambda cluster: -len(cluster[1]))
    largest = max(map(len, [*groups.values(), *(group for _, group in clusters)]), default=0)
    for number, (plane, group) in enumerate(clusters, 1):
        if len(group) >= max(FEWEST_SCANS, LEAST_SHARE * largest):
            groups[f"group {number} {plane or ''}".strip()] = group
    return groups


def _kind(name: str, references: References, members: Sequence[Member]) -> Kind:
    labels = Counter(m.label for m in members if m.traits.identity in references.positions)
    return Kind(name, tuple(label for label, _ in labels.most_common()), references)


def _at_most(count: int, items: Sequence[Item]) -> list[Item]:
    """Sample evenly, so that every site of an archive sorted by site is represented."""
    taken = min(count, len(items))
    return [items[rank * len(items) // taken] for rank in range(taken)]


def _clusters(members: Sequence[Member]) -> Iterator[list[Member]]:
    """Yield the sets of scans that chains of close neighbours connect."""
    if len(members) < FEWEST_SCANS:
        return
    members = _at_most(MOST_CLUSTERED, members)
    vectors = np.array([each.traits.texture.mean(axis=0) for each in members], float)
    vectors /= spread(vectors)
    lengths = np.square(vectors).sum(axis=1)
    distances = np.sqrt(np.maximum(lengths[:, None] + lengths - 2 * vectors @ vectors.T, 0))
    reach = REACH * np.sort(distances, axis=1)[:, FEWEST_REFERENCES]
    linked = (distances <= np.minimum.outer(reach, reach)) | np.eye(len(members), dtype=bool)
    owners = np.arange(len(members))
    while (lowest := np.where(linked, owners, len(owners)).min(axis=1)).sum() < owners.sum():
        owners = lowest
    for owner in np.unique(owners):
        yield [members[index] for index in np.flatnonzero(owners == owner)]
