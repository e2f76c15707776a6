"""The paper's methods, scaled down so that forty trainings fit a CPU."""

from msgspec.structs import replace

from benchmarks.screening import draws
from scansift.screening.baselines import fit_baseline, read_slices
from scansift.screening.recipe import ScreenRecipe

SMALL = {"backbone": "resnet18.a1_in1k", "size_px": 112, "slices": 3}


def measure(name, cohort, seed, full_size):
    """Yield each draw's verdicts as (fault, score, flagged, fault named)."""
    recipe = ScreenRecipe.load(name)
    if recipe.method == "siamese" and not full_size:
        recipe = replace(recipe, **SMALL)
    stacks = [read_slices(case.load().volume, recipe) for case in cohort.cases]
    for draw in range(draws.DRAWS):
        references, scored = draws.with_references(cohort, seed, draw)
        baseline = fit_baseline([stacks[index] for index in references], recipe)
        scores = {index: baseline.score(stacks[index]) for index in scored}
        yield [
            (cohort.cases[index].fault, score, score > baseline.threshold, None)
            for index, score in scores.items()
        ]
