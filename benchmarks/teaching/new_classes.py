"""Teach four classes that the encoder never saw, and see what becomes of all other scans."""

from collections import defaultdict
from itertools import pairwise, product
from random import Random
from statistics import fmean

from benchmarks.markdown import table
from benchmarks.teaching.corpus import NEW, UNSEEN_FOLD, taught
from scansift.judge.calibration import TRUSTED_RANGE
from scansift.judge.metrics import Figures, Share
from scansift.records import UNKNOWN

SHOTS = (1, 5, 10)
CONFIDENCES = (0, 0.6, 0.9, 1)


def draw(scans, shots, random):
    """Return examples, from as few studies as hold them, and the scans of the other studies.

    Where a class has too few scans, its examples are all but one study's.
    """
    studies = sorted({each.study for each in scans})
    smallest = min(sum(each.study == study for each in scans) for study in studies)
    shots = min(shots, len(scans) - smallest)
    while True:
        pool = []
        for study in random.sample(studies, len(studies)):
            if len(pool) < shots:
                pool += [each for each in scans if each.study == study]
        if tests := [each for each in scans if each not in pool]:
            return random.sample(pool, shots), tests


def measure(model, scans, draws, seed):
    """Return the tables: all four classes taught at once, and then each alone."""
    scored = [each for each in scans if each.scored]
    heads = [each for each in scored if each.is_head]
    members = {label: [each for each in heads if each.label == label] for label in NEW}
    old = [each for each in heads if each.label not in NEW]
    strangers = [each for each in scored if each.label in (*NEW, UNKNOWN) or not each.is_head]
    cases = {shots: defaultdict(list) for shots in SHOTS}
    for shots, number in product(SHOTS, range(draws)):
        random, found = Random(f"{seed} {shots} {number}"), cases[shots]
        drawn = {label: draw(members[label], shots, random) for label in NEW}
        together = taught(model, [each for examples, _ in drawn.values() for each in examples])
        for each in old:
            found["unseen" if each.fold == UNSEEN_FOLD else "trained"].append(each.case(together))
        for label, (examples, tests) in drawn.items():
            people = {each.person for each in examples}
            others = [each for each in members[label] if each.person not in people]
            for each in others:
                found["elsewhere" if each in tests else "same study"].append(each.case(together))
            alone = taught(model, examples)
            for case in (each.case(alone) for each in strangers if each.label != label):
                is_sure = case.verdict.confidence >= min(TRUSTED_RANGE)
                found["captured"].append(is_sure and case.verdict.closest == label)
    return _recognition(cases), _trust(cases), _old_classes(model, old, cases)


def _recognition(cases):
    rows = []
    for shots, found in cases.items():
        classes = Figures.of(found["elsewhere"] + found["unseen"]).classes
        recalls, f1s = zip(*((classes[c].recall, classes[c].f1) for c in NEW), strict=True)
        means = f"{fmean(each.value for each in recalls):.3f}", f"{fmean(f1s):.3f}"
        rows += [[shots, "Recall", *recalls, means[0]]]
        rows += [[shots, "F1", *(f"{each:.3f}" for each in f1s), means[1]]]
    return table(["Examples", "", *NEW, "Mean"], rows)


def _trust(cases):
    def cells(found):
        members = [*found["elsewhere"], *found["same study"]]
        every = [*members, *found["unseen"]]
        named = [case for case in every if case.verdict.closest in NEW]
        trusted = [case for case in named if case.is_trusted]
        return {
            "Recall in the examples' own studies": Figures.of(found["same study"]).accuracy,
            "Given `ok` and their class": Share.of(c.is_trusted and c.is_right for c in members),
            "Given `ok` and another": Share.of(c.is_trusted and not c.is_right for c in members),
            "Right, of all given `ok` as a taught class": Share.of(c.is_right for c in trusted),
            **{
                f"Right, at a confidence of {low} to {high}": Share.of(
                    case.is_right for case in named if low < case.verdict.confidence <= high
                )
                for low, high in pairwise(CONFIDENCES)
            },
            "Strangers given a taught class at 0.9 or more": Share.of(found["captured"]),
        }

    columns = [cells(found) for found in cases.values()]
    return table(["Examples", *cases], [[row, *(c[row] for c in columns)] for row in columns[0]])


def _old_classes(model, old, cases):
    untaught = {
        "unseen": [each.case(model) for each in old if each.fold == UNSEEN_FOLD],
        "trained": [each.case(model) for each in old if each.fold != UNSEEN_FOLD],
    }
    rows = []
    for shots, found in ({0: untaught} | cases).items():
        unseen, trained = Figures.of(found["unseen"]), Figures.of(found["trained"])
        rows.append([shots, unseen.accuracy, unseen.coverage, trained.accuracy])
    headers = ["Accuracy, unseen sites", "Given `ok`, unseen sites", "Accuracy, training sites"]
    return table(["Examples", *headers], rows)
