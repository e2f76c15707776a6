"""The SQLite file of a results folder: its version, its locks and its failures."""

import logging
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from scansift.errors import ScansiftError

NAME = "catalogue.sqlite"
VERSION = 3
"""The format of a results folder. Format 1 had no catalogue."""

LOCK_WAIT_S = 600
RECOVERY = (
    "Restore the catalogue from a backup. Or scan into a new folder, and give that the decisions "
    "in the old results.csv with `scansift review --labels`."
)

_APPLICATION_ID = int.from_bytes(b"SIFT")
_TRY_S = 0.25  # SQLite hears no signal while it waits, so it waits briefly and is asked again.
_SILENT_TRIES = 8

_log = logging.getLogger(__name__)


class Database:
    """One connection, which threads take turns at. No lock outlasts a call or a transaction."""

    def __init__(self, file: Path | None, *, read_only: bool = False) -> None:
        """Open a file, or with None a database in memory. An empty one has version 0.

        Args:
            read_only: Leave the file as it is. The first transaction moves to a temporary copy.
        """
        self.file = file
        self._must_copy = read_only
        self._lock = threading.RLock()
        with self._explaining():
            is_stored = file and (file.exists() or not read_only)
            self._connection = _connect(str(file) if is_stored else ":memory:")
        try:
            self._check()
        except BaseException:
            self.close()
            raise

    @property
    def version(self) -> int:
        """The format that the file is in."""
        return int(self.value("PRAGMA user_version"))

    def close(self) -> None:
        """Let go of the file."""
        self._connection.close()

    def create_tables(self) -> None:
        """Add the tables of today's format. Call it within a transaction."""
        statement = ""  # `executescript` would end the transaction.
        for line in Path(__file__).with_name("schema.sql").read_text("utf-8").splitlines(True):
            if sqlite3.complete_statement(statement := statement + line):
                self.run(statement)
                statement = ""
        self.run(f"PRAGMA application_id = {_APPLICATION_ID}")
        self.run(f"PRAGMA user_version = {VERSION}")

    def run(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        """Run a statement, and return all its rows."""
        with self._lock, self._explaining():
            try:
                return self._when_free(statement, values)
            except UnicodeEncodeError:  # A file's name may be valid in no encoding.
                return self._when_free(statement, [*map(_raw, values)])

    def column(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        """Return the first value of each row."""
        return [row[0] for row in self.run(statement, values)]

    def value(self, statement: str, values: Sequence[Any] = ()) -> Any:
        """Return the first value of the first row, or None."""
        return next(iter(self.column(statement, values)), None)

    def add_step(self, source: str) -> int:
        """Record that the results have changed, and return the step's number."""
        step = max(now_us(), self.last_step() + 1)
        self.run("INSERT INTO steps VALUES (?, ?)", [step, source])
        return step

    def last_step(self) -> int:
        """Return the number of the latest change, or 0."""
        return int(self.value("SELECT max(step) FROM steps") or 0)

    @contextmanager
    def transaction(self, *, keep: bool = True) -> Iterator[None]:
        """Write all or nothing, while other writers wait. One may be opened within another."""
        with self._lock, self._explaining():
            if self._must_copy:
                self._move_to_copy()
            nested = self._connection.in_transaction
            self.run("SAVEPOINT inner" if nested else "BEGIN IMMEDIATE")
            kept = False
            try:
                yield
                if keep:
                    self.run("RELEASE inner" if nested else "COMMIT")
                    kept = True
            finally:
                if not kept and self._connection.in_transaction:  # A full disk has ended it.
                    for step in ("ROLLBACK TO inner", "RELEASE inner") if nested else ("ROLLBACK",):
                        self._connection.execute(step)

    def _when_free(self, statement: str, values: Sequence[Any]) -> list[Any]:
        tries = count(1)
        while True:
            try:
                return self._connection.execute(statement, values).fetchall()
            except sqlite3.OperationalError as error:
                done = next(tries)
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or done * _TRY_S > LOCK_WAIT_S:
                    raise
                if done == _SILENT_TRIES:
                    _log.warning("Waiting for another program to let go of %s.", self.file)

    def _move_to_copy(self) -> None:
        copy = _connect("")
        self._connection.backup(copy)
        self._connection.close()
        self._connection, self._must_copy = copy, False

    def _check(self) -> None:
        self.run("PRAGMA cache_size = -2000")  # in KiB
        [(tables, application, version)] = self.run(
            "SELECT (SELECT count(*) FROM sqlite_master), *"
            " FROM pragma_application_id, pragma_user_version"
        )
        if tables and application != _APPLICATION_ID:
            raise ScansiftError(f"{self.file} was not written by scansift. Use another folder.")
        if version > VERSION:
            raise ScansiftError(
                f"{self.file} was written by a newer scansift (format {version}; this one reads "
                f"{VERSION}). Upgrade scansift."
            )

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if type(error) not in (sqlite3.DatabaseError, sqlite3.OperationalError):
                raise
            advice = (
                f" {RECOVERY}" if type(error) is sqlite3.DatabaseError else ""
            )  # It is damaged.
            raise ScansiftError(
                f"Cannot use {self.file or 'the results'}: {error}.{advice}"
            ) from error


def marks(values: Sequence[object]) -> str:
    """Return a placeholder for each value."""
    return ", ".join("?" * len(values))


def now_us() -> int:
    """Return the time on the scale that steps are numbered by."""
    return time.time_ns() // 1000


def _connect(name: str) -> sqlite3.Connection:
    # No write-ahead log: results are often on a network share, where it cannot work.
    connection = sqlite3.connect(
        name, timeout=_TRY_S, isolation_level=None, check_same_thread=False
    )
    connection.text_factory = lambda raw: raw.decode(errors="surrogateescape")
    return connection


def _raw(value: object) -> object:
    if isinstance(value, str) and any("\ud800" <= each <= "\udfff" for each in value):
        return value.encode(errors="surrogateescape")
    return value
