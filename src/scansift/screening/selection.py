"""Choosing, of the scans that might be references, those that cannot widen what passes."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from scansift.records import Floats
from scansift.screening.checks import CHECKS, spread
from scansift.screening.degraded import degraded
from scansift.screening.protocol import standards
from scansift.screening.qc_scan import QcScans
from scansift.screening.references import DEGRADING, FEWEST_REFERENCES, LEAST_SPREADS, References
from scansift.screening.result import Fault

MOST_REFERENCES = 100
FEWEST_CLEAN = 4
MARKED_BAD = "it is marked bad"
NEARLY_ALL = 0.7
CORE_SHARE = 0.7
# Central scans vary less than all good ones do, so the search admits beyond their threshold.
BENEFIT_OF_DOUBT = 1.5
# A suspect's fault may be mild, so it must pass with this much of the threshold to spare.
READMISSION = 0.55
MAD_TO_DEVIATION = 1.4826
_DEFINITE = np.array([not check.vague for check in CHECKS])


@dataclass(frozen=True)
class Selection:
    """The references, if enough are left, and why each other scan was set aside, by its id."""

    references: References | None
    set_aside: dict[str, str]


def select(candidates: QcScans, false_alarm_rate: float, *, vouched_for: bool) -> Selection:
    """Choose references. A scan that is marked good is always one, and one marked bad never is.

    Args:
        candidates: Distinct, in the order of their ids.
        vouched_for: Whether a person offered them as good, or they mix protocols. A few that are
            odd in the same way then stay unless that way is a known fault, as sites differ.
    """
    by_design = _by_design(candidates, vouched_for)
    reasons = {each.id: defect.sign for each in candidates if (defect := each.defect(by_design))}
    reasons |= {each.id: MARKED_BAD for each in candidates if each.good is False}
    # Ids are hashes, so the first of them are a fair sample.
    pool = [each for each in candidates if each.id not in reasons]
    pool = sorted(pool, key=lambda each: not each.good)[:MOST_REFERENCES]
    worse = too_degraded(pool, false_alarm_rate) if len(pool) >= FEWEST_REFERENCES else {}
    kept = [each for each in pool if each.id not in worse]
    odd = _outliers(kept, false_alarm_rate, vouched_for) if len(kept) > FEWEST_REFERENCES else {}
    kept = [each for each in kept if each.id not in odd]
    reasons |= worse | odd

    spared = [each for each in candidates if each.good and each.id in reasons][:MOST_REFERENCES]
    if vouched_for and FEWEST_CLEAN <= len(kept) < FEWEST_REFERENCES:
        # Among so few, a suspect may be innocent. It makes up the number, and widens nothing.
        suspects = [each for each in pool if each.id in worse and not each.good]
        spared += suspects[: FEWEST_REFERENCES - len(kept)]
    if len(kept) < FEWEST_CLEAN or len(kept) + len(spared) < FEWEST_REFERENCES:
        return Selection(None, reasons)
    spared_ids = {each.id for each in spared}
    references = References(
        [*kept, *spared], false_alarm_rate, frozenset(spared_ids - odd.keys()), by_design
    )
    return Selection(
        references, {key: why for key, why in reasons.items() if key not in spared_ids}
    )


def _by_design(candidates: QcScans, vouched_for: bool) -> frozenset[Fault]:
    """A whole protocol may show part of the head. Only a person can say that all may be grainy."""
    faults = Counter(f for p in candidates for f in {d.fault for d in p.defects if d.may_be_meant})
    usual = (fault for fault, count in faults.items() if count >= NEARLY_ALL * len(candidates))
    return frozenset(fault for fault in usual if vouched_for or fault is Fault.OUT_OF_VIEW)


def too_degraded(pool: QcScans, rate: float) -> dict[str, str]:
    """Name the suspects that fail against the others. They never get to vouch for each other."""
    suspects = degraded(pool)
    clean = [each for each in pool if each.id not in suspects]
    if suspects and len(clean) >= FEWEST_REFERENCES:
        references, doubted = References(clean, rate), [p for p in pool if p.id in suspects]
        scores = references.excesses(doubted)[:, DEGRADING].max(axis=1)
        limit = READMISSION * references.threshold
        failed = (p for p, score in zip(doubted, scores, strict=True) if score > limit)
        suspects = {each.id: suspects[each.id] for each in failed}
    return {key: f"it has more {name} than the others" for key, name in suspects.items()}


def _outliers(pool: QcScans, rate: float, vouched_for: bool) -> dict[str, str]:
    """Name the scans that are far from all the others, or from most of their own protocol."""
    everyone = References(pool, rate)
    excesses = everyone.excesses(pool) / everyone.threshold
    core = _forward_search(everyone)
    standard = standards(each.protocol for each in pool)
    in_core = Counter(standard[each.protocol] for each in core.peers)
    for row, each, against in zip(excesses, pool, core.excesses(pool), strict=True):
        if each.id not in core.positions and in_core[standard[each.protocol]] >= FEWEST_REFERENCES:
            row[:] = np.maximum(row, against / core.threshold * (_DEFINITE | (not vouched_for)))
    scores = excesses.max(axis=1)
    worst = np.argsort(-scores, kind="stable")[: len(pool) - FEWEST_REFERENCES]
    return {
        pool[index].id: f"it stands far from the others ({CHECKS[excesses[index].argmax()].fault})"
        for index in worst
        if scores[index] > BENEFIT_OF_DOUBT
    }


def _forward_search(everyone: References) -> References:
    """Start from the most central scans and admit those that are like them, until no more are.

    Bad scans that resemble each other cannot then vouch for each other, as they could if it
    started from all the scans.
    """
    pool = np.array(everyone.peers)
    core = max(FEWEST_REFERENCES, round(CORE_SHARE * len(pool)))
    chosen = np.isin(np.arange(len(pool)), np.argsort(_remoteness(everyone), kind="stable")[:core])
    while not chosen.all():
        references = References(pool[chosen].tolist(), everyone.false_alarm_rate)
        scores = references.excesses(pool[~chosen].tolist()).max(axis=1)
        admitted = scores <= BENEFIT_OF_DOUBT * references.threshold
        if not admitted.any():
            return references
        chosen[~chosen] = admitted
    return everyone


def _remoteness(everyone: References) -> Floats:
    """Score scans against the medians of their own set, which a minority cannot move."""
    columns = [everyone.held_out]
    for vectors in (
        [p.texture for p in everyone.peers],
        [p.features.contrast for p in everyone.peers],
    ):
        offsets = (vectors - np.median(vectors, axis=0)) / spread(np.array(vectors))
        columns.append(np.log(np.linalg.norm(offsets, axis=1, keepdims=True) + 1e-6))
    values = np.hstack(columns)
    values -= np.median(values, axis=0)
    deviations = MAD_TO_DEVIATION * np.median(np.abs(values), axis=0)
    remoteness: Floats = (values / np.hypot(deviations, [*LEAST_SPREADS, 0.05, 0.05])).max(axis=1)
    return remoteness
