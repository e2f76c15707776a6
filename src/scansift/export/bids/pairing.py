"""Find the scan that a companion belongs to, by size, name and series number."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from pathlib import PurePath
from typing import Any

from scansift.export.bids.entities import parse_name
from scansift.io.names import split_suffix
from scansift.records import Result

# The words that say which part of an acquisition a scan is, and not which acquisition.
_PART_WORDS = re.compile(
    r"sbref|m0(scan)?|bold|dwi|asl|part|e\d|ph[as]?|phase(diff|\d)?|mag(nitude\d?)?|fieldmap(hz)?"
)


def header_of(row: Result) -> Mapping[str, Any]:
    """Return the acquisition facts of a row's scan."""
    return row.scan.header if row.scan else {}


def file_name(row: Result) -> str:
    """Return the name of a scan that is one file, without its ending. A slice's says nothing."""
    is_named = row.scan is not None and row.scan.format != "dicom"
    return split_suffix(PurePath(row.path).name)[0] if is_named else ""


def words_of(*texts: str | None) -> list[str]:
    """Split names into words in lower case."""
    return re.findall(r"[^\W_]+", " ".join(filter(None, texts)).lower())


def pair(
    followers: Iterable[Result],
    leaders: Iterable[Result],
    *,
    key: Callable[[Result], Hashable] = lambda row: None,
    leader_first: bool,
) -> dict[str, Result]:
    """Give each follower, by id, the leader that was acquired with it, where that is plain.

    Args:
        key: What the two must share, besides their size.
        leader_first: Whether the scanner numbers the leader before its follower.
    """

    def clues(row: Result) -> list[Hashable]:
        alike = (tuple(sorted(row.shape or ())), key(row))
        names = map(_telling, (file_name(row), row.description))
        return [(alike, kind, name) for kind, name in enumerate(names) if name] + [(alike,)]

    index: defaultdict[Hashable, list[Result]] = defaultdict(list)
    for leader in sorted(leaders, key=lambda row: series_number(row) or 0):
        for clue in clues(leader):
            index[clue].append(leader)
    pairs = {}
    for row in followers:
        *namesakes, others = (index.get(clue, []) for clue in clues(row))
        nearest = (_nearest(row, each, leader_first) for each in namesakes)
        if found := next(filter(None, nearest), None) or _neighbour(row, others, leader_first):
            pairs[row.id or ""] = found
    return pairs


def number_of(row: Result, name: str) -> float | None:
    """Return a fact of a row's header if it is one number. A sidecar may hold anything."""
    value = header_of(row).get(name)
    return value if isinstance(value, int | float) else None


def series_number(row: Result) -> float | None:
    """Return a scan's place in the order of acquisition."""
    return number_of(row, "SeriesNumber")


def _telling(name: str | None) -> tuple[str, ...]:
    return tuple(word for word in words_of(name) if not _PART_WORDS.fullmatch(word))


def _nearest(row: Result, leaders: list[Result], leader_first: bool) -> Result | None:
    number = series_number(row)
    if number is None or len(leaders) < 2:
        return leaders[0] if len(leaders) == 1 else None
    search = bisect_right if leader_first else bisect_left
    at = search(leaders, number, key=lambda each: series_number(each) or 0) - leader_first
    return leaders[at] if 0 <= at < len(leaders) else None


def _neighbour(row: Result, leaders: list[Result], leader_first: bool) -> Result | None:
    """Of another name, take only the very next series, or the one scan that no name denies."""
    leader = _nearest(row, leaders, leader_first)
    if leader is None or parse_name(row.path)[1]:
        return None
    own, other = series_number(row), series_number(leader)
    if own is not None and other is not None:
        return leader if 0 <= (own - other if leader_first else other - own) <= 1 else None
    first, second = (
        {word for word in _telling(each.description or file_name(each)) if not word.isdigit()}
        for each in (row, leader)
    )
    return leader if len(leaders) == 1 and (first <= second or second <= first) else None
