"""Our figures as Markdown, beside those that the paper gives."""

from itertools import product

from benchmarks.markdown import table
from benchmarks.paper.experiments import NOISES, RECIPES
from scansift.judge.metrics import Share, auroc

# The paper's F1 on the rare classes and its balanced accuracy, by (trained with, tested with),
# for the CNN and the triplet network with all data, and then for both with limited data.
PUBLISHED = {
    (None, ""): [(0.944, 0.953), (0.93, 0.971), (0.396, 0.626), (0.746, 0.819)],
    ("gaussian", "gaussian"): [(0.938, 0.955), (0.902, 0.97), (0.4, 0.625), (0.622, 0.773)],
    (None, "gaussian"): [(0.638, 0.596), (0.682, 0.737), (0.29, 0.47), (0.588, 0.673)],
    ("salt-pepper", "salt-pepper"): [(0.93, 0.947), (0.668, 0.827), (0.384, 0.625), (0.756, 0.839)],
    (None, "salt-pepper"): [(0.576, 0.561), (0.538, 0.53), (0.25, 0.47), (0.448, 0.44)],
}
COLUMNS = [
    *("Model", "Rare classes' data", "Base P / R / F1", "Rare P / R / F1", "Balanced accuracy"),
    *("Right", "Paper: rare F1", "Paper: balanced"),
]


def counts(classes):
    def cells(parts):
        trained = (parts[name] for name in ("training", "limited"))
        held_out = (parts[name]["scans"] for name in ("validation", "test"))
        return [*(f"{each['scans']} ({each['slices']})" for each in trained), *held_out]

    headers = ["Class", "Training scans (slices)", "Limited", "Validation scans", "Test scans"]
    return table(headers, [[label, *cells(parts)] for label, parts in classes.items()])


def grids(trials):
    rows = [
        [name, ", ".join(each.partition(".")[2] for each in trial["settings"]), *_overall(trial)]
        for name in trials
        for trial in trials[name]
    ]
    return table(["Model", "Settings", "Balanced accuracy", "Right"], rows)


def few_shot(runs, larger):
    rows = [
        _row(f"{name}, ResNet-50", True, run[""], published)
        for (name, run), published in zip(larger.items(), PUBLISHED[None, ""][2:], strict=True)
    ]
    triplets = [
        ("Triplet", False, runs["Triplet", False, None]),
        ("Triplet", True, runs["Triplet", True, None]),
        ("Triplet, ResNet-50", True, larger["Triplet"]),
    ]
    rows += [
        _row(f"{name}, a Gaussian per class", limited, run["supervised"], ("", ""))
        for name, limited, run in triplets
    ]
    return table(COLUMNS, [*_rows(runs, None, ""), *rows])


def noise(runs):
    rows = [
        [kind, "training and test" if trained else "test only", *row]
        for kind in NOISES
        for trained in (kind, None)
        for row in _rows(runs, trained, kind)
    ]
    return table(["Noise", "In", *COLUMNS], rows)


def outliers(run):
    known = run["likelihoods"]["test scans"]
    rows = [
        [
            kind,
            Share.of(value < run["threshold"] for value in values),
            "" if values is known else f"{auroc(known, values):.2f}",
        ]
        for kind, values in run["likelihoods"].items()
    ]
    return table(["Images", f"Below the threshold of {run['threshold']:.1f}", "AUROC"], rows)


def _rows(runs, trained, tested):
    models = product((False, True), RECIPES)
    return [
        _row(name, limited, runs[name, limited, trained][tested], published)
        for (limited, name), published in zip(models, PUBLISHED[trained, tested], strict=True)
    ]


def _row(name, limited, scores, published):
    return [
        name,
        "limited" if limited else "all",
        *(" / ".join(f"{value:.2f}" for value in scores[part]) for part in ("base", "rare")),
        *_overall(scores),
        *published,
    ]


def _overall(scores):
    return f"{scores['balanced']:.2f}", "{}/{}".format(*scores["right"])
