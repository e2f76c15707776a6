"""Train a model on examples: the network first, then the classifier and its calibration."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from msgspec import structs

from scansift.atomic import atomic_write
from scansift.classes import NON_HEAD
from scansift.errors import ScansiftError
from scansift.judge.calibration import Calibration
from scansift.judge.classifier import VectorClassifier
from scansift.judge.encoder import Encoder, FeatureExtractor, ImageNetEncoder
from scansift.judge.head_classifier import HeadClassifier
from scansift.judge.model import Model
from scansift.papers.mixture import Mixture
from scansift.papers.softmax import Softmax
from scansift.recipe import Recipe, Training
from scansift.records import UNKNOWN, Floats
from scansift.runner import Progress
from scansift.train.calibrate import calibrate
from scansift.train.examples import TrainingExample, digest
from scansift.train.export import export, export_imagenet
from scansift.train.head import as_layer
from scansift.train.head_fitter import HeadFitter, held_out, never_ok
from scansift.train.loop import fit
from scansift.train.networks import Network
from scansift.train.restore import restore
from scansift.train.sampler import BatchSampler
from scansift.train.simulate.simulator import MAKERS, Simulator
from scansift.train.simulate.tissue_maps import TissueMaps, maps_digest

MOST_PROTOCOLS = 40_000
UNLABELLED_WEIGHT = 2.5  # Among simulated labels, of contrasts that only the tissue loss uses.
UNSEEN_STEP = 10**9


@dataclass
class Trainer:
    """Trains models on any part of the examples, and never fits the same network twice.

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
    _classifiers: dict[str, HeadClassifier] = field(default_factory=dict, init=False, repr=False)
    _fitters: dict[str, HeadFitter] = field(default_factory=dict, init=False, repr=False)

    def model(self, examples: Sequence[TrainingExample]) -> Model:
        """Train a network and its classifier on the examples."""
        usable = self._usable(examples)
        if len(self._learnable(usable)) < 2:
            raise ScansiftError("Training needs scans of two classes or more, besides unknown.")
        if self.recipe.classes.kind != "head":
            return self._as_in_paper(usable)
        classifier = replace(self._uncalibrated(usable), calibration=self._calibration(examples))
        encoder = self._fitter(usable).extractor.encoder
        return Model(self.recipe, encoder, classifier, self._imagenet)

    def network(self, examples: Sequence[TrainingExample]) -> Network:
        """Train on simulated scans first, if there are heads, and then on any examples."""
        recipe, examples = self.recipe, self._usable(examples)
        if not examples:
            own = recipe.simulation
            settings = structs.replace(
                recipe.training, steps=own.steps, batch=own.batch, learning_rate=own.learning_rate
            )
            return self._fitted(self._untrained, [], settings, "Training on simulated scans")
        is_simulated_first = self.heads and recipe.simulation.steps
        start = (lambda: self.network([])) if is_simulated_first else self._untrained
        stage = f"Training on {len(examples)} scans"
        network = self._fitted(start, examples, self._on_real_scans, stage)
        if is_simulated_first:
            # A few real sites make the network forget the variety of the simulated ones.
            before, after = self.network([]).state_dict(), network.state_dict()
            kept = recipe.simulation.kept
            network.load_state_dict({k: v + kept * (before[k] - v) for k, v in after.items()})
        return network

    @cached_property
    def _targets(self) -> list[str]:
        """The network's classes. The paper's classifiers have no place for outliers."""
        has_head = self.recipe.classes.kind == "head"
        simulated = (
            {*MAKERS, NON_HEAD} if self.heads and self.recipe.simulation.all_labels else set()
        )
        outliers = {UNKNOWN} if has_head else {UNKNOWN, NON_HEAD}
        return sorted((set(self.labels) | simulated) - outliers) + [UNKNOWN] * has_head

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
        """How many protocols to simulate: no more than the run has slices."""
        stages = self.recipe.simulation, self._on_real_scans
        shown = sum((each.steps + 1) * each.batch for each in stages)
        return min(shown, MOST_PROTOCOLS)

    @cached_property
    def _maps(self) -> TissueMaps:
        assert self.heads
        if not set(self._targets) & set(MAKERS) - {UNKNOWN}:
            raise ScansiftError("None of these classes can be simulated. Train without the heads.")
        return TissueMaps.load(self.heads, self.device)

    @cached_property
    def _simulator(self) -> Simulator | None:
        if self.heads is None:
            return None
        unlabelled = UNLABELLED_WEIGHT * (UNKNOWN in self._targets)
        seed = self.recipe.training.seed
        return Simulator(self._maps, self._targets, self._protocols, seed, unlabelled)

    @cached_property
    def _head_simulator(self) -> Simulator:
        protocols = min(2 * self.recipe.classes.simulated, MOST_PROTOCOLS)
        return Simulator(self._maps, self._targets, protocols, self.recipe.training.seed)

    @cached_property
    def _shipped(self) -> tuple[Encoder, Floats]:
        """The shipped encoder, and its last layer for our labels. New ones start as `unknown`."""
        model = Model.load()
        assert isinstance(model.classifier, HeadClassifier)
        theirs = structs.replace(model.recipe.network, from_shipped=True)
        if (
            self.recipe.network != theirs
            or self.recipe.slices.size_px != model.recipe.slices.size_px
        ):
            raise ScansiftError(
                "To start from the shipped encoder, leave [network] and slices.size_px as the "
                "recipe `shipped` has them."
            )
        known = model.classifier.head.labels.tolist()
        columns = [known.index(label if label in known else UNKNOWN) for label in self._targets]
        return model.encoder, model.classifier.head.prior[:, columns]

    @cached_property
    def _imagenet(self) -> ImageNetEncoder | None:
        """The recipe's ImageNet network. The shipped model's copy saves a download."""
        name, shipped = self.recipe.network.generalist, Model.load()
        if name == shipped.recipe.network.generalist:
            return shipped.imagenet_encoder
        return export_imagenet(name, self.recipe.slices.size_px) if name else None

    def _usable(self, examples: Sequence[TrainingExample]) -> list[TrainingExample]:
        return [each for each in examples if each.label in self._targets]

    def _learnable(self, examples: Sequence[TrainingExample]) -> set[str]:
        labels = {each.label for each in examples} | set(MAKERS if self.heads else ())
        return labels.intersection(self._targets) - {UNKNOWN}

    def _sampler(self, examples: Sequence[TrainingExample]) -> BatchSampler:
        return BatchSampler(self.recipe, self._targets, examples, self._simulator, self.device)

    def _untrained(self, *, pretrained: bool = True) -> Network:
        torch.manual_seed(self.recipe.training.seed)
        settings = self.recipe.network
        from_imagenet = pretrained and settings.pretrained and not settings.from_shipped
        network = Network(settings, len(self._targets), pretrained=from_imagenet)
        if settings.from_shipped:
            restore(network, *self._shipped)
        return network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload, no-any-return]

    def _file(self, examples: Sequence[TrainingExample], settings: Training) -> Path:
        recipe = self.recipe
        maps = self.heads and (maps_digest(self.heads), self._protocols)
        relevant = ["steps", "batch", "learning_rate", "reuse"] + (["share"] if examples else [])
        simulation = self.heads and [getattr(recipe.simulation, name) for name in relevant]
        inputs = (recipe.slices.size_px, recipe.network, recipe.loss, simulation, settings)
        name = repr((*inputs, self._targets, maps, digest(examples)))
        return self.work / f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.pt"

    def _fitted(
        self,
        start: Callable[[], Network],
        examples: Sequence[TrainingExample],
        settings: Training,
        stage: str,
    ) -> Network:
        file = self._file(examples, settings)
        if not file.exists():
            network, checkpoint = start(), file.with_suffix(".partial")

            def on_step(done: int) -> None:
                self.progress(stage, done, settings.steps)

            fit(network, self._sampler(examples), settings, self.recipe.loss, checkpoint, on_step)
            with atomic_write(file) as temporary:
                torch.save(network.half().state_dict(), temporary)
            checkpoint.unlink(missing_ok=True)
        network = self._untrained(pretrained=False)
        network.load_state_dict(torch.load(file, map_location="cpu"))
        return network.eval()

    def _exported(self, examples: Sequence[TrainingExample]) -> tuple[Encoder, Floats]:
        """Return the encoder that users will run, and its last layer."""
        network, typical = self.network(examples), self._sampler(examples)(UNSEEN_STEP)
        return export(network, typical, int8=self.recipe.network.int8), as_layer(network.classifier)

    def _fitter(self, examples: Sequence[TrainingExample]) -> HeadFitter:
        """Return the fitter for these examples' encoder. An unchanged one serves all folds."""
        is_fixed = self.recipe.network.from_shipped and not self.recipe.training.steps
        key = "" if is_fixed else digest(examples)
        if key not in self._fitters:
            encoder, prior = self._shipped if is_fixed else self._exported(examples)
            self._fitters[key] = HeadFitter(
                recipe=self.recipe,
                labels=self._targets,
                extractor=FeatureExtractor(encoder, self._imagenet),
                prior=prior,
                simulator=(lambda: self._head_simulator) if self.heads else None,
                maps=maps_digest(self.heads) if self.heads else "",
                work=self.work,
                progress=self.progress,
            )
        return self._fitters[key]

    def _uncalibrated(self, examples: Sequence[TrainingExample]) -> HeadClassifier:
        key = digest(examples)
        if key not in self._classifiers:
            self._classifiers[key] = self._fitter(examples).classifier(examples)
        return self._classifiers[key]

    def _calibration(self, examples: Sequence[TrainingExample]) -> Calibration:
        """Predict each fold by a head that was fitted on the others, and calibrate on them all."""
        scans, predictions = [], []
        for fold in sorted({each.fold for each in examples}):
            others = self._usable([each for each in examples if each.fold != fold])
            if len(self._learnable(others)) < 2:
                continue
            head, fitter = self._uncalibrated(others).head, self._fitter(others)
            within = [each for each in examples if each.fold == fold and not each.sample.unfit]
            predictions += [fitter.predict(head, each) for each in within]
            scans += within
        if not scans:
            raise ScansiftError("Calibration needs two folds or more, with two classes in each.")
        labels, precision = self._targets, self.recipe.classes.precision
        return calibrate(held_out(labels, scans, predictions), never_ok(labels), precision)

    def _as_in_paper(self, examples: Sequence[TrainingExample]) -> Model:
        """Fit a softmax or a mixture to the exported encoder's vectors, as they are in use."""
        recipe, (encoder, last) = self.recipe, self._exported(examples)
        if recipe.classes.kind == "softmax":
            softmax = Softmax(np.array(self._targets), last[:-1].T, last[-1])
            return Model(recipe, encoder, VectorClassifier(softmax))
        parts = [encoder.embed(e.sample.training, e.sample.training_context) for e in examples]
        labels = np.array([each.label for each in examples for _ in each.sample.training])
        components, seed = recipe.classes.components, recipe.training.seed
        mixture = Mixture.fit(np.concatenate(parts), labels, components, seed)
        return Model(recipe, encoder, VectorClassifier(mixture))
