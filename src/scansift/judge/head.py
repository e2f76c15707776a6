"""The classification head: from slices' wide features to a score for every label."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scansift.records import Floats

# The other slices are used only if every second one leaves the best label under this probability.
EARLY_EXIT = 0.9
# The encoder is too sure of scans like those that it learnt from.
PRIOR_WEIGHT, LOWEST_PRIOR = 0.8, -12.0

Extract = Callable[[NDArray[np.intp]], tuple[Floats, Floats]]
"""Gives the vectors and the wide features of the slices at those indices."""


class SlicePredictions(NamedTuple):
    """The slices that a head used, their vectors, and the means of their features and scores."""

    indices: NDArray[np.intp]
    vectors: Floats
    features: Floats
    scores: Floats


@dataclass(frozen=True)
class Head:
    """The encoder's last layer, corrected by one hidden layer on the wide features.

    The encoder's last layer learnt from far more slices than a head can be shown, so the head
    starts from it. The last row of each layer is its bias.

    Attributes:
        projection: Shape (features + 1, dims): onto the features' principal components.
        prior: Shape (vector's dims + 1, labels): the encoder's last layer.
        hidden, output: Shaped (dims + 1, units) and (units + 1, labels).
    """

    labels: NDArray[np.str_]
    projection: Floats
    prior: Floats
    hidden: Floats
    output: Floats

    def slice_scores(self, vectors: Floats, points: Floats) -> Floats:
        """Return each slice's log probability of each label."""
        units = np.maximum(linear(self.hidden, points), 0)
        return log_softmax(prior_scores(self.prior, vectors) + linear(self.output, units))

    def predict(self, extract: Extract, count: int) -> SlicePredictions:
        """Score every second one of a scan's `count` slices, and the rest only if in doubt."""
        everything = np.arange(count)
        first = everything[1::2] if count > 4 else everything
        vectors, features = extract(first)
        half = self._averaged(first, vectors, features)
        if len(first) == count or np.exp(log_softmax(half.scores).max()) >= EARLY_EXIT:
            return half
        rest = everything[::2]
        more_vectors, more_features = extract(rest)
        return self._averaged(
            np.hstack([first, rest]),
            np.vstack([vectors, more_vectors]),
            np.vstack([features, more_features]),
        )

    def _averaged(
        self, indices: NDArray[np.intp], vectors: Floats, features: Floats
    ) -> SlicePredictions:
        scores = self.slice_scores(vectors, linear(self.projection, features))
        return SlicePredictions(indices, vectors, features.mean(axis=0), scores.mean(axis=0))


def linear(layer: Floats, rows: Floats) -> Floats:
    """Apply a linear layer whose last row is its bias."""
    outputs: Floats = rows @ layer[:-1] + layer[-1]
    return outputs


def prior_scores(prior: Floats, vectors: Floats) -> Floats:
    """Return how far each label lags in the encoder's last layer, within what a head can undo."""
    logits = linear(prior, vectors)
    lags: Floats = np.maximum(logits - logits.max(axis=-1, keepdims=True), LOWEST_PRIOR)
    return PRIOR_WEIGHT * lags


def log_softmax(logits: Floats) -> Floats:
    """Normalise logits along their last axis."""
    normalised: Floats = logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)
    return normalised
