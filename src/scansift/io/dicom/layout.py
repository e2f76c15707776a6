"""Where a stack's frames lie, in one file and in the patient: all that opening it needs.

Catalogues store these as JSON lists, and `Scan.signature` covers that text. A change to it has
every DICOM scan read again.
"""

from typing import NamedTuple

import msgspec

Point = list[float]


class Moment(NamedTuple):
    """What sorts the frames that share a position into volumes. Zero where it is not stated."""

    time_point: float
    acquisition: float
    instance: float
    seconds: float


class Frame(NamedTuple):
    """One stored picture.

    Attributes:
        number: Its place in the file, from zero.
        position: Its first pixel's centre, in LPS millimetres.
        gradient: The direction of diffusion weighting in LPS. Zeros for an average of directions.
    """

    number: int
    position: Point | None
    slope: float
    intercept: float
    moment: Moment
    b_value: float
    gradient: Point | None


class Tiles(NamedTuple):
    """How one picture holds a whole volume, in a Siemens mosaic or a United Imaging grid.

    Attributes:
        slices: How many tiles are used. Zero where de-identification removed the number.
        step: From one tile's position to the next's.
        centred: Whether the position is that of the whole sheet, centred on the first slice.
        directed: Whether the header says which way the step points.
    """

    slices: int
    across: int
    down: int
    step: Point
    centred: bool
    directed: bool


class Storage(NamedTuple):
    """How a file's pictures are stored.

    Attributes:
        offset: Where plain grey pixels start in the file. None if they need decoding.
        padding: The least and the greatest stored value that are declared to be no image.
        sample: A checksum of some of the pixels, which tells a copy from a repeat.
    """

    columns: int
    rows: int
    offset: int | None
    dtype: str
    bits: int
    photometric: str
    padding: tuple[int, int] | None
    sample: str


class StatedCounts(NamedTuple):
    """What the header says of the whole series. Zero where it is silent."""

    slices: int
    volumes: int
    images: int
    repetition_ms: float


class Layout(NamedTuple):
    """One file's frames of one plane.

    Attributes:
        orientation: The LPS directions of rising column and rising row numbers.
        spacing_mm: Between columns, rows and, as the header claims, slices. Zero where absent.
    """

    storage: Storage
    orientation: list[float] | None
    spacing_mm: list[float]
    frames: list[Frame]
    tiles: Tiles | None
    stated: StatedCounts

    def dumps(self) -> str:
        """Encode it as a line of JSON. An item of `Scan.layouts` has one for each of its planes."""
        return _encode(self).decode()

    @staticmethod
    def loads(line: str) -> "Layout":
        """Decode a line that `dumps` wrote."""
        return _decode(line)


_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Layout).decode
