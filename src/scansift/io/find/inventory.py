"""Gather identified files into scans, so that every file is accounted for."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple

from scansift.io.dicom.groups import Image, image_of, walked
from scansift.io.dicom.index import Links, Part
from scansift.io.dicom.series import sort_into_stacks
from scansift.io.find.contents import Kind, dicom_parts, is_unreadable
from scansift.io.find.discover import File
from scansift.io.names import DESCRIBING, other_halves, split_suffix, with_stack_number
from scansift.io.sidecars import BIDS_LEVELS, inherited_by
from scansift.io.subjects import bids_labels, pseudonym
from scansift.patient import Patient, hash_fields
from scansift.records import Result, Scan, Siblings, Status

_COPIES = "copies of DICOM instances"
_NO_PAYLOAD = "The {} file that holds this header's voxels is missing or unreadable."
_NO_HEADER = "The {} file that describes these voxels is missing or unreadable."
_ALWAYS_PAIRED = {
    "analyze": (".hdr", ".img"),
    "parrec": (".PAR", ".REC"),
    "afni": (".HEAD", ".BRIK"),
}
_UNREADABLE_NEIGHBOUR = (
    "A file beside its own, and named like them, is unreadable and may be missing from it."
)
_NUMBER = re.compile(r"[\da-f.-]*\d[\da-f-]*", re.IGNORECASE)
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


def group(identified: Iterable[tuple[File, str]]) -> Inventory:
    """Form scans from files and their identities, given in the order of `walk`."""
    gatherer = _Gatherer()
    for file, identity in identified:
        gatherer.add(file, identity)
    placed = sorted(chain(gatherer.stacks(), gatherer.singles()), key=lambda each: each[0])
    return Inventory([entry for _, entry in placed], gatherer.ignored)


def kin(file: File, identity: str) -> list[str]:
    """Give keys, of which any two files that bear on one scan share one.

    A key that begins with `*` marks a file that may bear on any scan.
    """
    if parts := dicom_parts(identity):
        return [_run_of(file), *Links._make(parts[0].links.split(" ")).shared]
    if is_unreadable(identity):
        return [_run_of(file)]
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
    """Entries come with the place in the walk of their first file."""

    def __init__(self) -> None:
        self.ignored: Counter[str] = Counter()
        self._files: list[File] = []
        self._images: list[Image] = []
        self._singles: dict[int, _Single] = {}
        self._sidecars: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        self._halves: dict[tuple[str, str], File] = {}

    def add(self, file: File, identity: str) -> None:
        place = len(self._files)
        self._files.append(file)
        if parts := dicom_parts(identity):
            self._images += [image_of(place, part) for part in parts]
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
            self._singles[place] = single = _Single(file, Kind(kind), json.loads(detail))
            if single.kind in (Kind.IMAGE, Kind.PAYLOAD) and single.detail != "nifti":
                self._halves[split_suffix(file.origin)] = file

    def stacks(self) -> Iterator[tuple[int, Scan]]:
        unused = {image.file for image in self._images}
        opened: Counter[int] = Counter()
        unreadable = {_run_of(it.file) for it in self._singles.values() if it.kind is Kind.ERROR}
        for stack in sorted(sort_into_stacks(self._images), key=lambda it: walked(it.images[0])):
            layouts = defaultdict(list)
            for image in stack.images:
                layouts[image.file].append(image.part.layout)
            unused -= layouts.keys()
            opened[first := stack.images[0].file] += 1
            files = [self._files[place] for place in layouts]
            lines = tuple(map("\n".join, layouts.values()))
            sources = dict.fromkeys(file.incomplete for file in files if file.incomplete)
            if unreadable and not unreadable.isdisjoint(_run_of(file) for file in files):
                sources = sources or {_UNREADABLE_NEIGHBOUR: None}
            scan = _scan(
                files, "dicom", stack.facts, lines, stack.siblings, (*sources, *stack.doubts)
            )
            yield first, replace(scan, path=with_stack_number(scan.path, opened[first]))
        if unused:
            self.ignored[_COPIES] = len(unused)

    def singles(self) -> Iterator[tuple[int, Scan | Result]]:
        for place, (file, kind, detail) in self._singles.items():
            if kind is Kind.IMAGE:
                yield place, self._image(file, detail)
            elif kind is not Kind.PAYLOAD:
                yield place, _row(file, Status(kind), detail)
            elif self._other_half(file):
                continue
            elif detail in _ALWAYS_PAIRED:
                yield place, _row(file, Status.ERROR, _NO_HEADER.format(_ALWAYS_PAIRED[detail][0]))
            else:
                yield place, _row(file, Status.SKIPPED, _RAW)

    def _image(self, file: File, format: str) -> Scan | Result:
        if format == "picture" and not file.named:
            return _row(file, Status.SKIPPED, _UNNAMED_PICTURE)
        stem, payload = split_suffix(file.origin)[0], self._other_half(file)
        if payload is None and format in _ALWAYS_PAIRED:
            return _row(file, Status.ERROR, _NO_PAYLOAD.format(_ALWAYS_PAIRED[format][1]))
        return _scan([file, payload] if payload else [file], format, self._facts(stem))

    def _other_half(self, file: File) -> File | None:
        stem, suffix = split_suffix(file.origin)
        return next(
            filter(None, (self._halves.get((stem, it)) for it in other_halves(suffix))), None
        )

    def _facts(self, stem: str) -> dict[str, Any]:
        """Join what an image's own sidecars say with what those that it inherits do."""
        folder, name = os.path.split(stem)
        found = [self._sidecars.get((folder, ending), {}).get(name, "{}") for ending in DESCRIBING]
        names = inherited_by(name) if name.startswith("sub-") else []
        for _ in range(BIDS_LEVELS if names else 0):
            for there in (self._sidecars.get((folder, ending), {}) for ending in DESCRIBING):
                found += [
                    there[each]
                    for each in names
                    if each in there
                    and (each.startswith("sub-") or "root" in json.loads(there[each]))
                ]
            folder = os.path.dirname(folder)  # noqa: PTH120
        facts: dict[str, Any] = {"header": {}, "patient": {}}
        for each in map(json.loads, reversed(found)):
            facts["header"] |= each.get("header", {})
            facts["patient"] = each.get("patient") or facts["patient"]
        return facts


