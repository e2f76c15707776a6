"""Choose references from candidates, leaving out those that would widen what passes."""

from collections import Counter
from itertools import compress

import numpy as np

from scansift.records import Floats
from scansift.screening.checks import CHECKS, feature_deviations
from scansift.screening.limits import DEGRADATIONS, Degradation
from scansift.screening.protocol import canonical_protocols
from scansift.screening.qc_scan import QcScans
from scansift.screening.references import (
    ARTEFACT_CHECKS,
    FEWEST_REFERENCES,
    MIN_SPREADS,
    References,
)
from scansift.screening.result import Fault

MOST_REFERENCES = 100
FEWEST_CLEAN = 4
MARKED_BAD = "it is marked bad"
BY_DESIGN_SHARE = 0.7
# Artefacts are measured against this quantile of a protocol's scans, so two in three may be bad.
BEST_SHARE = 0.25
FEWEST_OF_PROTOCOL = 4
# A suspect's artefact may be mild, so it is cleared only below this share of the threshold.
CLEARED_BELOW = 0.55
# The search for outliers starts from this share of the scans. These vary less than all good scans
# do, so an outlier must exceed their threshold by a factor.
CORE_SHARE, OUTLIER_FACTOR = 0.7, 1.5
MAD_TO_DEVIATION = 1.4826

Reasons = dict[str, str]
"""Why each scan is no reference, by its id."""


def select_references(
    candidates: QcScans, false_alarm_rate: float, *, trusted: bool
) -> tuple[References | None, Reasons]:
    """Choose references. A scan that is marked good is always one, and one marked bad never is.

    Args:
        candidates: Without duplicates, in the order of their ids.
        trusted: Whether a person offered them as good, or they mix protocols. A few that are
            odd in the same way then stay unless that way is a known fault, as sites differ.

    Returns:
        The references, if enough are left, and why the other scans were set aside.
    """
    by_design = _faults_by_design(candidates, trusted)
    reasons = {scan.id: defect.sign for scan in candidates if (defect := scan.defect(by_design))}
    reasons |= {scan.id: MARKED_BAD for scan in candidates if scan.good is False}
    # Ids are hashes, so the first of them are a fair sample.
    pool = sorted(_without(candidates, reasons), key=lambda scan: not scan.good)[:MOST_REFERENCES]
    degraded = find_degraded(pool, false_alarm_rate) if len(pool) >= FEWEST_REFERENCES else {}
    kept = _without(pool, degraded)
    outliers = _outliers(kept, false_alarm_rate, trusted) if len(kept) > FEWEST_REFERENCES else {}
    kept = _without(kept, outliers)
    reasons |= degraded | outliers

    restored = [scan for scan in candidates if scan.good and scan.id in reasons][:MOST_REFERENCES]
    if trusted and FEWEST_CLEAN <= len(kept) < FEWEST_REFERENCES:
        # Among so few, a suspect may be good. It makes up the number, and widens nothing.
        suspects = [scan for scan in pool if scan.id in degraded and not scan.good]
        restored += suspects[: FEWEST_REFERENCES - len(kept)]
    if len(kept) < FEWEST_CLEAN or len(kept) + len(restored) < FEWEST_REFERENCES:
        return None, reasons
    ids = {scan.id for scan in restored}
    excused = frozenset(ids - outliers.keys())
    references = References([*kept, *restored], false_alarm_rate, excused, by_design)
    return references, {key: reason for key, reason in reasons.items() if key not in ids}


def _without(scans: QcScans, reasons: Reasons) -> QcScans:
    return [scan for scan in scans if scan.id not in reasons]


def _faults_by_design(candidates: QcScans, trusted: bool) -> frozenset[Fault]:
    """Return the faults that nearly all have. Only a person can say that all may be noisy."""
    faults = Counter(
        fault
        for scan in candidates
        for fault in {defect.fault for defect in scan.defects if defect.may_be_by_design}
    )
    usual = (fault for fault, count in faults.items() if count >= BY_DESIGN_SHARE * len(candidates))
    return frozenset(fault for fault in usual if trusted or fault is Fault.OUT_OF_VIEW)


def find_degraded(pool: QcScans, false_alarm_rate: float) -> Reasons:
    """Find the scans that have more blur, noise, ghosting or motion than the best of them.

    More of these is never better, so it takes no majority to tell which scans are the good ones.
    A suspect is cleared if it passes against the scans that are not suspect.
    """
    suspects = _suspects(pool)
    clean = _without(pool, suspects)
    if not suspects or len(clean) < FEWEST_REFERENCES:
        return suspects
    references = References(clean, false_alarm_rate)
    doubted = [scan for scan in pool if scan.id in suspects]
    scores = references.z_scores(doubted)[:, ARTEFACT_CHECKS].max(axis=1)
    failed = scores > CLEARED_BELOW * references.threshold
    return {scan.id: suspects[scan.id] for scan in compress(doubted, failed)}


