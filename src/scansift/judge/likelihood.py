"""How well each label explains one source of evidence: a header's physics, or a scan's names."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from scansift.classes import NON_HEAD, T1, T1_POST
from scansift.records import UNKNOWN

Weights = Mapping[str, float]
"""Relative likelihoods: how readily each label gives what was found."""


@dataclass(frozen=True, slots=True)
class Likelihood:
    """One source's evidence under a flat prior: labels that it cannot tell apart are equal.

    Attributes:
        cues: What was found, by the names of the rules.
        weights: For every built-in label, `unknown` too. None is 0.
        leading: The labels that are about as likely as the likeliest.
        statement: The start of a sentence for a row's `reason`, such as "Named FLAIR".
    """

    source: Literal["physics", "names"]
    cues: tuple[str, ...]
    weights: Weights
    leading: tuple[str, ...]
    statement: str

    @property
    def label(self) -> str | None:
        """The one label that the evidence suggests, or None if several fit."""
        return only_label(self.leading)

    def support(self, label: str) -> float:
        """Return a label's weight over the likeliest one's: 1 if no other fits better."""
        return self.weights[label] / max(self.weights.values())


def only_label(leading: tuple[str, ...]) -> str | None:
    """Return the leading label, if there is just one."""
    return leading[0] if len(leading) == 1 and leading != (UNKNOWN,) else None


def likeliest(weights: Weights, clear_lead: float) -> tuple[str, ...]:
    """List the labels that the likeliest does not lead by that factor, in order.

    Most evidence says nothing of the body part or of contrast agent. So `non-head` counts only if
    it is ahead of all others, and of T1w and T1w-post only the likelier counts.
    """
    rivals = {label: weights[label] for label in weights if label != NON_HEAD}
    del rivals[T1 if weights[T1_POST] > weights[T1] else T1_POST]
    best = max(rivals.values())
    if weights[NON_HEAD] >= best * clear_lead:
        return (NON_HEAD,)
    close = (label for label in rivals if rivals[label] * clear_lead > best)
    return tuple(sorted(close, key=lambda label: -rivals[label]))


def scaled(weights: Weights, factors: Weights) -> dict[str, float]:
    """Let factors choose among their labels, of which the likeliest keeps its place among all."""
    revised = {label: weights[label] * each for label, each in factors.items()}
    scale = max(weights[label] for label in factors) / max(revised.values())
    return {**weights, **{label: each * scale for label, each in revised.items()}}
