"""The table of what was picked and why, which is handed over with the scans."""

import csv
import io
from collections.abc import Container, Sequence

from scansift.export.ledger import Ledger
from scansift.export.outcome import Action, Exported
from scansift.tables.cells import escape_cell

TABLE = "export.csv"

_COLUMNS = ("site", "subject", "session", "label", "action", "destination", "reason", "id", "path")
_EARLIER = "An earlier export wrote it."


def write_table(ledger: Ledger, outcomes: Sequence[Exported], named: Container[str | None]) -> None:
    """List this export's outcomes, and what else the folder holds.

    Args:
        named: The ids of the scans whose people go by the user's own names. Only their paths
            are given, since a path could undo a pseudonym.
    """
    listed = {each.destination for each in outcomes}
    earlier = [
        Exported(None, Action.PRESENT, each.label, image, _EARLIER, each.id)
        for image, each in ledger.by_image.items()
        if image not in listed
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS)
    writer.writeheader()
    for outcome in (*outcomes, *earlier):
        cells = {name: escape_cell(getattr(outcome, name) or "") for name in _COLUMNS}
        if outcome.id not in named:
            cells["path"] = ""
            if outcome.action is Action.ERROR:  # whose cause may name a file
                cells["reason"] = "It could not be read."
        writer.writerow(cells)
    _replace(ledger, text.getvalue().encode("utf-8-sig", "backslashreplace"))


def _replace(ledger: Ledger, content: bytes) -> None:
    """A copy on the shelf tells whether a person has edited the table since."""
    table, copy = ledger.root / TABLE, ledger.shelf / TABLE
    shown, written = (file.read_bytes() if file.exists() else None for file in (table, copy))
    if shown not in (None, written):
        ledger.set_aside(TABLE)
    if not shown == written == content:
        ledger.write(str(copy.relative_to(ledger.root)), content)
        ledger.write(TABLE, content)
