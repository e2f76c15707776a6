"""From examples to a model: networks first, then the class model and its calibration."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from msgspec import structs

from scansift.atomic import atomic_write
from scansift.errors import ScansiftError
from scansift.judge.encoder import Encoder, Generalist
from scansift.judge.features import Eyes
from scansift.judge.labeller import Labeller
from scansift.judge.model import Model
from scansift.judge.testimony import NON_HEAD
from scansift.papers.mixture import Mixture
from scansift.papers.softmax import Softmax
from scansift.recipe import Recipe, Training
from scansift.records import UNKNOWN, Floats
from scansift.runner import Progress
from scansift.train.calibrate import calibrate
from scansift.train.examples import Example, digest
from scansift.train.export import export, export_generalist
from scansift.train.feed import Feed
from scansift.train.head import as_layer
from scansift.train.labelling import HeadFitter, held_out, never_ok
from scansift.train.loop import fit
from scansift.train.networks import Network
from scansift.train.restore import restore
from scansift.train.simulate.heads import Heads, name_of_maps
from scansift.train.simulate.simulator import MAKERS, Simulator

MOST_PROTOCOLS = 40_000
NAMELESS = 2.5  # The weight, among simulated labels, of contrasts that the network only describes.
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
    _fitters: dict[str, HeadFitter] = field(default_factory=dict, init=False, repr=False)

    def model(self, examples: Sequence[Example]) -> Model:
        """Train on the examples. A head is calibrated on each fold by the others' model."""
        model = self.uncalibrated(examples)
        if not isinstance(model.classes, Labeller):
            return model
        scans, looks = [], []
        for fold in sorted({each.fold for each in examples}):
            others = [each for each in examples if each.fold != fold]
            if len(self._taught(others)) < 2:
                continue
            blind = self.uncalibrated(others).classes
            assert isinstance(blind, Labeller)
            within = [each for each in examples if each.fold == fold and not each.sample.unfit]
            looks += [self._fitter(self._usable(others)).look(blind.head, each) for each in within]
            scans += within
        if not scans:
            raise ScansiftError("Calibration needs two folds or more, with two classes in each.")
        labels, precision = self._targets, self.recipe.classes.precision
        calibration = calibrate(held_out(labels, scans, looks), never_ok(labels), precision)
        return replace(model, classes=replace(model.classes, calibration=calibration))

    def uncalibrated(self, examples: Sequence[Example]) -> Model:
        """Train one network and its class model. A head then gives no scan `ok`."""
        examples = self._usable(examples)
        if len(self._taught(examples)) < 2:
            raise ScansiftError("Training needs scans of two classes or more, besides unknown.")
        key = digest(examples)
        if key not in self._models:
            has_head = self.recipe.classes.kind == "head"
            self._models[key] = (self._with_head if has_head else self._as_in_paper)(examples)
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
        is_simulated_first = self.heads and recipe.simulation.steps
        start = (lambda: self.network([])) if is_simulated_first else self._untrained
        stage = f"Training on {len(examples)} scans"
        network = self._fitted(start, examples, self._on_real_scans, stage)
        if is_simulated_first:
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
        """A short run need not draw more protocols than it has slices."""
        stages = self.recipe.simulation, self._on_real_scans
        shown = sum((each.steps + 1) * each.batch for each in stages)
        return min(shown, MOST_PROTOCOLS)

    @cached_property
    def _maps(self) -> Heads:
        assert self.heads
        if not set(self._targets) & set(MAKERS) - {UNKNOWN}:
            raise ScansiftError("None of these classes can be simulated. Train without the heads.")
        return Heads.load(self.heads, self.device)

    @cached_property
    def _simulator(self) -> Simulator | None:
        if self.heads is None:
            return None
        nameless = NAMELESS * (UNKNOWN in self._targets)
        seed = self.recipe.training.seed
        return Simulator(self._maps, self._targets, self._protocols, seed, nameless)

    @cached_property
    def _head_simulator(self) -> Simulator:
        protocols = min(2 * self.recipe.classes.simulated, MOST_PROTOCOLS)
        return Simulator(self._maps, self._targets, protocols, self.recipe.training.seed)

    @cached_property
    def _shipped(self) -> tuple[Encoder, Floats]:
        """The shipped encoder, and its last layer for our labels. New ones start as `unknown`."""
        model = Model.load()
        assert isinstance(model.classes, Labeller)
        theirs = structs.replace(model.recipe.network, from_shipped=True)
        if (
            self.recipe.network != theirs
            or self.recipe.slices.size_px != model.recipe.slices.size_px
        ):
            raise ScansiftError(
                "To start from the shipped encoder, leave [network] and slices.size_px as the "
                "recipe `shipped` has them."
            )
        known = model.classes.head.labels.tolist()
        columns = [known.index(label if label in known else UNKNOWN) for label in self._targets]
        return model.encoder, model.classes.head.prior[:, columns]

    @cached_property
    def _generalist(self) -> Generalist | None:
        """The shipped model's copy, where it is the one asked for, saves a download."""
        name, shipped = self.recipe.network.generalist, Model.load()
        if name == shipped.recipe.network.generalist:
            return shipped.generalist
        return export_generalist(name, self.recipe.slices.size_px) if name else None

    def _usable(self, examples: Sequence[Example]) -> list[Example]:
        return [each for each in examples if each.label in self._targets]

    def _taught(self, examples: Sequence[Example]) -> set[str]:
        labels = {each.label for each in examples} | set(MAKERS if self.heads else ())
        return labels.intersection(self._targets) - {UNKNOWN}

    def _feed(self, examples: Sequence[Example]) -> Feed:
        return Feed(self.recipe, self._targets, examples, self._simulator, self.device)

    def _untrained(self, *, pretrained: bool = True) -> Network:
        torch.manual_seed(self.recipe.training.seed)
        settings = self.recipe.network
        from_imagenet = pretrained and settings.pretrained and not settings.from_shipped
        network = Network(settings, len(self._targets), pretrained=from_imagenet)
        if settings.from_shipped:
            restore(network, *self._shipped)
        return network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload, no-any-return]

    def _file(self, examples: Sequence[Example], settings: Training) -> Path:
        recipe = self.recipe
        maps = self.heads and (name_of_maps(self.heads), self._protocols)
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

    def _exported(self, examples: Sequence[Example]) -> tuple[Encoder, Floats]:
        """Return the encoder that users will run, and its last layer."""
        network, typical = self.network(examples), self._feed(examples)(UNSEEN_STEP)
        return export(network, typical, int8=self.recipe.network.int8), as_layer(network.classifier)

    def _fitter(self, examples: Sequence[Example]) -> HeadFitter:
        """An encoder that is left as it was shipped serves every fold."""
        is_fixed = self.recipe.network.from_shipped and not self.recipe.training.steps
        key = "" if is_fixed else digest(examples)
        if key not in self._fitters:
            encoder, prior = self._shipped if is_fixed else self._exported(examples)
            self._fitters[key] = HeadFitter(
                recipe=self.recipe,
                labels=self._targets,
                eyes=Eyes(encoder, self._generalist),
                prior=prior,
                simulator=(lambda: self._head_simulator) if self.heads else None,
                maps=name_of_maps(self.heads) if self.heads else "",
                work=self.work,
                progress=self.progress,
            )
        return self._fitters[key]

    def _with_head(self, examples: Sequence[Example]) -> Model:
        fitter = self._fitter(examples)
        return Model(self.recipe, fitter.eyes.encoder, fitter.labeller(examples), self._generalist)

    def _as_in_paper(self, examples: Sequence[Example]) -> Model:
        """Fit to the exported encoder's vectors, which are the ones met in use."""
        recipe, (encoder, last) = self.recipe, self._exported(examples)
        if recipe.classes.kind == "softmax":
            return Model(recipe, encoder, Softmax(np.array(self._targets), last[:-1].T, last[-1]))
        parts = [encoder.embed(e.sample.training, e.sample.training_context) for e in examples]
        labels = np.array([each.label for each in examples for _ in each.sample.training])
        kept, seed = recipe.classes.components, recipe.training.seed
        return Model(recipe, encoder, Mixture.fit(np.concatenate(parts), labels, kept, seed))
