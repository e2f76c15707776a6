"""The textbook MR sequences, with the labels that each gives.

A header is set against all of them, and a fact that it lacks rules none out. So the less that
is left of a header, the less it claims. Ranges span clinical and research use from 0.3 to 7 T.
"""

import math
import re
from dataclasses import dataclass

from scansift.judge.facts import Echo, Facts
from scansift.judge.testimony import Odds
from scansift.judge.words import has

Range = tuple[float, float]

_ANY: Range = (0, math.inf)
_WEIGHTED_B = 100  # s/mm². Below it, a scan may be a b=0 image.
_UP = math.inf


@dataclass(frozen=True, slots=True)
class _Sequence:
    """One way of acquiring an image. Times are in ms, and None allows either."""

    odds: Odds
    echo: Echo | None
    tr: Range = _ANY
    te: Range = _ANY
    ti: Range | None = None
    flip: Range = _ANY
    thickness: Range = _ANY
    inverted: bool | None = None
    planar: bool | None = False
    dimensions: int | None = None

    def fits(self, facts: Facts) -> bool:
        kinds = (
            (self.echo, facts.echo),
            (self.planar, facts.planar),
            (True if self.ti else self.inverted, facts.inverted),
            (self.dimensions, facts.dimensions),
        )
        ranges = (
            (self.tr, facts.tr_ms),
            (self.te, facts.te_ms),
            (self.ti or _ANY, facts.ti_ms),
            (self.flip, facts.flip_degrees),
            (self.thickness, facts.thickness_mm),
        )
        return all(None in (own, seen) or own == seen for own, seen in kinds) and all(
            value is None or low <= value <= high for (low, high), value in ranges
        )


_DIFFUSION: Odds = {"DWI": 1, "fieldmap": 0.05, "SBRef": 0.03}
_FUNCTIONAL: Odds = {"BOLD": 1, "SBRef": 1, "fieldmap": 0.3, "ASL": 0.1, "SWI": 0.03, "map": 0.05}
_SPIN_PLANAR: Odds = {"DWI": 1, "fieldmap": 1, "SBRef": 1, "BOLD": 0.15, "T2w": 0.02}

# fmt: off
_SPIN_ECHO = (
    _Sequence({"T1w": 1, "localizer": 0.03}, "spin", tr=(100, 1000), te=(4, 40)),
    _Sequence({"T1w": 1, "PD": 1}, "spin", tr=(1000, 1600), te=(5, 45), inverted=False),
    _Sequence({"PD": 1, "unknown": 0.15}, "spin", tr=(1600, _UP), te=(5, 58), inverted=False),
    _Sequence({"T2w": 1, "FLAIR": 0.01}, "spin", tr=(1000, _UP), te=(45, _UP), inverted=False),
    # Converters and anonymisers drop the inversion time of some FLAIR.
    _Sequence({"FLAIR": 0.1}, "spin", tr=(7500, 12000), te=(75, 180), inverted=False),
    _Sequence({"FLAIR": 0.1}, "spin", tr=(4500, 9000), te=(250, _UP), inverted=False),
    # Single-shot
    _Sequence({"T2w": 1, "localizer": 0.35}, "spin", tr=(400, 2000), te=(45, _UP), dimensions=2),
    _Sequence({"localizer": 1}, "spin", tr=(400, 2000), te=(45, _UP), thickness=(7.5, _UP),
              inverted=False, dimensions=2),
    # FLAIR, T1 FLAIR, STIR or SPAIR, and double inversion
    _Sequence({"FLAIR": 1}, "spin", tr=(3400, _UP), te=(60, _UP), ti=(1300, 3200)),
    _Sequence({"T1w": 1, "unknown": 0.15}, "spin", tr=(1000, 4500), te=(5, 45), ti=(300, 1400)),
    _Sequence({"T1w": 0.3, "unknown": 0.3}, "spin", tr=(4500, _UP), te=(5, 80), ti=(300, 1300)),
    _Sequence({"unknown": 1, "T2w": 1, "PD": 0.2}, "spin", tr=(1500, _UP), te=(10, _UP),
              ti=(1, 300)),
    _Sequence({"unknown": 1}, "spin", tr=(5000, 8000), te=(100, _UP), ti=(2450, 3800),
              dimensions=3),
)
_GRADIENT_ECHO = (
    # MPRAGE, as Siemens times it: from one inversion to the next
    _Sequence({"T1w": 1, "MP2RAGE": 0.02}, "gradient", tr=(900, 4000), te=(0, 9), ti=(300, 1700)),
    _Sequence({"T1w": 1, "PD": 1}, "gradient", tr=(900, 4000), te=(0, 6), flip=(0, 20),
              inverted=False),
    _Sequence({"MP2RAGE": 1, "T1w": 0.3}, "gradient", tr=(4000, 9000), te=(0, 9), ti=(500, 1500),
              flip=(0, 12)),
    _Sequence({"MP2RAGE": 1, "PD": 0.05}, "gradient", tr=(3000, _UP), te=(0, 15),
              ti=(1800, 4500), flip=(0, 12)),
    # Fast spoiled, with or without preparation: BRAVO, TFE, VIBE, and the scouts
    _Sequence({"T1w": 1, "localizer": 0.05, "MRA": 0.05, "fieldmap": 0.05}, "gradient",
              tr=(0, 16), te=(0, 8), flip=(0, 35), thickness=(0, 5)),
    _Sequence({"localizer": 1}, "gradient", tr=(0, 4.6), flip=(0, 10), thickness=(1.4, _UP),
              inverted=False),
    _Sequence({"localizer": 1, "T1w": 0.1}, "gradient", tr=(0, 60), te=(0, 8), thickness=(4, _UP),
              dimensions=2),
    # Angiography with agent, then balanced sequences
    _Sequence({"MRA": 1}, "gradient", tr=(0, 8), flip=(18, 45), dimensions=3),
    _Sequence({"T2w": 1, "unknown": 1}, "gradient", tr=(0, 16), flip=(35, 90)),
    # Time of flight, and the classic SPGR that it resembles
    _Sequence({"MRA": 1, "T1w": 1, "SWI": 0.2, "fieldmap": 0.2, "unknown": 0.3}, "gradient",
              tr=(16, 60), te=(0, 9), flip=(14, 90), thickness=(0, 6)),
    _Sequence({"unknown": 1, "T1w": 0.6, "SWI": 0.6, "fieldmap": 0.6, "PD": 0.6, "MRA": 0.1},
              "gradient", tr=(16, 100), te=(0, 9), flip=(0, 16)),
    # 2D FLASH, and the field maps that share its timings
    _Sequence({"T1w": 1, "fieldmap": 0.35, "localizer": 0.1}, "gradient", tr=(60, 900), te=(0, 9),
              flip=(45, 110)),
    _Sequence({"fieldmap": 1}, "gradient", tr=(350, 1500), te=(3.5, 13), flip=(35, 90)),
    _Sequence({"fieldmap": 1, "SWI": 0.5, "T1w": 0.3, "localizer": 0.3, "PD": 0.3, "unknown": 0.3},
              "gradient", tr=(60, 1500), te=(0, 12), flip=(0, 45)),
    # T2*
    _Sequence({"SWI": 1, "fieldmap": 0.03, "unknown": 0.1}, "gradient", tr=(15, 2000), te=(9, 70),
              flip=(0, 40)),
    _Sequence({"SWI": 1}, "gradient", tr=(200, 2000), te=(13, 70), flip=(0, 65)),
)
_FAST_READOUTS = (
    _Sequence(_FUNCTIONAL, "gradient", tr=(200, 3400), te=(9, 66), flip=(0, 100), planar=True),
    _Sequence(_FUNCTIONAL, "gradient", tr=(3400, _UP), te=(17, 66), planar=True),
    _Sequence({"BOLD": 1, "SWI": 1}, "gradient", tr=(30, 200), te=(9, 66), planar=True),
    _Sequence(_SPIN_PLANAR, "spin", tr=(500, _UP), te=(38, 200), flip=(0, 100), planar=True,
              dimensions=2),
    _Sequence({"BOLD": 1, "fieldmap": 1}, "spin", te=(20, 45), planar=True),
    _Sequence({"ASL": 1}, None, tr=(2400, _UP), te=(0, 21), flip=(60, 180), planar=True),
    _Sequence({"ASL": 1}, "spin", tr=(2400, _UP), te=(0, 45), flip=(90, 180), planar=True,
              dimensions=3),
    # Spiral and GRASE, which few vendors code as echo-planar
    _Sequence({"ASL": 1}, None, tr=(3400, _UP), te=(0, 21), flip=(60, 180), thickness=(2.5, 10),
              dimensions=3),
)
_SEQUENCES = (*_SPIN_ECHO, *_GRADIENT_ECHO, *_FAST_READOUTS)

