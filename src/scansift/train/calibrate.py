"""Fit a calibration to scans whose studies the network had not seen."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from scansift.judge.calibration import Calibration
from scansift.records import Floats

# How far, in standard deviations, parameters may stray from changing nothing. A small table may
# hold no error at all, which a plain fit cannot take.
BIAS_SPREAD, SHARPNESS_SPREAD = 0.2, 0.5
LABEL_NOISE = 0.003  # Some true labels are wrong, and must not rule the fit.


@dataclass(frozen=True)
class HeldOut:
    """A network's scores (scans, labels), and what is known of each scan.

    Attributes:
        is_right: Shape (scans, labels): which labels would be no error.
        weights: So that a large study does not count for all of its scans.
    """

    scores: Floats
    slices: Floats
    is_right: NDArray[np.bool_]
    weights: Floats


def calibrate(scans: HeldOut) -> Calibration:
    """Fit the temperature and the biases under which the true labels are likeliest."""
    count = scans.scores.shape[1]
    spreads = np.repeat([SHARPNESS_SPREAD, BIAS_SPREAD], [2, count])

    def probabilities(values: Floats) -> Floats:
        return Calibration(values[:2], values[2:]).probabilities(scans.scores, scans.slices)

    def cost(values: Floats) -> float:
        likelihoods = (probabilities(values) * scans.is_right).sum(axis=1) + LABEL_NOISE / count
        return float(np.square(values / spreads).sum() / 2 - scans.weights @ np.log(likelihoods))

    values = minimize(cost, np.zeros(2 + count), method="L-BFGS-B").x
    closest = probabilities(values).argmax(axis=1)
    is_right = scans.is_right[np.arange(len(closest)), closest]
    return Calibration(values[:2], values[2:], int(is_right.sum()), len(is_right))
