"""Teach a few scans of a kind, and seek the rest of it among all other scans."""

import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random
from statistics import fmean

import numpy as np

from benchmarks.markdown import table
from benchmarks.naming.figures import Trial
from scansift.judge.acquisition_kind import AcquisitionKind
from scansift.judge.bank import FeatureBank
from scansift.judge.classifier import Example
from scansift.judge.metrics import Share
from scansift.judge.model import Model
from scansift.judge.rows import predict
from scansift.judge.teaching import learn
from scansift.records import Status

DRAWS, EXAMPLES, PARTS = 10, 5, 6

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
# These had no part in choosing the method or its weights.
SEVERAL_STUDIES_APART = {
    "whole-body PET": r"FDG-PET of whole body|whole-body FDG-PET",
    "breast MR": r"T2w of breast|breast (SER|T1w)",
    "phase image": r": phase:",
    "diffusivity map": r": ADC:",
    "M0": r"M0",
    "gradient-echo magnitude": r"gradient-echo magnitude",
}
ONE_STUDY_APART = {
    "spine MR": r"^sct_testing_data:",
    "stroke ADC": r"^ISLES2022: ADC",
    "IXI's PD": r"^IXI: PD",
    "IXI's MRA": r"^IXI: MRA",
    "one site's FDG": r"^ds004513: FDG",
}


def as_examples(examples: Sequence[Trial], label: str | None = None) -> list[Example]:
    """Teach from pixels alone."""
    return [Example(label or e.row["label"], e.embedding, AcquisitionKind(), "") for e in examples]


def right(trials: Sequence[Trial], model: Model) -> int:
    return sum(each.admits(predict(each.embedding, model).closest) for each in trials)


@dataclass(frozen=True)
class Search:
    """A model, the scans among which a kind is sought, and those that fill the model's bank."""

    model: Model
    trials: Sequence[Trial]
    banked: Sequence[Trial]

    def members(self, pattern: str) -> list[Trial]:
        texts = ("{study}: {label}: {what}".format(**each.row) for each in self.trials)
        return [e for e, text in zip(self.trials, texts, strict=True) if re.search(pattern, text)]

    def lessons(self, name: str, kind: list[Trial]) -> Iterator[tuple[Model, Model, list[Trial]]]:
        """Yield a model before and after each lesson, and the scans to try it on.

        A scan in the bank is never claimed, so each part of the studies is tried without its own.
        """
        dice, studies = Random(name), {each.row["study"] for each in kind}
        draws = [dice.sample(kind, min(EXAMPLES, len(kind) - 1)) for _ in range(DRAWS)]
        for part in range(PARTS):
            tried = [e for e in self.trials if zlib.crc32(e.row["study"].encode()) % PARTS == part]
            model = self._without(studies | {each.row["study"] for each in tried})
            for examples in draws:
                shown = set(map(id, examples))
                unseen = [each for each in tried if id(each) not in shown]
                yield model, learn(model, as_examples(examples, name)), unseen

    def _without(self, studies: set[str]) -> Model:
        kept = [each for each in self.banked if each.row["study"] not in studies]
        points = np.array([each.embedding.features for each in kept])
        bank = FeatureBank(np.array([each.row["label"] for each in kept]), points)
        return replace(self.model, classifier=replace(self.model.classifier, bank=bank))


def new_kinds(search: Search, kinds: dict[str, str]) -> str:
    """Return a row for each kind, and one for all."""
    rows = {name: _new_kind(search, name, pattern) for name, pattern in kinds.items()}
    columns = list(next(iter(rows.values())))
    pooled = [
        Share(*map(sum, zip(*(r[c] for r in rows.values()), strict=True))) for c in columns[2:]
    ]
    last = ["All", "", f"{fmean(row['F1'] for row in rows.values()):.2f}", *pooled]
    return table(["Kind", *columns], [*([name, *row.values()] for name, row in rows.items()), last])


def _new_kind(search: Search, name: str, pattern: str) -> dict[str, object]:
    assert name not in search.model.labels, "The model would find the kind untaught."
    kind, counts = search.members(pattern), Counter()
    own, studies = set(map(id, kind)), {each.row["study"] for each in kind}
    for model, lesson, unseen in search.lessons(name, kind):
        for each in unseen:
            prediction = predict(each.embedding, lesson)
            is_taken = prediction.closest == name and prediction.status is not Status.UNKNOWN
            counts[id(each) in own, is_taken] += 1
            counts[id(each) in own, "ok"] += is_taken and prediction.status is Status.OK
        others = (each for each in unseen if each.is_head_class and id(each) not in own)
        old = [each for each in others if each.row["study"] in studies]
        counts.update(old=len(old), lost=right(old, model) - right(old, lesson))
    found, missed, taken = counts[True, True], counts[True, False], counts[False, True]
    return {
        "Scans (studies)": f"{len(kind)} ({len(studies)})",
        "F1": round(2 * found / (2 * found + missed + taken), 2),
        "Found": Share(found, found + missed),
        "Found and `ok`": Share(counts[True, "ok"], found + missed),
        "Right, of `ok`": Share(counts[True, "ok"], counts[True, "ok"] + counts[False, "ok"]),
        "Old classes lost on its sites": Share(counts["lost"], counts["old"]),
    }
