"""What a study requires of each visit, and the file that says so."""

import json
import os
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import Annotated, Self

import msgspec
from msgspec import Meta

from scansift.catalogue.store import Catalogue
from scansift.classes import LABELS, proper_label
from scansift.errors import ScansiftError
from scansift.judge.variants import VARIANTS, rules_for
from scansift.recipe import NonNegativeFloat, PositiveFloat, Settings
from scansift.records import Plane, Result

VERSION = 1
MAX_BYTES = 2**20

TIMINGS = ("repetition_time_ms", "echo_time_ms", "inversion_time_ms")
"""The limits that are ranges of the row's fields of the same names."""

USUAL = 0.8
"""A limit is drafted if this share of a class's scans keeps it."""

_SLACK = 0.25
_ROUNDING = 1.005  # a header's 1 mm may be 1.0000001
_HEADING = """# What each visit must have, for: scansift check RESULTS --protocol FILE
# Delete any limit that the study does not set. A range is [least, most].
"""

Range = tuple[NonNegativeFloat, NonNegativeFloat]
Name = Annotated[str, Meta(min_length=1)]


class Limits(Settings, frozen=True, omit_defaults=True):
    """How scans of one class must be acquired.

    Attributes:
        max_voxel_mm: The longest side of a voxel, which is usually the step between slices.
        max_pixel_mm: The longer of the other two.
        variants: Those that will do for the class, besides the ones that always do.
    """

    max_voxel_mm: PositiveFloat | None = None
    max_pixel_mm: PositiveFloat | None = None
    planes: tuple[Plane, ...] = ()
    repetition_time_ms: Range | None = None
    echo_time_ms: Range | None = None
    inversion_time_ms: Range | None = None
    variants: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in TIMINGS:
            if (allowed := getattr(self, name)) and allowed[0] > allowed[1]:
                raise ValueError(f"{name} must be [least, most]")
        if unknown := [name for name in self.variants if name not in VARIANTS]:
            raise ValueError(f"{unknown[0]!r} is none of the variants {', '.join(VARIANTS)}")

    @classmethod
    def usual(cls, scans: Sequence[Result]) -> Self:
        """Draft limits that most of these scans keep with room to spare."""
        sizes = [sorted(row.voxel_mm) for row in scans if row.voxel_mm]
        voxel, pixel = (_most_below([sides[at] for sides in sizes]) for at in (2, 1))
        plane, count = Counter(row.plane for row in scans).most_common(1)[0]
        planes = (plane,) if plane and count >= USUAL * len(scans) else ()
        tr, te, ti = (_most_within([getattr(row, name) for row in scans]) for name in TIMINGS)
        counts = Counter(name for row in scans for name in cls().unfit_variants(row))
        variants = tuple(name for name in counts if counts[name] >= USUAL * len(scans))
        return cls(voxel, pixel, planes, tr, te, ti, variants)

    def breaches(self, row: Result) -> Iterator[str]:
        """Say, in a clause each, how a scan lies outside these limits."""
        if unfit := self.unfit_variants(row):
            yield f"it is a variant ({', '.join(unfit)}), and must be the plain scan"
        if row.voxel_mm:
            _, pixel, voxel = sorted(row.voxel_mm)
            size = " x ".join(f"{side:.3g}" for side in row.voxel_mm)
            if self.max_voxel_mm and voxel > self.max_voxel_mm * _ROUNDING:
                yield f"its voxels are {size} mm, and no side may exceed {self.max_voxel_mm:g} mm"
            elif self.max_pixel_mm and pixel > self.max_pixel_mm * _ROUNDING:
                yield f"its voxels are {size} mm, and no pixel may exceed {self.max_pixel_mm:g} mm"
        if self.planes and row.plane and row.plane not in self.planes:
            yield f"it is {row.plane}, and must be {' or '.join(self.planes)}"
        for name in TIMINGS:
            allowed, value = getattr(self, name), getattr(row, name)
            if allowed and value is not None and not allowed[0] <= value <= allowed[1]:
                low, high = allowed
                yield f"its {_called(name)} is {value:g} ms, and must be {low:g} to {high:g} ms"

    def unfit_variants(self, row: Result) -> list[str]:
        """List those of a scan's variants that will not do for its class."""
        rules = rules_for(row.variant_rules, row.label)
        return [e.variant for e in rules if not e.stands_in and e.variant not in self.variants]

    def unstated(self, row: Result) -> list[str]:
        """Name what is limited, but cannot be checked because the scan does not state it."""
        lacking = {
            "voxel size": (self.max_voxel_mm or self.max_pixel_mm) and not row.voxel_mm,
            "plane": self.planes and not row.plane,
            **{_called(n): getattr(self, n) and getattr(row, n) is None for n in TIMINGS},
        }
        return [name for name, lacks in lacking.items() if lacks]


