"""What an export says of each row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

from scansift.tables.cells import csv_table

if TYPE_CHECKING:  # `--help` imports this file, and must not wait for NumPy.
    from scansift.records import Result


class Action(StrEnum):
    """What an export did with a row, or would do in a dry run."""

    FILED = "filed"
    PRESENT = "present"
    LISTED = "listed"
    HELD = "held"
    WITHDRAWN = "withdrawn"
    LEFT_OUT = "left out"
    ERROR = "error"


@dataclass(frozen=True, slots=True)
class Exported:
    """What an export did with one row.

    Attributes:
        path: As in the results. None for a scan that a visit lacks, or that has no row.
        destination: The image's path within the output folder, if it is there.
        face: As in its row.
        split: Its part of the split. This and the next two are for the scans that `export` picks.
        visit_order: Its visit's place among its subject's, from 1, where dates or names tell.
        grid: The scans of a visit that share this number have their voxels in the same places.
    """

    path: str | None
    action: Action
    label: str | None = None
    destination: str | None = None
    reason: str | None = None
    id: str | None = None
    site: str | None = None
    subject: str | None = None
    session: str | None = None
    face: bool | None = None
    split: str | None = None
    visit_order: int | None = None
    grid: int | None = None


class Refusal(Exception):  # noqa: N818
    """One scan is not to be filed. The run goes on, and the message becomes that row's reason."""

    def __init__(self, action: Action, reason: str) -> None:
        super().__init__(action, reason)
        self.action = action
        self.reason = reason


def sentences(*parts: str | None) -> str | None:
    """Join reasons into one text, leaving out empty and repeated ones."""
    return " ".join(dict.fromkeys(filter(None, parts))) or None


def outcome_of(
    row: "Result", action: Action, reason: str | None = None, destination: str | None = None
) -> Exported:
    """Say what became of a row."""
    facts = {name: getattr(row, name) for name in ("site", "subject", "session", "face")}
    return Exported(row.path, action, row.label, destination, reason, row.id, **facts)


def csv_bytes(outcomes: Iterable[Exported], columns: Sequence[str]) -> bytes:
    """Lay out some fields of each outcome as a table that a spreadsheet can open safely."""
    lines = ([getattr(each, name) for name in columns] for each in outcomes)
    return csv_table(columns, lines).encode("utf-8-sig")
