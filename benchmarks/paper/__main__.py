"""Rerun the experiments of Puch et al.: `python -m benchmarks.paper ../shared/corpus`.

This is `scansift replicate` at a size that suits one CPU core, with the paper's own figures beside
ours, and its picture. Interrupt it at any time: the same command resumes.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.paper import pictures, tables
from benchmarks.paper.data import edge_map, write_table
from scansift.papers.experiments import RUNS, Run
from scansift.train.replicate import open_experiment
from scansift.train.training import Setup

REDUCED = (
    *("network.backbone=resnet18.a1_in1k", "network.stages=3", "slices.size_px=48"),
    *("training.steps=400", "training.optimizer=adam", "training.learning_rate=2e-3"),
    "training.schedule=one-cycle",
)
# The paper's own backbone costs four times as much, so only its main comparison is rerun with it.
LARGER = (
    *("network.backbone=resnet50.a1_in1k", "slices.size_px=64"),
    *("training.steps=300", "training.learning_rate=1e-3"),
)
FEW_SHOT = Run("Triplet", limited=True)


def parse():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path, help="the corpus's folder, or any label table")
    parser.add_argument("--rare", nargs="+", default=[], help="the few-shot classes")
    parser.add_argument("--full", action="store_true", help="use the recipes at their own size")
    parser.add_argument("--set", action="append", default=[], help="as in training.steps=200")
    parser.add_argument("--seeds", type=int, nargs="+", help="run the main comparison with these")
    parser.add_argument("--device", help="cpu or cuda")
    parser.add_argument("-o", "--out", type=Path, default=Path("build/paper"), help="a folder")
    return parser.parse_args()


def main():
    options = parse()
    out, labels = options.out, options.labels
    out.mkdir(parents=True, exist_ok=True)
    table = write_table(labels, out / "labels.csv") if labels.is_dir() else labels
    size = () if options.full else (*REDUCED, *LARGER) if options.seeds else REDUCED
    setup = Setup(work=out, device=options.device, jobs=1, cache=False, progress=log)
    with open_experiment(table, setup, options.rare, [*size, *options.set]) as experiment:
        print(tables.counts(experiment))
        if options.seeds:
            print(tables.by_seed(limited_outcomes(experiment, options.seeds)))
            return
        outcomes = [outcome for run in RUNS for outcome in experiment.outcomes(run)]
        print(tables.few_shot(outcomes), tables.noise(outcomes), sep="\n", flush=True)
        show_embedding(experiment, out)


def limited_outcomes(experiment, seeds):
    """Give each method's outcomes with limited data and no noise, one for each seed."""
    seeded = [
        replace(experiment, settings=[*experiment.settings, f"training.seed={seed}"])
        for seed in seeds
    ]
    runs = (run for run in RUNS if run.limited and not run.noise)
    return {run.method: [next(each.outcomes(run)) for each in seeded] for run in runs}


def show_embedding(experiment, out):
    """Draw the paper's figure 3, and count what its figure 4 shows."""
    test, whole = experiment.split.test, experiment.model(Run("Triplet", limited=False))
    models = {"All data": whole, "Rare classes limited": experiment.model(FEW_SHOT)}
    components = {
        title: [(each.label, model.classifier.model.project(vectors(model, each))) for each in test]
        for title, model in models.items()
    }
    pictures.components(components, out / "paper-components.png")
    kinds = {
        "test scans": test,
        "labelled unknown": experiment.outliers,
        "edge maps": [edge_map(each) for each in test if each.label == "T1w"],
    }
    likelihoods = {
        kind: [
            np.median(whole.classifier.model.log_likelihood(vectors(whole, each)))
            for each in examples
        ]
        for kind, examples in kinds.items()
        if examples
    }
    print(tables.outliers(likelihoods, whole.classifier.model.threshold), flush=True)


def vectors(model, example):
    return model.encoder.embed(example.sample.in_use, example.sample.context)


def log(stage, done, total):
    if done == total:
        print(stage, file=sys.stderr)


if __name__ == "__main__":
    main()
