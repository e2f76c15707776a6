"""Fit a `Weighing`: how far to trust each source, and the confidence that `ok` needs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from random import Random
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit

from scansift.classes import CORE, NON_HEAD
from scansift.judge.combine import combine, decide
from scansift.judge.geometry import could_be, with_geometry
from scansift.judge.header import header_evidence
from scansift.judge.weighing import Weighing
from scansift.prediction import Prediction, Probabilities
from scansift.records import UNKNOWN, Embedding, Floats, Scan, Status
from scansift.train.calibrate import LABEL_NOISE
from scansift.train.header_odds import FOLDS, LabelledHeader, best_spread, fit_odds, fold_of

CURVE_SPREAD = 1.0  # A small table may hold no error at all, which a plain fit cannot take.
WRONG_HEADERS = 0.1  # The share of scans that are taken to bear another class's header.
SOURCE_WEIGHTS = (1.0, 0.75, 1.25)
PIXEL_LIMITS = (0.15, 0.3, 0.5)
# Many sure scans would pay for any doubt in a few, but no such scan should be called `ok`.
LOWEST_THRESHOLD = 0.8
PAIRS = 2000  # of each kind, true and wrong
VOUCHING_SCANS = 100


@dataclass(frozen=True)
class HeldOutScan:
    """A real scan, as a network that never met its study saw it.

    Attributes:
        probabilities: From its pixels, calibrated, and before `with_geometry`.
        right: The labels that would be no error.
        weight: So that a large study does not count for all of its scans.
    """

    probabilities: Probabilities
    right: frozenset[str]
    study: str
    weight: float
    embedding: Embedding
    scan: Scan

    def judged(self, weighing: Weighing, scan: Scan | None = None) -> Prediction:
        """Classify it from its pixels and geometry, and from the header of `scan` if given."""
        pixels = with_geometry(self.probabilities, self.embedding, weighing)
        if scan is None:
            return decide(pixels, weighing)
        header = header_evidence(scan, self.embedding.volumes, weighing)
        lookalike = header.label if could_be(header.label, self.embedding) else None
        return combine(pixels, header, weighing, lookalike=lookalike)


class Pair(NamedTuple):
    """A held-out scan with a header, which is its own, or of its class, or else wrong."""

    held_out: HeldOutScan
    scan: Scan
    fold: int
    is_true: bool


def fit_weighing(
    scans: Sequence[HeldOutScan], protocols: Sequence[LabelledHeader], precision: float
) -> Weighing:
    """Fit the header's odds, and then all that decides `ok`, for it to have that precision."""
    scans = [each for each in scans if not each.embedding.unfit]
    weighing = _fit_pixels(scans, precision)
    spread = best_spread(protocols)
    # A header is weighed by odds that were fitted without its study. The last fold is of none.
    by_fold = [
        fit_odds(weighing, [each for each in protocols if fold_of(each.study) != fold], spread)
        for fold in range(FOLDS + 1)
    ]
    pairs = list(paired(scans, protocols))
    if all(pair.is_true for pair in pairs):  # Only wrong headers show what trust in them costs.
        return by_fold[-1]

    def tried(**numbers: Any) -> list[Prediction]:
        trials = [replace(each, **numbers) for each in by_fold]
        return [pair.held_out.judged(trials[pair.fold], pair.scan) for pair in pairs]

    weights = np.array([pair.held_out.weight for pair in pairs])
    is_true = np.array([pair.is_true for pair in pairs])
    for kind, share in (is_true, 1 - WRONG_HEADERS), (~is_true, WRONG_HEADERS):
        weights[kind] *= share * sum(each.weight for each in scans) / weights[kind].sum()

    def surprise(numbers: dict[str, float]) -> float:
        chances = [
            sum(said.probabilities.get(label, 0) for label in pair.held_out.right)
            for pair, said in zip(pairs, tried(**numbers), strict=True)
        ]
        return float(-weights @ np.log(np.add(chances, LABEL_NOISE)))

    powers = product(SOURCE_WEIGHTS, repeat=2)
    best = min(({"physics_weight": a, "names_weight": b} for a, b in powers), key=surprise)
    outcomes = []
    for limit in sorted({max(each, weighing.ruled_out_by_pixels) for each in PIXEL_LIMITS}):
        numbers = best | {"ruled_out_by_pixels": limit}
        said = tried(**numbers, combined_threshold=LOWEST_THRESHOLD)
        threshold, settled = _combined_threshold(pairs, said, weights, weighing, precision)
        outcomes.append((settled, numbers | {"combined_threshold": threshold}))
    chosen: dict[str, Any] = max(outcomes, key=lambda each: each[0])[1]
    return replace(by_fold[-1], **chosen)


