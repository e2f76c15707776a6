"""The SQLite file of a results folder: its version, its locks and its failures."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from scansift.errors import ScansiftError

NAME = "catalogue.sqlite"
VERSION = 2
"""Version 1 of a results folder was `manifest.json`."""

LOCK_WAIT_S = 600

_APPLICATION_ID = int.from_bytes(b"SIFT")


class Database:
    """One connection, which threads take turns at. No lock outlasts a call or a transaction."""

    def __init__(self, file: Path | None) -> None:
        """Open a file, making it if need be, or with None a database in memory."""
        self.file = file
        self._lock = threading.RLock()
        with self._explaining():
            # No write-ahead log: results are often on a network share, where it cannot work.
            self._connection = sqlite3.connect(
                file or ":memory:", LOCK_WAIT_S, isolation_level=None, check_same_thread=False
            )
        self._connection.text_factory = lambda raw: raw.decode(errors="surrogateescape")
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Let go of the file."""
        self._connection.close()

    def run(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        """Run a statement, and return all its rows."""
        with self._lock, self._explaining():
            try:
                return self._connection.execute(statement, values).fetchall()
            except UnicodeEncodeError:  # A file's name may be valid in no encoding.
                return self._connection.execute(statement, [*map(_raw, values)]).fetchall()

    def column(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        """Return the first value of each row."""
        return [row[0] for row in self.run(statement, values)]

    def value(self, statement: str, values: Sequence[Any] = ()) -> Any:
        """Return the first value of the first row, or None."""
        return next(iter(self.column(statement, values)), None)

    @contextmanager
    def transaction(self, *, keep: bool = True) -> Iterator[sqlite3.Connection]:
        """Write all or nothing, while other writers wait. One may be opened within another."""
        with self._lock, self._explaining():
            connection, nested = self._connection, self._connection.in_transaction
            connection.execute("SAVEPOINT inner" if nested else "BEGIN IMMEDIATE")
            kept = False
            try:
                yield connection
                if keep:
                    connection.execute("RELEASE inner" if nested else "COMMIT")
                    kept = True
            finally:
                if not kept and connection.in_transaction:  # A full disk has already ended it.
                    for step in ("ROLLBACK TO inner", "RELEASE inner") if nested else ("ROLLBACK",):
                        connection.execute(step)

    def _prepare(self) -> None:
        self.run("PRAGMA cache_size = -16000")  # In KiB: room for the table `scans` of 100,000.
        if not self.value("SELECT count(*) FROM sqlite_master"):
            with self.transaction():
                if not self.value("SELECT count(*) FROM sqlite_master"):
                    self._create()
        if self.value("PRAGMA application_id") != _APPLICATION_ID:
            raise ScansiftError(f"{self.file} was not written by scansift. Use another folder.")
        if (version := self.value("PRAGMA user_version")) > VERSION:
            raise ScansiftError(
                f"{self.file} was written by a newer scansift (format {version}; this one reads "
                f"{VERSION}). Upgrade scansift."
            )

    def _create(self) -> None:
        statement = ""  # `executescript` would end the transaction.
        for line in Path(__file__).with_name("schema.sql").read_text("utf-8").splitlines(True):
            if sqlite3.complete_statement(statement := statement + line):
                self.run(statement)
                statement = ""
        self.run(f"PRAGMA application_id = {_APPLICATION_ID}")
        self.run(f"PRAGMA user_version = {VERSION}")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if type(error) not in (sqlite3.DatabaseError, sqlite3.OperationalError):
                raise
            raise ScansiftError(f"Cannot use {self.file or 'the results'}: {error}.") from error


def marks(values: Sequence[object]) -> str:
    """Return a placeholder for each value."""
    return ", ".join("?" * len(values))


def _raw(value: object) -> object:
    if isinstance(value, str) and any("\ud800" <= each <= "\udfff" for each in value):
        return value.encode(errors="surrogateescape")
    return value
