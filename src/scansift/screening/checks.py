"""Comparing scans with references. Every check gives one number a scan; larger is more suspect."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import combinations, permutations

import numpy as np
from numpy.typing import NDArray

from scansift.records import Floats
from scansift.screening.features import SKETCH_PX
from scansift.screening.measures import AIR_NOISE, BLUR, GHOSTING, MEASURES
from scansift.screening.qc_scan import QcScan, QcScans
from scansift.screening.result import Fault

# Added to the references' variance in every direction, as a share of their total variance.
RIDGE = 0.1
NEIGHBOURS = 3
# A scan that matches the references better as it lies than when turned is in order, whatever
# the margin, so larger margins than this are not told apart.
UPRIGHT = -0.1

Turns = tuple[tuple[tuple[int, ...], tuple[int, ...]], ...]
"""Each is an order of the axes, and the axes that are then reversed."""

RESLICINGS: Turns = tuple(
    (order, flips)
    for order in permutations(range(3))
    for count in range(4)
    for flips in combinations(range(3), count)
    if order[0] != 0
)


@dataclass(frozen=True)
class Check:
    """One comparison of scans with references.

    Attributes:
        least_spread: Good scans are taken to vary this much, however alike the references are.
        vague: Whether other faults fail it too, so that it names a fault only if they are absent.
        tail: How far good scans stray, beside a normal curve of the same deviation.
        by_site: Whether the good scans of different sites differ widely in it.
    """

    fault: Fault
    least_spread: float
    of: Callable[[QcScans, QcScans], Floats]
    vague: bool = False
    tail: float = 1
    by_site: bool = False


def spread(references: Floats) -> Floats:
    """Each feature's deviation, raised a little so that one that never varies cannot dominate."""
    variance = references.var(axis=0)
    raised: Floats = variance + 0.1 * np.median(variance) + 0.01 * variance.mean() + 1e-12
    return np.sqrt(raised)


def precision_times(offsets: Floats, references: Floats) -> Floats:
    """Multiply by the inverse of the references' shrunk covariance, by the Woodbury identity.

    What remains of an offset is the part that the references' own differences, such as those
    between sites, do not explain.

    Args:
        offsets: Shape (any, features).
        references: Shape (references, features).
    """
    scale = spread(references).astype(float)
    known, offsets = (references - references.mean(axis=0)) / scale, offsets / scale
    count, features = known.shape
    gram = known @ known.T + RIDGE * features * np.eye(count)
    explained = np.linalg.solve(gram, known @ offsets.T).T @ known
    weighted: Floats = (offsets - explained) / scale / features
    return weighted


def novelty(vectors: Floats, references: Floats) -> Floats:
    """The log Mahalanobis distance of vectors (scans, features) from the references."""
    offsets = vectors - references.mean(axis=0)
    squared: Floats = (offsets * precision_times(offsets, references)).sum(axis=1)
    return np.log(np.maximum(squared, 1e-6)) / 2


def shakiness(scans: QcScans, references: QcScans) -> Floats:
    """How far the texture has gone the way that motion takes the references', where 1 is all of it.

    This is Fisher's discriminant between the references and their shaken copies.
    """
    vectors, known = (np.array([t.texture for t in s]) for s in (scans, references))
    motion_direction = np.mean([each.features.motion_direction for each in references], axis=0)
    direction = precision_times(motion_direction[None], known)[0]
    shares: Floats = (
        (vectors - known.mean(axis=0)) @ direction / (motion_direction @ direction + 1e-12)
    )
    return shares


def motion(scans: QcScans, _references: QcScans) -> Floats:
    """The shipped gauge of motion, or zeros with an encoder that has none."""
    return np.array([each.features.motion or 0.0 for each in scans])


def other_contrast(scans: QcScans, references: QcScans) -> Floats:
    """How far the embedding's direction is from the nearest references'."""
    vectors, known = (np.array([t.direction for t in s]) for s in (scans, references))
    distances = np.sqrt(np.maximum(2 - 2 * vectors @ known.T, 0))
    nearest: Floats = np.sort(distances, axis=1)[:, :NEIGHBOURS].mean(axis=1)
    return nearest


def _novelty_of(trait: Callable[[QcScan], Floats], scans: QcScans, references: QcScans) -> Floats:
    vectors, known = (np.array([trait(each).ravel() for each in s]) for s in (scans, references))
    return novelty(vectors, known)


def _measure(index: int, scans: QcScans, _references: QcScans) -> Floats:
    return np.array([each.features.measures[index] for each in scans])


