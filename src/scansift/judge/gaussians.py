"""The default class model: one Gaussian per class, and several for what is no class."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from scansift.judge.calibration import Calibration, Evidence
from scansift.papers.softmax import Softmax
from scansift.records import UNKNOWN, Floats
from scansift.verdict import Verdict

OUTLIER_GAUSSIANS = 12
# Draws the covariance towards a sphere, so that directions of little variance do not rule.
SHRINKAGE = 0.1
# Brings the network's logits to about the scale of squared distances.
HEAD_SCALE = 4
PROBE_PENALTY = 10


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
    calibration: Calibration = field(default_factory=Calibration)
    head: Floats = field(default_factory=lambda: np.empty((0, 0)))
    probe: Floats = field(default_factory=lambda: np.empty((0, 0)))

    @classmethod
    def fit(cls, vectors: Floats, labels: NDArray[np.str_], seed: int) -> Self:
        """Fit slices' vectors (n, dims). Those labelled `unknown` are clustered first."""
        from sklearn.cluster import KMeans
        from sklearn.covariance import shrunk_covariance

        known = [label for label in np.unique(labels).tolist() if label != UNKNOWN]
        groups = [vectors[labels == label].astype(np.float64) for label in known]
        covariance = np.mean([np.cov(group.T, bias=True) for group in groups], axis=0)
        covariance = shrunk_covariance(covariance, SHRINKAGE) + 1e-9 * np.eye(len(covariance))
        whitening = np.linalg.cholesky(np.linalg.inv(covariance))
        means = [group.mean(axis=0) @ whitening for group in groups]
        outliers = np.unique(vectors[labels == UNKNOWN], axis=0) @ whitening
        if clusters := min(OUTLIER_GAUSSIANS, len(outliers)):
            means += [*KMeans(clusters, random_state=seed).fit(outliers).cluster_centers_]
        return cls(np.array(known + [UNKNOWN] * clusters), np.array(means), whitening)

    def ranked_by(self, head: Softmax) -> Self:
        """Take the network's last layer, which has a row for every owner."""
        rows = [head.labels.tolist().index(owner) for owner in self.owners]
        return replace(self, head=np.column_stack([head.weights, head.bias])[rows])

    def probed(self, vectors: Floats, labels: NDArray[np.str_], nameless: Floats) -> Self:
        """Learn to tell the classes' slices from those of contrasts that have no class.

        The network draws an unseen contrast into the nearest class, so distance hardly shows it.
        """
        from sklearn.linear_model import LogisticRegression

        points = np.vstack([nameless, vectors]) @ self.whitening
        names = np.concatenate([np.full(len(nameless), ""), labels])
        fitted = LogisticRegression(C=1 / PROBE_PENALTY, max_iter=1000).fit(points, names)
        rows = np.column_stack([fitted.coef_, fitted.intercept_])
        return replace(self, probe=rows[np.isin(fitted.classes_, self.labels)] - rows[0])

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
