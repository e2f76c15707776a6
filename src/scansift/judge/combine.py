"""Combine the evidence of pixels, physics and names into a label and a status."""

from collections.abc import Mapping
from dataclasses import replace
from math import prod

from scansift.classes import CLASSES, CORE, MAP, MASK, NON_HEAD, T1, T1_POST
from scansift.judge.contrast import Contrast, ContrastEvidence
from scansift.judge.header import HeaderEvidence
from scansift.judge.likelihood import Likelihood
from scansift.judge.weighing import Weighing
from scansift.prediction import NO_CLASS_FITS, Prediction, Probabilities
from scansift.records import UNKNOWN, Status

_NOT_CORE = CLASSES.keys() - CORE
# Doubt among computed images matters only if the likeliest has a use of its own, as ADC has.
_MAPS = (MAP, "FA")
_COMPUTED = (*_MAPS, "ADC", "MIP", MASK)


def decide(
    probabilities: Probabilities,
    weighing: Weighing,
    *,
    confirmed: frozenset[str] = frozenset(),
    threshold: float | None = None,
) -> Prediction:
    """Choose the closest label, and give it a status.

    Args:
        confirmed: The labels that may be `ok` even where pixels alone cannot show them.
        threshold: The confidence that `ok` needs, if not that of pixels alone.
    """
    threshold = weighing.ok_threshold if threshold is None else threshold
    labels = probabilities.keys() - {UNKNOWN}
    closest, *rivals = sorted(labels, key=lambda each: (-probabilities[each], each))
    confidence, unknown = probabilities[closest], probabilities.get(UNKNOWN, 0)
    outlier_score = sum(p for label, p in probabilities.items() if label in _NOT_CORE)
    prediction = Prediction(closest, confidence, outlier_score, Status.OK, None, probabilities)
    computed = sum(probabilities.get(each, 0) for each in _COMPUTED)
    if unknown > confidence:
        return replace(prediction, status=Status.UNKNOWN, reason=NO_CLASS_FITS)
    if closest in _MAPS and MAP in labels and confidence < threshold <= computed:
        return replace(prediction, closest=MAP, confidence=computed)
    if confidence < threshold:
        other = rivals[0] if rivals and probabilities[rivals[0]] > unknown else UNKNOWN
        likely = "Probably" if confidence > 1 / 2 else "Perhaps"
        reason = f"{likely} {_called(closest)}, but it could be {_called(other)}."
        return prediction.for_review(reason)
    if closest not in confirmed and closest in weighing.needs_header:
        reason = f"It looks like {_called(closest)}, but only a header can confirm that."
        return prediction.for_review(reason)
    return prediction


def combine(
    pixels: Probabilities,
    header: HeaderEvidence,
    weighing: Weighing,
    *,
    confirmed: frozenset[str] = frozenset(),
    lookalike: str | None,
) -> Prediction:
    """Let the header decide what pixels leave in doubt. Where both are sure and differ, review.

    Args:
        confirmed: The labels that were taught, and so need no header.
        lookalike: A label that the header suggests, and that pixels might mistake for others.
    """
    sure = {label for label in pixels if pixels[label] >= weighing.ok_threshold}
    if lookalike:
        is_open = all(_family_share(pixels, each) < weighing.ok_threshold for each in pixels)
        pixels = _with_lookalike(pixels, lookalike, takes_all=header.is_outright and is_open)
    sources = [weighing.fitted(each) for each in header.likelihoods]
    confirmed |= header.suggested
    combined = _posterior(pixels, sources, weighing, confirmed)
    combined = _with_contrast(combined, header.contrast, weighing, sure)
    likeliest = max(sorted(combined.keys() - {UNKNOWN}), key=combined.__getitem__)
    # A header that suggests nothing earns no lower threshold, and sure pixels need no higher one.
    threshold = weighing.combined_threshold if sources else weighing.ok_threshold
    if likeliest in sure or not header.suggested:
        threshold = (min if likeliest in sure else max)(threshold, weighing.ok_threshold)
    prediction = decide(combined, weighing, confirmed=confirmed, threshold=threshold)
    pixel_label = max(pixels, key=pixels.__getitem__)
    least = weighing.ruled_out_by_pixels * pixels[pixel_label]
    is_overruled = _family_share(pixels, likeliest) < least
    if is_overruled and sources and prediction.status is not Status.UNKNOWN:
        if pixel_label != UNKNOWN:  # Go back to what the pixels say, and leave it to a person.
            prediction = replace(decide(pixels, weighing), closest=pixel_label)
        source = min(header.likelihoods, key=lambda each: _support(each, pixel_label))
        return _in_conflict(prediction, source, pixel_label)
    return with_objections(prediction, header, weighing, is_sure=prediction.closest in sure)


