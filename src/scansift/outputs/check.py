"""Hold each visit to a protocol. `check`, `export` and the report all go by what is found here."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import PurePath
from statistics import fmean
from typing import Any

from scansift.catalogue.store import Catalogue
from scansift.catalogue.subjects import same_visit
from scansift.classes import CLASSES, proper_label
from scansift.findings import OF_FILES, RULES, Code, Finding, obstacle
from scansift.judge.variants import VARIANTS
from scansift.judge.words import labels_in, split_words
from scansift.outputs.best import choose
from scansift.outputs.limits import Limits
from scansift.outputs.protocol import Protocol
from scansift.records import UNKNOWN, Result, Scan, Status, SubjectAssignment

COLUMNS = ("site", "subject", "session", "label", "state", "path", "reason")

_NO_LIMITS = Limits()


class State(StrEnum):
    """What there is of one class in one visit."""

    PRESENT = "present"
    DOUBTFUL = "doubtful"
    OFF_PROTOCOL = "off-protocol"
    BAD = "bad"
    MISSING = "missing"


_AWAITS_REVIEW = State.DOUBTFUL, "A scan that is probably the {label} awaits review."
_SENT_TWICE = State.DOUBTFUL, "The same {label} was sent for another person or visit too."
_STATES = {
    Code.MARKED_BAD: (State.BAD, "The {label} was marked bad."),
    Code.FLAGGED: (State.BAD, "Screening flagged the {label}{fault}."),
    Code.LIKE_REJECTED: (State.DOUBTFUL, "The {label} may be one that was rejected before."),
    Code.UNLISTED: (State.DOUBTFUL, RULES[Code.UNLISTED].summary),
    Code.SUBJECT_CONFLICT: (State.DOUBTFUL, "The {label} may be another person's."),
    Code.OTHER_SUBJECT: _SENT_TWICE,
    Code.OTHER_VISIT: _SENT_TWICE,
    Code.HEAD_OF_TWO: (State.DOUBTFUL, "The {label} shows a head that another person's scan does."),
    Code.OTHER_HEAD: (State.DOUBTFUL, "The {label} shows another head than this person's others."),
    Code.MIRRORED: (State.DOUBTFUL, "The {label} may have its left and right exchanged."),
    Code.ODD_VISIT: (State.DOUBTFUL, "The {label} came with another head, or a mirrored one."),
    Code.FAULTY_FILES: (
        State.DOUBTFUL,
        "The {label} has a fault in its files, such as lost slices.",
    ),
    Code.FAULTY_GEOMETRY: (State.DOUBTFUL, "The {label} lacks slices, or has a doubtful geometry."),
    Code.FACE: (State.BAD, "The {label} may show a face."),
    Code.OTHER_PART: (State.BAD, "The {label} would join two parts of the split."),
    Code.UNREADABLE: (State.DOUBTFUL, "A file that may be the {label} cannot be read."),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Cell:
    """One visit and one class.

    Attributes:
        path: The best scan, or else the one that the state is about.
        reason: A sentence that holds no path, so that it can be handed over.
        assignment: The visit, even if nothing of it has arrived.
        best: The scan to use, if the state is `present`.
        scans: All that bear on it, doubtful and unreadable ones too.
        example: Any scan of the visit, or else of the subject, by which a site can find them.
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
    example: Result | None = field(default=None, repr=False, compare=False)

    def row(self) -> dict[str, Any]:
        """Return the row's fields in column order, ready for JSON."""
        return {name: getattr(self, name) for name in COLUMNS}


@dataclass(slots=True)
class _Visit:
    assignment: SubjectAssignment
    rows: list[Result]
    example: Result

    @property
    def name(self) -> str:
        """What the protocol would call it."""
        return self.assignment.own_session or self.assignment.session or ""

    def labels(self) -> set[str]:
        return {row.label for row in self.rows if row.label} - {UNKNOWN}


