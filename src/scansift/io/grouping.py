"""Group items by a key, or by the links between them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
Member = TypeVar("Member", bound=Hashable)


def by_key(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Gather the items that have equal keys under those keys, keeping their order."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    """Return the groups of `by_key`, without their keys."""
    return list(by_key(items, key).values())


class UnionFind(Generic[Member]):
    """Disjoint sets. A member that was never joined to another takes no memory."""

    def __init__(self) -> None:
        self._parents: dict[Member, Member] = {}

    def find(self, member: Member) -> Member:
        """Return the member that stands for this one's set."""
        while member in self._parents:
            parent = self._parents[member]
            self._parents[member] = self._parents.get(parent, parent)  # Shortens the next search.
            member = parent
        return member

    def union(self, members: Iterable[Member]) -> Member:
        """Join the sets of one or more members, and return the member that stands for them all."""
        root, *others = set(map(self.find, members))
        self._parents |= dict.fromkeys(others, root)
        return root
