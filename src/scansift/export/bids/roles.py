"""Give each scan of a visit its place in BIDS. A companion's depends on the scan it belongs to."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from scansift.classes import CLASSES
from scansift.export.bids import schema
from scansift.export.bids.entities import alphanumeric, parse_name
from scansift.export.bids.header_fields import (
    file_name,
    is_epi,
    is_filtered,
    is_hertz,
    named_echo,
    number_of,
    part_of,
    series_number,
    suffix_of,
    words_of,
)
from scansift.export.bids.pairing import Pairs, acquisition_words, pair, ranked
from scansift.export.outcome import Action, Refusal
from scansift.export.selection import refusal_of
from scansift.judge.variants import rules_for
from scansift.records import Result

_DUAL_ECHO = ("PD", "T2w")
_INVERSION = re.compile(r"inv(?:ersion)? ?0?([123])(?!\d)")


@dataclass(frozen=True, slots=True)
class Role:
    """What a scan is in BIDS.

    Attributes:
        entities: Those that the visit's other scans call for, such as `echo`.
        leader: The id of the scan whose name it takes.
        needs: The ids of the scans without which it is not filed.
        m0: For ASL, the id of the M0 scan that was acquired with it.
        fields: Sidecar values that its partners state.
    """

    folder: str
    suffix: str
    entities: Mapping[str, str] = field(default_factory=dict)
    leader: str | None = None
    needs: tuple[str, ...] = ()
    m0: str | None = None
    fields: Mapping[str, Any] = field(default_factory=dict)


def roles_in(
    rows: Sequence[Result], declared_m0: Collection[str | None]
) -> dict[str, Role | Refusal]:
    """Place a visit's scans, by id.

    Args:
        rows: Each scan once, with the class that it has or most likely has. Those that are not to
            be filed count too, lest their companions be given to others.
        declared_m0: The ids of the ASL scans that a person says are M0 scans.
    """
    return _RoleAssignment(rows, declared_m0).roles


def _place(label: str) -> Role | Refusal:
    """Return a class's folder and suffix. A taught class lies outside BIDS, unless it is PET."""
    if label in CLASSES:
        place = CLASSES[label].bids
        return (
            Role(*place) if place else _left_out(f"BIDS has no place for {CLASSES[label].called}.")
        )
    if "pet" in words_of(label):
        return Role("pet", "pet")
    return Role("other", alphanumeric(label) or "scan")


