"""The likelihood of each label, given how a scan was acquired. No typed name is read."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from scansift.classes import CLASSES, CORE, LABELS, NON_HEAD, T1, T1_POST
from scansift.judge.body import HEAD, UNINFORMED, body_part_in, with_body_part
from scansift.judge.facts import FIELDS, Facts, read_facts
from scansift.judge.likelihood import Likelihood, Weights, likeliest
from scansift.judge.rules import first_stated, rules, sequence_weights
from scansift.judge.words import has
from scansift.records import UNKNOWN

# The likelihood of a header for scans of other labels, where it is 1 for the label it suggests.
_OTHER_MODALITY = 0.0003
_OTHER_SEQUENCE = 0.003
_OTHER_KIND = 0.05  # a scan of no label
_PHANTOM = 0.3  # what is no head, under a header that says head
_OTHER_PART = 0.04
_NEAR_THE_HEAD = 0.15  # one exam often covers brain and spine, under the first one's body part

_BESIDE_THE_HEAD = r"\w*spine|neck|whole ?body"
_MODALITIES = {"PET": "PT", "PETMR": "PT", "PETCT": "PT", "MRI": "MR"}
_SECONDARY_CAPTURES = ("1.2.840.10008.5.1.4.1.1.7", "1.2.840.10008.5.1.4.1.1.7.4")
_FDG = r"\w*fdg|flu\w*glucose|\w*deoxy ?(d )?glucose"
_NOT_FLUORINE = "c ?11|11 ?c|o ?15|15 ?o|ga ?68|68 ?ga|carbon|oxygen|gallium"
_NO_TRACER = r"\d+|f|f18|fluorine|unknown|other|none|n|a|na|solution|not|specified|tracer"

# The likelihood that a computed image keeps its source's header, by the first value of ImageType.
_COMPUTED = {"original": 0.02, "derived": 0.35}
_COMPUTED_UNSTATED = 0.1


def physics_likelihood(header: Mapping[str, Any], volumes: int | None = None) -> Likelihood | None:
    """Weigh a header's acquisition facts, or return None if it has none.

    T1w and T1w-post always come out equal, since no timing shows contrast agent.

    Args:
        header: Under BIDS names and units, as in `Scan.header`.
        volumes: How many the scan has, if that is known.
    """
    fields = tuple((key, _hashable(header[key])) for key in FIELDS if key in header)
    return _likelihood(fields, volumes) if fields else None


def _hashable(value: object) -> object:
    """Make a header's value fit to be a cache key. One of another type counts as absent."""
    if isinstance(value, list | tuple):
        return tuple(each for each in value if isinstance(each, str | int | float))
    return value if isinstance(value, str | int | float) else None


@lru_cache(maxsize=1024)
def _likelihood(fields: tuple[tuple[str, object], ...], volumes: int | None) -> Likelihood | None:
    facts = read_facts(dict(fields))
    modality = modality_of(facts)
    labels = [label for label, each in CLASSES.items() if modality in each.modalities]
    part = body_part_in(facts.body_part, stated=True)
    likely = _stated(facts, modality, labels)
    by_timings = not likely and facts.te_ms is not None
    likely = likely or _inferred(facts, modality, labels)
    if facts.sop_class in _SECONDARY_CAPTURES:
        likely = _as_secondary_capture(likely or UNINFORMED, facts)
    if not likely and part in (None, HEAD):
        return None
    weights = dict.fromkeys(LABELS, _OTHER_MODALITY if labels else _OTHER_SEQUENCE)
    weights |= dict.fromkeys(labels, _OTHER_SEQUENCE) | {UNKNOWN: _OTHER_KIND}
    weights |= _by_volumes(likely or UNINFORMED, volumes)
    weights[T1_POST] = weights[T1]
    statement = _statement(likeliest(weights | {NON_HEAD: 0}), modality, by_timings)
    if labels and NON_HEAD not in labels:
        return Likelihood.of(weights, statement)
    other = _NEAR_THE_HEAD if has(_BESIDE_THE_HEAD, facts.body_part) else _OTHER_PART
    weighed = with_body_part(weights, part, head=_PHANTOM, other=other)
    if part not in (None, HEAD) and weighed[NON_HEAD] == max(weighed.values()):
        statement = f"The header names another body part ({part})"
    return Likelihood.of(weighed, statement)


def modality_of(facts: Facts) -> str:
    """Return DICOM's code for the modality. Where a sidecar has none, its other fields tell."""
    if facts.modality not in ("", "OT", "SC"):
        return _MODALITIES.get(facts.modality, facts.modality)
    if facts.tracer or facts.nuclide:
        return "PT"
    return "MR" if facts.te_ms or facts.tr_ms or facts.echo or facts.largest_b else ""


