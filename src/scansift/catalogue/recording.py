"""The one way through: find, describe, judge, record."""

import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, filterfalse, islice
from pathlib import Path
from typing import NamedTuple

from scansift import io
from scansift.cache import code_digest, unpack
from scansift.catalogue import rows
from scansift.catalogue.people import check_pattern, read_subjects
from scansift.catalogue.store import Catalogue, sightings
from scansift.catalogue.twins import link_twins
from scansift.describe import Described, Examination, describe
from scansift.errors import ScanError
from scansift.io.find.discover import absolute, resolve
from scansift.judge.model import Model
from scansift.judge.rows import judge
from scansift.records import Embedding, Result, Scan, Status
from scansift.runner import Runner
from scansift.tables.cells import Table

ENTRIES_AT_ONCE = 512
COMMIT_EVERY_S = 0.2
"""Rows that finish within this time of the last write wait for the next, as each costs a sync."""


class Delivery(NamedTuple):
    """What one call recorded.

    Attributes:
        numbers: Its rows, in order of path.
        ignored: Counts the files that get no row, such as sidecars.
        readings: Sentences that say how people were told apart.
    """

    numbers: Sequence[int]
    ignored: Counter[str]
    readings: Sequence[str]


def record(
    runner: Runner,
    catalogue: Catalogue,
    paths: Iterable[object],
    model: Model,
    *,
    pixels_only: bool = False,
    pattern: str | None = None,
    subjects: Table | None = None,
    thumbnails: bool = True,
    examination: Examination | None = None,
) -> Delivery:
    """Bring a catalogue up to date with what lies under some paths. Unchanged scans are not read.

    Args:
        examination: Takes each scan's traits in the same read, for `Catalogue.traits`.

    The other arguments are those of `scan`.
    """
    paths = list(paths)
    check_call(paths, pattern, subjects)
    roots = {absolute(path) for path in paths if isinstance(path, str | os.PathLike)}
    run = _Run(runner, catalogue, model, roots, pixels_only, thumbnails, examination)
    people = run.people
    with runner.find(paths, catalogue.listings() if catalogue.folder else None) as found:
        numbers = run.store(found)
    link_twins(runner, catalogue)
    with catalogue.db.transaction():
        run.retire_others(numbers)
        people.overrule(pattern, subjects)
        catalogue.settle(people)
    return Delivery(numbers, found.ignored, people.readings)


def check_call(paths: Iterable[object], pattern: str | None, subjects: Table | None) -> None:
    """Refuse a wrong path, pattern or table before anything is read or written."""
    for path in paths:
        if isinstance(path, str | os.PathLike):
            resolve(os.fspath(path))
    if pattern is not None:
        check_pattern(pattern)
    if subjects is not None:
        read_subjects(subjects)


def error_row(scan: Scan, error: ScanError) -> Result:
    """Return the row of a scan whose pixels could not be read."""
    return Result(
        path=scan.path,
        files=len(scan.files),
        status=Status.ERROR,
        reason=str(error),
        description=scan.description,
        subject=scan.subject,
        session=scan.session,
        scan=scan,
    )


