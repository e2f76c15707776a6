"""Step through a DICOM file's elements as far as its pixels (PS3.5, section 7).

Indexing an archive is almost all this loop. It builds no object for an element that is not
wanted, and so runs several times as fast as pydicom. The tests compare it with pydicom.
"""

import math
import mmap
import struct
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field
from functools import lru_cache, wraps
from typing import Concatenate, ParamSpec, TypeVar

from scansift.errors import ScanError
from scansift.io import limits
from scansift.io.dicom.tags import (
    CREATORS,
    FLOAT_PIXEL_DATA,
    KEPT,
    LISTED,
    MERGED,
    PIXEL_DATA,
    Listed,
    Private,
)

Buffer = bytes | mmap.mmap
Rest = ParamSpec("Rest")
Answer = TypeVar("Answer")

UNDEFINED = 0xFFFF_FFFF

_ITEM, _ITEM_END, _SEQUENCE_END = 0xFFFE_E000, 0xFFFE_E00D, 0xFFFE_E0DD
# A tag is read as one integer, and so is a VR: that saves a tenth of the loop's time.
_HEADS = {
    order: (struct.Struct(f"{order}IHH").unpack_from, struct.Struct(f"{order}II").unpack_from)
    for order in "<>"
}
_PIXELS = frozenset({PIXEL_DATA, *FLOAT_PIXEL_DATA})
_CREATOR = -1
_MAY_BE_BLANKED = {
    *Private,
    Listed.OTHER_PATIENT_IDS,
}  # Anonymisers may write over these sequences.
_SHORT_VRS = frozenset(b"AE AS AT CS DA DS DT FD FL IS LO LT PN SH SL SS ST TM UI UL US".split())
_LONG_VRS = frozenset(b"OB OD OF OL OV OW SQ SV UC UN UR UT UV".split())
VRS = _SHORT_VRS | _LONG_VRS
_HEAD_BYTES = {
    order: {
        struct.unpack(f"{order}H", vr)[0]: size
        for size, vrs in ((8, _SHORT_VRS), (12, _LONG_VRS))
        for vr in vrs
    }
    for order in "<>"
}
_DAMAGED = "The DICOM header is damaged."


@dataclass(slots=True)
class Elements:
    """The raw values of a data set or an item, converted only on request.

    A value that is absent, empty or malformed is given as absent.
    """

    order: str
    values: dict[int, bytes] = field(default_factory=dict)
    lists: dict[int, list["Elements"]] = field(default_factory=dict)
    merged: Collection[int] = ()  # The values that come from within a sequence.

    def raw(self, tag: int) -> bytes:
        """Return a text value without its padding."""
        return self.values.get(tag, b"").strip(b" \0")

    def code(self, tag: int) -> str:
        """Return a UID or a code string."""
        return self.raw(tag).decode("latin-1")

    def numbers(self, tag: int, count: int) -> list[float] | None:
        """Return the numbers in a decimal string, if there are exactly `count` of them."""
        try:
            found = list(map(float, self.values[tag].rstrip(b"\0").split(b"\\")))
        except (KeyError, ValueError):
            return None
        return found if len(found) == count and math.isfinite(sum(found)) else None

    def number(self, tag: int) -> float | None:
        """Return the number in a decimal or integer string."""
        if tag not in self.values:
            return None
        try:
            found = float(self.values[tag].rstrip(b"\0"))
        except ValueError:
            return None
        return found if math.isfinite(found) else None

    def integer(self, tag: int) -> int:
        """Return one binary unsigned integer, or zero."""
        if tag not in self.values:
            return 0
        return int.from_bytes(self.values[tag][:4], "big" if self.order == ">" else "little")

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

    def overlaid_with(self, frame: "Elements") -> "Elements":
        """Return these values with a frame's own laid over them."""
        return Elements(self.order, self.values | frame.values, self.lists)


def cached_on(
    *tags: int,
) -> Callable[
    [Callable[Concatenate[Elements, Rest], Answer]], Callable[Concatenate[Elements, Rest], Answer]
]:
    """Cache a function of these tags' values, which a series' files repeat. It sees no others."""

    def decorate(function: Callable[..., Answer]) -> Callable[..., Answer]:
        @lru_cache(maxsize=256)
        def answer(order: str, values: tuple[bytes | None, ...], *rest: Hashable) -> Answer:
            present = {tag: raw for tag, raw in zip(tags, values, strict=True) if raw}
            return function(Elements(order, present), *rest)

        @wraps(function)
        def ask(elements: Elements, *rest: Hashable) -> Answer:
            return answer(elements.order, tuple(map(elements.values.get, tags)), *rest)

        return ask

    return decorate


@dataclass(frozen=True, eq=False)
class Keys:
    """The tags that matter at some place in a file, as read, each with the key it is kept under."""

    order: str
    by_tag: dict[int, int]

    def stands_alone(self, element: bytes, header: Elements) -> bool:
        """Tell whether an element bears on no value but its own, and no other bears on that."""
        key = self.by_tag.get(struct.unpack_from(f"{self.order}I", element)[0])
        return key is None or (key in KEPT and key not in header.merged and key in header.values)


def _as_read(tag: int, order: str) -> int:
    """Swap a tag's halves where the byte order does. To do it twice undoes it."""
    return tag if order == ">" else (tag & 0xFFFF) << 16 | tag >> 16


