"""Count what held-out models make of scans: from pixels, and with true and false headers."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.headers import protocols
from benchmarks.markdown import table
from scansift.classes import CORE, LABELS
from scansift.judge.metrics import Share
from scansift.judge.model import Model
from scansift.judge.rows import judge
from scansift.records import UNKNOWN, Embedding, Result, Scan, Status

HEADER_DRAWS = 5
UNSEEN = "Unseen, by the shipped model"


@dataclass(frozen=True)
class Trial:
    """A scored scan, as a model that never met its study saw it."""

    row: dict[str, str]
    scan: Scan
    embedding: Embedding
    model: Model

    @property
    def is_head_class(self) -> bool:
        return self.row["label"] in CORE and self.row["usual"] == "yes"

    @property
    def is_picture(self) -> bool:
        return self.row["set"] == "pictures"

    def admits(self, label: str | None) -> bool:
        return label in (self.row["label"], self.row["also"])

    def from_pixels(self) -> Result:
        return judge(self.scan, self.embedding, self.model, pixels_only=True)


Outcomes = list[tuple[Trial, Result]]


def accuracy(trials: Sequence[Trial]) -> Share:
    """Of head scans of the 13 classes, those whose closest label among all is right."""
    return Share.of(e.admits(e.from_pixels().pixel_label) for e in trials if e.is_head_class)


def of_volumes(held_out: Sequence[Trial], unseen: Sequence[Trial], headers: Path) -> str:
    """Return the table of the corpus and the fresh scans."""
    groups = _sets(held_out) | {UNSEEN: [each for each in unseen if not each.is_picture]}
    return _side_by_side({name: _column(some, headers) for name, some in groups.items()})


def of_pictures(held_out: Sequence[Trial], unseen: Sequence[Trial]) -> str:
    """Return the table of single clinical slices."""
    groups = {
        "MedPix": [e for e in held_out if e.is_picture and e.row["study"] != "Cheng"],
        "Cheng": [e for e in held_out if e.is_picture and e.row["study"] == "Cheng"],
        UNSEEN: [each for each in unseen if each.is_picture],
    }
    return _side_by_side({name: _picture_column(some) for name, some in groups.items()})


def in_noise(noisy: Mapping[str, Sequence[Trial]]) -> str:
    """Return the table of volumes of the 13 classes under each kind of noise."""
    rows = [[noise, *map(accuracy, _sets(trials).values())] for noise, trials in noisy.items()]
    return table(["Right in the 13 classes, with noise", *_sets([])], rows)


def by_label(trials: Sequence[Trial]) -> str:
    """Return the table of each true label's volumes, judged from pixels."""
    rows, volumes = [], _sets(trials)["Both"]
    for label in sorted({each.row["label"] for each in volumes}, key=LABELS.index):
        own = [(each, each.from_pixels()) for each in volumes if each.row["label"] == label]
        right = sum(each.admits(row.label) for each, row in own)
        rows.append([label, len(own), right, _settled(own).hits, _wrongly_ok(own).hits])
    return table(["Label", "Scans", "Right", "Settled", "Wrongly `ok`"], rows)


def _sets(trials: Sequence[Trial]) -> dict[str, list[Trial]]:
    corpus, fresh = ([e for e in trials if e.row["set"] == name] for name in ("corpus", "fresh"))
    return {"Corpus": corpus, "Fresh": fresh, "Both": corpus + fresh}


def _side_by_side(columns: Mapping[str, Mapping[str, Share]]) -> str:
    names = next(iter(columns.values()))
    return table(["", *columns], [[name, *(c[name] for c in columns.values())] for name in names])


def _picture_column(trials: Sequence[Trial]) -> dict[str, Share]:
    alone = [(each, each.from_pixels()) for each in trials]
    return {
        "Heads: right": accuracy(trials),
        "Of those, DWI, ADC and SWI": accuracy(
            [each for each in trials if each.row["label"] in ("DWI", "ADC", "SWI")]
        ),
        "Ultrasound, X-ray, MIP and other body parts: right": Share.of(
            each.admits(row.label) for each, row in alone if not each.is_head_class
        ),
        "Settled": _settled(alone),
        "Wrong, of `ok`": _wrong_of_ok(alone),
    }


def _column(trials: Sequence[Trial], headers: Path) -> dict[str, Share]:
    alone = [(each, each.from_pixels()) for each in trials]
    true = list(with_headers(trials, headers, "true"))
    false = list(with_headers([each for each in trials if each.is_head_class], headers, "core"))
    stray = list(with_headers([each for each in trials if each.is_head_class], headers, "other"))
    own = [(e, judge(e.scan, e.embedding, e.model)) for e in trials if e.scan.header]
    return {
        "Pixels: right, in the 13 classes": accuracy(trials),
        "Pixels: right, in the other labels": Share.of(
            each.admits(row.label) for each, row in alone if not each.is_head_class
        ),
        "Pixels: settled": _settled(alone),
        "Pixels: wrong, of `ok`": _wrong_of_ok(alone),
        "True header: settled": _settled(true),
        "True header: wrong, of `ok`": _wrong_of_ok(true),
        "Its own sidecar: settled": _settled(own),
        "Its own sidecar: wrong, of `ok`": _wrong_of_ok(own),
        "Another class's header: wrongly `ok`": _wrongly_ok(false),
        "Another class's header: noticed": Share.of(r.status is not Status.OK for _, r in false),
        "A companion's or map's header: wrongly `ok`": _wrongly_ok(stray),
    }


def with_headers(
    trials: Sequence[Trial], folder: Path, kind: str
) -> Iterator[tuple[Trial, Result]]:
    """Give each scan real headers from other studies. Where there is none, it keeps its own.

    Args:
        kind: `true`; `core` for another of the 13 classes; `other` for a label beyond them.
    """
    by_label: dict[str, list] = {}
    for each in protocols(folder):
        by_label.setdefault(each.label, []).append(each)
    for trial in trials:
        dice, row = random.Random(Path(trial.row["path"]).name + kind), trial.row
        # A spine's header is no truer of a chest CT than any other, and `unknown` has no one kind.
        false = sorted(by_label.keys() - {row["label"], row["also"], "non-head", UNKNOWN})
        labels = {
            "true": [row["label"]] if row["label"] not in ("non-head", UNKNOWN) else [""],
            "core": [label for label in false if label in CORE],
            "other": [label for label in false if label not in CORE],
        }[kind]
        for _ in range(HEADER_DRAWS):
            choices = [e for e in by_label.get(dice.choice(labels), []) if e.study != row["study"]]
            scan = dice.choice(choices).scan if choices else trial.scan
            yield trial, judge(scan, trial.embedding, trial.model)


def _settled(outcomes: Outcomes) -> Share:
    return Share.of(row.status is Status.OK and each.admits(row.label) for each, row in outcomes)


def _wrongly_ok(outcomes: Outcomes) -> Share:
    return Share.of(
        row.status is Status.OK and not each.admits(row.label) for each, row in outcomes
    )


def _wrong_of_ok(outcomes: Outcomes) -> Share:
    return _wrongly_ok([(each, row) for each, row in outcomes if row.status is Status.OK])
