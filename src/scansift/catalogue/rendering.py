"""Keep each row as the outputs spell it, so that only the rows that change are spelled anew."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from scansift.catalogue.database import Database
from scansift.catalogue.head_conflicts import heads_of, related_rows
from scansift.records import Floats

_ROWS_AT_ONCE = 500


class Rendered(NamedTuple):
    """One row in each output.

    Attributes:
        urgent: Whether it waits for a person.
    """

    number: int
    json: str
    csv: str
    page: str
    urgent: bool


def take_changed(db: Database, *, all_rows: bool) -> list[int]:
    """Drop the spellings that are out of date, and return the rows that need new ones."""
    if all_rows:
        db.run("INSERT OR IGNORE INTO changed SELECT number FROM rows")
    db.run("DELETE FROM rendered WHERE number IN (SELECT number FROM changed)")
    numbers = db.column("SELECT number FROM changed CROSS JOIN rows USING (number) WHERE counts")
    db.run("DELETE FROM changed")
    return numbers


def store(db: Database, row: Rendered) -> None:
    """Keep a row's spellings."""
    db.run("INSERT INTO rendered VALUES (?, ?, ?, ?, ?)", row)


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


def decided_since(db: Database, step: int) -> list[int] | None:
    """Return the rows that decisions have changed since a step, or None if more has changed."""
    later = "SELECT 1 FROM steps WHERE step > ? AND source IN ('scan', 'screen', 'teach') LIMIT 1"
    if db.value(later, [step]):
        return None
    decided = "SELECT id FROM decisions WHERE step > ?"
    own = db.column(f"SELECT number FROM copies WHERE counts AND scan IN ({decided})", [step])
    return sorted({*own, *related_rows(db, heads_of(db, db.column(decided, [step])))})
