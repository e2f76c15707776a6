"""Gather the evidence of a scan's header and names: all that is known apart from its pixels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod
from typing import Any

from scansift.classes import CLASSES, LABELS, MAP, NON_HEAD, SBREF, T1, T1_POST
from scansift.judge.contrast import AgentOrder, Contrast, ContrastEvidence, contrast_evidence
from scansift.judge.facts import is_derived
from scansift.judge.likelihood import Likelihood, likeliest, only_label
from scansift.judge.names import name_likelihood
from scansift.judge.physics import physics_likelihood
from scansift.judge.weighing import Weighing
from scansift.judge.words import labels_in, names_of
from scansift.records import Scan


@dataclass(frozen=True, slots=True)
class HeaderEvidence:
    """What a scan's header and names say of its label.

    Attributes:
        fields: The header itself, as in `Scan.header`.
        likelihoods: From the physics and then from the names. An uninformative source has none.
        label: The one that the sources suggest together, if any: a row's `header_label`.
        suggested: That label, and any that one source suggests.
        is_outright: Whether the scanner itself states that label, and any pixels might go with it.
    """

    fields: Mapping[str, Any]
    likelihoods: tuple[Likelihood, ...]
    contrast: ContrastEvidence
    label: str | None
    suggested: frozenset[str]
    is_outright: bool


def header_evidence(
    scan: Scan,
    volumes: int | None = None,
    weighing: Weighing | None = None,
    order: AgentOrder | None = None,
) -> HeaderEvidence:
    """Weigh a scan's acquisition facts, its names, and what they state of contrast agent."""
    weighing = weighing or Weighing.textbook()
    physics = physics_likelihood(scan.header, volumes, weighing)
    sources = tuple(filter(None, (physics, name_likelihood(scan, weighing))))
    weights = {label: prod(each.weights[label] for each in sources) for label in LABELS}
    # Any sequence may be of another body part, which is no way to reconcile two that differ.
    if all(each.label != NON_HEAD for each in sources):
        weights[NON_HEAD] = 0
    label, contrast = only_label(likeliest(weights, weighing.clear_lead)), contrast_evidence(scan)
    label = T1_POST if label == T1 and contrast.stated is Contrast.GIVEN else label
    suggested = {each for each in (label, *(source.label for source in sources)) if each}
    if SBREF in suggested and not _is_reference(scan, physics):
        suggested.remove(SBREF)
    is_computed = label == MAP and is_derived(scan.header)
    is_stated = physics is not None and (physics.label == label or is_computed)
    is_outright = is_stated and label is not None and CLASSES[label].any_look
    contrast = replace(contrast, order=order)
    return HeaderEvidence(scan.header, sources, contrast, label, frozenset(suggested), is_outright)


def _is_reference(scan: Scan, physics: Likelihood | None) -> bool:
    """Say whether the scanner made an SBRef. People give that name to one volume of a run, too."""
    series = names_of(replace(scan, format="dicom"))
    return bool(physics) and (
        scan.header.get("SingleBandReference") is True or not series or SBREF in labels_in(*series)
    )
