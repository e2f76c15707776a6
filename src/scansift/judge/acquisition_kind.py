"""The header facts that a taught label's examples may share, which are then evidence for it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from scansift.judge.facts import read_facts
from scansift.judge.physics import physics_likelihood

# What a scan's odds of a taught label are multiplied by if it differs in a fact that all the
# examples share, and if it has their tracer. Other shared facts are too common to count for it.
DIFFERS, SAME_TRACER = 0.01, 20.0


class AcquisitionKind(NamedTuple):
    """A scan's modality, tracer, and the label that its MR physics suggests. Empty is not known."""

    modality: str = ""
    tracer: str = ""
    sequence: str = ""

    @classmethod
    def of(cls, header: Mapping[str, Any]) -> Self:
        """Read the three facts from a scan's header."""
        facts, likelihood = read_facts(header), physics_likelihood(header)
        modality = facts.modality.upper()
        sequence = likelihood.label if likelihood and modality == "MR" else None
        return cls(modality, facts.tracer, sequence or "")

    @classmethod
    def shared_by(cls, examples: Sequence[Self]) -> Self:
        """Keep the facts in which all agree. One example cannot show what its class shares."""
        columns = [set(values) for values in zip(*examples, strict=True)]
        return cls(*(each.pop() if len(each) == 1 < len(examples) else "" for each in columns))

    def odds_factor(self, shared: Self) -> float:
        """Return the factor on this scan's odds of a label whose examples share those facts."""
        if any(own and theirs and own != theirs for own, theirs in zip(self, shared, strict=True)):
            return DIFFERS
        return SAME_TRACER if self.tracer and self.tracer == shared.tracer else 1