class _RoleAssignment:
    """Works out the roles of one visit's scans, one kind of companion after another."""

    def __init__(self, rows: Sequence[Result], declared_m0: Collection[str | None]) -> None:
        self._rows = rows
        self._echoes = _echoes(rows)
        self._taken: set[object] = set()
        self.roles = {_id(row): _place(row.label or "") for row in rows}
        for row in rows:
            self._amend(row, entities=self._echoes.get(_id(row), {}))
            self._name_variants(row)
        self._inversions()
        self._m0_scans(declared_m0)
        self._references()
        self._field_maps(self._parts())

    def _labelled(self, *labels: str) -> list[Result]:
        return [row for row in self._rows if row.label in labels]

    def _amend(self, row: Result, **changes: Any) -> None:
        if isinstance(role := self.roles[_id(row)], Role):
            entities = {**role.entities, **changes.pop("entities", {})}
            self.roles[_id(row)] = replace(role, entities=entities, **changes)

    def _name_variants(self, row: Result) -> None:
        """Add each variant to a scan's name, in `acq` if its kind of file lacks the entity."""
        for key, label in (rule.bids for rule in rules_for(row.variant_rules, row.label)):
            role = self.roles[_id(row)]
            if key == "suffix":
                self._amend(row, suffix=label)
            elif isinstance(role, Role):
                if key not in schema.entities_allowed(role.folder, role.suffix):
                    key, label = "acq", key + label
                self._amend(row, entities={key: role.entities.get(key, "") + label})

    def _leave_out(self, rows: Iterable[Result], reason: str) -> None:
        self.roles |= {_id(row): _left_out(reason) for row in rows}

    def _follow(self, row: Result, leader: Result, suffix: str | None = None, **own: str) -> bool:
        """Give a scan its place beside another, and say whether that was free."""
        role, place = self.roles[_id(leader)], (_id(leader), suffix, *own.values())
        if place in self._taken:
            role = _left_out("The scan that it seems to belong to has a closer one of its kind.")
        elif isinstance(role, Role):
            self._taken.add(place)
            needs = (_id(leader),)
            role = Role(role.folder, suffix or role.suffix, own, leader=_id(leader), needs=needs)
        self.roles[_id(row)] = role
        return isinstance(role, Role)

    def _echo(self, row: Result) -> int:
        return int(self._echoes.get(_id(row), {}).get("echo") or named_echo(row) or 1)

    def _inversions(self) -> None:
        rows = self._labelled("MP2RAGE")
        times = sorted({number_of(row, "InversionTime") for row in rows})
        for row in rows:
            if named := _INVERSION.search(" ".join(words_of(row.description, file_name(row)))):
                self._amend(row, entities={"inv": named[1]})
            elif len(times) == 2 and times[0]:
                number = times.index(number_of(row, "InversionTime")) + 1
                self._amend(row, entities={"inv": str(number)})
            else:
                reason = "Neither its name nor a second image tells which inversion it is."
                self.roles[_id(row)] = Refusal(Action.HELD, reason)

    def _m0_scans(self, declared: Collection[str | None]) -> None:
        if not (labelled := self._labelled("ASL")) and "m0scan" not in map(suffix_of, self._rows):
            return
        most = max([2, *(row.volumes or 1 for row in labelled)])
        # M0 is also month 0, which then stands in the names of all the visit's scans.
        in_all = min(map(_mentions_of_m0, self._rows)) if len(self._rows) > 1 else 0

        def is_m0(row: Result) -> bool:
            if _id(row) in declared or (suffix_of(row) == "m0scan" and not row.reviewed):
                return True
            # A series that is named for its M0 may hold the label and control images as well.
            is_short = row.label in ("ASL", "PD") and (row.volumes or 1) < most
            return is_short and _mentions_of_m0(row) > in_all

        references = [row for row in self._rows if is_m0(row) and not part_of(row)]
        series = [row for row in labelled if not (is_m0(row) or part_of(row))]
        m0_first = all(map(is_m0, sorted(references + series, key=series_number)[:1]))
        self._leave_out(references, "It is an M0 scan, and its ASL scan is not filed.")
        # The repeat of a bad one takes its place.
        references, series = (
            [row for row in rows if not refusal_of(row, if_class_is_right=True)]
            for rows in (references, series)
        )
        pairs = _serving(references, series, leader_first=not m0_first)
        own = [(run, row) for row, run in pairs if self._follow(row, run, "m0scan")]
        for run, row in _serving(series, [row for _, row in own], leader_first=m0_first) + own:
            self._amend(run, m0=_id(row))

    def _references(self) -> None:
        self._leave_out(self._labelled("SBRef"), "The run that it is the reference of is not here.")
        rows, runs = (
            [row for row in self._labelled(*labels) if not part_of(row)]
            for labels in (["SBRef"], ["BOLD", "DWI"])
        )
        for row, run in pair(rows, runs, key=self._echo, leader_first=False):
            self._follow(row, run, "sbref")

    def _parts(self) -> list[Result]:
        """Put phase, real and imaginary images beside their magnitudes, and return the rest."""

        def key(row: Result) -> tuple[object, ...]:
            return row.volumes, self._echo(row), number_of(row, "InversionTime"), is_filtered(row)

        def has_parts(row: Result) -> bool:
            role = self.roles[_id(row)]
            return (
                isinstance(role, Role)
                and not part_of(row)
                and (row.label != "fieldmap" or bool(is_epi(row)))
                and "part" in schema.entities_allowed(role.folder, role.suffix)
            )

        lone = {_id(row): row for row in self._rows if part_of(row)}
        magnitudes = filter(has_parts, self._rows if lone else ())
        for row, magnitude in pair(lone.values(), magnitudes, key=key, leader_first=True):
            if row.label in ("phase", magnitude.label):
                self._follow(lone.pop(_id(row)), magnitude, part=part_of(row) or "")
                self._amend(magnitude, entities={"part": "mag"})
        for row in lone.values():
            self._amend(row, entities={"part": part_of(row)})
        return list(lone.values())

    def _field_maps(self, parts: list[Result]) -> None:
        """Sort gradient-echo maps into their sets. The others stay `epi`."""

        def kind(row: Result) -> str:
            is_later = self._echo(row) > 1 or suffix_of(row) == "magnitude2"
            return "map" if is_hertz(row) else part_of(row) or ("later" if is_later else "first")

        rows = [row for row in self._labelled("fieldmap") if is_hertz(row) or not is_epi(row)]
        rows += [row for row in parts if row.label == "phase"]
        firsts = [row for row in rows if kind(row) == "first"]
        others = [row for row in rows if kind(row) != "first"]
        self._leave_out(others, "No magnitude image that it belongs to is here.")
        sets: defaultdict[str, dict[object, Result]] = defaultdict(dict)
        for row, first in pair(others, firsts, leader_first=True):
            self._leave_out([row], "BIDS makes its field map of other images than this.")
            echo = (self._echo(row), _echo_time(row), suffix_of(row))
            sets[_id(first)].setdefault((kind(row), echo), row)
        for first in firsts:
            own = sorted(sets[_id(first)].values(), key=lambda row: (_echo_time(row), row.path))
            maps, phases, later = (
                [e for e in own if kind(e) == k] for k in ("map", "phase", "later")
            )
            if maps:
                self.roles[_id(first)] = Role("fmap", "magnitude", needs=(_id(maps[0]),))
                self._follow(maps[0], first, "fieldmap")
            elif phases:
                self._phase_map(first, later[0] if later else None, phases[:2])
            elif own or is_epi(first) is False:
                self._leave_out(
                    [first, *own], "Its field map has no phase image or map of its own."
                )

    def _phase_map(self, first: Result, second: Result | None, phases: list[Result]) -> None:
        self.roles[_id(first)] = Role("fmap", "magnitude1", needs=tuple(map(_id, phases)))
        if second:
            self._follow(second, first, "magnitude2")
        for number, row in enumerate(phases, 1):
            self._follow(row, first, f"phase{number}" if len(phases) > 1 else "phasediff")
        # Within the magnitudes' own series, one phase image may be half of a pair.
        if second and len(phases) == 1 and series_number(phases[0]) != series_number(first):
            times = {"EchoTime1": _echo_time(first), "EchoTime2": _echo_time(second)}
            self._amend(phases[0], fields={name: time for name, time in times.items() if time})


