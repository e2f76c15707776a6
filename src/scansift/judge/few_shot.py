"""Few-shot learning: the examples that a model was taught, and a scan's odds of their labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from scansift.judge.acquisition_kind import AcquisitionKind
from scansift.judge.arrays import linear
from scansift.judge.bank import FeatureBank
from scansift.prediction import Probabilities
from scansift.records import Floats

# The fit of each label's detector.
PENALTY = 1 / 3000
STEPS, RATE, MOMENTUM = 60, 3.0, 0.9

# From `Similarity` to log odds, and a bias: chosen on some kinds of `benchmarks.teaching`.
WEIGHTS = np.array([0.63, 2.7, 7.04, -4.75, -4.13, 4.0, -1.06])
MIN_AGREEMENT = 0.05
DEFAULT_TIGHTNESS = 0.2  # For a single example.
SAME_SIZE = 0.02  # A gap that one protocol's scans may have.
# Most errors are near misses, so a faint similarity to corrected scans also multiplies the
# probability that their label already has.
NEAR_MISS_FACTOR = 30
MIN_PROBABILITY = 1e-4


class Descriptor(NamedTuple):
    """What a scan is compared with the examples by.

    Attributes:
        features: The mean of its slices' wide features.
        probabilities: The network's, for each of its own labels.
        sizes: The logs of the sides of a voxel and of the scan.
    """

    features: Floats
    probabilities: Floats
    sizes: Floats
    acquisition: AcquisitionKind


class Similarity(NamedTuple):
    """The terms of a scan's log odds, each with a value for every taught label.

    Attributes:
        score: The output of the label's detector.
        agreement: The log of the overlap between the network's probabilities for scan and examples.
        nearness: The cosine to the nearest example.
        tightness: The mean cosine between examples. Of a tight class, a scan must be nearer.
        size_gap: From the example that is most like it in voxels and extent.
        same_protocol: The nearness again, as far as the scan has an example's very sizes.
    """

    score: Floats
    agreement: Floats
    nearness: Floats
    tightness: Floats
    size_gap: Floats
    same_protocol: Floats


@dataclass(frozen=True)
class FewShotExamples:
    """The taught examples as they are stored: in order of label, with a row of each array for each.

    Attributes:
        detectors: Shape (features + 1, labels): logistic regressions on the bank's directions.
        weights: From `Similarity` to log odds, kept so that a later release judges alike.
    """

    labels: NDArray[np.str_] = field(metadata={"stored_as": "example_labels"})
    features: Floats = field(metadata={"stored_as": "examples"})
    probabilities: Floats = field(metadata={"stored_as": "opinions"})
    sizes: Floats
    acquisitions: NDArray[np.str_] = field(metadata={"stored_as": "signatures"})
    detectors: Floats
    weights: Floats

    @classmethod
    def fit(cls, bank: FeatureBank, examples: Sequence[tuple[str, Descriptor]]) -> Self:
        """Fit each label's detector: its examples against all scans that have another label."""
        examples = sorted(examples, key=lambda each: each[0])
        labels = np.array([label for label, _ in examples])
        columns = zip(*(scan for _, scan in examples), strict=True)
        features, probabilities, sizes, kinds = map(np.array, columns)
        has_label = np.hstack([labels, bank.labels])[:, None] == np.unique(labels)
        is_example = np.arange(len(has_label))[:, None] < len(labels)
        directions = np.vstack([bank.directions(features), bank.own_directions])
        detectors = _fit_logistic(directions, has_label & is_example, ~has_label)
        return cls(labels, features.astype("f4"), probabilities, sizes, kinds, detectors, WEIGHTS)

    def labelled(self) -> list[tuple[str, Descriptor]]:
        """Return each example's label and descriptor, as `fit` takes them."""
        kinds = map(AcquisitionKind._make, self.acquisitions.tolist())
        scans = map(Descriptor, self.features, self.probabilities, self.sizes, kinds)
        return list(zip(self.labels.tolist(), scans, strict=True))