def check_visits(rows: Iterable[Result], protocol: Protocol | None = None) -> list[Cell]:
    """Give a cell for each visit and required class, by site, subject and order of visits.

    Args:
        rows: With `assignment`, and with `scan` to know originals.
        protocol: By default, the classes and visits that most have, without limits.
    """
    subjects = _persons(rows)
    labels = {label for visits in subjects for visit in visits for label in visit.labels()}
    protocol = protocol.spelled_as(sorted(labels)) if protocol else _usual(subjects)
    return [cell for visits in subjects for cell in _cells(visits, protocol)]


def check_subject(rows: Iterable[Result], protocol: Protocol) -> list[Cell]:
    """Do the same for one subject, with a protocol whose classes are spelled as labels."""
    return [cell for visits in _persons(rows) for cell in _cells(visits, protocol)]


def best_scans(rows: Iterable[Result], limits: Mapping[str, Limits] | None = None) -> list[Cell]:
    """Give a cell for each class that each visit has. `limits` are by class."""
    visits = (visit for person in _persons(rows) for visit in person)
    by_label = {proper_label(name): each for name, each in (limits or {}).items()}
    return [_cell(v, label, by_label.get(label)) for v in visits for label in sorted(v.labels())]


def subject_order(assignment: SubjectAssignment) -> tuple[str, ...]:
    """Sort subjects by site, and then as their site would."""
    return (
        _natural(assignment.site or ""),
        _natural(assignment.own_subject or ""),
        assignment.subject,
    )


def draft_protocol(rows: Iterable[Result]) -> Protocol:
    """Require what most visits have, within limits that most of their scans keep."""
    persons = _persons(rows)
    usual = _usual(persons)
    limits, any_variant = {}, Limits(variants=VARIANTS)
    for label in usual.require:
        cells = (_cell(visit, label, any_variant) for person in persons for visit in person)
        if scans := [cell.best for cell in cells if cell.best]:
            limits[label] = Limits.usual(scans)
    return Protocol(usual.require, usual.visits, limits=limits)


def stored_rows(catalogue: Catalogue) -> Iterator[Result]:
    """Yield a catalogue's rows. Keep of each scan only its header, as its files are many."""
    for row in catalogue.rows(scans=True):
        if scan := row.scan:
            row = replace(row, scan=Scan(scan.path, (), scan.format, header=scan.header))
        yield row


def shown_name(*parts: str | None) -> str:
    """Join a site, a subject and perhaps a session, as the pages name them."""
    return " / ".join(filter(None, parts))


def obstacle_to_report(row: Result) -> Finding | None:
    """Return a row's obstacle. A fault in its files need not wait until its class is sure."""
    found = obstacle(row)
    is_in_doubt = found and found.code is Code.CLASS_IN_DOUBT
    return (obstacle(row, OF_FILES) or found) if is_in_doubt else found


def _persons(rows: Iterable[Result]) -> list[list[_Visit]]:
    persons: defaultdict[str, dict[str | None, _Visit]] = defaultdict(dict)
    for row in rows:
        if row.assignment:
            visits = persons[row.assignment.person]
            if row.assignment.session not in visits:
                assignment = replace(row.assignment, note=None, doubt=None)
                visits[row.assignment.session] = _Visit(assignment, [], row)
            visits[row.assignment.session].rows.append(row)
    ordered = [
        sorted(
            visits.values(), key=lambda visit: (visit.assignment.order or 0, _natural(visit.name))
        )
        for visits in persons.values()
    ]
    return sorted(ordered, key=lambda visits: subject_order(visits[0].assignment))


def _cells(visits: list[_Visit], protocol: Protocol) -> list[Cell]:
    """Hold one subject's visits to a protocol. Nothing is required of one who is excluded."""
    if visits[0].assignment.excluded:
        return []
    required_at = {same_visit(name): each for name, each in protocol.require_at.items()}
    cells = []
    for visit in _with_absent(visits, protocol):
        required = required_at.get(same_visit(visit.name), protocol.require)
        found = [_cell(visit, label, protocol.limits.get(label)) for label in required]
        # Scans outside of a subject's visits, as in a folder of extras, make no visit.
        is_visit = visit.assignment.session or len(visits) == 1
        cells += found if is_visit or any(cell.scans for cell in found) else []
    return cells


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
            placed.append((at, _Visit(assignment, [], visits[0].example)))
    return [visit for _, visit in sorted(placed, key=lambda pair: pair[0])]


