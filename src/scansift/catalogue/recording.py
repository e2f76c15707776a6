"""The one way through: find, describe, judge, record."""

import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from scansift.cache import code_digest, unpack
from scansift.catalogue import copies, rows
from scansift.catalogue.people import check_pattern, read_subjects
from scansift.catalogue.reopening import reopen
from scansift.catalogue.store import Catalogue, sightings
from scansift.describe import Described, Examination, describe
from scansift.errors import ScanError
from scansift.io.find.discover import StrPath, absolute
from scansift.judge.model import Model
from scansift.judge.rows import judge
from scansift.prep.digest import voxel_digest
from scansift.records import Embedding, Guess, Result, Scan, Status
from scansift.runner import Runner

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
    paths: Iterable[StrPath],
    model: Model,
    *,
    pixels_only: bool = False,
    pattern: str | None = None,
    subjects: StrPath | None = None,
    thumbnails: bool = True,
    examination: Examination | None = None,
) -> Delivery:
    """Bring a catalogue up to date with what lies under some paths. Unchanged scans are not read.

    Args:
        examination: Takes each scan's traits in the same read, for `Catalogue.traits`.

    The other arguments are those of `scan`.
    """
    paths, table = list(paths), None if subjects is None else Path(subjects)
    if pattern is not None:
        check_pattern(pattern)
    if table:
        read_subjects(table)
    roots = {absolute(path) for path in paths}
    run = _Run(runner, catalogue, model, roots, pixels_only, thumbnails, examination)
    people = run.people
    with runner.find(paths) as found:
        numbers = run.store(found.entries)
        run.link_twins()
    with catalogue.db.transaction():
        run.retire_others(numbers)
        people.overrule(pattern, table)
        catalogue.settle(people)
    return Delivery(numbers, found.ignored, people.readings)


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

    def store(self, entries: Iterable[Scan | Result]) -> list[int]:
        """Give each entry its row, and return their numbers."""
        numbers: list[int] = []
        waiting: list[tuple[Result, bytes | None]] = []
        written = 0.0
        remaining = iter(entries)
        try:
            while some := list(islice(remaining, ENTRIES_AT_ONCE)):
                for finished in self._rows(some):
                    waiting.append(finished)
                    if time.monotonic() - written > COMMIT_EVERY_S:
                        numbers += self._write(waiting)
                        waiting, written = [], time.monotonic()
        finally:
            numbers += self._write(waiting)
        return numbers

    def link_twins(self) -> None:
        """Decode every voxel, but only of scans whose ids differ while their samples are equal."""
        numbers = self.db.column(
            "SELECT min(number) FROM scans JOIN rows USING (id) WHERE voxels IS NULL"
            " AND fingerprint IN ("
            "  SELECT own.fingerprint FROM unsettled CROSS JOIN rows USING (number)"
            "  CROSS JOIN scans AS own USING (id) WHERE EXISTS ("
            "   SELECT * FROM scans WHERE fingerprint = own.fingerprint AND id != own.id)"
            " ) GROUP BY id"
        )
        for start in range(0, len(numbers), ENTRIES_AT_ONCE):
            some = numbers[start : start + ENTRIES_AT_ONCE]
            suspects = list(self.catalogue.numbered(some, scans=True))
            with reopen(suspects, self.runner) as scans:
                pairs = zip(suspects, scans, strict=True)
                readable = [(row, scan) for row, scan in pairs if isinstance(scan, Scan)]
                digests = self.runner.map(
                    voxel_digest,
                    [scan for _, scan in readable],
                    key="voxels",
                    returns=str,
                    stage="Comparing scans",
                )
                answers = list(zip(readable, digests, strict=True))
            with self.db.transaction():
                for (row, _), digest in answers:
                    self._link(row, digest)

    def retire_others(self, numbers: Sequence[int]) -> None:
        """Take out the rows whose scans are no longer under the paths that were scanned."""
        if not numbers:  # A share that is not mounted looks like an empty folder.
            return
        found = set(numbers)
        for root in map(os.fsencode, self.roots):
            for number in self.db.column(_BELOW, [root, *_bounds(root)]):
                if number not in found and not self._is_out_of_reach(number, found):
                    rows.retire(self.db, self.people, number)

    def _is_out_of_reach(self, number: int, found: set[int]) -> bool:
        """A folder or an archive that cannot be opened today may still hold its scans."""
        origin = os.fsdecode(self.db.value("SELECT origin FROM rows WHERE number = ?", [number]))
        failed = "SELECT number FROM rows WHERE origin = ? AND status = 'error'"
        return any(self.db.value(failed, [bytes(each)]) in found for each in Path(origin).parents)

    def _rows(self, entries: Sequence[Scan | Result]) -> Iterator[tuple[Result, bytes | None]]:
        """Yield each entry's row, and its traits if they were taken."""
        known = [self._known(each) if isinstance(each, Scan) else None for each in entries]
        pairs = list(zip(entries, known, strict=True))
        unread = [each for each, kept in pairs if isinstance(each, Scan) and not kept]
        examination = self.examination
        answers = self.runner.map(
            partial(
                describe, model=self.model, thumbnails=self.thumbnails, examination=examination
            ),
            unread,
            key=f"describe {self.model.digest} {self.thumbnails} {examination and examination.key}",
            returns=Described,
        )
        for entry, kept in pairs:
            if isinstance(entry, Result):
                yield entry, None
            elif isinstance(answer := kept or next(answers), ScanError):
                yield error_row(entry, answer), None
            else:
                row = judge(entry, answer.embedding, self.model, pixels_only=self.pixels_only)
                yield replace(row, id=answer.id, model=self.model.version), answer.traits

    def _known(self, scan: Scan) -> Described | None:
        """Return what was read before, if neither the files nor the way of reading has changed."""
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
                origin = absolute(row.path)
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

    def _link(self, row: Result, digest: str | ScanError) -> None:
        assert row.id is not None
        assert row.number is not None
        if isinstance(digest, str):
            copies.link_twin(self.db, row.id, digest)
            return
        # The fault lies in a slice that was not sampled.
        status, label, reason = row.guess or (row.status, row.label, row.reason)
        sentence = f"Some of its slices could not be read. {digest}"
        if sentence not in (reason or ""):
            status = Status.REVIEW if status is Status.OK else status
            guess = Guess(status, label, f"{reason or ''} {sentence}".strip())
            rows.store_guess(self.db, row.number, replace(row, guess=guess))


_BELOW = "SELECT number FROM rows WHERE origin = ? OR (origin >= ? AND origin < ?)"


def _bounds(folder: bytes) -> tuple[bytes, bytes]:
    """Return the limits between which all the paths below a folder sort."""
    stem, separator = folder.rstrip(os.fsencode(os.sep)), ord(os.sep)
    return stem + bytes([separator]), stem + bytes([separator + 1])
