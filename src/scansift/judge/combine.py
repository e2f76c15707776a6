"""Combine the evidence of pixels, physics and names into a label and a status."""

from collections.abc import Mapping
from dataclasses import replace
from math import prod

from scansift.classes import CLASSES, CORE, NON_HEAD, T1, T1_POST
from scansift.judge.contrast import Contrast
from scansift.judge.header import HeaderEvidence
from scansift.judge.likelihood import Likelihood
from scansift.prediction import NO_CLASS_FITS, Prediction, Probabilities
from scansift.records import UNKNOWN, Status

RULED_OUT = 0.025  # Physics or names rule a label out if they give it less support.
# Pixels rule a label out if they give it less than this share of the likeliest one's probability.
# It lies well above what `ok` leaves for a rival, so no header overrules pixels that are `ok`.
RULED_OUT_BY_PIXELS = 0.15
# What a statement on contrast agent multiplies the odds by, where pixels already lean its way.
_CONTRAST_FACTORS = {
    Contrast.GIVEN: (T1_POST, 20),
    Contrast.NOT_GIVEN: (T1, 20),
    Contrast.OMITTED: (T1, 4),
}
_NOT_CORE = CLASSES.keys() - CORE


def decide(
    probabilities: Probabilities, ok_threshold: float, *, confirmed: frozenset[str]
) -> Prediction:
    """Choose the closest label, and give it a status.

    Args:
        confirmed: The labels that may be `ok` even where pixels alone cannot show them.
    """
    labels = probabilities.keys() - {UNKNOWN}
    closest, *rivals = sorted(labels, key=lambda each: (-probabilities[each], each))
    confidence, unknown = probabilities[closest], probabilities.get(UNKNOWN, 0)
    outlier_score = sum(p for label, p in probabilities.items() if label in _NOT_CORE)
    prediction = Prediction(closest, confidence, outlier_score, Status.OK, None, probabilities)
    if unknown > confidence:
        return replace(prediction, status=Status.UNKNOWN, reason=NO_CLASS_FITS)
    if confidence < ok_threshold:
        other = rivals[0] if rivals and probabilities[rivals[0]] > unknown else UNKNOWN
        reason = f"Probably {_called(closest)}, but it could be {_called(other)}."
        return prediction.for_review(reason)
    if closest in CLASSES and CLASSES[closest].needs_header and closest not in confirmed:
        reason = f"It looks like {_called(closest)}, but only a header can confirm that."
        return prediction.for_review(reason)
    return prediction


def combine(
    pixels: Probabilities,
    header: HeaderEvidence,
    ok_threshold: float,
    *,
    confirmed: frozenset[str],
    lookalike: str | None,
) -> Prediction:
    """Let the header decide what pixels leave in doubt. Where both are sure and differ, review.

    Args:
        confirmed: The labels that were taught, and so need no header.
        lookalike: A label that the header suggests, and that pixels might mistake for others.
    """
    pixels = _with_lookalike(pixels, lookalike) if lookalike else pixels
    suggested = {header.label, *(each.label for each in header.likelihoods)}
    confirmed |= {label for label in suggested if label}
    combined = _with_contrast(_posterior(pixels, header, confirmed), header.contrast.stated)
    prediction = decide(combined, ok_threshold, confirmed=confirmed)
    pixel_label = max(pixels, key=pixels.__getitem__)
    by_pixels = sum(pixels.get(each, 0) for each in _contrast_variants(prediction.closest))
    is_overruled = by_pixels < RULED_OUT_BY_PIXELS * pixels[pixel_label]
    if is_overruled and header.likelihoods and prediction.status is not Status.UNKNOWN:
        return _with_pixel_label(prediction, pixel_label, header)
    return with_objections(prediction, header)


