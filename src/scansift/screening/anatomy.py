"""What a head gives away: whether it shows a face, whether it is stripped, and its signature."""

from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Self

import numpy as np

from scansift.records import Floats
from scansift.screening import template
from scansift.screening.brain_fit import fitted_to_brain
from scansift.screening.grids import smoothed
from scansift.screening.head import Head
from scansift.screening.images import ANATOMY
from scansift.screening.placement import FAIR_FIT
from scansift.screening.signature import Signature

# Boxes in the template, in mm: from the midline, forward, and up.
NOSE = ((0, 8), (192, 212), (52, 80))
EYES = ((24, 40), (188, 200), (76, 92))
# Skin is faint in some contrasts, so it takes far less than anatomy to count as still there.
NOT_ERASED = 0.03
# The shares of each box that hold tissue: at most in a faceless scan, and at least in a face.
NOSE_GONE, EYES_GONE, NOSE_SHOWN, EYES_SHOWN = 0.2, 0.65, 0.5, 0.6
# The same for all that lies around the brain.
STRIPPED, WHOLE = 0.15, 0.35
LEAST_COVERAGE, LEAST_OF_EYES = 0.3, 0.2


@dataclass(frozen=True, slots=True)
class Anatomy:
    """The fields of the same names in a row, and a packed `Signature`. None means not known."""

    face: bool | None = None
    stripped: bool | None = None
    signature: bytes | None = None

    @classmethod
    def of(cls, head: Head | None) -> Self:
        """Look at a scan's head, if one has been placed."""
        if head is None:
            return cls()
        brain = fitted_to_brain(head)
        if (signature := Signature.of(brain)) is None:
            return cls()
        if head.placement.is_slab or head.coverage() < LEAST_COVERAGE:
            return cls(signature=signature.packed())
        fits = head.placement.misfit < FAIR_FIT or signature.is_aligned
        stripped = _is_stripped(head) if fits else None
        face = False if stripped else _shows_face(brain) if signature.is_aligned else None
        return cls(face, stripped, signature.packed())


def _shows_face(head: Head) -> bool | None:
    nose, eyes = (_brightness(head, _box(each)) for each in (NOSE, EYES))
    # Eyes that the field of view only cuts through are still there.
    seen = max(float(np.mean(~np.isnan(eyes))), LEAST_OF_EYES)
    if np.mean(nose > NOT_ERASED) < NOSE_GONE and np.mean(eyes > NOT_ERASED) < EYES_GONE * seen:
        return False
    is_shown = np.mean(nose > ANATOMY / 2) > NOSE_SHOWN and np.mean(eyes > ANATOMY / 2) > EYES_SHOWN
    return True if is_shown else None


def _is_stripped(head: Head) -> bool | None:
    around = _brightness(head, _around_brain())
    left, seen = np.sum(around > NOT_ERASED), np.sum(~np.isnan(around))
    return True if left < STRIPPED * seen else False if left > WHOLE * seen else None


def _brightness(head: Head, positions_mm: Floats) -> Floats:
    """Return the scan's brightness at places in the template, and NaN beyond its edges."""
    grid, places_mm = head.images.grid, head.placement.in_scan(positions_mm)
    within = ((places_mm > 0) & (places_mm < grid.extent_mm[:, None])).all(axis=0)
    return np.where(within, grid.at(places_mm), np.nan)


@cache
def _box(sides_mm: tuple[tuple[int, int], ...]) -> Floats:
    across, forward, up = (np.arange(low, high + 1, template.VOXEL_MM) for low, high in sides_mm)
    both_sides = template.CENTRE_MM[0] + np.union1d(across, -across)
    return np.array(list(product(both_sides, forward, up)), np.float32).T


@cache
def _around_brain() -> Floats:
    """Return places in the scalp, the face and the neck that are well clear of the brain."""
    is_clear = smoothed(template.share_of(*template.BRAIN), (1.5, 1.5, 1.5)) < 0.04
    is_tissue = template.share_of("scalp", "eyes", "face", "neck") > 0.5
    return template.tissues().positions_mm(is_clear & is_tissue)[:, ::7]