def with_objections(
    prediction: Prediction, header: HeaderEvidence, weighing: Weighing, *, is_sure: bool
) -> Prediction:
    """Send a scan to review where the header or names rule its label out, giving both sides.

    Args:
        is_sure: Whether the pixels alone are sure of that label.
    """
    label = prediction.closest
    if prediction.status is Status.UNKNOWN or label not in CLASSES:
        return prediction  # No rule knows what the scans of a taught class are called.
    for source in header.likelihoods:
        if _support(source, label) < weighing.ruled_out:
            return _in_conflict(prediction, source, label)
    if objection := header.contrast.objection(label, is_sure=is_sure):
        return replace(prediction, status=Status.REVIEW, reason=objection)
    return prediction.with_note(header.contrast.note(label, is_sure=is_sure))


def _in_conflict(prediction: Prediction, source: Likelihood, label: str) -> Prediction:
    reason = f"{source.statement}, but it looks like {_called(label)}."
    return replace(prediction, status=Status.REVIEW, reason=reason)


def _with_lookalike(pixels: Probabilities, named: str, *, takes_all: bool) -> Probabilities:
    """Add to a label's probability that of the labels that pixels cannot tell it from."""
    alike = pixels.keys() & (CLASSES.keys() - {named} if takes_all else CLASSES[named].looks_like)
    added = sum(pixels[each] for each in sorted(alike))
    # No header counts against these, or against what it names the scan a case of.
    emptied = dict.fromkeys(alike & _NOT_CORE & {NON_HEAD, UNKNOWN, *CLASSES[named].outranks}, 0.0)
    return _normalised(pixels | emptied | {named: pixels.get(named, 0) + added})


def _posterior(
    pixels: Probabilities, sources: list[Likelihood], weighing: Weighing, confirmed: frozenset[str]
) -> Probabilities:
    """Multiply the pixels' probabilities by the likelihoods of physics and names.

    Any header fits what is no head, or has no built-in label. Unless some source chose them, those
    gain nothing, or they would pass for the answer to every disagreement.
    """
    chosen = confirmed | {max(pixels, key=pixels.__getitem__)}
    capped = {each for each in pixels if each not in CLASSES} | ({NON_HEAD, UNKNOWN} - chosen)
    power = {"physics": weighing.physics_weight, "names": weighing.names_weight}
    fits = {
        label: prod(_support(it, label) ** power[it.source] for it in sources) for label in pixels
    }
    others = _normalised({label: pixels[label] for label in pixels if label not in capped})
    mean_fit = sum(probability * fits[label] for label, probability in others.items())
    fits |= {label: min(fits[label], mean_fit) for label in capped & fits.keys()}
    return _normalised({label: probability * fits[label] for label, probability in pixels.items()})


def _with_contrast(
    probabilities: Probabilities, contrast: ContrastEvidence, weighing: Weighing, sure: set[str]
) -> Probabilities:
    """Choose between T1w and T1w-post. The visit may turn unsure pixels; a statement turns none."""
    if not {T1, T1_POST} <= probabilities.keys():
        return probabilities
    pair = {label: probabilities[label] for label in (T1, T1_POST)}
    both = sum(pair.values())
    rival = max((p for label, p in probabilities.items() if label not in pair), default=0)
    if (label := contrast.label_by_order) and sure <= {label} and both > 2 * rival:
        pair[label] *= weighing.before_factor if label == T1 else weighing.after_factor
    label = T1_POST if contrast.stated is Contrast.GIVEN else T1
    if contrast.stated is not Contrast.UNKNOWN and pair[label] > min(pair.values()):
        is_omitted = contrast.stated is Contrast.OMITTED
        pair[label] *= weighing.omitted_factor if is_omitted else weighing.stated_factor
    return probabilities | {label: both * each for label, each in _normalised(pair).items()}


def family(label: str) -> tuple[str, ...]:
    """Return the labels that count as one with this: no header chooses between the two T1."""
    return (T1, T1_POST) if label in (T1, T1_POST) else (label,)


def _family_share(pixels: Probabilities, label: str) -> float:
    return sum(pixels.get(each, 0) for each in family(label))


def _support(source: Likelihood, label: str) -> float:
    return max(map(source.support, family(label))) if label in CLASSES else 1


def _normalised(weights: Mapping[str, float]) -> Probabilities:
    total = sum(weights.values()) or 1
    return {label: each / total for label, each in weights.items()}


def _called(label: str) -> str:
    """Return the words for a label in a sentence."""
    if label == UNKNOWN:
        return "none of the known kinds of scan"
    return CLASSES[label].called if label in CLASSES else label
