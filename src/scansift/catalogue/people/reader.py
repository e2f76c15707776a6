"""Read the paths of one tree, by inference and by the user's pattern, and say how."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import PurePath

from scansift.catalogue.people.layout import Layout
from scansift.catalogue.people.pattern import Pattern
from scansift.catalogue.people.sighting import Entry, Given
from scansift.patient import plain

_SHOWN_WAYS = 3


@dataclass(frozen=True, slots=True)
class Tree:
    """What is remembered of a path that was scanned.

    Attributes:
        inherited: Whether the pattern was given for another tree.
        depth: How far below that tree most of its scans lay.
        reading: The sentence that says how it was last read.
    """

    pattern: str | None = None
    inherited: bool = False
    depth: int | None = None
    reading: str | None = None


class Reader:
    """Sets `place` and `patterned` on the scans of one tree."""

    def __init__(self, root: str, layout: Layout, tree: Tree) -> None:
        self.root, self._layout, self._tree = root, layout, tree
        self._pattern = Pattern(tree.pattern) if tree.pattern else None
        self._ways: Counter[str] = Counter()
        self._depths: Counter[int] = Counter()

    def read(self, entry: Entry) -> None:
        """Read one scan's path."""
        entry.place, reading = self._layout.read(entry.sighting)
        if self._pattern and not (self._tree.inherited and entry.patterned):
            entry.patterned = self._by_pattern(self._pattern, entry)
        if entry.sighting.earlier and entry.subject is None:
            entry.subject, entry.session = entry.sighting.earlier
        self._ways[self._way(entry, reading)] += 1

    def tree(self) -> Tree:
        """Return what to remember of the tree, now that its new scans are read."""
        if not self._ways:
            return self._tree
        ways = (f"{way} ({counted(n)})" for way, n in self._ways.most_common(_SHOWN_WAYS))
        advice = "To overrule that, give --pattern or --subjects."
        if self._pattern:
            misfits = sum(n for way, n in self._ways.items() if not way.startswith("by "))
            advice = f"The pattern names no subject for {counted(misfits)}." if misfits else ""
        depth = self._tree.depth or max(self._depths, key=self._depths.__getitem__, default=None)
        reading = f"People were read {', and '.join(ways)}. {advice}".strip()
        return replace(self._tree, depth=depth, reading=reading)

    def _by_pattern(self, pattern: Pattern, entry: Entry) -> Given | None:
        """Another tree's pattern may start higher or lower here, as after a move into an archive.

        It does so only where both the scan's depth and the inferred person say so.
        """
        origin, depth = PurePath(entry.sighting.origin), self._tree.depth
        self._depths[len(origin.parts) - len(PurePath(self.root).parts)] += 1
        given = pattern.read(entry.sighting, self.root)
        if self._tree.inherited and depth and depth < len(origin.parents):
            for each in (given, pattern.read(entry.sighting, str(origin.parents[depth - 1]))):
                if each and each.subject and plain(each.subject) == plain(entry.place.name or ""):
                    return each
        return given

    def _way(self, entry: Entry, reading: str) -> str:
        if entry.patterned and entry.patterned.subject:
            return f"by the pattern '{self._tree.pattern}'" if self._pattern else "as before"
        if entry.place.bids_subject:
            return "from BIDS names"
        if entry.patient.id or entry.patient.name:
            return "from the patient in the header"
        if entry.patient.study and entry.place.by_default:
            return "as one person to a study"
        if "{subject}" in reading:
            return f"from paths, as '{reading}'"
        return f"as one person, the folder {PurePath(entry.place.folder).name}"


def counted(scans: int) -> str:
    """Spell a number of scans."""
    return f"{scans:,} scan{'s' * (scans != 1)}"
