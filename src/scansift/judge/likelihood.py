"""How well each label explains one source of evidence: a header's physics, or a scan's names."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from scansift.classes import LABELS, NON_HEAD, T1, T1_POST
from scansift.records import UNKNOWN

Weights = Mapping[str, float]
"""Relative likelihoods: how readily each label gives what was found, with 1 for the likeliest."""

_CLEAR_LEAD = 2.5  # A label is suggested if it is this many times as likely as the next.


@dataclass(frozen=True, slots=True)
class Likelihood:
    """One source's evidence under a flat prior: labels that it cannot tell apart are equal.

    Attributes:
        probabilities: For every built-in label, `unknown` too. They sum to 1, and none is 0.
        statement: The start of a sentence for a row's `reason`, such as "Named FLAIR".
    """

    probabilities: Mapping[str, float]
    statement: str

    @classmethod
    def of(cls, weights: Weights, statement: str) -> Self:
        """Normalise weights that cover every label."""
        total = sum(weights.values())
        return cls({label: weights[label] / total for label in LABELS}, statement)

    @property
    def label(self) -> str | None:
        """The one label that the evidence suggests, or None if several fit."""
        leading = likeliest(self.probabilities)
        return leading[0] if len(leading) == 1 and leading != [UNKNOWN] else None

    def support(self, label: str) -> float:
        """Return a label's probability over the likeliest one's: 1 if no other fits better."""
        return self.probabilities[label] / max(self.probabilities.values())


def likeliest(weights: Weights) -> list[str]:
    """List the labels that are about as likely as the likeliest, in order.

    Most evidence says nothing of the body part or of contrast agent. So `non-head` counts only if
    it is ahead of all others, and of T1w and T1w-post only the likelier counts.
    """
    rivals = {label: weights[label] for label in weights if label != NON_HEAD}
    del rivals[T1 if weights[T1_POST] > weights[T1] else T1_POST]
    best = max(rivals.values())
    if weights[NON_HEAD] >= best * _CLEAR_LEAD:
        return [NON_HEAD]
    close = (label for label in rivals if rivals[label] * _CLEAR_LEAD > best)
    return sorted(close, key=lambda label: -rivals[label])
