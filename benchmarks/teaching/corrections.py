"""Teach three of the scans that a model gets wrong in one study, and judge that study again."""

from collections import defaultdict
from random import Random

from benchmarks.markdown import table
from benchmarks.teaching.corpus import taught
from scansift.judge.metrics import Share

CORRECTED = 3


def measure(folds, draws, seed):
    """`folds` pairs each model with the scans of the sites that it was not trained on."""
    rows, pooled = [], defaultdict(list)
    for model, scans in folds:
        heads = [each for each in scans if each.is_head]
        right = [each for each in heads if each.case(model).is_right]
        for study in sorted({each.study for each in heads}):
            own = [each for each in heads if each.study == study]
            wrong = [each for each in own if each not in right]
            if len({each.person for each in wrong}) <= CORRECTED:
                continue
            random, found = Random(f"{seed} {study}"), defaultdict(list)
            for _ in range(draws):
                for name, outcomes in _correct(model, wrong, right, random).items():
                    found[name] += outcomes
                    pooled[name] += outcomes
            rows.append([study, f"{len(wrong)} of {len(own)}", *map(Share.of, found.values())])
    rows.append(["All", "", *map(Share.of, pooled.values())])
    return table(["Study", "Wrong", *pooled], rows)


def _correct(model, wrong, right, random):
    """A corrected person's other errors are not counted as mended."""
    examples = random.sample(wrong, CORRECTED)
    people, corrected = {each.person for each in examples}, taught(model, examples)
    others = [each.case(corrected) for each in wrong if each.person not in people]
    here = [each.case(corrected) for each in right if each.study == examples[0].study]
    elsewhere = [each.case(corrected) for each in right if each.study != examples[0].study]
    return {
        "Other errors mended": [case.is_right for case in others],
        "Right scans broken": [not case.is_right for case in here],
        "The same in other studies": [not case.is_right for case in elsewhere],
        "Broken and `ok`": [case.is_trusted and not case.is_right for case in here + elsewhere],
    }
