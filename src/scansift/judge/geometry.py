"""What a scan's size, colour and time course say of it, which its slices do not show."""

import numpy as np

from scansift.classes import CLASSES, CORE, LOCALIZER, NON_HEAD, PERFUSION, PICTURE
from scansift.judge.weighing import Weighing
from scansift.prediction import Probabilities
from scansift.records import Embedding, Floats

# So few slices this far apart are more often a localizer than a scan.
SPARSE_SLICES, SPARSE_MM = 9, 7.0
# A localizer has at most so many slices, or else pixels this coarse.
LOCALIZER_SLICES, LOCALIZER_PIXEL_MM = 15, 1.5
# No scan of the head and neck is this long. Only its top is shown to the networks.
WHOLE_BODY_MM = 550


def with_geometry(
    probabilities: Probabilities, embedding: Embedding, weighing: Weighing
) -> Probabilities:
    """Move probability from the classes of head scan to the label that the geometry suggests."""
    if embedding.bolus:
        probabilities = _moved(probabilities, PERFUSION, 1, CLASSES[PERFUSION].looks_like)
    if why_sparse(embedding):
        probabilities = _moved(probabilities, LOCALIZER, weighing.sparse_share)
    if _length_mm(embedding) > WHOLE_BODY_MM:
        probabilities = _moved(probabilities, NON_HEAD, weighing.clear_share)
    if embedding.colour:
        probabilities = _moved(probabilities, PICTURE, weighing.clear_share)
    return probabilities


def why_sparse(embedding: Embedding) -> str | None:
    """Say in a sentence that a scan has only a few thick slices, as a localizer has, or None."""
    for count, step_mm in zip(embedding.shape, embedding.voxel_mm or (), strict=False):
        if count <= SPARSE_SLICES and step_mm >= SPARSE_MM:
            slices = "One slice" if count == 1 else f"Only {count} slices"
            return f"{slices} of {step_mm:.0f} mm: perhaps a localizer."
    return None


def could_be(label: str | None, embedding: Embedding) -> bool:
    """Say whether a scan has the size for a label: perfusion is a series, a localizer is quick."""
    if label != LOCALIZER:
        return label != PERFUSION or embedding.volumes > 1
    is_coarse = min(embedding.voxel_mm or (0,)) >= LOCALIZER_PIXEL_MM
    return is_coarse or min(embedding.shape) <= LOCALIZER_SLICES


def log_sizes(embedding: Embedding) -> Floats:
    """Return the logs of the sides of a voxel and of the scan, whatever the order of its axes."""
    voxel_mm = np.array(embedding.voxel_mm or (1, 1, 1))
    sizes: Floats = np.log(np.sort([voxel_mm, voxel_mm * embedding.shape]).ravel().clip(1e-4))
    return sizes


def _length_mm(embedding: Embedding) -> float:
    """Measure from head to foot, which in upright slices is taken to be their longer side."""
    if embedding.voxel_mm is None:
        return 0
    sides = [count * mm for count, mm in zip(embedding.shape, embedding.voxel_mm, strict=True)]
    return sides[2] if embedding.plane == "axial" else max(sides[:2])


def _moved(
    probabilities: Probabilities, label: str, share: float, sources: tuple[str, ...] = CORE
) -> Probabilities:
    taken = {each: probabilities[each] * share for each in sources if each in probabilities}
    kept = {each: before - taken.get(each, 0) for each, before in probabilities.items()}
    return kept | {label: kept.get(label, 0) + sum(taken.values())} if taken else probabilities
