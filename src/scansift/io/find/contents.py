"""Say what one file is, from its first bytes and its name.

The answer is one short ASCII string, `kind<TAB>detail`. It crosses processes and enters the cache
as it is, and 200,000 of them fit in memory. Only `io` looks inside.
"""

import json
import os
from contextlib import suppress
from enum import StrEnum
from pathlib import Path

from scansift.errors import ScanError
from scansift.io import names
from scansift.io.compression import is_gzip, open_gzip
from scansift.io.dicom.elements import Buffer
from scansift.io.dicom.files import content_of_open, has_preamble, is_dicom, parse
from scansift.io.dicom.index import Part, non_image, parts
from scansift.io.dicom.tags import Tag
from scansift.io.faults import reading, refuse_placeholder
from scansift.io.find.archives import is_archive
from scansift.io.find.discover import File
from scansift.io.formats.nifti_header import has_magic, is_cifti
from scansift.io.sidecars import is_bids_root, sidecar_facts

_HEAD_BYTES = 512
_EMPTY = "The file is empty."


class Kind(StrEnum):
    """What a file is, and what detail follows."""

    DICOM = "dicom"  # A line for each stack that it adds to.
    IMAGE = "image"  # Its format.
    PAYLOAD = "payload"  # The format of the header whose voxels it may hold.
    SIDECAR = "sidecar"  # Its facts, and whether it lies at the root of a BIDS data set.
    IGNORED = "ignored"  # What it is counted as.
    SKIPPED = "skipped"  # The reason.
    ERROR = "error"  # The reason.


def identify(file: File) -> str:
    """Read no more of a file than its header. A bad file gives an identity too: it never raises."""
    try:
        with reading():
            kind, detail = _identify(file)
    except ScanError as error:
        return unreadable(str(error))
    return f"{kind}\t{detail if kind is Kind.DICOM else json.dumps(detail)}"


def unreadable(reason: str) -> str:
    """Give the identity of a file that is to be an `error` row."""
    return f"{Kind.ERROR}\t{json.dumps(reason)}"


def is_unreadable(identity: str) -> bool:
    """Tell an identity that should not be cached, because its cause may pass."""
    return identity.startswith(Kind.ERROR)


def dicom_parts(identity: str) -> list[Part]:
    """Return what a DICOM image adds to stacks. Any other file adds nothing."""
    kind, _, detail = identity.partition("\t")
    return [Part._make(line.split("\t")) for line in detail.split("\n")] if kind == "dicom" else []


def _identify(file: File) -> tuple[Kind, object]:
    name = file.origin.rpartition(os.sep)[2]
    if names.is_system_file(name):
        return Kind.IGNORED, "system files"
    if file.problem:
        if (counted := names.counted_as(name)) is None:
            raise ScanError(file.problem)
        return Kind.IGNORED, counted
    suffix = names.split_suffix(name)[1]
    known = suffix in names.IMAGES or suffix in names.PAYLOADS
    with open(file.location, "rb", buffering=0) as stream:  # noqa: PTH123 (pathlib is slower)
        head = stream.read(_HEAD_BYTES)
        if is_gzip(head) and not known and not names.counted_as(name) and not is_archive(name):
            head = _inflated_head(file.location)
        if is_dicom(head):
            content = content_of_open(stream)
            # Voxels may begin like an element by chance, but some DICOM files are named `.img`.
            if has_preamble(head) or not known or _parses(content):
                return _dicom(content, file.origin)
    if suffix in names.DESCRIBING:
        path = Path(file.location)
        at_root = {"root": True} if is_bids_root(path.parent) else {}
        return Kind.SIDECAR, sidecar_facts(path, suffix) | at_root
    if counted := names.counted_as(name):
        return Kind.IGNORED, counted
    if is_archive(name):  # Any other has been replaced by its members.
        return Kind.SKIPPED, "The archive holds no files."
    if not head and name[-1].isdigit():  # Named as scanners name their images.
        raise ScanError(_EMPTY)
    return _by_name(head, suffix)


def _inflated_head(location: str) -> bytes:
    with open_gzip(Path(location)) as stream:
        return stream.raw.read(_HEAD_BYTES) or b""


def _parses(content: Buffer) -> bool:
    with suppress(ScanError, EOFError):
        return bool(parse(content).elements.integer(Tag.ROWS))
    return False


def _dicom(content: Buffer, origin: str) -> tuple[Kind, str]:
    data_set = parse(content)
    if reason := non_image(data_set):
        return Kind.SKIPPED, reason
    return Kind.DICOM, "\n".join(map("\t".join, parts(data_set, origin)))


def _by_name(head: bytes, suffix: str) -> tuple[Kind, str]:
    refuse_placeholder(head)
    if not head and (suffix in names.IMAGES or suffix in names.DICOMS):
        raise ScanError(_EMPTY)
    if suffix in names.DICOMS:
        raise ScanError("The file is named as DICOM but does not begin with a DICOM header.")
    if suffix == ".par" and not head.startswith(b"#"):  # FSL's motion parameters.
        return Kind.IGNORED, "sidecars"
    if is_cifti(head):
        return Kind.SKIPPED, "This is a CIFTI file of surface data, not a scan."
    if has_magic(head):
        return Kind.IMAGE, "nifti"
    if suffix in names.IMAGES:
        return Kind.IMAGE, names.IMAGES[suffix]
    if suffix in names.PAYLOADS:
        return Kind.PAYLOAD, names.IMAGES[names.PAYLOADS[suffix][0]]
    return Kind.SKIPPED, "This is not a scan in any format that is read."
