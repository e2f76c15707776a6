"""The acquisition facts that a lesson's examples may share, which are then a witness for it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from scansift.judge.facts import read_facts
from scansift.judge.physics import modality_of, physics, tracer_of

# What a scan's odds of a taught label become if it differs in a fact that all the examples share,
# and if it has their tracer. Other shared facts are too common to speak for it.
DIFFERS, SAME_TRACER = 0.01, 20.0


class Signature(NamedTuple):
    """An empty fact is not known. `sequence` is the label that physics alone suggests."""

    modality: str = ""
    tracer: str = ""
    sequence: str = ""

    @classmethod
    def of(cls, header: Mapping[str, Any]) -> "Signature":
        """Read a scan's header."""
        facts, testimony = read_facts(header), physics(header)
        modality = modality_of(facts)
        sequence = testimony.label if testimony and modality == "MR" else None
        return cls(modality, tracer_of(facts), sequence or "")

    @classmethod
    def shared_by(cls, examples: Sequence["Signature"]) -> "Signature":
        """Keep the facts in which all agree. One example cannot show what its class shares."""
        columns = [set(values) for values in zip(*examples, strict=True)]
        return cls(*(each.pop() if len(each) == 1 < len(examples) else "" for each in columns))

    def odds_for(self, shared: "Signature") -> float:
        """Return what this scan's facts do to its odds of a label whose examples share those."""
        if any(own and theirs and own != theirs for own, theirs in zip(self, shared, strict=True)):
            return DIFFERS
        return SAME_TRACER if self.tracer and self.tracer == shared.tracer else 1
