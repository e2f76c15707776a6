"""The two kinds of check, and the families of scan that they apply to."""

from collections.abc import Callable
from enum import StrEnum, auto
from typing import NamedTuple

from scansift.records import Floats
from scansift.screening.result import Fault


class Family(StrEnum):
    """Scans that share norms."""

    STRUCTURAL = auto()
    """T1w, T2w, FLAIR and PD, which are meant to show the whole brain, sharply."""
    HEAD = auto()
    OTHER = auto()
    COMPUTED = auto()
    """Masks, maps and pictures, which may look like anything."""


class Norm(NamedTuple):
    """How good scans score in one check.

    Attributes:
        centre: Their median.
        spread: Their standard deviation across sites, judged by the tail on the bad side.
        within: The same within one protocol.
    """

    centre: float
    spread: float
    within: float


class Check(NamedTuple):
    """One way in which a scan can be bad. Its value is larger the worse the scan is.

    Attributes:
        sign: What a person would see. It may name the `{slice}` and the measurement's `{detail}`.
        alone: The families in which it counts without references.
        of_heads: Whether it rests on the template, so that no reference makes it count elsewhere.
        by_protocol: Whether protocols differ in it, so that references can narrow what passes.
        visible: No limit is nearer than this to the centre. It is for what good scans lack wholly.
        vector: What `compare` compares. Without one, the value is the measure of the check's name.
        compare: Takes the scans' vectors and the references', and gives a value for each scan.
    """

    fault: Fault
    sign: str
    alone: tuple[Family, ...] = ()
    of_heads: bool = False
    by_protocol: bool = False
    visible: float = 0
    vector: str = ""
    compare: Callable[[Floats, Floats], Floats] | None = None
