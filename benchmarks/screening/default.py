"""The default method, with references given and with none."""

from benchmarks.screening import draws, faults
from benchmarks.screening.cohorts import REAL_MOTION
from scansift.judge.model import Model
from scansift.judge.rows import judge
from scansift.records import Scan
from scansift.screening.findings import assess, assess_archive
from scansift.screening.kinds import Member, find_kinds, given_kind, usable
from scansift.screening.recipe import ScreenRecipe
from scansift.screening.traits import look

RECIPE = ScreenRecipe.load()


def measure(cohort, seed):
    """Yield the cohort's tests by name, each with its draws."""
    model = Model.load()
    seen = [look(case.load().volume, model, RECIPE) for case in cohort.cases]
    members = [Member.of(each, judge(Scan("", (), ""), each.embedding, model)) for each in seen]
    yield from tests(cohort, members, seed)


def tests(cohort, members, seed):
    every = range(draws.DRAWS)
    yield cohort.name, [with_references(cohort, members, seed, draw) for draw in every]
    for group in (faults.GROSS, faults.MILD, [REAL_MOTION]):
        names = {getattr(fault, "__name__", fault) for fault in group}
        if any(case.fault in names for case in cohort.cases):
            folders = [draws.one_in_ten_bad(cohort, seed, draw, names) for draw in every]
            results = [without_references(cohort, members, folder) for folder in folders]
            yield f"{cohort.name}/{min(names)}", results


def with_references(cohort, members, seed, draw):
    references, scored = draws.with_references(cohort, seed, draw)
    kind = given_kind(usable([members[index] for index in references]), RECIPE.false_alarm_rate)
    return verdicts(cohort, scored, assess([members[index] for index in scored], [kind]))


def without_references(cohort, members, folder):
    present = [members[index] for index in folder]
    kinds = find_kinds(present, RECIPE.false_alarm_rate)
    return verdicts(cohort, folder, assess_archive(present, kinds))


def verdicts(cohort, indices, findings):
    """A scan that was not judged counts as missed, with the lowest score."""
    return [
        (cohort.cases[index].fault, found.score, found.flagged, found.fault.value)
        if found
        else (cohort.cases[index].fault, 0.0, None, None)
        for index, found in zip(indices, findings, strict=True)
    ]
