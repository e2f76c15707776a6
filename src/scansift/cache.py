"""Answers kept between runs, so that only new files are read.

The cache only ever saves time. If it is locked, full, read-only or damaged, the run goes on.
"""

import os
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from scansift.records import READER_VERSION

Value = TypeVar("Value")

FORMAT_VERSION = 2
"""Raise this when the form of any cached answer changes."""

LIMIT_BYTES = 4 * 2**30
LOCK_WAIT_S = 2

_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def cache_file() -> Path:
    """Return where the cache is kept: under SCANSIFT_CACHE_DIR, or the user's cache folder."""
    folder = os.environ.get("SCANSIFT_CACHE_DIR")
    if not folder:
        import platformdirs

        folder = platformdirs.user_cache_dir("scansift", appauthor=False)
    return Path(folder).absolute() / f"answers-{FORMAT_VERSION}.sqlite"


def clear_cache() -> None:
    """Delete the cache. Runs that are using it go on unharmed."""
    for file in cache_file().parent.glob("answers-*.sqlite"):  # of earlier releases too
        _delete(file)


def pack(value: object) -> bytes:
    """Turn a record, which may hold arrays, into bytes."""
    return msgspec.msgpack.encode(value, enc_hook=_pack_array)


def unpack(packed: bytes, kind: type[Value]) -> Value:
    """Undo `pack`."""
    return msgspec.msgpack.decode(packed, type=kind, dec_hook=_unpack_array)


class Cache:
    """A size-limited table of lists of typed values, which threads and processes can share."""

    def __init__(self, file: Path, *, limit_bytes: int = LIMIT_BYTES) -> None:
        self._file = file
        self._limit_bytes = limit_bytes
        self._wait_s = LOCK_WAIT_S
        self._connection: sqlite3.Connection | None = None
        self._lock = threading.Lock()

    def get(self, name: Sequence[str], kind: type[Value]) -> list[Value] | None:
        """Return the values that this version of the reader stored under a name, if intact."""
        key, row = _key(name), None
        with self._tolerating_faults():
            query = "SELECT value, crc FROM answers WHERE key = ?"
            row = self._connect().execute(query, [key]).fetchone()
        if row is None or not isinstance(row[0], bytes) or zlib.crc32(key + row[0]) != row[1]:
            return None
        return unpack(row[0], list[kind])  # type: ignore[valid-type]

    def put(self, name: Sequence[str], values: list[Any]) -> None:
        """Store values, and drop the oldest entries if the cache has outgrown its limit."""
        key = _key(name)
        # The error is that of a file name which is valid in no encoding.
        with suppress(UnicodeEncodeError), self._tolerating_faults(), self._connect() as database:
            packed = pack(values)
            row = (key, packed, zlib.crc32(key + packed))
            database.execute("INSERT OR REPLACE INTO answers VALUES (?, ?, ?)", row)
            while _used_bytes(database) > self._limit_bytes and _drop_oldest(database):
                pass

    def close(self) -> None:
        """Let go of the file."""
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._file.touch(mode=0o600)
            # No write-ahead log: on a cluster the home folder is on NFS, where it cannot work.
            self._connection = sqlite3.connect(
                self._file, timeout=self._wait_s, check_same_thread=False
            )
            self._connection.executescript(
                "PRAGMA synchronous = OFF;"
                "CREATE TABLE IF NOT EXISTS answers (key BLOB UNIQUE, value BLOB, crc INTEGER);"
            )
        return self._connection

    @contextmanager
    def _tolerating_faults(self) -> Iterator[None]:
        with self._lock, suppress(OSError):
            try:
                yield
            except sqlite3.Error as error:
                self.close()
                self._wait_s = 0  # a lock that outlasted one wait would cost one for every scan
                if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF in _DAMAGED:
                    _delete(self._file)


def _key(name: Sequence[str]) -> bytes:
    return sha256(os.fsencode("\0".join([str(READER_VERSION), *name]))).digest()


def _used_bytes(database: sqlite3.Connection) -> int:
    query = (
        "SELECT (page_count - freelist_count) * page_size"
        " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    )
    return int(database.execute(query).fetchone()[0])


def _drop_oldest(database: sqlite3.Connection) -> int:
    oldest = "SELECT rowid FROM answers ORDER BY rowid LIMIT 16"
    return database.execute(f"DELETE FROM answers WHERE rowid IN ({oldest})").rowcount


def _delete(file: Path) -> None:
    file.unlink(missing_ok=True)
    Path(f"{file}-journal").unlink(missing_ok=True)


def _pack_array(value: np.ndarray[Any, Any] | np.generic) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    return value.dtype.str, value.shape, value.tobytes()


def _unpack_array(_: type, packed: Any) -> Any:
    dtype, shape, data = packed
    return np.frombuffer(data, dtype).reshape(shape).copy()
