"""Rewrite the absolute paths in an unpacked fixture, in the formats of the releases that wrote it.

Paths are replaced in text files, and in the catalogue's text, bytes and compressed JSON. Of the
hashes that hold a path, those in a manifest of 0.1.0 and an export's hash of each source's path
are made anew. The file stamps in a catalogue stay, so to 0.2.0's results the scans are copies.
"""

import hashlib
import json
import os
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

_TEXT = {".csv", ".html", ".json", ".jsonl"}
_ZLIB_START = b"\x78\x01"


def relocate(folder, home):
    """Make what was written in `home` valid in `folder`."""
    old, new = str(home), str(folder)
    assert json.dumps(new) == f'"{new}"', "The folder's name would need escaping in JSON."
    changes = {old: new}
    for catalogue in folder.rglob("catalogue.sqlite"):
        for origin in _relocate_catalogue(catalogue, old, new):
            changes[_place(origin)] = _place(origin.replace(old, new))
    for file in folder.rglob("*"):
        if file.suffix in _TEXT:
            _replace_in(file, changes)
    for manifest in folder.rglob("manifest.json"):
        _restamp(manifest)


def _replace_in(file, changes):
    """Keep the file's time, which tells which scans a table was written of."""
    before, facts = file.read_bytes(), file.stat()
    after = before
    for old, new in changes.items():
        after = after.replace(old.encode(), new.encode())
    if after != before:
        file.write_bytes(after)
        os.utime(file, ns=(facts.st_atime_ns, facts.st_mtime_ns))


def _relocate_catalogue(file, old, new):
    """Return every path that a scan has had, as it was."""

    def moved(value):
        if isinstance(value, str):
            return value.replace(old, new)
        if isinstance(value, bytes) and value.startswith(_ZLIB_START):
            return zlib.compress(moved(zlib.decompress(value)), 1)
        return value.replace(old.encode(), new.encode()) if isinstance(value, bytes) else value

    with closing(sqlite3.connect(file)) as db, db:
        db.create_function("moved", 1, moved)
        db.execute("PRAGMA synchronous = OFF")
        origins = [origin.decode() for (origin,) in db.execute("SELECT origin FROM places")]
        changed = db.execute("SELECT number FROM changed").fetchall()
        tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        for (table,) in tables:
            for _, column, *_ in db.execute(f"PRAGMA table_info({table})").fetchall():
                if column not in ("centre", "embedding", "thumbnails", "pictures", "traits"):
                    same = f'"{column}" IS moved("{column}")'
                    db.execute(
                        f'UPDATE {table} SET "{column}" = moved("{column}") WHERE NOT {same}'
                    )
        db.execute("DELETE FROM changed")  # Triggers have noted these updates.
        db.executemany("INSERT INTO changed VALUES (?)", changed)
    return origins


def _place(origin):
    return hashlib.sha256(json.dumps([origin]).encode()).hexdigest()[:24]


def _restamp(manifest):
    """Stamp each NIfTI file as 0.1.0 did. A series is untouched if older than the manifest."""
    stored = json.loads(manifest.read_text())
    for row in stored["rows"]:
        if row["stamp"] and row["origin"].endswith((".nii", ".nii.gz")):
            facts = Path(row["origin"]).stat()
            stamp = f"{facts.st_size}:{facts.st_mtime_ns}:{facts.st_ctime_ns}:{facts.st_ino}"
            state = (row["origin"] + stamp).encode()
            row["stamp"] = hashlib.blake2b(state, digest_size=12).hexdigest()
    manifest.write_text(json.dumps(stored))
