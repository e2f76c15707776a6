"""Apply `rules.toml`: the labels that an ImageType or an MR sequence gives."""

import math
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import msgspec

from scansift.judge.facts import Echo, Facts, Flag
from scansift.judge.likelihood import Weights
from scansift.judge.words import has
from scansift.recipe import Settings

Range = tuple[float, float]
_ANY: Range = (0, math.inf)


class Statement(Settings, frozen=True):
    """Something that a header says outright. Every condition that is given must hold.

    Attributes:
        image_type, options: Patterns for whole words of those facts.
        name: A pattern for any part of the vendor's name for the sequence.
        te_below: In ms. A header with no echo time passes.
    """

    image_type: str = ""
    options: str = ""
    name: str = ""
    flag: Flag | None = None
    b_at_least: float = -math.inf
    te_below: float | None = None

    def matches(self, facts: Facts) -> bool:
        """Say whether a header makes this statement."""
        return (
            (not self.image_type or has(self.image_type, facts.image_type))
            and (not self.options or has(self.options, facts.options))
            and re.search(self.name, facts.sequence) is not None
            and (self.flag is None or self.flag in facts.flags)
            and (facts.largest_b or 0) >= self.b_at_least
            and (self.te_below is None or (facts.te_ms or 0) < self.te_below)
        )


class Timings(Settings, frozen=True):
    """The settings of a textbook sequence. Times are in ms, and None allows any value."""

    echo: Echo | None = None
    tr: Range = _ANY
    te: Range = _ANY
    ti: Range | None = None
    flip: Range = _ANY
    thickness: Range = _ANY
    inverted: bool | None = None
    planar: bool = False
    dimensions: int | None = None

    def fits(self, facts: Facts) -> bool:
        """Say whether a header could be of this sequence. A fact that it lacks rules none out."""
        kinds = (
            (self.echo, facts.echo),
            (self.planar, facts.planar),
            (True if self.ti else self.inverted, facts.inverted),
            (self.dimensions, facts.dimensions),
        )
        ranges = (
            (self.tr, facts.tr_ms),
            (self.te, facts.te_ms),
            (self.ti or _ANY, facts.ti_ms),
            (self.flip, facts.flip_degrees),
            (self.thickness, facts.thickness_mm),
        )
        return all(None in (own, found) or own == found for own, found in kinds) and all(
            value is None or low <= value <= high for (low, high), value in ranges
        )


class Rule(Settings, frozen=True):
    """The labels that one kind of image gives, and the ways in which a header may show it."""

    gives: dict[str, float]
    stated: tuple[Statement, ...] = ()
    timings: tuple[Timings, ...] = ()


class Rules(Settings, frozen=True):
    """All the rules, each kind in order of precedence."""

    product: tuple[Rule, ...]
    perfusion: tuple[Rule, ...]
    sequence: tuple[Rule, ...]


@cache
def rules() -> Rules:
    """Read the table of rules, once."""
    return msgspec.toml.decode(Path(__file__).with_suffix(".toml").read_bytes(), type=Rules)


def first_stated(candidates: Iterable[Rule], facts: Facts) -> Weights:
    """Return the weights of the first rule that a header states. Empty if it states none."""
    matching = (rule for rule in candidates if any(each.matches(facts) for each in rule.stated))
    return next((rule.gives for rule in matching), {})


def sequence_weights(facts: Facts) -> Weights:
    """Return the weights of the labels that a header's MR sequence gives. Empty if none fits."""
    if stated := first_stated(rules().sequence, facts):
        return stated
    weights: dict[str, float] = {}
    if facts.te_ms or facts.ti_ms or facts.planar or (facts.echo and facts.tr_ms):
        for rule in rules().sequence:
            if any(each.fits(facts) for each in rule.timings):
                weights |= {key: max(weights.get(key, 0), each) for key, each in rule.gives.items()}
    return weights