def _run_of(file: File) -> str:
    """Spell alike the names in one folder that differ only in their numbers."""
    folder, name = os.path.split(file.origin)
    return folder + os.sep + _NUMBER.sub("#", name)


def _row(file: File, status: Status, reason: str) -> Result:
    return Result(path=file.path, status=status, reason=reason)


def _scan(
    files: Sequence[File],
    format: str,
    facts: dict[str, Any],
    layouts: tuple[str, ...] = (),
    siblings: Siblings = "",
    doubts: tuple[str, ...] = (),
) -> Scan:
    header, patient = facts["header"], Patient(**facts["patient"])
    subject, session = bids_labels(files[0].origin)
    if subject is None:
        subject, session = (each and pseudonym(each) for each in (patient.spelling, patient.study))
    state = "\0".join(
        [*(file.origin + file.signature for file in files), *layouts, siblings, *doubts]
    )
    return Scan(
        path=files[0].path,
        files=tuple(file.location for file in files),
        format=format,
        description=header.get("SeriesDescription") or header.get("ProtocolName") or None,
        header=header,
        subject=subject,
        session=session,
        patient=patient if facts["patient"] else None,
        signature=hash_fields(os.fsencode(state)),
        origins=tuple(file.origin for file in files),
        file_signatures=tuple(file.signature for file in files),
        layouts=layouts,
        siblings=siblings,
        doubts=doubts,
    )
