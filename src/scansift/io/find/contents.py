"""Say what one file is, from its first bytes and its name."""

import os
from contextlib import suppress
from io import BytesIO
from pathlib import Path

from scansift.errors import ScanError
from scansift.io import names
from scansift.io.acquisition import Facts, facts
from scansift.io.compression import is_gzip, open_gzip
from scansift.io.dicom.elements import Buffer
from scansift.io.dicom.files import content_of_open, has_preamble, is_dicom, parse
from scansift.io.dicom.index import non_image, parts
from scansift.io.dicom.tags import Tag
from scansift.io.faults import reading, refuse_placeholder
from scansift.io.find.archives import is_archive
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
from scansift.io.formats.nifti_header import has_magic, is_cifti
from scansift.io.sidecars import is_bids_root, sidecar_facts

_HEAD_BYTES, _SERIES_BYTES = 512, 2**16
_EMPTY = "The file is empty."


def identify(file: File) -> Identity:
    """Say what a file is, reading no more than its header. A bad file is `Unreadable`."""
    try:
        with reading():
            return _identify(file)
    except ScanError as error:
        return Unreadable(str(error), _series_of_damaged(file))


def _series_of_damaged(file: File) -> Facts | None:
    with suppress(ScanError), reading(), Path(file.location).open("rb") as stream:
        if not has_preamble(start := stream.read(_SERIES_BYTES)):
            return None
        import scansift.io.dicom.codecs  # noqa: F401

        # isort: split
        from pydicom.filereader import read_partial

        header = read_partial(BytesIO(start), stop_when=lambda tag, *_: tag > Tag.ROWS)
        if "Rows" in header:  # It comes after the others, so those are whole.
            number = (
                {"SeriesNumber": int(header.SeriesNumber)} if header.get("SeriesNumber") else {}
            )
            return facts({"PatientID": str(header.get("PatientID") or ""), **number})
    return None


def unreadable(reason: str) -> Identity:
    """Give the identity of a file that is to be an `error` row."""
    return Unreadable(reason)


def _identify(file: File) -> Identity:
    name = file.origin.rpartition(os.sep)[2]
    if names.is_system_file(name):
        return Ignored("system files")
    if file.problem:
        counted = names.counted_as(name)
        return Ignored(counted) if counted else Unreadable(file.problem)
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
        return Sidecar(sidecar_facts(path, suffix), is_bids_root(path.parent))
    if counted := names.counted_as(name):
        return Ignored(counted)
    if is_archive(name):  # Any other has been replaced by its members.
        return Skipped("The archive holds no files.")
    if not head and name[-1].isdigit():  # Named as scanners name their images.
        return Unreadable(_EMPTY)
    return _by_name(head, suffix)


def _inflated_head(location: str) -> bytes:
    with open_gzip(Path(location)) as stream:
        return stream.raw.read(_HEAD_BYTES) or b""


def _parses(content: Buffer) -> bool:
    with suppress(ScanError, EOFError):
        return bool(parse(content).elements.integer(Tag.ROWS))
    return False


def _dicom(content: Buffer, origin: str) -> Identity:
    data_set = parse(content)
    reason = non_image(data_set)
    return Skipped(reason) if reason else DicomImage(parts(data_set, origin))


def _by_name(head: bytes, suffix: str) -> Identity:
    refuse_placeholder(head)
    if not head and (suffix in names.IMAGES or suffix in names.DICOMS):
        return Unreadable(_EMPTY)
    if suffix in names.DICOMS:
        return Unreadable("The file is named as DICOM but does not begin with a DICOM header.")
    if suffix == ".par" and not head.startswith(b"#"):  # FSL's motion parameters.
        return Ignored("sidecars")
    if is_cifti(head):
        return Skipped("This is a CIFTI file of surface data, not a scan.")
    if has_magic(head):
        return ImageFile("nifti")
    if suffix in names.IMAGES:
        return ImageFile(names.IMAGES[suffix])
    if suffix in names.PAYLOADS:
        return VoxelFile(names.IMAGES[names.PAYLOADS[suffix][0]])
    return Skipped("This is not a scan in any format that is read.")