def paired(scans: Sequence[HeldOutScan], protocols: Sequence[LabelledHeader]) -> Iterator[Pair]:
    """Give each scan its own header, and ones from other studies: of its label and of another."""
    by_label: dict[str, list[LabelledHeader]] = defaultdict(list)
    for each in protocols:
        by_label[each.label].append(each)
    dice = Random(0)
    yield from (Pair(each, each.scan, FOLDS, True) for each in scans if each.scan.header)
    # A spine's header is no truer of a chest than any other, and `unknown` is of no one kind.
    known = [each for each in scans if each.right & by_label.keys() - {NON_HEAD, UNKNOWN}]
    for scan in dice.sample(known * (PAIRS // max(len(known), 1) + 1), PAIRS if known else 0):
        true = sorted(scan.right & by_label.keys() - {NON_HEAD, UNKNOWN})
        wrong = sorted(by_label.keys() & set(CORE) - scan.right) if scan.right & set(CORE) else []
        for labels in filter(None, (true, wrong)):
            if others := [it for it in by_label[dice.choice(labels)] if it.study != scan.study]:
                drawn = dice.choice(others)
                yield Pair(scan, drawn.scan, fold_of(drawn.study), labels is true)


def _fit_pixels(scans: Sequence[HeldOutScan], precision: float) -> Weighing:
    """Fit the threshold for pixels alone, and free the labels that enough scans vouch for."""
    free = replace(Weighing.textbook(0.0), needs_header=np.array([], str))
    said = [each.judged(free) for each in scans]
    closest = np.array([each.label for each in said], str)
    confidences = np.array([each.confidence for each in said])
    is_right = np.array(
        [it.label in each.right for it, each in zip(said, scans, strict=True)], bool
    )
    weights = np.array([each.weight for each in scans])

    def threshold_without(labels: Sequence[str]) -> float:
        rows = ~np.isin(closest, [*labels, UNKNOWN])
        return _threshold(confidences[rows], is_right[rows], weights[rows], precision)

    needs_header = Weighing.textbook().needs_header.tolist()
    is_sure = confidences >= threshold_without(needs_header)
    for label in list(needs_header):
        vouching = is_right[is_sure & (closest == label)]
        if vouching.sum() >= VOUCHING_SCANS and vouching.mean() >= precision:
            needs_header.remove(label)
    # Hundreds of plain X-rays must not pay for doubt among heads, so they can only raise it.
    threshold = max(
        map(threshold_without, (needs_header, Weighing.textbook().needs_header.tolist()))
    )
    textbook = Weighing.textbook(threshold)
    return replace(
        textbook,
        needs_header=np.array(needs_header, str),
        # No header may overrule pixels that are `ok`.
        ruled_out_by_pixels=max(textbook.ruled_out_by_pixels, (1 - threshold) / threshold),
    )


def _combined_threshold(
    pairs: Sequence[Pair],
    said: Sequence[Prediction],
    weights: Floats,
    weighing: Weighing,
    precision: float,
) -> tuple[float, float]:
    """Return the threshold after combining, and the weight of the true pairs that it settles.

    `ok` must have the precision, and no more than the rest of wrong headers may give a wrong `ok`.
    """
    confidences = np.array([each.confidence for each in said])
    is_ok = np.array([each.status is Status.OK for each in said])
    is_right = np.array([it.label in p.held_out.right for it, p in zip(said, pairs, strict=True)])
    is_true = np.array([pair.is_true for pair in pairs])
    by_pixels = [
        p.held_out.probabilities.get(it.label, 0) for it, p in zip(said, pairs, strict=True)
    ]
    is_sure = np.greater_equal(by_pixels, weighing.ok_threshold)  # and so beyond this threshold
    misled = np.flatnonzero(is_ok & ~is_right & ~is_true)
    misled = misled[np.argsort(-(confidences + is_sure)[misled])]
    is_over = np.cumsum(weights[misled]) > (1 - precision) * weights[~is_true].sum()
    too_many = misled[is_over & ~is_sure[misled]]
    threshold = max(
        _threshold(confidences[is_ok], is_right[is_ok], weights[is_ok], precision),
        float(np.nextafter(confidences[too_many].max(initial=0), 1)),
    )
    is_settled = is_ok & is_right & is_true & (is_sure | (confidences >= threshold))
    return threshold, float(weights @ is_settled)


def _threshold(
    confidences: Floats, is_right: NDArray[np.bool_], weights: Floats, precision: float
) -> float:
    """Return the lowest confidence from which scans are expected to be right that often.

    Counted errors would hang the answer on two or three scans, so a curve is fitted to them all.
    """
    order = np.argsort(-confidences)
    log_odds = logit(confidences[order].clip(1e-4, 1 - 1e-4))
    is_right, weights = is_right[order], weights[order]

    def cost(line: Floats) -> float:
        logits = (1 + line[0]) * log_odds + line[1]
        loss = weights @ (np.logaddexp(0, logits) - is_right * logits)
        return float(loss + np.square(line / CURVE_SPREAD).sum() / 2)

    slope, offset = minimize(cost, np.zeros(2)).x
    expected = np.cumsum(weights * expit((1 + slope) * log_odds + offset)) / np.cumsum(weights)
    return max(float(confidences[order][expected >= precision].min(initial=1)), LOWEST_THRESHOLD)
