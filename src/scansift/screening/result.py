"""A row of `screen`, and the faults that it can name."""

from dataclasses import dataclass, field
from enum import StrEnum

from scansift.records import Plane, Result


class Fault(StrEnum):
    """What seems to be wrong with a flagged scan."""

    NO_ANATOMY = "no anatomy"
    WRONG_PLANE = "wrong plane"
    BLANK_SLICES = "blank slices"
    OUT_OF_VIEW = "out of view"
    UPSIDE_DOWN = "upside down"
    NOISE = "noise"
    GHOSTING_OR_BLUR = "ghosting or blur"
    ANOTHER_CONTRAST = "another contrast"
    UNLIKE = "unlike the references"
    BLANK_VOLUME = "blank volume"
    SPIKE = "spike"
    SHIFT = "shift"
    DIMMED_SLICE = "dimmed slice"
    SIGNAL_VOID = "signal void"
    SIGNAL_LOSS = "signal loss"
    WRAP_AROUND = "wrap-around"
    ZIPPER = "zipper"
    CLIPPING = "clipping"
    OVERFLOW = "overflow"
    WRONG_SIZE = "wrong voxel size"
    UNLIKE_A_HEAD = "unlike a head"
    MIRRORED = "mirrored"


@dataclass(frozen=True, slots=True, kw_only=True)
class ScreenResult(Result):
    """A row with the verdict of screening.

    Attributes:
        stripped: Whether all but the brain has been removed.
        face: True if eyes and nose could be rendered, False if they surely cannot, else None.
        same_head: A name that the scans of one head share. None if no other shows its head.
        score: Larger is more suspect. None where the row could not be judged.
        threshold: The score above which a scan of this kind is flagged.
        flagged: None where the row could not be judged, which is not a pass.
        fault: What is wrong with a flagged scan. `reason` says it in a sentence.
        worst_slice: The most suspect slice, counted from 1 at the left, back or bottom.
        worst_plane: The plane in which that slice is counted.
        worst_volume: The faulty volume of a series, counted from 1.
        kind: Names the references that the scan was compared with, such as "T1w axial".
        reference: Whether the scan is itself one of them. It is then scored against the others.
        set_aside: Why it is none, though it was given as one.
        nearest_reference: The path of the most similar reference. Saved profiles have none.
        snr: The tissue's signal over the noise. It and the next five depend on the scan alone.
        blur_mm: The full width at half maximum of the blur at edges.
        nonuniformity: How much a smooth shading varies, as a share of the signal.
        ghosting, motion: How strong each artefact is, as a share of the signal.
        coverage: The share of the brain that is in view. None where no head could be placed.
        picture: A flagged scan's worst slice as an upright JPEG, with the fault marked.
        reference_picture: The matching slice of the nearest reference.
    """

    stripped: bool | None = None
    face: bool | None = None
    same_head: str | None = None
    score: float | None = None
    threshold: float | None = None
    flagged: bool | None = None
    fault: Fault | None = None
    worst_slice: int | None = None
    worst_plane: Plane | None = None
    worst_volume: int | None = None
    kind: str | None = None
    reference: bool = False
    set_aside: str | None = None
    nearest_reference: str | None = None
    snr: float | None = None
    blur_mm: float | None = None
    nonuniformity: float | None = None
    ghosting: float | None = None
    motion: float | None = None
    coverage: float | None = None
    picture: bytes | None = field(default=None, repr=False, compare=False)
    reference_picture: bytes | None = field(default=None, repr=False, compare=False)
