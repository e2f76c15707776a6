"""Gather identified files into scans, so that every file is accounted for."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from scansift.io.dicom.index import Part, same_plane
from scansift.io.find.contents import Kind, dicom_parts
from scansift.io.find.discover import File
from scansift.io.names import DESCRIBING, split_suffix, with_stack_number
from scansift.io.sidecars import BIDS_LEVELS, inherited_by
from scansift.io.subjects import bids_labels, pseudonym
from scansift.patient import Patient, conceal
from scansift.records import Result, Scan, Status

_COPIES = "copies of DICOM instances"
_NO_PAYLOAD = {
    "analyze": "The .img file that holds this header's voxels is missing or unreadable.",
    "parrec": "The .REC file that holds this header's voxels is missing or unreadable.",
}
_NO_HEADER = {
    "analyze": "The .hdr file that describes these voxels is missing or unreadable.",
    "parrec": "The .PAR file that describes these voxels is missing or unreadable.",
}
_UNNAMED_PICTURE = "A picture is read only when it is named itself, not found in a folder."
_RAW = "This is raw data, with no header of the same name to describe it."


@dataclass(frozen=True, slots=True)
class Inventory:
    """What a walk found.

    Attributes:
        entries: Scans, and finished `skipped` and `error` rows, in the order of their first files.
        ignored: How many files get no row, by a plural noun such as `sidecars`.
    """

    entries: list[Scan | Result] = field(default_factory=list)
    ignored: Counter[str] = field(default_factory=Counter)

    @property
    def scans(self) -> list[Scan]:
        """The entries that have pixels to read."""
        return [entry for entry in self.entries if isinstance(entry, Scan)]


class _Single(NamedTuple):
    """A file that is no part of a DICOM stack."""

    file: File
    kind: Kind
    detail: Any


@dataclass(slots=True)
class _Stack:
    """A DICOM stack while it is gathered.

    Attributes:
        earliest: Gives the header, which so does not depend on how the files are named.
        number: Counts the stacks that open with one file.
    """

    plane: str
    earliest: Part
    number: int
    files: list[File] = field(default_factory=list)
    layouts: dict[str, str] = field(default_factory=dict)
    b_values: set[str] = field(default_factory=set)


def group(identified: Iterable[tuple[File, str]]) -> Inventory:
    """Form scans from files and their identities, given in the order of `walk`."""
    gatherer = _Gatherer()
    for file, identity in identified:
        gatherer.add(file, identity)
    entries = (gatherer.entry(each) for each in gatherer.found)
    return Inventory([entry for entry in entries if entry], gatherer.ignored)


def kin(file: File, identity: str) -> list[str]:
    """Give keys, of which any two files that bear on one scan share one.

    A key that begins with `*` marks a file that may bear on any scan.
    """
    if parts := dicom_parts(identity):
        return [part.series for part in parts]
    stem = split_suffix(file.origin)[0]
    name = os.path.basename(stem)  # noqa: PTH119
    if name.startswith("sub-"):  # A subject's scans may inherit from the subject's sidecars.
        return [name.partition("_")[0]]
    kind, _, detail = identity.partition("\t")
    return [stem, "*"] if kind == Kind.SIDECAR and "root" in json.loads(detail) else [stem]


def visit_of(part: Part) -> str | None:
    """Return what the files of one study share."""
    visit: str | None = json.loads(part.facts)["patient"].get("study")
    return visit


class _Gatherer:
    def __init__(self) -> None:
        self.found: list[_Single | _Stack] = []
        self.ignored: Counter[str] = Counter()
        self._series: dict[str, list[_Stack]] = {}
        self._sidecars: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        self._by_stem: dict[tuple[str, Kind, str], File] = {}

    def add(self, file: File, identity: str) -> None:
        if parts := dicom_parts(identity):
            self._add_dicom(file, parts)
            return
        kind, _, detail = identity.partition("\t")
        if kind == Kind.SIDECAR:
            stem, ending = split_suffix(file.origin)
            folder, name = os.path.split(stem)
            self._sidecars[folder, ending][name] = detail
            self.ignored["sidecars"] += 1
        elif kind == Kind.IGNORED:
            self.ignored[json.loads(detail)] += 1
        else:
            self.found.append(single := _Single(file, Kind(kind), json.loads(detail)))
            if single.kind in (Kind.IMAGE, Kind.PAYLOAD) and single.detail != "nifti":
                self._by_stem[split_suffix(file.origin)[0], single.kind, single.detail] = file

    def _add_dicom(self, file: File, parts: list[Part]) -> None:
        opened, used = 0, False
        for part in parts:
            stacks = self._series.setdefault(part.series, [])
            for stack in reversed(stacks):
                if same_plane(stack.plane, part.plane):
                    break
            else:
                opened += 1
                stacks.append(stack := _Stack(part.plane, part, opened))
                self.found.append(stack)
            if part.instance not in stack.layouts:
                stack.layouts[part.instance] = part.layout
                stack.files.append(file)
                stack.b_values.add(part.b_values)
                if part.instance < stack.earliest.instance:
                    stack.earliest = part
                used = True
        if not used:
            self.ignored[_COPIES] += 1

    def entry(self, found: _Single | _Stack) -> Scan | Result | None:
        if isinstance(found, _Stack):
            facts = json.loads(found.earliest.facts)
            if any(b_values := sorted({int(each) for each in " ".join(found.b_values).split()})):
                facts["header"]["bvals"] = b_values
            if found.earliest.time:
                facts["header"]["AcquisitionTime"] = found.earliest.time
            scan = _scan(found.files, "dicom", facts, tuple(found.layouts.values()))
            return replace(scan, path=with_stack_number(scan.path, found.number))
        file, kind, detail = found
        if kind is Kind.IMAGE:
            return self._image(file, detail)
        if kind is not Kind.PAYLOAD:
            return _row(file, Status(kind), detail)
        if (split_suffix(file.origin)[0], Kind.IMAGE, detail) in self._by_stem:
            return None
        if detail in _NO_HEADER:
            return _row(file, Status.ERROR, _NO_HEADER[detail])
        return _row(file, Status.SKIPPED, _RAW)

    def _image(self, file: File, format: str) -> Scan | Result:
        if format == "picture" and not file.named:
            return _row(file, Status.SKIPPED, _UNNAMED_PICTURE)
        stem = split_suffix(file.origin)[0]
        payload = self._by_stem.get((stem, Kind.PAYLOAD, format))
        if payload is None and format in _NO_PAYLOAD:
            return _row(file, Status.ERROR, _NO_PAYLOAD[format])
        return _scan([file, payload] if payload else [file], format, self._facts(stem))

    def _facts(self, stem: str) -> dict[str, Any]:
        """Join what an image's own sidecars say with what those that it inherits do."""
        folder, name = os.path.split(stem)
        found = [self._sidecars.get((folder, ending), {}).get(name, "{}") for ending in DESCRIBING]
        for _ in range(BIDS_LEVELS if name.startswith("sub-") else 0):
            for there in (self._sidecars.get((folder, ending), {}) for ending in DESCRIBING):
                found += [
                    there[each]
                    for each in inherited_by(name, there)
                    if each.startswith("sub-") or "root" in json.loads(there[each])
                ]
            folder = os.path.dirname(folder)  # noqa: PTH120
        facts: dict[str, Any] = {"header": {}, "patient": {}}
        for each in map(json.loads, reversed(found)):
            facts["header"] |= each.get("header", {})
            facts["patient"] = each.get("patient") or facts["patient"]
        return facts


def _row(file: File, status: Status, reason: str) -> Result:
    return Result(path=file.path, status=status, reason=reason)


def _scan(
    files: Sequence[File], format: str, facts: dict[str, Any], layouts: tuple[str, ...] = ()
) -> Scan:
    header, patient = facts["header"], Patient(**facts["patient"])
    subject, session = bids_labels(files[0].origin)
    if subject is None:
        subject, session = (each and pseudonym(each) for each in (patient.spelling, patient.study))
    state = "\0".join([*(file.origin + file.stamp for file in files), *layouts])
    return Scan(
        path=files[0].path,
        files=tuple(file.location for file in files),
        format=format,
        description=header.get("SeriesDescription") or header.get("ProtocolName") or None,
        header=header,
        subject=subject,
        session=session,
        patient=patient if facts["patient"] else None,
        stamp=conceal(os.fsencode(state)),
        origins=tuple(file.origin for file in files),
        layouts=layouts,
    )
