"""Read the classifier of model format 1. It judges as it always did, but cannot be taught.

It keeps only 64 whitened numbers of each example, from which today's features cannot be had.
Release 0.2.0 wrote the same arrays into files of format 2 when it taught such a model.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scansift.judge.arrays import Arrays, from_arrays
from scansift.judge.classifier import VectorClassifier
from scansift.prediction import NO_CLASS_FITS, Prediction
from scansift.records import UNKNOWN, Floats, Status

WHY_UNTEACHABLE = (
    "This model comes from scansift 0.1. It still judges scans, but can be taught no more. Teach "
    "the shipped model from all its examples' scans instead, leaving out --model, as in: "
    "scansift teach --labels examples/ -o new.scansift"
)

# Brings the network's logits to about the scale of squared distances.
HEAD_SCALE = 4
# The probability that a scan is of its examples' class falls with its squared distance from them,
# as a share of that from the nearest trained Gaussian: 0.99 at 0.34, 0.9 at 0.55, and 0.5 at this.
EVEN_RATIO = 0.85
STEEPNESS = 5
# A new class competes on equal terms for a scan of this novelty. Its squared distance halves for
# each so much more of it, and doubles for each so much less, once at most.
EVEN_NOVELTY, NOVELTY_TO_HALVE = -1.25, 3


def read_classifier(arrays: Arrays) -> VectorClassifier:
    """Build the classifier from a model file's arrays."""
    model = from_arrays(Gaussians, arrays)
    examples = () if model.examples is None else model.examples
    return VectorClassifier(model, frozenset(each.tobytes() for each in examples), WHY_UNTEACHABLE)


class _Ranking(NamedTuple):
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


