"""Gather identified files into scans, so that every file is accounted for."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from scansift.io.acquisition import Facts
from scansift.io.dicom.groups import Image, image_of, walk_order
from scansift.io.dicom.series import sort_into_stacks
from scansift.io.find.records import (
    DicomImage,
    File,
    Identity,
    Ignored,
    ImageFile,
    Sidecar,
    Skipped,
    Unreadable,
    VoxelFile,
)
from scansift.io.grouping import grouped
from scansift.io.names import DESCRIBING, other_halves, split_suffix, with_stack_number
from scansift.io.sidecars import inheritable
from scansift.io.subjects import bids_labels, pseudonym
from scansift.patient import Patient, hash_fields
from scansift.records import Result, Scan, Siblings, Status

_COPIES = "copies of DICOM instances"
_NO_VOXELS = "The {} file that holds this header's voxels is missing or unreadable."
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

Sidecars = dict[tuple[str, str], Sidecar]
"""Sidecars by what `split_suffix` makes of their origins."""
_SidecarAt = Callable[[tuple[str, str]], Sidecar | None]


@dataclass(frozen=True, slots=True)
class Inventory:
    """What a walk found.

    Attributes:
        entries: Scans, and finished `skipped` and `error` rows, in the order of their first files.
        ignored: How many files get no row, by a plural noun such as `sidecars`.
    """

    entries: list[Scan | Result]
    ignored: Counter[str]

    @property
    def scans(self) -> list[Scan]:
        """The entries that have pixels to read."""
        return [entry for entry in self.entries if isinstance(entry, Scan)]


def group(
    identified: Iterable[tuple[File, Identity]], root_sidecars: Sidecars | None = None
) -> Inventory:
    """Form scans from files and their identities, given in the order of `walk`.

    Args:
        root_sidecars: Those at the roots of BIDS data sets, if they are not among the files.
    """
    files = list(identified)
    ignored: Counter[str] = Counter()
    images: list[Image] = []
    sidecars: Sidecars = {}
    halves: dict[tuple[str, str], File] = {}
    for place, (file, identity) in enumerate(files):
        match identity:
            case DicomImage(parts):
                images += [image_of(place, part) for part in parts]
            case Sidecar():
                sidecars[split_suffix(file.origin)] = identity
                ignored["sidecars"] += 1
            case Ignored(counted_as):
                ignored[counted_as] += 1
            case ImageFile(format) | VoxelFile(format) if format != "nifti":
                halves[split_suffix(file.origin)] = file

    def sidecar_at(key: tuple[str, str]) -> Sidecar | None:
        return sidecars.get(key) or (root_sidecars.get(key) if root_sidecars else None)

    stacks = list(_stacks(files, images)) if images else []
    used = {place for places, _ in stacks for place in places}
    if copies := {image.file for image in images} - used:
        ignored[_COPIES] = len(copies)
    placed: list[tuple[int, Scan | Result]] = [(places[0], scan) for places, scan in stacks]
    for place, (file, identity) in enumerate(files):
        if entry := _entry(file, identity, halves, sidecar_at):
            placed.append((place, entry))
    return Inventory([entry for _, entry in sorted(placed, key=lambda each: each[0])], ignored)


def partition_keys(file: File, identity: Identity) -> list[str]:
    """Give keys, of which any two files that bear on one scan share one.

    A sidecar at the root of a BIDS data set may bear on any scan, and has none.
    """
    if isinstance(identity, DicomImage):
        return [_name_pattern(file), *identity.parts[0].info.links.shared]
    if isinstance(identity, Unreadable):
        return [_name_pattern(file)]
    stem = split_suffix(file.origin)[0]
    name = os.path.basename(stem)  # noqa: PTH119
    if name.startswith("sub-"):  # A subject's scans may inherit from the subject's sidecars.
        return [name.partition("_")[0]]
    return [] if isinstance(identity, Sidecar) and identity.at_root else [stem]


def _stacks(
    files: Sequence[tuple[File, Identity]], images: list[Image]
) -> Iterator[tuple[list[int], Scan]]:
    """Yield each DICOM stack's places among the files, and its scan."""
    begun: Counter[int] = Counter()
    unreadable = [(_name_pattern(f), it.facts) for f, it in files if isinstance(it, Unreadable)]
    for stack in sorted(sort_into_stacks(images), key=lambda it: walk_order(it.images[0])):
        by_file = grouped(stack.images, lambda image: image.file)
        places = [each[0].file for each in by_file]
        own = [files[place][0] for place in places]
        layouts = tuple("\n".join(image.layout for image in each) for each in by_file)
        losses = list(dict.fromkeys(file.incomplete for file in own if file.incomplete))
        suspects = {name for name, facts in unreadable if not _is_other_series(facts, stack.facts)}
        if suspects and not losses and not suspects.isdisjoint(map(_name_pattern, own)):
            losses = [_UNREADABLE_NEIGHBOUR]
        scan = _scan(own, "dicom", stack.facts, layouts, stack.siblings, (*losses, *stack.doubts))
        begun[places[0]] += 1
        yield places, replace(scan, path=with_stack_number(scan.path, begun[places[0]]))


