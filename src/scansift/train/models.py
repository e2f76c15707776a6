"""Make models of trained networks: with a calibrated classifier, or with the first paper's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scansift.errors import ScansiftError
from scansift.judge.bank import MAX_SIZE, FeatureBank
from scansift.judge.classifier import VectorClassifier
from scansift.judge.encoder import Encoder
from scansift.judge.head_classifier import HeadClassifier
from scansift.judge.model import Model
from scansift.papers.mixture import Mixture
from scansift.papers.softmax import Softmax
from scansift.records import Embedding
from scansift.train.calibrate import HeldOut, calibrate
from scansift.train.examples import TrainingExample, study_weights
from scansift.train.header_odds import LabelledHeader
from scansift.train.trainer import Examples, Trainer
from scansift.train.weighing import HeldOutScan, fit_weighing


def train_model(
    trainer: Trainer, examples: Examples, protocols: Sequence[LabelledHeader] = ()
) -> Model:
    """Train the recipe's network and classifier on the examples."""
    usable = trainer.usable(examples)
    if not trainer.can_learn(usable):
        raise ScansiftError("Training needs scans of two classes or more, besides unknown.")
    if trainer.recipe.classes.kind == "head":
        return Folds(trainer, usable, protocols).model()
    return _as_in_paper(trainer, usable)


@dataclass
class Folds:
    """A network for each fold that was trained without it, and so can be calibrated on it."""

    trainer: Trainer
    examples: Examples
    protocols: Sequence[LabelledHeader] = ()

    def __post_init__(self) -> None:
        self.examples = [each for each in self.examples if not each.sample.blank.unfit]

    def model(self) -> Model:
        """Join the folds' networks into one model, and calibrate it on all their predictions."""
        held_out = [pair for fold in self._others for pair in self._held_out[fold]]
        network = self.trainer.joined([*self._others.values()], self.examples)
        encoder = self.trainer.exported(network, self.examples)
        return self._calibrated(encoder, self.examples, held_out)

    def model_without(self, fold: str) -> Model:
        """Return one fold's network, calibrated on the other folds, by which to measure."""
        held_out = [
            pair for other in self._others if other != fold for pair in self._held_out[other]
        ]
        return self._calibrated(self._encoders[fold], self._others[fold], held_out)

    @cached_property
    def _others(self) -> dict[str, list[TrainingExample]]:
        folds = sorted({each.fold for each in self.examples})
        others = {fold: [each for each in self.examples if each.fold != fold] for fold in folds}
        if not (kept := {k: v for k, v in others.items() if v and self.trainer.can_learn(v)}):
            raise ScansiftError("Calibration needs two folds or more, with two classes in each.")
        return kept

    @cached_property
    def _encoders(self) -> dict[str, Encoder]:
        trainer, folds = self.trainer, self._others.items()
        return {fold: trainer.exported(trainer.network(others), others) for fold, others in folds}

    @cached_property
    def _held_out(self) -> dict[str, list[tuple[TrainingExample, Embedding]]]:
        return {
            fold: list(_embedded(encoder, [each for each in self.examples if each.fold == fold]))
            for fold, encoder in self._encoders.items()
        }

    def _calibrated(
        self,
        encoder: Encoder,
        trained_on: Examples,
        held_out: Sequence[tuple[TrainingExample, Embedding]],
    ) -> Model:
        recipe, labels = self.trainer.recipe, self.trainer.targets
        examples, embeddings = zip(*held_out, strict=True)
        weights = study_weights(examples)
        weights /= weights.mean()
        scores = np.array([each.scores for each in embeddings])
        slices = np.array([each.slices for each in embeddings], float)
        is_right = np.array([[one in each.right for one in labels] for each in examples])
        calibration = calibrate(HeldOut(scores, slices, is_right, weights))
        rows = zip(held_out, calibration.probabilities(scores, slices), weights, strict=True)
        scans = [
            HeldOutScan(
                dict(zip(labels, row.tolist(), strict=True)), e.right, e.study, w, seen, e.scan
            )
            for (e, seen), row, w in rows
        ]
        weighing = fit_weighing(scans, self.protocols, recipe.classes.precision)
        bank = _bank(encoder, trained_on, recipe.training.seed)
        return Model(recipe, encoder, HeadClassifier(np.array(labels), calibration, weighing, bank))


def _embedded(encoder: Encoder, examples: Examples) -> Iterator[tuple[TrainingExample, Embedding]]:
    for each in examples:
        sample = each.sample
        yield each, HeadClassifier.embed(encoder, sample.in_use, sample.context, sample.blank)


def _bank(encoder: Encoder, examples: Examples, seed: int) -> FeatureBank:
    """Draw as many scans as a bank holds, favouring small studies and rare labels."""
    weights, count = study_weights(examples), min(len(examples), MAX_SIZE)
    drawn = np.random.default_rng(seed).choice(len(examples), count, False, weights / weights.sum())
    banked = list(_embedded(encoder, [examples[index] for index in sorted(drawn)]))
    labels = np.array([each.label for each, _ in banked])
    return FeatureBank(labels, np.array([embedding.features for _, embedding in banked]))


def _as_in_paper(trainer: Trainer, examples: Examples) -> Model:
    """Fit a softmax or a mixture to the exported encoder's vectors, as they are in use."""
    recipe, network = trainer.recipe, trainer.network(examples)
    encoder = trainer.exported(network, examples)
    if recipe.classes.kind == "softmax":
        weight, bias = (each.detach().cpu().numpy() for each in network.classifier.parameters())
        softmax = Softmax(np.array(trainer.targets), weight, bias)
        return Model(recipe, encoder, VectorClassifier(softmax))
    parts = [encoder.embed(e.sample.training, e.sample.training_context) for e in examples]
    labels = np.array([each.label for each in examples for _ in each.sample.training])
    components, seed = recipe.classes.components, recipe.training.seed
    mixture = Mixture.fit(np.concatenate(parts), labels, components, seed)
    return Model(recipe, encoder, VectorClassifier(mixture))
