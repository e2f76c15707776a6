"""Measure teaching: new kinds from five examples, and a study's errors from three corrections.

    python -m benchmarks.teaching ../shared shipped.work

`--release FILE` teaches that model file in the shipped one's place, such as the first release's.
"""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from random import Random
from statistics import fmean

import numpy as np

from benchmarks.markdown import table
from benchmarks.naming import held_out
from benchmarks.naming.figures import Trial
from scansift.judge.labeller import Labeller
from scansift.judge.lessons import Bank
from scansift.judge.metrics import Share
from scansift.judge.model import Model
from scansift.judge.rows import decide
from scansift.judge.signature import Signature
from scansift.judge.teaching import Specimen, examine, learn
from scansift.records import Status

DRAWS, EXAMPLES, CORRECTED = 10, 5, 3
OUTCOMES = ("Other errors mended", "Right scans broken here", "Right scans broken in other studies")

# Each kind is a pattern for a scan's "study: label: description".
SEVERAL_STUDIES = {
    "chest CT": r"CTA? of chest|chest CT",
    "abdominal CT": r"CT of (abdomen|pelvis)|(abdomen|pelvis) CT",
    "statistical map": r"statmap|statistical",
    "probability map": r"probmap|probability",
    "anisotropy map": r": FA:",
    "knee MR": r"MR of knee|knee (PD|T1w)",
    "MR phantom": r": phantom (?!CT)|(?<!CT) of phantom",
    "field map": r": fieldmap:",
}
ONE_STUDY = {
    "amyloid PET": r"^rPOP:",
    "perfusion template": r"^ExploreASL-templates:.*perfusion",
    "prostate MR": r"^TCIA-PROSTATEx:",
    "limb MR": r"^TCIA-Soft-tissue-Sarcoma:(?!.*PET)",
    "child's T1w": r"^ds000228: T1w:",
    "glioma FLAIR": r"^TCGA-LGG-DU: FLAIR:",
}


def taught(model: Model, examples: Sequence[Trial], label: str | None = None) -> Model:
    """Teach from pixels alone."""
    return learn(model, _specimens(examples, label))


def _specimens(examples: Sequence[Trial], label: str | None) -> list[Specimen]:
    return [Specimen(label or e.row["label"], e.embedding, Signature(), "") for e in examples]


def without_studies(model: Model, trials: Sequence[Trial], studies: set[str]) -> Model:
    """Rebuild the bank from the training scans of all other studies."""
    if not isinstance(model.classes, Labeller):
        return model
    kept = [e for e in trials if e.row["use"] == "train" and e.row["study"] not in studies]
    points = np.array([each.embedding.features for each in kept], np.float32)
    bank = Bank(np.array([each.row["label"] for each in kept]), points)
    return replace(model, classes=replace(model.classes, bank=bank))


def new_kind(model: Model, trials: Sequence[Trial], name: str, pattern: str) -> dict[str, object]:
    """Teach a few scans of a kind, and seek the rest of it among all other scans."""
    described = ((e, "{study}: {label}: {what}".format(**e.row)) for e in trials)
    kind = {id(each): each for each, text in described if re.search(pattern, text)}
    studies = {each.row["study"] for each in kind.values()}
    model, dice, counts = without_studies(model, trials, studies), Random(name), Counter()
    old = [e for e in trials if e.is_head_class and e.row["study"] in studies and id(e) not in kind]
    for _ in range(DRAWS):
        examples = dice.sample(list(kind.values()), min(EXAMPLES, len(kind) - 1))
        lesson, shown = taught(model, examples, name), set(map(id, examples))
        for each in (each for each in trials if id(each) not in shown):
            verdict = decide(each.embedding, lesson)
            is_taken = verdict.closest == name and verdict.status is not Status.UNKNOWN
            counts[id(each) in kind, is_taken] += 1
            counts[id(each) in kind, "ok"] += is_taken and verdict.status is Status.OK
        counts["lost"] += _right(old, model) - _right(old, lesson)
    found, missed, taken = counts[True, True], counts[True, False], counts[False, True]
    return {
        "Scans (studies)": f"{len(kind)} ({len(studies)})",
        "F1": round(2 * found / (2 * found + missed + taken), 2),
        "Found": Share(found, found + missed),
        "Found and `ok`": Share(counts[True, "ok"], found + missed),
        "Right, of `ok`": Share(counts[True, "ok"], counts[True, "ok"] + counts[False, "ok"]),
        "Old classes lost on its sites": Share(counts["lost"], DRAWS * len(old)),
    }


