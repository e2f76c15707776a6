"""Read real protocols, and fit to them the odds that a header's cues give each label."""

import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from scansift.classes import CLASSES, LABELS, NON_HEAD, T1, T1_POST
from scansift.errors import ScansiftError
from scansift.io.acquisition import header_of
from scansift.judge.combine import family
from scansift.judge.header import header_evidence
from scansift.judge.weighing import Weighing
from scansift.records import UNKNOWN, Floats, Scan

FOLDS = 3
# How far, in standard deviations, a cue's log odds may stray from the textbook's. The largest is
# small, since research protocols must not undo what the textbook knows of the clinic.
SPREADS = (0.0, 0.25, 0.5, 1.0)
FEWEST_STUDIES = 5  # A label that fewer studies have keeps the textbook's odds.


class LabelledHeader(msgspec.Struct, frozen=True):
    """One real header, under the names that `Scan.header` uses, and its true label."""

    study: str
    label: str
    header: dict[str, Any]
    detail: str | None = None

    @property
    def scan(self) -> Scan:
        """A DICOM series with this header."""
        return Scan("series", (), "dicom", self.header.get("SeriesDescription"), self.header)


def read_protocols(file: str | PathLike[str]) -> list[LabelledHeader]:
    """Read JSON lines of `study`, `label`, `header` (BIDS names and units) and perhaps `detail`.

    A label `other:...` is `unknown`, a spine `non-head`, and MP2RAGE's uniform image T1w.
    """
    try:
        lines = Path(file).read_text("utf-8-sig").split("\n")
    except (OSError, UnicodeError) as error:
        raise ScansiftError(f"Cannot read the protocols in {file}: {error}.") from error
    return [
        _protocol(line, f"Line {n} of {file}") for n, line in enumerate(lines, 1) if line.strip()
    ]


def fold_of(study: str) -> int:
    """Return the fold that all of a study's protocols lie in."""
    return zlib.crc32(study.encode()) % FOLDS


def best_spread(protocols: Sequence[LabelledHeader]) -> float:
    """Choose the shrinkage under which the protocols of held-out studies are least surprising."""
    tables = [_CueTable.of(protocols, source) for source in ("physics", "names")]

    def loss(spread: float) -> float:
        return sum(
            table.loss(table.fit(table.folds != fold, spread), table.folds == fold)[0]
            for table, fold in product(filter(None, tables), range(FOLDS))
        )

    return min(SPREADS, key=loss)


def fit_odds(weighing: Weighing, protocols: Sequence[LabelledHeader], spread: float) -> Weighing:
    """Add to an unfitted weighing a factor for each cue and label that the protocols show."""
    entries, odds = weighing.entries.tolist(), weighing.odds.tolist()
    for source in ("physics", "names") if spread else ():
        if table := _CueTable.of(protocols, source):
            factors = np.exp(table.fit(table.folds >= 0, spread)).round(3)
            for (row, cue), (at, label) in product(enumerate(table.cues), enumerate(table.labels)):
                for each in family(label):
                    entries.append([cue, each, "fitted"])
                    odds.append(factors[row, at])
    return replace(weighing, entries=np.array(entries), odds=np.array(odds))


@dataclass(frozen=True)
class _CueTable:
    """A softmax regression of protocols' labels on their cues, which starts from the textbook.

    Attributes:
        shown: Shape (protocols, cues).
        prior: Shape (protocols, labels): the textbook's log odds, with each label's share of the
            protocols, so that the fit does not learn what research scans most.
        weights: The lines of one label in one study count for the root of their number.
    """

    cues: list[str]
    labels: list[str]
    shown: Floats
    prior: Floats
    is_true: NDArray[np.bool_]
    weights: Floats
    folds: NDArray[np.int_]

    @classmethod
    def of(cls, protocols: Sequence[LabelledHeader], source: str) -> "_CueTable | None":
        """Tabulate what one source finds, or return None if too few studies show anything."""
        lines = [
            (each.study, T1 if each.label == T1_POST else each.label, said)
            for each in protocols
            for said in header_evidence(each.scan).likelihoods
            if said.source == source and said.leading not in ((UNKNOWN,), (NON_HEAD,))
        ]
        sizes = Counter((study, label) for study, label, _ in lines)
        studies = Counter(label for _, label in sizes if label not in (NON_HEAD, UNKNOWN))
        labels = [label for label in LABELS if studies[label] >= FEWEST_STUDIES]
        if len(labels) < 2:
            return None
        lines = [line for line in lines if line[1] in labels]
        cues = sorted({cue for *_, said in lines for cue in said.cues})
        weights = np.array([sizes[study, label] ** -0.5 for study, label, _ in lines])
        is_true = np.array([[label == each for each in labels] for _, label, _ in lines])
        odds = [[max(map(said.support, family(each))) for each in labels] for *_, said in lines]
        shown = np.array([[cue in said.cues for cue in cues] for *_, said in lines], float)
        folds = np.array([fold_of(study) for study, *_ in lines])
        return cls(cues, labels, shown, np.log(odds * (weights @ is_true)), is_true, weights, folds)

    def loss(self, shifts: Floats, rows: NDArray[np.bool_]) -> tuple[float, Floats]:
        """Return some rows' negative log likelihood under shifts (cues, labels), and its slope."""
        logs = log_softmax(self.prior + self.shown @ shifts, axis=1)
        weights = (self.weights * rows)[:, None]
        slope = self.shown.T @ (weights * (np.exp(logs) - self.is_true))
        return float(-(weights * logs * self.is_true).sum()), slope

    def fit(self, rows: NDArray[np.bool_], spread: float) -> Floats:
        """Return the likeliest shifts of the log odds, under a normal prior with that spread."""
        shape = len(self.cues), len(self.labels)

        def cost(standard: Floats) -> tuple[float, Floats]:
            loss, slope = self.loss(spread * standard.reshape(shape), rows)
            return loss + float(standard @ standard) / 2, spread * slope.ravel() + standard

        best = minimize(cost, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B").x
        shifts: Floats = spread * best.reshape(shape)
        return shifts


def _protocol(line: str, place: str) -> LabelledHeader:
    try:
        given = msgspec.json.decode(line, type=LabelledHeader)
    except msgspec.DecodeError as error:
        raise ScansiftError(f"{place} is no protocol. {error}.") from error
    label, detail = given.label, given.detail or ""
    if label not in CLASSES and not label.startswith("other:"):
        raise ScansiftError(f"{place} has no built-in label. Mend it, or write 'other:{label}'.")
    # The reader takes b-values from a file of their own.
    header = header_of(given.header) | {k: v for k, v in given.header.items() if k == "bvals"}
    if "; spine" in detail:
        label = NON_HEAD
    elif label == "MP2RAGE" and "UNI" in detail + str(header.get("ImageType")):
        label = T1
    return LabelledHeader(given.study, label if label in CLASSES else UNKNOWN, header)
