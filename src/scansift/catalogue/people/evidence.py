"""Weigh whether one level of a tree is that of the people, by its names and what they hold."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from scansift.catalogue.people.words import Sense, is_person
from scansift.classes import CLASSES
from scansift.patient import hash_id

MAX_REPEATS = 3
"""More scans than this of one anatomical class, in one visit, are not one person's."""

MAX_VISITS = 8
"""More folders than this with names such as `V1` or `7` are people rather than visits."""

IDS = (Sense.ID, Sense.LONG_ID, Sense.PERSON)

_MOST = 0.7


class Rank(IntEnum):
    """How surely a level of a tree is that of the people. The surest in a path is its person."""

    NEVER = auto()
    GIVEN_DELIVERY = auto()  # the folder that was scanned, with a name such as `inbox`
    CODE = auto()
    GIVEN = auto()  # the folder that was scanned
    PADDED_CODE = auto()  # M01
    GIVEN_ID = auto()
    DELIVERY = auto()
    PREFIX = auto()  # what comes before the series in a file's name, with no more evidence
    DOUBTFUL = auto()
    LONE_WORD = auto()
    LONE_ID = auto()
    WORD = auto()
    MANY_CODES = auto()
    ID_IN_FILE = auto()
    GIVEN_PERSON = auto()
    ID = auto()
    LONG_ID = auto()
    PERSON_IN_FILE = auto()
    PERSON = auto()
    PATIENT_ID = auto()


class Form(Enum):
    """Where a name stands."""

    GIVEN = auto()  # in the folder that was scanned, or above it
    FOLDER = auto()
    PREFIX = auto()  # before the series, as in smith_t1
    FILE = auto()  # after the series, or in a file's name that has none


class Level(NamedTuple):
    """All the names of one look and form that come after the same number of other names."""

    depth: int
    form: Form
    sense: Sense


@dataclass(slots=True)
class Holding:
    """What lies under one name in one place."""

    scans: int = 0
    direct: int = 0  # those with no further name in their paths
    series_named: bool = False
    classes: set[tuple[str, str]] = field(default_factory=set)  # each with its visit
    patients: set[str] = field(default_factory=set)
    studies: set[str] = field(default_factory=set)


Names = tuple[str, ...]
Holdings = dict[Names, Holding]


class Evidence(NamedTuple):
    """What a level may be: the people, or else, below them, their visits."""

    rank: Rank
    could_be_visits: bool


class _Traits(NamedTuple):
    """What holds for most of a level's names.

    Attributes:
        repeats: A neighbour holds the same class in the same visit, as people do and series do not.
        repeats_somewhere: That is so for some.
        crowded: More neighbours do so than one person's repeats would explain.
        gathers: It holds several classes.
        series_named: What lies below it names the series, so it need not.
        recurs: It is used under other parents too, as surnames are not.
        parents: How many folders hold the names.
        many: One of them holds more than a person has visits.
    """

    repeats: bool
    repeats_somewhere: bool
    crowded: bool
    gathers: bool
    series_named: bool
    recurs: bool
    parents: int
    many: bool


def weigh(level: Level, holdings: Holdings, everywhere: Holdings) -> Evidence:
    """Rank a level by the headers under it, or else by how its names look and what they hold."""
    traits = _traits(holdings)
    is_folder = level.form is Form.FOLDER and level.sense is not Sense.DELIVERY
    one_each = traits.parents == len(holdings)
    holds_series = traits.series_named and (one_each or traits.repeats_somewhere)
    rank = _by_headers(level, holdings) or _by_names(level, holdings, traits)
    is_mere_word = level.sense is Sense.WORD and level.depth > 1 and rank < Rank.PATIENT_ID
    if is_mere_word and (traits.recurs or _lie_beside_scans(holdings, everywhere)):
        rank = min(rank, Rank.DOUBTFUL)
    return Evidence(rank, is_folder and (traits.gathers or holds_series))


def _traits(holdings: Holdings) -> _Traits:
    peers = Counter((names[:-1], each) for names, one in holdings.items() for each in one.classes)
    siblings = Counter(names[:-1] for names in holdings)
    spellings = Counter(names[-1] for names in holdings)
    repeated = [
        any(peers[names[:-1], each] > 1 for each in one.classes) for names, one in holdings.items()
    ]
    return _Traits(
        repeats=mostly(repeated),
        repeats_somewhere=any(repeated),
        crowded=any(
            count > MAX_REPEATS and label in CLASSES and not CLASSES[label].serial
            for (_, (_, label)), count in peers.items()
        ),
        gathers=mostly(len({label for _, label in one.classes}) > 1 for one in holdings.values()),
        series_named=mostly(one.series_named for one in holdings.values()),
        recurs=mostly(spellings[names[-1]] > 1 for names in holdings),
        parents=len(siblings),
        many=max(siblings.values()) > MAX_VISITS,
    )


