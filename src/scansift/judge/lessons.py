"""What a model was taught: examples, and for each label a detector fitted against the bank."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from scansift.judge.bank import Bank
from scansift.judge.signature import Signature
from scansift.records import Floats

PENALTY = 1 / 3000
STEPS, RATE, MOMENTUM = 60, 3.0, 0.9

Marks = NDArray[np.bool_]


class Likeness(NamedTuple):
    """What lessons know a scan by.

    Attributes:
        point: Its place among the wide features.
        opinion: The head's chance for each of its own labels.
        sizes: The logs of its voxel's sides and of its own.
    """

    point: Floats
    opinion: Floats
    sizes: Floats
    signature: Signature


class Example(NamedTuple):
    """One scan to learn."""

    label: str
    likeness: Likeness


@dataclass(frozen=True)
class Lessons:
    """The examples, in order of label, with a row of each array for each.

    Attributes:
        detectors: Shape (features + 1, labels): logistic regressions on the bank's directions.
    """

    example_labels: NDArray[np.str_]
    examples: Floats
    opinions: Floats
    sizes: Floats
    signatures: NDArray[np.str_]
    detectors: Floats

    @classmethod
    def fit(cls, bank: Bank, examples: Sequence[Example]) -> Self:
        """Set each label's examples against the other examples and the rest of the bank."""
        examples = sorted(examples, key=lambda each: each.label)
        names = np.array([each.label for each in examples])
        likenesses = zip(*(each.likeness for each in examples), strict=True)
        points, opinions, sizes, signatures = map(np.array, likenesses)
        is_own = np.hstack([names, bank.labels])[:, None] == np.unique(names)
        is_example = np.arange(len(is_own))[:, None] < len(names)
        directions = np.vstack([bank.directions(points), bank.own_directions])
        detectors = _regress(directions, is_own & is_example, ~is_own)
        return cls(names, points.astype(np.float32), opinions, sizes, signatures, detectors)

    def taught(self) -> list[Example]:
        """Return the examples."""
        signatures = map(Signature._make, self.signatures.tolist())
        likenesses = map(Likeness, self.examples, self.opinions, self.sizes, signatures)
        return list(map(Example, self.example_labels.tolist(), likenesses))


def _regress(directions: Floats, is_for: Marks, is_against: Marks) -> Floats:
    """Fit a balanced logistic regression for each column, by Nesterov's method, in linear time."""
    terms = np.pad(directions, ((0, 0), (0, 1)), constant_values=1)
    sides = (each / each.sum(axis=0).clip(1) / 2 for each in (is_for, is_against))
    shares = np.add(*sides).astype(np.float32)
    weights = ahead = np.zeros((terms.shape[1], is_for.shape[1]), np.float32)
    for _ in range(STEPS):
        slope = terms.T @ (shares * ((1 + np.tanh(terms @ ahead / 2)) / 2 - is_for))
        slope[:-1] += PENALTY * ahead[:-1]
        before, weights = weights, ahead - RATE * slope
        ahead = weights + MOMENTUM * (weights - before)
    return weights
