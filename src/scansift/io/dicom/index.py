"""Turn one DICOM file's header into its parts: one for each stack that its frames belong to."""

import math
import os
import re
from collections.abc import Hashable, Iterator
from functools import lru_cache
from typing import NamedTuple, TypeVar

import numpy as np
from msgspec import Struct
from xxhash import xxh3_64_hexdigest

from scansift.errors import ScanError
from scansift.io import limits
from scansift.io.acquisition import Facts
from scansift.io.components import MAGNITUDE, components
from scansift.io.dicom.elements import UNDEFINED, Elements, cached_on
from scansift.io.dicom.facts import (
    b_value,
    complex_component,
    echo_time_ms,
    series_facts,
)
from scansift.io.dicom.files import DataSet
from scansift.io.dicom.layout import Frame, Layout, Moment, Point, StatedCounts, Storage
from scansift.io.dicom.tags import FLOAT_PIXEL_DATA, NUMBERS, Listed, Private, Tag
from scansift.io.dicom.tiles import find_tiles, uih_positions
from scansift.patient import hash_fields

Shared = TypeVar("Shared", bound=Hashable)

SAME_PLANE = 0.01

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
_NAMING = (
    *(Tag.SERIES, Tag.STUDY, Tag.FRAME_OF_REFERENCE, Tag.PATIENT_ID, Tag.PATIENT_NAME),
    *(Tag.SERIES_NUMBER, Tag.SERIES_DESCRIPTION, Tag.SERIES_TIME),
)
_TIMINGS = tuple(NUMBERS[name][0] for name in ("RepetitionTime", "InversionTime", "FlipAngle"))
_TIME = re.compile(rb"(\d\d):?(\d\d):?(\d\d(?:\.\d{1,6})?)?")
_ROUND_TIME = re.compile(rb"\d{0,4}[0.]*")
_RIGHT_ANGLE = 0.05
_SURPLUS = 1 / 16  # Of a frame.
_SAMPLE_BYTES = 2**14
_LARGEST_NUMBER = 1e12


class Links(NamedTuple):
    """What may still tie a series together once an anonymiser has been through it.

    Each is hashed together with the patient's id, or is empty.

    Attributes:
        start: The series' time, unless it is round enough to have been made up.
        beside: The folder again, whoever the patient is.
    """

    series: str
    study: str
    frame_of_reference: str
    folder: str
    start: str
    beside: str
    series_time: str

    @property
    def shared(self) -> list[str]:
        """The links that can bring files together. The last can only keep them apart."""
        return list(filter(None, self[:-1]))


class Kind(NamedTuple):
    """What tells apart the stacks that a series has in one plane."""

    matrix: tuple[int, int]
    component: str
    echo_ms: float


class StackInfo(NamedTuple):
    """What the files of one stack usually have in common.

    Attributes:
        series: Equal for the files that the header puts in one series.
        plane: Orientation and pixel size, as rounded text. Empty for tiles or with no orientation.
    """

    series: str
    links: Links
    kind: Kind
    plane: str
    facts: Facts


class Part(Struct, array_like=True):
    """One file's frames of one plane and kind.

    Attributes:
        instance: A hash of the file's UID.
        layout: Its line of `Scan.layouts`, from `Layout.dumps`.
    """

    info: StackInfo
    instance: str
    layout: str

    def __post_init__(self) -> None:
        self.info = interned(self.info)  # This also runs when a part comes from a worker or cache.


@lru_cache(maxsize=64)
def interned(value: Shared) -> Shared:
    """Return an equal value that was seen lately, so that the files of a series hold only one."""
    return value


