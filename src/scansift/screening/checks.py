"""Compare scans with references. Each check gives a number per scan; larger is more suspect."""

from collections.abc import Callable
from functools import cache, partial
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scansift.records import Floats
from scansift.screening.features import SKETCH_PX
from scansift.screening.limits import VISIBLE_FROM
from scansift.screening.measures import MEASURES
from scansift.screening.qc_scan import QcScan, QcScans
from scansift.screening.result import Fault

# Added to the references' variance in every direction, as a share of their total variance.
RIDGE = 0.1
NEIGHBOURS = 3
# A scan that matches the references better as it lies than when reoriented is in order, by
# whatever margin, so lower gains than this are not told apart.
MIN_REORIENTATION_GAIN = -0.1

Orientations = tuple[tuple[tuple[int, ...], tuple[int, ...]], ...]
"""Each is an order of the axes, and the axes that are then reversed."""

OTHER_PLANES: Orientations = tuple(
    (order, flips)
    for order in permutations(range(3))
    for count in range(4)
    for flips in combinations(range(3), count)
    if order[0] != 0
)


class Check(NamedTuple):
    """One comparison of scans with references. Its tolerance is in `limits.TOLERANCES`.

    Attributes:
        compute: Takes the scans and the references.
        specific: False if other faults fail it too. It then names a fault only in their absence.
    """

    fault: Fault
    compute: Callable[[QcScans, QcScans], Floats]
    specific: bool = True


def feature_deviations(references: Floats) -> Floats:
    """Return each feature's deviation, raised so that one that never varies cannot dominate."""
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
    scale = feature_deviations(references).astype(float)
    known, offsets = (references - references.mean(axis=0)) / scale, offsets / scale
    count, features = known.shape
    gram = known @ known.T + RIDGE * features * np.eye(count)
    explained = np.linalg.solve(gram, known @ offsets.T).T @ known
    weighted: Floats = (offsets - explained) / scale / features
    return weighted


def log_mahalanobis(vectors: Floats, references: Floats) -> Floats:
    """Return the log Mahalanobis distance of vectors (scans, features) from the references."""
    offsets = vectors - references.mean(axis=0)
    squared: Floats = (offsets * precision_times(offsets, references)).sum(axis=1)
    return np.log(np.maximum(squared, 1e-6)) / 2


def _vectors(of: Callable[[QcScan], Floats], *sets: QcScans) -> list[Floats]:
    """Return one feature of each set of scans, shaped (scans, values)."""
    return [np.array([of(scan).ravel() for scan in scans]) for scans in sets]


def _distance_check(fault: Fault, of: Callable[[QcScan], Floats]) -> Check:
    """Make the check of how far one feature lies from the references'."""
    return Check(fault, lambda *sets: log_mahalanobis(*_vectors(of, *sets)), specific=False)


def _measure(name: str, scans: QcScans, _references: QcScans, floor: float = -np.inf) -> Floats:
    values: Floats = np.array([scan.features.measure(name) for scan in scans])
    return np.maximum(values, floor)


def _motion(scans: QcScans, _references: QcScans) -> Floats:
    return np.array([scan.features.motion or 0.0 for scan in scans])


def _motion_projection(scans: QcScans, references: QcScans) -> Floats:
    """Return Fisher's discriminant between the references (0) and their moved copies (1)."""
    vectors, known = _vectors(lambda scan: scan.texture, scans, references)
    change = np.mean([each.features.motion_direction for each in references], axis=0)
    weights = precision_times(change[None], known)[0]
    shares: Floats = (vectors - known.mean(axis=0)) @ weights / (change @ weights + 1e-12)
    return shares


def _embedding_distance(scans: QcScans, references: QcScans) -> Floats:
    """Return the mean distance of each unit embedding from the nearest references'."""
    vectors, known = _vectors(lambda scan: scan.embedding, scans, references)
    distances = np.sqrt(np.maximum(2 - 2 * vectors @ known.T, 0))
    nearest: Floats = np.sort(distances, axis=1)[:, :NEIGHBOURS].mean(axis=1)
    return nearest


def _other_plane(scans: QcScans, references: QcScans) -> Floats:
    """Return 1 where the geometry gives a plane that no reference has."""
    planes = {each.features.plane for each in references} | {None}
    return np.array([len(planes) > 1 and s.features.plane not in planes for s in scans], float)


def _upside_down(scans: QcScans, references: QcScans) -> Floats:
    """Return how much better the pixels match the references with top and bottom exchanged."""
    flips: list[tuple[int, ...]] = [(1,), (1, 2)]
    if references[0].features.plane == "axial":
        flips += [(0,), (0, 1)]
    return _reorientation_gain(tuple(((0, 1, 2), axes) for axes in flips), scans, references)


def _reorientation_gain(orientations: Orientations, scans: QcScans, references: QcScans) -> Floats:
    """Return the log ratio of each scan's mismatch as it lies to that in the best orientation.

    An orientation counts for less if it still matches worse than the references match each other.
    """
    own, known = _vectors(lambda scan: scan.features.sketch, scans, references)

    def mismatch(sketches: Floats, skip: int = 0) -> Floats:
        correlations = np.sort(sketches @ known.T)[..., ::-1]
        logs: Floats = np.log(1.02 - correlations[..., skip : skip + NEIGHBOURS].mean(axis=-1))
        return logs

    best = mismatch(own[:, _source_voxels(orientations)]).min(axis=1)
    shortfall = np.maximum(best - mismatch(known, skip=1).max(), 0)
    gain: Floats = np.maximum(mismatch(own) - best - shortfall / 2, MIN_REORIENTATION_GAIN)
    return gain


@cache
def _source_voxels(orientations: Orientations) -> NDArray[np.intp]:
    """Return where each voxel of a sketch comes from in each orientation."""
    cube = np.arange(SKETCH_PX**3).reshape([SKETCH_PX] * 3)
    return np.array([np.flip(cube.transpose(axes), flips).ravel() for axes, flips in orientations])


CHECKS = {
    **{name: Check(each.fault, partial(_measure, name)) for name, each in MEASURES.items()},
    "other_plane": Check(Fault.WRONG_PLANE, _other_plane),
    "resliced": Check(Fault.WRONG_PLANE, partial(_reorientation_gain, OTHER_PLANES)),
    "upside_down": Check(Fault.UPSIDE_DOWN, _upside_down),
    "motion_projection": Check(Fault.GHOSTING_OR_BLUR, _motion_projection, specific=False),
    "motion": Check(Fault.GHOSTING_OR_BLUR, _motion, specific=False),
    "embedding_distance": Check(Fault.ANOTHER_CONTRAST, _embedding_distance, specific=False),
    "contrast": _distance_check(Fault.ANOTHER_CONTRAST, lambda scan: scan.features.contrast),
    "levels": _distance_check(Fault.ANOTHER_CONTRAST, lambda scan: scan.features.levels),
    "texture": _distance_check(Fault.UNLIKE, lambda scan: scan.texture),
    "layout": _distance_check(Fault.UNLIKE, lambda scan: scan.features.layout),
    **{
        f"visible_{name}": Check(MEASURES[name].fault, partial(_measure, name, floor=floor))
        for name, floor in VISIBLE_FROM.items()
    },
}


def checks_for(*faults: Fault) -> NDArray[np.bool_]:
    """Mark the checks that look for any of these faults."""
    return np.array([check.fault in faults for check in CHECKS.values()])


def run_checks(scans: QcScans, references: QcScans) -> Floats:
    """Return every check of every scan, shaped (scans, checks)."""
    return np.stack([check.compute(scans, references) for check in CHECKS.values()], axis=1)
