"""Sum up a class's quality numbers by site and over time, on scales that charts can share."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from scansift.io.grouping import by_key
from scansift.records import Result

NUMBERS = {
    "snr": ("Signal to noise", "higher is better"),
    "blur_mm": ("Blur, mm", "lower is better"),
    "motion": ("Motion", "lower is better"),
    "nonuniformity": ("Shading", "lower is better"),
    "coverage": ("Brain in view", "1 is all of it"),
}
NO_SITE = "No site given"
MOST_PERIODS = 24

_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


class Spread(NamedTuple):
    """How one number is spread in a group of scans.

    Attributes:
        places: The 5th, 25th, 50th, 75th and 95th percentiles, from 0 to 1 along the scale.
    """

    median: float
    places: Sequence[float]


class Group(NamedTuple):
    """The scans of one site or time. `spreads` is by the names of `NUMBERS`."""

    name: str
    scans: int
    flagged: int
    spreads: Mapping[str, Spread]


class Quality(NamedTuple):
    """One class's quality.

    Attributes:
        scales: Where each number's axis ends.
        trends: Groups in order of time, by what the time is.
    """

    scales: Mapping[str, float]
    sites: Sequence[Group]
    trends: Mapping[str, Sequence[Group]]


def quality_of(scans: Sequence[Result], arrivals: Mapping[str | None, date]) -> Quality | None:
    """Return None if none of the scans has been measured."""
    rows = [row for row in scans if any(_values([row], name) for name in NUMBERS)]
    if not rows:
        return None
    times: dict[str, Callable[[Result], Any]] = {
        "visit": lambda row: row.assignment and row.assignment.order,
        "date of arrival": _period(rows, arrivals),
    }
    by_site = _sorted(by_key(rows, lambda row: row.site or NO_SITE))
    by_time = {name: _sorted(by_key(rows, key))[-MOST_PERIODS:] for name, key in times.items()}
    every = [own for pairs in (by_site, *by_time.values()) for _, own in pairs]
    scales = {name: scale for name in NUMBERS if (scale := _scale(every, name))}
    return Quality(
        scales,
        [_group(*each, scales) for each in by_site],
        {
            name: [_group(*each, scales) for each in pairs]
            for name, pairs in by_time.items()
            if len(pairs) > 1
        },
    )


def _period(rows: Sequence[Result], arrivals: Mapping[str | None, date]) -> Callable[[Result], str]:
    """Go by days, or by months where there are too many."""
    form = "%Y-%m" if len({arrivals[row.id] for row in rows}) > MOST_PERIODS else "%Y-%m-%d"
    return lambda row: arrivals[row.id].strftime(form)


def _sorted(groups: Mapping[Any, list[Result]]) -> list[tuple[str, list[Result]]]:
    return [(str(key), groups[key]) for key in sorted(filter(None, groups))]


def _values(rows: Sequence[Result], name: str) -> list[float]:
    return [value for row in rows if (value := getattr(row, name, None)) is not None]


def _scale(groups: Sequence[Sequence[Result]], name: str) -> float | None:
    """Reach from zero, so that a small difference looks small, to a round number."""
    tops = [np.quantile(own, _QUANTILES[-1]) for rows in groups if (own := _values(rows, name))]
    if not tops or not max(tops):
        return None
    power = 10 ** np.floor(np.log10(max(tops)))
    return float(next(n * power for n in (1, 1.5, 2, 3, 4, 5, 6, 8, 10) if n * power >= max(tops)))


def _group(name: str, rows: Sequence[Result], scales: Mapping[str, float]) -> Group:
    spreads = {}
    for number, top in scales.items():
        if values := _values(rows, number):
            quantiles = np.quantile(values, _QUANTILES)
            spreads[number] = Spread(float(quantiles[2]), (quantiles / top).tolist())
    return Group(name, len(rows), sum(bool(getattr(row, "flagged", 0)) for row in rows), spreads)
