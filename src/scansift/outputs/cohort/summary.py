"""Count what came, what can be used, and which visits are complete."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import NamedTuple

from scansift.classes import CORE
from scansift.findings import Code, obstacle
from scansift.io.grouping import by_key, grouped
from scansift.outputs.check import Cell, State, shown_name
from scansift.outputs.cohort.protocols import ProtocolGroup, protocol_groups
from scansift.outputs.cohort.quality import NO_SITE, Quality, quality_of
from scansift.outputs.limits import Limits
from scansift.records import Result

USABLE = "usable"
_COPY = "It is a copy of another scan."
_OFF_PROTOCOL = "It is outside the protocol."
_NO_CLASS = "No scan, or unreadable"


class Site(NamedTuple):
    """One site's visits.

    Attributes:
        present: By class, the visits that have it and those that should.
    """

    name: str
    subjects: int
    visits: int
    complete: int
    present: Mapping[str, tuple[int, int]]


class ClassSummary(NamedTuple):
    """How one class was acquired, and how well."""

    label: str
    protocols: Sequence[ProtocolGroup]
    quality: Quality | None


@dataclass(frozen=True)
class Summary:
    """A cohort's numbers.

    Attributes:
        limits: By class.
        arrivals: The day on which each scan was first found, by its id.
    """

    rows: Sequence[Result]
    every_cell: Sequence[Cell]
    limits: Mapping[str, Limits]
    arrivals: Mapping[str | None, date]

    @cached_property
    def cells(self) -> list[Cell]:
        """Those of the people in the study. The others are counted as left out, and not named."""
        return [cell for cell in self.every_cell if not cell.assignment.unlisted]

    @cached_property
    def scans(self) -> list[Result]:
        """One row for each scan of those people."""
        listed = (row for row in self.rows if not (row.assignment and row.assignment.unlisted))
        return [row for row in listed if row.id and not row.duplicate_of]

    @cached_property
    def labels(self) -> list[str]:
        """The required classes."""
        return list(dict.fromkeys(cell.label for cell in self.cells))

    @cached_property
    def outcomes(self) -> dict[str, Counter[str]]:
        """By class, the required first: how many rows are `USABLE`, and why the others are not."""
        by_label = by_key(self.rows, lambda row: row.label or _NO_CLASS)
        order = [*self.labels, *sorted(by_label, key=lambda each: -len(by_label[each]))]
        return {each: Counter(map(self._outcome, by_label.get(each, ()))) for each in order}

    @cached_property
    def totals(self) -> Counter[str]:
        """The same for all classes together."""
        return sum(self.outcomes.values(), Counter())

    @cached_property
    def whole(self) -> Site:
        """All sites together."""
        return _site("All", self.cells)

    @cached_property
    def sites(self) -> list[Site]:
        """Each site, in the order of `check`."""
        return [_site(*each) for each in by_key(self.cells, lambda c: c.site or NO_SITE).items()]

    @cached_property
    def gaps(self) -> list[Cell]:
        """What the incomplete visits lack."""
        return [cell for cell in self.cells if cell.state is not State.PRESENT]

    @cached_property
    def classes(self) -> list[ClassSummary]:
        """Each required class or class of head scan that came. Scans in doubt do not count."""
        sure = (e for e in self.scans if not obstacle(e, among=[Code.CLASS_IN_DOUBT]))
        by_label = by_key(sure, lambda row: row.label)
        return [
            ClassSummary(label, protocol_groups(own), quality_of(own, self.arrivals))
            for label in dict.fromkeys([*self.labels, *CORE])
            if (own := by_label.get(label))
        ]

    @cached_property
    def faces(self) -> Counter[bool | None]:
        """Counts the usable scans by their `face`."""
        return Counter(row.face for row in self.scans if self._outcome(row) == USABLE)

    @cached_property
    def unscreened(self) -> int:
        """Counts the scans of the required classes that have no verdict."""
        required = (row for row in self.scans if row.label in self.labels)
        return sum(getattr(row, "flagged", None) is None for row in required)

    @cached_property
    def shared_heads(self) -> list[list[str]]:
        """The subjects of each head that has several, whether or not a person has let it pass."""
        linked = (row for row in self.scans if row.same_head and row.good is not False)
        heads = (names(own, visits=False) for own in grouped(linked, lambda row: row.same_head))
        return [each for each in heads if len(each) > 1]

    def off_protocol(self, rows: Iterable[Result]) -> int:
        """Count the scans that break a limit."""
        return sum(map(self._breaks_limit, rows))

    def _breaks_limit(self, row: Result) -> bool:
        return any(self.limits.get(row.label or "", Limits()).breaches(row))

    def _outcome(self, row: Result) -> str:
        if found := obstacle(row):
            fault = found.code is Code.FLAGGED and getattr(row, "fault", None)
            return f"{found.summary.removesuffix('.')}: {fault}." if fault else found.summary
        return _COPY if row.duplicate_of else _OFF_PROTOCOL if self._breaks_limit(row) else USABLE


def names(rows: Iterable[Result | Cell], *, visits: bool = True) -> list[str]:
    """Name the visits of some rows, or their subjects, as every other output does."""
    parts = ((row.site, row.subject, row.session if visits else None) for row in rows)
    return list(dict.fromkeys(shown_name(*each) for each in parts))


def _site(name: str, cells: Sequence[Cell]) -> Site:
    visits = grouped(cells, lambda cell: (cell.assignment.person, cell.session))
    by_label = by_key(cells, lambda cell: cell.label)
    return Site(
        name,
        subjects=len({cell.assignment.person for cell in cells}),
        visits=len(visits),
        complete=sum(all(cell.best for cell in visit) for visit in visits),
        present={k: (sum(bool(e.best) for e in own), len(own)) for k, own in by_label.items()},
    )
