"""Fit a calibration to scans whose studies the head had not seen."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit

from scansift.judge.calibration import Calibration
from scansift.records import Floats

# How far, in standard deviations, parameters may stray from changing nothing. A small table may
# hold no error at all, which a plain fit cannot take.
BIAS_SPREAD, SHARPNESS_SPREAD, CURVE_SPREAD = 0.7, 0.5, 1.0
LABEL_NOISE = 0.003  # Some true labels are wrong, and must not rule the fit.


@dataclass(frozen=True)
class HeldOut:
    """A head's scores (scans, labels), and what is known of each scan.

    Attributes:
        is_right: Shape (scans, labels): which labels would be no error.
        weights: So that a large study does not count for all of its scans.
    """

    scores: Floats
    slices: Floats
    is_right: NDArray[np.bool_]
    weights: Floats


def calibrate(scans: HeldOut, needs_header: NDArray[np.bool_], precision: float) -> Calibration:
    """Fit the probabilities, and then the confidence from which `ok` has that precision.

    Args:
        needs_header: Which labels are never `ok` on pixels alone.
    """
    count = scans.scores.shape[1]
    spreads = np.repeat([SHARPNESS_SPREAD, BIAS_SPREAD], [2, count])

    def cost(values: Floats) -> float:
        trial = Calibration(values[:2], values[2:], ok_threshold=np.inf)
        probabilities = trial.probabilities(scans.scores, scans.slices)
        likelihoods = (probabilities * scans.is_right).sum(axis=1) + LABEL_NOISE / count
        return float(np.square(values / spreads).sum() / 2 - scans.weights @ np.log(likelihoods))

    values = minimize(cost, np.zeros(2 + count), method="L-BFGS-B").x
    fitted = Calibration(values[:2], values[2:], ok_threshold=np.inf)
    probabilities = fitted.probabilities(scans.scores, scans.slices)
    closest = probabilities.argmax(axis=1)
    may_be_ok = ~needs_header[closest]
    is_right = scans.is_right[np.arange(len(closest)), closest]
    confidences, weights = probabilities.max(axis=1)[may_be_ok], scans.weights[may_be_ok]
    ok_threshold = _threshold(confidences, is_right[may_be_ok], weights, precision)
    return Calibration(values[:2], values[2:], ok_threshold, int(is_right.sum()), len(is_right))


def _threshold(
    confidences: Floats, is_right: NDArray[np.bool_], weights: Floats, precision: float
) -> float:
    """Return the lowest confidence from which scans are expected to be right that often.

    Counted errors would hang the answer on two or three scans, so a curve is fitted to them all.
    """
    order = np.argsort(-confidences)
    log_odds = logit(confidences[order].clip(1e-4, 1 - 1e-4))
    is_right, weights = is_right[order], weights[order]

    def cost(line: Floats) -> float:
        logits = (1 + line[0]) * log_odds + line[1]
        loss = weights @ (np.logaddexp(0, logits) - is_right * logits)
        return float(loss + np.square(line / CURVE_SPREAD).sum() / 2)

    slope, offset = minimize(cost, np.zeros(2)).x
    expected = np.cumsum(weights * expit((1 + slope) * log_odds + offset)) / np.cumsum(weights)
    return float(confidences[order][expected >= precision].min(initial=1))
