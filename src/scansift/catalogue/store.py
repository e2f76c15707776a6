"""A catalogue: the lasting record that every output is a view of."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec

from scansift.cache import FORMAT_VERSION
from scansift.catalogue import (
    copies,
    decisions,
    head_conflicts,
    presence,
    rows,
    subjects,
    successors,
)
from scansift.catalogue.database import Database
from scansift.catalogue.decisions import Decision, Field, Outcome, Value
from scansift.catalogue.loading import load
from scansift.catalogue.settings import Settings, load_settings, save_settings
from scansift.catalogue.verdicts import Verdict, store_anatomy, store_verdict
from scansift.errors import ScansiftError
from scansift.findings import REJECTIONS, Code, Finding, obstacle
from scansift.io import Listings
from scansift.io.subjects import bids_labels
from scansift.records import READER_VERSION, Result
from scansift.screening.anatomy import Anatomy
from scansift.screening.result import ScreenResult
from scansift.tables.cells import Table

ROWS_AT_ONCE = 64

_OF_SCREENING = (Code.FLAGGED, Code.NOT_JUDGED, Code.SCREENING_NOTE)


class Removed(NamedTuple):
    """A scan that no longer has a row.

    Attributes:
        origin: Where it last lay.
        rejected: Whether it is marked bad, or flagged and not marked good.
        gone: Whether the user said that it is gone. If not, its files now hold another scan.
    """

    id: str
    origin: str
    rejected: bool
    gone: bool


class Catalogue:
    """The scans of one results folder. Threads and processes may share it.

    Open a folder's with `results_folder.open_results`, and use it in a `with` block. Each call that
    writes is one transaction.
    """

    def __init__(self, db: Database | None = None, *, is_read_only: bool = False) -> None:
        """Without a database, the catalogue lasts only until it is closed."""
        self.db = db or Database(None)
        self.folder: Path | None = self.db.file.parent if self.db.file else None
        self.is_read_only = is_read_only
        self.on_arrival: Callable[[Catalogue], None] = lambda _: None
        """Lets a migration know old rows again among the new, before moves are followed."""
        if not self.db.version:
            with self.db.transaction():
                if not self.db.version:  # Another command may have been quicker.
                    self.db.create_tables()
                    save_settings(self.db, Settings())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()

    @property
    def settings(self) -> Settings:
        """What the folder remembers."""
        return load_settings(self.db)

    @property
    def identity(self) -> str:
        """Tells this folder, and its copies, from any other."""
        return self.settings.identity

    def update_settings(self, **changes: Any) -> None:
        """Change some fields of `settings`."""
        with self.db.transaction():
            save_settings(self.db, msgspec.structs.replace(self.settings, **changes))

    def last_step(self) -> int:
        """Return the number of the latest change."""
        return self.db.last_step()

    def has_step(self, step: int) -> bool:
        """Tell whether a change was made here, or before this folder was copied from another."""
        return not step or bool(self.db.value("SELECT 1 FROM steps WHERE step = ?", [step]))

    def migration_step(self) -> int:
        """Return the step at which an earlier release's folder was taken over, or 0."""
        return int(self.db.value("SELECT step FROM steps WHERE source = 'migration'") or 0)

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Forget, when the block ends, what was stored within it, and write no file."""
        was_read_only, self.is_read_only = self.is_read_only, True
        try:
            with self.db.transaction(keep=False):
                yield
        finally:
            self.is_read_only = was_read_only

    def count(self) -> int:
        """Count the rows."""
        return int(self.db.value("SELECT count(*) FROM rows WHERE counts"))

    def numbers(self, *, by_path: bool = False) -> list[int]:
        """Return the numbers of all rows, in order of arrival or of path."""
        order = "origin" if by_path else "number"
        return self.db.column(f"SELECT number FROM rows WHERE counts ORDER BY {order}")

    def origins(self) -> list[str]:
        """Return the absolute path of each row."""
        return list(map(os.fsdecode, self.db.column("SELECT origin FROM rows WHERE counts")))

    def rows(
        self, *, scans: bool = False, embeddings: bool = False, pictures: bool = False
    ) -> Iterator[Result]:
        """Yield all rows in order of arrival. See `numbered`."""
        return self.numbered(self.numbers(), scans=scans, embeddings=embeddings, pictures=pictures)

    def numbered(
        self,
        numbers: Sequence[int],
        *,
        scans: bool = False,
        embeddings: bool = False,
        pictures: bool = False,
    ) -> Iterator[Result]:
        """Yield these rows, with subjects, verdicts and decisions applied. No lock is held.

        Args:
            scans: Fill in `scan`. Its files can be opened only through `reopen`.
            embeddings: Fill in `embedding`.
            pictures: The same with its thumbnails, and screening's pictures.
        """
        for start in range(0, len(numbers), ROWS_AT_ONCE):
            some = numbers[start : start + ROWS_AT_ONCE]
            yield from load(self.db, some, scans=scans, embeddings=embeddings, pictures=pictures)

    def by_subject(self, numbers: Sequence[int]) -> Iterator[list[Result]]:
        """Yield these rows with their scans, a subject at a time. One with none comes alone."""
        ordered = self.db.column(
            "SELECT value FROM json_each(?) CROSS JOIN rows ON rows.number = value"
            " LEFT JOIN visits ON visits.number = visit ORDER BY subject, value",
            [json.dumps(list(numbers))],
        )
        every = self.numbered(ordered, scans=True)
        people = groupby(every, lambda row: row.assignment.person if row.assignment else row.number)
        return (list(own) for _, own in people)

    def removed(self) -> Iterator[Removed]:
        """Yield the scans that have left the results."""
        select = (
            "SELECT number, gone FROM rows JOIN readings USING (number) WHERE state = 'removed'"
            " AND id IS NOT NULL AND NOT EXISTS (SELECT * FROM rows AS other"
            " WHERE id = rows.id AND counts)"
        )
        gone = dict(self.db.run(select))
        for row in self.numbered(list(gone)):
            rejected = obstacle(row, among=REJECTIONS) is not None
            yield Removed(row.id or "", row.origin or "", rejected, bool(gone[row.number]))

    def decided(self, network: str | None) -> Iterator[tuple[Result, bool]]:
        """Yield once each scan that has a class and no bad mark, and whether this network read it.

        With a network, a scan whose files are gone counts too, if its reading or pictures are kept.
        """
        is_read = dict(
            self.db.run(
                "SELECT number, network = ?1 FROM ("
                " SELECT number, network, max(counts) AS counts FROM rows JOIN scans USING (id)"
                " JOIN readings USING (number) WHERE scans.label IS NOT NULL AND good IS NOT 0"
                " AND scan IS NOT NULL AND (state = 'present' OR network = ?1"
                " OR ?1 IS NOT NULL AND thumbnails IS NOT NULL) GROUP BY copy_group"
                ") ORDER BY counts DESC, number",
                [network],
            )
        )
        for row in self.numbered(list(is_read), scans=True, pictures=True):
            yield replace(row, good=None), bool(is_read[row.number])

    def classes(self) -> list[str]:
        """Return every label in use, by the models or by people."""
        return self.db.column(
            "SELECT label FROM rows WHERE label > '' UNION SELECT label FROM scans WHERE label > ''"
        )

    def listings(self) -> Listings:
        """Return what is known of the archives that were scanned."""
        versions = f" {READER_VERSION} {FORMAT_VERSION}"

        def get(origin: str, signature: str) -> bytes | None:
            select = "SELECT files FROM listings WHERE archive = ? AND version = ?"
            files: bytes | None = self.db.value(select, [os.fsencode(origin), signature + versions])
            return files

        def put(listings: Mapping[str, tuple[str, bytes]]) -> None:
            with self.db.transaction():
                for origin, (signature, files) in listings.items():
                    values = [os.fsencode(origin), signature + versions, files]
                    self.db.run("INSERT OR REPLACE INTO listings VALUES (?, ?, ?)", values)

        return Listings(get, put)

    def add(self, results: Iterable[Result]) -> list[int]:
        """Store finished rows, each in place of any at its path, and return their numbers.

        They bring their names, their verdicts, and their decisions where these results have none.
        """
        numbers, made = [], []
        with self.db.transaction():
            for row in results:
                numbers.append(number := rows.store(self.db, row))
                is_in_path = row.subject == bids_labels(row.origin or row.path)[0]
                given = bool(row.assignment and row.assignment.given_subject) and not is_in_path
                if given or (row.subject and not row.assignment):
                    names = {"site": row.site, "subject": row.subject, "session": row.session}
                    subjects.keep_names(self.db, number, **names, given=given)
                store_anatomy(self.db, row, Anatomy(row.face, row.stripped))
                if isinstance(row, ScreenResult) and row.id:
                    store_verdict(self.db, Verdict(row, _screening_finding(row)))
                if row.id and row.reviewed:
                    made.append(Decision(row.id, number, "label", row.label, seen=0))
                if row.id and row.good is not None:
                    made.append(Decision(row.id, number, "good", row.good, seen=0))
            self.reconcile()
            decisions.decide(self.db, made, "write_table")
        return numbers

    def reconcile(
        self, *, roots: Sequence[str] = (), pattern: str | None = None, table: Table | None = None
    ) -> list[str]:
        """Work out which dirty rows have only moved, whose each is, and which are copies.

        Args:
            pattern: Reads the subjects under `roots`, and later ones, from their paths.
            table: Names subjects from now on.

        Returns:
            Notices for the user on how the subjects were told apart.
        """
        db = self.db
        with db.transaction():
            self.on_arrival(self)
            successors.hold_successors(db)
            presence.follow_moves(db)
            notices = subjects.assign_subjects(db, roots=roots, pattern=pattern, table=table)
            if db.value("SELECT 1 FROM rows WHERE dirty LIMIT 1"):
                db.add_step("scan")
                successors.reject_again(db)
                copies.mark_changed_copies(db)
                head_conflicts.mark_changed_heads(db)
                rows.forget(db, "dirty AND state = 'removed' AND id IS NULL")
                db.run("UPDATE rows SET dirty = 0, arrived = 0 WHERE dirty")
        return notices

    def use_subjects(self, table: Table) -> list[str]:
        """Name subjects by a table from now on, and return notices for the user."""
        return self.reconcile(table=table)

    def decide(
        self,
        *,
        labels: Mapping[int, str | None] | None = None,
        good: Mapping[int, bool | None] | None = None,
        seen: Mapping[int, int] | None = None,
    ) -> Outcome:
        """Record a person's decisions, by row number, as one step. None takes one back.

        Args:
            seen: The revision of each row as the person saw it. By default, the latest.
        """
        fields: dict[Field, Mapping[int, Value]] = {"label": labels or {}, "good": good or {}}
        with self.db.transaction():
            made = [
                Decision(*self._scan_of(number), field, value, (seen or {}).get(number))
                for field, values in fields.items()
                for number, value in values.items()
            ]
            return decisions.decide(self.db, made, "review")

    def record_screening(self, verdicts: Iterable[Verdict]) -> None:
        """Replace the verdicts on some scans."""
        with self.db.transaction():
            for verdict in verdicts:
                store_verdict(self.db, verdict)
            self.db.add_step("screen")

    def _scan_of(self, number: int) -> tuple[str, int]:
        number = presence.current_row(self.db, number)
        scan_id = self.db.value("SELECT id FROM rows WHERE number = ? AND counts", [number])
        if scan_id is None:
            raise ScansiftError(
                f"Row {number} is no readable scan, or has been replaced since it was shown."
            )
        return scan_id, number


def _screening_finding(row: ScreenResult) -> Finding | None:
    own = (each for each in row.findings if each.code in _OF_SCREENING)
    return next(own, Finding(Code.FLAGGED) if row.flagged else None)
