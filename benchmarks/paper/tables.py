"""Our figures as Markdown, beside those that the paper gives."""

from statistics import fmean

from benchmarks.markdown import table
from scansift.judge.metrics import Share, auroc

# The paper's F1 on the rare classes and its balanced accuracy, by (trained with, tested with),
# for the CNN and the triplet network with all data, and then for both with limited data.
PUBLISHED = {
    (None, None): [(0.944, 0.953), (0.93, 0.971), (0.396, 0.626), (0.746, 0.819)],
    ("gaussian", "gaussian"): [(0.938, 0.955), (0.902, 0.97), (0.4, 0.625), (0.622, 0.773)],
    (None, "gaussian"): [(0.638, 0.596), (0.682, 0.737), (0.29, 0.47), (0.588, 0.673)],
    ("salt-pepper", "salt-pepper"): [(0.93, 0.947), (0.668, 0.827), (0.384, 0.625), (0.756, 0.839)],
    (None, "salt-pepper"): [(0.576, 0.561), (0.538, 0.53), (0.25, 0.47), (0.448, 0.44)],
}
COLUMNS = [
    *("Model", "Rare classes' data", "Base P / R / F1", "Rare P / R / F1", "Balanced accuracy"),
    *("Right", "Paper: rare F1", "Paper: balanced"),
]


def counts(experiment):
    def count(examples, label):
        slices = [len(each.sample.training) for each in examples if each.label == label]
        return f"{len(slices)} ({sum(slices)})"

    split = experiment.split
    trained = split.training, experiment.training(limited=True)
    rows = [
        [
            label,
            *(count(part, label) for part in trained),
            sum(e.label == label for e in split.test),
        ]
        for label in sorted({each.label for each in split.training})
    ]
    return table(["Class", "Training scans (slices)", "Limited", "Test scans"], rows)


def few_shot(outcomes):
    return table(COLUMNS, [_row(each) for each in outcomes if not each.test_noise])


def by_seed(methods):
    def spread(values):
        return f"{fmean(values):.2f} ({', '.join(f'{each:.2f}' for each in values)})"

    rows = [
        [
            method,
            spread([each.base.f1 for each in outcomes]),
            spread([each.rare.f1 for each in outcomes]),
            ", ".join("{}/{}".format(*each.figures.accuracy) for each in outcomes),
        ]
        for method, outcomes in methods.items()
    ]
    return table(["Model", "Base F1", "Rare F1", "Right"], rows)


def noise(outcomes):
    noisy = [each for each in outcomes if each.test_noise]
    rows = [
        [each.test_noise, "training and test" if each.run.noise else "test only", *_row(each)]
        for each in sorted(noisy, key=lambda each: (each.test_noise, not each.run.noise))
    ]
    return table(["Noise", "In", *COLUMNS], rows)


def outliers(likelihoods, threshold):
    known = likelihoods["test scans"]
    rows = [
        [
            kind,
            Share.of(value < threshold for value in values),
            "" if values is known else f"{auroc(known, values):.2f}",
        ]
        for kind, values in likelihoods.items()
    ]
    return table(["Images", f"Below the threshold of {threshold:.1f}", "AUROC"], rows)


def _row(outcome):
    run, figures = outcome.run, outcome.figures
    models = [("CNN", False), ("Triplet", False), ("CNN", True), ("Triplet", True)]
    published = dict(zip(models, PUBLISHED[run.noise, outcome.test_noise], strict=True))
    return [
        *(run.method, "limited" if run.limited else "all", outcome.base, outcome.rare),
        *(f"{figures.balanced_accuracy:.2f}", "{}/{}".format(*figures.accuracy)),
        *published.get((run.method, run.limited), ("", "")),
    ]