def with_objections(prediction: Prediction, header: HeaderEvidence) -> Prediction:
    """Send a scan to review where the header or names rule its label out, giving both sides."""
    label = prediction.closest
    if prediction.status is Status.UNKNOWN or label not in CLASSES:
        return prediction  # No rule knows what the scans of a taught class are called.
    for source in header.likelihoods:
        if _support(source, label) < RULED_OUT:
            return _in_conflict(prediction, source, label)
    if objection := header.contrast.objection(label):
        return replace(prediction, status=Status.REVIEW, reason=objection)
    return prediction.with_note(header.contrast.note(label))


def _with_pixel_label(prediction: Prediction, label: str, header: HeaderEvidence) -> Prediction:
    """Go back to the label that the pixels are sure of, and leave the conflict to a person."""
    if label != UNKNOWN:
        prediction = replace(prediction, closest=label, confidence=prediction.probabilities[label])
    source = min(header.likelihoods, key=lambda each: _support(each, label))
    return _in_conflict(prediction, source, label)


def _in_conflict(prediction: Prediction, source: Likelihood, label: str) -> Prediction:
    reason = f"{source.statement}, but it looks like {_called(label)}."
    return replace(prediction, status=Status.REVIEW, reason=reason)


def _with_lookalike(pixels: Probabilities, named: str) -> Probabilities:
    """Add to a label's probability that of the labels that pixels cannot tell it from."""
    alike = CLASSES[named].looks_like
    added = sum(pixels.get(each, 0) for each in alike)
    # No header counts against these, or against what it names the scan a case of.
    replaced = {NON_HEAD, UNKNOWN, *CLASSES[named].outranks}
    emptied = dict.fromkeys(pixels.keys() & alike & replaced, 0.0)
    return _normalised(pixels | emptied | {named: pixels.get(named, 0) + added})


def _posterior(
    pixels: Probabilities, header: HeaderEvidence, confirmed: frozenset[str]
) -> Probabilities:
    """Multiply the pixels' probabilities by the likelihoods of physics and names.

    Any header fits what is no head, or has no built-in label. Unless some source chose them, those
    gain nothing, or they would pass for the answer to every disagreement.
    """
    chosen = confirmed | {max(pixels, key=pixels.__getitem__)}
    capped = {each for each in pixels if each not in CLASSES} | ({NON_HEAD, UNKNOWN} - chosen)
    fits = {label: prod(_support(each, label) for each in header.likelihoods) for label in pixels}
    others = _normalised({label: pixels[label] for label in pixels if label not in capped})
    mean_fit = sum(probability * fits[label] for label, probability in others.items())
    fits |= {label: min(fits[label], mean_fit) for label in capped}
    return _normalised({label: probability * fits[label] for label, probability in pixels.items()})


def _with_contrast(probabilities: Probabilities, stated: Contrast) -> Probabilities:
    """Strengthen the pixels' choice of T1w or T1w-post if the header agrees. It never flips."""
    if stated not in _CONTRAST_FACTORS or not {T1, T1_POST} <= probabilities.keys():
        return probabilities
    label, factor = _CONTRAST_FACTORS[stated]
    other = T1 if label == T1_POST else T1_POST
    agreeing, opposing = probabilities[label], probabilities[other]
    if agreeing <= opposing:
        return probabilities
    both = agreeing + opposing
    left = both * opposing / (opposing + factor * agreeing)
    return probabilities | {label: both - left, other: left}


def _contrast_variants(label: str) -> tuple[str, ...]:
    """Return the labels that count as one with this: no header chooses between the two T1."""
    return (T1, T1_POST) if label in (T1, T1_POST) else (label,)


def _support(source: Likelihood, label: str) -> float:
    return max(map(source.support, _contrast_variants(label))) if label in CLASSES else 1


def _normalised(weights: Mapping[str, float]) -> Probabilities:
    total = sum(weights.values()) or 1
    return {label: each / total for label, each in weights.items()}


def _called(label: str) -> str:
    """Return the words for a label in a sentence."""
    if label == UNKNOWN:
        return "none of the known kinds of scan"
    return CLASSES[label].called if label in CLASSES else label
