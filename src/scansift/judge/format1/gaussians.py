"""One Gaussian per class, and several for what is no class."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scansift.judge.format1.calibration import Calibration, Evidence
from scansift.records import UNKNOWN, Floats
from scansift.verdict import Verdict

# Brings the network's logits to about the scale of squared distances.
HEAD_SCALE = 4


@dataclass(frozen=True)
class Gaussians:
    """Gaussians that share one covariance, so that a new class needs only a mean.

    Attributes:
        owners: Each Gaussian's class, or `unknown`. A class may own several.
        means: Shape (Gaussians, dims), whitened.
        whitening: Shape (dims, dims). It maps the shared covariance to the identity.
        head: The network's last layer, as weights and a bias for each Gaussian. Where there is
            one it ranks them, since a class such as DWI has several looks that no mean describes.
        probe: Weights and a bias for the log odds of each class against a nameless contrast.
    """

    owners: NDArray[np.str_]
    means: Floats
    whitening: Floats
    calibration: Calibration
    head: Floats
    probe: Floats

    @property
    def labels(self) -> NDArray[np.str_]:
        """The classes, in order of name."""
        return np.unique(self.owners[self.owners != UNKNOWN])

    def place(self, vectors: Floats) -> Floats:
        """Return the whitened point that stands for one scan's slices (n, dims)."""
        point: Floats = (vectors @ self.whitening).mean(axis=0)
        return point

    def novelty(self, vectors: Floats) -> float:
        """Return the log odds, by the probe, that a scan has a nameless contrast."""
        return -float((self.probe @ np.append(self.place(vectors), 1)).max())

    def weigh(self, vectors: Floats) -> Evidence:
        """Measure how one scan's slices (n, dims) lie among the Gaussians."""
        return self.evidence(self.owners, self.squared_distances(vectors))

    def squared_distances(self, vectors: Floats) -> Floats:
        """Return a scan's distance from each Gaussian: the nearest's, plus any lag in the head."""
        squared: Floats = np.square(self.place(vectors) - self.means).sum(axis=1)
        if self.head.size:
            logits = self.head @ np.append(vectors.mean(axis=0), 1)
            squared = squared.min() + HEAD_SCALE * (logits.max() - logits)
        return squared

    def evidence(self, owners: NDArray[np.str_], squared: Floats) -> Evidence:
        """Sum up a scan's squared distances from some means in this space."""
        order = np.argsort(squared)
        closest = next(i for i in order if owners[i] != UNKNOWN)
        rival = next(i for i in order if owners[i] not in (UNKNOWN, owners[closest]))
        outlier = min(squared[owners == UNKNOWN], default=squared[rival])
        return Evidence(
            closest=str(owners[closest]),
            rival=str(owners[rival]),
            lead=float(squared[rival] - squared[closest]) / 2,
            outlier_lead=float(outlier - squared[closest]) / 2,
            distance=float(np.sqrt(squared[closest] / self.means.shape[1])),
        )

    def decide(self, vectors: Floats) -> Verdict:
        """Judge one scan by its slices' vectors."""
        return self.calibration.decide(self.weigh(vectors))
