"""The plain classifier that Puch et al. compare with: one linear layer and a vote."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scansift.prediction import Prediction
from scansift.records import Floats


@dataclass(frozen=True)
class Softmax:
    """The network's own last layer (section 3.2). It cannot say `unknown`.

    Attributes:
        weights, bias: Shaped (classes, dims) and (classes,).
    """

    labels: NDArray[np.str_]
    weights: Floats
    bias: Floats

    def predict(self, vectors: Floats) -> Prediction:
        """Classify one scan by its slices' vectors."""
        logits = vectors @ self.weights.T + self.bias
        log_best = logits.max(axis=1) - np.logaddexp.reduce(logits, axis=1)
        votes = self.labels[logits.argmax(axis=1)]
        return Prediction.by_vote(votes, -float(log_best.mean()), unknown=False)
