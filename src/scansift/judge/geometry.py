"""What a scan's size and colour say of it, which its slices do not show."""

import numpy as np

from scansift.classes import CORE
from scansift.judge.testimony import NON_HEAD
from scansift.records import Embedding, Floats

Chances = dict[str, float]

LOCALIZER, PICTURE = "localizer", "picture"
# So few slices this far apart are more often a localizer than a scan.
SPARSE_SLICES, SPARSE_MM = 9, 7.0
# A localizer has at most so many slices, or else pixels this coarse.
LOCALIZER_SLICES, LOCALIZER_PIXEL_MM = 15, 1.5
# No scan of the head and neck is this long. Only its top is shown to the networks.
WHOLE_BODY_MM = 550
# The share of the head classes' chances that each of these signs takes: enough to deny them `ok`.
SPARSE_SHARE, SIGN_SHARE = 0.4, 0.8


def with_geometry(chances: Chances, embedding: Embedding) -> Chances:
    """Move chance from the classes of head scan to what the geometry suggests."""
    if why_sparse(embedding):
        chances = _moved(chances, LOCALIZER, SPARSE_SHARE)
    if _length_mm(embedding) > WHOLE_BODY_MM:
        chances = _moved(chances, NON_HEAD, SIGN_SHARE)
    return _moved(chances, PICTURE, SIGN_SHARE) if embedding.colour else chances


def why_sparse(embedding: Embedding) -> str | None:
    """A localizer has the contrast of a real scan, so only its geometry gives it away."""
    for count, step_mm in zip(embedding.shape, embedding.voxel_mm or (), strict=False):
        if count <= SPARSE_SLICES and step_mm >= SPARSE_MM:
            slices = "One slice" if count == 1 else f"Only {count} slices"
            return f"{slices} of {step_mm:.0f} mm: perhaps a localizer."
    return None


def could_be_localizer(embedding: Embedding) -> bool:
    """Tell whether the scan is as quick to take as a localizer is."""
    is_coarse = min(embedding.voxel_mm or (0,)) >= LOCALIZER_PIXEL_MM
    return is_coarse or min(embedding.shape) <= LOCALIZER_SLICES


def log_sizes(embedding: Embedding) -> Floats:
    """Give the sides of a voxel and of the scan, whatever the order of its axes."""
    voxel_mm = np.array(embedding.voxel_mm or (1, 1, 1))
    sizes: Floats = np.log(np.sort([voxel_mm, voxel_mm * embedding.shape]).ravel().clip(1e-4))
    return sizes


def _length_mm(embedding: Embedding) -> float:
    """Measure from head to foot, which in upright slices is taken to be their longer side."""
    if embedding.voxel_mm is None:
        return 0
    sides = [count * mm for count, mm in zip(embedding.shape, embedding.voxel_mm, strict=True)]
    return sides[2] if embedding.plane == "axial" else max(sides[:2])


def _moved(chances: Chances, label: str, share: float) -> Chances:
    taken = {each: chances[each] * share for each in CORE if each in chances}
    kept = {each: chance - taken.get(each, 0) for each, chance in chances.items()}
    return kept | {label: kept.get(label, 0) + sum(taken.values())} if taken else chances
