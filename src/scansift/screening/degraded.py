"""Finding the scans of a set that have more blur, noise, ghosting or motion than its best.

More of these is never better, so it takes no majority to tell which scans are the good ones.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from scansift.records import Floats
from scansift.screening import measures as at
from scansift.screening.checks import spread
from scansift.screening.protocol import standards
from scansift.screening.qc_scan import QcScans

# Scans are set against this quantile of their protocol's, so two in three may be bad.
BEST_SHARE = 0.25
FEWEST_OF_PROTOCOL = 4


@dataclass(frozen=True)
class Degradation:
    """One way in which scans get worse.

    Attributes:
        margin: A scan is suspect if it has this much more than the best of its protocol,
        visible: and more than this, below which nobody would see it.
        plain: With too few of its protocol to tell, it takes more than this, as sites differ.
        scatters: Whether the margin must grow where the best scans themselves differ widely.
    """

    name: str
    of: Callable[[QcScans], Floats]
    margin: float
    visible: float
    plain: float
    scatters: bool = False

    def limit(self, values: Floats) -> float:
        """How much makes a scan worse than the best of these."""
        least, best = np.quantile(values, (0.03, BEST_SHARE))
        return float(best + max(self.margin, 2.5 * (best - least) * self.scatters))


def _measure(index: int, peers: QcScans) -> Floats:
    return np.array([each.features.measures[index] for each in peers])


def _motion(peers: QcScans) -> Floats:
    """Read the gauge, or else see how far the textures lie the way that shaking takes them."""
    if peers[0].features.motion is not None:
        return np.array([each.features.motion for each in peers])
    textures = np.array([each.texture for each in peers])
    motion_direction = np.mean([each.features.motion_direction for each in peers], axis=0)
    direction = motion_direction / spread(textures) ** 2
    shares = textures @ direction / (motion_direction @ direction + 1e-12)
    as_if_gauged: Floats = 6 * (shares - np.quantile(shares, BEST_SHARE)) - 3.8
    return as_if_gauged


# Blur hides noise, and noise hides ghosts, so each is sought among what the one before has left.
DEGRADATIONS = (
    Degradation("blur", partial(_measure, at.BLUR), 0.7, 0.3, 0.6),
    Degradation("noise", partial(_measure, at.AIR_NOISE), 0.4, -3.9, -3.7),
    Degradation("noise", partial(_measure, at.TISSUE_NOISE), 0.4, -3.6, -3.15),
    Degradation("ghosting", partial(_measure, at.GHOSTING), 0.55, -3.2, -2.8),
    Degradation("motion", _motion, 0.65, -3.5, -1.2, scatters=True),
)


def degraded(peers: QcScans) -> dict[str, str]:
    """Return the ids of the suspects, each with the name of what it has too much of."""
    standard = standards(each.protocol for each in peers)
    suspects: dict[str, str] = {}
    for degradation in DEGRADATIONS:
        rest = [each for each in peers if each.id not in suspects]
        values = degradation.of(rest)
        protocols = np.array([standard[each.protocol] for each in rest])
        for each, value, protocol in zip(rest, values, protocols, strict=True):
            own = values[protocols == protocol]
            limit = max(degradation.limit(values), degradation.plain)
            if len(own) >= FEWEST_OF_PROTOCOL:
                limit = max(degradation.limit(own), degradation.visible)
            if value > limit:
                suspects[each.id] = degradation.name
    return suspects
