"""Which scan each visit hands over for each class, and under which name."""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from itertools import groupby

from scansift.errors import ScansiftError
from scansift.export.named.template import Template
from scansift.outputs.check import best_scans, check_visits
from scansift.outputs.protocol import Protocol
from scansift.records import Result, SubjectAssignment

VisitKey = tuple[str, str | None]
"""A person and a session."""


class Picks:
    """The cells of `check`, in which a scan that cannot be written gives way to the next best."""

    def __init__(
        self, rows: Sequence[Result], template: Template, protocol: Protocol | None
    ) -> None:
        cells = check_visits(rows, protocol) if protocol else best_scans(rows)
        self.cells = {
            key: list(own) for key, own in groupby(cells, lambda e: visit_of(e.assignment))
        }
        self.rows: defaultdict[VisitKey, list[Result]] = defaultdict(list)
        for row in rows:
            self.rows[visit_of(row.assignment)].append(row)
        people = {(row.assignment.subject, row.assignment.person) for row in rows if row.assignment}
        self._namesakes = Counter(subject for subject, _ in people)
        self._template = template
        self._require_distinct_names()

    def pass_over(self, visit: VisitKey, ids: Container[str | None]) -> bool:
        """Put the next best in the place of these scans, and say whether there was any."""
        cells = self.cells[visit]
        labels = {cell.label for cell in cells if cell.best and cell.best.id in ids}
        others = best_scans(row for row in self.rows[visit] if row.id not in ids) if labels else []
        seconds = {cell.label: cell for cell in others if cell.best and cell.label in labels}
        self.cells[visit] = [seconds.get(cell.label, cell) for cell in cells]
        return bool(seconds)

    def name(self, row: Result) -> str:
        """Return the path of a scan. People of one name at two sites are kept apart."""
        assert row.assignment is not None
        assignment = row.assignment
        by_site = assignment.site and "site" in self._template.fields
        subject = (
            assignment.subject
            if by_site or self._namesakes[assignment.subject] == 1
            else assignment.person
        )
        values = {"site": assignment.site, "session": assignment.session, "label": row.label}
        return self._template.path({**values, "subject": subject, "id": (row.id or "")[:12]})

    def _require_distinct_names(self) -> None:
        best = (cell.best for cells in self.cells.values() for cell in cells if cell.best)
        for name, count in Counter(self.name(row).casefold() for row in best).most_common(1):
            if count > 1:
                raise ScansiftError(
                    f"The name {self._template.text} would make {count} scans {name}. "
                    "Put {subject}, {session} and {label} in it."
                )


def visit_of(assignment: SubjectAssignment | None) -> VisitKey:
    """Tell visits apart."""
    return (assignment.person, assignment.session) if assignment else ("", None)
