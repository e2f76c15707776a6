"""Gather the evidence of a scan's header and names: all that is known apart from its pixels."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

from scansift.classes import LABELS, NON_HEAD, T1, T1_POST
from scansift.judge.contrast import Contrast, ContrastEvidence, contrast_evidence
from scansift.judge.likelihood import Likelihood
from scansift.judge.names import name_likelihood
from scansift.judge.physics import physics_likelihood
from scansift.records import Scan


@dataclass(frozen=True, slots=True)
class HeaderEvidence:
    """What a scan's header and names say of its label.

    Attributes:
        fields: The header itself, as in `Scan.header`.
        likelihoods: From the physics and then from the names. An uninformative source has none.
    """

    fields: Mapping[str, Any]
    likelihoods: tuple[Likelihood, ...]
    contrast: ContrastEvidence

    @property
    def label(self) -> str | None:
        """The label that the sources suggest together, if there is one: a row's `header_label`."""
        sources = self.likelihoods
        weights = {label: prod(each.probabilities[label] for each in sources) for label in LABELS}
        # Any sequence may be of another body part, which is no way to reconcile two that differ.
        if all(each.label != NON_HEAD for each in sources):
            weights[NON_HEAD] = 0
        label = Likelihood.of(weights, "").label
        return T1_POST if label == T1 and self.contrast.stated is Contrast.GIVEN else label


def header_evidence(scan: Scan, volumes: int | None = None) -> HeaderEvidence:
    """Weigh a scan's acquisition facts, its names, and what they state of contrast agent."""
    sources = physics_likelihood(scan.header, volumes), name_likelihood(scan)
    return HeaderEvidence(scan.header, tuple(filter(None, sources)), contrast_evidence(scan))
