"""The baseline of Belton, Lawlor and Curran 2021. It needs the `train` extra."""

from collections.abc import Sequence

import numpy as np
from sklearn.ensemble import IsolationForest

from scansift.papers.detector import Detector, Slices

HISTOGRAM_BINS = 6
TREES = 100


def fit_forest(references: Sequence[Slices], *, contamination: float, seed: int) -> Detector:
    """Fit an Isolation Forest to the references' intensity histograms."""
    forest = IsolationForest(n_estimators=TREES, contamination=contamination, random_state=seed)
    forest.fit([_histogram(each) for each in references])
    return Detector(
        score=lambda scan: -float(forest.score_samples([_histogram(scan)])[0]),
        threshold=-float(forest.offset_),
    )


def _histogram(scan: Slices) -> list[float]:
    return [count / scan.size for count in np.histogram(scan, HISTOGRAM_BINS, (0, 256))[0]]
