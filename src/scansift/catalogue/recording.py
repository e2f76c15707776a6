"""Bring a catalogue up to date with some paths: find, read, judge, store."""

import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import filterfalse, islice
from typing import NamedTuple

import scansift
from scansift import io
from scansift.catalogue import agent_order, presence, rows, verdicts
from scansift.catalogue.codec import pack_scan
from scansift.catalogue.formats import link_formats
from scansift.catalogue.store import Catalogue
from scansift.catalogue.subjects import check_pattern, read_subjects
from scansift.describe import Described, Extracted, QcExtractor, describe
from scansift.errors import ScanError
from scansift.io.find.discover import absolute, resolve
from scansift.judge.model import Model
from scansift.judge.rows import judge
from scansift.records import READER_VERSION, Embedding, Result, Scan, Status
from scansift.runner import Runner
from scansift.tables.cells import Table

ENTRIES_AT_ONCE = 256
COMMIT_EVERY_S = 0.2
"""Rows that finish within this time of the last write wait for the next, as each costs a sync."""

_Finished = tuple[Result, Extracted | None] | int
"""A row and any QC features, or the number of a row that stands as it is."""


@dataclass(frozen=True, kw_only=True)
class ScanOptions:
    """How to record scans. All but `extractor` are arguments of `scan`.

    Attributes:
        extractor: Takes each scan's features for screening in the same read.
    """

    pixels_only: bool = False
    pattern: str | None = None
    subjects: Table | None = None
    thumbnails: bool = True
    extractor: QcExtractor | None = None

    def check(self, paths: Iterable[object]) -> None:
        """Refuse a wrong path, pattern or table before anything is read or written."""
        for path in paths:
            if isinstance(path, str | os.PathLike):
                resolve(os.fspath(path))
        if self.pattern is not None:
            check_pattern(self.pattern)
        if self.subjects is not None:
            read_subjects(self.subjects)


class Delivery(NamedTuple):
    """What one call recorded.

    Attributes:
        numbers: Its rows, in order of path.
        ignored: Counts the files that get no row, such as sidecars.
        notices: Sentences on how the subjects were told apart, and on scans that were not found.
        images: The scans that were given in memory, by the numbers of their rows.
    """

    numbers: Sequence[int]
    ignored: Counter[str]
    notices: Sequence[str] = ()
    images: Mapping[int, Scan] = {}


def record(
    runner: Runner,
    catalogue: Catalogue,
    paths: Iterable[object],
    model: Model,
    options: ScanOptions = ScanOptions(),
) -> Delivery:
    """Give a row to all that lies under some paths. Unchanged scans are not read."""
    paths = list(paths)
    options.check(paths)
    db, roots = catalogue.db, _roots(paths)
    recorder = _Recorder(runner, catalogue, model, options, roots)
    latest = db.value("SELECT max(number) FROM rows") or 0  # Later rows may be another writer's.
    with runner.find(paths, catalogue.listings() if catalogue.folder else None) as found:
        numbers = recorder.store(found)
        with db.transaction():
            below = {n for root in roots for n in rows.numbers_below(db, os.fsencode(root))}
            unseen = sorted(number for number in below.difference(numbers) if number <= latest)
            presence.note_unseen(db, unseen, found)
    link_formats(runner, catalogue)
    agent_order.judge_changed_studies(catalogue, model)
    notices = catalogue.reconcile(roots=[*roots], pattern=options.pattern, table=options.subjects)
    return Delivery(
        numbers,
        found.ignored,
        [*notices, *missing_notice(catalogue), *_lapsed_notice(catalogue)],
        recorder.images,
    )


def record_references(
    runner: Runner,
    catalogue: Catalogue,
    paths: Sequence[object],
    model: Model,
    options: ScanOptions,
) -> Delivery:
    """Store the scans under some paths as references for screening, which no table shows."""
    recorder = _Recorder(runner, catalogue, model, options, _roots(paths), are_references=True)
    with runner.find(paths) as found:
        return Delivery(recorder.store(found), found.ignored, images=recorder.images)


def missing_notice(catalogue: Catalogue) -> list[str]:
    """Say how many scans cannot be found, if any, and what to do about it."""
    select = "SELECT count(*), CAST(min(path) AS TEXT) FROM rows WHERE state = 'missing'"
    [(count, path)] = catalogue.db.run(select)
    notice = (
        f"Missing: {count:,} of the scans, such as {path}. They still count. If they have moved, "
        "scan their new place. If they are gone, say so with: "
        f"scansift review {catalogue.folder} --gone PATH"
    )
    return [notice] if count else []


def describe_scans(
    runner: Runner,
    scans: Sequence[Scan],
    model: Model,
    *,
    thumbnails: bool,
    extractor: QcExtractor | None = None,
    stage: str | None = "Reading scans",
) -> Iterator[Described | ScanError]:
    """Read scans on the workers. The cache serves every model that shares this one's network."""
    function = partial(describe, model=model, thumbnails=thumbnails, extractor=extractor)
    key = f"describe {model.digest} {thumbnails} {extractor and extractor.key}"
    return runner.map(function, scans, key=key, returns=Described, stage=stage)


