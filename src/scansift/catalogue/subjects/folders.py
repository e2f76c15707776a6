"""Judge whether a folder holds one person's scans, by what lies in it."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from scansift.catalogue.subjects.entries import Entry, distinct
from scansift.catalogue.subjects.paths import Part, is_dicom
from scansift.catalogue.subjects.words import NAMES, Kind, is_id, same_visit
from scansift.classes import CLASSES
from scansift.io.grouping import grouped
from scansift.patient import hash_id, plain

MAX_REPEATS = 3
"""More scans than this of one anatomical class, in one visit, are not plainly one person's."""

MAX_VISITS = 8
"""More folders than this with names such as `V1` or a date may be people rather than visits."""

_SERIAL = {label for label, each in CLASSES.items() if each.serial}
_ID_IN_FILE = re.compile(r"(?<!\d)0\d|\d{4}")


@dataclass(frozen=True, slots=True)
class Contents:
    """What a folder holds.

    Attributes:
        is_one_person: Whether it is one head's worth of scans, and nothing speaks against that.
        was_one_person: Whether an earlier scan read it as one person's, and its headers agree.
        is_header_id: Whether its name is the patient id in most of its headers.
        has_no_repeats: Whether it holds several scans, and no anatomical class twice in a visit.
        is_crowded: Whether a visit holds more than `MAX_REPEATS` of one anatomical class.
        words_recur: Whether its files' names hold several unknown words, one of them twice.
    """

    is_one_person: bool
    was_one_person: bool
    is_header_id: bool
    has_no_repeats: bool
    is_crowded: bool
    words_recur: bool


class _Scan(NamedTuple):
    """A scan as its folder sees it.

    Attributes:
        vague: A date, a delivery or a code in its path, any of which may stand for a person.
        names: The names in its path that could be people's.
        words: All the unknown words there.
    """

    entry: Entry
    visit: Hashable
    vague: str | None
    names: tuple[str, ...]
    has_own_folder: bool
    words: str
    names_series: bool


def examine(
    folder: str, name: str, held: Iterable[tuple[Entry, Sequence[Part]]], *, is_root: bool
) -> Contents:
    """Judge a folder by its name and its readable scans, each with the parts of its path below.

    Args:
        is_root: Whether it is the folder that was scanned, which is less likely to be a person.
    """
    by_id = is_id(name) and not is_root
    scans = [_scan(name, entry, below, by_id) for entry, below in held]
    ids = [scan.entry.header.id for scan in scans if scan.entry.header.id]
    words = Counter(scan.words for scan in scans if scan.words)
    headless = [scan for scan in scans if not (_patient(scan) or scan.entry.header.study)]
    vague = distinct(scan.vague for scan in scans if not _patient(scan))
    most = 1 if is_root and not is_id(name) else MAX_VISITS
    earlier = [scan for scan in scans if scan.entry.visit and scan.entry.location.folder == folder]
    return Contents(
        is_one_person=_holds_directly(scans, by_id)
        and (by_id or (len(vague) <= most and not any(map(_is_padded_code, vague))))
        and _headers_agree(scans)
        and (not headless or _is_one_head(headless, by_id)),
        # A lone `t1_smith.nii` has not shown whether its folder or its own name is the person.
        was_one_person=any(len(earlier) > 1 or not scan.words for scan in earlier)
        and _headers_agree(scans),
        is_header_id=2 * ids.count(hash_id(name) or "") > len(ids),
        has_no_repeats=len(scans) > 1 and _repeats(scans) == 1,
        is_crowded=_repeats(scans) > MAX_REPEATS,
        words_recur=len(words) > 1 and max(words.values()) > 1,
    )


def is_plain_addition(below: Sequence[Part]) -> bool:
    """Tell whether a scan's path below a folder has no name, site or number of its own."""
    words = " ".join(below[-1].texts(*NAMES))
    is_numbered = re.search(_ID_IN_FILE if below[-1].names_series else r"\d", words)
    return not (is_numbered or any(part.name or part.texts(Kind.SITE) for part in below))


