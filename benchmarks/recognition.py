"""What each idea adds to recognition on unseen sites, by taking it away.

    python -m benchmarks.recognition ../shared/corpus/labels.csv ../shared/heads default.work

The last folder keeps the networks, and may be the one that `scansift train --work` filled.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.markdown import table
from scansift.api.evaluating import score
from scansift.judge.metrics import Case, Figures
from scansift.judge.model import Model
from scansift.papers.mixture import Mixture
from scansift.train.examples import Example
from scansift.train.trainer import Trainer
from scansift.train.training import Setup, workbench

WITHHELD = {
    "Not shown how a series varies": "slices.series=false",
    "Not told pixel size, Hounsfield range or that it is a series": "slices.context=false",
    "One slice in place of seven": "slices.count=1",
}


def variants(trainer: Trainer, simulated: Trainer, examples: list[Example]) -> dict[str, Model]:
    """Train one fold's models."""
    whole = trainer.uncalibrated(examples)
    return {
        "The default recipe": whole,
        "Network trained on simulated scans only": simulated.uncalibrated(examples),
        "Network trained on real scans only": replace(trainer, heads=None).uncalibrated(examples),
        "The paper's mixture in place of the Gaussians": with_mixture(whole, examples),
    } | {
        name: replace(whole, recipe=whole.recipe.changed([setting]))
        for name, setting in WITHHELD.items()
    }


def with_mixture(model: Model, examples: list[Example]) -> Model:
    """Keep the encoder, and fit the class model of Puch et al. to it."""
    known = [each for each in examples if each.label in model.labels]
    vectors = [model.encoder.embed(each.sample.in_use, each.sample.context) for each in known]
    labels = np.repeat([each.label for each in known], [len(each) for each in vectors])
    return replace(model, classes=Mixture.fit(np.vstack(vectors), labels, kept=9, seed=0))


def main() -> None:
    """Print the table of the model card."""
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("labels", "heads", "work"):
        parser.add_argument(name, type=Path)
    given = parser.parse_args()
    cases: dict[str, list[Case]] = {}
    with workbench(given.labels, Setup(heads=given.heads, work=given.work), given.work) as bench:
        simulated = replace(
            bench.trainer, recipe=bench.trainer.recipe.changed(["training.steps=0"])
        )
        for others, held_out in bench.splits():
            for name, model in variants(bench.trainer, simulated, others).items():
                cases.setdefault(name, []).extend(score(bench.runner, held_out, model))
    figures = {name: Figures.of(found) for name, found in cases.items()}
    rows = [[name, str(f.accuracy), f"{f.balanced_accuracy:.3f}"] for name, f in figures.items()]
    print(table(["Variant", "Accuracy", "Balanced"], rows))


if __name__ == "__main__":
    main()
