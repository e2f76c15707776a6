"""Hold each visit to a protocol. `check`, `export` and the report all go by what is found here."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import PurePath
from typing import Any

from scansift.catalogue.people.visits import same_visit
from scansift.catalogue.store import Catalogue
from scansift.classes import CLASSES
from scansift.judge.words import labels_in, split_words
from scansift.outputs.best import choose
from scansift.outputs.protocol import TIMINGS, Limits, Protocol
from scansift.records import UNKNOWN, Result, Scan, Status, SubjectAssignment

COLUMNS = ("site", "subject", "session", "label", "state", "path", "reason")

_HEADER_FIELDS = ("ImageType", *TIMINGS.values())


class State(StrEnum):
    """What there is of one class in one visit."""

    PRESENT = "present"
    DOUBTFUL = "doubtful"
    OFF_PROTOCOL = "off-protocol"
    BAD = "bad"
    MISSING = "missing"


@dataclass(frozen=True, slots=True, kw_only=True)
class Cell:
    """One visit and one class.

    Attributes:
        path: The best scan, or else the one that the state is about.
        reason: A sentence that holds no path, so that it can be handed over.
        assignment: The visit, even if nothing of it has arrived.
        best: The scan to use, if the state is `present`.
        scans: All that bear on it, doubtful and unreadable ones too.
    """

    site: str | None
    subject: str
    session: str | None
    label: str
    state: State
    path: str | None
    reason: str
    assignment: SubjectAssignment = field(repr=False, compare=False)
    best: Result | None = field(default=None, repr=False, compare=False)
    scans: tuple[Result, ...] = field(default=(), repr=False, compare=False)

    def own_names(self) -> tuple[str, str | None]:
        """Return the subject and the session as the site calls them, where that is known."""
        return (
            self.assignment.own_subject or self.subject,
            self.assignment.own_session or self.session,
        )

    def row(self) -> dict[str, Any]:
        """Return the row's fields in column order, ready for JSON."""
        return {name: getattr(self, name) for name in COLUMNS}


@dataclass(slots=True)
class _Visit:
    assignment: SubjectAssignment
    rows: list[Result]

    @property
    def name(self) -> str:
        """What the protocol would call it."""
        return self.assignment.own_session or self.assignment.session or ""

    def labels(self) -> set[str]:
        return {row.label for row in self.rows if row.label} - {UNKNOWN}


def check_visits(rows: Iterable[Result], protocol: Protocol | None = None) -> list[Cell]:
    """Give a cell for each visit and required class, by site, subject and order of visits.

    Args:
        rows: With `assignment`, and with `scan` to know timings and originals.
        protocol: By default, the classes and visits that most have, without limits.
    """
    persons = _persons(rows)
    labels = {label for visits in persons for visit in visits for label in visit.labels()}
    protocol = protocol.spelled_as(sorted(labels)) if protocol else _usual(persons)
    required_at = {same_visit(name): each for name, each in protocol.require_at.items()}
    cells = []
    for visits in persons:
        for visit in _with_absent(visits, protocol):
            required = required_at.get(same_visit(visit.name), protocol.require)
            found = [_cell(visit, label, protocol.limits.get(label)) for label in required]
            # Scans outside of a person's visits, as in a folder of extras, make no visit.
            is_visit = visit.assignment.session or len(visits) == 1
            cells += found if is_visit or any(cell.scans for cell in found) else []
    return cells


def best_scans(rows: Iterable[Result]) -> list[Cell]:
    """Give a cell for each class that each visit has."""
    visits = (visit for person in _persons(rows) for visit in person)
    return [_cell(visit, label, None) for visit in visits for label in sorted(visit.labels())]


def draft_protocol(rows: Iterable[Result]) -> Protocol:
    """Require what most visits have, within limits that most of their scans keep."""
    persons = _persons(rows)
    usual = _usual(persons)
    limits = {}
    for label in usual.require:
        cells = (_cell(visit, label, None) for person in persons for visit in person)
        if scans := [cell.best for cell in cells if cell.best]:
            limits[label] = Limits.usual(scans)
    return Protocol(usual.require, usual.visits, limits=limits)


def stored_rows(catalogue: Catalogue) -> Iterator[Result]:
    """Yield a catalogue's rows. Keep of each scan only what is checked, as its files are many."""
    for row in catalogue.rows(scans=True):
        if scan := row.scan:
            header = {name: scan.header[name] for name in _HEADER_FIELDS if name in scan.header}
            row = replace(row, scan=Scan(scan.path, (), scan.format, header=header))
        yield row


def _persons(rows: Iterable[Result]) -> list[list[_Visit]]:
    persons: defaultdict[str, dict[str | None, _Visit]] = defaultdict(dict)
    for row in rows:
        if row.assignment:
            visits = persons[row.assignment.person]
            if row.assignment.session not in visits:
                assignment = replace(row.assignment, note=None, doubt=None)
                visits[row.assignment.session] = _Visit(assignment, [])
            visits[row.assignment.session].rows.append(row)
    ordered = [
        sorted(
            visits.values(), key=lambda visit: (visit.assignment.order or 0, _natural(visit.name))
        )
        for visits in persons.values()
    ]

    def by_name(visits: list[_Visit]) -> tuple[object, ...]:
        assignment = visits[0].assignment
        return (
            _natural(assignment.site or ""),
            _natural(assignment.own_subject or ""),
            assignment.subject,
        )

    return sorted(ordered, key=by_name)