class Protocol(Settings, frozen=True, omit_defaults=True):
    """What every person's visits must hold.

    Attributes:
        require: The classes of every visit.
        visits: The visits that every person must have, in order.
        ongoing: Whether visits after a person's latest are simply not yet due.
        require_at: The classes of those visits that differ from `require`.
        limits: By class.
    """

    require: tuple[Name, ...]
    visits: tuple[Name, ...] = ()
    ongoing: bool = False
    require_at: dict[str, tuple[Name, ...]] = msgspec.field(default_factory=dict)
    limits: dict[str, Limits] = msgspec.field(default_factory=dict)

    @classmethod
    def requiring(cls, labels: str | Iterable[str]) -> Self:
        """Require classes, such as `"T1w,FLAIR"`, of whatever visits there are."""
        typed = [labels] if isinstance(labels, str) else labels
        names = [name.strip() for each in typed for name in each.replace(";", ",").split(",")]
        if not any(names):
            raise ScansiftError("No class is required. Name some, as in --require T1w,FLAIR.")
        return cls(require=tuple(filter(None, names)))

    @classmethod
    def load(cls, file: str | os.PathLike[str]) -> Self:
        """Read a TOML file."""
        try:
            with Path(file).open(encoding="utf-8-sig") as text:
                settings = tomllib.loads(text.read(MAX_BYTES))
                if text.read(1):
                    raise ValueError("it is longer than any protocol")
            if settings.pop("version", VERSION) != VERSION:
                raise ValueError(f"this scansift reads only version {VERSION}")
            return msgspec.convert(settings, cls, strict=False)
        except (OSError, ValueError, msgspec.ValidationError) as error:
            raise ScansiftError(
                f"Cannot read the protocol {file}: {error}. "
                "For one to start from, run: scansift check RESULTS --draft protocol.toml"
            ) from error

    @classmethod
    def remembered(cls, catalogue: Catalogue) -> Self | None:
        """Return the protocol that a results folder was last checked against."""
        settings = catalogue.settings.protocol
        return msgspec.convert(settings, cls) if settings else None

    def remember(self, catalogue: Catalogue) -> None:
        """Have later commands on a results folder go by this protocol."""
        catalogue.update_settings(protocol=msgspec.to_builtins(self))

    def spelled_as(self, labels: Iterable[str]) -> Self:
        """Turn typed classes, such as `t1`, into labels: built-in ones, or those of some rows."""
        known = list(dict.fromkeys([*labels, *LABELS]))

        def proper(typed: str) -> str:
            if (label := proper_label(typed, known)) not in known:
                raise ScansiftError(f"{typed!r} is no class. The classes are: {', '.join(known)}.")
            return label

        def each(typed: Iterable[str]) -> tuple[str, ...]:
            return tuple(dict.fromkeys(map(proper, typed)))

        return msgspec.structs.replace(
            self,
            require=each(self.require),
            require_at={visit: each(typed) for visit, typed in self.require_at.items()},
            limits={proper(typed): limits for typed, limits in self.limits.items()},
        )

    def toml(self) -> str:
        """Return the text that `load` reads."""

        def lines(values: dict[str, object]) -> str:
            return "".join(f"{key} = {_toml(value)}\n" for key, value in values.items())

        settings = {"version": VERSION, **msgspec.to_builtins(self)}
        at = {_toml(visit): labels for visit, labels in settings.pop("require_at", {}).items()}
        tables = {f"limits.{_toml(k)}": each for k, each in settings.pop("limits", {}).items()}
        tables = {"require_at": at} | tables
        rest = "".join(f"\n[{name}]\n{lines(each)}" for name, each in tables.items() if each)
        return _HEADING + lines(settings) + rest


def _most_below(sizes: Sequence[float]) -> float | None:
    return _tidy(sorted(sizes)[int(USUAL * (len(sizes) - 1))] * (1 + _SLACK)) if sizes else None


def _most_within(timings: Sequence[float | None]) -> tuple[float, float] | None:
    stated = list(filter(None, timings))
    if not stated:
        return None
    low, high = (_tidy(median(stated) * (1 + slack)) for slack in (-_SLACK, _SLACK))
    kept = sum(low <= each <= high for each in stated)
    return (low, high) if kept >= USUAL * len(timings) else None


def _tidy(number: float) -> float:
    return float(f"{number:.3g}")


def _called(limit: str) -> str:
    return limit.removesuffix("_ms").replace("_", " ")


def _toml(value: object) -> str:
    """JSON spells text, numbers and lists as TOML does."""
    return json.dumps(value, ensure_ascii=False)