def _cell(visit: _Visit, label: str, limits: Limits | None) -> Cell:
    limits = limits or _NO_LIMITS
    judged = [(row, found) for row in visit.rows if (found := _judge(row, label, limits))]
    best = None
    if usable := [row for row, (state, _) in judged if state is State.PRESENT]:
        best, reason = choose(usable)
        others = (row for row, (state, _) in judged if state is State.OFF_PROTOCOL)
        if unfit := dict.fromkeys(each for row in others for each in limits.unfit_variants(row)):
            reason += f" Other variants are outside the protocol: {', '.join(unfit)}."
        state, path = State.PRESENT, best.path
        if unstated := limits.unstated(best):
            reason += f" It does not state its {' or '.join(unstated)}."
        remarks = (each for each in best.findings if each.code in (Code.MISSING, Code.SUBJECT_NOTE))
        reason = " ".join([reason, *(each.sentence for each in remarks)])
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
        example=visit.example,
    )


def _judge(row: Result, label: str, limits: Limits) -> tuple[State, str] | None:
    """Say what one scan offers for a class, or None if it has nothing to do with it."""
    found = obstacle_to_report(row)
    state, words = _STATES.get(found.code, _AWAITS_REVIEW) if found else (State.PRESENT, "")
    if row.status is Status.ERROR:
        named = _named(row)
        fits = any(_akin(each, label) for each in named) or not named
        return (state, words.format(label=label)) if fits else None
    if row.label != label:
        is_settled = row.reviewed or row.status is Status.OK or state is State.BAD
        may_be = label in (row.header_label, row.closest) or _akin(row.label, label)
        if may_be and not is_settled:
            return State.DOUBTFUL, f"A scan that may be the {label} awaits review."
        return None
    if not found and (breaches := "; ".join(limits.breaches(row))):
        return State.OFF_PROTOCOL, f"The {label} is outside the protocol: {breaches}."
    fault = getattr(row, "fault", None)
    return state, words.format(label=label, fault=f" ({fault})" if fault else "")


def _named(row: Result) -> tuple[str, ...]:
    """Return the classes that an unreadable scan's series, file or folder is named for."""
    names = (row.label, row.header_label, row.description, *PurePath(row.path).parts[:-3:-1])
    found = (labels_in(split_words(name)) for name in names if name)
    return next(filter(None, found), ())


def _akin(one: str | None, other: str) -> bool:
    """A name or a doubtful guess does not tell a scan with contrast agent from one without."""
    place = CLASSES[one].bids if one and {one, other} <= CLASSES.keys() else None
    return one == other or (place is not None and place == CLASSES[other].bids)


def _usual(subjects: Iterable[list[_Visit]]) -> Protocol:
    """Require the classes that most visits have, and the visits that most subjects have."""
    labels: Counter[str] = Counter()
    names: dict[Hashable, str] = {}
    orders: defaultdict[Hashable, list[int]] = defaultdict(list)
    subject_count = visit_count = 0
    for visits in subjects:
        subject_count, visit_count = subject_count + 1, visit_count + len(visits)
        for visit in visits:
            labels.update(visit.labels())
            if visit.assignment.own_session:
                names.setdefault(key := same_visit(visit.name), visit.name)
                orders[key].append(visit.assignment.order or 0)
    require = [
        label
        for label, count in labels.items()
        if 2 * count > visit_count and (label not in CLASSES or not CLASSES[label].accessory)
    ]
    ranks = {label: at for at, label in enumerate(CLASSES)}
    common = [key for key, own in orders.items() if 2 * len(own) > subject_count > 1]
    return Protocol(
        require=tuple(sorted(require, key=lambda label: (ranks.get(label, len(ranks)), label))),
        visits=tuple(names[key] for key in sorted(common, key=lambda key: fmean(orders[key]))),
    )
