"""Every number that turns pixel probabilities and a header into a label and a status."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from math import prod

import numpy as np
from numpy.typing import NDArray

from scansift.classes import CLASSES
from scansift.judge.likelihood import Likelihood, Weights, scaled
from scansift.judge.rules import Entry, textbook_odds
from scansift.pickling import PickledAsFields
from scansift.records import UNKNOWN, Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class Weighing(PickledAsFields):
    """How a model weighs its evidence. The defaults are the textbook's, which a fit starts from.

    Attributes:
        ok_threshold: The confidence that `ok` needs from pixels alone.
        combined_threshold: The same after combining them with the header and names.
        needs_header: The labels that are `ok` only if the header or a name suggests them.
        entries, odds: Shaped (n, 3) and (n,): the table of cues, as `rules.Entry` describes it.
        physics_weight, names_weight: The powers to which those likelihoods are raised.
        largest_factor: How far the fitted factors together may move a label's odds, either way.
        clear_lead: A label is suggested if it is this many times as likely as the next.
        ruled_out: Physics or names rule a label out if they give it less support. The fitted
            factors have no say in that, since what research seldom does may be usual in a clinic.
        ruled_out_by_pixels: The same for pixels. It lies well above what `ok` leaves for a rival.
        stated_factor, omitted_factor: On the odds of T1w or T1w-post, where pixels lean that way
            and the header states it, or a name says T1 and nothing of agent.
        before_factor, after_factor: The same for a scan before or after its study's agent.
        sparse_share, clear_share: How much of the head classes' probability goes to another label
            for a few thick slices, and for colour or a whole body.
    """

    ok_threshold: float
    combined_threshold: float
    needs_header: NDArray[np.str_]
    entries: NDArray[np.str_]
    odds: Floats
    physics_weight: float = 1.0
    names_weight: float = 1.0
    largest_factor: float = 4.0
    clear_lead: float = 2.5
    ruled_out: float = 0.025
    ruled_out_by_pixels: float = 0.15
    stated_factor: float = 20.0
    omitted_factor: float = 4.0
    before_factor: float = 10.0
    after_factor: float = 5.0
    sparse_share: float = 0.4
    clear_share: float = 0.8

    @staticmethod
    @cache
    def textbook(ok_threshold: float = 1.0) -> "Weighing":
        """Return the unfitted prior, which models that store no weighing are judged by."""
        return Weighing(
            ok_threshold=ok_threshold,
            combined_threshold=ok_threshold,
            needs_header=np.array([label for label, each in CLASSES.items() if each.needs_header]),
            entries=np.array(list(textbook_odds())),
            odds=np.array(list(textbook_odds().values())),
        )

    def weights(self, cues: Iterable[str], start: Weights | None = None) -> dict[str, float]:
        """Apply the cues' odds in order. A label that none of them gives is left out."""
        weights = dict(start or {})
        for cue in cues:
            before = weights | {"gives": 1, "best": max(weights.values(), default=0)}
            for (_, label, use), odds in self._table.get(cue, ()):
                if use == "times" and label in weights:
                    weights[label] *= odds
                elif use == "at most" and label in weights:
                    weights[label] = min(weights[label], odds)
                elif before.get(use):
                    weights[label] = max(weights.get(label, 0), odds * before[use])
        return weights

    def fitted(self, source: Likelihood) -> Likelihood:
        """Correct a likelihood by what real protocols showed of its cues."""
        rows = [self._factors[cue] for cue in source.cues if cue in self._factors]
        if not rows or source.leading == (UNKNOWN,):
            return source
        most = self.largest_factor  # A sparse header fits many cues, whose factors would pile up.
        factors = {
            label: min(max(prod(row[label] for row in rows), 1 / most), most) for label in rows[0]
        }
        return replace(source, weights=scaled(source.weights, factors))

    @cached_property
    def _table(self) -> dict[str, list[tuple[Entry, float]]]:
        """Each cue's entries. A cue that is newer than the model has the textbook's."""
        own = dict(zip(map(Entry._make, self.entries.tolist()), self.odds.tolist(), strict=True))
        known, table = {entry.cue for entry in own}, defaultdict(list)
        newer = {entry: odds for entry, odds in textbook_odds().items() if entry.cue not in known}
        for entry, odds in (own | newer).items():
            table[entry.cue].append((entry, odds))
        return dict(table)

    @cached_property
    def _factors(self) -> dict[str, dict[str, float]]:
        rows = {
            cue: {entry.label: odds for entry, odds in entries if entry.use == "fitted"}
            for cue, entries in self._table.items()
        }
        return {cue: row for cue, row in rows.items() if row}