def _is_other_series(damaged: Facts | None, stack: Facts) -> bool:
    """Go by the patient and the series' number, which outlast an anonymiser's new UIDs."""
    if damaged is None:
        return False
    one, other = (
        (e.patient and e.patient.id, e.header.get("SeriesNumber")) for e in (damaged, stack)
    )
    return any(own and theirs and own != theirs for own, theirs in zip(one, other, strict=True))


def _entry(
    file: File,
    identity: Identity,
    halves: Mapping[tuple[str, str], File],
    sidecar_at: _SidecarAt,
) -> Scan | Result | None:
    """Give the scan or the row that a file has to itself, if it has one."""
    if isinstance(identity, Skipped | Unreadable):
        status = Status.SKIPPED if isinstance(identity, Skipped) else Status.ERROR
        return _row(file, status, identity.reason)
    if not isinstance(identity, ImageFile | VoxelFile):
        return None
    stem, suffix = split_suffix(file.origin)
    other_half = next(filter(None, (halves.get((stem, it)) for it in other_halves(suffix))), None)
    if other_half is None and (pair := _ALWAYS_PAIRED.get(identity.format)):
        if isinstance(identity, VoxelFile):
            return _row(file, Status.ERROR, _NO_HEADER.format(pair[0]))
        return _row(file, Status.ERROR, _NO_VOXELS.format(pair[1]))
    if isinstance(identity, VoxelFile):
        return None if other_half else _row(file, Status.SKIPPED, _RAW)
    if identity.format == "picture" and not file.named:
        return _row(file, Status.SKIPPED, _UNNAMED_PICTURE)
    files = [file, other_half] if other_half else [file]
    return _scan(files, identity.format, _sidecar_facts(stem, sidecar_at))


def _sidecar_facts(stem: str, sidecar_at: _SidecarAt) -> Facts:
    """Join what an image's own sidecars say with what those that it inherits do."""
    found = [sidecar_at((stem, ending)) for ending in DESCRIBING]
    if os.path.basename(stem).startswith("sub-"):  # noqa: PTH119
        for folder, name, ending in inheritable(stem, DESCRIBING):
            sidecar = sidecar_at((folder + name, ending))
            if sidecar and (sidecar.at_root or name.startswith("sub-")):
                found.append(sidecar)
    header: dict[str, Any] = {}
    patient = None
    for sidecar in filter(None, reversed(found)):
        header |= sidecar.facts.header
        patient = sidecar.facts.patient or patient
    return Facts(header, patient)


def _name_pattern(file: File) -> str:
    """Give the same text for the files of one folder whose names differ only in their numbers."""
    folder, _, name = file.origin.rpartition(os.sep)
    return folder + os.sep + _NUMBER.sub("#", name)


def _row(file: File, status: Status, reason: str) -> Result:
    return Result(path=file.path, status=status, reason=reason)


def _scan(
    files: Sequence[File],
    format: str,
    facts: Facts,
    layouts: tuple[str, ...] = (),
    siblings: Siblings = "",
    doubts: tuple[str, ...] = (),
) -> Scan:
    header, patient = facts.header, facts.patient or Patient()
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
        patient=facts.patient,
        signature=hash_fields(os.fsencode(state)),
        origins=tuple(file.origin for file in files),
        file_signatures=tuple(file.signature for file in files),
        layouts=layouts,
        siblings=siblings,
        doubts=doubts,
    )
