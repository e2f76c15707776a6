"""The one way in which scans are found: list, identify, widen, group.

What is found waits in a temporary database, so that memory stays flat however much there is.
"""

import os
import pickle
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property, partial
from itertools import groupby
from pathlib import Path

from scansift.errors import ScanError, ScansiftError
from scansift.io.families import Families
from scansift.io.find.contents import dicom_parts, identify
from scansift.io.find.discover import File, walk
from scansift.io.find.inventory import group, kin
from scansift.io.find.listings import Listings
from scansift.io.find.neighbours import files_beside
from scansift.io.find.sources import Sources
from scansift.io.formats.in_memory import is_image
from scansift.records import Progress, Result, Scan

Entry = Scan | Result
Identify = Callable[[Iterable[File]], Iterator[str]]
_Member = tuple[int, File, str]  # its place in the walk, and its identity

FILES_AT_ONCE = 2_000

_TABLES = """
PRAGMA cache_size = -8000;
CREATE TABLE files (number INTEGER PRIMARY KEY, origin BLOB UNIQUE, file BLOB);
CREATE TABLE identities (number INTEGER PRIMARY KEY, family INTEGER, identity TEXT);
CREATE TABLE entries (number INTEGER, stack INTEGER, entry BLOB, PRIMARY KEY (number, stack));
BEGIN;
"""


