"""Every check, and the norms that good scans have in it."""

import csv
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from scansift.screening import comparisons
from scansift.screening.check import Check, Family, Norm
from scansift.screening.result import Fault

NORMS = Path(__file__).with_name("norms.csv")

STRUCTURAL = (Family.STRUCTURAL,)
HEADS = (*STRUCTURAL, Family.HEAD)
ALL = (*HEADS, Family.OTHER)

CHECKS: Mapping[str, Check] = {
    "no_structure": Check(Fault.NO_ANATOMY, "it shows only noise or nothing", ALL, visible=1.2),
    "clipping": Check(
        Fault.CLIPPING, "much of it has the one highest value", STRUCTURAL, visible=0.05
    ),
    "overflow": Check(Fault.OVERFLOW, "its brightest values have wrapped round", ALL, visible=0.01),
    "empty_slice": Check(Fault.BLANK_SLICES, "slice {slice} is empty", ALL, visible=0.4),
    "empty_end": Check(Fault.BLANK_SLICES, "slice {slice} is empty", ALL, visible=0.7),
    "empty_band": Check(
        Fault.BLANK_SLICES, "a band across the slices is empty", HEADS, visible=0.5
    ),
    "resliced": Check(
        Fault.WRONG_PLANE,
        "the head does not lie as its header says",
        HEADS,
        of_heads=True,
        visible=0.4,
    ),
    "turned": Check(Fault.UPSIDE_DOWN, "the head lies {detail}", HEADS, of_heads=True, visible=0.4),
    "size": Check(
        Fault.WRONG_SIZE,
        "by its header, the brain measures {detail}",
        STRUCTURAL,
        of_heads=True,
        visible=0.3,
    ),
    "stripes": Check(Fault.SPIKE, "slice {slice} has stripes", HEADS, visible=1.1),
    "wrap_around": Check(
        Fault.WRAP_AROUND, "the anatomy folds over at the {detail}", STRUCTURAL, visible=0.04
    ),
    "zipper": Check(
        Fault.ZIPPER, "a line of noise crosses slice {slice}", STRUCTURAL, visible=0.15
    ),
    "moved_slice": Check(Fault.SHIFT, "slice {slice} has moved", HEADS, visible=2),
    "dimmed_slice": Check(
        Fault.DIMMED_SLICE, "slice {slice} is darker than the one beside it", HEADS, visible=0.32
    ),
    "misplaced_slice": Check(
        Fault.SHIFT, "slice {slice} does not fit between its neighbours", STRUCTURAL, visible=0.15
    ),
    "grainy_slice": Check(
        Fault.NOISE,
        "slice {slice} is grainier or softer than its neighbours",
        STRUCTURAL,
        visible=0.2,
    ),
    "cut_off": Check(
        Fault.OUT_OF_VIEW,
        "the brain is cut off at the {detail}",
        STRUCTURAL,
        of_heads=True,
        visible=0.2,
    ),
    "void": Check(
        Fault.SIGNAL_VOID, "a part of the brain has no signal", HEADS, of_heads=True, visible=0.68
    ),
    "side_loss": Check(
        Fault.SIGNAL_LOSS,
        "one side is much darker than the other",
        STRUCTURAL,
        of_heads=True,
        by_protocol=True,
        visible=0.35,
    ),
    "end_loss": Check(
        Fault.SIGNAL_LOSS,
        "the front and the back differ much in brightness",
        STRUCTURAL,
        of_heads=True,
        by_protocol=True,
        visible=0.35,
    ),
    "out_of_view": Check(
        Fault.OUT_OF_VIEW,
        "it shows less of the brain than the references",
        of_heads=True,
        visible=0.2,
    ),
    "noise": Check(Fault.NOISE, "it is grainier than {good}", STRUCTURAL, by_protocol=True),
    "ghosting": Check(Fault.GHOSTING_OR_BLUR, "it has ghosts", STRUCTURAL, by_protocol=True),
    "motion": Check(
        Fault.GHOSTING_OR_BLUR, "it has the ripples and smear of motion", STRUCTURAL, of_heads=True
    ),
    "log_motion": Check(
        Fault.GHOSTING_OR_BLUR,
        "it has more of motion's ripples and smear than the references",
        by_protocol=True,
        visible=0.7,
    ),
    "air_noise": Check(
        Fault.NOISE, "it is grainier than {good}", STRUCTURAL, by_protocol=True, visible=0.015
    ),
    "local_noise": Check(Fault.NOISE, "a part of it is very grainy", STRUCTURAL),
    "stray_signal": Check(
        Fault.GHOSTING_OR_BLUR,
        "slice {slice} has ghosts outside the head",
        STRUCTURAL,
        of_heads=True,
        visible=0.18,
    ),
    "blur": Check(Fault.GHOSTING_OR_BLUR, "it is softer than {good}", STRUCTURAL, by_protocol=True),
    "misfit": Check(
        Fault.UNLIKE_A_HEAD, "the template of a head does not fit it", STRUCTURAL, of_heads=True
    ),
    "map_turned": Check(
        Fault.UPSIDE_DOWN,
        "it fits the references better when turned over",
        visible=0.25,
        vector="sketch",
        compare=comparisons.better_turned,
    ),
    "map_void": Check(
        Fault.SIGNAL_VOID,
        "it has no signal where the references have",
        by_protocol=True,
        vector="map",
        compare=comparisons.missing_signal,
    ),
    "discontinuity": Check(
        Fault.SHIFT, "the anatomy changes abruptly at slice {slice}", STRUCTURAL, visible=0.16
    ),
    "contrast": Check(
        Fault.ANOTHER_CONTRAST,
        "its tissues are not as bright or dark as the references'",
        vector="quantiles",
        compare=comparisons.log_distance,
    ),
    "map": Check(
        Fault.UNLIKE,
        "no single cause stands out, so look at its position and its contrast",
        by_protocol=True,
        vector="map",
        compare=comparisons.mismatch,
    ),
}
"""A gross fault fails finer checks too, so those that explain the most come first."""

WITHOUT_TEMPLATE = ("map_turned", "map_void", "map")
"""These stand in for the template. Disease and the head's position would fail them."""


@cache
def norms(family: Family) -> Mapping[str, Norm]:
    """Return each check's norm, which `benchmarks.screening.fit.norms` derives from good scans."""
    fitted = Family.HEAD if family is Family.HEAD else Family.STRUCTURAL
    with NORMS.open(encoding="utf-8") as table:
        rows = [row for row in csv.DictReader(table) if row["family"] == fitted]
    return {row["check"]: Norm(*(float(row[name]) for name in Norm._fields)) for row in rows}