def new_kinds(model: Model, trials: Sequence[Trial], kinds: dict[str, str]) -> str:
    """Return a row for each kind, and one for all."""
    rows = {name: new_kind(model, trials, name, pattern) for name, pattern in kinds.items()}
    columns = list(next(iter(rows.values())))
    pooled = [
        Share(*map(sum, zip(*(r[c] for r in rows.values()), strict=True))) for c in columns[2:]
    ]
    last = ["All", "", f"{fmean(row['F1'] for row in rows.values()):.2f}", *pooled]
    return table(["Kind", *columns], [*([name, *row.values()] for name, row in rows.items()), last])


def corrections(trials: Sequence[Trial]) -> str:
    """In each study with errors in four people or more, correct three and judge the rest."""
    studies, rows, pooled = defaultdict(list), [], defaultdict(list)
    for each in trials:
        studies[each.row["study"]].append(each)
    for study, own in sorted(studies.items()):
        model = own[0].model
        wrong = [each for each in own if not _right([each], model)]
        if len({each.row["subject"] for each in wrong}) <= CORRECTED:
            continue
        dice, found = Random(study), {name: [] for name in OUTCOMES}
        right = [each for each in trials if each.model is model and _right([each], model)]
        for _ in range(DRAWS):
            examples = dice.sample(wrong, CORRECTED)
            people, lesson = {each.row["subject"] for each in examples}, taught(model, examples)
            others = (each for each in wrong if each.row["subject"] not in people)
            found["Other errors mended"] += [bool(_right([each], lesson)) for each in others]
            for each in right:
                place = "here" if each.row["study"] == study else "in other studies"
                found[f"Right scans broken {place}"].append(not _right([each], lesson))
        rows.append(
            [study, f"{len(wrong)} of {len(own)}", *(Share.of(found[k]) for k in sorted(found))]
        )
        for name, outcomes in found.items():
            pooled[name] += outcomes
    rows.append(["All", "", *(Share.of(pooled[name]) for name in sorted(pooled))])
    return table(["Study", "Wrong", *sorted(pooled)], rows)


def growth(model: Model, trials: Sequence[Trial]) -> str:
    """Time learning and its report, on jittered copies of scans that are already read."""
    rows, random = [], np.random.default_rng(0)
    for count in (5, 300, 3000):
        specimens = []
        for each in _specimens(Random(0).choices(trials, k=count), None):
            jitter = random.normal(0, 0.1, each.embedding.features.shape).astype(np.float16)
            jittered = replace(each.embedding, features=each.embedding.features + jitter)
            specimens.append(each._replace(embedding=jittered))
        started = time.process_time()
        learn(model, specimens)
        examine(model, specimens)
        rows.append([count, f"{time.process_time() - started:.1f}"])
    return table(["Examples", "CPU seconds"], rows)


def _right(trials: Sequence[Trial], model: Model) -> int:
    return sum(each.admits(decide(each.embedding, model).closest) for each in trials)


def main() -> None:
    parser = held_out.parser(__doc__)
    parser.add_argument("--release")
    given = parser.parse_args()
    model = Model.load(given.release)
    with held_out.opened(given.shared, given.work) as scans:
        trials = [each for each in scans.seen_by(model) if not each.embedding.unfit]
        for kinds in (SEVERAL_STUDIES, ONE_STUDY):
            print(new_kinds(model, trials, kinds), flush=True)
        if not given.release:
            print(corrections([each for each in scans.held_out() if not each.embedding.unfit]))
            print(growth(model, trials))


if __name__ == "__main__":
    main()
