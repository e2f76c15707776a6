"""Group a class's scans by how they were acquired."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import isclose
from typing import Any

from scansift.io.grouping import by_key
from scansift.outputs.acquisition_facts import FACTS
from scansift.records import Result

SHOWN = (
    *("field_strength_t", "repetition_time_ms", "echo_time_ms", "inversion_time_ms"),
    *("flip_angle_degrees", "volumes", "b_value", "phase_encoding", "tube_voltage_kv", "kernel"),
)
TOLERANCE = 0.1
"""Scanners adjust timings and sizes to the head, by about this share."""

MOST_PROTOCOLS = 8

_Settings = dict[str, Any]


@dataclass
class ProtocolGroup:
    """The scans that were acquired alike.

    Attributes:
        settings: By the words for them. Empty for the group of all the rare protocols.
        differs: The settings in which it is unlike the commonest.
    """

    settings: _Settings
    rows: list[Result] = field(default_factory=list)
    differs: frozenset[str] = frozenset()

    @property
    def scanners(self) -> list[str]:
        """The scanners' models, the commonest first."""
        names = (" ".join(filter(None, (e.manufacturer, e.scanner_model))) for e in self.rows)
        return [name for name, _ in Counter(names).most_common() if name]


def protocol_groups(rows: Sequence[Result]) -> list[ProtocolGroup]:
    """Return the groups, the largest first."""
    groups: list[ProtocolGroup] = []
    rare = ProtocolGroup({})
    exact = by_key(rows, lambda row: tuple(_settings(row).items()))
    # Scans that state less join a group that states more, and found none of their own.
    ranked = sorted(exact.items(), key=lambda pair: (_unstated(pair[0]), -len(pair[1])))
    for items, own in ranked:
        groups.sort(key=lambda each: -len(each.rows))
        group = next(
            (each for each in groups if not _differences(each.settings, dict(items))), None
        )
        if group is None and len(groups) < MOST_PROTOCOLS:
            groups.append(group := ProtocolGroup(dict(items)))
        (group or rare).rows += own
    groups.sort(key=lambda each: -len(each.rows))
    for group in groups:
        group.differs = _differences(groups[0].settings, group.settings)
    return [*groups, rare] if rare.rows else groups


def spelled(words: str, value: Any) -> str:
    """Write a setting as the page shows it."""
    if words == "voxel size":
        return f"{' x '.join(f'{side:.2g}' for side in value)} mm"
    fact = next((each for each in FACTS.values() if each.words == words), None)
    return fact.spelled(value) if fact else str(value)


def _settings(row: Result) -> _Settings:
    own = {"plane": row.plane, "voxel size": row.voxel_mm and tuple(sorted(row.voxel_mm))}
    facts = {FACTS[name].words: FACTS[name].read(row) for name in SHOWN}
    return own | facts | {"variant": ", ".join(row.variants) or "plain"}


def _unstated(items: Iterable[tuple[str, Any]]) -> int:
    return sum(value is None for _, value in items)


def _differences(one: _Settings, other: _Settings) -> frozenset[str]:
    return frozenset(name for name in one if not _is_alike(one[name], other[name]))


def _is_alike(one: Any, other: Any) -> bool:
    if isinstance(one, tuple) and isinstance(other, tuple):
        return all(map(_is_alike, one, other))
    if isinstance(one, int | float) and isinstance(other, int | float):
        return isclose(one, other, rel_tol=TOLERANCE)
    return one is None or other is None or bool(one == other)
