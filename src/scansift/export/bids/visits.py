"""Find each person and visit of a catalogue among the subjects and sessions of a data set.

Pseudonyms differ after a move or under another key, so a person is known by the scans of theirs
that the data set holds. A name that the user gave is always followed.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from scansift.export.bids.entities import Visit
from scansift.export.ledger import Ledger, hashed
from scansift.export.outcome import Action, Refusal
from scansift.io.subjects import KEY_VARIABLE, pseudonym
from scansift.records import Result, SubjectAssignment

_Name = TypeVar("_Name", str, str | None)

_OTHER_KEY = (
    "This data set has people whose pseudonyms were made with another key, and this may be one of "
    f"them. Scan with that key in {KEY_VARIABLE}, or name the person with --subjects."
)
_NAME_TAKEN = "This data set has another person as sub-{}. Name this one with --subjects."


def key_mark() -> str:
    """Tell the pseudonym key in use from any other, without giving it away."""
    return pseudonym("key")


class Visits:
    """The labels under which each row is filed."""

    def __init__(self, rows: Sequence[Result], ledger: Ledger) -> None:
        people = {row.assignment.person: row.assignment for row in rows if row.assignment}
        filed = [
            (row.assignment, Visit.of(record.image))
            for row in rows
            if row.assignment
            and row.good is not False
            and (record := ledger.by_id.get(row.id or ""))
        ]
        records = ledger.by_image.values()
        seen_as = [(assignment.person, visit.subject) for assignment, visit in filed]
        seen_as += [(e.person, Visit.of(e.image).subject) for e in records if e.person in people]
        given = {name: name for name, assignment in people.items() if assignment.given_subject}
        self._subjects = _matched(given, [(name, label) for name, label in seen_as if name])
        self._claimed = set(self._subjects.values())
        self._subjects |= {
            name: name for name in people.keys() - self._subjects.keys() - self._claimed
        }
        mark = key_mark()
        strangers = {
            Visit.of(each.image).subject for each in records if each.key not in (None, mark)
        }
        self._has_strangers = bool(strangers - {*self._subjects.values()})
        self._claimed |= {Visit.of(each.image).subject for each in records}
        self._sessions = self._settle_sessions(rows, filed)

    def of(self, assignment: SubjectAssignment) -> Visit | Refusal:
        """Return the labels, or why a person cannot have any."""
        subject = self._subjects.get(assignment.person)
        if subject is None:
            return Refusal(Action.HELD, _NAME_TAKEN.format(assignment.person))
        if self._has_strangers and subject not in self._claimed:
            return Refusal(Action.HELD, _OTHER_KEY)
        return Visit(subject, self._sessions[assignment.person][assignment.session])

    def _settle_sessions(
        self, rows: Sequence[Result], filed: Iterable[tuple[SubjectAssignment, Visit]]
    ) -> dict[str, dict[str | None, str | None]]:
        visits: defaultdict[str, dict[str | None, SubjectAssignment]] = defaultdict(dict)
        for assignment in (row.assignment for row in rows if row.assignment):
            visits[assignment.person][assignment.session] = assignment
        seen_as: defaultdict[str, list[tuple[str | None, str | None]]] = defaultdict(list)
        for assignment, visit in filed:
            # A visit that was filed with no session takes one when a second visit comes.
            stays = visit.session or len(visits[assignment.person]) == 1
            if stays and self._subjects.get(assignment.person) == visit.subject:
                seen_as[assignment.person].append((assignment.session, visit.session))
        return {person: _sessions(each, seen_as[person]) for person, each in visits.items()}


def _sessions(
    visits: Mapping[str | None, SubjectAssignment], seen_as: list[tuple[str | None, str | None]]
) -> dict[str | None, str | None]:
    labels: dict[str | None, str | None] = {}

    def add(name: str | None) -> None:
        label = name and re.sub("[^A-Za-z0-9+]", "", name)
        is_apart = name is None or (label and label not in labels.values())
        labels[name] = label if is_apart else f"{label}{hashed(name)[:6]}"

    for name in sorted(name for name in visits if name and visits[name].given_session):
        add(name)
    labels = _matched(labels, seen_as)
    for other in sorted(visits.keys() - labels.keys(), key=str):
        add(other)
    return labels


def _matched(
    given: Mapping[_Name, _Name], seen_as: Iterable[tuple[_Name, _Name]]
) -> dict[_Name, _Name]:
    """Match names to labels one to one: as given, else alike, else as most scans have it."""
    matched, claimed = dict(given), set(given.values())
    votes = Counter(seen_as)
    for name, label in sorted(votes, key=lambda each: (each[0] != each[1], -votes[each])):
        if name not in matched and label not in claimed:
            matched[name] = label
            claimed.add(label)
    return matched
