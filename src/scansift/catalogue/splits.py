"""Remember the part that each scan was given in each split, so that none ever moves."""

from collections.abc import Mapping

from scansift.catalogue.database import Database


def stored_parts(db: Database, split: str) -> dict[str, str]:
    """Return the parts by id, in the order in which they were given."""
    return dict(db.run("SELECT id, part FROM splits WHERE split = ? ORDER BY rowid", [split]))


def store_parts(db: Database, split: str, parts: Mapping[str, str]) -> None:
    """Keep the parts of the scans that have none yet."""
    for scan_id, part in parts.items():
        db.run("INSERT OR IGNORE INTO splits VALUES (?, ?, ?)", [split, scan_id, part])
