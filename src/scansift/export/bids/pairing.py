"""Find the scan that a companion belongs to, by size, name and series number."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable

from scansift.export.bids.header_fields import (
    file_name,
    header_of,
    series_number,
    suffix_of,
    words_of,
)
from scansift.records import Result

Pairs = list[tuple[Result, Result]]
"""Followers with their leaders. Of those that would take one place, the likeliest comes first."""

# The words that say which part of an acquisition a scan is, and not which acquisition.
_PART_WORDS = re.compile(
    r"sbref|m0(scan)?|bold|dwi|asl|part|(e|te|echo)\d|ph[as]?|phase(diff|\d)?|mag(nitude\d?)?"
    r"|real|imag(inary)?|fieldmap(hz)?"
)


def pair(
    followers: Iterable[Result],
    leaders: Iterable[Result],
    *,
    key: Callable[[Result], Hashable] = lambda row: None,
    leader_first: bool,
) -> Pairs:
    """Give each follower the leader that was acquired with it, where that is plain.

    Args:
        key: What the two must share, besides their size.
        leader_first: Whether the scanner numbers the leader before its follower.
    """

    def clues(row: Result) -> list[Hashable]:
        alike = (tuple(sorted(row.shape or ())), key(row))
        names = map(acquisition_words, (file_name(row), row.description))
        return [(alike, kind, name) for kind, name in enumerate(names) if name] + [(alike,)]

    index: defaultdict[Hashable, list[Result]] = defaultdict(list)
    for leader in sorted(leaders, key=series_number):
        for clue in clues(leader):
            index[clue].append(leader)
    pairs = []
    for row in followers:
        *same_name, others = (index.get(clue, []) for clue in clues(row))
        nearest = (_nearest(row, each, leader_first) for each in same_name)
        if found := next(filter(None, nearest), None) or _neighbour(row, others, leader_first):
            pairs.append((row, found))
    return ranked(pairs, leader_first=leader_first)


def ranked(pairs: Pairs, *, leader_first: bool) -> Pairs:
    """Put last the companions that a run left behind when it was broken off, lost or repeated."""

    def distance(both: tuple[Result, Result]) -> tuple[bool, bool, float]:
        directions = {header_of(row).get("PhaseEncodingDirection") for row in both} - {None}
        gap = _gap(*both, leader_first)
        return len(directions) > 1, gap < 0, abs(gap)

    return sorted(pairs, key=distance)


def acquisition_words(name: str | None) -> tuple[str, ...]:
    """Return the words of a name that all the parts of one acquisition share."""
    return tuple(word for word in words_of(name) if not _PART_WORDS.fullmatch(word))


def _gap(row: Result, leader: Result, leader_first: bool) -> float:
    return (series_number(row) - series_number(leader)) * (1 if leader_first else -1)


def _nearest(row: Result, leaders: list[Result], leader_first: bool) -> Result | None:
    if not series_number(row) or len(leaders) < 2:
        return leaders[0] if len(leaders) == 1 else None
    search = bisect_right if leader_first else bisect_left
    at = search(leaders, series_number(row), key=series_number) - leader_first
    return leaders[at] if 0 <= at < len(leaders) else None


def _neighbour(row: Result, leaders: list[Result], leader_first: bool) -> Result | None:
    """Of another name, take only the very next series, or the one scan that no name denies."""
    leader = _nearest(row, leaders, leader_first)
    if leader is None or suffix_of(row):
        return None
    if series_number(row) and series_number(leader):
        return leader if 0 <= _gap(row, leader, leader_first) <= 1 else None
    first, second = (
        {
            word
            for word in acquisition_words(each.description or file_name(each))
            if not word.isdigit()
        }
        for each in (row, leader)
    )
    return leader if len(leaders) == 1 and (first <= second or second <= first) else None