def _stated(facts: Facts, modality: str, labels: list[str]) -> Weights:
    """Return the labels that the modality or ImageType gives outright, if either does."""
    if labels and NON_HEAD not in labels:
        return dict.fromkeys(labels, 1)
    if modality == "MR" and "phase" in facts.components:
        source = sequence_weights(facts)
        if list(source) == ["fieldmap"]:  # a sequence that serves for nothing else
            return {"fieldmap": 1, "phase": 0.2}
        fieldmap = 0 if facts.planar else source.get("fieldmap", 0 if source else 1)
        return {"phase": 1, "fieldmap": max(fieldmap, 0.1), "SWI": 0.03}
    return first_stated(rules().product, facts)


def _inferred(facts: Facts, modality: str, labels: list[str]) -> Weights:
    """Return the labels that such an acquisition gives, or what is computed from it."""
    weights: Weights
    match modality:
        case "MR":
            weights = _mr_weights(facts) or {each: UNINFORMED[each] for each in (*labels, UNKNOWN)}
        case "PT":
            weights = _pet_weights(facts)
        case "CT":
            weights = {"CT": 1}
        case "NM":
            weights = {"SPECT": 1}
        case _:
            return {}
    return _with_computed(weights, facts.image_type)


def _as_secondary_capture(weights: Weights, facts: Facts) -> Weights:
    """Allow for a picture. Whole scans that are stored as secondary captures keep their timings."""
    if facts.te_ms or facts.modality not in ("", "OT", "SC", "MR", "CT"):
        return {"picture": 0.3, **weights}
    return {label: each * 0.3 for label, each in weights.items()} | {"picture": 1}


def _mr_weights(facts: Facts) -> Weights:
    """Return the labels that an MR acquisition gives, where ImageType names no product."""
    if perfusion := first_stated(rules().perfusion, facts):
        return perfusion
    weights = dict(sequence_weights(facts))
    if weights and "imaginary" in facts.components:
        weights[UNKNOWN] = 1
    if "SBRef" in weights and has("mb", facts.image_type):
        weights["SBRef"] = 0.03
    if weights and facts.echo != "spin" and "magnitude" not in facts.components:
        weights["phase"] = 0.1 * max(weights.values())  # GE marks it only in a private tag
    return weights


def tracer_of(facts: Facts) -> str:
    """Return the tracer's name without its nuclide, or an empty text if none is named."""
    if has(_FDG, facts.tracer):
        return "fdg"
    return " ".join(word for word in facts.tracer.split() if not has(_NO_TRACER, word))


def _pet_weights(facts: Facts) -> Weights:
    if has(_FDG, facts.tracer):  # which scanners also write when the tracer is not on their list
        return {"FDG-PET": 1, "PET": 0.03}
    is_named = bool(tracer_of(facts))
    return {"PET": 1, "FDG-PET": 0.02 if is_named or has(_NOT_FLUORINE, facts.nuclide) else 1}


def _with_computed(weights: Weights, image_type: str) -> Weights:
    """Allow for images that were computed from such a scan, and do not say what they are."""
    kept = _COMPUTED.get(image_type.partition(" ")[0], _COMPUTED_UNSTATED) * max(weights.values())
    of_diffusion = min(1, 4 * kept) * weights.get("DWI", 0)
    computed = {
        "map": max(kept, of_diffusion),
        "mask": kept / 5,
        "ADC": of_diffusion,
        "FA": of_diffusion,
        # Philips calls a reformat a projection too.
        "MIP": 1 if "projection" in image_type else kept * max(0.3, 2 * weights.get("MRA", 0)),
    }
    raised = {label: each for label, each in computed.items() if each > weights.get(label, 0)}
    return {**weights, **{key: each for key, each in raised.items() if each > _OTHER_SEQUENCE}}


def _by_volumes(weights: Weights, volumes: int | None) -> dict[str, float]:
    """Lower the labels whose scans seldom have this many volumes."""
    if volumes is None:
        factors: Weights = {}
    elif volumes == 1:
        factors = {"BOLD": 0.5}  # a mean, or one volume of a run
    elif volumes <= 10:
        factors = {"SBRef": 0.05, "ADC": 0.2, "FA": 0.2}
    else:
        factors = dict.fromkeys(("SBRef", "ADC", "FA", "fieldmap", "T2w", "FLAIR", "PD"), 0.03)
    # Scans are cut down and stacked for many reasons, so the count only chooses among equals.
    weighed = {label: each * factors.get(label, 1) for label, each in weights.items()}
    scale = max(weights.values()) / max(weighed.values())
    return {label: max(each * scale, _OTHER_MODALITY) for label, each in weighed.items()}


def _statement(leading: list[str], modality: str, by_timings: bool) -> str:
    """Word what the header suggests, as the start of a sentence."""
    if leading == ["PET"]:
        return "The header names a tracer other than FDG"
    if len(leading) > len(CORE) / 2 or set(leading) == {"FDG-PET", "PET"}:
        return f"The header says {'PET' if modality == 'PT' else modality}"
    called = [CLASSES[label].called for label in leading]
    listed = " or ".join([*called[:2], "the like"] if called[3:] else called)
    return f"The header's timings say {listed}" if by_timings else f"The header says {listed}"
