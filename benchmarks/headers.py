"""Score the rules on physics and names with real protocols, which other benchmarks borrow.

    python -m benchmarks.headers ../shared/headers

Nothing is fitted. The rules were written on two thirds of the studies. The rest were set apart
until then, and a few rules were mended after their errors had been seen.
"""

import argparse
import json
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from time import process_time
from typing import Any

from benchmarks.markdown import table
from scansift.classes import CORE, T1, T1_POST
from scansift.io.acquisition import header_of
from scansift.judge.combine import RULED_OUT
from scansift.judge.header import header_evidence
from scansift.judge.likelihood import Likelihood
from scansift.judge.names import name_likelihood
from scansift.judge.physics import physics_likelihood
from scansift.records import UNKNOWN, Scan

_SUPPORT_BANDS = (0, 0.002, RULED_OUT, 0.2, 0.6, 1.001)


@dataclass(frozen=True)
class Protocol:
    """One real header, under the names that `Scan.header` uses, and its true label."""

    study: str
    label: str
    header: dict[str, Any]

    @property
    def is_set_apart(self) -> bool:
        """Whether its study was out of sight while the rules were written."""
        return zlib.crc32(self.study.encode()) % 3 == 0

    @property
    def scan(self) -> Scan:
        """A DICOM series with this header."""
        return Scan("series", (), "dicom", self.header.get("SeriesDescription"), self.header)


@cache
def protocols(folder: Path) -> list[Protocol]:
    """Read headers.jsonl, with labels as the product defines them.

    A kind with no label is `unknown`, a spine `non-head`, and MP2RAGE's uniform image T1w.
    """
    found = []
    for line in map(json.loads, (folder / "headers.jsonl").read_text("utf-8").splitlines()):
        header = header_of(line["header"])
        if "bvals" in line["header"]:  # which the reader takes from a file of their own
            header["bvals"] = line["header"]["bvals"]
        label = UNKNOWN if line["label"].startswith("other:") else line["label"]
        if "; spine" in line["detail"]:
            label = "non-head"
        elif label == "MP2RAGE" and "UNI" in line["detail"] + str(header.get("ImageType")):
            label = T1
        found.append(Protocol(line["study"], label, header))
    return found


def headers_of(label: str, folder: Path) -> list[tuple[str, dict[str, Any]]]:
    """Return the real (study, header) pairs of a label. Some labels have none."""
    return [(each.study, each.header) for each in protocols(folder) if each.label == label]


Source = Callable[[Protocol], Likelihood | None]
SOURCES: dict[str, Source] = {
    "Physics": lambda each: physics_likelihood(each.header),
    "Names": lambda each: name_likelihood(each.scan),
}


def _agrees(label: str | None, truth: str) -> bool:
    return label == truth or {label, truth} == {T1, T1_POST}


def _share(hits: Sequence[bool]) -> str:
    return f"{sum(hits) / len(hits):.3f} ({sum(hits)}/{len(hits)})" if hits else ""


def _scores(rows: Sequence[Protocol], source: Source) -> list[str]:
    informative = [(each.label, said) for each in rows if (said := source(each))]
    named = [_agrees(said.label, truth) for truth, said in informative if said.label]
    ruled_out = [said.support(truth) < RULED_OUT for truth, said in informative]
    rivals = [
        said.support(other) < RULED_OUT
        for truth, said in informative
        for other in CORE
        if not _agrees(other, truth)
    ]
    return [f"{len(informative)}/{len(rows)}", _share(named), _share(ruled_out), _share(rivals)]


def _together(rows: Sequence[Protocol]) -> list[str]:
    labels = [(header_evidence(each.scan).label, each.label) for each in rows]
    right = [_agrees(label, truth) for label, truth in labels if label]
    return [f"{len(right)}/{len(rows)}", _share(right), "", ""]


def _calibration(rows: Sequence[Protocol], source: Source) -> list[str]:
    """Give how often a label is the true one, by the support that the source gave it."""
    present = {each.label for each in rows} - {"non-head", T1_POST}
    supports = [
        (said.support(label), _agrees(label, each.label))
        for each in rows
        if each.label != "non-head" and (said := source(each))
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
    for each in everything:
        header_evidence(each.scan)
    print(f"{(process_time() - started) / len(everything) * 1e6:.0f} µs a protocol\n")

    apart = [each for each in everything if each.is_set_apart]
    groups = {
        "Written on": [each for each in everything if not each.is_set_apart],
        "Set apart": apart,
        "Set apart, 13 classes": [each for each in apart if each.label in CORE],
    }
    heads = [
        "Informative",
        "Its one label is right",
        "Rules out the truth",
        "Rules out a wrong class",
    ]
    scores = []
    for group, rows in groups.items():
        scores += [[group, name, *_scores(rows, each)] for name, each in SOURCES.items()]
        scores.append([group, "`header_label`", *_together(rows)])
    print(table(["Studies", "Source", *heads], scores), end="\n\n")
    bands = [f"Support from {low}" for low in _SUPPORT_BANDS[:-1]]
    rates = [[name, *_calibration(apart, each)] for name, each in SOURCES.items()]
    print(table(["True, in studies set apart", *bands], rates))


if __name__ == "__main__":
    main()
