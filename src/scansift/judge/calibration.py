"""From distances to honest chances, and from chances to a status."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from scansift.records import UNKNOWN, Floats, Status
from scansift.verdict import NO_CLASS_FITS, Verdict

# Bounds on the confidence that `ok` needs. Among a few hundred held-out scans, the point where
# precision reaches its aim hangs on two or three errors, so alone it swings widely.
TRUSTED_RANGE = (0.9, 0.95)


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

    known: Floats = field(default_factory=lambda: np.array([2.0, -3, 0]))
    right: Floats = field(default_factory=lambda: np.array([2.0, 0]))
    trusted: float = 1.0

    @classmethod
    def fit(cls, evidence: Sequence[Evidence], truths: Sequence[str], precision: float) -> Self:
        """Fit to scans that the network behind `evidence` was not trained on."""
        known_terms = np.array([each.known_terms for each in evidence])
        right_terms = np.array([each.right_terms for each in evidence])
        is_known = np.array(truths) != UNKNOWN
        is_right = np.array([each.closest for each in evidence]) == np.array(truths)
        prior = cls()
        fitted = cls(
            known=_regress(known_terms, is_known, prior.known),
            right=_regress(right_terms[is_known], is_right[is_known], prior.right),
        )
        confidences = np.array([fitted.decide(each).confidence for each in evidence])
        order = np.argsort(-confidences)
        running_precision = np.cumsum(is_right[order]) / np.arange(1, len(order) + 1)
        trusted = confidences[order][running_precision >= precision].min(initial=1)
        return replace(fitted, trusted=float(np.clip(trusted, *TRUSTED_RANGE)))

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


def _regress(terms: Floats, outcomes: NDArray[np.bool_], prior: Floats) -> Floats:
    """Fit a logistic regression that stays near `prior` where the data say little.

    A small table may hold no outlier and no error at all, which a plain fit cannot take.
    """
    from scipy.optimize import minimize

    def cost(weights: Floats) -> float:
        logits = terms @ weights
        misfit = (np.logaddexp(0, logits) - outcomes * logits).sum()
        return float(misfit + np.square(weights - prior).sum() / 4)

    weights: Floats = minimize(cost, prior).x
    return weights
