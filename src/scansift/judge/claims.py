"""How strongly each taught label claims a scan."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scansift.judge.bank import Bank
from scansift.judge.geometry import Chances
from scansift.judge.head import through
from scansift.judge.lessons import Lessons, Likeness
from scansift.judge.signature import Signature
from scansift.records import Floats


class Evidence(NamedTuple):
    """The terms of a claim's log odds, each with a value for every taught label.

    Attributes:
        score: The label's detector's.
        agreement: The log of how far the head sees the scan as it saw the examples.
        nearness: The cosine to the nearest example.
        tightness: The mean cosine between examples. Of a tight class, a scan must be nearer.
        size_gap: From the example that is most like it in voxels and extent.
    """

    score: Floats
    agreement: Floats
    nearness: Floats
    tightness: Floats
    size_gap: Floats


# `python -m benchmarks.teaching --fit` gives these.
WEIGHTS, BIAS = np.array([0.63, 2.7, 7.04, -4.75, -4.13]), -0.47
COMMONER = 1.5  # Under 1% of that fit's scans are of the kind. Users teach what they often meet.
LEAST_AGREEMENT = 0.05
USUAL_TIGHTNESS = 0.2  # For a single example.
# Most errors are near misses, so a faint likeness to corrected scans also multiplies the chance
# that their label already has.
NUDGE = 30
NO_CHANCE = 1e-4


class Claims:
    """Lessons, made ready to judge scans.

    Args:
        trained: The head's labels.
    """

    def __init__(self, lessons: Lessons, bank: Bank, trained: Sequence[str]) -> None:
        labels, self._starts, counts = np.unique(
            lessons.example_labels, return_index=True, return_counts=True
        )
        self.labels: list[str] = labels.tolist()
        self._lessons, self._bank = lessons, bank
        self._directions = bank.directions(lessons.examples)
        self._opinions = np.add.reduceat(lessons.opinions, self._starts) / counts[:, None]
        cosines = np.square(np.add.reduceat(self._directions, self._starts)).sum(axis=1) - counts
        pairs = counts * (counts - 1)
        self._tightness = np.where(pairs, cosines / pairs.clip(1), USUAL_TIGHTNESS)
        self._signatures = [
            Signature.shared_by(each.tolist())
            for each in np.split(lessons.signatures, self._starts[1:])
        ]
        least = np.minimum.reduceat(lessons.opinions, self._starts)
        self._least_chances = {
            label: float(least[at, trained.index(label)])
            for at, label in enumerate(self.labels)
            if label in trained
        }

    def evidence(self, scan: Likeness) -> Evidence:
        """Hold a scan to each label's examples."""
        direction = self._bank.directions(scan.point)
        gaps = np.abs(self._lessons.sizes - scan.sizes).mean(axis=1)
        return Evidence(
            score=through(self._lessons.detectors, direction),
            agreement=np.log(np.sqrt(self._opinions) @ np.sqrt(scan.opinion) + LEAST_AGREEMENT),
            nearness=np.maximum.reduceat(self._directions @ direction, self._starts),
            tightness=self._tightness,
            size_gap=np.minimum.reduceat(gaps, self._starts),
        )

    def applied(self, chances: Chances, scan: Likeness) -> Chances:
        """Let each taught label claim its share of a scan, and the trained ones keep the rest."""
        claims = np.exp(WEIGHTS @ self.evidence(scan) + BIAS) * COMMONER * self._bank.fullness
        claims *= [scan.signature.odds_for(each) for each in self._signatures]
        odds = dict(chances)
        for label, claim in zip(self.labels, claims.tolist(), strict=True):
            chance = odds.get(label, 0)
            # Corrections of near misses say nothing of scans that the head puts further off.
            reach = (chance + NO_CHANCE) / (self._least_chances.get(label, 0) + NO_CHANCE)
            odds[label] = chance * (1 + NUDGE * claim) + claim * min(reach, 1)
        total = sum(odds.values())
        return {label: each / total for label, each in odds.items()}
