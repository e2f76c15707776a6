"""Say whose scan each row is, from its folders where no header or BIDS name does."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from scansift.io.find.discover import absolute
from scansift.io.names import split_suffix
from scansift.io.subjects import pseudonym
from scansift.records import Result
from scansift.tables.labels import CLASSES, proper_label

MAX_REPEATS = 3
"""A folder with more scans than this of one anatomical class holds more than one person."""

_SERIAL = ("BOLD", "DWI", "ADC", "ASL", "SWI")  # one visit may hold any number of these
_CONTAINER = re.compile(r"anat|func|perf|pet|mri?|nii|nifti|raw|images?|scans?|files", re.I)
_VISIT = re.compile(
    r"(ses|session|visit|v|tp|timepoint|wave|day|week|month|year)[-_ ]?\d+|ses-[a-z0-9]+"
    r"|baseline|screening|follow[-_ ]?up\d*|(pre|post)[-_ ]?op|(19|20)\d\d-?[01]\d-?[0-3]\d",
    re.I,
)
_REPEAT = re.compile(r"(run|echo|e|b|rep|scan|series)-?\d+|[234]d|[\d.]+(mm|t)", re.I)
_WORD = re.compile(r"(?:ses|run|echo)-[^\W_]+|\d{4}-\d\d-\d\d|[^\W_]+")


class Visit(NamedTuple):
    """A person and a session, as BIDS labels or pseudonyms."""

    subject: str
    session: str | None


def visits_of(results: Sequence[Result]) -> list[Visit | None]:
    """Give each scan's visit, and None for a row that has no label.

    A folder is one person, unless its file names or its classes show that it holds several.
    """
    paths = [Path(absolute(result.path)) for result in results]
    folders: defaultdict[Path, list[tuple[Path, str]]] = defaultdict(list)
    for path, result in zip(paths, results, strict=True):
        if result.label and not result.subject:
            folders[path.parent].append((path, result.label))
    shared = {folder for folder, scans in folders.items() if _holds_several_people(scans)}

    def visit(path: Path, result: Result) -> Visit | None:
        if result.subject:
            return Visit(result.subject, result.session)
        return _from_path(path, shared=path.parent in shared) if result.label else None

    return list(map(visit, paths, results))


def _holds_several_people(scans: Sequence[tuple[Path, str]]) -> bool:
    counts = Counter(label for _, label in scans if label in CLASSES and label not in _SERIAL)
    if max(counts.values(), default=0) > MAX_REPEATS:
        return True
    # As in p01_t1 and p02_t1: most names recur with another id.
    ids: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for path, _ in scans:
        if kind := tuple(filter(_is_class, _words(path))):
            ids[kind].append(_person_in_name(path))
    return 2 * sum(len(each) for each in ids.values() if len({*each} - {""}) > 1) > len(scans)


def _from_path(path: Path, *, shared: bool) -> Visit:
    folder = path.parent
    sessions = list(filter(_VISIT.fullmatch, _words(path)))
    while True:
        if _VISIT.fullmatch(folder.name):
            sessions.append(folder.name)
        elif not (_CONTAINER.fullmatch(folder.name) or _is_class(folder.name)):
            break
        folder = folder.parent
    person = folder / (_person_in_name(path) or path.name) if shared else folder
    session = pseudonym(str(person.joinpath(*sessions))) if sessions else None
    return Visit(pseudonym(str(person)), session)


def _words(path: Path) -> list[str]:
    return _WORD.findall(split_suffix(path.name)[0])


@lru_cache(maxsize=4096)
def _is_class(word: str) -> bool:
    return proper_label(word) in CLASSES


def _person_in_name(path: Path) -> str:
    """Join the words that hold a digit and name no class, visit or repeat."""
    numbered = (word for word in _words(path) if re.search(r"\d", word))
    other = (_is_class, _VISIT.fullmatch, _REPEAT.fullmatch)
    return "_".join(word for word in numbered if not any(test(word) for test in other))
