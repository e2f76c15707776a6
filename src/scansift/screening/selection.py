"""Choose references from candidates, leaving out those that would widen what passes."""

from dataclasses import replace
from itertools import compress

import numpy as np

from scansift.records import Floats
from scansift.screening.checks import CHECKS
from scansift.screening.qc_scan import QcScans
from scansift.screening.references import FEWEST_REFERENCES, References, measured, scores_alone
from scansift.screening.result import Fault

MOST_REFERENCES, FEWEST_CLEAN = 100, 4
MARKED_BAD = "it is marked bad"
# What this share of the candidates have is part of their protocol, as a slab's cut top is.
BY_DESIGN_SHARE = 0.7
# The search starts from this share of the candidates, so that all the others may be bad.
BEST_SHARE = 0.45
# Scans that a person offers as good get this much more room, since they may be of other sites.
LENIENCY = 2

Reasons = dict[str, str]
"""Why each scan is no reference, by its id."""


def select_references(candidates: References, *, given: bool) -> tuple[References | None, Reasons]:
    """Choose references. A scan that is marked good is always one, and one marked bad never is.

    Args:
        candidates: In the order of their ids.
        given: Whether a person offered them as good. Only then may all of them be, say, noisy.

    Returns:
        The references, if enough are left, and why the other scans were set aside.
    """
    every = candidates.scans
    reasons = _failing_alone(candidates, given)
    reasons |= {scan.id: MARKED_BAD for scan in every if scan.good is False}
    # Ids are hashes, so the first of them are a fair sample.
    pool = sorted(_without(every, reasons), key=lambda scan: not scan.good)[:MOST_REFERENCES]
    if len(pool) >= FEWEST_REFERENCES:
        reasons |= _failing_together(replace(candidates, scans=pool), given)
    kept = _without(pool, reasons)
    marked = [scan for scan in every if scan.good and scan.id in reasons][:MOST_REFERENCES]
    if len(kept) < FEWEST_CLEAN or len(every) < FEWEST_REFERENCES:
        return None, reasons
    excused = frozenset(scan.id for scan in marked)
    references = replace(candidates, scans=[*kept, *marked], excused=excused)
    return references, {key: reason for key, reason in reasons.items() if key not in excused}


def _without(scans: QcScans, reasons: Reasons) -> QcScans:
    return [scan for scan in scans if scan.id not in reasons]


def _failing_alone(candidates: References, given: bool) -> Reasons:
    scans, faults = candidates.scans, [check.fault for check in CHECKS.values()]
    fails = scores_alone(scans, candidates.family) > candidates.threshold
    may_be_meant = [f is Fault.OUT_OF_VIEW or (given and f is not Fault.NO_ANATOMY) for f in faults]
    fails &= ~((fails.mean(axis=0) >= BY_DESIGN_SHARE) & may_be_meant)
    found = {
        scan.id: faults[row.argmax()] for scan, row in zip(scans, fails, strict=True) if row.any()
    }
    found |= {scan.id: scan.defects[0].fault for scan in scans if scan.defects}
    return {key: f"it has a fault of its own ({fault})" for key, fault in found.items()}


def _failing_together(pool: References, given: bool) -> Reasons:
    """Start from the best scans, admit those that pass against them, and go on until none does.

    Bad scans that resemble each other would mask each other in a start from all the scans.
    """
    scans = pool.scans
    size = max(FEWEST_CLEAN, round(BEST_SHARE * len(scans)))
    chosen = np.isin(np.arange(len(scans)), np.argsort(_badness(pool), kind="stable")[:size])

    def scores() -> Floats:
        references = replace(pool, scans=[*compress(scans, chosen)])
        return np.nan_to_num(references.scores(scans), nan=-np.inf)

    while (admitted := ~chosen & ((latest := scores()).max(axis=1) <= pool.threshold)).any():
        chosen |= admitted
    if given:  # Only once, or each would let in a worse one.
        chosen |= latest.max(axis=1) <= LENIENCY * pool.threshold
    # Unless a person vouches for it, one that the others flag is no reference.
    while not given and chosen.sum() >= FEWEST_CLEAN:
        if (own := np.where(chosen, latest.max(axis=1), 0)).max() <= pool.threshold:
            break
        chosen[own.argmax()] = False
        latest = scores()
    faults = [check.fault for check in pool.checks.values()]
    return {
        scan.id: f"it stands far from the others ({faults[row.argmax()]})"
        for scan, row in compress(zip(scans, latest, strict=True), ~chosen)
    }


def _badness(pool: References) -> Floats:
    """Rank scans by their worst artefact. More of one is never better, so no majority is needed."""
    artefacts = {
        name: check for name, check in CHECKS.items() if check.by_protocol and not check.vector
    }
    values = measured(pool.scans, artefacts)
    units = [pool.norm(name).within for name in artefacts]
    excess = (values - np.quantile(np.nan_to_num(values), 0.25, axis=0)) / units
    worst: Floats = np.fmax.reduce(np.hstack([excess, pool.scores(pool.scans)]), axis=1)
    return worst