def embed_scans(
    runner: Runner, scans: Sequence[Scan], model: Model
) -> Iterator[Embedding | ScanError]:
    """Run the model's network on each scan."""
    answers = describe_scans(runner, scans, model, thumbnails=False)
    return (each if isinstance(each, ScanError) else each.embedding for each in answers)


def _lapsed_notice(catalogue: Catalogue) -> list[str]:
    count = verdicts.count_lapsed_flags(catalogue.db)
    notice = f"Flags that ended as their scans' geometry changed: {count:,}. Screen again."
    return [notice] if count else []


def _roots(paths: Iterable[object]) -> dict[str, None]:
    return dict.fromkeys(absolute(path) for path in paths if isinstance(path, str | os.PathLike))


def _error_row(scan: Scan, error: ScanError) -> Result:
    return Result(
        path=scan.path,
        files=len(scan.files),
        status=Status.ERROR,
        reason=str(error),
        description=scan.description,
        scan=scan,
    )


@dataclass
class _Recorder:
    """Reads and stores what was found, a few hundred entries at a time."""

    runner: Runner
    catalogue: Catalogue
    model: Model
    options: ScanOptions
    roots: Mapping[str, None]
    are_references: bool = False
    images: dict[int, Scan] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.db = self.catalogue.db
        exports = (each + os.sep for each in self.catalogue.settings.exports)
        asked = [root + os.sep for root in self.roots]
        self._exports = tuple(it for it in exports if not any(r.startswith(it) for r in asked))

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
                    is_due = time.monotonic() - written > COMMIT_EVERY_S
                    if is_due or len(waiting) == ENTRIES_AT_ONCE:
                        due, waiting = waiting, []
                        numbers += self._write(due)
                        written = time.monotonic()
        finally:
            numbers += self._write(waiting)
        return numbers

    def _is_exported(self, entry: Scan | Result) -> bool:
        """What was exported from these results is no new delivery, wherever it was put."""
        return bool(self._exports) and absolute(entry.path).startswith(self._exports)

    def _rows(self, entries: Sequence[Scan | Result], found: io.Found) -> Iterator[_Finished]:
        known = [
            self._known(each) or found.ready(each) if isinstance(each, Scan) else None
            for each in entries
        ]
        options = self.options
        answers = describe_scans(
            self.runner,
            [each for each in known if isinstance(each, Scan)],
            self.model,
            thumbnails=options.thumbnails,
            extractor=options.extractor,
            stage=None,
        )
        for entry, kept in zip(entries, known, strict=True):
            answer = next(answers) if isinstance(kept, Scan) else kept
            if isinstance(entry, Result):
                yield entry, None
            elif isinstance(answer, int):
                yield answer
            elif isinstance(answer, ScanError):
                yield _error_row(entry, answer), None
            elif answer:
                row = judge(entry, answer.embedding, self.model, pixels_only=options.pixels_only)
                yield replace(row, id=answer.id, model=self.model.version), answer.features

    def _known(self, scan: Scan) -> Described | int | None:
        """Return what was read before, if the files, the reader and the network are the same.

        If so are the sidecars, the model and its rules, return only the row's number.
        """
        if scan.image is not None:
            return None
        origin, options = absolute(scan.path), self.options
        reading = [scan.signature, READER_VERSION, self.model.digest, options.thumbnails]
        for number, scan_id, *judged in self.db.run(
            "SELECT number, id, state, model, release, pixels_only, scan"
            " FROM rows JOIN readings USING (number) WHERE origin = ? AND signature = ?"
            " AND reader = ? AND network = ? AND (thumbnails IS NOT NULL OR NOT ?)"
            " ORDER BY state != 'present' LIMIT 1",
            [os.fsencode(origin), *reading],
        ):
            extractor = options.extractor
            if extractor and not verdicts.stored_features(self.db, number, extractor.key):
                return None
            now = ["present", self.model.version, scansift.__version__, options.pixels_only]
            # A pattern is read from the path that is scanned now, which storing the row records.
            if judged == [*now, pack_scan(scan)] and not (options.pattern or self.are_references):
                return int(number)
            [row] = self.catalogue.numbered([number], pictures=True)
            return Described(scan_id, row.embedding) if row.embedding else None
        return None

    def _write(self, finished: Sequence[_Finished]) -> list[int]:
        with self.db.transaction():
            return [each if isinstance(each, int) else self._store(*each) for each in finished]

    def _store(self, row: Result, features: Extracted | None) -> int:
        image = row.scan if row.scan and row.scan.image is not None else None
        origin = f"<{len(self.images)} {row.id}>" if image else absolute(row.path)
        number = rows.store(
            self.db,
            replace(row, origin=origin, root=self._root_of(origin)),
            network=self.model.digest,
            pixels_only=self.options.pixels_only,
            is_reference=self.are_references,
        )
        if image:
            self.images[number] = image
        if features and self.options.extractor:
            verdicts.store_features(self.db, row, self.options.extractor.key, features)
        return number

    def _root_of(self, origin: str) -> str:
        """Return the outermost of the given paths that holds it."""
        root, above = origin, origin
        while above := above.rpartition(os.sep)[0]:
            root = above if above in self.roots else root
        return root