class FewShotClassifier:
    """Gives scans a probability of each taught label.

    Args:
        trained: The network's labels.
    """

    def __init__(
        self, examples: FewShotExamples, bank: FeatureBank, trained: Sequence[str]
    ) -> None:
        labels, starts, counts = np.unique(examples.labels, return_index=True, return_counts=True)
        self.labels: list[str] = labels.tolist()
        self._examples, self._bank, self._starts = examples, bank, starts
        self._directions = bank.directions(examples.features)
        self._mean_probabilities = np.add.reduceat(examples.probabilities, starts) / counts[:, None]
        cosines = np.square(np.add.reduceat(self._directions, starts)).sum(axis=1) - counts
        pairs = counts * (counts - 1)
        self._tightness = np.where(pairs, cosines / pairs.clip(1), DEFAULT_TIGHTNESS)
        self._acquisitions = [
            AcquisitionKind.shared_by(each.tolist())
            for each in np.split(examples.acquisitions, starts[1:])
        ]
        lowest = np.minimum.reduceat(examples.probabilities, starts)
        self._lowest_probability = {
            label: float(lowest[at, trained.index(label)])
            for at, label in enumerate(self.labels)
            if label in trained
        }

    def similarity(self, scan: Descriptor) -> Similarity:
        """Compare a scan with each label's examples."""
        direction = self._bank.directions(scan.features)
        gap = np.minimum.reduceat(np.abs(self._examples.sizes - scan.sizes).mean(1), self._starts)
        nearness = np.maximum.reduceat(self._directions @ direction, self._starts)
        overlap = np.sqrt(self._mean_probabilities) @ np.sqrt(scan.probabilities)
        return Similarity(
            score=linear(self._examples.detectors, direction),
            agreement=np.log(overlap + MIN_AGREEMENT),
            nearness=nearness,
            tightness=self._tightness,
            size_gap=gap,
            same_protocol=nearness.clip(0) / (1 + gap / SAME_SIZE),
        )

    def revise(self, probabilities: Probabilities, scan: Descriptor) -> Probabilities:
        """Add each taught label's odds to the network's probabilities, and normalise them."""
        log_odds = linear(self._examples.weights, np.transpose(self.similarity(scan)))
        all_odds = np.exp(log_odds) * self._bank.fullness
        all_odds *= [scan.acquisition.odds_factor(each) for each in self._acquisitions]
        weights = dict(probabilities)
        for label, odds in zip(self.labels, all_odds.tolist(), strict=True):
            before, lowest = weights.get(label, 0), self._lowest_probability.get(label, 0)
            # Corrections of near misses say nothing of scans that the network puts further off.
            reach = (before + MIN_PROBABILITY) / (lowest + MIN_PROBABILITY)
            weights[label] = before * (1 + NEAR_MISS_FACTOR * odds) + odds * min(reach, 1)
        total = sum(weights.values())
        return {label: each / total for label, each in weights.items()}


def _fit_logistic(
    directions: Floats, is_positive: NDArray[np.bool_], is_negative: NDArray[np.bool_]
) -> Floats:
    """Fit a balanced logistic regression for each column, by Nesterov's method, in linear time."""
    terms = np.pad(directions, ((0, 0), (0, 1)), constant_values=1)
    sides = (each / each.sum(axis=0).clip(1) / 2 for each in (is_positive, is_negative))
    shares = np.add(*sides).astype(np.float32)
    weights = ahead = np.zeros((terms.shape[1], is_positive.shape[1]), np.float32)
    for _ in range(STEPS):
        gradient = terms.T @ (shares * ((1 + np.tanh(terms @ ahead / 2)) / 2 - is_positive))
        gradient[:-1] += PENALTY * ahead[:-1]
        before, weights = weights, ahead - RATE * gradient
        ahead = weights + MOMENTUM * (weights - before)
    return weights
