"""From a head's scores to honest chances."""

from dataclasses import dataclass

import numpy as np

from scansift.judge.head import log_chances
from scansift.records import Floats


@dataclass(frozen=True)
class Calibration:
    """What was fitted on scans whose studies the head had not seen.

    Attributes:
        sharpness: Scores are multiplied by `exp(sharpness[0]) * slices ** sharpness[1]`.
        biases: Added to each label's, since simulation gets the labels' shares wrong.
        trusted: The confidence that `ok` needs.
        right, scans: How many of those scans got their label, of how many.
    """

    sharpness: Floats
    biases: Floats
    trusted: float
    right: int = 0
    scans: int = 0

    @classmethod
    def untried(cls, labels: int) -> "Calibration":
        """Leave the scores as they are, and trust none."""
        return cls(np.zeros(2), np.zeros(labels), trusted=np.inf)

    def chances(self, scores: Floats, slices: Floats | int) -> Floats:
        """Map the scores (..., labels) that are means over so many slices to chances."""
        factor = np.exp(self.sharpness[0]) * np.power(slices, self.sharpness[1])
        chances: Floats = np.exp(log_chances(scores * np.expand_dims(factor, -1) + self.biases))
        return chances
