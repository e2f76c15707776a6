"""What an export says of each row."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

from scansift.tables.cells import escape_cell

if TYPE_CHECKING:  # `--help` imports this file, and must not wait for NumPy.
    from scansift.records import Result


class Action(StrEnum):
    """What an export did with a row, or would do in a dry run."""

    FILED = "filed"
    PRESENT = "present"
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
    assignment = {"site": row.site, "subject": row.subject, "session": row.session}
    return Exported(row.path, action, row.label, destination, reason, row.id, **assignment)


def csv_bytes(outcomes: Iterable[Exported], columns: Sequence[str]) -> bytes:
    """Lay out some fields of each outcome as a table that a spreadsheet can open safely."""
    writer = csv.writer(text := io.StringIO())
    writer.writerow(columns)
    for each in outcomes:
        writer.writerow(escape_cell(getattr(each, name) or "") for name in columns)
    return text.getvalue().encode("utf-8-sig", "backslashreplace")
