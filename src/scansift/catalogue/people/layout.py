"""Infer, from a whole tree, which part of its paths names the person and which the visit."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, groupby
from pathlib import PurePath
from typing import NamedTuple

from scansift.catalogue.people.evidence import (
    IDS,
    Form,
    Holding,
    Holdings,
    Level,
    Names,
    Rank,
    mostly,
    weigh,
)
from scansift.catalogue.people.sighting import Place, Sighting, parts_below
from scansift.catalogue.people.words import Clue, Sense, clues
from scansift.classes import CLASSES, CORE
from scansift.io.subjects import bids_labels
from scansift.patient import plain

_ENOUGH_NAMES = 2000  # of one level, to judge it by
_TIME_POINT = re.compile(r".*[/\\]t\d(?=[/\\])", re.IGNORECASE)
_UID = re.compile(r"\d+(\.\d+){3,}|[0-9a-f]{32}")
_VISITS = (Sense.VISIT, Sense.WEEK, Sense.DATE, Sense.CODE)


_BY_DEFAULT = (Rank.NEVER, Rank.GIVEN_DELIVERY, Rank.GIVEN, Rank.DELIVERY)


class Step(NamedTuple):
    """A clue in a path, with the number of the part that holds it, and a name's level."""

    clue: Clue
    part: int
    level: Level | None


class Layout:
    """The one reading of a tree, inferred from its latest scans and any others that are new."""

    def __init__(self, root: str, latest: Sequence[Sighting], others: Iterable[Sighting]) -> None:
        self._has_time_points = _has_time_points(latest)
        self._above = _top(PurePath(root)).parent
        self._start = len(self._above.parts)
        self._given = len(PurePath(root).parts) - self._start
        self._outside = [clue for part in self._above.parts for clue in clues(part)]
        levels: defaultdict[Level, Holdings] = defaultdict(dict)
        timed: defaultdict[int, Counter[bool]] = defaultdict(Counter)
        for sighting in chain(latest, others):
            steps = self._steps(sighting)
            _tally(levels, steps, sighting)
            for part, found in groupby(steps, lambda step: step.part):
                timed[part][any(step.clue.sense in _VISITS for step in found)] += 1
        # M0 is month 0 beside M3 and EOT, but a calibration scan beside the other series.
        self._timed_parts = {part for part, counts in timed.items() if mostly(counts.elements())}
        above = {names: each for level in levels.values() for names, each in level.items()}
        self._evidence = {level: weigh(level, held, above) for level, held in levels.items()}

    def read(self, sighting: Sighting) -> tuple[Place, str]:
        """Say whom and which visit a scan's path names, and which of its parts were read."""
        steps = self._steps(sighting)
        at = self._person(steps)
        person, before, after = steps[at], steps[:at], steps[at + 1 :]
        parts = PurePath(sighting.origin).parts
        last = len(parts) - self._start - 1
        folder = PurePath(*parts[: self._start + person.part + 1])
        if person.part == last and not sighting.dicom:
            folder = folder.with_name(person.clue.text)
        label, session = bids_labels(sighting.origin)
        named = label or (person.clue.sense is not Sense.DELIVERY and person.clue.text) or None
        visit, sure = (session, True) if session else self._visit(person, before, after)
        inside = [step for step in before if plain(step.clue.text) != plain(person.clue.text)]
        weak = (*_BY_DEFAULT, Rank.DOUBTFUL) if sighting.dicom else _BY_DEFAULT  # it has a study
        place = Place(
            folder=str(folder),
            name=named,
            plainly_a_person=bool(label) or person.clue.sense is Sense.PERSON,
            by_default=not label and self._rank(person) in weak,
            bids_subject=label,
            bids_session=session,
            site=_spell([*self._outside, *(step.clue for step in steps)], sites=True),
            home=_spell([*self._outside, *(step.clue for step in inside)]),
            branch=_spell(step.clue for step in inside if step.part >= self._given),
            visit=visit,
            visit_is_sure=sure,
        )
        return place, self._describe(steps, person, visit)

    def _steps(self, sighting: Sighting) -> list[Step]:
        parts = parts_below(self._above, sighting.origin)
        steps: list[Step] = []
        names: list[str] = []
        passed: set[Sense] = set()
        for number, part in enumerate(parts[:-1] if sighting.dicom else parts):
            if number and parts[number - 1] == "derivatives" and not part.startswith("sub-"):
                continue  # the name of a pipeline
            if sighting.dicom and _UID.fullmatch(part):
                continue  # the header says what it stands for
            is_file = number == len(parts) - 1
            if self._has_time_points and not is_file and re.fullmatch(r"[tT]\d", part):
                steps.append(Step(Clue(part, Sense.VISIT), number, None))
                continue
            for clue, form in _forms(part, given=number < self._given, is_file=is_file):
                # What lies in a dated series is a file's number, as in ADNI.
                ended = {Sense.SERIES, Sense.DATE} <= passed and clue.sense is not Sense.PERSON
                if form is None or plain(clue.text) in names or (ended and len(names) > 1):
                    steps.append(Step(clue, number, None))
                else:
                    steps.append(Step(clue, number, Level(len(names), form, clue.sense)))
                    names += [plain(clue.text)] * (clue.sense is not Sense.DELIVERY or not names)
                if len(names) > 1:
                    passed.add(clue.sense)
        if not names:
            steps.insert(0, Step(Clue("", Sense.DELIVERY), 0, Level(0, Form.GIVEN, Sense.DELIVERY)))
        return steps

    def _rank(self, step: Step) -> Rank:
        return self._evidence[step.level].rank if step.level else Rank.NEVER

    def _person(self, steps: Sequence[Step]) -> int:
        """Of equals take the deepest, as to part one person does less harm than to merge two."""
        ranks = list(map(self._rank, steps))
        best = [at for at, rank in enumerate(ranks) if rank is max(ranks)]
        return best[0] if max(ranks) is Rank.LONG_ID else best[-1]  # a patient, then an exam

    def _visit(
        self, person: Step, before: Sequence[Step], after: Sequence[Step]
    ) -> tuple[str | None, bool]:
        """Return the visit's name, and whether it outranks the study in a header."""
        near = [*(step for step in before if step.part == person.part), *after]
        near = [s for s in near if s.clue.sense is not Sense.CODE or s.part in self._timed_parts]
        above = [step for step in before if step.part < person.part]
        for steps, senses, sure in (
            (near, (Sense.VISIT, Sense.WEEK, Sense.CODE), True),
            (above, (Sense.VISIT,), True),
            (near, (Sense.DATE,), False),
        ):
            found = [step for step in steps if step.clue.sense in senses]
            if found:  # a file's name may repeat its folder's, or hold a version
                return "_".join(s.clue.text for s in found if s.part == found[0].part), sure
        unnamed = (s for s in after if s.level and self._evidence[s.level].could_be_visits)
        dated = (step for step in reversed(above) if step.clue.sense in _VISITS)
        step = next(unnamed, None) or next(dated, None)
        return step.clue.text if step else None, False

    def _describe(self, steps: Sequence[Step], person: Step, visit: str | None) -> str:
        """Spell the reading as a value of `--pattern` would."""
        session = next((s for s in steps if s.clue.text == visit and s is not person), person)
        roles = {session: "{session}", person: "{subject}"}
        parts = []
        for part in range(self._given, max(person.part, session.part) + 1):
            found = (roles.get(step, "*") for step in steps if step.part == part)
            parts.append("_".join(role for role, _ in groupby(found)) or "*")
        return "/".join(parts)


