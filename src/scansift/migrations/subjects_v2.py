"""Carry the subjects and visits of a catalogue of format 2 into today's tables."""

from scansift.catalogue.database import Database
from scansift.catalogue.people import People


def migrate(db: Database) -> None:
    """Fill today's tables from the `old_` ones."""
    People(db._connection)
    for table in ("people_scans", "people_facts"):
        db.run(f"INSERT INTO {table} SELECT * FROM old_{table}")
    db.run(
        "INSERT INTO assignments SELECT rows.number, whose FROM old_people_scans"
        " JOIN rows USING (origin) WHERE present AND counts"
    )