def same_plane(one: str, other: str) -> bool:
    """Compare two values of `StackInfo.plane`, allowing for the rounding in headers."""
    if one == other:
        return True
    first, second = one.split(), other.split()
    gaps = (abs(float(a) - float(b)) for a, b in zip(first, second, strict=True))
    return len(first) == len(second) and all(gap < SAME_PLANE for gap in gaps)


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
    """Sort a file's frames by matrix, component, echo and plane."""
    elements = data_set.elements
    count = int(elements.number(Tag.FRAMES) or 1)
    storage = _storage(data_set, count)
    stacks: dict[tuple[Kind, str], tuple[Elements, Layout]] = {}
    for number, frame in enumerate(_frames(elements, count)):
        layout, plane = _layout(frame, storage)
        kind = Kind((storage.columns, storage.rows), *_contrast(frame))
        key = kind, plane
        if stacks and key not in stacks:
            key = next((it for it in stacks if it[0] == kind and same_plane(it[1], plane)), key)
        stacks.setdefault(key, (frame, layout))[1].frames.append(_frame(frame, layout, number))
        if len(stacks) > limits.STACKS_IN_FILE:
            raise ScanError(f"It holds more stacks than the limit of {limits.STACKS_IN_FILE}.")
    series = _series(elements, origin.rpartition(os.sep)[0])
    instance = hash_fields(uid) if (uid := elements.raw(Tag.SOP_INSTANCE)) else ""
    return [
        Part(StackInfo(*series, *key, series_facts(frame)), instance, layout.dumps())
        for key, (frame, layout) in stacks.items()
    ]


def _storage(data_set: DataSet, frames: int) -> Storage:
    if data_set.pixel_tag is None:
        raise ScanError("The file is cut short or was stripped: it has a header but no pixels.")
    storage, frame_bytes = _picture(data_set.elements, data_set.pixel_tag, frames)
    if native := data_set.length != UNDEFINED:
        _check_length(data_set, frame_bytes, frames)
    # Big-endian files may swap 8-bit pixels in pairs, and a private syntax may do anything.
    plain = native and data_set.in_place and data_set.syntax.startswith(_STANDARD)
    least_bytes = storage.columns * storage.rows * (2 if data_set.elements.order == ">" else 1)
    offset = data_set.start if plain and frame_bytes >= least_bytes else None
    length = int(frames * frame_bytes) if native and frame_bytes else data_set.end - data_set.start
    return storage._replace(offset=offset, sample=_sample(data_set, length))


@cached_on(
    *(Tag.COLUMNS, Tag.ROWS, Tag.BITS_ALLOCATED, Tag.BITS_STORED, Tag.SIGNED, Tag.SAMPLES),
    *(Tag.PHOTOMETRIC, Tag.PADDING, Tag.PADDING_LIMIT),
)
def _picture(elements: Elements, pixel_tag: int, frames: int) -> tuple[Storage, float]:
    """Describe the pictures, and give the bytes in one if they are grey."""
    columns, rows = elements.integer(Tag.COLUMNS), elements.integer(Tag.ROWS)
    bits, photometric = elements.integer(Tag.BITS_ALLOCATED), elements.code(Tag.PHOTOMETRIC)[:16]
    limits.check_shape((columns, rows, 1), frames)
    if bits not in (1, 8, 16, 32, 64):
        raise ScanError(f"The header gives {bits} bits to a pixel, which is not supported.")
    grey = elements.integer(Tag.SAMPLES) <= 1 and photometric != "PALETTE COLOR"
    integer = "i" if elements.integer(Tag.SIGNED) else "u"
    kind = "f" if pixel_tag in FLOAT_PIXEL_DATA else integer
    stored_bits = min(elements.integer(Tag.BITS_STORED) or bits, bits)
    storage = Storage(
        columns=columns,
        rows=rows,
        offset=None,
        dtype=f"{elements.order}{kind}{max(bits // 8, 1)}",
        bits=stored_bits,
        photometric=photometric,
        padding=_padding(elements, stored_bits, kind == "i") if grey and kind != "f" else None,
        sample="",
    )
    return storage, columns * rows * bits / 8 * grey