def _visible(index: int, floor: float, scans: QcScans, references: QcScans) -> Floats:
    """Sites differ widely in what is too faint to see, which would hide what can be seen."""
    return np.maximum(_measure(index, scans, references), floor)


def _unlikeness(
    fault: Fault, least_spread: float, of: Callable[[QcScans, QcScans], Floats]
) -> Check:
    """Anatomy and disease make some good scans unlike all others."""
    return Check(fault, least_spread, of, vague=True, tail=1.35, by_site=fault is Fault.UNLIKE)


def other_plane(scans: QcScans, references: QcScans) -> Floats:
    """1 where the geometry gives a plane that no reference has."""
    planes = {each.features.plane for each in references} | {None}
    return np.array(
        [len(planes) > 1 and each.features.plane not in planes for each in scans], float
    )


def turned_over(scans: QcScans, references: QcScans) -> Floats:
    """How much better the pixels match the references with top and bottom exchanged."""
    flips: list[tuple[int, ...]] = [(1,), (1, 2)]
    if references[0].features.plane == "axial":
        flips += [(0,), (0, 1)]
    return _gain_from(tuple(((0, 1, 2), axes) for axes in flips), scans, references)


def resliced(scans: QcScans, references: QcScans) -> Floats:
    """How much better the pixels match the references when cut in another plane."""
    return _gain_from(RESLICINGS, scans, references)


def _gain_from(turns: Turns, scans: QcScans, references: QcScans) -> Floats:
    """The log ratio of the mismatch as each scan lies to that after the best of some turns.

    A turn counts for less if it still matches worse than the references match each other.
    """
    own, known = (np.array([t.features.sketch.ravel() for t in s]) for s in (scans, references))

    def mismatch(sketches: Floats, itself: int = 0) -> Floats:
        correlations = np.sort(sketches @ known.T)[..., ::-1]
        logs: Floats = np.log(1.02 - correlations[..., itself : itself + NEIGHBOURS].mean(axis=-1))
        return logs

    best = mismatch(own[:, _turned(turns)]).min(axis=1)
    shortfall = np.maximum(best - mismatch(known, itself=1).max(), 0)
    gain: Floats = np.maximum(mismatch(own) - best - shortfall / 2, UPRIGHT)
    return gain


@cache
def _turned(turns: Turns) -> NDArray[np.intp]:
    """Where each voxel of a sketch comes from after each turn."""
    places = np.arange(SKETCH_PX**3).reshape([SKETCH_PX] * 3)
    return np.array([np.flip(places.transpose(order), flips).ravel() for order, flips in turns])


CHECKS = (
    *(
        Check(
            measure.fault,
            measure.least_spread,
            partial(_measure, index),
            by_site=index >= AIR_NOISE,
        )
        for index, measure in enumerate(MEASURES)
    ),
    Check(Fault.WRONG_PLANE, 0.05, other_plane),
    Check(Fault.WRONG_PLANE, 0.07, resliced),
    Check(Fault.UPSIDE_DOWN, 0.05, turned_over),
    Check(Fault.GHOSTING_OR_BLUR, 0.035, shakiness, vague=True, by_site=True),
    Check(Fault.GHOSTING_OR_BLUR, 0.2, motion, vague=True, by_site=True),
    _unlikeness(Fault.ANOTHER_CONTRAST, 0.06, other_contrast),
    _unlikeness(Fault.ANOTHER_CONTRAST, 0.1, partial(_novelty_of, lambda t: t.features.contrast)),
    _unlikeness(Fault.ANOTHER_CONTRAST, 0.3, partial(_novelty_of, lambda t: t.features.levels)),
    _unlikeness(Fault.UNLIKE, 0.1, partial(_novelty_of, lambda t: t.texture)),
    _unlikeness(Fault.UNLIKE, 0.15, partial(_novelty_of, lambda t: t.features.layout)),
    Check(Fault.NOISE, 0.1, partial(_visible, AIR_NOISE, -4.1)),
    Check(Fault.GHOSTING_OR_BLUR, 0.11, partial(_visible, GHOSTING, -3.5), tail=0.85),
    Check(Fault.GHOSTING_OR_BLUR, 0.15, partial(_visible, BLUR, 0)),
)


def run_checks(scans: QcScans, references: QcScans) -> Floats:
    """Return every check of every scan, shaped (scans, checks)."""
    return np.stack([check.of(scans, references) for check in CHECKS], axis=1)
