"""Measure how a 4D series varies, which is what tells DWI, BOLD and ASL apart."""

from typing import Any

import numpy as np

from scansift.prep.orient import View

# Diffusion series may begin with several b=0 volumes, so later ones are probed too.
PROBED_VOLUMES = (1, 2, 5, 12)
# More change than noise and head motion make: another b-value, echo or preparation.
GROSS_CHANGE = 0.25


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


def change(first: Any, second: Any) -> Any:
    """Map the relative change between two scaled arrays or tensors into -1..1.

    The square root keeps both ASL's 1% and diffusion's 70% visible in 8 bits.
    """
    relative = (second - first) / (abs(first) + abs(second) + 0.1)
    return relative / (abs(relative) + 1e-3) ** 0.5
