"""Skip the parts of a header that the file before had too.

The files of a series differ in a dozen of their hundreds of elements. Once two of them have shown
which, the next is compared with the rest in a few long runs, and only those elements are walked.
The same bytes give the same values, so this changes nothing but the time taken.
"""

from itertools import pairwise
from typing import NamedTuple

from scansift.io.dicom.elements import PUBLIC, Elements, Keys, Walker
from scansift.io.dicom.tags import Tag

_TAG_BYTES = 4


class _Header(NamedTuple):
    """A header that was walked in full.

    Attributes:
        pieces: Its elements, of which the last is the tag of the pixels.
        varying: The indices of those that have differed within its series.
        runs: The bytes up to each of these, its tag included, and the keys that hold there.
    """

    form: tuple[str, bool]
    elements: Elements
    pieces: list[bytes]
    varying: frozenset[int] = frozenset()
    runs: tuple[tuple[bytes, Keys], ...] = ()


# It is only ever replaced whole, so threads may share it.
_latest = [_Header(("", False), Elements(""), [])]


def read_header(walker: Walker, start: int, into: Elements, explicit: bool) -> int:
    """Read a data set's elements up to its pixels, and return the offset of those."""
    buffer, form, latest = walker.buffer, (walker.order, explicit), _latest[0]
    if not isinstance(buffer, bytes):  # A file large enough to be mapped has few siblings.
        return walker.elements(start, len(buffer), into, explicit, PUBLIC[walker.order])
    if latest.form == form and (end := _repeat(latest, walker, buffer, start, into)):
        return end
    marks: list[tuple[int, Keys]] = []
    walker.marks = marks
    own = Elements(walker.order)
    end = walker.elements(start, len(buffer), own, explicit, PUBLIC[walker.order])
    walker.marks = None
    into.values |= own.values
    into.lists |= own.lists
    if walker.pixels[0]:
        starts = [*(at for at, _ in marks), marks[-1][0] + _TAG_BYTES]
        header = _Header(form, own, [buffer[at:until] for at, until in pairwise(starts)])
        _latest[0] = _with_runs(header, latest, [keys for _, keys in marks])
    return end


def _repeat(header: _Header, walker: Walker, buffer: bytes, at: int, into: Elements) -> int | None:
    own = Elements(walker.order, {}, {})
    for run, keys in header.runs:
        if not buffer.startswith(run, at):
            return None
        at += len(run) - _TAG_BYTES
        at = walker.elements(at, at + 1, own, header.form[1], keys)
    if not header.runs:
        return None
    into.values |= header.elements.values | own.values
    into.lists |= header.elements.lists
    return at


def _with_runs(header: _Header, before: _Header, keys: list[Keys]) -> _Header:
    """Compare two headers of one series that have the same tags."""
    pieces, series = header.pieces, header.elements.values.get(Tag.SERIES)
    if series != before.elements.values.get(Tag.SERIES) or len(pieces) != len(before.pieces):
        return header
    pairs = enumerate(zip(pieces, before.pieces, strict=True))
    varying = before.varying | {at for at, (one, other) in pairs if one != other}
    if not all(keys[at].stands_alone(pieces[at], header.elements) for at in varying):
        return header
    ends = sorted({*varying, len(pieces) - 1})
    runs = (
        (b"".join(pieces[previous + 1 : at]) + pieces[at][:_TAG_BYTES], keys[at])
        for previous, at in pairwise([-1, *ends])
    )
    return header._replace(varying=varying, runs=tuple(runs))
