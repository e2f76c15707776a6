"""Turn one DICOM file's header into its parts: one for each stack that its frames belong to."""

import math
import os
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from scansift.errors import ScanError
from scansift.io import limits
from scansift.io.dicom.elements import DEFLATED, UNDEFINED, DataSet, Elements
from scansift.io.dicom.facts import b_value, complex_component, echo_time_ms, series_facts
from scansift.io.dicom.layout import Frame, Layout, Point, Storage
from scansift.io.dicom.tags import FLOAT_PIXEL_DATA, Listed, Tag
from scansift.io.dicom.tiles import find_tiles, uih_positions
from scansift.patient import conceal

_STANDARD = "1.2.840.10008."
_STORAGE = _STANDARD + "5.1.4.1.1."
_IMAGE_CLASS = re.compile(
    re.escape(_STORAGE) + r"(?!4\.2$)(1|2|3|4|5|6|7|12|13|14|20|30|77|128|130|481\.1)(\.|$)"
)
_OTHER_CLASSES = {
    _STANDARD + "1.3.10": "a DICOMDIR index",
    _STORAGE + "4.2": "MR spectroscopy",
    _STORAGE + "11.": "a presentation state",
    _STORAGE + "66.4": "a segmentation",
    _STORAGE + "66": "raw or registration data",
    _STORAGE + "88.": "a structured report",
    _STORAGE + "104.": "a document",
    _STORAGE + "481.": "a radiotherapy object",
}
# Values of ImageType that tell apart the pictures that one acquisition makes of each slice.
_COMPONENTS = {
    b"P": "phase", b"PHASE": "phase", b"R": "real", b"REAL": "real", b"I": "imaginary",
    b"IMAGINARY": "imaginary", b"SW_M": "swi", b"SW_P": "swi phase", b"ADC": "adc",
    b"EADC": "eadc", b"W": "water", b"WATER": "water", b"F": "fat", b"FAT": "fat",
    b"IP": "in phase", b"IN_PHASE": "in phase", b"OP": "opposed", b"OPP_PHASE": "opposed",
    b"OUT_OF_PHASE": "opposed",
}  # fmt: skip
_SERIES_TAGS = (Tag.SERIES, Tag.STUDY, Tag.PATIENT_ID)
_SAME_PLANE = 0.01
_RIGHT_ANGLE = 0.05
_PADDING = 1 / 16  # Of a frame.


class Part(NamedTuple):
    """One file's frames of one stack. No field holds a tab or a line break.

    Attributes:
        series: Equal for all parts of a stack.
        plane: Orientation and pixel size, which within a stack pass `same_plane`.
        instance: Equal for copies of one instance, and least for the first acquired.
        facts: See `series_facts`.
        b_values: Those that its frames state, between spaces.
        time: When its first frame was acquired, as a sidecar gives the time of day.
        layout: See `Layout.dumps`.
    """

    series: str
    plane: str
    instance: str
    facts: str
    b_values: str
    time: str
    layout: str


def same_plane(one: str, other: str) -> bool:
    """Compare two values of `Part.plane`, allowing for the rounding in headers."""
    first, second = one.split(), other.split()
    return one == other or (
        len(first) == len(second)
        and all(abs(float(a) - float(b)) < _SAME_PLANE for a, b in zip(first, second, strict=True))
    )


def non_image(data_set: DataSet) -> str | None:
    """Say what a file is if it is no scan. Its class decides, as raw data has rows too."""
    elements = data_set.elements
    sop_class = elements.code(Tag.SOP_CLASS) or elements.code(Tag.MEDIA_SOP_CLASS)
    if _IMAGE_CLASS.match(sop_class):
        return None
    for prefix, name in _OTHER_CLASSES.items():
        if sop_class.startswith(prefix):
            return f"This DICOM file is {name}, not a scan."
    return None if data_set.pixel_tag or not sop_class else "This DICOM file holds no image."


