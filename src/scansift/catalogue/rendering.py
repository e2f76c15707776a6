"""Keep each row as the outputs spell it, so that only the rows that change are spelled anew."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from scansift.catalogue.database import Database, now_us
from scansift.records import Floats

_ROWS_AT_ONCE = 500


class Rendered(NamedTuple):
    """One row in each output.

    Attributes:
        urgent: Whether it waits for a person.
        sort_key, visits: On a subject's first row: what sorts the subject, and its visits in JSON.
    """

    number: int
    urgent: bool
    sort_key: str | None
    visits: str | None
    json: str
    csv: str
    page: str


def mark_all_changed(db: Database) -> None:
    """Have every row spelled anew."""
    db.run("INSERT OR IGNORE INTO changed SELECT number FROM rows")


def has_changed(db: Database) -> bool:
    """Tell whether any spelling is out of date."""
    return bool(db.value("SELECT 1 FROM changed LIMIT 1"))


def take_changed(db: Database) -> list[int]:
    """Drop the spellings of each changed subject, and return the rows that need new ones."""
    db.run(
        "INSERT OR IGNORE INTO changed SELECT rows.number FROM visits"
        " CROSS JOIN rows ON rows.visit = visits.number WHERE subject IN ("
        "  SELECT subject FROM changed CROSS JOIN rows USING (number)"
        "  CROSS JOIN visits ON visits.number = visit)"
    )
    db.run("DELETE FROM rendered WHERE number IN (SELECT number FROM changed)")
    numbers = db.column("SELECT number FROM changed CROSS JOIN rows USING (number) WHERE counts")
    db.run("DELETE FROM changed")
    return numbers


def store(db: Database, rows: Iterable[Rendered]) -> None:
    """Keep some rows' spellings, under a new version."""
    version = max(now_us(), last_version(db) + 1)
    for number, *others in rows:
        db.run("INSERT INTO rendered VALUES (?, ?, ?, ?, ?, ?, ?, ?)", [number, version, *others])


def last_version(db: Database) -> int:
    """Return the version of the newest spelling, or 0."""
    return int(db.value("SELECT max(version) FROM rendered") or 0)


def rendered_since(db: Database, version: int) -> list[int]:
    """Return the rows that have been spelled anew since a version."""
    return db.column("SELECT number FROM rendered WHERE version > ?", [version])


def count(db: Database) -> int:
    """Count the rows that have a spelling."""
    return int(db.value("SELECT count(*) FROM rendered"))


def visits(db: Database) -> str:
    """Return every subject's visits, joined by commas."""
    ordered = "SELECT visits FROM rendered WHERE visits IS NOT NULL ORDER BY sort_key"
    return str(db.value(f"SELECT group_concat(visits) FROM ({ordered})") or "")


def joined(
    db: Database, output: Literal["json", "csv", "page"], numbers: Sequence[int], between: str = ""
) -> Iterator[str]:
    """Yield these rows, a few hundred to a piece. SQLite joins them faster than Python would."""
    select = (
        f"SELECT group_concat(rendered.{output}, ?) FROM json_each(?) AS wanted"
        " CROSS JOIN rendered ON number = wanted.value"
    )
    for start in range(0, len(numbers), _ROWS_AT_ONCE):
        if piece := db.value(select, [between, json.dumps(numbers[start : start + _ROWS_AT_ONCE])]):
            yield piece


def has_verdicts(db: Database) -> bool:
    """Tell whether the tables need the columns of screening."""
    return bool(db.value("SELECT 1 FROM verdicts LIMIT 1"))


def most_urgent(db: Database, count: int) -> list[int]:
    """Return the newest rows that wait for a person, and then the newest others."""
    return db.column("SELECT number FROM rendered ORDER BY urgent DESC, 1 DESC LIMIT ?", [count])


class Centre(NamedTuple):
    """A row's mean embedding, which can be compared only with those of the same network."""

    number: int
    vector: Floats
    network: str | None = None


def centres(db: Database, numbers: Iterable[int]) -> Iterator[Centre]:
    """Yield the centre of each of these rows that has one."""
    select = "SELECT centre, network FROM readings WHERE number = ? AND centre IS NOT NULL"
    for number in numbers:
        for centre, network in db.run(select, [number]):
            yield Centre(number, np.frombuffer(centre, np.float32), network)
