"""The tables in which a results folder remembers its people."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import TypeVar

import msgspec

from scansift.catalogue.people.persons import keys
from scansift.catalogue.people.sighting import Entry, Sighting

Value = TypeVar("Value")

_KEYS = ("id", "loose_id", "name", "patient", "subject")
_STATE = ("place", "patterned", "subject", "session", "note", "given", "person")
_SCHEMA = (
    """CREATE TABLE IF NOT EXISTS people_scans (
        number INTEGER PRIMARY KEY, origin BLOB NOT NULL, root BLOB NOT NULL,
        present INTEGER NOT NULL, stage INTEGER NOT NULL, sighting TEXT NOT NULL, state TEXT,
        id TEXT, loose_id TEXT, name BLOB, patient TEXT, subject TEXT, person TEXT, whose TEXT)""",
    "CREATE TABLE IF NOT EXISTS people_facts (key BLOB PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE INDEX IF NOT EXISTS people_by_stage ON people_scans (stage) WHERE stage > 0",
    *(
        f"CREATE INDEX IF NOT EXISTS people_by_{column} ON people_scans ({column})"
        for column in ("origin", "root", "person", *_KEYS)
    ),
)


class Stage(IntEnum):
    """What is next to do for a scan. It is stored, so a run that is killed loses nothing."""

    SETTLED = 0
    READ = 1
    INFER = 2
    OVERRULE = 3
    ANSWER = 4


class Entries:
    """Rows in the caller's database, which commits them."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        for statement in _SCHEMA:
            db.execute(statement)

    def add(self, sighting: Sighting) -> None:
        """Record a scan. Other pixels under a known path begin afresh."""
        origin, root, text = (
            os.fsencode(sighting.origin),
            os.fsencode(sighting.root),
            dump(sighting),
        )
        known = self._db.execute(
            "SELECT number, id, sighting FROM people_scans WHERE origin = ? AND present", (origin,)
        ).fetchone()
        if known and known[2] == text:
            return
        if known and known[1] in (sighting.id, None) and sighting.earlier is None:
            self._db.execute(
                "UPDATE people_scans SET root = ?, id = ?, sighting = ?, stage = ? "
                "WHERE number = ?",
                (root, sighting.id, text, Stage.READ, known[0]),
            )
            return
        self.remove(sighting.origin)
        self._db.execute(
            "INSERT INTO people_scans (origin, root, present, stage, sighting, id) "
            "VALUES (?, ?, 1, ?, ?, ?)",
            (origin, root, Stage.READ, text, sighting.id),
        )

    def remove(self, origin: str) -> None:
        """Record that nothing lies at a path any more."""
        self._db.execute(
            "UPDATE people_scans SET present = 0, stage = ? WHERE origin = ? AND present",
            (Stage.READ, os.fsencode(origin)),
        )

    def reopen(self, stage: Stage, column: str = "1", value: object = 1) -> None:
        """Send the scans with this value in a column back to a stage."""
        self._db.execute(
            f"UPDATE people_scans SET stage = ?1 WHERE {column} = ?2 AND (stage = 0 OR stage > ?1)",
            (stage, value),
        )

    def unread_roots(self) -> list[str]:
        """List the trees that have scans whose paths are yet to be read."""
        rows = self._db.execute(
            "SELECT DISTINCT root FROM people_scans INDEXED BY people_by_stage "
            "WHERE stage > 0 AND stage = ?",
            (Stage.READ,),
        )
        return sorted(os.fsdecode(root) for (root,) in rows)

    def latest(self, roots: Iterable[str], limit: int) -> list[tuple[int, Sighting]]:
        """Return the scans that were last seen in some trees, with their numbers."""
        rows: list[tuple[int, str]] = []
        for root in roots:
            rows += self._db.execute(
                "SELECT number, sighting FROM people_scans WHERE root = ? AND present "
                "ORDER BY number DESC LIMIT ?",
                (os.fsencode(root), limit),
            )
            rows = sorted((number, text) for number, text in rows)[-limit:]
        return [(number, load(text, Sighting)) for number, text in rows]

    def unread(self, roots: Iterable[str]) -> Iterator[tuple[int, Sighting]]:
        """Yield the same for all their scans whose paths are yet to be read."""
        query = "SELECT number, sighting FROM people_scans WHERE root = ? AND stage = ?"
        for root in roots:
            for number, text in self._db.execute(query, (os.fsencode(root), Stage.READ)):
                yield number, load(text, Sighting)

    def waiting(self, stage: Stage) -> Iterator[Entry]:
        """Yield the scans at a stage, but for those that leave it in the meantime."""
        last = 0
        while found := self._select(
            "stage > 0 AND stage = ? AND number > ? ORDER BY number LIMIT 1", stage, last
        ):
            last = found[0].number
            yield found[0]

    def having(self, column: str, value: object) -> list[Entry]:
        """Return the scans with this value in a column, in order of arrival."""
        return self._select(f"{column} = ? ORDER BY number", value)

    def exists(self, column: str, value: object) -> bool:
        """Tell whether any scan has this value in a column."""
        query = f"SELECT 1 FROM people_scans WHERE {column} = ? LIMIT 1"
        return self._db.execute(query, (value,)).fetchone() is not None

    def related(self, entry: Entry) -> list[Entry]:
        """Return all that are linked to a scan, however remotely, in order of arrival."""
        found: dict[int, Entry] = {}
        asked: set[tuple[str, object]] = set()
        queue = [entry]
        while queue:
            for link in _links(queue.pop()):
                if link[1] and link not in asked:
                    asked.add(link)
                    query = f"SELECT number FROM people_scans WHERE {link[0]} = ?"
                    for (number,) in self._db.execute(query, link[1:]).fetchall():
                        if number not in found:
                            found[number] = self.having("number", number)[0]
                            queue.append(found[number])
        return [found[number] for number in sorted(found)]

    def save(self, entry: Entry, stage: Stage) -> None:
        """Store what was found of a scan, and what is next to do."""
        state = {name: getattr(entry, name) for name in _STATE}
        self._db.execute(
            "UPDATE people_scans SET stage = ?, state = ?, id = ?, loose_id = ?, name = ?, "
            "patient = ?, subject = ?, person = ? WHERE number = ?",
            (stage, dump(state), *_keys(entry), entry.person, entry.number),
        )

    def answer(self, entry: Entry, assignment: object) -> bool:
        """Mark a scan as settled, and tell whether its answer is a new one."""
        self._db.execute("UPDATE people_scans SET stage = 0 WHERE number = ?", (entry.number,))
        return bool(
            self._db.execute(
                "UPDATE people_scans SET whose = ?1 WHERE number = ?2 AND whose IS NOT ?1",
                (dump(assignment), entry.number),
            ).rowcount
        )

    def recall(self, key: str, kind: type[Value]) -> Value | None:
        """Return a fact that belongs to no one scan."""
        query = "SELECT value FROM people_facts WHERE key = ?"
        row = self._db.execute(query, (_bytes(key),)).fetchone()
        return load(row[0], kind) if row and row[0] != dump(None) else None

    def remember(self, key: str, value: object) -> None:
        """Store such a fact."""
        self._db.execute("REPLACE INTO people_facts VALUES (?, ?)", (_bytes(key), dump(value)))

    def _select(self, condition: str, *values: object) -> list[Entry]:
        query = f"SELECT number, present, sighting, state FROM people_scans WHERE {condition}"
        return [
            msgspec.convert(
                {"number": number, "present": bool(present), "sighting": json.loads(sighting)}
                | json.loads(state or "{}"),
                Entry,
            )
            for number, present, sighting, state in self._db.execute(query, values)
        ]


def dump(value: object) -> str:
    """The standard library's JSON keeps a path that is not valid Unicode."""
    return json.dumps(msgspec.to_builtins(value), separators=(",", ":"))


def load(text: str, kind: type[Value]) -> Value:
    """Undo `dump`."""
    return msgspec.convert(json.loads(text), kind)


def _keys(entry: Entry) -> tuple[object, ...]:
    """A scan is loose if it has gone, or lies in a folder that names nobody."""
    name, patient = keys(entry)
    is_loose = entry.place.by_default or not entry.present
    id = entry.sighting.id
    return id, id if is_loose else None, _bytes(name), patient, entry.subject


def _links(entry: Entry) -> Iterator[tuple[str, object]]:
    """Only a loose copy takes its person from another, so a common scan links no one else."""
    id, loose_id, *others = _keys(entry)
    return zip(_KEYS, (loose_id, id, *others), strict=True)


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
