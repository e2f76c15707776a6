"""The default method: with references that are good or partly bad, and with none."""

import hashlib
from dataclasses import replace
from functools import cache
from multiprocessing import Pool

from benchmarks.screening import draws, faults
from benchmarks.screening.cohorts import REAL_MOTION
from scansift.findings import Code, Finding
from scansift.judge.model import Model
from scansift.judge.pixels import embed
from scansift.judge.rows import judge
from scansift.records import Scan, Status
from scansift.screening.assessment import assess, assess_archive
from scansift.screening.features import compute_features
from scansift.screening.groups import find_groups, given_groups
from scansift.screening.qc_scan import QcScan
from scansift.screening.recipe import ScreenRecipe

RATE = ScreenRecipe.load().false_alarm_rate
_model = cache(Model.load)


def qc_scan_of(volume, model, name):
    """Describe a scan as `screen` does, with nothing but its pixels and geometry to go by."""
    row = judge(Scan("", (), ""), embed(volume, model), model)
    doubts = () if row.status is Status.OK else (Finding(Code.CLASS_IN_DOUBT),)
    row = replace(row, id=hashlib.sha256(name.encode()).hexdigest(), findings=doubts)
    return QcScan.of(row, compute_features(volume))


def _described(case):
    return qc_scan_of(case.load().volume, _model(), f"{case.path.name} {case.seed}")


def describe(cases):
    """Return each case's scan."""
    with Pool() as pool:
        return dict(zip(cases, pool.map(_described, cases), strict=True))


def measure(cohort, seed, count):
    """Yield the cohort's tests by name, each with its draws."""
    yield from trials(cohort, describe([*cohort.cases, *cohort.copies]), seed, count)


def trials(cohort, scans, seed, count):
    every = range(count)

    def given(references, scored):
        groups = given_groups([scans[case] for case in references], RATE).groups
        return verdicts(scored, assess([scans[case] for case in scored], groups, RATE))

    def found(folder):
        present = [scans[case] for case in folder]
        return verdicts(folder, assess_archive(present, find_groups(present, RATE).groups, RATE))

    yield cohort.name, [given(*draws.with_references(cohort, seed, draw)) for draw in every]
    alone = [scans[case] for case in cohort.cases]
    yield f"{cohort.name}/alone", [verdicts(cohort.cases, assess_archive(alone, [], RATE))]
    names = {*(each.__name__ for each in (*faults.GROSS, *faults.MILD)), REAL_MOTION}
    folders = [draws.one_in_ten_bad(cohort, seed, draw, names) for draw in every]
    yield f"{cohort.name}/tenth", list(map(found, folders))
    for fault in sorted({case.fault for case in cohort.copies} or {REAL_MOTION}):
        sets = [draws.a_sixth_bad(cohort, seed, draw, fault) for draw in every]
        yield f"{cohort.name}/clean/{fault}", [given(good, rest) for good, _, rest in sets]
        yield f"{cohort.name}/sixth/{fault}", [given(good + bad, rest) for good, bad, rest in sets]
        folders = [draws.half_bad(cohort, seed, draw, fault) for draw in every]
        yield f"{cohort.name}/half/{fault}", list(map(found, folders))


def verdicts(cases, assessments):
    """A scan that was not judged counts as missed, with the lowest score."""
    return [
        (case.fault, found.score, found.flagged, found.fault.value)
        if found
        else (case.fault, 0.0, None, None)
        for case, found in zip(cases, assessments, strict=True)
    ]
