"""The default class model: a head, its calibration, a bank, and whatever it was taught."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from scansift.classes import CLASSES
from scansift.judge.bank import Bank
from scansift.judge.calibration import Calibration
from scansift.judge.claims import Claims
from scansift.judge.combine import settle
from scansift.judge.geometry import Chances, log_sizes, with_geometry
from scansift.judge.head import Head
from scansift.judge.lessons import Lessons, Likeness
from scansift.judge.signature import Signature
from scansift.records import UNKNOWN, Embedding, Floats
from scansift.verdict import Verdict


@dataclass(frozen=True)
class Labeller:
    """Gives a scan's pixels and geometry a chance for every label."""

    head: Head
    calibration: Calibration
    bank: Bank
    lessons: Lessons | None = None

    @cached_property
    def taught_labels(self) -> frozenset[str]:
        """The labels that it has examples of."""
        return frozenset(self.lessons.example_labels.tolist() if self.lessons else ())

    @cached_property
    def claims(self) -> Claims | None:
        """What judges those labels."""
        trained = self.head.labels.tolist()
        return Claims(self.lessons, self.bank, trained) if self.lessons else None

    @property
    def labels(self) -> NDArray[np.str_]:
        """The labels that it can give, in order of name, with those that take the header's word."""
        seen = {*self.head.labels.tolist(), *self.taught_labels}
        alike = {label: each.looks_like for label, each in CLASSES.items() if each.looks_like}
        lent = {label for label in alike if seen.issuperset(alike[label])}
        return np.array(sorted((seen | lent) - {UNKNOWN}))

    def chances(self, embedding: Embedding, signature: Signature) -> Chances:
        """Weigh a scan. Its header's `signature` counts only for taught labels."""
        opinion = self.calibration.chances(embedding.scores, embedding.slices)
        chances = dict(zip(self.head.labels.tolist(), opinion.tolist(), strict=True))
        chances = with_geometry(chances, embedding)
        if self.claims is None:
            return chances
        return self.claims.applied(chances, _likeness(embedding, opinion, signature))

    def likeness(self, embedding: Embedding, signature: Signature) -> Likeness:
        """Give what lessons know a scan by."""
        opinion = self.calibration.chances(embedding.scores, embedding.slices)
        return _likeness(embedding, opinion, signature)

    def verdict(self, chances: Chances) -> Verdict:
        """Give a status with no header's help."""
        return settle(chances, self.calibration.trusted, vouched=self.taught_labels)


def _likeness(embedding: Embedding, opinion: Floats, signature: Signature) -> Likeness:
    return Likeness(embedding.features, opinion, log_sizes(embedding), signature)
