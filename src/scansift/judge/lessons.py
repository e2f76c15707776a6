"""Taught labels: a detector for each, fitted against a bank of other scans."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from scansift.judge.geometry import Chances
from scansift.judge.head import through
from scansift.judge.signature import Signature
from scansift.records import Floats

SHRINKAGE = 0.1  # Draws the covariance towards a sphere, lest directions of little variance rule.
PENALTY = 1 / 3000
STEPS, RATE, MOMENTUM = 60, 3.0, 0.9
SHARPNESS = 2  # From a detector's score to log odds. Its penalty makes it shy.
# Most errors are near misses, so a faint likeness to corrected scans also multiplies the chance
# that their label already has.
NUDGE = 100


class Example(NamedTuple):
    """One scan to learn: its label, its place among the wide features, and its header's facts."""

    label: str
    point: Floats
    signature: Signature


@dataclass(frozen=True)
class Bank:
    """Where the training scans lie, so that a new class knows what it is not.

    Attributes:
        points: Shape (scans, dims).
    """

    labels: NDArray[np.str_]
    points: Floats

    @cached_property
    def whitening(self) -> Floats:
        """The layer that centres points, and evens out how scans of one label vary."""
        groups = [self.points[self.labels == label] for label in np.unique(self.labels)]
        offsets = np.vstack([group - group.mean(axis=0) for group in groups]).astype(np.float64)
        covariance = offsets.T @ offsets / len(offsets)
        covariance += (SHRINKAGE * covariance.diagonal().mean() + 1e-9) * np.eye(len(covariance))
        weights = np.linalg.cholesky(np.linalg.inv(covariance))
        return np.vstack([weights, -self.points.mean(axis=0) @ weights]).astype(np.float32)


@dataclass(frozen=True)
class Lessons:
    """All that a model was taught.

    Attributes:
        example_labels, examples, example_signatures: Kept for later lessons to build on.
        labels, signatures: Each taught label, and the facts that all of its examples share.
        detectors: Shape (dims + 1, labels): a logistic regression on whitened directions.
    """

    example_labels: NDArray[np.str_]
    examples: Floats
    example_signatures: NDArray[np.str_]
    labels: NDArray[np.str_]
    signatures: NDArray[np.str_]
    whitening: Floats
    detectors: Floats

    @classmethod
    def fit(cls, bank: Bank, examples: Sequence[Example]) -> Self:
        """Set each label's examples against the other examples and the rest of the bank."""
        names, points, signatures = (np.array(column) for column in zip(*examples, strict=True))
        directions = _directions(bank.whitening, np.vstack([points, bank.points]))
        owners = np.hstack([names, bank.labels])
        is_example = np.arange(len(owners)) < len(names)
        labels = np.unique(names)
        detectors = [
            _regress(directions[(owners == label) & is_example], directions[owners != label])
            for label in labels
        ]
        return cls(
            example_labels=names,
            examples=points.astype(np.float32),
            example_signatures=signatures,
            labels=labels,
            signatures=np.array(
                [Signature.shared_by(signatures[names == each].tolist()) for each in labels]
            ),
            whitening=bank.whitening,
            detectors=np.column_stack(detectors),
        )

    def taught(self) -> list[Example]:
        """Return the examples."""
        columns = self.example_labels.tolist(), self.examples, self.example_signatures.tolist()
        return [
            Example(label, p, Signature(*facts)) for label, p, facts in zip(*columns, strict=True)
        ]

    def applied(self, chances: Chances, point: Floats, signature: Signature) -> Chances:
        """Let each taught label claim its share of a scan, and the trained ones keep the rest."""
        scores = through(self.detectors, _directions(self.whitening, point))
        witnessed = [signature.odds_for(Signature(*each)) for each in self.signatures.tolist()]
        claims = np.exp(SHARPNESS * scores.astype(np.float64)) * witnessed
        odds = dict(chances)
        for label, claim in zip(self.labels.tolist(), claims.tolist(), strict=True):
            odds[label] = odds.get(label, 0) * (1 + NUDGE * claim) + claim
        total = sum(odds.values())
        return {label: each / total for label, each in odds.items()}


def _directions(whitening: Floats, points: Floats) -> Floats:
    whitened = through(whitening, points.astype(np.float32))
    directions: Floats = whitened / (np.linalg.norm(whitened, axis=-1, keepdims=True) + 1e-9)
    return directions


def _regress(examples: Floats, others: Floats) -> Floats:
    """Fit a balanced logistic regression by Nesterov's method, in time linear in the scans."""
    terms = np.pad(np.vstack([examples, others]), ((0, 0), (0, 1)), constant_values=1)
    counts = len(examples), len(others)
    outcomes = np.repeat(np.array([1, 0], np.float32), counts)
    shares = np.repeat(0.5 / np.array(counts, np.float32).clip(1), counts)
    weights = ahead = np.zeros(terms.shape[1], np.float32)
    for _ in range(STEPS):
        slope = (shares * ((1 + np.tanh(terms @ ahead / 2)) / 2 - outcomes)) @ terms
        slope[:-1] += PENALTY * ahead[:-1]
        before, weights = weights, ahead - RATE * slope
        ahead = weights + MOMENTUM * (weights - before)
    return weights
