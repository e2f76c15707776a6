"""What a classifier predicts for one scan."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from scansift.records import UNKNOWN, Status

# The share of the slices' votes that makes a label `ok`, in models with no calibration.
OK_VOTE_SHARE = 0.9
NO_CLASS_FITS = "It looks like none of the known kinds of scan."

Probabilities = dict[str, float]
"""The probability of each label."""


@dataclass(frozen=True)
class Prediction:
    """A scan's closest label, and how far to trust it.

    Attributes:
        confidence: The probability that `closest` is right.
        outlier_score: Larger where no class fits. Its scale depends on the classifier.
        reason: Why the status is not `ok`, and any other notes, as sentences.
        probabilities: For every label. The papers' classifiers give none.
    """

    closest: str
    confidence: float
    outlier_score: float
    status: Status
    reason: str | None = None
    probabilities: Mapping[str, float] = field(default_factory=dict)

    @property
    def label(self) -> str:
        """The label of the scan's row: the closest one, or `unknown` if no class fits."""
        return UNKNOWN if self.status is Status.UNKNOWN else self.closest

    def for_review(self, reason: str | None = None) -> Self:
        """Turn `ok` into `review`, and add a sentence to the reason."""
        status = Status.REVIEW if self.status is Status.OK else self.status
        return replace(self.with_note(reason), status=status)

    def with_note(self, note: str | None) -> Self:
        """Add a sentence to the reason, and keep the status."""
        return replace(self, reason=" ".join(filter(None, (self.reason, note))) or None)

    @classmethod
    def by_vote(cls, votes: NDArray[np.str_], outlier_score: float, *, unknown: bool) -> Self:
        """Take the majority of the slices' labels (Puch et al., section 2.4)."""
        labels, counts = np.unique(votes, return_counts=True)
        closest, share = str(labels[counts.argmax()]), float(counts.max() / counts.sum())
        if unknown:
            return cls(closest, share, outlier_score, Status.UNKNOWN, NO_CLASS_FITS)
        if share >= OK_VOTE_SHARE:
            return cls(closest, share, outlier_score, Status.OK)
        reason = f"Only {counts.max()} of {counts.sum()} slices look like {closest}."
        return cls(closest, share, outlier_score, Status.REVIEW, reason)
