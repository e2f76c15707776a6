"""Give each scan of a visit its place in BIDS. A companion's depends on the scan it belongs to."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from scansift.classes import CLASSES
from scansift.export.bids import schema
from scansift.export.bids.entities import alphanumeric, parse_name
from scansift.export.bids.pairing import (
    file_name,
    header_of,
    number_of,
    pair,
    series_number,
    words_of,
)
from scansift.export.outcome import Action, Refusal
from scansift.records import Result

_DUAL_ECHO = ("PD", "T2w")
_PHASE_WORDS = {"p", "ph", "pha", "phase", "phase1", "phase2", "phasediff"}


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
    return _Casting(rows, declared_m0).roles


def _place(label: str) -> Role | Refusal:
    """A taught class lies outside BIDS, unless it is PET."""
    if label in CLASSES:
        place = CLASSES[label].bids
        return (
            Role(*place) if place else _left_out(f"BIDS has no place for {CLASSES[label].called}.")
        )
    if "pet" in words_of(label):
        return Role("pet", "pet")
    return Role("other", alphanumeric(label) or "scan")


class _Casting:
    def __init__(self, rows: Sequence[Result], declared_m0: Collection[str | None]) -> None:
        self._rows = rows
        self._echoes = _echoes(rows)
        self.roles = {_id(row): _place(row.label or "") for row in rows}
        for row in rows:
            self._amend(row, entities=self._echoes.get(_id(row), {}))
        self._inversions()
        self._m0_scans(declared_m0)
        self._references()
        self._field_maps(self._phases())

    def _labelled(self, *labels: str) -> list[Result]:
        return [row for row in self._rows if row.label in labels]

    def _amend(self, row: Result, **changes: Any) -> None:
        if isinstance(role := self.roles[_id(row)], Role):
            entities = {**role.entities, **changes.pop("entities", {})}
            self.roles[_id(row)] = replace(role, entities=entities, **changes)

    def _follow(self, row: Result, leader: Result, suffix: str | None = None, **own: str) -> None:
        if isinstance(role := self.roles[_id(leader)], Role):
            needs = (_id(leader),)
            role = Role(role.folder, suffix or role.suffix, own, leader=_id(leader), needs=needs)
        self.roles[_id(row)] = role

    def _echo(self, row: Result) -> str | None:
        return parse_name(row.path)[0].get("echo") or self._echoes.get(_id(row), {}).get("echo")

    def _inversions(self) -> None:
        rows = self._labelled("MP2RAGE")
        times = sorted({number_of(row, "InversionTime") or 0 for row in rows})
        for row in rows:
            named = re.search(r"inv ?(\d)", " ".join(words_of(row.description, file_name(row))))
            if named:
                self._amend(row, entities={"inv": named[1]})
            elif len(times) == 2 and times[0]:
                number = times.index(number_of(row, "InversionTime") or 0) + 1
                self._amend(row, entities={"inv": str(number)})
            else:
                reason = "Neither its name nor a second image tells which inversion it is."
                self.roles[_id(row)] = Refusal(Action.HELD, reason)

    def _m0_scans(self, declared: Collection[str | None]) -> None:
        def is_m0(row: Result) -> bool:
            if _id(row) in declared or (_suffix(row) == "m0scan" and not row.reviewed):
                return True
            named = {"m0", "m0scan"} & {*words_of(row.description, file_name(row))}
            # A series that is named for its M0 may hold the label and control images as well.
            return bool(named) and row.label in ("ASL", "PD") and (row.volumes or 1) < most

        most = max((row.volumes or 1 for row in self._labelled("ASL")), default=1)
        most = max(most, 2) if self._labelled("ASL") else 0
        references = list(filter(is_m0, self._rows))
        series = [row for row in self._labelled("ASL") if not is_m0(row)]
        m0_first = all(row in references for row in _in_order(references + series)[:1])
        their_m0 = _serving(series, references, leader_first=m0_first)
        for row in series:
            self._amend(row, m0=_id(found) if (found := their_m0.get(_id(row))) else None)
        leaders = _serving(references, series, leader_first=not m0_first)
        for row in references:
            if leader := leaders.get(_id(row)):
                self._follow(row, leader, "m0scan")
            else:
                self.roles[_id(row)] = _left_out("It is an M0 scan, and its ASL scan is not here.")

    def _references(self) -> None:
        rows = self._labelled("SBRef")
        runs = pair(rows, self._labelled("BOLD", "DWI"), key=self._echo, leader_first=False)
        # A run that was broken off leaves its reference behind, so the last one is the run's own.
        own = {_id(runs[_id(row)]): row for row in _in_order(rows) if _id(row) in runs}
        for row in rows:
            if (run := runs.get(_id(row))) and own[_id(run)] is row:
                self._follow(row, run, "sbref")
            else:
                self.roles[_id(row)] = _left_out("The run that it is the reference of is not here.")

    def _phases(self) -> list[Result]:
        """Put each phase image beside its magnitude, and return those that have none."""

        def key(row: Result) -> tuple[object, ...]:
            return row.volumes, self._echo(row), number_of(row, "InversionTime")

        def takes_phase(row: Result) -> bool:
            role = self.roles[_id(row)]
            return (
                isinstance(role, Role)
                and (row.label != "fieldmap" or _is_epi(row))
                and "part" in schema.entities_allowed(role.folder, role.suffix)
            )

        if not (rows := self._labelled("phase")):
            return []
        magnitudes = pair(rows, filter(takes_phase, self._rows), key=key, leader_first=True)
        for row in rows:
            if magnitude := magnitudes.get(_id(row)):
                self._follow(row, magnitude, part="phase")
                self._amend(magnitude, entities={"part": "mag"})
        return [row for row in rows if _id(row) not in magnitudes]

    def _field_maps(self, phases: list[Result]) -> None:
        """Sort gradient-echo maps into their sets. The others stay `epi`."""
        rows = [row for row in self._labelled("fieldmap") if not _is_epi(row)]
        maps = phases + [row for row in rows if _is_phase(row) or _is_hertz(row)]
        magnitudes = [row for row in rows if not (_is_phase(row) or _is_hertz(row))]
        later = {
            _id(row): row
            for row in magnitudes
            if self._echo(row) not in (None, "1") or _suffix(row) == "magnitude2"
        }
        firsts = [row for row in magnitudes if _id(row) not in later]
        leaders = pair([*maps, *later.values()], firsts, leader_first=True)
        followers: defaultdict[str, list[Result]] = defaultdict(list)
        for row in sorted([*maps, *later.values()], key=lambda row: (_echo_time(row), row.path)):
            self.roles[_id(row)] = _left_out("No magnitude image that it belongs to is here.")
            if leader := leaders.get(_id(row)):
                followers[_id(leader)].append(row)
        for first in firsts:
            own = followers[_id(first)]
            seconds = [row for row in own if _id(row) in later]
            if fields := [row for row in own if _id(row) not in later]:
                self._field_map(first, seconds[0] if seconds else None, fields)
            elif seconds or _is_gradient_echo(first):
                for row in (first, *seconds):
                    self.roles[_id(row)] = _left_out("Its field map's phase image is not here.")

    def _field_map(self, first: Result, second: Result | None, maps: list[Result]) -> None:
        if direct := [row for row in maps if _is_hertz(row)]:
            self.roles[_id(first)] = Role("fmap", "magnitude", needs=(_id(direct[0]),))
            self._follow(direct[0], first, "fieldmap")
            return
        self.roles[_id(first)] = Role("fmap", "magnitude1", needs=tuple(map(_id, maps[:2])))
        if second:
            self._follow(second, first, "magnitude2")
        if len(maps) > 1:
            self._follow(maps[0], first, "phase1")
            self._follow(maps[1], first, "phase2")
            return
        self._follow(maps[0], first, "phasediff")
        # Within the magnitudes' own series, one phase image may be half of a pair.
        if second and series_number(maps[0]) != series_number(first):
            times = {"EchoTime1": _echo_time(first), "EchoTime2": _echo_time(second)}
            self._amend(maps[0], fields={name: time for name, time in times.items() if time})


def _echoes(rows: Sequence[Result]) -> dict[str, dict[str, str]]:
    """Give the echoes of a series the scanner's numbers, or else count them by their times."""
    series: defaultdict[object, list[Result]] = defaultdict(list)
    for row in rows:
        if _echo_time(row) and (series_number(row) is not None or _echo_number(row)):
            alike = (row.description, number_of(row, "RepetitionTime"), *sorted(row.shape or ()))
            series[alike, series_number(row), _is_phase(row)].append(row)
    # Some scanners give each echo a series of its own.
    multi_echo = {row.description for row in rows if row.description and _echo_number(row) > 1}
    entities = {}
    for echoes in series.values():
        times = sorted({_echo_time(row) for row in echoes})
        stated = {_echo_number(row) for row in echoes}
        is_numbered = min(stated) > 0 and len(stated) == len(times)
        is_dual = len(times) == 2 and {row.label for row in echoes} == {*_DUAL_ECHO}
        for row in echoes:
            number = _echo_number(row) if is_numbered else times.index(_echo_time(row)) + 1
            if is_dual:
                entities[_id(row)] = {"acq": "PDT2"}
            elif len(times) > 1 or number > 1 or (is_numbered and row.description in multi_echo):
                entities[_id(row)] = {"echo": str(number)}
    return entities


