"""Fit the default classifier on examples, with the networks fixed."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from scansift.classes import CLASSES
from scansift.judge.bank import MAX_SIZE, FeatureBank
from scansift.judge.calibration import Calibration
from scansift.judge.encoder import FeatureExtractor
from scansift.judge.head import Head, SlicePredictions
from scansift.judge.head_classifier import HeadClassifier
from scansift.recipe import Recipe
from scansift.records import UNKNOWN, Floats
from scansift.runner import Progress
from scansift.train.batch import Batch
from scansift.train.calibrate import HeldOut
from scansift.train.examples import TrainingExample, digest
from scansift.train.features import BATCH, SliceFeatures, cached, extract_batches
from scansift.train.head import ProjectedSlices, fit_head, principal_axes, project
from scansift.train.simulate.simulator import Simulator

AUGMENTED = 8  # Slices of each real scan, beside those that it gives in use.


@dataclass
class HeadFitter:
    """Fits heads on one pair of networks, and extracts each slice's features only once.

    Attributes:
        prior: The encoder's last layer, for `labels`.
        simulator: Gives the simulator, which is slow to set up, if there are tissue maps.
        maps: The digest of those maps.
    """

    recipe: Recipe
    labels: list[str]
    extractor: FeatureExtractor
    prior: Floats
    simulator: Callable[[], Simulator] | None
    maps: str
    work: Path
    progress: Progress
    _real: dict[TrainingExample, SliceFeatures] = field(
        default_factory=dict, init=False, repr=False
    )

    def classifier(self, examples: Sequence[TrainingExample]) -> HeadClassifier:
        """Fit a head and fill its bank. It is not yet calibrated, and so gives no scan `ok`."""
        examples = [each for each in examples if not each.sample.unfit]
        parts = []
        for done, each in enumerate(examples, 1):
            parts.append(self._features(each))
            self.progress("Describing scans", done, len(examples))
        real, settings = SliceFeatures.join(parts), self.recipe.classes
        counts = [len(part.targets) for part in parts]
        weights = np.repeat(study_weights(examples) / counts, counts)
        weights *= settings.real_share / weights.sum()
        projection = self._projection if self._simulated else self._axes(real.features)
        slices = SliceFeatures.join([real, self._simulated] if self._simulated else [real])
        simulated = len(slices.targets) - len(weights)
        weights = np.append(
            weights, np.full(simulated, (1 - settings.real_share) / (simulated or 1))
        )
        vectors = slices.features[:, : len(self.prior) - 1].astype(np.float32)
        points = project(projection, slices.features)
        projected = ProjectedSlices(vectors, points, slices.targets, weights)
        seed = self.recipe.training.seed
        head = fit_head(self.labels, projection, self.prior, projected, settings, seed)
        banked = _most_varied(examples, seed)
        features = np.array([self.predict(head, each).features for each in banked], np.float16)
        bank = FeatureBank(np.array([each.label for each in banked]), features)
        return HeadClassifier(head, Calibration.unfitted(len(self.labels)), bank)

    def predict(self, head: Head, example: TrainingExample) -> SlicePredictions:
        """Run a head on the slices that an example gives in use."""
        features = self._features(example).features[AUGMENTED:].astype(np.float32)
        vectors = features[:, : len(self.prior) - 1]
        return head.predict(lambda at: (vectors[at], features[at]), len(features))

    def _features(self, example: TrainingExample) -> SliceFeatures:
        """Return the features of a scan's augmented slices, and then of those it gives in use."""
        sample = example.sample
        target = self.labels.index(example.label if example.label in self.labels else UNKNOWN)

        def extract() -> SliceFeatures:
            chosen = np.arange(AUGMENTED) * len(sample.training) // AUGMENTED
            columns = sample.training[chosen], sample.training_context[chosen], chosen * 0
            batch = Batch.of_prepared(*map(torch.from_numpy, columns))
            seed = digest([example])
            augmented = SliceFeatures.of(batch, self.extractor, self.recipe.training, seed)
            in_use = self.extractor.extract(sample.in_use, sample.context)[1].astype(np.float16)
            features = np.vstack([augmented.features, in_use])
            return SliceFeatures(features, np.full(len(features), target))

        if example not in self._real:
            name = f"{digest([example])[:32]}.npz"
            self._real[example] = cached(self._folder("real") / name, extract)
        return self._real[example]

    @cached_property
    def _simulated(self) -> SliceFeatures | None:
        simulator, count = self.simulator, self.recipe.classes.simulated // BATCH
        if simulator is None or not count:
            return None
        return extract_batches(
            lambda: simulator().batch(BATCH, self.recipe.slices.size_px),
            count,
            self.extractor,
            self.recipe.training,
            self._folder(f"simulated from {self.maps}"),
            lambda done: self.progress("Describing simulated slices", done * BATCH, count * BATCH),
        )

    @cached_property
    def _projection(self) -> Floats:
        assert self._simulated
        return self._axes(self._simulated.features)

    def _axes(self, features: Floats) -> Floats:
        imagenet = self.extractor.imagenet
        own = features.shape[1] - (imagenet.width if imagenet else 0)
        return principal_axes(features, own, self.recipe.classes.components)

    def _folder(self, content: str) -> Path:
        training = self.recipe.training
        augmenting = training.augment, training.noise, training.noise_share, training.seed
        name = repr((content, self._networks_digest, self.labels, self.recipe.slices, augmenting))
        return self.work / hashlib.sha256(name.encode()).hexdigest()[:16]

    @cached_property
    def _networks_digest(self) -> str:
        networks = self.extractor.encoder.onnx + self.extractor.imagenet_onnx
        return hashlib.sha256(networks).hexdigest()


def study_weights(examples: Sequence[TrainingExample]) -> Floats:
    """Weight examples so that a study's scans of one label count for the root of their number."""
    sizes = Counter((each.label, each.study) for each in examples)
    return np.array([sizes[each.label, each.study] ** -0.5 for each in examples])


def _most_varied(examples: Sequence[TrainingExample], seed: int) -> list[TrainingExample]:
    """Draw as many as a bank holds, favouring small studies and rare labels."""
    weights, count = study_weights(examples), min(len(examples), MAX_SIZE)
    drawn = np.random.default_rng(seed).choice(len(examples), count, False, weights / weights.sum())
    return [examples[index] for index in sorted(drawn)]


def held_out(
    labels: list[str], examples: Sequence[TrainingExample], predictions: Sequence[SlicePredictions]
) -> HeldOut:
    """Gather the predictions of heads that had not seen the examples, for calibration."""
    truths = [{each.label if each.label in labels else UNKNOWN, each.also} for each in examples]
    weights = study_weights(examples)
    return HeldOut(
        scores=np.array([each.scores for each in predictions]),
        slices=np.array([len(each.indices) for each in predictions], float),
        is_right=np.array([[label in right for label in labels] for right in truths]),
        weights=weights / weights.mean(),
    )


def never_ok(labels: list[str]) -> NDArray[np.bool_]:
    """Mark the labels that are never `ok` on pixels alone."""
    return np.array(
        [each == UNKNOWN or (each in CLASSES and CLASSES[each].needs_header) for each in labels]
    )
