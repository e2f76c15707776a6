"""A set of good scans, how much they vary, and the threshold that follows from it."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from scansift.records import Floats
from scansift.screening.checks import CHECKS, run_checks
from scansift.screening.protocol import ScanProtocol
from scansift.screening.qc_scan import QcScan, QcScans
from scansift.screening.result import Fault

FEWEST_REFERENCES = 5
# The checks are many, but some go together and others hardly move among good scans. The
# false-alarm rate is shared out as if there were this many independent ones.
INDEPENDENT_CHECKS = 8
LEAST_SPREADS = np.array([check.least_spread for check in CHECKS])
TAILS = np.array([check.tail for check in CHECKS])
# A site that has hardly any references gets this much more room where sites differ.
OTHER_SITE = np.array([2.5 if check.by_site else 1 for check in CHECKS])
FEWEST_OF_SITE = 2
DEGRADING = np.array([each.fault in (Fault.NOISE, Fault.GHOSTING_OR_BLUR) for each in CHECKS])
"""Which checks measure what it is never better to have more of."""


def prediction_limit(count: int, rate: float) -> float:
    """How many deviations above the mean of `count` normal values a new one lies at that rate.

    Student's t comes from the normal quantile by Peizer and Pratt's approximation.
    """
    z, freedom = NormalDist().inv_cdf(1 - rate), count - 1
    t = np.sqrt(
        freedom * np.expm1(z**2 * (freedom - 5 / 6) / (freedom - 2 / 3 + 0.1 / freedom) ** 2)
    )
    return float(t * np.sqrt(1 + 1 / count))


@dataclass(frozen=True)
class References:
    """Good scans, no two of them the same.

    Attributes:
        excused: The ids of those that count as good although they have more noise, ghosting or
            motion than the rest. They do not widen how much of that passes.
        by_design: The faults that nearly all of them would have if they stood alone.
    """

    peers: QcScans
    false_alarm_rate: float
    excused: frozenset[str] = frozenset()
    by_design: frozenset[Fault] = frozenset()

    @cached_property
    def threshold(self) -> float:
        """The score that a good scan exceeds at the false-alarm rate."""
        return prediction_limit(len(self.peers), self.false_alarm_rate / INDEPENDENT_CHECKS)

    @cached_property
    def positions(self) -> dict[str, int]:
        """Where each reference's id is among `peers`."""
        return {each.id: index for index, each in enumerate(self.peers)}

    @cached_property
    def held_out(self) -> Floats:
        """Each reference's checks against all the others, shaped (references, checks)."""
        return np.vstack(
            [
                run_checks([each], [*self.peers[:index], *self.peers[index + 1 :]])
                for index, each in enumerate(self.peers)
            ]
        )

    def excesses(self, scans: QcScans) -> Floats:
        """By how many deviations each check exceeds its held-out values: (scans, checks).

        A scan's score is its largest excess. A reference is set against the others only.
        """
        excused = np.array([each.id in self.excused for each in self.peers])
        usual = np.where(excused[:, None] & DEGRADING, np.nan, self.held_out)
        excesses = _standardised(run_checks(scans, self.peers), usual)
        for row, each in zip(excesses, scans, strict=True):
            if (index := self.positions.get(each.id)) is not None:
                row[:] = _standardised(self.held_out[index], np.delete(usual, index, 0))
            if self._are_of_few_sites and self._compatriots(each) < FEWEST_OF_SITE:
                row /= OTHER_SITE
        return excesses

    def _compatriots(self, scan: QcScan) -> int:
        """Count the other references that seem to be of a scan's site."""
        shared = (n for each, n in self._protocols.items() if each.shares_site_with(scan.protocol))
        return sum(shared) - (scan.id in self.positions)

    @cached_property
    def _protocols(self) -> Counter[ScanProtocol]:
        return Counter(each.protocol for each in self.peers)

    @cached_property
    def _are_of_few_sites(self) -> bool:
        """If each is of another, or was cropped, their spread allows for that already."""
        return 3 * sum(self._compatriots(p) >= FEWEST_OF_SITE for p in self.peers) >= len(
            self.peers
        )


def _standardised(values: Floats, usual: Floats) -> Floats:
    """Every check is one-sided, so references that are better than usual widen nothing."""
    centres = np.nanmedian(usual, axis=0)
    deviations = np.sqrt(2 * np.nanmean(np.maximum(usual - centres, 0) ** 2, axis=0))
    excesses: Floats = (values - centres) / np.hypot(deviations, LEAST_SPREADS) / TAILS
    return excesses
