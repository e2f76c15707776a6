"""Who is a reference and who is scored, in each draw."""

import zlib

import numpy as np

from benchmarks.screening.cohorts import GOOD


def generator(cohort, seed, draw):
    return np.random.default_rng([seed, zlib.crc32(cohort.name.encode()), draw])


def one_each(cases, count, rng, taken=()):
    """Draw up to `count` cases of different people, none of whom is among `taken`."""
    people = {case.person for case in taken}
    chosen = {}
    for index in rng.permutation(len(cases)):
        if cases[index].person not in people and len(chosen) < count:
            chosen.setdefault(cases[index].person, cases[index])
    return list(chosen.values())


def others(cases, taken):
    people = {case.person for case in taken}
    return [case for case in cases if case.person not in people]


def with_fault(cohort, *faults):
    return [case for case in cohort.cases if case.fault in faults]


def spoiled_by(cohort, fault):
    return [case for case in cohort.copies or cohort.cases if case.fault == fault]


def with_references(cohort, seed, draw):
    """Return the references, one scan a person, and everyone else's cases."""
    references = {}
    for index in generator(cohort, seed, draw).permutation(len(cohort.cases)):
        case = cohort.cases[index]
        if case.fault == GOOD and len(references) < cohort.references:
            references.setdefault(case.person, case)
    return list(references.values()), others(cohort.cases, references.values())


def a_sixth_bad(cohort, seed, draw, fault):
    """Return good references, a fifth as many bad ones, and everyone else's good and bad cases."""
    good, _ = with_references(cohort, seed, draw)
    spoiled = spoiled_by(cohort, fault)
    bad = one_each(spoiled, len(good) // 5, generator(cohort, seed, draw), good)
    return good, bad, others(with_fault(cohort, GOOD) + spoiled, good + bad)


def one_in_ten_bad(cohort, seed, draw, faults):
    """Return a folder in which one scan in ten has one of `faults`.

    A person with a bad scan has no other scan in it.
    """
    good = with_fault(cohort, GOOD)
    bad = {}
    for index in generator(cohort, seed, draw).permutation(len(cohort.cases)):
        case = cohort.cases[index]
        if case.fault in faults and len(bad) < round(len(good) / 10):
            bad.setdefault(case.person, case)
    return others(good, bad.values()) + list(bad.values())


def half_bad(cohort, seed, draw, fault):
    """Return the cohort with half of it spoiled. After the first draw, a tenth is left out."""
    spoiled = spoiled_by(cohort, fault)
    replaced = {case.path for case in spoiled}
    folder = [case for case in with_fault(cohort, GOOD) if case.path not in replaced] + spoiled
    kept = generator(cohort, seed, draw).permutation(len(folder))
    return [folder[index] for index in kept[len(folder) // 10 if draw else 0 :]]
