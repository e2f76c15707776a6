"""Read the references of a profile of format 1 or 2, and give the checks that suit them.

Format 1 has the arrays of format 2, but no id, label or protocol of any reference.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from scansift.migrations.features_v2 import MEASURES
from scansift.records import Floats, Plane
from scansift.screening.check import Check, Norm
from scansift.screening.checks import CHECKS
from scansift.screening.comparisons import log_mahalanobis, precision_times
from scansift.screening.features import QcFeatures
from scansift.screening.measurement import Measurement
from scansift.screening.qc_scan import QcScans
from scansift.screening.references import ExtraChecks, References
from scansift.screening.result import Fault
from scansift.screening.selection import select_references

_ARRAYS = ("measures", "texture", "tremor", "layout", "sketch", "contrast", "levels")
_ANY_AMOUNT = Measurement(1000)
_OFF_CENTRE = Check(Fault.OUT_OF_VIEW, "the anatomy is off centre or cut off")
# The start of a measure's name, its check, and its spread in one site and across sites.
_TOLERANCES = (
    ("v2_off_centre", _OFF_CENTRE, 0.04, 0.04),
    ("v2_cut_off", _OFF_CENTRE, 0.25, 0.25),
    ("v2_air_noise", CHECKS["noise"], 0.125, 0.3),
    ("v2_tissue_noise", CHECKS["noise"], 0.125, 0.3),
    ("v2_ghosting", CHECKS["ghosting"], 0.14, 0.35),
    ("v2_blur", CHECKS["blur"], 0.22, 0.55),
)


def read_features(
    stored: Mapping[str, Floats],
    number: int,
    planes: Sequence[Plane | None],
    by_design: Collection[Fault],
) -> Iterator[QcFeatures]:
    """Yield the features of each reference in the profile's group `number`.

    Args:
        by_design: Faults that nearly all of them have. Today's checks cannot tell how much.
    """
    waived = {*by_design, Fault.OUT_OF_VIEW}
    unknown = {name: _ANY_AMOUNT for name, check in CHECKS.items() if check.fault in waived}
    for plane, *arrays in zip(planes, *(stored[f"{number}.{n}"] for n in _ARRAYS), strict=True):
        vectors = dict(zip(_ARRAYS, arrays, strict=True))
        values = map(Measurement, vectors["measures"][-len(MEASURES) :].tolist())
        yield QcFeatures(plane, unknown | dict(zip(MEASURES, values, strict=True)), vectors)


def excusing_outliers(references: References) -> References:
    """Format 1 kept moved and noisy references, which must not widen what passes."""
    return replace(references, excused=frozenset(select_references(references, given=True)[1]))


def former_checks(references: QcScans) -> ExtraChecks:
    """Return the checks of those releases, if any of the references is from one."""
    changes = [s.features.vectors["tremor"] for s in references if "tremor" in s.features.vectors]
    if not changes:
        return {}
    checks = {
        name: (check, Norm(0, across, within))
        for name in MEASURES
        for start, check, within, across in _TOLERANCES
        if name.startswith(start)
    }
    motion = partial(_motion, np.mean(changes, axis=0))
    return checks | {
        "v2_motion": (
            CHECKS["log_motion"]._replace(vector="texture", compare=motion),
            Norm(0, 0.11, 0.045),
        ),
        "v2_levels": (CHECKS["contrast"]._replace(vector="levels"), Norm(0, 0.5, 0.5)),
        "v2_texture": (
            CHECKS["map"]._replace(vector="texture", compare=_distance),
            Norm(0, 0.42, 0.17),
        ),
    }


def _motion(change: Floats, textures: Floats, references: Floats) -> Floats:
    """Return Fisher's discriminant between the references (0) and their moved copies (1)."""
    own, known = textures.mean(axis=1), references.mean(axis=1)
    weights = precision_times(change[None], known)[0]
    shares: Floats = (own - known.mean(axis=0)) @ weights / (change @ weights + 1e-12)
    return shares


def _distance(textures: Floats, references: Floats) -> Floats:
    return log_mahalanobis(textures.mean(axis=1), references.mean(axis=1))
