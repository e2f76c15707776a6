"""How a protocol wants the scans of one class to be acquired."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import ceil, floor
from statistics import median
from typing import Any, Self

import msgspec

from scansift.classes import NON_HEAD
from scansift.judge.variants import VARIANTS, rules_for
from scansift.outputs.acquisition_facts import FACTS, Fact
from scansift.recipe import NonNegativeFloat, PositiveFloat, Settings
from scansift.records import Plane, Result

USUAL = 0.8
"""A limit is drafted if this share of a class's scans keeps it."""

_SIZE_SLACK = 0.25
_ROUNDING = 1.005  # a header's 1 mm may be 1.0000001

Allowed = tuple[Any, ...]
"""The least and the most of a number, or the texts that will do."""


class Limits(Settings, frozen=True, omit_defaults=True):
    """The limits of one class.

    Attributes:
        max_voxel_mm: The longest side of a voxel, which is usually the step between slices.
        max_pixel_mm: The longer of the other two.
        variants: Those that will do for the class, besides the ones that always do.
        facts: By the names of `FACTS`. A file has them beside the other limits.
    """

    max_voxel_mm: PositiveFloat | None = None
    max_pixel_mm: PositiveFloat | None = None
    planes: tuple[Plane, ...] = ()
    variants: tuple[str, ...] = ()
    facts: dict[str, Allowed] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        if unknown := [name for name in self.variants if name not in VARIANTS]:
            raise ValueError(f"{unknown[0]!r} is none of the variants {', '.join(VARIANTS)}")

    @classmethod
    def of_table(cls, table: dict[str, Any]) -> Self:
        """Read a table of a protocol file.

        Raises:
            ValueError: A limit is unknown, or its value is of the wrong kind.
        """
        own = [name for name in cls.__struct_fields__ if name != "facts"]
        if unknown := [name for name in table if name not in (*own, *FACTS)]:
            raise ValueError(f"`{unknown[0]}` is none of the limits {', '.join([*own, *FACTS])}")
        facts = {name: _allowed(name, value) for name, value in table.items() if name in FACTS}
        fields = {name: value for name, value in table.items() if name in own}
        for name in fields.keys() & {"planes", "variants"}:
            fields[name] = [fields[name]] if isinstance(fields[name], str) else fields[name]
        if planes := fields.get("planes"):
            fields["planes"] = [each.lower() for each in msgspec.convert(planes, list[str])]
        return msgspec.convert(fields | {"facts": facts}, cls, strict=False)

    def table(self) -> dict[str, Any]:
        """Undo `of_table`."""
        table: dict[str, Any] = msgspec.to_builtins(self)
        return {name: value for name, value in table.items() if name != "facts"} | self.facts

    @classmethod
    def usual(cls, scans: Sequence[Result]) -> Self:
        """Draft limits that most of these scans keep with room to spare."""
        sizes = [sorted(row.voxel_mm) for row in scans if row.voxel_mm]
        voxel, pixel = (_most_below([sides[at] for sides in sizes]) for at in (2, 1))
        plane, count = Counter(row.plane for row in scans).most_common(1)[0]
        planes = (plane,) if plane and count >= USUAL * len(scans) else ()
        counts = Counter(name for row in scans for name in cls().unfit_variants(row))
        variants = tuple(name for name in counts if counts[name] >= USUAL * len(scans))
        facts = {name: allowed for name, fact in FACTS.items() if (allowed := _usual(fact, scans))}
        return cls(voxel, pixel, planes, variants, facts)

    def breaches(self, row: Result) -> Iterator[str]:
        """Say, in a clause each, how a scan lies outside these limits."""
        if unfit := self.unfit_variants(row):
            yield f"it is a variant ({', '.join(unfit)}), and must be the plain scan"
        if row.is_excerpt and row.label != NON_HEAD and not row.good:
            yield "it is only a few slices from the middle of its series, and is not marked good"
        if row.voxel_mm:
            _, pixel, voxel = sorted(row.voxel_mm)
            size = " x ".join(f"{side:.3g}" for side in row.voxel_mm)
            if self.max_voxel_mm and voxel > self.max_voxel_mm * _ROUNDING:
                yield f"its voxels are {size} mm, and no side may exceed {self.max_voxel_mm:g} mm"
            elif self.max_pixel_mm and pixel > self.max_pixel_mm * _ROUNDING:
                yield f"its voxels are {size} mm, and no pixel may exceed {self.max_pixel_mm:g} mm"
        if self.planes and row.plane and row.plane not in self.planes:
            yield f"it is {row.plane}, and must be {' or '.join(self.planes)}"
        for name, allowed in self.facts.items():
            fact = FACTS[name]
            if (value := fact.read(row)) is not None and not _keeps(value, allowed):
                wanted = _said(fact, allowed)
                yield f"its {fact.words} is {fact.spelled(value)}, and must be {wanted}"

    def unfit_variants(self, row: Result) -> list[str]:
        """List those of a scan's variants that will not do for its class."""
        rules = rules_for(row.variant_rules, row.label)
        return [e.variant for e in rules if not e.stands_in and e.variant not in self.variants]

    def unstated(self, row: Result) -> list[str]:
        """Name what is limited, but cannot be checked because the scan does not state it."""
        lacking = {
            "voxel size": (self.max_voxel_mm or self.max_pixel_mm) and not row.voxel_mm,
            "plane": self.planes and not row.plane,
            **{FACTS[name].words: FACTS[name].read(row) is None for name in self.facts},
        }
        return [name for name, lacks in lacking.items() if lacks]