_WANTED = {tag: tag for tag in KEPT | MERGED | LISTED | _PIXELS | {_ITEM_END} if tag < UNDEFINED}
_WANTED |= {group << 16 | block: _CREATOR for group, _ in CREATORS for block in range(0x10, 0x100)}
PUBLIC = {
    order: Keys(order, {_as_read(tag, order): key for tag, key in _WANTED.items()})
    for order in "<>"
}


@lru_cache(maxsize=256)
def _with_block(keys: Keys, reserving: int, creator: bytes) -> Keys:
    """Give a private block the meanings of its creator, or none."""
    group, block = divmod(_as_read(reserving, keys.order), 2**16)
    tags = [_as_read(group << 16 | block << 8 | last, keys.order) for last in range(0x100)]
    by_tag = keys.by_tag.copy()
    for tag in tags:
        by_tag.pop(tag, None)
    if (known := (group, creator.strip(b" \0").upper())) in CREATORS:
        number = CREATORS.index(known) + 1
        by_tag |= {tags[key & 0xFF]: int(key) for key in Private if key >> 32 == number}
    return keys if by_tag == keys.by_tag else Keys(keys.order, by_tag)


class Walker:
    """Reads elements from a buffer. Each method takes an offset and returns the next unread one.

    Attributes:
        pixels: Their tag and length, once they are reached.
        marks: If it is set, it is given the start of each element outside any sequence.
    """

    def __init__(self, buffer: Buffer, order: str) -> None:
        self.buffer = buffer
        self.order = order
        self.pixels: tuple[int | None, int] = (None, 0)
        self.marks: list[tuple[int, Keys]] | None = None
        self._explicit, self._implicit = _HEADS[order]
        self._item, self._end = _as_read(_ITEM, order), _as_read(_SEQUENCE_END, order)

    def elements(
        self, at: int, end: int, into: Elements, explicit: bool, keys: Keys, depth: int = 0
    ) -> int:
        """Read elements up to `end`, the end of an item, or the start of the file's pixels."""
        buffer, explicit_head, implicit_head = self.buffer, self._explicit, self._implicit
        values, by_tag, head_bytes = into.values, keys.by_tag, _HEAD_BYTES[self.order].get
        head, longest = None, limits.DICOM_VALUE_BYTES
        marks = None if depth else self.marks
        while at < end:
            if marks is not None:
                marks.append((at, keys))
            if explicit:
                tag, vr, length = explicit_head(buffer, at)
                head = head_bytes(vr)
                if head == 8 and tag not in by_tag:  # Most elements.
                    at += 8 + length
                    continue
            if head is None:
                tag, length = implicit_head(buffer, at)
                if not (tag or length):
                    raise ScanError(_DAMAGED)  # Zeros, which would be crawled over for minutes.
            elif head == 12:
                length = implicit_head(buffer, at + 4)[1]
            at += head or 8
            key = by_tag.get(tag)
            if key in KEPT and length != UNDEFINED:
                values[key] = buffer[at : at + (length if length < longest else longest)]
                at += length
            elif key is None and length != UNDEFINED:
                at += length
            elif key == _ITEM_END:
                return at
            elif key == _CREATOR and length != UNDEFINED:
                keys = _with_block(keys, tag, buffer[at : at + min(length, 64)])
                by_tag = keys.by_tag
                at += length
            elif key in _PIXELS and not depth:
                self.pixels = key, length
                return at
            elif key in _PIXELS and length != UNDEFINED:  # An icon.
                at += length
            else:
                inner_explicit = explicit and buffer[at - 8 : at - 6] != b"UN"
                at = self._sequence(key, at, length, into, inner_explicit, keys, depth)
        if at > len(buffer):
            raise EOFError
        return at

    def _sequence(
        self,
        key: int | None,
        at: int,
        length: int,
        into: Elements,
        explicit: bool,
        keys: Keys,
        depth: int,
    ) -> int:
        if key not in LISTED and key not in MERGED:
            return self.items(at, length, None, explicit, keys, depth)
        if (
            key in _MAY_BE_BLANKED
            and length < UNDEFINED
            and self._implicit(self.buffer, at)[0] != self._item
        ):
            return at + length
        found: list[Elements] = []
        at = self.items(at, length, found, explicit, keys, depth)
        if key in LISTED:
            into.lists[key] = found
        elif found:
            into.values |= found[0].values
            into.lists |= found[0].lists
            into.merged = {*into.merged, *found[0].values} if not depth else ()
        return at

    def items(
        self,
        at: int,
        length: int,
        into: list[Elements] | None,
        explicit: bool,
        keys: Keys,
        depth: int = 0,
    ) -> int:
        """Read a sequence's items, or with no list to put them in, step over them."""
        if depth > limits.SEQUENCE_DEPTH:
            raise ScanError(_DAMAGED)
        end = at + length
        while at < end:
            tag, size = self._implicit(self.buffer, at)
            at += 8
            if tag == self._end:
                break
            if tag != self._item:
                raise ScanError(_DAMAGED)
            if into is None and size != UNDEFINED:
                at += size
                continue
            item = Elements(self.order, {}, {})
            at = self.elements(at, at + size, item, explicit, keys, depth + 1)
            if into is not None:
                into.append(item)
        return at