def _padding(elements: Elements, bits: int, signed: bool) -> tuple[int, int] | None:
    """Read the declared values as a pixel is read, whichever type the header gives them."""
    if not elements.values.get(Tag.PADDING):
        return None
    tags = filter(elements.values.get, (Tag.PADDING, Tag.PADDING_LIMIT))
    least = -(2 ** (bits - 1)) if signed else 0
    values = [(elements.integer(tag) - least) % 2**bits + least for tag in tags]
    return min(values), max(values)


def _sample(data_set: DataSet, length: int) -> str:
    start = data_set.start + max(length - _SAMPLE_BYTES, 0) // 2
    pixels = data_set.buffer[start : start + min(length, _SAMPLE_BYTES)]
    return f"{data_set.syntax.removeprefix(_STANDARD)[:24]!a}:{xxh3_64_hexdigest(pixels)}"


def _check_length(data_set: DataSet, frame_bytes: float, frames: int) -> None:
    if data_set.end > len(data_set.buffer):
        raise EOFError
    if frame_bytes and not 0 <= data_set.length - frames * frame_bytes < 2 + _SURPLUS * frame_bytes:
        raise ScanError("The header's image size does not match the amount of pixel data.")


def _frames(elements: Elements, count: int) -> Iterator[Elements]:
    """Give each frame the attributes that a classic single-frame file would have."""
    groups = elements.lists.get(Listed.PER_FRAME)
    if not groups:
        return iter([elements] * count)
    if len(groups) != count:
        raise ScanError(f"The header describes {len(groups)} frames but counts {count}.")
    return map(elements.overlaid_with, groups)


def _layout(frame: Elements, storage: Storage) -> tuple[Layout, str]:
    """Return a frame's layout, with no frames in it yet, and `StackInfo.plane`."""
    orientation, pixel_mm, step_mm, thickness_mm, plane = _grid(frame)
    if tiles := find_tiles(frame, orientation or [1, 0, 0, 0, 1, 0], step_mm):
        # Motion correction turns each tiled volume a little. Nothing but the step shows a gap.
        return Layout(storage, orientation, [*pixel_mm, step_mm], [], tiles, _stated(frame)), ""
    spacing_mm = [*pixel_mm, step_mm or thickness_mm]
    return Layout(storage, orientation, spacing_mm, [], None, _stated(frame)), plane


@cached_on(Tag.ORIENTATION, Tag.PIXEL_SPACING, Tag.SLICE_SPACING, Tag.SLICE_THICKNESS)
def _grid(frame: Elements) -> tuple[list[float] | None, list[float], float, float, str]:
    orientation = _orientation(frame)
    pixel_mm = [abs(each) for each in (frame.numbers(Tag.PIXEL_SPACING, 2) or (0, 0))[::-1]]
    plane = " ".join(f"{each:.4f}" for each in (*orientation, *pixel_mm)) if orientation else ""
    step_mm, thickness_mm = (_bounded(frame, it) for it in (Tag.SLICE_SPACING, Tag.SLICE_THICKNESS))
    return orientation, pixel_mm, abs(step_mm), abs(thickness_mm), plane


@cached_on(
    *(Tag.MODALITY, Tag.TEMPORAL_POSITIONS, Tag.IMAGES_IN_ACQUISITION, Tag.REPETITION_TIME),
    *(Tag.PET_SLICES, Tag.PET_TIME_SLICES, Tag.PET_SERIES_TYPE),
    *(Private.PHILIPS_SLICES, Private.GE_SLICES),
)
def _stated(frame: Elements) -> StatedCounts:
    slices = frame.integer(Private.PHILIPS_SLICES) or frame.integer(Private.GE_SLICES)
    volumes = _bounded(frame, Tag.TEMPORAL_POSITIONS)
    if frame.raw(Tag.MODALITY) == b"PT":
        slices = frame.integer(Tag.PET_SLICES)
        dynamic = frame.raw(Tag.PET_SERIES_TYPE).startswith(b"DYNAMIC")
        volumes = frame.integer(Tag.PET_TIME_SLICES) * dynamic
    images = _bounded(frame, Tag.IMAGES_IN_ACQUISITION)
    return StatedCounts(slices, int(volumes), int(images), frame.number(Tag.REPETITION_TIME) or 0)


