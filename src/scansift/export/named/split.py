"""Split scans for training, validation and testing, with no subject or head in two parts."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial

from scansift.catalogue.database import Database
from scansift.catalogue.splits import store_parts, stored_parts
from scansift.export.ledger import hashed
from scansift.export.named.picks import Picks
from scansift.export.named.shares import PARTS, Split
from scansift.export.plan import Plan
from scansift.export.selection import with_finding
from scansift.export.snapshot import Snapshot
from scansift.findings import Code
from scansift.io.grouping import UnionFind
from scansift.records import Result


def split_picks(
    split: Split,
    rows: Sequence[Result],
    pick: Callable[[Sequence[Result]], Picks],
    plan: Plan,
    results: Snapshot,
    db: Database,
) -> tuple[list[Result], Picks]:
    """Bar the rows that would join two parts, pick among the rest, and give those their parts."""
    plan.history.split = split
    filed = {each.id: each.part for each in plan.by_image.values() if each.part}
    with db.transaction():  # Another export may be splitting the same delivery.
        splitter = Splitter(split, stored_parts(db, str(split)) | filed, results.heads)
        known = {row.id for row in (*rows, *results.former)}
        unknown = [each for each in plan.by_image.values() if each.id not in known]
        for record in unknown:
            splitter.add_unknown(record.id, record.person)
        splitter.add([*rows, *results.former])
        rows = [
            with_finding(e, Code.OTHER_PART) if e.number in splitter.left_out else e for e in rows
        ]
        picks = pick(rows)
        picked = [row for visit in picks.cells for row in picks.best(visit)]
        picks.parts = splitter.parts(picked)
        store_parts(db, str(split), picks.parts)
    if barred := [row.path for row in rows if row.number in splitter.left_out]:
        plan.warnings.append(
            f"Left out, as they would join two parts of the split: {len(barred):,} of the scans, "
            f"such as {barred[0]}. Each shares its head or its person with scans in another part."
        )
    if unknown:
        plan.warnings.append(
            f"The heads of {len(unknown):,} scans from other results were not compared with these, "
            "so one head could be in two parts. Scan all deliveries into one results folder."
        )
    if unplaced := sum(row.id not in results.heads for row in picked):
        plan.warnings.append(
            f"Split by subject alone: {unplaced:,} of the scans, which have no placed head. If "
            "they have never been screened, screen them and split with another --seed."
        )
    return rows, picks


class Splitter:
    """Keeps each scan in the part that it has, and gives parts to the rest.

    Attributes:
        left_out: The numbers of the rows that would join two parts, and so can have none.
    """

    def __init__(self, split: Split, earlier: Mapping[str, str], heads: Mapping[str, int]) -> None:
        """Take each scan's earlier part, in the order in which they were given, and its head."""
        self.left_out: set[int | None] = set()
        self._split, self._earlier, self._heads = split, earlier, heads
        self._groups = UnionFind[Hashable]()
        self._parts: dict[Hashable, str] = {}
        self._ids: list[str] = []

    def add_unknown(self, scan_id: str, person: str | None) -> None:
        """Add a scan that came with other results. Call this before `add`."""
        self._join([scan_id, ("person", person or scan_id)], self._earlier.get(scan_id))

    def add(self, rows: Iterable[Result]) -> None:
        """Add rows in order of arrival. Those that were split before have the first say."""
        turns = {scan_id: turn for turn, scan_id in enumerate(self._earlier)}

        def turn(row: Result) -> tuple[bool, bool, int]:
            return row.id not in turns, row.good is False, turns.get(row.id or "", 0)

        for row in sorted(rows, key=turn):
            if row.id is None:
                continue
            ties: list[Hashable] = [("person", row.assignment.person if row.assignment else row.id)]
            if row.good is False:  # It may be another person's, so it ties only its own to a part.
                self._join(ties, self._earlier.get(row.id))
                continue
            ties += [row.id, ("copy", row.copy_group or row.id)]
            ties += [("head", self._heads.get(row.id, row.id))]
            if self._join(ties, self._earlier.get(row.id)):
                self._ids.append(row.id)
            else:
                self.left_out.add(row.number)

    def parts(self, picked: Iterable[Result]) -> dict[str, str]:
        """Give a part to each group of scans that has a picked one, and return the parts by id."""
        counts: defaultdict[Hashable, Counter[Hashable]] = defaultdict(Counter)
        for row in sorted(picked, key=lambda each: hashed(self._split.seed, each.id)):
            counts[self._groups.find(row.id)].update(_strata(row))
        totals, held = Counter[Hashable](), defaultdict[str | None, Counter[Hashable]](Counter)
        for group, own in counts.items():
            totals.update(own)
            held[self._parts.get(group)].update(own)
        shares = {part: it for part, it in zip(PARTS, self._split.shares, strict=True) if it}

        def excess(own: Counter[Hashable], part: str) -> float:
            """Return how much the chi-squared distance from a perfect balance would grow."""
            grown = (n * (held[part][key] + n / 2) / totals[key] for key, n in own.items())
            return sum(grown) / shares[part]

        # The small groups come last, and even out what the large ones left.
        for group, own in sorted(counts.items(), key=lambda pair: -pair[1].total()):
            if group not in self._parts:
                self._parts[group] = part = min(shares, key=partial(excess, own))
                held[part].update(own)
        found = ((each, self._parts.get(self._groups.find(each))) for each in self._ids)
        return {scan_id: part for scan_id, part in found if part}

    def _join(self, ties: Sequence[Hashable], part: str | None) -> bool:
        """Put some ties in one group, unless that would have two parts."""
        parts = {part, *(self._parts.get(self._groups.find(each)) for each in ties)}
        if len(known := list(filter(None, parts))) > 1:
            return False
        group = self._groups.union(ties)
        if known:
            self._parts[group] = known[0]
        return True


def _strata(row: Result) -> list[Hashable]:
    """Return all that is balanced: the scans, each class, each site, and each class of a site."""
    return [(), ("class", row.label), ("site", row.site), (row.site, row.label, "both")]
