"""What an export reads from the results before it plans."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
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
        former: Their rows, which say whose each is now said to be, if the results still know.
        heads: By id, a number that the scans of one head share.
        has_table: Whether the results have a table of subjects.
        needs_listing: Whether that table leaves out the people whom it lacks.
        named_by_pattern: The numbers of the rows that it lacks, and that a pattern lets through.
    """

    identity: str
    rows: Sequence[Result]
    removed: Sequence[Removed]
    former: Sequence[Result]
    heads: Mapping[str, int]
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
            former=former,
            heads=dict(db.run("SELECT id, head FROM heads ORDER BY number")),
            has_table=has_table(catalogue),
            needs_listing=needs_listing,
            named_by_pattern=frozenset(db.column(_NAMED_BY_PATTERN) if needs_listing else ()),
        )

    @cached_property
    def owners(self) -> Mapping[str | None, SubjectAssignment | None]:
        """The assignment of each former scan, by its id."""
        return {row.id: row.assignment for row in self.former}


def has_table(catalogue: Catalogue) -> bool:
    """Tell whether some results were ever given a table of subjects."""
    return bool(SubjectTable(catalogue.db).sources)


def _without_files(row: Result) -> Result:
    if (scan := row.scan) is None:
        return row
    light = replace(scan, files=(), origins=scan.origins[:1], file_signatures=(), layouts=())
    return replace(row, scan=light)