def _by_names(level: Level, holdings: Holdings, traits: _Traits) -> Rank:
    names = list({names[-1] for names in holdings})
    rank = _by_look(level, names, lone=len(holdings) == 1, many=traits.many)
    if level.form is Form.FOLDER and rank < Rank.PERSON and _are_series(level, holdings, traits):
        return min(rank, Rank.DOUBTFUL)
    sure = traits.gathers or traits.crowded or (traits.repeats and level.form is Form.PREFIX)
    if level.form in (Form.PREFIX, Form.FILE) and not sure:
        return _in_file(level, rank, holdings, traits)
    return rank


def _are_series(level: Level, holdings: Holdings, traits: _Traits) -> bool:
    """The folders of series hold one scan each, of another class than their neighbours."""
    if traits.repeats or any(one.scans > 1 for one in holdings.values()):
        return False
    described = level.sense not in IDS and traits.parents > 1 and not traits.series_named
    return described or _numbered(holdings) or any(one.studies for one in holdings.values())


def _lie_beside_scans(holdings: Holdings, everywhere: Holdings) -> bool:
    """A folder that holds scans of its own is a person, and what else it holds is theirs."""
    parents = [everywhere[names] for names in {n[:-1] for n in holdings} & everywhere.keys()]
    return 4 * sum(one.direct for one in parents) >= sum(one.scans for one in parents)


def _by_headers(level: Level, holdings: Holdings) -> Rank | None:
    known = {names: one for names, one in holdings.items() if one.patients}
    if mostly(hash_id(names[-1]) in one.patients for names, one in known.items()):
        return Rank.PATIENT_ID
    if level.sense is Sense.PERSON or level.form is Form.GIVEN:
        return None
    studies = Counter(study for one in holdings.values() for study in one.studies)
    parts_studies = len(studies) > 1 and mostly(count > 1 for count in studies.values())
    mixes_patients = mostly(len(one.patients) > MAX_REPEATS for one in known.values())
    return Rank.NEVER if parts_studies or mixes_patients else None


def _by_look(level: Level, names: Sequence[str], *, lone: bool, many: bool) -> Rank:
    if level.sense is Sense.PERSON and level.form is not Form.GIVEN:
        return Rank.PERSON
    if level.sense is Sense.PERSON and mostly(map(is_person, names)):  # not glioma_p2
        return Rank.GIVEN_PERSON
    if level.sense is Sense.CODE:
        if many or mostly(len(name) > 3 and name[0] != "d" for name in names):
            return Rank.MANY_CODES  # no one counts visits in three digits, as in V001
        return Rank.PADDED_CODE if mostly(name[1] == "0" for name in names) else Rank.CODE
    if level.sense is Sense.DELIVERY:
        return Rank.GIVEN_DELIVERY if level.form is Form.GIVEN else Rank.DELIVERY
    if level.form is Form.GIVEN:
        return Rank.GIVEN_ID if mostly(map(_is_code, names)) else Rank.GIVEN
    counted = level.form is Form.FOLDER and mostly(map(str.isdigit, names))
    if level.sense is Sense.SLIGHT and not (many or counted):
        return Rank.DOUBTFUL
    if lone:
        return Rank.LONE_WORD if level.sense is Sense.WORD else Rank.LONE_ID
    return {Sense.ID: Rank.ID, Sense.LONG_ID: Rank.LONG_ID}.get(level.sense, Rank.WORD)


def _in_file(level: Level, rank: Rank, holdings: Holdings, traits: _Traits) -> Rank:
    """Rank what stands in the names of files or series, on little evidence."""
    if level.sense is Sense.PERSON:
        return Rank.PERSON_IN_FILE
    if traits.repeats and level.sense in IDS:
        return min(rank, Rank.ID_IN_FILE)
    if traits.repeats and level.sense is Sense.WORD and traits.series_named:
        return min(rank, Rank.PREFIX)
    is_prefix = level.form is Form.PREFIX and not _numbered(holdings)
    return min(rank, Rank.PREFIX) if is_prefix else Rank.NEVER


def _numbered(holdings: Holdings) -> bool:
    """Tell whether the names could be series' numbers."""
    return mostly(n[-1].isdigit() and len(n[-1]) <= 3 and n[-1][0] != "0" for n in holdings)


def _is_code(name: str) -> bool:
    """Tell `gb001` from `glioma2024`."""
    return name[-2:].isdigit() and 2 * sum(map(str.isdigit, name)) >= len(name)


def mostly(facts: Iterable[bool]) -> bool:
    """Allow for the odd folder that every real tree has."""
    counts = Counter(facts)
    return counts[True] > 0 and counts[True] >= _MOST * counts.total()