def parts(data_set: DataSet, origin: str) -> list[Part]:
    """Sort a file's frames by series, matrix, echo, component and plane."""
    elements = data_set.elements
    count = int(elements.number(Tag.FRAMES) or 1)
    storage = _storage(data_set, count)
    stacks: dict[tuple[str, str], tuple[Elements, Layout]] = {}
    for number, frame in enumerate(_frames(elements, count)):
        layout = _layout(frame, storage)
        series, plane = _series(frame, storage, origin), _plane(layout)
        near = (key for key in stacks if key[0] == series and same_plane(key[1], plane))
        key = next(near, (series, plane))
        stacks.setdefault(key, (frame, layout))[1].frames.append(_frame(frame, layout, number))
        if len(stacks) > limits.STACKS_IN_FILE:
            raise ScanError(f"It holds more stacks than the limit of {limits.STACKS_IN_FILE}.")
    return [
        Part(
            *key,
            _instance(frame, layout, origin),
            series_facts(frame),
            " ".join({f"{each.b_value:.0f}" for each in layout.frames}),
            _clock(frame.number(Tag.ACQUISITION_TIME)),
            layout.dumps(),
        )
        for key, (frame, layout) in stacks.items()
    ]


def _clock(time: float | None) -> str:
    return (
        ""
        if time is None
        else f"{time // 10_000:02.0f}:{time // 100 % 100:02.0f}:{time % 100:09.6f}"
    )


def _storage(data_set: DataSet, frames: int) -> Storage:
    elements = data_set.elements
    if data_set.pixel_tag is None:
        raise ScanError("The file is cut short or was stripped: it has a header but no pixels.")
    columns, rows = elements.integer(Tag.COLUMNS), elements.integer(Tag.ROWS)
    bits, photometric = elements.integer(Tag.BITS_ALLOCATED), elements.code(Tag.PHOTOMETRIC)[:16]
    limits.check_shape((columns, rows, 1), frames)
    if bits not in (1, 8, 16, 32, 64):
        raise ScanError(f"The header gives {bits} bits to a pixel, which is not supported.")
    grey = elements.integer(Tag.SAMPLES) <= 1 and photometric != "PALETTE COLOR"
    native = data_set.length != UNDEFINED
    if native:
        _check_length(data_set, columns * rows * bits / 8 if grey else None, frames)
    # Big-endian files may swap 8-bit pixels in pairs, and a private syntax may do anything.
    plain = data_set.syntax.startswith(_STANDARD) and data_set.syntax != DEFLATED
    direct = native and grey and plain and bits >= (16 if elements.order == ">" else 8)
    integer = "i" if elements.integer(Tag.SIGNED) else "u"
    kind = "f" if data_set.pixel_tag in FLOAT_PIXEL_DATA else integer
    return Storage(
        columns=columns,
        rows=rows,
        offset=data_set.start if direct else None,
        dtype=f"{elements.order}{kind}{max(bits // 8, 1)}",
        bits=min(elements.integer(Tag.BITS_STORED) or bits, bits),
        photometric=photometric,
    )


def _check_length(data_set: DataSet, frame_bytes: float | None, frames: int) -> None:
    if data_set.start + data_set.length > len(data_set.buffer):
        raise EOFError
    if frame_bytes and not 0 <= data_set.length - frames * frame_bytes < 2 + _PADDING * frame_bytes:
        raise ScanError("The header's image size does not match the amount of pixel data.")


def _frames(elements: Elements, count: int) -> Iterator[Elements]:
    """Give each frame the attributes that a classic single-frame file would have."""
    groups = elements.lists.get(Listed.PER_FRAME)
    if not groups:
        return iter([elements] * count)
    if len(groups) != count:
        raise ScanError(f"The header describes {len(groups)} frames but counts {count}.")
    return map(elements.under, groups)


