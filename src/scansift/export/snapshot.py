"""What an export reads from the results before it plans. A dry run reads it within a trial."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from scansift.catalogue import Catalogue
from scansift.catalogue.store import Removed
from scansift.catalogue.subjects.table import SubjectTable, lists_everyone
from scansift.records import Result, SubjectAssignment

_FORMER = """
SELECT number FROM rows WHERE state = 'removed' AND id IS NOT NULL
    AND NOT EXISTS (SELECT * FROM rows AS other WHERE id = rows.id AND counts) ORDER BY number
"""
_NAMED_BY_PATTERN = """
SELECT number FROM rows WHERE counts AND json_extract(evidence, '$.given.subject') IS NOT NULL
    AND json_extract(evidence, '$.given.source') IS NULL
"""


@dataclass(frozen=True)
class Snapshot:
    """The results at one moment.

    Attributes:
        rows: With no more of each scan than its header and its first file.
        removed: The scans that have left the results.
        owners: By id, whose each of those is now said to be, if the results still know.
        has_table: Whether the results have a table of subjects.
        needs_listing: Whether that table leaves out the people whom it lacks.
        named_by_pattern: The numbers of the rows that it lacks, and that a pattern lets through.
    """

    identity: str
    rows: Sequence[Result]
    removed: Sequence[Removed]
    owners: Mapping[str | None, SubjectAssignment | None]
    has_table: bool
    needs_listing: bool
    named_by_pattern: frozenset[int]

    @classmethod
    def of(cls, catalogue: Catalogue) -> Self:
        """Read the results."""
        db = catalogue.db
        needs_listing = lists_everyone(db)
        former = sorted(catalogue.numbered(db.column(_FORMER)), key=lambda e: bool(e.assignment))
        return cls(
            identity=catalogue.identity,
            rows=list(map(_without_files, catalogue.rows(scans=True))),
            removed=list(catalogue.removed()),
            owners={row.id: row.assignment for row in former},
            has_table=has_table(catalogue),
            needs_listing=needs_listing,
            named_by_pattern=frozenset(db.column(_NAMED_BY_PATTERN) if needs_listing else ()),
        )


def has_table(catalogue: Catalogue) -> bool:
    """Tell whether some results were ever given a table of subjects."""
    return bool(SubjectTable(catalogue.db).sources)


def _without_files(row: Result) -> Result:
    if (scan := row.scan) is None:
        return row
    light = replace(scan, files=(), origins=scan.origins[:1], file_signatures=(), layouts=())
    return replace(row, scan=light)
