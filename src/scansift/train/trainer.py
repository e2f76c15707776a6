"""From examples to a model: networks first, then the class model and its calibration."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from msgspec import structs
from numpy.typing import NDArray

from scansift.atomic import atomic_write
from scansift.errors import ScansiftError
from scansift.judge.calibration import Calibration
from scansift.judge.encoder import Encoder
from scansift.judge.gaussians import Gaussians
from scansift.judge.model import ClassModel, Model
from scansift.papers.mixture import Mixture
from scansift.papers.softmax import Softmax
from scansift.recipe import Recipe, Training
from scansift.records import UNKNOWN, Floats
from scansift.runner import Progress
from scansift.train.batch import NO_CLASS
from scansift.train.examples import Example, digest
from scansift.train.export import export
from scansift.train.feed import Feed
from scansift.train.loop import fit
from scansift.train.networks import Network
from scansift.train.simulate.heads import Heads
from scansift.train.simulate.simulator import CLASSES, Simulator

MOST_PROTOCOLS = 40_000
GAUSSIAN_SLICES = 6000
UNSEEN_STEP = 10**9


@dataclass
class Trainer:
    """Trains models on any part of the examples, and never does the same work twice.

    Attributes:
        labels: The classes to learn.
        work: Where networks are kept, under a hash of all that they depend on.
        heads: A folder of tissue maps, or None to learn from real scans alone.
    """

    recipe: Recipe
    labels: Sequence[str]
    work: Path
    heads: Path | None = None
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    progress: Progress = lambda stage, done, total: None
    _models: dict[str, Model] = field(default_factory=dict, init=False, repr=False)

    def model(self, examples: Sequence[Example]) -> Model:
        """Train on the examples. Gaussians are calibrated on each fold by the others' model."""
        model = self.uncalibrated(examples)
        if not isinstance(model.classes, Gaussians):
            return model
        evidence, truths = [], []
        for fold in sorted({each.fold for each in examples}):
            others = [each for each in examples if each.fold != fold]
            if len(self._taught(others)) < 2:
                continue
            blind = self.uncalibrated(others)
            assert isinstance(blind.classes, Gaussians)
            for each in (e for e in examples if e.fold == fold and not e.sample.unfit):
                vectors = blind.encoder.embed(each.sample.in_use, each.sample.context)
                evidence.append(blind.classes.weigh(vectors))
                truths.append(each.label if each.label in blind.labels else UNKNOWN)
        if not evidence:
            raise ScansiftError("Calibration needs two folds or more, with two classes in each.")
        calibration = Calibration.fit(evidence, truths, self.recipe.classes.precision)
        return replace(model, classes=replace(model.classes, calibration=calibration))

    def uncalibrated(self, examples: Sequence[Example]) -> Model:
        """Train one network and its class model. Gaussians then give no scan `ok`."""
        examples = self._usable(examples)
        if len(self._taught(examples)) < 2:
            raise ScansiftError("Training needs scans of two classes or more, besides unknown.")
        key = digest(examples)
        if key not in self._models:
            network, typical = self.network(examples), self._feed(examples)(UNSEEN_STEP)
            encoder = export(network, typical, int8=self.recipe.network.int8)
            classes = self._class_model(network, encoder, examples)
            self._models[key] = Model(self.recipe, encoder, classes)
        return self._models[key]

    def network(self, examples: Sequence[Example]) -> Network:
        """Train on simulated scans first, if there are heads, and then on any examples."""
        recipe, examples = self.recipe, self._usable(examples)
        if not examples:
            own = recipe.simulation
            settings = structs.replace(
                recipe.training, steps=own.steps, batch=own.batch, learning_rate=own.learning_rate
            )
            return self._fitted(self._untrained, [], settings, "Training on simulated scans")
        start = (lambda: self.network([])) if self.heads else self._untrained
        stage = f"Training on {len(examples)} scans"
        network = self._fitted(start, examples, self._on_real_scans, stage)
        if self.heads:
            # A few real sites make the network forget the variety of the simulated ones.
            before, after, kept = (
                self.network([]).state_dict(),
                network.state_dict(),
                recipe.simulation.kept,
            )
            network.load_state_dict({k: v + kept * (before[k] - v) for k, v in after.items()})
        return network

    @cached_property
    def _targets(self) -> list[str]:
        """The network's classes. The paper's class models have no place for outliers."""
        has_outliers = self.recipe.classes.kind == "gaussians"
        return sorted(set(self.labels) - {UNKNOWN}) + [UNKNOWN] * has_outliers

    @cached_property
    def _on_real_scans(self) -> Training:
        training, simulation = self.recipe.training, self.recipe.simulation
        if self.heads is None:
            return training
        steps = round(training.steps * simulation.later_steps)
        rate = training.learning_rate * simulation.later_rate
        return structs.replace(training, steps=steps, learning_rate=rate)

    @cached_property
    def _protocols(self) -> int:
        """A short run need not draw more protocols than it has slices."""
        stages = self.recipe.simulation, self._on_real_scans
        return min(sum((each.steps + 1) * each.batch for each in stages), MOST_PROTOCOLS)

    @cached_property
    def _simulator(self) -> Simulator | None:
        if self.heads is None:
            return None
        if not set(self._targets) & set(CLASSES):
            raise ScansiftError("None of these classes can be simulated. Train without the heads.")
        heads = Heads.load(self.heads, self.device)
        return Simulator(heads, self._targets, self._protocols, self.recipe.training.seed)

    def _usable(self, examples: Sequence[Example]) -> list[Example]:
        return [each for each in examples if each.label in self._targets]

    def _taught(self, examples: Sequence[Example]) -> set[str]:
        labels = {each.label for each in examples} | set(CLASSES if self.heads else ())
        return labels.intersection(self._targets) - {UNKNOWN}

    def _feed(self, examples: Sequence[Example]) -> Feed:
        return Feed(self.recipe, self._targets, examples, self._simulator, self.device)

    def _untrained(self, *, pretrained: bool = True) -> Network:
        torch.manual_seed(self.recipe.training.seed)
        settings = self.recipe.network
        network = Network(
            settings, len(self._targets), pretrained=pretrained and settings.pretrained
        )
        return network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload, no-any-return]

    def _file(self, examples: Sequence[Example], settings: Training) -> Path:
        recipe = self.recipe
        maps = self._simulator and (self._simulator.heads.census, self._protocols)
        felt = ["steps", "batch", "learning_rate", "reuse"] + (["share"] if examples else [])
        simulation = self.heads and [getattr(recipe.simulation, name) for name in felt]
        causes = (recipe.slices.size_px, recipe.network, recipe.loss, simulation, settings)
        name = repr((*causes, self._targets, maps, digest(examples)))
        return self.work / f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.pt"

    def _fitted(
        self,
        start: Callable[[], Network],
        examples: Sequence[Example],
        settings: Training,
        stage: str,
    ) -> Network:
        file = self._file(examples, settings)
        if not file.exists():
            network, checkpoint = start(), file.with_suffix(".partial")

            def on_step(done: int) -> None:
                self.progress(stage, done, settings.steps)

            fit(network, self._feed(examples), settings, self.recipe.loss, checkpoint, on_step)
            with atomic_write(file) as temporary:
                torch.save(network.half().state_dict(), temporary)
            checkpoint.unlink(missing_ok=True)
        network = self._untrained(pretrained=False)
        network.load_state_dict(torch.load(file, map_location="cpu"))
        return network.eval()

    def _class_model(
        self, network: Network, encoder: Encoder, examples: Sequence[Example]
    ) -> ClassModel:
        """Fit to the exported encoder's vectors, which are the ones met in use."""
        settings, seed = self.recipe.classes, self.recipe.training.seed
        weights, bias = (each.detach().cpu().numpy() for each in network.classifier.parameters())
        head = Softmax(np.array(self._targets), weights, bias)
        if settings.kind == "softmax":
            return head
        if settings.kind == "mixture":
            parts = [encoder.embed(e.sample.training, e.sample.training_context) for e in examples]
            labels = np.array([each.label for each in examples for _ in each.sample.training])
            return Mixture.fit(np.concatenate(parts), labels, settings.components, seed)
        vectors, targets = self._fresh_slices(encoder, examples)
        named = targets != NO_CLASS
        labels = head.labels[targets[named]]
        gaussians = Gaussians.fit(vectors[named], labels, seed)
        if not named.all():
            gaussians = gaussians.probed(vectors[named], labels, vectors[~named])
        return gaussians.ranked_by(head) if self.recipe.loss.cross_entropy else gaussians

    def _fresh_slices(
        self, encoder: Encoder, examples: Sequence[Example]
    ) -> tuple[Floats, NDArray[np.int64]]:
        """Embed newly augmented and simulated slices, which spread as new scans do."""
        recipe = self.recipe.changed(["simulation.reuse=1"])
        feed = Feed(recipe, self._targets, examples, self._simulator, self.device)
        steps = self._on_real_scans.steps + (recipe.simulation.steps if self.heads else 0)
        vectors, targets = [], []
        for step in range(min(GAUSSIAN_SLICES // recipe.training.batch, steps) + 1):
            batch = feed(UNSEEN_STEP + step)
            vectors += [encoder.embed(batch.prepared().cpu().numpy(), batch.context.cpu().numpy())]
            targets += batch.targets.tolist()
        return np.concatenate(vectors), np.array(targets)
