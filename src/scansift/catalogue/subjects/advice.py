"""Word the patterns that would join scans, after trying each on the paths."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

from scansift.catalogue.database import Database
from scansift.catalogue.subjects.entries import Entry, Given
from scansift.catalogue.subjects.locating import FOLDER_ABOVE
from scansift.catalogue.subjects.pattern import Pattern
from scansift.catalogue.subjects.words import NAMES, Kind, tokens
from scansift.io.grouping import grouped
from scansift.patient import plain

_NEAR = """
SELECT origin, root, CAST(inferred AS TEXT), label FROM rows
WHERE counts AND inferred IS NOT NULL AND (dirty OR root = ?)
"""


class _Scan(NamedTuple):
    origin: str
    root: str
    subject: str
    label: str | None


def advise(db: Database, patterns: Sequence[str], example: Entry) -> str:
    """Say how to join the scans for which patterns were suggested, of which `example` is one."""
    if FOLDER_ABOVE in patterns:
        return (
            f"If {PurePath(example.root).name} holds only one person, scan the folder above with "
            "--pattern '{subject}'."
        )
    near = db.run(_NEAR, [os.fsencode(example.root)])
    scans = [_Scan(os.fsdecode(origin), os.fsdecode(root), *rest) for origin, root, *rest in near]
    offers = (_offer(_widened(pattern, scans), scans, example) for pattern in patterns)
    return " ".join(filter(None, offers)) or "If any are one person's, say so with --subjects."


def _offer(pattern: str, scans: Sequence[_Scan], example: Entry) -> str | None:
    """Say what a pattern assumes, unless it joins nobody."""
    given = Pattern(pattern).read(example.origin, example.root)
    if not (given and _joins(_people(pattern, scans))):
        return None
    path = PurePath(example.origin).relative_to(PurePath(example.root).parent)
    start = f"If {given.subject} in {path} names a person, and"
    anywhere = f"the same one wherever it stands, give --pattern '{pattern}'."
    at_sites = next(_with_site(pattern, scans), None)
    return f"{start} {at_sites} If it names {anywhere}" if at_sites else f"{start} {anywhere}"


def _read(pattern: str, scans: Sequence[_Scan]) -> Iterator[tuple[Given, _Scan]]:
    compiled = Pattern(pattern)
    return ((given, scan) for scan in scans if (given := compiled.read(scan.origin, scan.root)))


def _people(pattern: str, scans: Sequence[_Scan]) -> list[list[_Scan]]:
    """Sort the scans that a pattern fits into the people that it would make of them."""
    read = _read(pattern, scans)
    people = grouped(read, lambda each: (plain(each[0].site or ""), plain(each[0].subject or "")))
    return [[scan for _, scan in person] for person in people]


def _joins(people: Sequence[Sequence[_Scan]]) -> int:
    """Count how many fewer people there would be."""
    return sum(len({scan.subject for scan in person}) - 1 for person in people)


def _widened(pattern: str, scans: Sequence[_Scan]) -> str:
    """Let a pattern read both `001` and `001_t2`, if that adds classes to its people."""
    wider = re.sub(r"\{subject\}([-_ .]\*)?$", "{subject}*", pattern)
    people = _people(wider, scans)
    repeats = any(len({scan.label for scan in person}) < len(person) for person in people)
    return pattern if repeats or _joins(people) <= _joins(_people(pattern, scans)) else wider


def _with_site(pattern: str, scans: Sequence[_Scan]) -> Iterator[str]:
    """Offer `{site}` for each name in the paths that parts scans which the pattern would join."""
    stars = re.finditer(r"\*", pattern.partition("{subject}")[0])
    above = [scan._replace(root=str(PurePath(scan.root).parent)) for scan in scans]
    ways = [(f"{pattern[: s.start()]}{{site}}{pattern[s.end() :]}", scans, "give") for s in stars]
    ways.append((f"{{site}}/{pattern}", above, "scan the folder above with"))
    for each, tried, how in ways:
        first: dict[str, str] = {}
        for given, _ in _read(each, tried):
            site = given.site or ""
            is_name = any(token.kind in (*NAMES, Kind.SITE) for token in tokens(site))
            if is_name and (other := first.setdefault(plain(given.subject or ""), site)) != site:
                yield f"{other} and {site} are sites, {how} --pattern '{each}'."
                break
