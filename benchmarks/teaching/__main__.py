"""Measure teaching: new kinds from five examples, and a study's errors from three corrections.

python -m benchmarks.teaching ../shared shipped.work
"""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from random import Random

import numpy as np

from benchmarks.markdown import table
from benchmarks.naming import held_out
from benchmarks.naming.figures import Trial
from benchmarks.teaching import kinds
from benchmarks.teaching.kinds import DRAWS, as_examples, right
from scansift.judge.metrics import Share
from scansift.judge.model import Model
from scansift.judge.teaching import class_reports, learn

CORRECTED = 3
OUTCOMES = (
    "Other errors mended",
    "Of a corrected label",
    "Right scans broken here",
    "Right scans broken in other studies",
)


def corrections(trials: Sequence[Trial]) -> str:
    """In each study with errors in four people or more, correct three and judge the rest."""
    studies, rows, pooled = defaultdict(list), [], defaultdict(list)
    for each in trials:
        studies[each.row["study"]].append(each)
    for study, own in sorted(studies.items()):
        model = own[0].model
        wrong = [each for each in own if not right([each], model)]
        if len({each.row["subject"] for each in wrong}) <= CORRECTED:
            continue
        dice, found = Random(study), {name: [] for name in OUTCOMES}
        sound = [each for each in trials if each.model is model and right([each], model)]
        for _ in range(DRAWS):
            examples = dice.sample(wrong, CORRECTED)
            people = {each.row["subject"] for each in examples}
            lesson = learn(model, as_examples(examples))
            for each in (each for each in wrong if each.row["subject"] not in people):
                found["Other errors mended"].append(is_mended := bool(right([each], lesson)))
                if each.row["label"] in lesson.classifier.taught_labels:
                    found["Of a corrected label"].append(is_mended)
            for each in sound:
                place = "here" if each.row["study"] == study else "in other studies"
                found[f"Right scans broken {place}"].append(not right([each], lesson))
        rows.append([study, f"{len(wrong)} of {len(own)}", *(Share.of(found[k]) for k in OUTCOMES)])
        for name, outcomes in found.items():
            pooled[name] += outcomes
    rows.append(["All", "", *(Share.of(pooled[name]) for name in OUTCOMES)])
    return table(["Study", "Wrong", *OUTCOMES], rows)


def growth(model: Model, trials: Sequence[Trial]) -> str:
    """Time learning and its report, on jittered copies of scans that are already read."""
    rows, random = [], np.random.default_rng(0)
    for count in (5, 300, 3000):
        jittered = []
        for each in as_examples(Random(0).choices(trials, k=count)):
            jitter = random.normal(0, 0.1, each.embedding.features.shape).astype(np.float16)
            moved = replace(each.embedding, features=each.embedding.features + jitter)
            jittered.append(each._replace(embedding=moved))
        started = time.process_time()
        learn(model, jittered)
        class_reports(model, jittered)
        rows.append([count, f"{time.process_time() - started:.1f}"])
    return table(["Examples", "CPU seconds"], rows)


def _volumes(trials: Sequence[Trial]) -> list[Trial]:
    return [each for each in trials if not (each.is_picture or each.embedding.unfit)]


def main() -> None:
    given = held_out.parser(__doc__).parse_args()
    model = Model.load()
    with held_out.opened(given.shared, given.work) as scans:
        banked = _volumes(scans.shown(scans.where(use="train"), model))
        trials = _volumes(scans.held_out())
        search = kinds.Search(
            model, _volumes(scans.shown(scans.where(scored="yes"), model)), banked
        )
    for some in (
        *(kinds.SEVERAL_STUDIES, kinds.SEVERAL_STUDIES_APART),
        *(kinds.ONE_STUDY, kinds.ONE_STUDY_APART),
    ):
        print(kinds.new_kinds(search, some), flush=True)
    print(corrections(trials), growth(model, trials), sep="\n")


if __name__ == "__main__":
    main()
