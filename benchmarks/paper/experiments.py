"""Train and score the paper's models. Every finished run is kept, so a second call resumes."""

import hashlib
import json
import sys
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.paper.data import BASE, RARE, Data
from scansift.judge.gaussians import Gaussians
from scansift.papers.mixture import Mixture
from scansift.recipe import Recipe
from scansift.train.trainer import Trainer
from scansift.train.tune import figures_of, search

RECIPES = {"CNN": "cnn-baseline", "Triplet": "puch2019"}
NOISES = ("gaussian", "salt-pepper")


@dataclass
class Experiments:
    """`settings` change both of the paper's recipes."""

    corpus: Path
    work: Path
    settings: list
    device: object

    @cached_property
    def data(self):
        return Data.load(self.corpus, self._recipe("Triplet").slices, self.work)

    def counts(self):
        """Return each class's scans and training slices in each part."""

        def count():
            split = self.data.split
            parts = {"limited": self.data.training(limited=True), **split._asdict()}
            return {
                label: {name: _count(part, label) for name, part in parts.items()}
                for label in BASE + RARE
            }

        return self._kept(count, "counts", self._recipe("Triplet").slices)

    def grid(self, name, steps):
        """Return the trials of `tune`, best first, each as its settings and figures."""
        recipe = self._recipe(name, [f"training.steps={steps}"])

        def tune():
            trials = search(self._trainer(recipe), self.data.split)
            return [_summary(each.figures) | {"settings": _tuned(each)} for each in trials]

        return self._kept(tune, "grid", recipe)

    def run(self, name, changes, *, limited, noise=None):
        """Train once. A model that met no noise is tested under every kind, and under none."""
        recipe = self._recipe(name, [*changes, f"training.noise={noise or ''}"])

        def train_and_score():
            training = self.data.training(limited)
            model = self._trainer(recipe).model(training)
            scores = {
                kind: _summary(figures_of(model, self.data.test(kind, recipe.training)))
                for kind in ([noise] if noise else ["", *NOISES])
            }
            if isinstance(model.classes, Mixture) and not noise:
                scores |= self._geometry(model) | {"supervised": self._supervised(model, training)}
            return scores

        return self._kept(train_and_score, f"limited={limited}", recipe)

    def _supervised(self, model, training):
        """Score the same embedding with one Gaussian per class, to tell its faults from EM's."""
        samples = [each.sample for each in training]
        vectors = [model.encoder.embed(each.training, each.training_context) for each in samples]
        labels = [each.label for each in training for _ in each.sample.training]
        gaussians = Gaussians.fit(np.concatenate(vectors), np.array(labels), seed=0)
        return _summary(figures_of(replace(model, classes=gaussians), self.data.split.test))

    def _geometry(self, model):
        """Return what figures 3 and 4 show: principal components and log-likelihoods."""
        mixture, test = model.classes, self.data.split.test

        def vectors(example):
            return model.encoder.embed(example.sample.in_use, example.sample.context)

        def typical(example):
            return float(np.median(mixture.log_likelihood(vectors(example))))

        kinds = {"test scans": test} | self.data.outliers
        return {
            "components": [(e.label, mixture.project(vectors(e))[:, :3].tolist()) for e in test],
            "likelihoods": {kind: list(map(typical, examples)) for kind, examples in kinds.items()},
            "threshold": mixture.threshold,
        }

    def _recipe(self, name, changes=()):
        return Recipe.load(RECIPES[name]).changed([*self.settings, *changes])

    def _trainer(self, recipe):
        return Trainer(recipe, BASE + RARE, self.work, device=self.device)

    def _kept(self, compute, *causes):
        file = self.work / f"{hashlib.sha256(repr(causes).encode()).hexdigest()[:16]}.json"
        if not file.exists():
            print(f"Working on {file.name}", file=sys.stderr)
            file.with_suffix(".new").write_text(json.dumps(compute()))
            file.with_suffix(".new").replace(file)
        return json.loads(file.read_text())


def _count(examples, label):
    slices = [len(each.sample.training) for each in examples if each.label == label]
    return {"scans": len(slices), "slices": sum(slices)}


def _tuned(trial):
    return [f"{name}={value}" for name, value in trial.settings.items()]


def _summary(figures):
    """Return the columns of the paper's tables, whose accuracy is the balanced one."""
    summary = {"balanced": figures.balanced_accuracy, "right": figures.accuracy}
    for name, labels in (("base", BASE), ("rare", RARE)):
        classes = [figures.classes[label] for label in labels if label in figures.classes]
        summary[name] = [
            fmean(each.precision.value for each in classes),
            fmean(each.recall.value for each in classes),
            fmean(each.f1 for each in classes),
        ]
    return summary
