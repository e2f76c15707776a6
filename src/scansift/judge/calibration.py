"""Turn a network's scores into calibrated probabilities."""

from dataclasses import dataclass

import numpy as np

from scansift.judge.arrays import log_softmax
from scansift.records import Floats


@dataclass(frozen=True)
class Calibration:
    """A temperature and biases, fitted on scans whose studies the network had not seen.

    Attributes:
        sharpness: Scores are multiplied by `exp(sharpness[0]) * slices ** sharpness[1]`.
        biases: Added to each label's, since simulation gets the labels' shares wrong.
        right, scans: How many of those scans got their label, of how many.
    """

    sharpness: Floats
    biases: Floats
    right: int = 0
    scans: int = 0

    def probabilities(self, scores: Floats, slices: Floats | int) -> Floats:
        """Map scores (..., labels), which are means over so many slices, to probabilities."""
        factor = np.exp(self.sharpness[0]) * np.power(slices, self.sharpness[1])
        return np.exp(log_softmax(scores * np.expand_dims(factor, -1) + self.biases))