@lru_cache(maxsize=8192)
def _forms(part: str, *, given: bool, is_file: bool) -> tuple[tuple[Clue, Form | None], ...]:
    """Give each clue in a part of a path its form, or None if it cannot be the person."""
    found = clues(part)
    senses = [clue.sense for clue in found]
    series = senses.index(Sense.SERIES) if Sense.SERIES in senses else None

    def form(at: int, sense: Sense) -> Form | None:
        if not sense.is_name or any(each in IDS for each in senses[:at]):
            return Form.FOLDER if sense is Sense.PERSON and not is_file else None
        if sense is Sense.DELIVERY and (is_file or len(senses) > senses.count(Sense.DELIVERY)):
            return None
        if senses[0] is Sense.DATE and len(senses) > 2 and sense is not Sense.PERSON:
            return None  # TCIA's date, description and number of a study
        if given and not is_file:
            return Form.GIVEN
        if series is None:
            return Form.FILE if is_file else Form.FOLDER
        return Form.PREFIX if at < series else Form.FILE

    return tuple((clue, form(at, clue.sense)) for at, clue in enumerate(found))


def _top(root: PurePath) -> PurePath:
    """Climb from what was scanned to the folder that may be its person, and to a visit above."""

    def senses(folder: PurePath) -> set[Sense]:
        return {clue.sense for clue in clues(parts_below(folder.parent, str(folder))[-1])}

    while root.parent.name and not any(sense.is_name for sense in senses(root) - {Sense.CODE}):
        root = root.parent
    return root.parent if root.parent.name and senses(root.parent) <= {*_VISITS} else root


def _spell(found: Iterable[Clue], *, sites: bool = False) -> str:
    """Join the names that set a branch apart, which deliveries and visits do not."""
    kept = (
        plain(clue.text)
        for clue in found
        if clue.sense is Sense.SITE or (not sites and clue.sense.value > Sense.CODE.value)
    )
    return "/".join(dict.fromkeys(kept))


def _tally(levels: dict[Level, Holdings], steps: Sequence[Step], sighting: Sighting) -> None:
    named = [(at, step.level) for at, step in enumerate(steps) if step.level]
    names: Names = ()
    for at, level in named:
        names += (plain(steps[at].clue.text),)
        if names not in levels[level] and len(levels[level]) >= _ENOUGH_NAMES:
            continue
        others = (step.clue for step in steps if step is not steps[at])
        visit = " ".join(plain(clue.text) for clue in others if clue.sense in _VISITS)
        holding = levels[level].setdefault(names, Holding())
        holding.scans += 1
        holding.direct += at == named[-1][0]
        holding.series_named |= any(step.clue.sense is Sense.SERIES for step in steps[at:])
        holding.classes.add((visit, sighting.label or ""))
        if patient := sighting.patient:
            holding.patients.update(filter(None, [patient.id]))
            holding.studies.update(filter(None, [patient.study]))


def _has_time_points(sample: Sequence[Sighting]) -> bool:
    """Tell whether folders named T1 and T2 are visits: there is a T0, or they hold any class."""
    kinds: defaultdict[PurePath, set[object]] = defaultdict(set)
    for each in sample:
        if (folder := _TIME_POINT.match(each.origin)) and each.label in CORE:
            kinds[PurePath(folder[0])].add(CLASSES[each.label].bids)
    has_first = any(folder.name[1] == "0" for folder in kinds)
    return has_first or mostly(len(each) > 1 for each in kinds.values())
