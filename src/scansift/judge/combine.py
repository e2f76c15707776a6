"""The one step that weighs pixels, physics and names together, and gives a status."""

from collections.abc import Mapping
from dataclasses import replace
from math import prod

from scansift.classes import CLASSES, CORE
from scansift.judge.agent import Stated
from scansift.judge.geometry import Chances
from scansift.judge.header import Header
from scansift.judge.testimony import NON_HEAD, T1, T1_POST, Testimony
from scansift.records import UNKNOWN, Status
from scansift.verdict import NO_CLASS_FITS, Verdict

RULED_OUT = 0.025  # A witness is sure that a label is wrong if it gives it less support.
# Pixels are sure that a label is wrong if they give it less than this share of their favourite's
# chance. It lies well above what `ok` leaves for a rival, so no header overrules pixels that are.
OUT_OF_REACH = 0.15
# What a statement on contrast agent adds to the odds of pixels that already lean its way.
_AGREEMENT = {Stated.GIVEN: (T1_POST, 20), Stated.NOT_GIVEN: (T1, 20), Stated.OMITTED: (T1, 4)}


def settle(chances: Chances, trusted: float, *, vouched: frozenset[str] = frozenset()) -> Verdict:
    """Give chances their closest label and their status.

    Args:
        vouched: The labels that something other than pixels speaks for.
    """
    closest, *rivals = sorted(chances.keys() - {UNKNOWN}, key=lambda each: (-chances[each], each))
    confidence, unknown = chances[closest], chances.get(UNKNOWN, 0)
    strangeness = sum(chances[each] for each in chances if each in CLASSES and each not in CORE)
    verdict = Verdict(closest, confidence, strangeness, Status.OK, chances=chances)
    if unknown > confidence:
        return replace(verdict, status=Status.UNKNOWN, reason=NO_CLASS_FITS)
    if confidence < trusted:
        is_named = rivals and chances[rivals[0]] > unknown
        other = _called(rivals[0]) if is_named else "none of the known kinds of scan"
        return verdict.doubted(f"Probably {_called(closest)}, but it could be {other}.")
    if closest in CLASSES and CLASSES[closest].needs_header and closest not in vouched:
        return verdict.doubted(
            f"It looks like {_called(closest)}, but only a header can confirm that."
        )
    return verdict


def combine(
    seen: Chances,
    header: Header,
    trusted: float,
    *,
    vouched: frozenset[str],
    lent_to: str | None,
) -> Verdict:
    """Let the header settle what pixels leave in doubt, and object to what they are sure of.

    Args:
        vouched: The labels that were taught, and so need no header.
        lent_to: A label that the header suggests, and that pixels might mistake for others.
    """
    seen = _lent_to(lent_to, seen) if lent_to else seen
    suggested = {header.label, *(each.label for each in header.witnesses)}
    vouched |= {label for label in suggested if label}
    chances = _with_agent(_weighed(seen, header, vouched), header.agent.stated)
    verdict = settle(chances, trusted, vouched=vouched)
    favourite = max(seen, key=seen.__getitem__)
    is_overruled = _chance(seen, verdict.closest) < OUT_OF_REACH * seen[favourite]
    if is_overruled and header.witnesses and verdict.status is not Status.UNKNOWN:
        return _in_dispute(verdict, favourite, header)
    return objected(verdict, header)


def objected(verdict: Verdict, header: Header) -> Verdict:
    """Turn `ok` into `review` where a witness rules the label out, giving both sides."""
    label = verdict.closest
    if verdict.status is Status.UNKNOWN or label not in CLASSES:
        return verdict  # No witness knows what the scans of a taught class are called.
    for witness in header.witnesses:
        if _support(witness, label) < RULED_OUT:
            reason = f"{witness.says}, but it looks like {_called(label)}."
            return replace(verdict, status=Status.REVIEW, reason=reason)
    if objection := header.agent.objection(label):
        return replace(verdict, status=Status.REVIEW, reason=objection)
    return verdict.noted(header.agent.remark(label))


def _in_dispute(verdict: Verdict, favourite: str, header: Header) -> Verdict:
    """Sure pixels keep their label, and a person decides."""
    witness = min(header.witnesses, key=lambda each: _support(each, favourite))
    if favourite == UNKNOWN:
        reason = f"{witness.says}, but it looks like none of the known kinds of scan."
        return replace(verdict, status=Status.REVIEW, reason=reason)
    return replace(
        verdict,
        closest=favourite,
        confidence=verdict.chances[favourite],
        status=Status.REVIEW,
        reason=f"{witness.says}, but it looks like {_called(favourite)}.",
    )


def _lent_to(named: str, seen: Chances) -> Chances:
    """Pixels cannot speak against a label that looks like those that they chose."""
    alike = CLASSES[named].looks_like
    lent = sum(seen.get(each, 0) for each in alike)
    # No header speaks against these, or against what it names the scan a case of.
    yielding = {NON_HEAD, UNKNOWN, *CLASSES[named].outranks}
    given_up = dict.fromkeys(seen.keys() & alike & yielding, 0.0)
    return _normalised(seen | given_up | {named: seen.get(named, 0) + lent})


def _weighed(seen: Chances, header: Header, vouched: frozenset[str]) -> Chances:
    """Multiply the witnesses' likelihoods.

    Any header fits what is no head, or has no built-in label. Unless pixels or a witness chose
    them, those gain nothing, or they would pass for the answer to every disagreement.
    """
    chosen = vouched | {max(seen, key=seen.__getitem__)}
    aside = {each for each in seen if each not in CLASSES} | ({NON_HEAD, UNKNOWN} - chosen)
    fits = {label: prod(_support(each, label) for each in header.witnesses) for label in seen}
    others = _normalised({label: seen[label] for label in seen if label not in aside})
    usual = sum(chance * fits[label] for label, chance in others.items())
    fits |= {label: min(fits[label], usual) for label in aside}
    return _normalised({label: chance * fits[label] for label, chance in seen.items()})


def _with_agent(chances: Chances, stated: Stated) -> Chances:
    """Pixels alone choose between T1w and T1w-post. A statement can only make them surer."""
    if stated not in _AGREEMENT or not {T1, T1_POST} <= chances.keys():
        return chances
    label, odds = _AGREEMENT[stated]
    other = T1 if label == T1_POST else T1_POST
    if chances[label] <= chances[other]:
        return chances
    both = chances[label] + chances[other]
    left = both * chances[other] / (chances[other] + odds * chances[label])
    return chances | {label: both - left, other: left}


def _support(witness: Testimony, label: str) -> float:
    if label in (T1, T1_POST):
        return max(witness.support(T1), witness.support(T1_POST))
    return witness.support(label) if label in CLASSES else 1


def _chance(chances: Chances, label: str) -> float:
    """Count T1w and T1w-post as one, since no header chooses between them."""
    return sum(
        chances.get(each, 0) for each in ((T1, T1_POST) if label in (T1, T1_POST) else [label])
    )


def _normalised(odds: Mapping[str, float]) -> Chances:
    total = sum(odds.values()) or 1
    return {label: each / total for label, each in odds.items()}


def _called(label: str) -> str:
    return CLASSES[label].called if label in CLASSES else label