@dataclass(frozen=True, kw_only=True)
class Gaussians:
    """Gaussians with one covariance: one for each class, and several for what is no class.

    Attributes:
        example_labels, examples: The label and whitened point of each taught scan, if any.
        owners: Each Gaussian's class, or `unknown`. A class may own several.
        means: Shape (Gaussians, dims), whitened.
        whitening: Shape (dims, dims). It maps the shared covariance to the identity.
        head: The network's last layer, as weights and a bias for each Gaussian. Where there is
            one it ranks them, since a class such as DWI has several looks that no mean describes.
        probe: Weights and a bias for the log odds of each class against a contrast with no label.
        known: Logistic weights for the probability that a scan is of any class.
        right: Logistic weights for the probability that, if so, it is of the closest.
        trusted: The confidence that `ok` needs.
    """

    example_labels: NDArray[np.str_] | None = None
    examples: Floats | None = None
    owners: NDArray[np.str_]
    means: Floats
    whitening: Floats
    head: Floats
    probe: Floats
    known: Floats
    right: Floats
    trusted: float

    @property
    def labels(self) -> NDArray[np.str_]:
        """The trained and taught classes, in order of name."""
        return np.setdiff1d(np.append(self.owners, self._taught_labels), [UNKNOWN])

    @property
    def _taught_labels(self) -> NDArray[np.str_]:
        return self.owners[:0] if self.example_labels is None else np.unique(self.example_labels)

    def predict(self, vectors: Floats) -> Prediction:
        """Classify one scan by its slices' vectors (n, dims)."""
        point = (vectors @ self.whitening).mean(axis=0)
        squared = np.square(point - self.means).sum(axis=1)
        if self.head.size:
            logits = self.head @ np.append(vectors.mean(axis=0), np.float64(1))
            squared = squared.min() + HEAD_SCALE * (logits.max() - logits)
        if self.examples is None:
            return self._calibrated(self._rank(self.owners, squared))
        return self._predict_taught(point, squared)

    def _rank(self, owners: NDArray[np.str_], squared: Floats) -> _Ranking:
        """Sum up a scan's squared distances from some means."""
        order = np.argsort(squared)
        closest = next(i for i in order if owners[i] != UNKNOWN)
        rival = next(i for i in order if owners[i] not in (UNKNOWN, owners[closest]))
        outlier = min(squared[owners == UNKNOWN], default=squared[rival])
        return _Ranking(
            closest=str(owners[closest]),
            rival=str(owners[rival]),
            lead=float(squared[rival] - squared[closest]) / 2,
            outlier_lead=float(outlier - squared[closest]) / 2,
            distance=float(np.sqrt(squared[closest] / self.means.shape[1])),
        )

    def _calibrated(self, ranking: _Ranking) -> Prediction:
        """Give a ranking its confidence and status. The asinh shortens the leads' long tails."""
        closest, rival, lead, outlier_lead, distance = ranking
        known = _logistic(self.known, math.asinh(outlier_lead / 10), np.log(distance + 0.1))
        right = _logistic(self.right, math.asinh(lead / 10))
        status, reason = Status.OK, None
        if known < 0.5:
            status, reason = Status.UNKNOWN, NO_CLASS_FITS
        elif known * right < self.trusted:
            other = rival if right < known else "none of the known kinds of brain scan"
            status, reason = Status.REVIEW, f"Probably {closest}, but it could be {other}."
        return Prediction(closest, known * right, 1 - known, status, reason)

    def _predict_taught(self, point: Floats, trained: Floats) -> Prediction:
        """Classify with each taught label as one more Gaussian, given the distances to the rest."""
        labels, untaught = self._taught_labels, self._rank(self.owners, trained)
        taught = np.array([self._squared_distance(point, label) for label in labels])
        # Examples are near other scans of their site too, whatever the class. So the more clearly a
        # trained class leads, the nearer they must be to win.
        halvings = np.full(len(labels), -2 * untaught.lead / (trained.min() + 1e-9))
        if self.probe.size:
            # One class leads even for a contrast that is none's, so a new class asks the probe.
            novelty = -float((self.probe @ np.append(point, np.float64(1))).max())
            halvings[~np.isin(labels, self.owners)] = (novelty - EVEN_NOVELTY) / NOVELTY_TO_HALVE
        scaled = taught / 2 ** (np.clip(halvings, -1, 1) * (labels != untaught.closest))
        ranking = self._rank(np.append(self.owners, labels), np.append(trained, scaled))
        prediction = self._calibrated(ranking)
        if prediction.closest not in labels:
            return prediction
        ratio = taught[labels == prediction.closest].item() / (trained.min() + 1e-9)
        similarity = float(1 / (1 + (ratio / EVEN_RATIO) ** STEEPNESS))
        return self._capped(prediction, self._calibrated(untaught), similarity)

    def _capped(self, taught: Prediction, untaught: Prediction, similarity: float) -> Prediction:
        """Let examples add no more confidence than the scan's similarity to them.

        Calibration weighs a class's lead over the others, and an outlier that lies far from every
        class can give a large one.
        """
        agreed = untaught.confidence if untaught.closest == taught.closest else 0
        taught = replace(taught, confidence=min(taught.confidence, max(similarity, agreed)))
        if untaught.status is Status.UNKNOWN and similarity < 0.5:
            return replace(untaught, closest=taught.closest, confidence=taught.confidence)
        if taught.status is Status.OK and taught.confidence < self.trusted:
            reason = f"Probably {taught.closest}, but it is not very like the taught examples."
            return taught.for_review(reason)
        return taught

    def _squared_distance(self, point: Floats, label: str) -> float:
        """Measure to the best mean of the nearest examples, since they may be of several kinds."""
        assert self.examples is not None
        examples = self.examples[self.example_labels == label]
        nearest_first = examples[np.argsort(np.linalg.norm(examples - point, axis=1))]
        means = nearest_first.cumsum(axis=0) / np.arange(1, len(examples) + 1)[:, None]
        if label != UNKNOWN and label in self.owners:
            # Corrected scans are a site's extreme ones. Most others lie on the way to them.
            means = _nearest_between(self.means[self.owners == label][0], means, point)
        return float(np.square(means - point).sum(axis=1).min())


def _logistic(weights: Floats, *terms: float) -> float:
    """Apply a logistic regression whose last weight is its bias."""
    return (1 + math.tanh(float(weights @ np.array([*terms, 1])) / 2)) / 2


def _nearest_between(start: Floats, ends: Floats, point: Floats) -> Floats:
    """Return the nearest place to a point on each line from `start` to one of `ends` (n, dims)."""
    lines = ends - start
    shares = lines @ (point - start) / (np.square(lines).sum(axis=1) + 1e-12)
    places: Floats = start + shares.clip(0, 1)[:, None] * lines
    return places
