"""Measure how well a model's predictions match known labels. Every share keeps its counts."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple, Self

import numpy as np

from scansift.classes import CLASSES, CORE, NON_HEAD
from scansift.prediction import Prediction
from scansift.records import UNKNOWN, Status


class Share(NamedTuple):
    """A proportion with its counts: `hits` out of `total`."""

    hits: int
    total: int

    @classmethod
    def of(cls, outcomes: Iterable[bool]) -> "Share":
        """Count the outcomes that are true."""
        counts = Counter(outcomes)
        return cls(counts[True], counts.total())

    @property
    def value(self) -> float:
        """The ratio, or 0 if the total is 0."""
        return self.hits / self.total if self.total else 0.0

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.hits}/{self.total})" if self.total else "none"


@dataclass(frozen=True)
class Case:
    """One scan's true label and its prediction.

    Attributes:
        atypical: A phantom or another body part, for which `non-head` is right too.
        also: Another label that is no error.
    """

    truth: str
    prediction: Prediction
    atypical: bool = False
    also: str = ""

    @property
    def is_right(self) -> bool:
        """Whether the closest class is true. `unknown` admits all that is no class of head scan."""
        closest = self.prediction.closest
        if self.truth == UNKNOWN:
            return closest in CLASSES and closest not in CORE
        return closest in (self.truth, self.also) or (self.atypical and closest == NON_HEAD)

    @property
    def is_ok(self) -> bool:
        """Whether its status is `ok`."""
        return self.prediction.status is Status.OK


@dataclass(frozen=True)
class ClassFigures:
    """One class's figures, taking each scan's closest class."""

    precision: Share
    recall: Share

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        return 2 * self.recall.hits / (self.precision.total + self.recall.total)


@dataclass(frozen=True)
class Figures:
    """The measures that `evaluate` reports.

    Attributes:
        accuracy, classes, confusion: Over head scans of some class, taking the closest class.
            `confusion` counts (truth, closest).
        ok_precision: Of all scans given `ok`, those whose class is right.
        coverage: Of head scans of some class, those given `ok`.
        unknown_auroc: How well the outlier score tells `unknown` scans from those, given both.
        outliers_trusted: Of `unknown` scans, those given `ok` as a class of head scan.
        atypical_trusted: Of phantoms and other body parts, those given `ok` but as `non-head`.
    """

    accuracy: Share
    classes: dict[str, ClassFigures]
    confusion: Counter[tuple[str, str]]
    ok_precision: Share
    coverage: Share
    unknown_auroc: float | None
    outliers_trusted: Share
    atypical_trusted: Share

    @classmethod
    def of(cls, cases: Sequence[Case]) -> Self:
        """Compute the figures of these cases."""
        outliers = [case for case in cases if case.truth == UNKNOWN]
        heads = [case for case in cases if case.truth != UNKNOWN and not case.atypical]
        classes = {
            label: ClassFigures(
                precision=Share.of(c.is_right for c in heads if c.prediction.closest == label),
                recall=Share.of(c.is_right for c in heads if c.truth == label),
            )
            for label in sorted({case.truth for case in heads})
        }
        high, low = ([c.prediction.outlier_score for c in side] for side in (outliers, heads))
        return cls(
            accuracy=Share.of(case.is_right for case in heads),
            classes=classes,
            confusion=Counter((case.truth, case.prediction.closest) for case in heads),
            ok_precision=Share.of(case.is_right for case in cases if case.is_ok),
            coverage=Share.of(case.is_ok for case in heads),
            unknown_auroc=auroc(high, low) if high and low else None,
            outliers_trusted=Share.of(c.is_ok and not c.is_right for c in outliers),
            atypical_trusted=Share.of(
                c.is_ok and c.prediction.closest != NON_HEAD for c in cases if c.atypical
            ),
        )

    @property
    def balanced_accuracy(self) -> float:
        """The mean of the classes' recalls."""
        return fmean([each.recall.value for each in self.classes.values()] or [0])

    def summary(self) -> dict[str, Any]:
        """Return the figures ready for JSON, each share as [hits, total]."""
        return vars(self) | {
            "balanced_accuracy": self.balanced_accuracy,
            "classes": {name: vars(each) | {"f1": each.f1} for name, each in self.classes.items()},
            "confusion": [[*pair, count] for pair, count in sorted(self.confusion.items())],
        }


def auroc(high: Sequence[float], low: Sequence[float]) -> float:
    """Return the probability that one of `high` exceeds one of `low`, counting a tie as half."""
    ranked = np.sort(low)
    below = ranked.searchsorted(high, "left") + ranked.searchsorted(high, "right")
    return float(below.mean() / 2 / len(low))
