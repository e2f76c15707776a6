"""The classifier of Puch et al.: PCA, a Gaussian mixture and a vote."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from scansift.prediction import Prediction
from scansift.records import Floats

UNKNOWN_PERCENTILE = 1
# Every component is widened by so many times the classes' mean variance. Otherwise one that is
# fitted to a few slices is too thin for any new scan to fall in.
RIDGE = 2
LEAST_VARIANCE = 1e-6


@dataclass(frozen=True)
class Mixture:
    """A full-covariance mixture over the embedding's principal components (section 2.4).

    Attributes:
        centre, axes: The PCA, shaped (dims,) and (dims, kept).
        owners: Each component's class: its commonest, as far as every class can have one.
        whitenings: Each component's Cholesky factor of the precision.
        threshold: The log-likelihood below which a scan is unknown (section 3.4).
    """

    labels: NDArray[np.str_]
    centre: Floats
    axes: Floats
    owners: NDArray[np.str_]
    weights: Floats
    means: Floats
    whitenings: Floats
    threshold: float

    @classmethod
    def fit(cls, vectors: Floats, labels: NDArray[np.str_], kept: int, seed: int) -> Self:
        """Fit by EM to slices' vectors (n, dims), with as many components as classes.

        Each component starts on a class. From a random start EM spends several on the largest
        class, and the rare ones get none.
        """
        from scipy.optimize import linear_sum_assignment
        from sklearn.decomposition import PCA
        from sklearn.mixture import GaussianMixture

        pca = PCA(min(kept, *vectors.shape), random_state=seed)
        points = pca.fit_transform(vectors.astype(np.float64))
        classes, targets, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        groups = [points[labels == label] for label in classes]
        ridge = RIDGE * np.mean([group.var(axis=0) for group in groups]) + LEAST_VARIANCE
        identity = np.eye(points.shape[1])
        covariances = [np.cov(group.T, bias=True) + ridge * identity for group in groups]
        em = GaussianMixture(
            len(classes),
            reg_covar=ridge,
            weights_init=sizes / sizes.sum(),
            means_init=np.array([group.mean(axis=0) for group in groups]),
            precisions_init=np.linalg.inv(covariances),
            random_state=seed,
        )
        members = np.zeros((len(classes), len(classes)))
        np.add.at(members, (em.fit_predict(points), targets), 1)
        _, owners = linear_sum_assignment(members, maximize=True)
        # How few examples a class has says nothing of how often it will be met.
        em.weights_ = np.full(len(classes), 1 / len(classes))
        return cls(
            labels=classes,
            centre=pca.mean_,
            axes=pca.components_.T,
            owners=classes[owners],
            weights=em.weights_,
            means=em.means_,
            whitenings=em.precisions_cholesky_,
            threshold=float(np.percentile(em.score_samples(points), UNKNOWN_PERCENTILE)),
        )

    def project(self, vectors: Floats) -> Floats:
        """Return the principal components of vectors (n, dims)."""
        return (vectors - self.centre) @ self.axes

    def log_likelihood(self, vectors: Floats) -> Floats:
        """Return each slice's log-density under the whole mixture."""
        total: Floats = np.logaddexp.reduce(self._log_joint(vectors), axis=1)
        return total

    def predict(self, vectors: Floats) -> Prediction:
        """Classify one scan by its slices' vectors."""
        votes = self.owners[self._log_joint(vectors).argmax(axis=1)]
        typical = float(np.median(self.log_likelihood(vectors)))
        return Prediction.by_vote(votes, -typical, unknown=typical < self.threshold)

    def _log_joint(self, vectors: Floats) -> Floats:
        gaps = self.project(vectors)[:, None] - self.means
        squared = np.square(np.einsum("nkd,kde->nke", gaps, self.whitenings)).sum(axis=-1)
        log_scale = np.log(np.diagonal(self.whitenings, axis1=1, axis2=2)).sum(axis=1)
        log_scale -= gaps.shape[-1] * np.log(2 * np.pi) / 2
        joint: Floats = np.log(self.weights) + log_scale - squared / 2
        return joint
