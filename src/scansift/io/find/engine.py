"""The one way in which scans are found: list the files, identify them, and group them.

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
from scansift.io.find.archives import Listings
from scansift.io.find.contents import identify
from scansift.io.find.discover import walk
from scansift.io.find.inventory import Sidecars, group, partition_keys
from scansift.io.find.neighbours import files_beside
from scansift.io.find.records import DicomImage, File, Identity, Sidecar
from scansift.io.find.sources import Sources
from scansift.io.formats.in_memory import is_image
from scansift.io.grouping import UnionFind
from scansift.io.names import split_suffix
from scansift.records import Progress, Result, Scan, no_progress

Entry = Scan | Result
Identify = Callable[[Iterable[File]], Iterator[Identity]]
_Member = tuple[int, File, Identity]  # with its place in the walk

_PROGRESS_EVERY = 64

# A batch is files that follow one another in the walk and have the same keys.
_TABLES = """
PRAGMA cache_size = -500;
PRAGMA journal_mode = OFF;
CREATE TABLE files (number INTEGER PRIMARY KEY, origin BLOB UNIQUE, file BLOB);
CREATE TABLE keys (hash INTEGER PRIMARY KEY, partition INTEGER);
CREATE TABLE batches (number INTEGER PRIMARY KEY, partition INTEGER, members BLOB);
CREATE INDEX batches_by_partition ON batches (partition);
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
        in_order = "SELECT number, entry FROM entries ORDER BY number, stack"
        for number, entry in self._db.execute(in_order):
            yield pickle.loads(entry) if entry else self.images[number]

    @cached_property
    def entries(self) -> list[Entry]:
        """Every scan and finished row, in a list."""
        return list(self)

    @property
    def scans(self) -> list[Scan]:
        """The entries that have pixels to read."""
        return [entry for entry in self.entries if isinstance(entry, Scan)]

    def ready(self, scan: Scan) -> Scan | ScanError:
        """Return a scan with files that can be opened, unpacking its archive if need be."""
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
    progress: Progress = no_progress,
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
    """Sorts files into partitions that no scan spans, and groups one partition at a time."""

    def __init__(
        self,
        db: sqlite3.Connection,
        found: Found,
        listings: Listings | None,
        identities: Identify,
        progress: Progress,
    ) -> None:
        self.named: list[tuple[File, DicomImage]] = []
        self._db, self._found = db, found
        self._listings, self._identities, self._progress = listings, identities, progress
        self._listed = self._identified = 0
        self._partitions = UnionFind[int]()
        self._root_sidecars: Sidecars = {}

    def add(self, files: Iterable[File]) -> None:
        """Add files to the list. One that is there already is passed over."""
        for file in files:
            self._listed += 1
            row = self._listed, os.fsencode(file.origin), pickle.dumps(tuple(file))
            self._db.execute("INSERT OR IGNORE INTO files VALUES (?, ?, ?)", row)
            if self._listed % _PROGRESS_EVERY == 1:
                self._progress("Listing files", self._listed, None)
        self._progress("Listing files", self._listed, None)

    def add_images(self, images: Iterable[object]) -> None:
        """Add images in memory, each of which is a scan as it stands."""
        for image in images:
            if not is_image(image):
                raise ScansiftError(f"Expected a path or an image, not {type(image).__name__}.")
            self._listed += 1
            place = f" {len(self._found.images) + 1}" if self._found.images else ""
            name = getattr(image, "get_filename", str)() or f"<image{place}>"
            self._found.images[self._listed] = Scan(name, (name,), "memory", image=image)
            self._db.execute("INSERT INTO entries VALUES (?, 0, NULL)", [self._listed])

    def identify(self) -> None:
        """Read the headers of the files that were added since the last call, and partition them."""
        if self._identified == self._listed:
            return
        members = self._read_headers()
        for keys, batch in groupby(members, lambda member: partition_keys(*member[1:])):
            if keys:
                self._store(keys, list(batch))
                continue
            for _, file, identity in batch:
                assert isinstance(identity, Sidecar)
                self._root_sidecars[split_suffix(file.origin)] = identity
                self._found.ignored.update([] if file.beside else ["sidecars"])
        self._identified = self._listed
        if self._listings:
            self._listings.flush()

    def group(self) -> None:
        """Form the scans of each partition that has a file which was asked for."""
        # Read through the index: SQLite would sort in a file that it maps whole into memory.
        self._db.create_function("find", 1, self._partitions.find)
        self._db.execute(
            "UPDATE batches SET partition = find(partition) WHERE partition != find(partition)"
        )
        rows = self._db.execute("SELECT partition, members FROM batches ORDER BY partition, number")
        for _, batches in groupby(rows, lambda row: row[0]):
            members = [member for _, batch in batches for member in pickle.loads(batch)]
            beside = sum(file.beside for _, file, _ in members)
            if beside == len(members):
                continue
            if beside:  # As a walk of their folder would list them, so that a stack keeps its path.
                members.sort(key=lambda member: Path(member[1].origin).parts)
            self._group(members)

    def _read_headers(self) -> Iterator[_Member]:
        later = "SELECT number, file FROM files WHERE number > ? ORDER BY number"
        listed, ahead = (self._db.execute(later, [self._identified]) for _ in range(2))
        files = (_unpack(packed) for _, packed in ahead)
        identities = self._identities(file for file in files if file.identity is None)
        for number, packed in listed:
            file = _unpack(packed)
            identity = file.identity or next(identities)
            if self._listings:
                self._listings.note(file, identity)
            if file.named and isinstance(identity, DicomImage) and Path(file.origin).is_file():
                self.named.append((file, identity))
            if number % _PROGRESS_EVERY == 1:
                self._progress("Reading headers", number, self._listed)
            yield number, file, identity
        self._progress("Reading headers", self._listed, self._listed)

    def _store(self, keys: list[str], batch: list[_Member]) -> None:
        """Put a batch in the partition that has its keys, joining partitions if several do."""
        hashes, number = list(map(hash, keys)), batch[0][0]
        select = f"SELECT partition FROM keys WHERE hash IN ({','.join('?' * len(hashes))})"
        known = [partition for (partition,) in self._db.execute(select, hashes)]
        partition = self._partitions.union(known or [number])
        if len(known) < len(hashes):
            rows = [(each, partition) for each in hashes]
            self._db.executemany("INSERT OR IGNORE INTO keys VALUES (?, ?)", rows)
        row = number, partition, pickle.dumps(batch)
        self._db.execute("INSERT INTO batches VALUES (?, ?, ?)", row)

    def _group(self, members: list[_Member]) -> None:
        inventory = group((member[1:] for member in members), self._root_sidecars)
        asked = {file.origin: number for number, file, _ in members if not file.beside}
        if len(asked) == len(members):
            self._found.ignored.update(inventory.ignored)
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
    infos = {file.origin: it.parts[0].info for _, file, it in members if isinstance(it, DicomImage)}
    if infos.keys() <= used:
        return
    stacks = {origin: (info.series, info.kind, info.plane) for origin, info in infos.items()}
    kept = {stack: origin for origin, stack in stacks.items() if origin in used}
    for origin, stack in stacks.items():
        if origin not in used and stack in kept:
            yield origin, kept[stack]


def _unpack(packed: bytes) -> File:
    return File._make(pickle.loads(packed))