def _natural(name: str) -> str:
    """Put P2 before P10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name.casefold())


def _with_absent(visits: list[_Visit], protocol: Protocol) -> list[_Visit]:
    """Add the visits that a person lacks, and put all in the protocol's order."""
    if not protocol.visits:
        return visits
    places = {same_visit(name): at for at, name in enumerate(protocol.visits)}
    had = [places.get(same_visit(visit.name)) for visit in visits]
    due = max((at for at in had if at is not None), default=0)
    placed = [(len(places) if at is None else at, v) for at, v in zip(had, visits, strict=True)]
    for at, name in enumerate(protocol.visits):
        if at not in had and (at <= due or not protocol.ongoing):
            assignment = replace(visits[0].assignment, session=name, own_session=name, order=None)
            placed.append((at, _Visit(assignment, [])))
    return [visit for _, visit in sorted(placed, key=lambda pair: pair[0])]


def _cell(visit: _Visit, label: str, limits: Limits | None) -> Cell:
    judged = [(row, found) for row in visit.rows if (found := _judge(row, label, limits))]
    best = None
    if usable := [row for row, (state, _) in judged if state is State.PRESENT]:
        best, reason = choose(usable)
        state, path = State.PRESENT, best.path
        if limits and (unstated := limits.unstated(best)):
            reason += f" It does not state its {' or '.join(unstated)}."
    elif judged:
        row, (state, reason) = min(judged, key=lambda each: list(State).index(each[1][0]))
        path = row.path
    else:
        state, path = State.MISSING, None
        reason = f"This visit has no {label}." if visit.rows else "Nothing of this visit has come."
    assignment = visit.assignment
    return Cell(
        site=assignment.site,
        subject=assignment.subject,
        session=assignment.session,
        label=label,
        state=state,
        path=path,
        reason=reason,
        assignment=assignment,
        best=best,
        scans=tuple(row for row, _ in judged),
    )


def _judge(row: Result, label: str, limits: Limits | None) -> tuple[State, str] | None:
    """Say what one scan offers for a class, or None if it has nothing to do with it."""
    if row.status is Status.ERROR:
        named = _named(row)
        fits = any(_akin(each, label) for each in named) or not named
        if not fits or row.good is False:
            return None
        return State.DOUBTFUL, f"A file that may be the {label} cannot be read."
    is_bad = row.good is False or (getattr(row, "flagged", None) and not row.good)
    if row.label != label:
        if row.reviewed or row.status is Status.OK or is_bad:
            return None
        if label in (row.header_label, row.closest) or _akin(row.label, label):
            return State.DOUBTFUL, f"A scan that may be the {label} awaits review."
        return None
    if row.good is False:
        return State.BAD, f"The {label} was marked bad."
    if is_bad:
        fault = getattr(row, "fault", None)
        return State.BAD, f"Screening flagged the {label}{f' ({fault})' if fault else ''}."
    if row.assignment and row.assignment.doubt:
        return State.DOUBTFUL, f"The same {label} was sent for another person or visit too."
    if row.status is not Status.OK:
        return State.DOUBTFUL, f"A scan that is probably the {label} awaits review."
    if limits and (breaches := "; ".join(limits.breaches(row))):
        return State.OFF_PROTOCOL, f"The {label} is outside the protocol: {breaches}."
    return State.PRESENT, ""


def _named(row: Result) -> tuple[str, ...]:
    """Return the classes that an unreadable scan's series, file or folder is named for."""
    names = (row.label, row.header_label, row.description, *PurePath(row.path).parts[:-3:-1])
    found = (labels_in(split_words(name)) for name in names if name)
    return next(filter(None, found), ())


def _akin(one: str | None, other: str) -> bool:
    """A name or a doubtful guess does not tell a scan with contrast agent from one without."""
    place = CLASSES[one].bids if one and {one, other} <= CLASSES.keys() else None
    return one == other or (place is not None and place == CLASSES[other].bids)


def _usual(persons: Sequence[list[_Visit]]) -> Protocol:
    visits = [visit for person in persons for visit in person]
    labels = Counter(label for visit in visits for label in visit.labels())
    order = {label: at for at, label in enumerate(CLASSES)}
    require = [
        label
        for label, count in labels.items()
        if 2 * count > len(visits) and (label not in CLASSES or not CLASSES[label].accessory)
    ]
    named: defaultdict[Hashable, list[_Visit]] = defaultdict(list)
    for visit in visits:
        if visit.assignment.own_session and len(persons) > 1:
            named[same_visit(visit.name)].append(visit)
    common = [each for each in named.values() if 2 * len(each) > len(persons)]
    common.sort(key=lambda each: sum(visit.assignment.order or 0 for visit in each) / len(each))
    return Protocol(
        require=tuple(sorted(require, key=lambda label: (order.get(label, len(order)), label))),
        visits=tuple(each[0].name for each in common),
    )
