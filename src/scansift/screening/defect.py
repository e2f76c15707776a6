"""A fault that shows in a scan alone, and the classes of scan in which it counts."""

from dataclasses import dataclass
from typing import Literal

from scansift.classes import CLASSES
from scansift.records import UNKNOWN
from scansift.screening.result import Fault

Scope = Literal["any", "anatomy", "steady series", "head", "structural", "surely structural"]

NON_HEAD = "non-head"
STRUCTURAL = ("T1w", "T1w-post", "T2w", "FLAIR", "PD")
"""The classes that are meant to show the whole brain, sharply."""


@dataclass(frozen=True)
class Defect:
    """What is wrong with a scan, and where. Results folders store it.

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
    def may_be_by_design(self) -> bool:
        """Whether a protocol can have it on purpose, as a slab has a cut top."""
        return self.scope in ("head", "structural", "surely structural")

    def applies_to(self, label: str, confident: bool) -> bool:
        """Tell whether it is a fault in a scan with that label, which may be in doubt."""
        known = CLASSES.get(label, CLASSES[UNKNOWN])
        match self.scope:
            case "any":
                return True
            case "steady series":  # A tracer washes in and out, and a film moves.
                return bool({"MR", "CT"} & set(known.modalities)) or known.label == UNKNOWN
            case "anatomy":
                return not confident or known.core or label == NON_HEAD or label not in CLASSES
            case "head":
                return known.core or (not confident and label != NON_HEAD)
            case "structural":
                return label in STRUCTURAL or (not confident and label != NON_HEAD)
            case "surely structural":
                return label in STRUCTURAL
