"""Train networks on examples, in stages, and never the same one twice."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import torch
from msgspec import structs

from scansift.atomic import atomic_write
from scansift.classes import NON_HEAD
from scansift.errors import ScansiftError
from scansift.judge.encoder import Encoder
from scansift.judge.head_classifier import HeadClassifier
from scansift.judge.model import Model
from scansift.migrations.features_v2 import shipped_network
from scansift.recipe import Recipe, Training
from scansift.records import UNKNOWN, Progress, no_progress
from scansift.train.batch import Batch
from scansift.train.examples import TrainingExample, digest
from scansift.train.export import export
from scansift.train.loop import fit
from scansift.train.networks import Network
from scansift.train.restore import restore
from scansift.train.sampler import BatchSampler
from scansift.train.simulate.simulator import MAKERS, Simulator
from scansift.train.simulate.tissue_maps import TissueMaps, maps_digest

MOST_PROTOCOLS = 40_000
UNLABELLED_WEIGHT = 1.5  # Among simulated labels, of contrasts that only the tissue loss uses.
LAST_STEPS, LAST_RATE = 0.5, 0.4  # Of the stage on all scans, as shares of each fold's.
TYPICAL_STEPS = range(10**9, 10**9 + 4)  # Their batches set scales, and are never trained on.

Examples = Sequence[TrainingExample]


@dataclass
class Trainer:
    """Trains a recipe's network on any part of the examples.

    Attributes:
        labels: The classes of the table.
        work: Where networks are kept, under a hash of all that they depend on.
        heads: A folder of tissue maps, or None to learn from real scans alone.
    """

    recipe: Recipe
    labels: Sequence[str]
    work: Path
    heads: Path | None = None
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    progress: Progress = no_progress

    @cached_property
    def targets(self) -> list[str]:
        """The network's classes. The paper's classifiers have no place for outliers."""
        has_all = self.heads and self.recipe.simulation.all_labels
        labels = {*self.labels, *([*MAKERS, NON_HEAD] if has_all else [])} - {UNKNOWN}
        return [*sorted(labels), UNKNOWN] if self._has_head else sorted(labels - {NON_HEAD})

    def usable(self, examples: Examples) -> list[TrainingExample]:
        """Leave out the examples that the network has no class for."""
        return [each for each in examples if each.label in self.targets]

    def can_learn(self, examples: Examples) -> bool:
        """Tell whether examples and simulation give two classes or more."""
        labels = {each.label for each in examples} | set(MAKERS if self.heads else ())
        return len(labels.intersection(self.targets) - {UNKNOWN}) > 1

    def network(self, examples: Examples) -> Network:
        """Train on simulated scans first, if there are heads, and then on the examples."""
        recipe, own = self.recipe, self.recipe.simulation
        first = structs.replace(
            recipe.training, steps=own.steps, batch=own.batch, learning_rate=own.learning_rate
        )

        def start() -> Network:
            if self.heads and own.steps:
                return self._fitted(self._untrained, [], first, "Training on simulated scans")
            return self._untrained()

        return self._fitted(start, examples, recipe.training, f"Training on {len(examples)} scans")

    def joined(self, parts: Sequence[Examples], examples: Examples) -> Network:
        """Average the networks of some parts of the examples, and train that briefly on them all.

        Networks that began alike can be averaged, so those that were trained for the sake of
        calibration do most of the training too.
        """

        def average() -> Network:
            states = [self.network(each).state_dict() for each in parts]
            network = self._untrained(pretrained=False)
            network.load_state_dict({k: sum(s[k] for s in states) / len(states) for k in states[0]})
            return network

        each = self.recipe.training
        steps, rate = round(each.steps * LAST_STEPS), each.learning_rate * LAST_RATE
        last = structs.replace(each, steps=steps, learning_rate=rate, seed=each.seed + 1)
        return self._fitted(average, examples, last, f"Training on all {len(examples)} scans")

    def exported(self, network: Network, examples: Examples) -> Encoder:
        """Return the network as users will run it."""
        typical = _typical(self._sampler(examples, self.recipe.training))
        return export(network, typical, int8=self.recipe.network.int8)

    @property
    def _has_head(self) -> bool:
        return self.recipe.classes.kind == "head"

    @cached_property
    def _protocols(self) -> int:
        """How many protocols to simulate: no more than the run has slices."""
        stages = self.recipe.simulation, self.recipe.training
        return min(sum((each.steps + 1) * each.batch for each in stages), MOST_PROTOCOLS)

    @cached_property
    def _simulator(self) -> Simulator | None:
        if self.heads is None:
            return None
        if not set(self.targets) & set(MAKERS) - {UNKNOWN}:
            raise ScansiftError("None of these classes can be simulated. Train without the heads.")
        maps, seed = TissueMaps.load(self.heads, self.device), self.recipe.training.seed
        unlabelled = UNLABELLED_WEIGHT * self._has_head
        return Simulator(maps, self.targets, self._protocols, seed, unlabelled)

    def _sampler(self, examples: Examples, settings: Training) -> BatchSampler:
        recipe = structs.replace(self.recipe, training=settings)
        return BatchSampler(recipe, self.targets, examples, self._simulator, self.device)

    def _untrained(self, *, pretrained: bool = True) -> Network:
        torch.manual_seed(self.recipe.training.seed)
        settings = self.recipe.network
        weights = settings.weights if pretrained and settings.pretrained else None
        network = Network(
            settings, len(self.targets), wide=self._has_head, from_imagenet=weights == "imagenet"
        )
        if weights == "screening":
            restore(network, shipped_network())
        elif weights == "shipped":
            model = Model.load()
            assert isinstance(model.classifier, HeadClassifier)
            known = model.classifier.trained.tolist()  # A new class starts as `unknown`.
            rows = [known.index(label if label in known else UNKNOWN) for label in self.targets]
            restore(network, model.encoder, rows)
        return network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload, no-any-return]

    def _file(self, examples: Examples, settings: Training) -> Path:
        recipe = self.recipe
        maps = self.heads and (maps_digest(self.heads), self._protocols, recipe.simulation)
        start = recipe.network.weights == "shipped" and Model.load().digest
        inputs = (recipe.slices.size_px, recipe.network, start, recipe.loss, settings, maps)
        name = repr((*inputs, self.targets, digest(examples)))
        return self.work / f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.pt"

    def _fitted(
        self, start: Callable[[], Network], examples: Examples, settings: Training, stage: str
    ) -> Network:
        file = self._file(examples, settings)
        if not file.exists():
            network, sampler = start().eval(), self._sampler(examples, settings)
            if self._has_head:
                typical = _typical(sampler)
                with torch.no_grad():
                    network.standardise(network(typical.network_input(), typical.context).features)

            def on_step(done: int) -> None:
                self.progress(stage, done, settings.steps)

            checkpoint = file.with_suffix(".partial")
            fit(network, sampler, settings, self.recipe.loss, checkpoint, on_step)
            network.standardise(None)
            with atomic_write(file) as temporary:
                torch.save(network.state_dict(), temporary)
            checkpoint.unlink(missing_ok=True)
        network = self._untrained(pretrained=False)
        network.load_state_dict(torch.load(file, map_location="cpu"))
        return network.eval()


def _typical(sampler: BatchSampler) -> Batch:
    return Batch.join([sampler(step) for step in TYPICAL_STEPS])
