"""From fixed networks and examples to the default class model."""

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
from scansift.judge.bank import LARGEST, Bank
from scansift.judge.calibration import Calibration
from scansift.judge.features import Eyes
from scansift.judge.head import Head, Look
from scansift.judge.labeller import Labeller
from scansift.recipe import Recipe
from scansift.records import UNKNOWN, Floats
from scansift.runner import Progress
from scansift.train.batch import Batch
from scansift.train.calibrate import HeldOut
from scansift.train.examples import Example, digest
from scansift.train.head import Placed, fit_head, placed, principal_axes
from scansift.train.simulate.simulator import Simulator
from scansift.train.slices import BATCH, Described, describe_batches, kept

AUGMENTED = 8  # Slices of each real scan, beside those that it gives in use.


@dataclass
class HeadFitter:
    """Fits heads on one pair of networks, which describe each slice only once.

    Attributes:
        prior: The encoder's last layer, for `labels`.
        simulator: Gives the simulator, which is slow to set up, if there are tissue maps.
        maps: Names those maps.
    """

    recipe: Recipe
    labels: list[str]
    eyes: Eyes
    prior: Floats
    simulator: Callable[[], Simulator] | None
    maps: str
    work: Path
    progress: Progress
    _real: dict[Example, Described] = field(default_factory=dict, init=False, repr=False)

    def labeller(self, examples: Sequence[Example]) -> Labeller:
        """Fit a head and fill its bank. It is not yet calibrated, and so gives no scan `ok`."""
        examples = [each for each in examples if not each.sample.unfit]
        parts = []
        for done, each in enumerate(examples, 1):
            parts.append(self._described(each))
            self.progress("Describing scans", done, len(examples))
        real, settings = Described.join(parts), self.recipe.classes
        counts = [len(part.targets) for part in parts]
        weights = np.repeat(study_weights(examples) / counts, counts)
        weights *= settings.real_share / weights.sum()
        projection = self._projection if self._simulated else self._axes(real.features)
        slices = Described.join([real, self._simulated] if self._simulated else [real])
        simulated = len(slices.targets) - len(weights)
        weights = np.append(
            weights, np.full(simulated, (1 - settings.real_share) / (simulated or 1))
        )
        vectors = slices.features[:, : len(self.prior) - 1].astype(np.float32)
        seen = Placed(vectors, placed(projection, slices.features), slices.targets, weights)
        seed = self.recipe.training.seed
        head = fit_head(self.labels, projection, self.prior, seen, settings, seed)
        banked = _most_varied(examples, seed)
        points = np.array([self.look(head, each).features for each in banked], np.float16)
        bank = Bank(np.array([each.label for each in banked]), points)
        return Labeller(head, Calibration.untried(len(self.labels)), bank)

    def look(self, head: Head, example: Example) -> Look:
        """Show a head a scan as it would meet it in use."""
        features = self._described(example).features[AUGMENTED:].astype(np.float32)
        vectors = features[:, : len(self.prior) - 1]
        return head.look(lambda at: (vectors[at], features[at]), len(features))

    def _described(self, example: Example) -> Described:
        """Return a scan's augmented slices, and then those that it gives in use."""
        sample, target = (
            example.sample,
            self.labels.index(example.label if example.label in self.labels else UNKNOWN),
        )

        def describe() -> Described:
            chosen = np.arange(AUGMENTED) * len(sample.training) // AUGMENTED
            columns = sample.training[chosen], sample.training_context[chosen], chosen * 0
            batch = Batch.of_prepared(*map(torch.from_numpy, columns))
            augmented = Described.of(batch, self.eyes, self.recipe.training, digest([example]))
            in_use = self.eyes.describe(sample.in_use, sample.context)[1].astype(np.float16)
            features = np.vstack([augmented.features, in_use])
            return Described(features, np.full(len(features), target))

        if example not in self._real:
            name = f"{digest([example])[:32]}.npz"
            self._real[example] = kept(self._folder("real") / name, describe)
        return self._real[example]

    @cached_property
    def _simulated(self) -> Described | None:
        simulator, count = self.simulator, self.recipe.classes.simulated // BATCH
        if simulator is None or not count:
            return None
        return describe_batches(
            lambda: simulator().batch(BATCH, self.recipe.slices.size_px),
            count,
            self.eyes,
            self.recipe.training,
            self._folder(f"simulated from {self.maps}"),
            lambda done: self.progress("Describing simulated slices", done * BATCH, count * BATCH),
        )

    @cached_property
    def _projection(self) -> Floats:
        assert self._simulated
        return self._axes(self._simulated.features)

    def _axes(self, features: Floats) -> Floats:
        general = self.eyes.generalist.width if self.eyes.generalist else 0
        return principal_axes(features, features.shape[1] - general, self.recipe.classes.components)

    def _folder(self, content: str) -> Path:
        training = self.recipe.training
        augmenting = training.augment, training.noise, training.noise_share, training.seed
        name = repr((content, self._networks, self.labels, self.recipe.slices, augmenting))
        return self.work / hashlib.sha256(name.encode()).hexdigest()[:16]

    @cached_property
    def _networks(self) -> str:
        general = self.eyes.generalist.onnx if self.eyes.generalist else b""
        return hashlib.sha256(self.eyes.encoder.onnx + general).hexdigest()


def study_weights(examples: Sequence[Example]) -> Floats:
    """Let a study's scans of one label count for the root of their number."""
    sizes = Counter((each.label, each.study) for each in examples)
    return np.array([sizes[each.label, each.study] ** -0.5 for each in examples])


def _most_varied(examples: Sequence[Example], seed: int) -> list[Example]:
    """Draw as many as a bank holds, favouring small studies and rare labels."""
    weights, count = study_weights(examples), min(len(examples), LARGEST)
    drawn = np.random.default_rng(seed).choice(len(examples), count, False, weights / weights.sum())
    return [examples[index] for index in sorted(drawn)]


def held_out(labels: list[str], examples: Sequence[Example], looks: Sequence[Look]) -> HeldOut:
    """Gather what blind heads made of the examples, for calibration."""
    truths = [{each.label if each.label in labels else UNKNOWN, each.also} for each in examples]
    weights = study_weights(examples)
    return HeldOut(
        scores=np.array([each.scores for each in looks]),
        slices=np.array([len(each.indices) for each in looks], float),
        is_right=np.array([[label in right for label in labels] for right in truths]),
        weights=weights / weights.mean(),
    )


def never_ok(labels: list[str]) -> NDArray[np.bool_]:
    """Tell the labels that pixels alone never settle."""
    return np.array(
        [each == UNKNOWN or (each in CLASSES and CLASSES[each].needs_header) for each in labels]
    )