def _suspects(pool: QcScans) -> Reasons:
    """Find the scans with much more of an artefact than the best of their protocol."""
    canonical = canonical_protocols(scan.protocol for scan in pool)
    suspects: Reasons = {}
    for name, limits in DEGRADATIONS.items():
        rest = _without(pool, suspects)
        values = _artefact_values(name, rest)
        protocols = np.array([canonical[scan.protocol] for scan in rest])
        for scan, value, protocol in zip(rest, values, protocols, strict=True):
            own = values[protocols == protocol]
            if len(own) >= FEWEST_OF_PROTOCOL:
                limit = max(_above_best(own, limits), limits.floor)
            else:
                limit = max(_above_best(values, limits), limits.floor_across_protocols)
            if value > limit:
                suspects[scan.id] = f"it has more {limits.artefact} than the others"
    return suspects


def _above_best(values: Floats, limits: Degradation) -> float:
    """Return the value above which a scan is worse than the best of these."""
    lowest, best = np.quantile(values, (0.03, BEST_SHARE))
    return float(best + max(limits.margin, 2.5 * (best - lowest) * limits.adapts))


def _artefact_values(name: str, scans: QcScans) -> Floats:
    """Return a measure of each scan. Without the gauge, motion is estimated on its scale."""
    if name != "motion" or scans[0].features.motion is not None:
        return CHECKS[name].compute(scans, ())
    textures = np.array([scan.texture for scan in scans])
    change = np.mean([scan.features.motion_direction for scan in scans], axis=0)
    weights = change / feature_deviations(textures) ** 2
    shares = textures @ weights / (change @ weights + 1e-12)
    log_odds: Floats = 6 * (shares - np.quantile(shares, BEST_SHARE)) - 3.8
    return log_odds


def _outliers(pool: QcScans, false_alarm_rate: float, trusted: bool) -> Reasons:
    """Find the scans that are far from all the others, or from most of their own protocol."""
    everyone = References(pool, false_alarm_rate)
    ratios = everyone.z_scores(pool) / everyone.threshold
    core = _forward_search(everyone)
    canonical = canonical_protocols(scan.protocol for scan in pool)
    in_core = Counter(canonical[scan.protocol] for scan in core.scans)
    counted = [check.specific or not trusted for check in CHECKS.values()]
    for row, scan, against_core in zip(ratios, pool, core.z_scores(pool), strict=True):
        if scan.id not in core.positions and in_core[canonical[scan.protocol]] >= FEWEST_REFERENCES:
            row[:] = np.maximum(row, against_core / core.threshold * counted)
    scores, faults = ratios.max(axis=1), [check.fault for check in CHECKS.values()]
    return {
        pool[index].id: f"it stands far from the others ({faults[ratios[index].argmax()]})"
        for index in np.argsort(-scores, kind="stable")[: len(pool) - FEWEST_REFERENCES]
        if scores[index] > OUTLIER_FACTOR
    }


def _forward_search(everyone: References) -> References:
    """Start from the most central scans and admit those that are like them, until no more are.

    Bad scans that resemble each other would mask each other in a start from all the scans.
    """
    pool = np.array(everyone.scans)
    size = max(FEWEST_REFERENCES, round(CORE_SHARE * len(pool)))
    central = np.argsort(_robust_scores(everyone), kind="stable")[:size]
    chosen = np.isin(np.arange(len(pool)), central)
    while not chosen.all():
        references = References(pool[chosen].tolist(), everyone.false_alarm_rate)
        scores = references.z_scores(pool[~chosen].tolist()).max(axis=1)
        admitted = scores <= OUTLIER_FACTOR * references.threshold
        if not admitted.any():
            return references
        chosen[~chosen] = admitted
    return everyone


def _robust_scores(everyone: References) -> Floats:
    """Score scans against the medians of their own set, which a minority cannot move."""
    columns, scans = [everyone.leave_one_out], everyone.scans
    for vectors in ([s.texture for s in scans], [s.features.contrast for s in scans]):
        offsets = (vectors - np.median(vectors, axis=0)) / feature_deviations(np.array(vectors))
        columns.append(np.log(np.linalg.norm(offsets, axis=1, keepdims=True) + 1e-6))
    values = np.hstack(columns)
    values -= np.median(values, axis=0)
    deviations = MAD_TO_DEVIATION * np.median(np.abs(values), axis=0)
    scores: Floats = (values / np.hypot(deviations, [*MIN_SPREADS, 0.05, 0.05])).max(axis=1)
    return scores