def _layout(frame: Elements, storage: Storage) -> Layout:
    """Return a frame's plane, with no frames in it yet."""
    orientation = _orientation(frame.raw(Tag.ORIENTATION))
    between_rows, between_columns = frame.numbers(Tag.PIXEL_SPACING, 2) or (0, 0)
    between_slices = frame.number(Tag.SLICE_SPACING) or frame.number(Tag.SLICE_THICKNESS) or 0
    spacing_mm = [abs(between_columns), abs(between_rows), abs(between_slices)]
    tiles = find_tiles(frame, orientation or [1, 0, 0, 0, 1, 0], spacing_mm[2])
    return Layout(storage, orientation, spacing_mm, [], tiles)


@lru_cache(maxsize=64)
def _orientation(raw: bytes) -> list[float] | None:
    """Accept only two unit vectors at right angles."""
    cosines = Elements("<", {Tag.ORIENTATION: raw}).numbers(Tag.ORIENTATION, 6)
    if cosines is None or max(map(abs, cosines)) > 1 + _RIGHT_ANGLE:
        return None
    axes = np.reshape(cosines, (2, 3))
    return cosines if np.allclose(axes @ axes.T, np.eye(2), atol=_RIGHT_ANGLE) else None


def _plane(layout: Layout) -> str:
    if layout.tiles or layout.orientation is None:
        return ""  # Motion correction turns each tiled volume a little.
    return _spell(*layout.orientation, *layout.spacing_mm[:2])


@lru_cache(maxsize=64)
def _spell(*numbers: float) -> str:
    return " ".join(f"{number:.4f}" for number in numbers)


def _series(frame: Elements, storage: Storage, origin: str) -> str:
    """The study and patient count too, because some anonymisers give every series one UID."""
    names = [frame.raw(tag) for tag in _SERIES_TAGS]
    if not names[0]:
        names += [os.fsencode(origin.rpartition(os.sep)[0]), series_facts(frame).encode()]
    echo = round(echo_time_ms(frame) or 0, 2)
    kind = (storage.columns, storage.rows, storage.photometric[:4], echo, _component(frame))
    return conceal(*names, ascii(kind).encode())


def _component(frame: Elements) -> list[str]:
    words = (frame.raw(Tag.FRAME_TYPE) or frame.raw(Tag.IMAGE_TYPE)).split(b"\\")[2:]
    words.append(complex_component(frame).encode("latin-1"))
    return sorted({_COMPONENTS[word] for word in words if word in _COMPONENTS})


def _frame(frame: Elements, layout: Layout, number: int) -> Frame:
    moment = [
        frame.integer(Tag.TEMPORAL_INDEX) or frame.number(Tag.TEMPORAL_POSITION) or 0,
        frame.number(Tag.ACQUISITION_NUMBER) or 0,
        frame.number(Tag.INSTANCE_NUMBER) or 0,
        frame.number(Tag.ACQUISITION_TIME) or 0,
    ]
    slope, intercept = frame.number(Tag.SLOPE) or 1, frame.number(Tag.INTERCEPT) or 0
    position = _position(frame, layout, number)
    return Frame(number, position, slope, intercept, moment, b_value(frame) or 0)


def _position(frame: Elements, layout: Layout, number: int) -> Point | None:
    if layout.tiles and not layout.tiles.centred:
        return uih_positions(frame)[0]
    position = frame.numbers(Tag.POSITION, 3)
    if position is None or layout.orientation is None or math.hypot(*position) > limits.EXTENT_MM:
        return None
    if not number or frame.lists.get(Listed.PER_FRAME):
        return position
    # An older multi-frame file gives only its first position, and a signed step or none.
    normal = np.cross(layout.orientation[:3], layout.orientation[3:])
    later: Point = (position + normal * number * (frame.number(Tag.SLICE_SPACING) or 0)).tolist()
    return later


def _instance(frame: Elements, layout: Layout, origin: str) -> str:
    """The UID alone will not do: some anonymisers give every instance the same one."""
    first = layout.frames[0]
    uid = frame.raw(Tag.SOP_INSTANCE) or os.fsencode(origin)
    numbers = "".join(f"{number:06.0f}" for number in first.moment[:3])
    return numbers + conceal(uid, ascii((first.position, first.moment)).encode())