def _serving(
    followers: list[Result], leaders: list[Result], *, leader_first: bool
) -> dict[str, Result]:
    """A visit's only M0 scan serves all its runs, whatever its name and size."""
    if len(leaders) == 1 and not parse_name(leaders[0].path)[0]:
        return {_id(row): leaders[0] for row in followers}
    return pair(followers, leaders, leader_first=leader_first)


def _kinds(row: Result) -> set[str]:
    header = header_of(row)
    stated = (*header.get("ImageType", ())[2:], header.get("ComplexImageComponent"))
    # IN_PHASE and the like are magnitudes, so each value counts whole.
    return {str(each).lower().replace(" ", "").replace("_", "") for each in stated}


def _is_phase(row: Result) -> bool:
    named = file_name(row).lower().rpartition("_")[2]
    return row.label == "phase" or bool(_PHASE_WORDS & {named, *_kinds(row)})


def _is_hertz(row: Result) -> bool:
    named = file_name(row).lower().rpartition("_")[2]
    has_units = str(header_of(row).get("Units")).lower() in ("hz", "rad/s", "t")
    stated = {"fieldmap", "fieldmaphz", "b0map"} & _kinds(row)
    return has_units or named == "fieldmaphz" or _suffix(row) == "fieldmap" or bool(stated)


def _is_epi(row: Result) -> bool:
    return "EP" in str(header_of(row).get("ScanningSequence")) or _suffix(row) == "epi"


def _is_gradient_echo(row: Result) -> bool:
    named = (_suffix(row) or "").startswith("magnitude")
    return named or "GR" in str(header_of(row).get("ScanningSequence"))


def _suffix(row: Result) -> str | None:
    return parse_name(row.path)[1]


def _echo_time(row: Result) -> float:
    return number_of(row, "EchoTime") or 0


def _echo_number(row: Result) -> int:
    return int(number_of(row, "EchoNumber") or 0)


def _in_order(rows: list[Result]) -> list[Result]:
    return sorted(rows, key=lambda row: series_number(row) or 0)


def _id(row: Result) -> str:
    return row.id or ""


def _left_out(reason: str) -> Refusal:
    return Refusal(Action.LEFT_OUT, reason)
