"""Find scans in this process, with no pool and no cache."""

import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from scansift.io.find.contents import dicom_parts, identify
from scansift.io.find.discover import File, StrPath, absolute, files_under, outermost, walk
from scansift.io.find.inventory import Inventory, group, visit_of
from scansift.io.names import without_stack_number
from scansift.records import Result, Scan, Status

Entry = Scan | Result

_NEIGHBOURS = 100  # Folders on each side, in order of name.
_GLANCE_FILES = 4
_AFTER_SEP = chr(ord(os.sep) + 1)  # Bounds the sorted paths that lie below a folder.


@contextmanager
def find_scans(paths: Iterable[StrPath]) -> Iterator[Inventory]:
    """Walk, identify and group. Scans from archives can be opened until the block ends."""
    with TemporaryDirectory(prefix="scansift-") as scratch:
        yield group((file, identify(file)) for file in walk(paths, Path(scratch)))


@contextmanager
def scans_at(paths: Sequence[StrPath]) -> Iterator[list[list[Entry]]]:
    """Give, for each path, the whole scans that it names. A path may lead into an archive.

    A row's path gives that row's scan, and so does any other file of its DICOM stack. The rest of
    the stack is sought in that file's archive, or else in its folder and in the folders within and
    beside it that hold the same study. A folder or an archive gives all that is in it. A path that
    leads nowhere gives an `error` row.
    """
    origins = [absolute(path) for path in paths]
    with TemporaryDirectory(prefix="scansift-") as scratch:
        index = _Index(Path(scratch))
        index.add_named({*origins, *map(without_stack_number, origins)})
        entries = _Entries(index.identified)
        yield [
            entries.at(origin, os.fspath(path)) for path, origin in zip(paths, origins, strict=True)
        ]


class _Index:
    """The named files, and those that may share a stack with them."""

    def __init__(self, scratch: Path) -> None:
        self.identified: dict[str, tuple[File, str]] = {}
        self._scratch = scratch
        self._visits: dict[Path, str | None] = {}

    def add_named(self, origins: set[str]) -> None:
        for file in walk(sorted(set(filter(None, map(outermost, origins)))), self._scratch):
            self._add(file._replace(named=file.origin in origins))
        wanted: dict[Path, set[str | None]] = defaultdict(set)
        for file, identity in (self.identified[each] for each in origins & self.identified.keys()):
            if file.location == file.origin and (parts := dicom_parts(identity)):
                wanted[Path(file.origin).parent].add(visit_of(parts[0]))
        for folder in sorted(wanted):
            self._add_all(files_under(folder, deep=False))
        neighbours = {
            each
            for folder, visits in wanted.items()
            for each in self._neighbours(folder)
            if self._visit(each) in visits - {None}
        }
        for folder in sorted(neighbours):
            self._add_all(files_under(folder))

    def _add(self, file: File) -> None:
        if file.origin not in self.identified:
            self.identified[file.origin] = file, identify(file)

    def _add_all(self, files: Iterable[File]) -> None:
        for file in files:
            self._add(file)

    def _neighbours(self, folder: Path) -> list[Path]:
        # What lies beside a top-level folder is the operating system.
        beside = _subfolders(folder.parent) if len(folder.parts) > 2 else []
        at = bisect_left(beside, folder)
        nearest = beside[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS]
        return [*_subfolders(folder), *(each for each in nearest if each != folder)]

    def _visit(self, folder: Path) -> str | None:
        """Tell which study a folder holds from its first DICOM file."""
        if folder not in self._visits:
            firsts = map(identify, islice(files_under(folder), _GLANCE_FILES))
            parts = next(filter(None, map(dicom_parts, firsts)), None)
            self._visits[folder] = visit_of(parts[0]) if parts else None
        return self._visits[folder]


def _subfolders(folder: Path) -> list[Path]:
    _, names, _ = next(os.walk(folder), ("", [], []))  # It gives nothing for a closed folder.
    return [folder / name for name in sorted(names)]


class _Entries:
    """Grouped files, looked up by path."""

    def __init__(self, identified: dict[str, tuple[File, str]]) -> None:
        entries = group(identified.values()).entries
        self._by_path = {entry.path: entry for entry in entries}
        self._origins = sorted(identified)
        by_location = defaultdict(list)
        for entry in entries:
            for location in entry.files if isinstance(entry, Scan) else ():
                by_location[location].append(entry)
        originals: dict[tuple[str, str], str] = {}
        self._holders: dict[str, list[Entry]] = {}
        for origin, (file, identity) in identified.items():
            location = file.location
            if parts := dicom_parts(identity):  # A copy stands for the instance that was kept.
                location = originals.setdefault((parts[0].series, parts[0].instance), location)
            row = [self._by_path[origin]] if origin in self._by_path else []
            self._holders[origin] = by_location.get(location, row)

    def at(self, origin: str, path: str) -> list[Entry]:
        """Return the entries at an absolute path, spelled as the user spelled it."""
        first, last = (bisect_left(self._origins, origin + end) for end in (os.sep, _AFTER_SEP))
        below = {id(each): each for key in self._origins[first:last] for each in self._holders[key]}
        own = [self._by_path[origin]] if origin in self._by_path else self._holders.get(origin, [])
        found = [*own, *below.values()]
        if not found and not os.path.exists(origin):  # noqa: PTH110 (Path.exists can raise)
            return [Result(path=path, status=Status.ERROR, reason="There is no such file.")]
        shown = path.rstrip(os.sep)
        return [
            replace(each, path=shown + each.path[len(origin) :])
            if (each.path + os.sep).startswith(origin + os.sep)
            or each.path.startswith(origin + "#")
            else each
            for each in found
        ]
