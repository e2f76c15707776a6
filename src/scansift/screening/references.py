"""A set of good scans, how much they vary, and the threshold that follows from it."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from scansift.records import Floats
from scansift.screening.checks import CHECKS, checks_for, run_checks
from scansift.screening.limits import TOLERANCES
from scansift.screening.protocol import ScanProtocol
from scansift.screening.qc_scan import QcScan, QcScans
from scansift.screening.result import Fault

FEWEST_REFERENCES = 5
# The checks are many, but some go together and others hardly move among good scans. The
# false-alarm rate is shared out as if there were this many independent ones.
INDEPENDENT_CHECKS = 8
MIN_SPREADS = np.array([TOLERANCES[name].min_spread for name in CHECKS])
TAILS = np.array([TOLERANCES[name].tail for name in CHECKS])
# A site with fewer references than this gets more room in the checks in which sites differ.
FEWEST_OF_SITE = 2
OTHER_SITE_ALLOWANCE = np.array([2.5 if TOLERANCES[name].by_site else 1 for name in CHECKS])
ARTEFACT_CHECKS = checks_for(Fault.NOISE, Fault.GHOSTING_OR_BLUR)


def prediction_limit(count: int, rate: float) -> float:
    """Return how many deviations above the mean of `count` normal values a new one is at `rate`.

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
        by_design: The faults that nearly all of them have without references, and so no faults.
    """

    scans: QcScans
    false_alarm_rate: float
    excused: frozenset[str] = frozenset()
    by_design: frozenset[Fault] = frozenset()

    @cached_property
    def threshold(self) -> float:
        """The score that a good scan exceeds at the false-alarm rate."""
        return prediction_limit(len(self.scans), self.false_alarm_rate / INDEPENDENT_CHECKS)

    @cached_property
    def positions(self) -> dict[str, int]:
        """Each reference's index in `scans`, by its id."""
        return {scan.id: index for index, scan in enumerate(self.scans)}

    @cached_property
    def leave_one_out(self) -> Floats:
        """Each reference's checks against all the others, shaped (references, checks)."""
        return np.vstack(
            [
                run_checks([scan], [*self.scans[:index], *self.scans[index + 1 :]])
                for index, scan in enumerate(self.scans)
            ]
        )

    def z_scores(self, scans: QcScans) -> Floats:
        """Standardise the checks of scans by the leave-one-out values. Shape (scans, checks).

        A scan's score is the largest in its row. A reference is set against the others only.
        """
        excused = np.array([scan.id in self.excused for scan in self.scans])
        usual = np.where(excused[:, None] & ARTEFACT_CHECKS, np.nan, self.leave_one_out)
        z_scores = _standardised(run_checks(scans, self.scans), usual)
        for row, scan in zip(z_scores, scans, strict=True):
            if (index := self.positions.get(scan.id)) is not None:
                row[:] = _standardised(self.leave_one_out[index], np.delete(usual, index, 0))
            if self._are_of_few_sites and not self._cover_site_of(scan):
                row /= OTHER_SITE_ALLOWANCE
        return z_scores

    def _cover_site_of(self, scan: QcScan) -> bool:
        """Tell whether enough references, other than the scan itself, seem to be of its site."""
        counts = (n for each, n in self._protocols.items() if each.shares_site_with(scan.protocol))
        return sum(counts) - (scan.id in self.positions) >= FEWEST_OF_SITE

    @cached_property
    def _protocols(self) -> Counter[ScanProtocol]:
        return Counter(scan.protocol for scan in self.scans)

    @cached_property
    def _are_of_few_sites(self) -> bool:
        """False if most are of different sites, or were cropped: their spread allows for that."""
        return 3 * sum(map(self._cover_site_of, self.scans)) >= len(self.scans)


def _standardised(values: Floats, usual: Floats) -> Floats:
    """Standardise by the upper side only, so references that are unusually good widen nothing."""
    centres = np.nanmedian(usual, axis=0)
    deviations = np.sqrt(2 * np.nanmean(np.maximum(usual - centres, 0) ** 2, axis=0))
    z_scores: Floats = (values - centres) / np.hypot(deviations, MIN_SPREADS) / TAILS
    return z_scores
