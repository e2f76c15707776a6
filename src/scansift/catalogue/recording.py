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

_Finished = tuple[Result, bytes | None] | int
"""A row and any traits, or the number of a row that stands as it is."""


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
    # A pattern applies only to the scans that `People` sees, so with one none is passed over.
    run = _Run(runner, catalogue, model, roots, pixels_only, thumbnails, examination, not pattern)
    people = run.people
    with runner.find(paths, catalogue.listings() if catalogue.folder else None) as found:
        numbers = run.store(found)
    link_twins(runner, catalogue, numbers)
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


def describe_scans(
    runner: Runner,
    scans: Sequence[Scan],
    model: Model,
    *,
    thumbnails: bool,
    examination: Examination | None = None,
    stage: str | None = "Reading scans",
) -> Iterator[Described | ScanError]:
    """Read scans on the workers. The cache serves every model that shares this one's encoder."""
    function = partial(describe, model=model, thumbnails=thumbnails, examination=examination)
    key = f"describe {model.digest} {thumbnails} {examination and examination.key}"
    return runner.map(function, scans, key=key, returns=Described, stage=stage)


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
    may_skip: bool

    def __post_init__(self) -> None:
        self.db = self.catalogue.db
        self.people = self.catalogue.people()
        exports = (each + os.sep for each in self.catalogue.note("exports") or ())
        asked = [root + os.sep for root in self.roots]
        self._exports = tuple(it for it in exports if not any(r.startswith(it) for r in asked))
        self._images = count()
        self._latest = self.db.value("SELECT max(number) FROM rows") or 0

    def store(self, found: io.Found) -> list[int]:
        """Give each entry its row, and return their numbers."""
        numbers: list[int] = []
        waiting: list[_Finished] = []
        written, total = 0.0, len(found)
        remaining = filterfalse(self._is_exported, found)
        self.runner.progress("Reading scans", 0, total)
        try:
            while some := list(islice(remaining, ENTRIES_AT_ONCE)):
                for finished in self._rows(some, found):
                    waiting.append(finished)
                    self.runner.progress("Reading scans", len(numbers) + len(waiting), total)
                    if time.monotonic() - written > COMMIT_EVERY_S:
                        due, waiting = waiting, []
                        numbers += self._write(due)
                        written = time.monotonic()
        finally:
            numbers += self._write(waiting)
        return numbers

    def retire_others(self, numbers: Sequence[int]) -> None:
        """Take out the rows whose scans are no longer under the paths that were scanned."""
        found = set(numbers)
        for root in map(os.fsencode, self.roots):
            below = rows.numbers_below(self.db, root)
            if found.isdisjoint(below):  # A share that is not mounted looks like an empty folder.
                continue
            for number in below:
                is_unseen = number not in found and number <= self._latest  # not another writer's
                if is_unseen and not self._is_out_of_reach(number, found):
                    rows.retire(self.db, self.people, number)

    def _is_out_of_reach(self, number: int, found: set[int]) -> bool:
        """A folder or an archive that cannot be opened today may still hold its scans."""
        origin = os.fsdecode(self.db.value("SELECT origin FROM rows WHERE number = ?", [number]))
        failed = "SELECT number FROM rows WHERE origin = ? AND status = 'error'"
        return any(self.db.value(failed, [bytes(each)]) in found for each in Path(origin).parents)

    def _is_exported(self, entry: Scan | Result) -> bool:
        """What was exported from these results is no new delivery, wherever it was put."""
        return bool(self._exports) and absolute(entry.path).startswith(self._exports)

    def _rows(self, entries: Sequence[Scan | Result], found: io.Found) -> Iterator[_Finished]:
        """Yield each entry's row, and its traits if they were taken."""
        known = [
            self._known(each) or found.ready(each) if isinstance(each, Scan) else None
            for each in entries
        ]
        unread = [each for each in known if isinstance(each, Scan)]
        answers = describe_scans(
            self.runner,
            unread,
            self.model,
            thumbnails=self.thumbnails,
            examination=self.examination,
            stage=None,
        )
        for entry, kept in zip(entries, known, strict=True):
            answer = next(answers) if isinstance(kept, Scan) else kept
            if isinstance(entry, Result):
                yield entry, None
            elif isinstance(answer, int):
                yield answer
            elif isinstance(answer, ScanError):
                yield error_row(entry, answer), None
            elif answer:
                row = judge(entry, answer.embedding, self.model, pixels_only=self.pixels_only)
                yield replace(row, id=answer.id, model=self.model.version), answer.features

    def _known(self, scan: Scan) -> Described | int | None:
        """Return what was read before, if neither the files nor the way of reading has changed.

        If neither has the model nor a sidecar, return only the row's number.
        """
        if scan.image is not None:
            return None
        reading = [scan.signature, self.model.digest, code_digest().hex(), self.thumbnails]
        for number, scan_id, embedding, *judged in self.db.run(
            "SELECT number, id, embedding, model, pixels_only, scan FROM rows"
            " JOIN readings USING (number) WHERE origin = ?"
            " AND stamp = ? AND encoder = ? AND code = ? AND (thumbnails IS NOT NULL OR NOT ?)",
            [os.fsencode(absolute(scan.path)), *reading],
        ):
            if self.examination and not self.catalogue.traits(scan_id, self.examination.key):
                return None
            same = judged == [self.model.version, self.pixels_only, rows.pack_scan(scan)]
            if same and self.may_skip:
                return int(number)
            return Described(scan_id, unpack(embedding, Embedding))
        return None

    def _write(self, finished: Sequence[_Finished]) -> list[int]:
        with self.db.transaction():
            return [each if isinstance(each, int) else self._store(*each) for each in finished]

    def _store(self, row: Result, traits: bytes | None) -> int:
        in_memory = row.scan and row.scan.image is not None
        origin = f"<{next(self._images)} {row.id}>" if in_memory else absolute(row.path)
        row = replace(row, origin=origin, root=self._root_of(origin))
        encoder = self.model.digest
        number = rows.store(
            self.db, self.people, row, encoder=encoder, pixels_only=self.pixels_only
        )
        self.people.see(sightings([row]))
        if traits and row.id and self.examination:
            self.catalogue.keep_traits({row.id: traits}, self.examination.key)
        return number

    def _root_of(self, origin: str) -> str:
        """Return the outermost of the given paths that holds it."""
        root, above = origin, origin
        while above := above.rpartition(os.sep)[0]:
            root = above if above in self.roots else root
        return root
