"""What a class model says of one scan."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from scansift.records import Status

# The share of the slices' votes that makes a label `ok`, in models with no calibration.
TRUSTED_VOTE = 0.9
NO_CLASS_FITS = "It looks like none of the known kinds of scan."


@dataclass(frozen=True)
class Verdict:
    """A scan's closest class and how far to trust it.

    Attributes:
        confidence: The chance that `closest` is right.
        strangeness: Larger where no class fits. Its scale depends on the class model.
        reason: Why the pixels do not earn `ok`.
        chances: For every label. Only a calibrated head gives them.
    """

    closest: str
    confidence: float
    strangeness: float
    status: Status
    reason: str | None = None
    chances: Mapping[str, float] = field(default_factory=dict)

    def doubted(self, reason: str | None = None) -> Self:
        """Turn `ok` into `review`, and add to the reason."""
        status = Status.REVIEW if self.status is Status.OK else self.status
        return replace(self.noted(reason), status=status)

    def noted(self, remark: str | None) -> Self:
        """Add to the reason."""
        return replace(self, reason=" ".join(filter(None, (self.reason, remark))) or None)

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
