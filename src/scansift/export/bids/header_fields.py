"""What a row's header and file name tell of its part in an acquisition, in any vendor's words."""

import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from scansift.export.bids.entities import parse_name
from scansift.io.components import MAGNITUDE, components_in
from scansift.io.names import split_suffix
from scansift.judge.facts import read_facts
from scansift.records import Result

_PARTS = {
    "real": {"r", "real"},
    "imag": {"i", "imag", "imaginary"},
    "phase": {"p", "ph", "pha", "phase", "phase1", "phase2", "phasediff"},
}
_NAMED_BY_PART = ("phase", "fieldmap", "SBRef")
_GRADIENT_ECHO_MAPS = re.compile(r"magnitude\d?|phase(\d|diff)|fieldmap")
_SHORTEST_PLANAR_ECHO_MS = 15


def header_of(row: Result) -> Mapping[str, Any]:
    """Return the acquisition facts of a row's scan."""
    return row.scan.header if row.scan else {}


def number_of(row: Result, name: str) -> float:
    """Return a fact of a row's header if it is one number, or else 0."""
    value = header_of(row).get(name)
    return value if isinstance(value, int | float) else 0


def series_number(row: Result) -> float:
    """Return a scan's place in the order of acquisition, or 0."""
    return number_of(row, "SeriesNumber")


def file_name(row: Result) -> str:
    """Return the name of a scan that is one file, without its ending. A slice's says nothing."""
    is_named = row.scan is not None and row.scan.format != "dicom"
    return split_suffix(PurePath(row.path).name)[0] if is_named else ""


def suffix_of(row: Result) -> str | None:
    """Return the suffix of a scan that came with a BIDS name."""
    return parse_name(file_name(row))[1]


def words_of(*texts: str | None) -> list[str]:
    """Split names into words in lower case."""
    return re.findall(r"[^\W_]+", " ".join(filter(None, texts)).lower())


def named_echo(row: Result) -> int:
    """Return the echo's number as BIDS or dcm2niix put it in a file's name, or 0."""
    found = re.search(r"_(?:echo-(?=\d+_)|e(?=\d+(?:_[a-z]+)?$))(\d+)", file_name(row))
    return int(found[1]) if found else 0


def part_of(row: Result) -> str | None:
    """Return `phase`, `real` or `imag`. A magnitude has none."""
    name = file_name(row)
    # The name of any other scan may end in a phase of the study, or in initials.
    ending = name.lower().rpartition("_")[2] if row.label in _NAMED_BY_PART else None
    words = {*components_in(header_of(row)), parse_name(name)[0].get("part"), ending}
    stated = (part for part, own in _PARTS.items() if own & words)
    return next(stated, "phase" if row.label == "phase" else None)


def is_filtered(row: Result) -> bool:
    """Tell the magnitude and phase that Philips computes for SWI from those that it acquired."""
    return bool({"swi", "swi phase"} & components_in(header_of(row)))


def is_hertz(row: Result) -> bool:
    """Tell a map of the field itself from the images that one is computed from."""
    return (
        str(header_of(row).get("Units")).lower() in ("hz", "rad/s", "t")
        or file_name(row).lower().endswith("_fieldmaphz")
        or suffix_of(row) == "fieldmap"
        or components_in(header_of(row)) & {"field", MAGNITUDE} == {"field"}
    )


def is_epi(row: Result) -> bool | None:
    """Tell the field maps that are echo-planar from those of gradient echoes, if anything does."""
    suffix = suffix_of(row) or ""
    if suffix == "epi" or _GRADIENT_ECHO_MAPS.fullmatch(suffix):
        return suffix == "epi"
    facts = read_facts(header_of(row))
    if facts.echo == "spin":  # Philips and some others do not say that theirs are planar.
        return True
    if facts.planar is None and facts.te:
        return facts.te >= _SHORTEST_PLANAR_ECHO_MS
    return False if facts.planar is None and facts.echo else facts.planar
