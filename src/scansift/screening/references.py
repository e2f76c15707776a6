"""Turn the checks of scans into standard scores: against the norms, and against references."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from scansift.records import Floats
from scansift.screening.check import Check, Family, Norm
from scansift.screening.checks import CHECKS, HEADS, WITHOUT_TEMPLATE, norms
from scansift.screening.comparisons import mismatch
from scansift.screening.protocol import ScanProtocol
from scansift.screening.qc_scan import QcScan, QcScans

FEWEST_REFERENCES, FEWEST_VALUES = 5, 3
# A site with fewer references than this is held only to what holds across sites.
FEWEST_OF_SITE = 2
# The more of an artefact a protocol has, the more that varies: by at least this share.
LEAST_SHARE = 0.12

ExtraChecks = Mapping[str, tuple[Check, Norm]]


def threshold(false_alarm_rate: float) -> float:
    """Return the standard score that a good scan exceeds in any check at that rate, at most."""
    return NormalDist().inv_cdf(1 - false_alarm_rate / len(CHECKS))


def prediction_limit(count: int, z_score: float) -> float:
    """Widen a standard score, for a mean and a deviation that come from `count` normal values.

    Student's t comes from the normal quantile by Peizer and Pratt's approximation.
    """
    freedom = count - 1
    exponent = z_score**2 * (freedom - 5 / 6) / (freedom - 2 / 3 + 0.1 / freedom) ** 2
    return float(np.sqrt(freedom * np.expm1(exponent) * (1 + 1 / count)))


def measured(scans: QcScans, checks: Mapping[str, Check] = CHECKS) -> Floats:
    """Return the scans' own measures, shaped (scans, checks), with NaN where there is none."""
    every = (scan.features.measures for scan in scans)
    values = [[own[name].value if name in own else np.nan for name in checks] for own in every]
    return np.array(values).reshape(len(scans), len(checks))


def scores_alone(scans: QcScans, family: Family) -> Floats:
    """Standardise the checks that count without references, and give NaN for the others."""
    centres, spreads, _ = np.array([norms(family)[name] for name in CHECKS]).T
    counts = [family in check.alone for check in CHECKS.values()]
    return np.where(counts, (measured(scans) - centres) / spreads, np.nan)


