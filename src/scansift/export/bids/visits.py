"""Find each person and visit of a catalogue among the subjects and sessions of a data set.

Pseudonyms differ after a move or under another key, so a person is known by the scans of theirs
that the data set holds. A name that the user gave is always followed.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from msgspec.structs import replace

from scansift.export.bids.entities import Visit
from scansift.export.ledger import Record, hashed
from scansift.export.outcome import Action, Refusal
from scansift.export.plan import Plan
from scansift.io.subjects import KEY_VARIABLE, pseudonym
from scansift.records import Result, SubjectAssignment

_Name = TypeVar("_Name", str, str | None)

_OTHER_KEY = (
    "This data set has people whose pseudonyms were made with another key, and this may be one of "
    f"them. Scan with that key in {KEY_VARIABLE}, or name the person with --subjects."
)
_NAME_TAKEN = "This data set has another person as sub-{}. Name this one with --subjects."


class Visits:
    """The subject and session labels under which each row is filed.

    Attributes:
        orders: The place of each visit among its subject's, where that is known.
    """

    def __init__(self, rows: Sequence[Result], plan: Plan, identity: str) -> None:
        self._identity = identity
        self._key = pseudonym("key")  # It tells the key from any other, without giving it away.
        people = {row.assignment.person: row.assignment for row in rows if row.assignment}
        # A copy that is marked bad may lie under the wrong person.
        owners = ((row.assignment, row.id) for row in rows if row.good is not False)
        filed = [(each, plan.by_id[key]) for each, key in owners if each and key in plan.by_id]
        records = plan.by_image.values()
        known = [(each.person, record) for each, record in filed]
        known += [(e.person, e) for e in records if e.key and e.person and e.person in people]
        # A name that the user gave in these results, and gives no longer, is not passed on.
        seen_as = [(n, Visit.of(e.image).subject) for n, e in known if e.subject_from != identity]
        given = {name: name for name, assignment in people.items() if assignment.given_subject}
        self._subjects = _matched(given, seen_as)
        self._claimed = set(self._subjects.values())
        self._subjects |= {
            name: name for name in people.keys() - self._subjects.keys() - self._claimed
        }
        strangers = {Visit.of(e.image).subject for e in records if e.key not in (None, self._key)}
        self._has_strangers = bool(strangers - {*self._subjects.values()})
        self._claimed |= {Visit.of(each.image).subject for each in records}
        self._sessions = self._match_sessions(rows, filed)
        orders = ((self.of(row), row.assignment.order) for row in rows if row.assignment)
        self.orders = {visit: order for visit, order in orders if isinstance(visit, Visit)}

    def of(self, row: Result) -> Visit | Refusal:
        """Return a row's labels, or why it cannot have any."""
        if (assignment := row.assignment) is None:
            return Refusal(Action.LEFT_OUT, "It has no subject.")
        subject = self._subjects.get(assignment.person)
        if subject is None:
            return Refusal(Action.HELD, _NAME_TAKEN.format(assignment.person))
        if self._has_strangers and subject not in self._claimed:
            return Refusal(Action.HELD, _OTHER_KEY)
        return Visit(subject, self._sessions[assignment.person][assignment.session])

    def named(self, record: Record, row: Result) -> Record:
        """Add to a record where the names of its subject and session come from."""
        assert row.assignment is not None
        is_given = row.assignment.given_subject
        return replace(
            record,
            key=None if is_given else self._key,
            subject_from=self._identity if is_given else "",
            session_from=self._identity if row.assignment.given_session else "",
        )

    def _match_sessions(
        self, rows: Sequence[Result], filed: Iterable[tuple[SubjectAssignment, Record]]
    ) -> dict[str, dict[str | None, str | None]]:
        visits: defaultdict[str, dict[str | None, SubjectAssignment]] = defaultdict(dict)
        for assignment in (row.assignment for row in rows if row.assignment):
            visits[assignment.person][assignment.session] = assignment
        seen_as: defaultdict[str, list[tuple[str | None, str | None]]] = defaultdict(list)
        for assignment, record in (
            each for each in filed if each[1].session_from != self._identity
        ):
            visit = Visit.of(record.image)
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
