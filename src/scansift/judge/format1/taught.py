"""Gaussians with examples beside them: new classes, or a site's own scans of old ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from scansift.judge.format1.gaussians import Gaussians
from scansift.records import UNKNOWN, Floats, Status
from scansift.verdict import Verdict

# The chance that a scan is of its examples' class falls with its squared distance from them, as a
# share of that from the nearest trained Gaussian: 0.99 at 0.34, 0.9 at 0.55, and even at this.
EVEN_RATIO = 0.85
STEEPNESS = 5
# A new class competes on equal terms for a scan of this novelty. Its squared distance halves for
# each so much more of it, and doubles for each so much less, once at most.
EVEN_NOVELTY, NOVELTY_TO_HALVE = -1.25, 3


@dataclass(frozen=True)
class Taught:
    """The trained Gaussians, unchanged, and one point for each taught scan.

    Attributes:
        example_labels: Each example's class, or `unknown`.
        examples: Shape (examples, dims), whitened.
    """

    base: Gaussians
    example_labels: NDArray[np.str_]
    examples: Floats

    @classmethod
    def upon(cls, base: Gaussians) -> Self:
        """Start with no example."""
        return cls(base, np.array([], np.str_), base.means[:0])

    @property
    def labels(self) -> NDArray[np.str_]:
        """The classes, in order of name."""
        return np.union1d(self.base.labels, self.example_labels[self.example_labels != UNKNOWN])

    def learning(self, scans: Sequence[tuple[str, Floats]]) -> Self:
        """Add scans, each given as its label and its slices' vectors."""
        return replace(
            self,
            example_labels=np.array(
                [*self.example_labels, *(label for label, _ in scans)], np.str_
            ),
            examples=np.vstack([self.examples, *(self.base.place(each) for _, each in scans)]),
        )

    def forgetting(self, scans: Sequence[Floats]) -> Self:
        """Take out those of these scans that were taught."""
        kept = np.ones(len(self.examples), bool)
        for vectors in scans:
            kept &= ~np.isclose(self.examples, self.base.place(vectors), atol=1e-3).all(axis=1)
        return replace(self, example_labels=self.example_labels[kept], examples=self.examples[kept])

    def decide(self, vectors: Floats) -> Verdict:
        """Judge one scan by its slices' vectors, with each taught label as one more Gaussian."""
        base, labels = self.base, np.unique(self.example_labels)
        point, trained = base.place(vectors), base.squared_distances(vectors)
        untaught = base.evidence(base.owners, trained)
        taught = np.array([self._squared_distance(point, label) for label in labels])
        # Examples are near other scans of their site too, whatever the class. So the more clearly a
        # trained class claims a scan, the nearer they must be to take it.
        halvings = np.full(len(labels), -2 * untaught.lead / (trained.min() + 1e-9))
        if base.probe.size:
            # One class leads even for a contrast that is none's, so a new class asks the probe.
            is_new = ~np.isin(labels, base.owners)
            halvings[is_new] = (base.novelty(vectors) - EVEN_NOVELTY) / NOVELTY_TO_HALVE
        weighed = taught / 2 ** (np.clip(halvings, -1, 1) * (labels != untaught.closest))
        owners, squared = np.append(base.owners, labels), np.append(trained, weighed)
        verdict = base.calibration.decide(base.evidence(owners, squared))
        if verdict.closest not in labels:
            return verdict
        ratio = taught[labels == verdict.closest].item() / (trained.min() + 1e-9)
        likeness = float(1 / (1 + (ratio / EVEN_RATIO) ** STEEPNESS))
        return self._tempered(verdict, base.calibration.decide(untaught), likeness)

    def _tempered(self, verdict: Verdict, untaught: Verdict, likeness: float) -> Verdict:
        """Let examples add no more trust than the scan's likeness to them.

        Calibration weighs a class's lead over the others, and a stranger that lies far from every
        class can give a large one.
        """
        agreed = untaught.confidence if untaught.closest == verdict.closest else 0
        verdict = replace(verdict, confidence=min(verdict.confidence, max(likeness, agreed)))
        if untaught.status is Status.UNKNOWN and likeness < 0.5:
            return replace(untaught, closest=verdict.closest, confidence=verdict.confidence)
        if verdict.status is Status.OK and verdict.confidence < self.base.calibration.trusted:
            reason = f"Probably {verdict.closest}, but it is not very like the taught examples."
            return replace(verdict.doubted(), reason=reason)
        return verdict

    def _squared_distance(self, point: Floats, label: str) -> float:
        """Measure to the best mean of the nearest examples, since they may be of several kinds."""
        examples = self.examples[self.example_labels == label]
        nearest_first = examples[np.argsort(np.linalg.norm(examples - point, axis=1))]
        means = nearest_first.cumsum(axis=0) / np.arange(1, len(examples) + 1)[:, None]
        if label in self.base.labels:
            # Corrected scans are a site's extreme ones. Most others lie on the way to them.
            means = _nearest_between(self.base.means[self.base.owners == label][0], means, point)
        return float(np.square(means - point).sum(axis=1).min())


def _nearest_between(start: Floats, ends: Floats, point: Floats) -> Floats:
    """Return the nearest place to a point on each line from `start` to one of `ends` (n, dims)."""
    ways = ends - start
    shares = ways @ (point - start) / (np.square(ways).sum(axis=1) + 1e-12)
    places: Floats = start + shares.clip(0, 1)[:, None] * ways
    return places
