"""Score the odds of physics and names with real protocols: the textbook's, and the fitted.

    python -m benchmarks.headers ../shared/headers

Each protocol is weighed by odds, and a shrinkage, that were fitted without its study. The rules
were written with these studies in sight, which flatters both.
"""

import argparse
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from time import process_time

import numpy as np

from benchmarks.markdown import table
from scansift.classes import CORE, NON_HEAD, T1, T1_POST
from scansift.judge.header import header_evidence
from scansift.judge.likelihood import Likelihood
from scansift.judge.weighing import Weighing
from scansift.records import UNKNOWN
from scansift.train.header_odds import (
    FOLDS,
    LabelledHeader,
    best_spread,
    fit_odds,
    fold_of,
    read_protocols,
)

RULED_OUT = Weighing.textbook().ruled_out
_SUPPORT_BANDS = (0, 0.002, RULED_OUT, 0.2, 0.6, 1.001)


Weighed = list[tuple[str, Likelihood]]
"""True labels, each with what one source made of its protocol."""


@cache
def protocols(folder: Path) -> list[LabelledHeader]:
    """Read a folder's headers.jsonl."""
    return read_protocols(folder / "headers.jsonl")


def _agrees(label: str | None, truth: str) -> bool:
    return label == truth or {label, truth} == {T1, T1_POST}


def _share(hits: Sequence[bool]) -> str:
    return f"{sum(hits) / len(hits):.3f} ({sum(hits)}/{len(hits)})" if hits else ""


def _weight(said: Likelihood, label: str) -> float:
    return max(weight for each, weight in said.weights.items() if _agrees(each, label))


def _log_loss(rows: Weighed) -> str:
    """Take the mean over labels, since the odds assume a flat prior."""
    labels = sorted({truth for truth, _ in rows} - {T1_POST, NON_HEAD, UNKNOWN})
    losses = [
        np.mean(
            [
                np.log(sum(_weight(said, each) for each in labels) / _weight(said, label))
                for truth, said in rows
                if _agrees(label, truth)
            ]
        )
        for label in labels
    ]
    return f"{np.mean(losses):.3f}"


def _ruled_out(rows: Weighed) -> list[str]:
    rivals = [
        said.support(other) < RULED_OUT
        for truth, said in rows
        for other in CORE
        if not _agrees(other, truth)
    ]
    return [_share([said.support(truth) < RULED_OUT for truth, said in rows]), _share(rivals)]


def _calibration(rows: Weighed) -> list[str]:
    """Give how often a label is the true one, by the support that the source gave it."""
    present = {truth for truth, _ in rows} - {NON_HEAD, T1_POST}
    supports = [
        (said.support(label), _agrees(label, truth))
        for truth, said in rows
        if truth != NON_HEAD
        for label in present
    ]
    return [
        _share([true for support, true in supports if low <= support < high])
        for low, high in pairwise(_SUPPORT_BANDS)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds headers.jsonl")
    everything = protocols(parser.parse_args().folder)
    started = process_time()
    evidence = [header_evidence(each.scan) for each in everything]
    print(f"{(process_time() - started) / len(everything) * 1e6:.0f} µs a protocol")
    pairs = list(zip(everything, evidence, strict=True))
    right = [_agrees(said.label, each.label) for each, said in pairs if said.label]
    print(f"`header_label` is given for {len(right)}, and is right for {_share(right)}\n")

    fitted = []
    for fold in range(FOLDS):
        others = [each for each in everything if fold_of(each.study) != fold]
        fitted.append(fit_odds(Weighing.textbook(), others, best_spread(others)))
    groups: dict[tuple[str, str], Weighed] = {}
    for each, header in pairs:
        for said in header.likelihoods:
            corrected = fitted[fold_of(each.study)].fitted(said)
            for odds, likelihood in ("Textbook", said), ("Fitted", corrected):
                groups.setdefault((said.source.title(), odds), []).append((each.label, likelihood))
    heads = ["Source", "Rules out the truth", "Rules out a wrong class"]
    ruled_out = [[each, *_ruled_out(groups[each, "Textbook"])] for each in ("Physics", "Names")]
    print(table(heads, ruled_out))
    heads = ["Source", "Odds", "Log loss", *(f"Support from {low}" for low in _SUPPORT_BANDS[:-1])]
    scores = [[*key, _log_loss(rows), *_calibration(rows)] for key, rows in groups.items()]
    print(table(heads, scores))


if __name__ == "__main__":
    main()