def _bounded(frame: Elements, tag: int) -> float:
    number = frame.number(tag) or 0
    return number if abs(number) < _LARGEST_NUMBER else 0


def _orientation(frame: Elements) -> list[float] | None:
    """Return the direction cosines, if they are two unit vectors at right angles."""
    cosines = frame.numbers(Tag.ORIENTATION, 6)
    if cosines is None or max(map(abs, cosines)) > 1 + _RIGHT_ANGLE:
        return None
    axes = np.reshape(cosines, (2, 3))
    return cosines if np.allclose(axes @ axes.T, np.eye(2), atol=_RIGHT_ANGLE) else None


@cached_on(*_NAMING, *_TIMINGS)
def _series(elements: Elements, folder: str) -> tuple[str, Links]:
    """Give `StackInfo.series` and `StackInfo.links`.

    More than the UID names a series, because some anonymisers give every series the same one.
    """
    values = map(elements.raw, (*_NAMING, *_TIMINGS))
    uid, study, frame_of_reference, patient, name, number, description, time, *timings = values
    place = os.fsencode(folder) + b"/"
    substitutes = () if uid else (place, time, *timings)
    start = b"" if _ROUND_TIME.fullmatch(time) else b"at " + time

    def own(value: bytes) -> str:
        return hash_fields(patient, name, value) if value else ""

    series = hash_fields(patient, uid) if uid else ""
    owned = map(own, (study, frame_of_reference, place, start))
    links = Links._make((series, *owned, hash_fields(place), own(time)))
    return hash_fields(uid, study, patient, number, description, *substitutes), links


@cached_on(
    *(Tag.FRAME_TYPE, Tag.IMAGE_TYPE, Tag.COMPLEX_COMPONENT, Private.GE_COMPONENT),
    *(Tag.PHOTOMETRIC, Tag.ECHO_TIME, Tag.EFFECTIVE_ECHO_TIME),
)
def _contrast(frame: Elements) -> tuple[str, float]:
    """Give `Kind.component` and `Kind.echo_ms`."""
    image_type = (frame.code(Tag.FRAME_TYPE) or frame.code(Tag.IMAGE_TYPE)).split("\\")
    found = sorted(components([*image_type, complex_component(frame)]) - {MAGNITUDE})
    return " ".join([frame.code(Tag.PHOTOMETRIC)[:4], *found]), round(echo_time_ms(frame) or 0, 2)


def _frame(frame: Elements, layout: Layout, number: int) -> Frame:
    moment = Moment(
        frame.integer(Tag.TEMPORAL_INDEX) or _bounded(frame, Tag.TEMPORAL_POSITION),
        _bounded(frame, Tag.ACQUISITION_NUMBER),
        _bounded(frame, Tag.INSTANCE_NUMBER),
        _seconds(frame.raw(Tag.ACQUISITION_TIME) or frame.raw(Tag.ACQUISITION_DATE_TIME)[8:]),
    )
    slope, intercept = frame.number(Tag.SLOPE) or 1, frame.number(Tag.INTERCEPT) or 0
    weighting = b_value(frame) or 0
    gradient = _gradient(frame) if weighting else None
    position = _position(frame, layout, number)
    return Frame(number, position, slope, intercept, moment, weighting, gradient)


def _seconds(time: bytes) -> float:
    found = _TIME.match(time)
    return int(found[1]) * 3600 + int(found[2]) * 60 + float(found[3] or 0) if found else 0


def _gradient(frame: Elements) -> Point | None:
    if frame.raw(Tag.DIRECTIONALITY) == b"ISOTROPIC" or b"TRACEW" in frame.raw(Tag.IMAGE_TYPE):
        return [0, 0, 0]
    return frame.binaries(Tag.GRADIENT, "d", 3) or frame.binaries(Private.SIEMENS_GRADIENT, "d", 3)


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
    later: Point = (position + normal * number * _bounded(frame, Tag.SLICE_SPACING)).tolist()
    return later
