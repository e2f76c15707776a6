"""Step through a DICOM file's elements as far as its pixels (PS3.5, section 7).

Indexing an archive is almost all this loop. It builds no object for an element that is not
wanted, and so runs several times as fast as pydicom. The tests hold it to pydicom's answers.
"""

import math
import mmap
import re
import struct
from dataclasses import dataclass, field
from functools import lru_cache

from isal import isal_zlib

from scansift.errors import ScanError
from scansift.io import limits
from scansift.io.compression import is_gzip
from scansift.io.dicom.tags import (
    CREATORS,
    FLOAT_PIXEL_DATA,
    KEPT,
    LISTED,
    MERGED,
    PIXEL_DATA,
    Private,
    Tag,
)

Buffer = bytes | mmap.mmap

IMPLICIT_LITTLE = "1.2.840.10008.1.2"
EXPLICIT_LITTLE = "1.2.840.10008.1.2.1"
EXPLICIT_BIG = "1.2.840.10008.1.2.2"
DEFLATED = "1.2.840.10008.1.2.1.99"
UNDEFINED = 0xFFFF_FFFF

_PREAMBLE_BYTES = 132
_ITEM, _ITEM_END, _SEQUENCE_END = 0xFFFE_E000, 0xFFFE_E00D, 0xFFFE_E0DD
_HEADS = {
    order: (struct.Struct(f"{order}HH2sH").unpack_from, struct.Struct(f"{order}HHI").unpack_from)
    for order in "<>"
}
_PIXELS = frozenset({PIXEL_DATA, *FLOAT_PIXEL_DATA})
_CREATOR = -1
_GZIP_WINDOW = 16 + isal_zlib.MAX_WBITS
_SHORT_VRS = frozenset(b"AE AS AT CS DA DS DT FD FL IS LO LT PN SH SL SS ST TM UI UL US".split())
_LONG_VRS = frozenset(b"OB OD OF OL OV OW SQ SV UC UN UR UT UV".split())
# With no preamble, a file opens with a short, early element of group 2 or 8.
_BARE_START = re.compile(
    rb"[\x02\x08]\0[\0-\x16]\0(UL|CS|UI|OB|DA|[\x02-\x7e]\0\0\0)|\0\x08\0[\0-\x16](UL|CS|UI|DA)"
)
_DAMAGED = "The DICOM header is damaged."


@dataclass(slots=True)
class Elements:
    """The raw values of a data set or an item, converted only on request.

    A value that is absent, empty or malformed is given as absent.
    """

    order: str
    values: dict[int, bytes] = field(default_factory=dict)
    lists: dict[int, list["Elements"]] = field(default_factory=dict)

    def raw(self, tag: int) -> bytes:
        """Return a text value without its padding."""
        return self.values.get(tag, b"").strip(b" \0")

    def code(self, tag: int) -> str:
        """Return a UID or a code string."""
        return self.raw(tag).decode("latin-1")

    def numbers(self, tag: int, count: int) -> list[float] | None:
        """Return exactly so many decimal strings."""
        try:
            found = [float(each) for each in self.values[tag].rstrip(b"\0").split(b"\\")]
        except (KeyError, ValueError):
            return None
        return found if len(found) == count and math.isfinite(sum(found)) else None

    def number(self, tag: int) -> float | None:
        """Return one decimal or integer string."""
        found = self.numbers(tag, 1) if tag in self.values else None
        return found[0] if found else None

    def integer(self, tag: int) -> int:
        """Return one binary unsigned integer, or zero."""
        return int.from_bytes(
            self.values.get(tag, b"")[:4], "big" if self.order == ">" else "little"
        )

    def binaries(self, tag: int, form: str, count: int) -> list[float] | None:
        """Return a binary value's first numbers, whose type is a letter of `struct`."""
        try:
            found = struct.unpack_from(f"{self.order}{count}{form}", self.values[tag])
        except (KeyError, struct.error):
            return None
        return list(found) if math.isfinite(sum(found)) else None

    def binary(self, tag: int, form: str) -> float | None:
        """Return a binary value's first number."""
        found = self.binaries(tag, form, 1) if tag in self.values else None
        return found[0] if found else None

    def under(self, frame: "Elements") -> "Elements":
        """Return these values with a frame's own laid over them."""
        return Elements(self.order, self.values | frame.values, self.lists)


@dataclass(frozen=True, slots=True)
class DataSet:
    """A parsed file. If `pixel_tag` is set, its pixels lie from `start` to `end` of `buffer`."""

    elements: Elements
    syntax: str
    buffer: Buffer
    pixel_tag: int | None
    start: int
    length: int
    end: int


def has_preamble(head: Buffer) -> bool:
    """Tell a file that says outright that it is DICOM."""
    return head[128:_PREAMBLE_BYTES] == b"DICM"


def is_dicom(head: bytes) -> bool:
    """Tell DICOM by its first bytes, with or without a preamble."""
    return has_preamble(head) or bool(_BARE_START.match(head))


def map_file(location: str) -> mmap.mmap:
    """Map a file, so that only the pages that are looked at are read."""
    with open(location, "rb", buffering=0) as file:  # noqa: PTH123 (pathlib is slower)
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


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


