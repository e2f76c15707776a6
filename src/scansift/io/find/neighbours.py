"""List the files that may hold the rest of a DICOM stack, when only one of them is named."""

import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path

from scansift.io.find.contents import identify
from scansift.io.find.discover import files_under
from scansift.io.find.records import DicomImage, File

_NEIGHBOURS = 100  # Folders on each side, in order of name.
_FILES_SAMPLED = 4


def files_beside(named: Iterable[tuple[File, DicomImage]], scratch: Path) -> Iterator[File]:
    """Yield the files of each one's folder, and of those in and beside it with the same study."""
    studies: dict[Path, set[str | None]] = defaultdict(set)
    shown: dict[Path, str] = {}
    for file, identity in named:
        studies[folder := Path(file.origin).parent].add(_study_of(identity))
        shown.setdefault(folder, os.path.dirname(file.path))  # noqa: PTH120 (as it was typed)

    @cache
    def study_in(folder: Path) -> str | None:
        firsts = map(identify, islice(files_under(folder, "", scratch), _FILES_SAMPLED))
        return next((_study_of(each) for each in firsts if isinstance(each, DicomImage)), None)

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


def _study_of(image: DicomImage) -> str | None:
    patient = image.parts[0].info.facts.patient
    return patient.study if patient else None


def _subfolders(folder: Path) -> list[Path]:
    _, names, _ = next(os.walk(folder), ("", [], []))  # It gives nothing for a closed folder.
    return [folder / name for name in sorted(names)]
