"""Where the rest of a DICOM stack may lie, when only one of its files is named."""

import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path

from scansift.io.find.contents import dicom_parts, identify
from scansift.io.find.discover import File, files_under
from scansift.io.find.inventory import visit_of

_NEIGHBOURS = 100  # Folders on each side, in order of name.
_GLANCE_FILES = 4


def files_beside(named: Iterable[tuple[File, str]], scratch: Path) -> Iterator[File]:
    """Yield the files of each one's folder, and of those in and beside it with the same study."""
    studies: dict[Path, set[str | None]] = defaultdict(set)
    shown: dict[Path, str] = {}
    for file, identity in named:
        studies[folder := Path(file.origin).parent].add(visit_of(dicom_parts(identity)[0]))
        shown.setdefault(folder, os.path.dirname(file.path))  # noqa: PTH120 (as it was typed)

    @cache
    def study_in(folder: Path) -> str | None:
        firsts = map(identify, islice(files_under(folder, "", scratch), _GLANCE_FILES))
        parts = next(filter(None, map(dicom_parts, firsts)), None)
        return visit_of(parts[0]) if parts else None

    subfolders = cache(_subfolders)
    further: dict[Path, str] = {}
    for folder, wanted in studies.items():
        yield from files_under(folder, shown[folder], scratch, deep=False)
        # What lies beside a top-level folder is the operating system.
        beside = subfolders(folder.parent) if len(folder.parts) > 2 else []
        at = bisect_left(beside, folder)
        for each in *subfolders(folder), *beside[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS]:
            if each != folder and study_in(each) in wanted - {None}:
                way = os.path.relpath(each, folder)
                further.setdefault(each, os.path.normpath(Path(shown[folder], way)))
    for folder, path in further.items():
        yield from files_under(folder, path, scratch)


def _subfolders(folder: Path) -> list[Path]:
    _, names, _ = next(os.walk(folder), ("", [], []))  # It gives nothing for a closed folder.
    return [folder / name for name in sorted(names)]
