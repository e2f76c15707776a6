"""Parse a DICOM file, however it is laid out and packed."""

import mmap
import os
import re
import struct
from io import FileIO
from typing import NamedTuple

from isal import isal_zlib

from scansift.io import limits
from scansift.io.compression import is_gzip
from scansift.io.dicom.elements import PUBLIC, UNDEFINED, VRS, Buffer, Elements, Walker
from scansift.io.dicom.repeats import read_header
from scansift.io.dicom.tags import Tag

IMPLICIT_LITTLE = "1.2.840.10008.1.2"
EXPLICIT_LITTLE = "1.2.840.10008.1.2.1"
EXPLICIT_BIG = "1.2.840.10008.1.2.2"
DEFLATED = "1.2.840.10008.1.2.1.99"

_PREAMBLE_BYTES = 132
_READ_WHOLE_BYTES = 2**20
_GZIP_WINDOW = 16 + isal_zlib.MAX_WBITS
# With no preamble, a file opens with a short, early element of group 2 or 8.
_BARE_START = re.compile(
    rb"[\x02\x08]\0[\0-\x16]\0(UL|CS|UI|OB|DA|[\x02-\x7e]\0\0\0)|\0\x08\0[\0-\x16](UL|CS|UI|DA)"
)


class DataSet(NamedTuple):
    """A parsed file. If `pixel_tag` is set, its pixels lie from `start` to `end` of `buffer`.

    The buffer is `in_place` unless it had to be inflated.
    """

    elements: Elements
    syntax: str
    buffer: Buffer
    pixel_tag: int | None
    start: int
    length: int
    end: int
    in_place: bool


def has_preamble(head: Buffer) -> bool:
    """Tell a file that says outright that it is DICOM."""
    return head[128:_PREAMBLE_BYTES] == b"DICM"


def is_dicom(head: bytes) -> bool:
    """Tell DICOM by its first bytes, with or without a preamble."""
    return has_preamble(head) or bool(_BARE_START.match(head))


def content_of(location: str) -> Buffer:
    """Read a small file. Map a large one, so that only the pages that are looked at are read."""
    with open(location, "rb", buffering=0) as file:  # noqa: PTH123 (pathlib is slower)
        return content_of_open(file)


def content_of_open(file: FileIO) -> Buffer:
    """Read or map a file that is open, as `content_of` does."""
    if file.seek(0, os.SEEK_END) > _READ_WHOLE_BYTES:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    file.seek(0)
    return file.readall()


def parse(buffer: Buffer) -> DataSet:
    """Read all that precedes the pixels.

    Raises:
        EOFError: The buffer ends inside the header, or inside compressed pixels.
        ScanError: The header is malformed.
    """
    try:
        return _parse(buffer)
    except struct.error:
        raise EOFError from None


def _parse(content: Buffer) -> DataSet:
    buffer = content
    if not has_preamble(buffer) and is_gzip(buffer[:4]):
        buffer = _inflate(buffer, _GZIP_WINDOW)
    at = _PREAMBLE_BYTES if has_preamble(buffer) else 0
    elements = Elements("<")
    walker = Walker(buffer, "<")
    while buffer[at : at + 2] == b"\x02\0":
        at = walker.elements(at, at + 1, elements, True, PUBLIC["<"])
    syntax = elements.code(Tag.TRANSFER_SYNTAX)
    if syntax == DEFLATED:
        buffer, at = _inflate(buffer[at:], -isal_zlib.MAX_WBITS), 0
    # Files misstate their syntax, so the first element decides how the rest are laid out.
    first_vr = buffer[at + 4 : at + 6]
    explicit = first_vr in VRS
    if explicit and buffer[at : at + 2] == b"\0\x08":
        syntax = EXPLICIT_BIG
    syntax = syntax or (EXPLICIT_LITTLE if explicit else IMPLICIT_LITTLE)
    elements.order = ">" if syntax == EXPLICIT_BIG else "<"
    walker, keys = Walker(buffer, elements.order), PUBLIC[elements.order]
    at = read_header(walker, at, elements, explicit)
    tag, length = walker.pixels
    # Stepping over compressed pixels proves that no fragment is cut off.
    end = walker.items(at, length, None, explicit, keys) if length == UNDEFINED else at + length
    return DataSet(elements, syntax, buffer, tag, at, length, end, buffer is content)


def _inflate(deflated: Buffer, window: int) -> bytes:
    data = isal_zlib.decompressobj(window).decompress(deflated, limits.UNPACKED_DICOM_BYTES + 1)
    limits.check_unpacked(len(data), dicom=True)
    return data
