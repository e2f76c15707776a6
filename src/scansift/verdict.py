"""What a class model says of one scan."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from scansift.records import Status

# The share of the slices' votes that makes a label `ok`, in models with no calibration.
TRUSTED_VOTE = 0.9
NO_CLASS_FITS = "It looks like none of the known kinds of brain scan."


@dataclass(frozen=True)
class Verdict:
    """A scan's closest class and how far to trust it.

    Attributes:
        confidence: The chance that `closest` is right.
        strangeness: Larger where no class fits. Its scale depends on the class model.
        reason: Why the pixels do not earn `ok`.
    """

    closest: str
    confidence: float
    strangeness: float
    status: Status
    reason: str | None = None

    def doubted(self) -> Self:
        """Turn `ok` into `review`."""
        return replace(self, status=Status.REVIEW) if self.status is Status.OK else self

    @classmethod
    def by_vote(cls, votes: NDArray[np.str_], strangeness: float, *, unknown: bool) -> Self:
        """Take the majority of the slices' labels (Puch et al., section 2.4)."""
        labels, counts = np.unique(votes, return_counts=True)
        closest, share = str(labels[counts.argmax()]), float(counts.max() / counts.sum())
        if unknown:
            return cls(closest, share, strangeness, Status.UNKNOWN, NO_CLASS_FITS)
        if share >= TRUSTED_VOTE:
            return cls(closest, share, strangeness, Status.OK)
        reason = f"Only {counts.max()} of {counts.sum()} slices look like {closest}."
        return cls(closest, share, strangeness, Status.REVIEW, reason)
