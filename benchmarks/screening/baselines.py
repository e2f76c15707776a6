"""The paper's methods at their own size: every slice, 256 pixels a side."""

from msgspec.structs import replace

from benchmarks.screening import draws
from scansift.screening.baselines import fit_baseline, read_slices
from scansift.screening.recipe import ScreenRecipe


def measure(name, cohort, seed, count, backbone):
    """Yield each draw's verdicts as (fault, score, flagged, fault named)."""
    recipe = replace(ScreenRecipe.load(name), backbone=backbone)
    slices = {case: read_slices(case.load().volume, recipe) for case in cohort.cases}
    for draw in range(count):
        references, scored = draws.with_references(cohort, seed, draw)
        detector = fit_baseline([slices[case] for case in references], recipe)
        scores = {case: detector.score(slices[case]) for case in scored}
        yield [
            (case.fault, score, score > detector.threshold, None) for case, score in scores.items()
        ]
