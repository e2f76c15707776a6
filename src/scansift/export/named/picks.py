"""Which scan each visit hands over for each class, and under which name."""

from collections import Counter
from collections.abc import Container, Mapping, Sequence

from scansift.errors import ScansiftError
from scansift.export.named.template import Template
from scansift.export.selection import is_unlisted, letters
from scansift.io.grouping import by_key
from scansift.outputs.check import best_scans, check_visits
from scansift.outputs.limits import Limits
from scansift.outputs.protocol import Protocol
from scansift.records import Result, SubjectAssignment


class Picks:
    """The cells of `check`, in which a scan that cannot be written gives way to the next best.

    Attributes:
        cells: By visit.
        rows: By visit.
        parts: Each scan's part of the split, by its id.
    """

    def __init__(
        self,
        rows: Sequence[Result],
        template: Template,
        required: Sequence[str],
        limits: Mapping[str, Limits],
    ) -> None:
        protocol = Protocol(tuple(required), limits=dict(limits))
        cells = check_visits(rows, protocol) if required else best_scans(rows, limits)
        self.cells = by_key(cells, lambda cell: visit_of(cell.assignment))
        self.rows = by_key(rows, lambda row: visit_of(row.assignment))
        listed = (row.assignment for row in rows if row.assignment and not is_unlisted(row))
        people = {(each.subject, each.person) for each in listed}
        self._people_per_name = Counter(subject for subject, _ in people)
        self._template = template
        self._limits = limits
        self._whole_visits = bool(required)
        self.parts: Mapping[str, str] = {}
        self._require_distinct_names()

    def best(self, visit: str) -> list[Result]:
        """Return the scans that a visit hands over. If it must be whole, that is all or none."""
        best = [cell.best for cell in self.cells[visit]]
        return [] if self._whole_visits and not all(best) else list(filter(None, best))

    def pass_over(self, visit: str, ids: Container[str | None]) -> bool:
        """Put the next best in the place of these scans, and say whether there was any."""
        cells = self.cells[visit]
        labels = {cell.label for cell in cells if cell.best and cell.best.id in ids}
        rest = [row for row in self.rows[visit] if labels and row.id not in ids]
        others = best_scans(rest, self._limits)
        seconds = {cell.label: cell for cell in others if cell.best and cell.label in labels}
        self.cells[visit] = [seconds.get(cell.label, cell) for cell in cells]
        return bool(seconds)

    def name(self, row: Result) -> str:
        """Return the path of a scan. Unless it has their site, namesakes are named as in BIDS."""
        assert row.assignment is not None
        assignment = row.assignment
        by_site = assignment.site and "site" in self._template.fields
        # A label that was made for a namesake outlasts the other's renaming.
        has_own_label = letters(assignment.subject) in ("", assignment.person)
        is_plain = by_site or (has_own_label and self._people_per_name[assignment.subject] == 1)
        subject = assignment.subject if is_plain else assignment.person
        values = {"site": assignment.site, "session": assignment.session, "label": row.label}
        values |= {"subject": subject, "split": self.parts.get(row.id or "")}
        return self._template.path({**values, "id": (row.id or "")[:12]})

    def _require_distinct_names(self) -> None:
        best = (cell.best for cells in self.cells.values() for cell in cells if cell.best)
        for name, count in Counter(self.name(row).casefold() for row in best).most_common(1):
            if count > 1:
                raise ScansiftError(
                    f"The name {self._template.text} would make {count} scans {name}. "
                    "Put {subject}, {session} and {label} in it."
                )


def visit_of(assignment: SubjectAssignment | None) -> str:
    """Name a visit by its site, person and session."""
    if assignment is None:
        return ""
    return f"{assignment.site or ''}/{assignment.person}/{assignment.session or ''}"
