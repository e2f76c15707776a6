"""Things that are related, however indirectly."""

from collections.abc import Hashable, Set
from typing import Generic, TypeVar

Member = TypeVar("Member", bound=Hashable)


class Families(Generic[Member]):
    """Each family is known by one member, its eldest."""

    def __init__(self) -> None:
        self._parents: dict[Member, Member] = {}

    def eldest(self, member: Member) -> Member:
        """Follow a member's parents, and shorten the way for the next time."""
        while member in self._parents:
            self._parents[member] = self._parents.get(parent := self._parents[member], parent)
            member = parent
        return member

    def join(self, elders: Set[Member], under: Member) -> None:
        """Make one family of those that these are the eldest of."""
        self._parents |= dict.fromkeys(elders - {under}, under)
