"""From distances to honest chances, and from chances to a status."""

import math
from dataclasses import dataclass

import numpy as np

from scansift.records import Floats, Status
from scansift.verdict import NO_CLASS_FITS, Verdict


@dataclass(frozen=True)
class Evidence:
    """How one scan lies among the classes.

    Attributes:
        lead: The log-likelihood ratio of the closest class to its rival.
        outlier_lead: The same, to the closest kind of outlier.
        distance: From the closest class, in standard deviations per dimension.
    """

    closest: str
    rival: str
    lead: float
    outlier_lead: float
    distance: float

    @property
    def known_terms(self) -> Floats:
        """What tells whether the scan is of any class."""
        return np.array([_shortened(self.outlier_lead), np.log(self.distance + 0.1), 1])

    @property
    def right_terms(self) -> Floats:
        """What tells whether it is then of the closest."""
        return np.array([_shortened(self.lead), 1])


@dataclass(frozen=True)
class Calibration:
    """Two logistic regressions on `Evidence`, and the confidence that `ok` needs.

    Attributes:
        known: Weights for the chance that the scan is of any class.
        right: Weights for the chance that, if so, it is of the closest.
    """

    known: Floats
    right: Floats
    trusted: float

    def decide(self, evidence: Evidence) -> Verdict:
        """Give a scan its confidence and status."""
        known = _chance(self.known, evidence.known_terms)
        right = _chance(self.right, evidence.right_terms)
        status, reason = Status.OK, None
        if known < 0.5:
            status, reason = Status.UNKNOWN, NO_CLASS_FITS
        elif known * right < self.trusted:
            other = evidence.rival if right < known else "none of the known kinds of brain scan"
            status, reason = Status.REVIEW, f"Probably {evidence.closest}, but it could be {other}."
        return Verdict(evidence.closest, known * right, 1 - known, status, reason)


def _shortened(lead: float) -> float:
    """Leads have long tails, which would rule a fit."""
    return math.asinh(lead / 10)


def _chance(weights: Floats, terms: Floats) -> float:
    return (1 + math.tanh(float(weights @ terms) / 2)) / 2