@dataclass(frozen=True)
class References:
    """Good scans of one family, no two of them the same.

    Attributes:
        excused: The ids of those that count as good although they are worse than the rest. They
            do not widen how much of any measure passes.
        extra: Further checks, for references that an earlier release described.
    """

    scans: QcScans
    family: Family
    false_alarm_rate: float
    excused: frozenset[str] = frozenset()
    extra: ExtraChecks = field(default_factory=dict)

    @cached_property
    def checks(self) -> Mapping[str, Check]:
        """The checks, in the order of the columns of `scores`."""
        return {**CHECKS, **{name: check for name, (check, _) in self.extra.items()}}

    @cached_property
    def threshold(self) -> float:
        """The score above which a scan is flagged."""
        return threshold(self.false_alarm_rate)

    @cached_property
    def positions(self) -> dict[str, int]:
        """Each reference's index in `scans`, by its id."""
        return {scan.id: index for index, scan in enumerate(self.scans)}

    def norm(self, name: str) -> Norm:
        """Return the norm of one of `checks`."""
        return self.extra[name][1] if name in self.extra else norms(self.family)[name]

    def nearest(self, scan: QcScan) -> QcScan | None:
        """Return the most similar reference, other than the scan itself."""
        if "map" not in self.stacked:
            return None
        maps, indices = self.stacked["map"]
        ranked: list[int] = indices[mismatch(maps, _stacked([scan], "map")[0]).argsort()].tolist()
        return next(self.scans[index] for index in ranked if self.scans[index].id != scan.id)

    def values(self, scans: QcScans) -> Floats:
        """Run the checks, shaped (scans, checks). A reference is compared with the others only."""
        values = measured(scans, self.checks)
        own = np.array([self.positions.get(scan.id, -1) for scan in scans])
        for column, check in enumerate(self.checks.values()):
            if check.compare is None or check.vector not in self.stacked:
                continue
            known, indices = self.stacked[check.vector]
            vectors, rows = _stacked(scans, check.vector)
            for index in np.unique(own[rows]):
                chosen = own[rows] == index
                values[rows[chosen], column] = check.compare(
                    vectors[chosen], known[indices != index]
                )
        return values

    def scores(self, scans: QcScans) -> Floats:
        """Standardise the checks by the references' values, with NaN for those that do not count.

        References can narrow what passes. They widen it only as far as they are worse themselves.
        """
        values = self.values(scans)
        centres, spreads = np.tile(self._usual(self._own_values)[:, None], (1, len(scans), 1))
        for row, scan in enumerate(scans):
            if (index := self.positions.get(scan.id)) is not None:
                centres[row], spreads[row] = self._usual(np.delete(self._own_values, index, 0))
            if self._are_of_few_sites and not self._cover_site_of(scan):
                spreads[row] = np.maximum(spreads[row], self._norms[1])
        scores = np.where(self._counts, (values - centres) / spreads, np.nan)
        alone = scores_alone(scans, self.family)
        shared = np.s_[..., : len(CHECKS)]
        by_design = np.fmax((centres - self._norms[0]) / self._norms[1], 0)[shared]
        scores[shared] = np.fmax(scores[shared], alone - 2 * by_design)
        return scores

    def _usual(self, values: Floats) -> Floats:
        """Return each check's centre and spread. Unusually good references widen nothing."""
        known = np.isfinite(values)
        counts = np.maximum(known.sum(axis=0), 1)
        ascending, columns = np.sort(values, axis=0), np.arange(values.shape[1])
        centres = (ascending[(counts - 1) // 2, columns] + ascending[counts // 2, columns]) / 2
        deviations = np.sqrt(2 * np.square(np.fmax(values - centres, 0)).sum(axis=0) / counts)
        widening = prediction_limit(max(len(values), 6), self.threshold) / self.threshold
        spreads = np.fmax(deviations * widening, np.fmax(self._norms[2], LEAST_SHARE * centres))
        return np.array([np.where(counts >= FEWEST_VALUES, centres, np.nan), spreads])

    @cached_property
    def _own_values(self) -> Floats:
        is_excused = np.array([scan.id in self.excused for scan in self.scans])
        return np.where(is_excused[:, None], np.nan, self.values(self.scans))

    @cached_property
    def _norms(self) -> Floats:
        return np.array([self.norm(name) for name in self.checks]).T

    @cached_property
    def _counts(self) -> NDArray[np.bool_]:
        """Mark the checks that apply: those of the template, or else those that stand in for it."""
        whole = sum(s.features.is_placed and "misfit" in s.features.measures for s in self.scans)
        if self.family in HEADS and 2 * whole > len(self.scans):
            return np.array([name not in WITHOUT_TEMPLATE for name in self.checks])
        return np.array([not check.of_heads for check in self.checks.values()])

    @cached_property
    def stacked(self) -> dict[str, tuple[Floats, NDArray[np.intp]]]:
        """Each vector that enough of the references have, and which of them those are."""
        names = {check.vector for check in self.checks.values()}
        stacks = {name: _stacked(self.scans, name) for name in names}
        return {name: each for name, each in stacks.items() if len(each[1]) > FEWEST_VALUES}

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


def _stacked(scans: QcScans, name: str) -> tuple[Floats, NDArray[np.intp]]:
    """Return one vector of the scans that have it, and which scans those are."""
    rows = np.flatnonzero([name in scan.features.vectors for scan in scans])
    return np.array([scans[row].features.vectors[name] for row in rows.tolist()], np.float32), rows
