"""What is found in one scan: numbers that rise with its faults, and where they were found."""

from dataclasses import dataclass
from typing import NamedTuple

from scansift.screening.result import Fault

Box = tuple[float, float, float, float]
"""The left, top, right and bottom of a part of a slice, as shares of its sides."""


class Place(NamedTuple):
    """A slice, counted from 0, and perhaps a part of it.

    Attributes:
        volume: Only for a fault of one volume in a series, whose slices count as they are stored.
        is_sampled: Whether it lies in the plane of a scan's features, and not in the scanner's.
    """

    slice: int
    box: Box | None = None
    volume: int | None = None
    is_sampled: bool = False


class Measurement(NamedTuple):
    """A measure's value for one scan.

    Attributes:
        place: None for what affects the whole scan.
        detail: Completes the measure's sign, as "top" does for a head that is cut off.
    """

    value: float
    place: Place | None = None
    detail: str = ""


@dataclass(frozen=True)
class Defect:
    """What is wrong with one volume of a series.

    Attributes:
        severity: How many times its limit the measurement is.
        sign: What shows it, in words that follow the fault's name.
        slice, volume: Counted from 0.
        box: All of the slice, where it stands for a whole volume.
    """

    fault: Fault
    severity: float
    sign: str
    slice: int | None
    volume: int
    box: Box | None = None