def _parse(buffer: Buffer) -> DataSet:
    if not has_preamble(buffer) and is_gzip(buffer[:4]):
        buffer = _inflate(buffer, _GZIP_WINDOW)
    at = _PREAMBLE_BYTES if has_preamble(buffer) else 0
    elements = Elements("<")
    walker = _Walker(buffer, "<")
    while buffer[at : at + 2] == b"\x02\0":
        at = walker.elements(at, at + 1, elements, True, _PUBLIC)
    syntax = elements.code(Tag.TRANSFER_SYNTAX)
    if syntax == DEFLATED:
        buffer, at = _inflate(buffer[at:], -isal_zlib.MAX_WBITS), 0
    # Files misstate their syntax, so the first element decides how the rest are laid out.
    first_vr = buffer[at + 4 : at + 6]
    explicit = first_vr in _SHORT_VRS or first_vr in _LONG_VRS
    if explicit and buffer[at : at + 2] == b"\0\x08":
        syntax = EXPLICIT_BIG
    syntax = syntax or (EXPLICIT_LITTLE if explicit else IMPLICIT_LITTLE)
    elements.order = ">" if syntax == EXPLICIT_BIG else "<"
    walker = _Walker(buffer, elements.order)
    at = walker.elements(at, len(buffer), elements, explicit, _PUBLIC)
    tag, length = walker.pixels
    # Stepping over compressed pixels proves that no fragment is cut off.
    end = walker.items(at, length, None, explicit, _PUBLIC) if length == UNDEFINED else at + length
    return DataSet(elements, syntax, buffer, tag, at, length, end)


def _inflate(deflated: Buffer, window: int) -> bytes:
    inflater = isal_zlib.decompressobj(window)
    data = inflater.decompress(deflated, limits.DEFLATED_DICOM_BYTES)
    if len(data) == limits.DEFLATED_DICOM_BYTES:
        raise ScanError(f"It unpacks past the limit of {limits.DEFLATED_DICOM_BYTES >> 20} MiB.")
    return data


@dataclass(frozen=True, eq=False)
class _Keys:
    """The tags that matter at some place in a file, each with the key that it is kept under."""

    by_tag: dict[int, int]


_PUBLIC = _Keys(
    {tag: tag for tag in KEPT | MERGED | LISTED | _PIXELS | {_ITEM_END} if tag <= UNDEFINED}
    | {group << 16 | block: _CREATOR for group, _ in CREATORS for block in range(0x10, 0x100)}
)


@lru_cache(maxsize=256)
def _with_block(keys: _Keys, tag: int, creator: bytes) -> _Keys:
    """Give the private block that `tag` reserves the meanings of its creator, or none."""
    group, block = tag >> 16, tag & 0xFF
    start = group << 16 | block << 8
    by_tag = {each: key for each, key in keys.by_tag.items() if each & ~0xFF != start}
    if (known := (group, creator.strip(b" \0").upper())) in CREATORS:
        number = CREATORS.index(known) + 1
        by_tag |= {start | key & 0xFF: int(key) for key in Private if key >> 32 == number}
    return keys if by_tag == keys.by_tag else _Keys(by_tag)


class _Walker:
    """Each method starts at an offset, and returns the offset that follows what it read."""

    def __init__(self, buffer: Buffer, order: str) -> None:
        self.buffer = buffer
        self.order = order
        self.pixels: tuple[int | None, int] = (None, 0)
        self._explicit, self._implicit = _HEADS[order]

    def elements(
        self, at: int, end: int, into: Elements, explicit: bool, keys: _Keys, depth: int = 0
    ) -> int:
        """Read elements up to `end`, the end of an item, or the start of the file's pixels."""
        buffer, explicit_head, implicit_head = self.buffer, self._explicit, self._implicit
        values, key_of, vr = into.values, keys.by_tag.get, b""
        while at < end:
            if explicit:
                group, element, vr, length = explicit_head(buffer, at)
            if vr in _SHORT_VRS:
                at += 8
            elif vr in _LONG_VRS:
                length = implicit_head(buffer, at + 4)[2]
                at += 12
            else:
                group, element, length = implicit_head(buffer, at)
                at += 8
                if not (group or element or length):
                    raise ScanError(_DAMAGED)  # Zeros, which would be crawled over for minutes.
            key = key_of(group << 16 | element)
            if key is None and length != UNDEFINED:
                at += length
            elif key in KEPT and length != UNDEFINED:
                values[key] = buffer[at : at + min(length, limits.DICOM_VALUE_BYTES)]
                at += length
            elif key == _ITEM_END:
                return at
            elif key == _CREATOR and length != UNDEFINED:
                keys = _with_block(keys, group << 16 | element, buffer[at : at + min(length, 64)])
                key_of = keys.by_tag.get
                at += length
            elif key in _PIXELS and not depth:
                self.pixels = key, length
                return at
            elif key in _PIXELS and length != UNDEFINED:  # An icon.
                at += length
            elif key and key > UNDEFINED > length and self._implicit(buffer, at)[0] != _ITEM >> 16:
                at += length  # A private sequence that an anonymiser has blanked.
            else:
                found: list[Elements] | None = [] if key in LISTED or key in MERGED else None
                at = self.items(at, length, found, explicit and vr != b"UN", keys, depth)
                if key in LISTED:
                    into.lists[key] = found or []
                elif found:
                    values |= found[0].values
                    into.lists |= found[0].lists
        if at > len(buffer):
            raise EOFError
        return at

    def items(
        self,
        at: int,
        length: int,
        into: list[Elements] | None,
        explicit: bool,
        keys: _Keys,
        depth: int = 0,
    ) -> int:
        """Read a sequence's items, or with no list to put them in, step over them."""
        if depth > limits.SEQUENCE_DEPTH:
            raise ScanError(_DAMAGED)
        end = at + length
        while at < end:
            group, element, size = self._implicit(self.buffer, at)
            at += 8
            tag = group << 16 | element
            if tag == _SEQUENCE_END:
                break
            if tag != _ITEM:
                raise ScanError(_DAMAGED)
            if into is None and size != UNDEFINED:
                at += size
                continue
            item = Elements(self.order)
            at = self.elements(at, at + size, item, explicit, keys, depth + 1)
            if into is not None:
                into.append(item)
        return at
