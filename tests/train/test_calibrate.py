import numpy as np
import pytest

from scansift.judge.arrays import log_softmax
from scansift.train.calibrate import HeldOut, calibrate


def overconfident(seed, count=3000):
    """Scores that are twice as sharp as the probabilities from which the truths are drawn."""
    random = np.random.default_rng(seed)
    true = log_softmax(random.normal(0, 6, (count, 3)))
    truths = (true + random.gumbel(size=true.shape)).argmax(axis=1)
    return HeldOut(2 * true, np.ones(count), np.eye(3, dtype=bool)[truths], np.ones(count))


def test_calibrated_confidence_is_the_share_that_is_right_on_new_scans():
    calibration, new = calibrate(overconfident(0)), overconfident(1)

    probabilities = calibration.probabilities(new.scores, new.slices)

    confidences = probabilities.max(axis=1)
    is_right = new.is_right[np.arange(3000), probabilities.argmax(axis=1)]
    for band in confidences < 0.9, confidences >= 0.9:
        assert is_right[band].mean() == pytest.approx(confidences[band].mean(), abs=0.04)
