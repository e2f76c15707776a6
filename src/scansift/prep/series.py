"""Measure how a 4D series varies, which is what tells DWI, BOLD and ASL apart."""

from typing import Any

import numpy as np

from scansift.prep.orient import View

# Diffusion series may begin with several b=0 volumes, so later ones are probed too.
PROBED_VOLUMES = (1, 2, 5, 12)
# More change than noise and head motion make: another b-value, echo or preparation.
GROSS_CHANGE = 0.25
# A run that follows a bolus has so many volumes, and the bolus comes within the first of them.
BOLUS_RUN_VOLUMES, BOLUS_WITHIN = range(15, 201), 64
# It changes a slice's mean signal by this share or more, which brain activity never does.
BOLUS_CHANGE = 0.06


def comparison_volume(view: View, index: int) -> int:
    """Return the volume to compare with the first: the next, unless a later one differs much.

    Args:
        view: Of a series with at least two volumes.
        index: The slice to compare.
    """
    first = view.read([index])
    for volume in sorted({min(each, view.volume.volumes - 1) for each in PROBED_VOLUMES}):
        if np.abs(view.read([index], volume) - first).mean() > GROSS_CHANGE * np.abs(first).mean():
            return volume
    return 1


def has_bolus(view: View) -> bool:
    """Tell whether a steady signal gradually rises, or dips and recovers, as agent passes."""
    if view.volume.volumes not in BOLUS_RUN_VOLUMES:
        return False
    middle = [view.shape[0] // 2]
    first = view.read(middle)
    is_tissue = first > first.mean()
    # The first volumes of a run may not have reached their steady state.
    numbers = range(2, min(view.volume.volumes, BOLUS_WITHIN))
    means = np.array([view.read(middle, each)[is_tissue].sum(dtype=float) for each in numbers])
    course = means / (means[0] or np.inf) - 1
    peak = int(np.abs(course).argmax())
    height = abs(course[peak])
    is_steady = np.abs(course[:3]).max() < 0.15 * height
    is_gradual = np.abs(np.diff(course)).max() < 0.7 * height
    recovers = course[peak] > 0 or course[peak:].max() > -0.7 * height
    return bool(height >= BOLUS_CHANGE and is_steady and is_gradual and recovers)


def change(first: Any, second: Any) -> Any:
    """Map the relative change between two scaled arrays or tensors into -1..1.

    The square root keeps both ASL's 1% and diffusion's 70% visible in 8 bits.
    """
    relative = (second - first) / (abs(first) + abs(second) + 0.1)
    return relative / (abs(relative) + 1e-3) ** 0.5
