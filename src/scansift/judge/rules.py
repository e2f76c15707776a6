"""Read `rules.toml`: the cues that a header or a name may show, and the textbook's odds of each."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from scansift.classes import CLASSES, LABELS, NON_HEAD
from scansift.judge.facts import Facts
from scansift.judge.words import has
from scansift.recipe import Settings

Wanted = str | bool | int | tuple[float, float]
Conditions = dict[str, Wanted]

_ANY_PART = [label for label, each in CLASSES.items() if each.any_body_part]
_GROUPS = {"all": LABELS, "head": [each for each in LABELS if each not in (*_ANY_PART, NON_HEAD)]}


class Entry(NamedTuple):
    """Names one number of the table of odds.

    Attributes:
        use: `gives`, `times` or `at most`, as in the rules; `fitted`, for a factor that training
            found; or else the label, or `best`, of whose weight this label inherits a share.
    """

    cue: str
    label: str
    use: str


class Rule(Settings, frozen=True):
    """One cue, the ways in which a header may show it, and its odds. See `rules.toml`."""

    cue: str
    says: str = ""
    stated: tuple[Conditions, ...] = ()
    timings: tuple[Conditions, ...] = ()
    gives: dict[str, float] = msgspec.field(default_factory=dict)
    times: dict[str, float] = msgspec.field(default_factory=dict)
    at_most: dict[str, float] = msgspec.field(default_factory=dict)
    inherits: dict[str, dict[str, float]] = msgspec.field(default_factory=dict)

    def is_stated(self, facts: Facts) -> bool:
        """Say whether a header meets all the conditions of some statement."""
        return any(all(_holds(*each, facts) for each in one.items()) for one in self.stated)

    def fits(self, facts: Facts) -> bool:
        """Say whether a header could be of this sequence. A fact that it lacks rules none out."""
        for given in self.timings:
            implied: Conditions = {"planar": False} | ({"inverted": True} if "ti" in given else {})
            wanted = (implied | given).items()
            if all(getattr(facts, key) is None or _holds(key, each, facts) for key, each in wanted):
                return True
        return False


@cache
def rules() -> dict[str, tuple[Rule, ...]]:
    """Read the rules of each kind, in order of precedence."""
    table = Path(__file__).with_suffix(".toml").read_bytes()
    return msgspec.toml.decode(table, type=dict[str, tuple[Rule, ...]])


def stated(kind: str, facts: Facts) -> list[str]:
    """List the cues of one kind that a header states."""
    return [rule.cue for rule in rules()[kind] if rule.is_stated(facts)]


@cache
def textbook_odds() -> dict[Entry, float]:
    """Return every number of the rules, with two cues for each label: its words and its hints."""
    odds = dict(each for kind in rules().values() for rule in kind for each in _entries(rule))
    for cue, label in ((f"{how} {label}", label) for how in ("name", "hint") for label in LABELS):
        odds[Entry(cue, label, "gives")] = 1
        for heir in (each for each in LABELS if label in CLASSES[each].named_after):
            odds[Entry(cue, heir, "gives")] = odds[Entry("inherited name", heir, "gives")]
    return odds


def _entries(rule: Rule) -> Iterator[tuple[Entry, float]]:
    for use, row in ("times", rule.times), ("gives", rule.gives), ("at most", rule.at_most):
        for group, odds in row.items():
            yield from ((Entry(rule.cue, each, use), odds) for each in _GROUPS.get(group, [group]))
    for label, row in rule.inherits.items():
        for group, odds in row.items():
            yield from ((Entry(rule.cue, label, use), odds) for use in _GROUPS.get(group, [group]))


def _holds(key: str, wanted: Wanted, facts: Facts) -> bool:
    if key.startswith("not_"):
        return not _holds(key.removeprefix("not_"), wanted, facts)
    found = getattr(facts, key)
    if isinstance(wanted, tuple):
        return found is not None and wanted[0] <= found <= wanted[1]
    if not isinstance(wanted, str):
        return bool(found == wanted)
    if isinstance(found, frozenset):
        return wanted in found
    return bool(re.search(wanted, found)) if key == "sequence" else has(wanted, found)
