"""Which of a subject's scans are picked, which block a visit, and what its visits have."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple, Self

from scansift.findings import obstacle
from scansift.outputs.check import Cell, State, best_scans, check_subject, shown_name, subject_order
from scansift.outputs.limits import Limits
from scansift.outputs.protocol import Protocol
from scansift.records import Result


class SubjectCheck(NamedTuple):
    """What `check` and `export` make of one subject's rows.

    Attributes:
        cells: Those of the protocol, or with none, one for each class that a visit has.
        blocking: The numbers of the rows that may mend a cell of the protocol.
        passed_over: By number, why `export` does not pick a usable row.
    """

    cells: Sequence[Cell]
    blocking: frozenset[int | None]
    passed_over: Mapping[int | None, str]

    @classmethod
    def of(cls, rows: Sequence[Result], protocol: Protocol | None) -> Self:
        """Judge the rows of one subject, or rows that have none."""
        limits = protocol.limits if protocol else {}
        picks = best_scans(rows, limits)
        cells = check_subject(rows, protocol) if protocol else picks
        if not all(map(_has_geometry, rows)):  # An export then takes the next best.
            picks = best_scans(filter(_has_geometry, rows), limits)
        lacking = (cell for cell in cells if protocol and cell.state is not State.PRESENT)
        picked = {cell.best.number for cell in picks if cell.best}
        spare = (row for row in rows if row.number not in picked and not obstacle(row))
        return cls(
            cells,
            frozenset(row.number for cell in lacking for row in cell.scans),
            {row.number: _why_passed_over(row, limits.get(row.label or "")) for row in spare},
        )

    @property
    def sort_key(self) -> str:
        """Sorts the subjects by site, and then as their site would."""
        return "\1".join(subject_order(self.cells[0].assignment)) if self.cells else ""

    def visits(self) -> list[dict[str, Any]]:
        """Return a line of the Subjects view for each visit."""
        return [_visit(list(own)) for _, own in groupby(self.cells, lambda cell: cell.session)]


def _has_geometry(row: Result) -> bool:
    return bool(row.voxel_mm) and not row.assumed


def _why_passed_over(row: Result, limits: Limits | None) -> str:
    if not _has_geometry(row):
        return "It does not state its voxel size or its orientation, which NIfTI needs."
    if breaches := "; ".join((limits or Limits()).breaches(row)):
        return f"It is outside the protocol: {breaches}."
    return "It is a copy." if row.duplicate_of else f"Its visit has a better {row.label}."


def _visit(cells: Sequence[Cell]) -> dict[str, Any]:
    first = cells[0]
    paths = (scan.path for cell in cells for scan in cell.scans)
    return {
        "name": shown_name(first.site, first.subject, first.session),
        "path": next(paths, first.example and first.example.path),
        "cells": {
            cell.label: [cell.state, cell.reason, [scan.number for scan in cell.scans]]
            for cell in cells
        },
    }