def _allowed(name: str, typed: object) -> Allowed:
    """One value stands for a list of one, or for a range that holds no other."""
    is_text = FACTS[name].is_text
    wanted = "a text, or a list of texts" if is_text else "a number, or [least, most]"
    values = typed if isinstance(typed, list | tuple) else [typed] if is_text else [typed, typed]
    kind = tuple[str, ...] if is_text else tuple[NonNegativeFloat, NonNegativeFloat]
    try:
        allowed: Allowed = msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError:
        allowed = ()
    if not allowed or (not is_text and allowed[0] > allowed[1]):
        raise ValueError(f"{name} must be {wanted}")
    if (choices := FACTS[name].choices) and not all(_keeps(each, choices) for each in allowed):
        raise ValueError(f"{name} must be one of {', '.join(choices)}")
    return allowed


def _keeps(value: float | str, allowed: Allowed) -> bool:
    if isinstance(value, str):
        return value.casefold() in (each.casefold() for each in allowed)
    return bool(allowed[0] / _ROUNDING <= value <= allowed[1] * _ROUNDING)


def _said(fact: Fact, allowed: Allowed) -> str:
    if fact.is_text:
        return " or ".join(allowed)
    low, high = allowed
    return f"{low:g} to {fact.spelled(high)}" if low < high else fact.spelled(high)


def _usual(fact: Fact, scans: Sequence[Result]) -> Allowed | None:
    stated = list(filter(None, map(fact.read, scans)))
    if fact.slack is None or not stated:
        return None
    if fact.is_text:
        allowed: Allowed = (Counter(stated).most_common(1)[0][0],)
    else:
        low, high = (median(stated) * (1 + slack) for slack in (-fact.slack, fact.slack))
        allowed = (_tidy(low), _tidy(high)) if fact.unit else (ceil(low), floor(high))
    kept = sum(_keeps(each, allowed) for each in stated)
    return allowed if kept >= USUAL * len(scans) else None


def _most_below(sizes: Sequence[float]) -> float | None:
    usual = sorted(sizes)[int(USUAL * (len(sizes) - 1))] if sizes else None
    return usual and _tidy(usual * (1 + _SIZE_SLACK))


def _tidy(number: float) -> float:
    return float(f"{number:.3g}")