@dataclass
class _Run:
    runner: Runner
    catalogue: Catalogue
    model: Model
    roots: set[str]
    pixels_only: bool
    thumbnails: bool
    examination: Examination | None

    def __post_init__(self) -> None:
        self.db = self.catalogue.db
        self.people = self.catalogue.people()
        exports = (each + os.sep for each in self.catalogue.note("exports") or ())
        asked = [root + os.sep for root in self.roots]
        self._exports = tuple(it for it in exports if not any(r.startswith(it) for r in asked))
        self._images = count()

    def store(self, found: io.Found) -> list[int]:
        """Give each entry its row, and return their numbers."""
        numbers: list[int] = []
        waiting: list[tuple[Result, bytes | None]] = []
        written, total = 0.0, len(found)
        remaining = filterfalse(self._is_exported, found)
        self.runner.progress("Reading scans", 0, total)
        try:
            while some := list(islice(remaining, ENTRIES_AT_ONCE)):
                for finished in self._rows(some, found):
                    waiting.append(finished)
                    self.runner.progress("Reading scans", len(numbers) + len(waiting), total)
                    if time.monotonic() - written > COMMIT_EVERY_S:
                        numbers += self._write(waiting)
                        waiting, written = [], time.monotonic()
        finally:
            numbers += self._write(waiting)
        return numbers

    def retire_others(self, numbers: Sequence[int]) -> None:
        """Take out the rows whose scans are no longer under the paths that were scanned."""
        if not numbers:  # A share that is not mounted looks like an empty folder.
            return
        found = set(numbers)
        for root in map(os.fsencode, self.roots):
            for number in rows.numbers_below(self.db, root):
                if number not in found and not self._is_out_of_reach(number, found):
                    rows.retire(self.db, self.people, number)

    def _is_out_of_reach(self, number: int, found: set[int]) -> bool:
        """A folder or an archive that cannot be opened today may still hold its scans."""
        origin = os.fsdecode(self.db.value("SELECT origin FROM rows WHERE number = ?", [number]))
        failed = "SELECT number FROM rows WHERE origin = ? AND status = 'error'"
        return any(self.db.value(failed, [bytes(each)]) in found for each in Path(origin).parents)

    def _is_exported(self, entry: Scan | Result) -> bool:
        """What was exported from these results is no new delivery, wherever it was put."""
        return bool(self._exports) and absolute(entry.path).startswith(self._exports)

    def _rows(
        self, entries: Sequence[Scan | Result], found: io.Found
    ) -> Iterator[tuple[Result, bytes | None]]:
        """Yield each entry's row, and its traits if they were taken."""
        known = [
            self._known(each) or found.ready(each) if isinstance(each, Scan) else None
            for each in entries
        ]
        pairs = list(zip(entries, known, strict=True))
        unread = [each for each in known if isinstance(each, Scan)]
        examination = self.examination
        answers = self.runner.map(
            partial(
                describe, model=self.model, thumbnails=self.thumbnails, examination=examination
            ),
            unread,
            key=f"describe {self.model.digest} {self.thumbnails} {examination and examination.key}",
            returns=Described,
            stage=None,
        )
        for entry, kept in pairs:
            if isinstance(entry, Result):
                yield entry, None
                continue
            answer = kept if isinstance(kept, Described | ScanError) else next(answers)
            if isinstance(answer, ScanError):
                yield error_row(entry, answer), None
            else:
                row = judge(entry, answer.embedding, self.model, pixels_only=self.pixels_only)
                yield replace(row, id=answer.id, model=self.model.version), answer.traits

    def _known(self, scan: Scan) -> Described | None:
        """Return what was read before, if neither the files nor the way of reading has changed."""
        if scan.image is not None:
            return None
        for scan_id, embedding in self.db.run(
            "SELECT id, embedding FROM rows JOIN readings USING (number) WHERE origin = ?"
            " AND stamp = ? AND encoder = ? AND code = ? AND (thumbnails IS NOT NULL OR NOT ?)",
            [
                os.fsencode(absolute(scan.path)),
                *(scan.stamp, self.model.digest, code_digest().hex(), self.thumbnails),
            ],
        ):
            if not self.examination or self.catalogue.traits(scan_id, self.examination.key):
                return Described(scan_id, unpack(embedding, Embedding))
        return None

    def _write(self, finished: Sequence[tuple[Result, bytes | None]]) -> list[int]:
        numbers = []
        with self.db.transaction():
            for row, traits in finished:
                in_memory = row.scan and row.scan.image is not None
                origin = f"<{next(self._images)} {row.id}>" if in_memory else absolute(row.path)
                row = replace(row, origin=origin, root=self._root_of(origin))
                encoder, plain = self.model.digest, self.pixels_only
                numbers.append(
                    rows.store(self.db, self.people, row, encoder=encoder, pixels_only=plain)
                )
                self.people.see(sightings([row]))
                if traits and row.id and self.examination:
                    self.catalogue.keep_traits({row.id: traits}, self.examination.key)
        return numbers

    def _root_of(self, origin: str) -> str:
        """Return the outermost of the given paths that holds it."""
        root, above = origin, origin
        while above := above.rpartition(os.sep)[0]:
            root = above if above in self.roots else root
        return root