def _scan(name: str, entry: Entry, below: Sequence[Part], by_id: bool) -> _Scan:
    def unknown(texts: Iterable[str]) -> tuple[str, ...]:
        return tuple(each for each in map(plain, texts) if each != plain(name))

    dicom, file = is_dicom(entry.origin, entry.format), below[-1]
    named = below[:-2] if dicom else below  # the folder of DICOM files is that of their series
    found = [(part, part.name.text) for part in named if part.name]
    if by_id and re.match(rf"{re.escape(name)}[-_ ][^\W\d]", file.text):  # GB01_cmrr_t2
        found = [(part, text) for part, text in found if part is not file]
    found += [(part, site) for part in below for site in part.texts(Kind.SITE)]
    visits = [text for part in below for text in part.visits]
    vague = [text for part in below[:-1] for text in part.texts(Kind.DELIVERY)]
    vague += [text for part in below for text in part.texts(Kind.CODE, Kind.DATE)]
    is_in_series = any(part.names_series for part in below) and (by_id or not file.texts(*NAMES))
    return _Scan(
        entry=entry,
        visit=same_visit(visits[0]) if visits else None,
        vague=next(iter(vague), None),
        names=unknown(text for _, text in found),
        has_own_folder=any(part is not file and unknown([text]) for part, text in found),
        words=" ".join(unknown(text for part in below for text in part.texts(*NAMES))),
        names_series=dicom or file.names_series or is_in_series,
    )


def _by_class(scans: Sequence[_Scan]) -> list[list[_Scan]]:
    """Group by visit and class, counting the serial classes only if there is no other."""
    anatomical = [scan for scan in scans if scan.entry.label not in _SERIAL]
    return grouped(anatomical or scans, lambda scan: (scan.visit, scan.entry.label))


def _repeats(scans: Sequence[_Scan]) -> int:
    """Count the different scans of the commonest class of any visit."""
    return max((len({scan.entry.id for scan in alike}) for alike in _by_class(scans)), default=1)


def _holds_directly(scans: Sequence[_Scan], by_id: bool) -> bool:
    """Tell whether most scans lie in it with no further name, and no two names compete."""
    if len(distinct(scan.names for alike in _by_class(scans) for scan in alike)) > 1:
        return False
    if by_id and len({scan.names for scan in scans}) == 1:  # GB01/study_t1, GB01/study_t2
        return not scans[0].has_own_folder
    return 2 * sum(not scan.names for scan in scans) > len(scans)


def _is_padded_code(visit: str) -> bool:
    """Tell `M01` and `V001`, which may be a man and a volunteer, from `M3` and a date."""
    return bool(re.fullmatch(r"[a-z](0\d+|\d{3})", visit, re.IGNORECASE))


def _patient(scan: _Scan) -> str | None:
    return scan.entry.header.id or scan.entry.header.name


def _headers_agree(scans: Sequence[_Scan]) -> bool:
    """Tell whether most headers name one patient, or each visit has one patient or study."""
    patients = Counter(filter(None, map(_patient, scans)))
    if 2 * max(patients.values(), default=0) > patients.total():
        return True
    return all(
        len(distinct(_patient(scan) or scan.entry.header.study for scan in visit)) <= 1
        for visit in grouped(scans, lambda scan: scan.visit)
    )


def _is_one_head(scans: Sequence[_Scan], by_id: bool) -> bool:
    """Tell whether scans without headers are named after their series, and seldom repeat."""
    words = {scan.words for scan in scans}
    if _repeats(scans) > MAX_REPEATS:
        return False
    if len(words) == 1:  # t1.nii and t2.nii, or image.nii throughout; but not 0001.nii
        return scans[0].names_series or not re.search(r"\d", scans[0].words)
    if 2 * sum(scan.names_series for scan in scans) < len(scans):
        return False
    if not by_id and sum(bool(_ID_IN_FILE.search(each)) for each in words) > 1:
        return False  # t1_0001 and t2_0002
    classes = {(scan.visit, scan.entry.label) for scan in scans}
    repeated = [alike for alike in _by_class(scans) if len({scan.words for scan in alike}) > 1]
    # Series' numbers, as in 5_t1 and 7_t1 beside 6_t2, are less like people than other words are.
    are_numbers = len(words) == len(scans) and all(map(str.isdigit, words))
    return 2 * len(repeated) < len(classes) + are_numbers