class Found:
    """Scans, and finished rows for the files that are none, in the order of their first files.

    Going through it holds one at a time. `entries` and `scans` hold them all.

    Attributes:
        ignored: How many files get no row, by a plural noun such as `sidecars`.
        originals: For each file that only repeats an image, the file that was kept of its stack.
    """

    def __init__(self, db: sqlite3.Connection, sources: Sources) -> None:
        self.ignored: Counter[str] = Counter()
        self.originals: dict[str, str] = {}
        self.images: dict[int, Scan] = {}
        self._db, self._sources = db, sources

    def __len__(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM entries").fetchone()[0])

    def __iter__(self) -> Iterator[Entry]:
        for number, entry in self._db.execute(
            "SELECT number, entry FROM entries ORDER BY 1, stack"
        ):
            yield pickle.loads(entry) if entry else self.images[number]

    @cached_property
    def entries(self) -> list[Entry]:
        """Them all."""
        return list(self)

    @property
    def scans(self) -> list[Scan]:
        """Those that have pixels to read."""
        return [entry for entry in self.entries if isinstance(entry, Scan)]

    def ready(self, scan: Scan) -> Scan | ScanError:
        """Unpack a scan's archive, if that was only recalled from its listing."""
        places = zip(scan.origins, scan.files, scan.file_signatures, strict=False)
        if not any(origin == file and "/" in signature for origin, file, signature in places):
            return scan
        try:
            return self._sources.ready(scan)
        except ScanError as error:
            return error


@contextmanager
def find_scans(
    paths: Iterable[object],
    listings: Listings | None = None,
    identities: Identify = partial(map, identify),  # noqa: B008
    progress: Progress = lambda stage, done, total: None,
) -> Iterator[Found]:
    """Find the scans under some paths. Those in archives can be read until the block ends.

    Any file of a DICOM stack gives the whole stack.

    Args:
        paths: Files, folders, archives, paths into archives, and images in memory.
        listings: With these, a scan can be read only after `Found.ready`.
        identities: Calls `identify` on each file.
    """
    with Sources() as sources, closing(sqlite3.connect("", isolation_level=None)) as db:
        found = Found(db, sources)
        try:
            db.executescript(_TABLES)
            search = _Search(db, found, listings, identities, progress)
            for are_paths, given in groupby(paths, lambda it: isinstance(it, str | os.PathLike)):
                if are_paths:
                    recall = listings.recall if listings else lambda _: None
                    search.add(walk(given, sources.scratch, recall))  # type: ignore[arg-type]
                else:
                    search.add_images(given)
            search.identify()
            if search.named:
                search.add(files_beside(search.named, sources.scratch))
                search.identify()
            search.group()
        except sqlite3.OperationalError as error:
            raise ScansiftError(
                f"Cannot list the files: {error}. Set TMPDIR to a folder on a larger disk."
            ) from error
        yield found


class _Search:
    """Files are sorted into families, which can be grouped apart as no scan spans two."""

    def __init__(
        self,
        db: sqlite3.Connection,
        found: Found,
        listings: Listings | None,
        identities: Identify,
        progress: Progress,
    ) -> None:
        self.named: list[tuple[File, str]] = []
        self._db, self._found = db, found
        self._listings, self._identities, self._progress = listings, identities, progress
        self._listed = self._identified = 0
        self._families: dict[int, int] = {}  # by the hash of a key, which takes less memory
        self._joined = Families[int]()
        self._inherited: list[tuple[File, str]] = []

    def add(self, files: Iterable[File]) -> None:
        for file in files:
            self._listed += 1
            row = self._listed, os.fsencode(file.origin), pickle.dumps(tuple(file))
            self._db.execute("INSERT OR IGNORE INTO files VALUES (?, ?, ?)", row)
            if self._listed % 64 == 1:
                self._progress("Listing files", self._listed, None)
        self._progress("Listing files", self._listed, None)

    def add_images(self, images: Iterable[object]) -> None:
        for image in images:
            if not is_image(image):
                raise ScansiftError(f"Expected a path or an image, not {type(image).__name__}.")
            self._listed += 1
            place = f" {len(self._found.images) + 1}" if self._found.images else ""
            name = getattr(image, "get_filename", str)() or f"<image{place}>"
            self._found.images[self._listed] = Scan(name, (name,), "memory", image=image)
            self._db.execute("INSERT INTO entries VALUES (?, 0, NULL)", [self._listed])

    def identify(self) -> None:
        """Read the headers of the files that were added since the last call."""
        if self._identified == self._listed:
            return
        later = "SELECT number, file FROM files WHERE number > ? ORDER BY 1"
        listed, ahead = (self._db.execute(later, [self._identified]) for _ in range(2))
        unknown = (file for _, packed in ahead if (file := _unpack(packed)).identity is None)
        identities = self._identities(unknown)
        for number, packed in listed:
            file = _unpack(packed)
            self._place(number, file, file.identity or next(identities))
            if number % 64 == 1:
                self._progress("Reading headers", number, self._listed)
        self._progress("Reading headers", self._listed, self._listed)
        self._identified = self._listed
        if self._listings:
            self._listings.flush()

    def group(self) -> None:
        self._families.clear()
        self._db.create_function("eldest", 1, self._joined.eldest)
        by_family = self._db.execute(
            "SELECT eldest(family), number, file, identity FROM identities"
            " JOIN files USING (number) ORDER BY 1, 2"
        )
        batch: list[_Member] = []
        for _, family in groupby(by_family, lambda row: row[0]):
            members = [(number, _unpack(file), identity) for _, number, file, identity in family]
            if not any(file.beside for _, file, _ in members):
                batch += members
            elif not all(file.beside for _, file, _ in members):
                # As a walk of their folder would list them, so that a stack has the same path.
                self._group(sorted(members, key=lambda each: Path(each[1].origin).parts))
            if len(batch) >= FILES_AT_ONCE:
                self._group(batch)
                batch = []
        self._group(batch)
        self._found.ignored += group(each for each in self._inherited if not each[0].beside).ignored

    def _place(self, number: int, file: File, identity: str) -> None:
        if self._listings:
            self._listings.note(file, identity)
        if file.named and dicom_parts(identity) and os.path.isfile(file.origin):  # noqa: PTH113
            self.named.append((file, identity))
        keys = kin(file, identity)
        if any(key.startswith("*") for key in keys):
            self._inherited.append((file, identity))
            return
        firsts = (self._families.setdefault(hash(key), number) for key in keys)
        families = set(map(self._joined.eldest, firsts))
        family = min(families, default=number)
        self._joined.join(families, under=family)
        self._db.execute("INSERT INTO identities VALUES (?, ?, ?)", [number, family, identity])

    def _group(self, members: list[_Member]) -> None:
        inventory = group([*self._inherited, *((file, identity) for _, file, identity in members)])
        asked = {file.origin: number for number, file, _ in members if not file.beside}
        if len(asked) == len(members):
            self._found.ignored += inventory.ignored - group(self._inherited).ignored
        for copy, original in _originals(members, inventory.scans):
            if copy in asked:
                self._found.originals[copy] = original
                asked.setdefault(original, asked[copy])
        origins = {file.path: file.origin for _, file, _ in members}
        for stack, entry in enumerate(inventory.entries):
            own = entry.origins if isinstance(entry, Scan) else [origins[entry.path]]
            if numbers := [asked[origin] for origin in own if origin in asked]:
                row = min(numbers), stack, pickle.dumps(entry)
                self._db.execute("INSERT INTO entries VALUES (?, ?, ?)", row)


def _originals(members: list[_Member], scans: list[Scan]) -> Iterator[tuple[str, str]]:
    """Pair each DICOM file that no scan uses with one of the same stack that is used."""
    used = {origin for scan in scans for origin in scan.origins}
    if all(file.origin in used for _, file, _ in members):
        return
    stacks = {
        file.origin: (part.series, part.kind, part.plane)
        for _, file, identity in members
        for part in dicom_parts(identity)[:1]
    }
    kept = {stack: origin for origin, stack in stacks.items() if origin in used}
    for origin, stack in stacks.items():
        if origin not in used and stack in kept:
            yield origin, kept[stack]


def _unpack(packed: bytes) -> File:
    return File._make(pickle.loads(packed))
