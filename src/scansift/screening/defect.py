"""A fault that takes no other scan to see."""

from dataclasses import dataclass
from typing import Literal

from scansift.screening.result import Fault

Scope = Literal["any", "anatomy", "steady series", "head", "structural", "surely structural"]


@dataclass(frozen=True)
class Defect:
    """What is wrong, and where.

    Attributes:
        severity: How many times its limit the measurement is.
        sign: What shows it, in words that follow the fault's name.
        slice, volume: Counted from 0.
        scope: In which scans it is a fault. A mask may well have gaps, and an angiogram a cut top.
    """

    fault: Fault
    severity: float
    sign: str
    slice: int | None = None
    volume: int | None = None
    scope: Scope = "any"

    @property
    def may_be_meant(self) -> bool:
        """Whether a protocol can have it by design, as a slab has a cut top."""
        return self.scope in ("head", "structural", "surely structural")
