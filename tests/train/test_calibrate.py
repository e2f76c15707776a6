import numpy as np
import pytest
from scansift.judge.head import log_softmax

from scansift.train.calibrate import HeldOut, calibrate


def overconfident(seed, count=3000):
    """Scores that are twice as sharp as the probabilities from which the truths are drawn."""
    random = np.random.default_rng(seed)
    true = log_softmax(random.normal(0, 6, (count, 3)))
    truths = (true + random.gumbel(size=true.shape)).argmax(axis=1)
    return HeldOut(2 * true, np.ones(count), np.eye(3, dtype=bool)[truths], np.ones(count))


@pytest.mark.parametrize("precision", [0.97, 0.99])
def test_calibration_and_its_threshold_hold_on_new_scans(precision):
    calibration = calibrate(overconfident(0), np.zeros(3, bool), precision)
    new = overconfident(1)

    probabilities = calibration.probabilities(new.scores, new.slices)

    is_right = new.is_right[np.arange(3000), probabilities.argmax(axis=1)]
    is_ok = probabilities.max(axis=1) >= calibration.ok_threshold
    assert is_right[is_ok].mean() == pytest.approx(precision, abs=0.006)
    assert is_right[~is_ok].mean() == pytest.approx(
        probabilities.max(axis=1)[~is_ok].mean(), abs=0.04
    )