# Vendors' own names for a sequence, which the operator cannot edit.
_BY_NAME: tuple[tuple[str, Odds], ...] = (
    (r"\bfm[23]d|pepolar|b0map|field_?map", {"fieldmap": 1}),
    (r"asl|\btgse|\bgrs3d", {"ASL": 1}),
    (r"\b(ep|re|ez)_?b\d|dwi|dti|\bepi2\b", _DIFFUSION),
    (r"\bfl[23]d\w*_t|tof|\bpc[23]d|\bpca\b|inhance", {"MRA": 1, "unknown": 0.1}),
    (r"\bswi|swan|\bme[23]d|merge", {"SWI": 1}),
    (r"\b(ci|tfi)[23]d|fiesta|\bb-?[ft]fe", {"T2w": 1, "unknown": 1, "localizer": 0.2}),
    (r"scout|3-?plane", {"localizer": 1}),
)
# fmt: on


def acquired(facts: Facts) -> Odds:
    """Return the odds of the labels that an MR sequence can give. Empty if none is known to fit."""
    if facts.is_single_band_reference:
        return {"SBRef": 1}
    if (facts.largest_b or 0) >= _WEIGHTED_B:
        return _DIFFUSION
    if facts.is_labelled:
        return {"ASL": 1}
    named = next((odds for name, odds in _BY_NAME if re.search(name, facts.sequence)), None)
    if named is _DIFFUSION or has("diffusion", facts.image_type):
        return {**_DIFFUSION, "fieldmap": 0.3}  # with no b-value, it may be a reversed b=0 image
    if named:
        return named
    if has("tof|vasctof", facts.options) or has("angio|pca|tof", facts.image_type):
        return {"MRA": 1, "unknown": 0.1}
    if facts.is_angiography and (facts.te_ms or 0) < 9:  # any flow-compensated scan may set it
        return {"MRA": 1, "T1w": 0.2, "localizer": 0.1, "unknown": 0.1}
    if has("fmri", facts.image_type):
        return _FUNCTIONAL
    return _by_timings(facts)


def _by_timings(facts: Facts) -> Odds:
    odds: dict[str, float] = {}
    if facts.te_ms or facts.ti_ms or facts.planar or (facts.echo and facts.tr_ms):
        for sequence in _SEQUENCES:
            if sequence.fits(facts):
                odds |= {key: max(odds.get(key, 0), each) for key, each in sequence.odds.items()}
    return odds