def _echoes(rows: Sequence[Result]) -> dict[str, dict[str, str]]:
    """Give the echoes of a series the scanner's numbers, or else count them by their times."""

    def protocol(row: Result) -> tuple[object, ...]:
        return (
            acquisition_words(row.description),
            number_of(row, "RepetitionTime"),
            *sorted(row.shape or ()),
        )

    series: defaultdict[object, list[Result]] = defaultdict(list)
    for row in rows:
        if _echo_time(row) and (series_number(row) or _echo_number(row)):
            series[protocol(row), row.description, series_number(row), part_of(row)].append(row)
    # Some scanners give each echo a series of its own.
    multi_echo = {protocol(row) for row in rows if _echo_number(row) > 1}
    # BIDS has `echo-` only for an echo whose time is known.
    untimed = [row for row in rows if named_echo(row) and not (_echo_time(row) or suffix_of(row))]
    untimed = untimed if any(named_echo(row) > 1 for row in untimed) else []
    entities = {_id(row): {"acq": f"echo{named_echo(row)}"} for row in untimed}
    for echoes in series.values():
        times = sorted({_echo_time(row) for row in echoes})
        stated = {_echo_number(row) for row in echoes}
        is_numbered = min(stated) > 0 and len(stated) == len(times)
        is_dual = len(times) == 2 and {row.label for row in echoes} == {*_DUAL_ECHO}
        for row in echoes:
            number = _echo_number(row) if is_numbered else times.index(_echo_time(row)) + 1
            if is_dual:
                entities[_id(row)] = {"acq": "PDT2"}
            elif len(times) > 1 or number > 1 or (is_numbered and protocol(row) in multi_echo):
                entities[_id(row)] = {"echo": str(number)}
    return entities


def _serving(followers: list[Result], leaders: list[Result], *, leader_first: bool) -> Pairs:
    """Pair ASL runs and M0 scans. A visit's only one serves all, whatever its name and size."""
    if len(leaders) == 1 and not parse_name(leaders[0].path)[0]:
        return ranked([(row, leaders[0]) for row in followers], leader_first=leader_first)
    return pair(followers, leaders, leader_first=leader_first)


def _mentions_of_m0(row: Result) -> int:
    return sum(word in ("m0", "m0scan") for word in words_of(row.description, file_name(row)))


def _echo_time(row: Result) -> float:
    return number_of(row, "EchoTime")


def _echo_number(row: Result) -> int:
    return int(number_of(row, "EchoNumber"))


def _id(row: Result) -> str:
    return row.id or ""


def _left_out(reason: str) -> Refusal:
    return Refusal(Action.LEFT_OUT, reason)
